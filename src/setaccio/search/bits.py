"""Jaccard's distance, and Hamming's on two-valued rows, by counting bits a thousand rows at a time.

Rows are sorted by their number of set bits and cut into blocks of 1,024. A block holds each
*column* as 1,024 bits. Adding up just the query's columns in carry-save adders gives every row's
overlap with it, as planes of binary digits. That is two logical operations for each set bit of the
query, where a population count takes three for every bit, set or not, and needs a rare instruction.

Proof. With a and b bits set and an overlap of t, rows differ in a + b - 2t columns of the
a + b - t that either fills. Both distances fall with t and grow with b, so the block's smallest b
gives an overlap that any row within the limit needs. Rows are offered from the largest overlap down
to that one. The counts are whole numbers, so their quotient is the exact distance bit for bit.
If Hamming meets a third value, columns whose bits differ still differ: the quotient is then a lower
bound, and the row is measured.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.arrays import aligned
from setaccio.compute.closure import Closure
from setaccio.compute.jit import inline, kernel, methods
from setaccio.compute.threads import checkpoint, run, spans
from setaccio.search.direct import STEP
from setaccio.search.distances import share
from setaccio.search.engine import Cost, Job, even_batches, narrow
from setaccio.search.kept import Kept, offer
from setaccio.search.metric import Metric, Rows
from setaccio.search.pairs import native
from setaccio.search.survey import Survey, section, values_per_row

_WORDS = 16
_BLOCK = 64 * _WORDS
_GROUP = 8  # columns added at once
_PACKED_VALUES = 1 << 19  # so many stay in cache between being compared and packed


class _Blocks(NamedTuple):
    columns: np.ndarray  # (blocks, columns, _WORDS); the last column is all zeros
    rows: np.ndarray  # the row at each place
    sizes: np.ndarray  # its number of set bits; ascending


class _Queries(NamedTuple):
    starts: np.ndarray
    columns: np.ndarray  # the set bits of each, padded to whole groups with the column of zeros
    sizes: np.ndarray


@methods
class _Rule(NamedTuple):
    jaccard: bool
    width: float
    exact: bool

    def distance(self, overlap: int, sizes: int) -> float:
        whole = np.float64(sizes - overlap) if self.jaccard else self.width
        return share(np.float64(sizes - 2 * overlap), whole)

    def needed(self, limit: float, sizes: int) -> float:
        """No smaller overlap brings two rows, with `sizes` bits in all, within `limit`."""
        limit = min(max(limit, -1.0), 1.0)
        if self.jaccard:
            return sizes * (1 - limit) / (2 - limit) - 1e-3
        return (sizes - limit * self.width) / 2 - 1e-3


@kernel
def _set_bits(starts: np.ndarray, columns: np.ndarray, on: np.ndarray, packed: np.ndarray) -> None:
    for row in range(len(packed)):
        for at in range(starts[row], starts[row + 1]):
            packed[row, columns[at] >> 6] |= np.int64(on[at]) << (columns[at] & 63)


@kernel
def _list_bits(packed: np.ndarray, queries: _Queries) -> None:
    for query in range(len(packed)):
        at = queries.starts[query]
        for place in range(packed.shape[1]):
            word = packed[query, place]
            while word:
                queries.columns[at] = 64 * place + v.trailing_zeros(word)
                word &= word - 1
                at += 1


@kernel
def _transpose(packed: np.ndarray, order: np.ndarray, block: np.ndarray) -> None:
    """Turn the rows in `order` into columns: 64 by 64 bits in each lane, by swapping quadrants."""
    for word in range(packed.shape[1]):
        square = block[64 * word : 64 * word + 64]
        for at in range(order.size):
            square[at & 63, at >> 6] = packed[order[at], word]
        half, mask = 32, 0xFFFFFFFF
        while half:
            for low in range(64):
                if not low & half:
                    a = v.load(square, low * _WORDS, _WORDS)
                    b = v.load(square, (low + half) * _WORDS, _WORDS)
                    swapped = ((a >> half) ^ b) & mask
                    v.store(square, low * _WORDS, a ^ (swapped << half))
                    v.store(square, (low + half) * _WORDS, b ^ swapped)
            half >>= 1
            mask ^= mask << half


@inline
def _add(a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """A full adder in each bit: the sum and the carry."""
    return a ^ b ^ c, (a & b) | ((a ^ b) & c)


@inline
def _add_four(block: np.ndarray, columns: np.ndarray, at: int, ones: Any, twos: Any) -> Any:
    four = columns[at:]
    a, b, c, d = four[0], four[1], four[2], four[3]
    ones, first = _add(ones, v.load(block, a * _WORDS, _WORDS), v.load(block, b * _WORDS, _WORDS))
    ones, second = _add(ones, v.load(block, c * _WORDS, _WORDS), v.load(block, d * _WORDS, _WORDS))
    twos, carry = _add(twos, first, second)
    return ones, twos, carry


@inline
def _count(block: np.ndarray, columns: np.ndarray, planes: np.ndarray) -> int:
    """Write the binary digits of each row's overlap to `planes`. Returns how many there are."""
    ones = twos = fours = eights = sixteens = zeros = v.splat(np.int64(0), _WORDS)
    digits = 5
    for start in range(0, columns.size, 32):
        carry, stop = zeros, min(start + 32, columns.size)  # 32 columns overflow 5 digits only once
        for at in range(start, stop, _GROUP):
            ones, twos, first = _add_four(block, columns, at, ones, twos)
            ones, twos, second = _add_four(block, columns, at + 4, ones, twos)
            fours, eight = _add(fours, first, second)
            sixteen = eights & eight
            carry |= sixteens & sixteen
            eights, sixteens = eights ^ eight, sixteens ^ sixteen
        for digit in range(5, digits):
            plane = v.load(planes, digit * _WORDS, _WORDS)
            v.store(planes, digit * _WORDS, plane ^ carry)
            carry &= plane
        if stop >> digits:
            v.store(planes, digits * _WORDS, carry)
            digits += 1
    for digit, plane in enumerate((ones, twos, fours, eights, sixteens)):
        v.store(planes, digit * _WORDS, plane)
    return digits


@inline
def _at_least(planes: np.ndarray, digits: int, least: int) -> Any:
    """The rows whose overlap is `least` or more, which must fit the digits."""
    rows = v.splat(np.int64(-1), _WORDS)
    for digit in range(digits):
        plane = v.load(planes, digit * _WORDS, _WORDS)
        rows = (rows & plane) | ((rows | plane) & ((least >> digit & 1) - 1))
    return rows


@inline
def _largest(planes: np.ndarray, digits: int, rows: Any) -> tuple[int, Any]:
    """The largest overlap among `rows`, and those that have it."""
    overlap = 0
    for digit in range(digits - 1, -1, -1):
        having = rows & v.load(planes, digit * _WORDS, _WORDS)
        found = int(v.bits(having != 0) != 0)
        rows = having | (rows & (found - 1))
        overlap |= found << digit
    return overlap, rows


@kernel
def _scan(
    blocks: _Blocks,
    order: np.ndarray,
    queries: _Queries,
    rule: _Rule,
    planes: np.ndarray,
    measure: Closure,
    kept: Kept,
) -> None:
    """Search the blocks in `order`. `planes` is scratch for 64 vectors."""
    for block in order:
        places = slice(block * _BLOCK, (block + 1) * _BLOCK)
        sizes, rows, words = blocks.sizes[places], blocks.rows[places], planes[-1]
        for query in range(queries.sizes.size):
            size = queries.sizes[query]
            needed = max(math.ceil(rule.needed(kept.limits[query], size + sizes[0])), 0)
            if needed > min(size, sizes[-1]):
                continue
            columns = queries.columns[queries.starts[query] : queries.starts[query + 1]]
            digits = _count(blocks.columns[block], columns, planes)
            waiting = _at_least(planes, digits, needed)
            while v.bits(waiting != 0):
                overlap, best = _largest(planes, digits, waiting)
                if overlap < rule.needed(kept.limits[query], size + sizes[0]):
                    break
                waiting ^= best
                v.store(words, 0, best)
                lanes = v.bits(best != 0)
                while lanes:
                    lane = v.trailing_zeros(lanes)
                    at = 64 * lane + v.trailing_zeros(words[lane])
                    words[lane] &= words[lane] - 1
                    lanes &= lanes - (words[lane] == 0)
                    if at >= sizes.size:
                        break
                    distance = rule.distance(overlap, size + sizes[at])
                    if distance > kept.limits[query]:  # and so are the larger rows that follow
                        break
                    if not rule.exact:
                        distance = measure.distance(query, rows[at])
                    offer(kept, query, rows[at], distance)


class Bits:
    @staticmethod
    def cost(job: Job) -> Cost | None:
        (count, width), metric = job.rows.shape, job.metric
        if metric.name not in ("jaccard", "hamming") or metric.weights is not None:
            return None
        dense, bits = isinstance(job.rows, np.ndarray), job.survey.filled
        if not dense and width > 8 * 12 * values_per_row(job.rows):
            return None  # the bits would outweigh rows of float64
        if metric.name == "hamming":
            if not (levels := job.survey.levels):
                return None
            bits = width / 2 if levels[0] else bits
        read = 0.15 * width * job.rows.dtype.itemsize if dense else 2.5 * bits
        build = 2e5 + count * (30 + read + 0.04 * width)
        blocks = -(-count // _BLOCK)
        keeping = 40 * (job.k + 1) * (1 + math.log(blocks))
        return Cost(build, 300 + keeping + read + 0.4 * width + blocks * (25 + 1.5 * bits))

    def __init__(self, rows: Rows, members: np.ndarray, metric: Metric, threads: int) -> None:
        self._jaccard = metric.name == "jaccard"
        levels = None if self._jaccard else Survey(rows, metric).levels
        self._off: float = levels[0] if levels else 0
        self._on: float = levels[1] if levels else 1
        self._width = rows.shape[1]
        whole = len(members) == rows.shape[0]
        packed, sizes, self._exact = self._pack_all(rows, None if whole else members, threads)
        order = np.argsort(sizes.astype(np.min_scalar_type(self._width)), kind="stable")
        shape = -(-len(order) // _BLOCK), 64 * packed.shape[1] + 1, _WORDS
        columns = aligned(shape, np.int64)

        def transpose(block: int) -> None:
            columns[block] = 0
            _transpose(packed, order[block * _BLOCK : (block + 1) * _BLOCK], columns[block])

        run(transpose, range(len(columns)), threads)
        self._blocks = _Blocks(columns, narrow(members[order]), narrow(sizes[order]))

    def _pack_all(
        self, rows: Rows, members: np.ndarray | None, threads: int
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        """Each row's bits, how many are set, and whether they tell all that the metric sees."""
        count = rows.shape[0] if members is None else len(members)
        packed = np.zeros((count, -(-self._width // 64)), np.int64)
        sizes = np.empty(count, np.int64)

        def pack(span: slice) -> bool:
            chunk: Any = section(rows, span) if members is None else rows[members[span]]
            if self._off and not isinstance(chunk, np.ndarray):
                chunk = chunk.toarray()
            if isinstance(chunk, np.ndarray):
                values = native(chunk)
                octets = np.packbits(values != self._off, axis=1, bitorder="little")
                packed[span].view(np.uint8)[:, : octets.shape[1]] = octets
            else:
                values = chunk.data
                _set_bits(native(chunk.indptr), native(chunk.indices), values != 0, packed[span])
            sizes[span] = np.bitwise_count(packed[span].view(np.uint64)).sum(axis=1)
            return self._jaccard or np.count_nonzero(values == self._on) == sizes[span].sum()

        exact = run(pack, spans(count, _PACKED_VALUES // values_per_row(rows)), threads)
        return packed, sizes, all(exact)

    def batches(self, queries: Rows, k: int, threads: int) -> list[np.ndarray]:
        """Queries of like size go together, for they want the same blocks first."""
        most = min(1024, max(64, _PACKED_VALUES // 2 // values_per_row(queries)))
        batches = even_batches(queries.shape[0], values_per_row(queries), k, threads, most)
        if len(batches) == 1:
            return batches
        order = np.argsort(self._pack_all(queries, None, threads)[1], kind="stable")
        return [order[batch] for batch in batches]

    def scan(self, queries: Rows, measure: Closure, kept: Kept) -> None:
        packed, sizes, exact = self._pack_all(queries, None, 1)
        blocks, starts = self._blocks, np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(-(-sizes // _GROUP) * _GROUP, out=starts[1:])
        batch = _Queries(starts, np.full(starts[-1], blocks.columns.shape[1] - 1), sizes)
        _list_bits(packed, batch)
        rule = _Rule(self._jaccard, float(self._width), bool(exact and self._exact))
        order = np.argsort(np.abs(blocks.sizes[::_BLOCK] - sizes[len(sizes) // 2]), kind="stable")
        planes = aligned((64, _WORDS), np.int64)
        worst = len(sizes) * _BLOCK * (20 if rule.exact else 20 + self._width) + 2 * starts[-1]
        for span in spans(len(order), int(STEP / worst)):
            checkpoint()
            _scan(blocks, order[span], batch, rule, planes, measure, kept)
