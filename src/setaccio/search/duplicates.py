"""Find identical rows, so that engines index each once and a thousand copies cost as one."""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute.card import on_card
from setaccio.compute.jit import inline, kernel, methods
from setaccio.compute.threads import run, spans
from setaccio.search.metric import Rows
from setaccio.search.searcher import Copies

_SAMPLE_PAIRS = 16  # a sample of √(16 n) rows holds 8 pairs of copies if every row has one copy
_STEP_BYTES = 1 << 24


@inline
def _mix(state: np.uint64, words: np.ndarray) -> np.uint64:
    """A hash that vectorises: the sum of each word scrambled with its position."""
    for at in range(words.size):
        word = (np.uint64(words[at]) + np.uint64(at + 1)) * np.uint64(0x9E3779B97F4A7C15)
        word ^= word >> np.uint64(32)
        word *= np.uint64(2 * at + 1) * np.uint64(0xD6E8FEB86659FD93)
        state += word ^ (word >> np.uint64(29))
    return state


@inline
def _same(a: np.ndarray, b: np.ndarray) -> bool:
    if a.size != b.size:
        return False
    differ = False
    for at in range(a.size):
        differ |= a[at] != b[at]
    return not differ


@methods
class _Dense(NamedTuple):
    words: np.ndarray

    def digest(self, row: int) -> np.uint64:
        return _mix(np.uint64(0), self.words[row])

    def equal(self, a: int, other: Any, b: int) -> bool:
        return _same(self.words[a], other.words[b])


@methods
class _Sparse(NamedTuple):
    starts: np.ndarray
    columns: np.ndarray
    words: np.ndarray

    def digest(self, row: int) -> np.uint64:
        span = slice(self.starts[row], self.starts[row + 1])
        return _mix(_mix(np.uint64(0), self.words[span]) * np.uint64(3), self.columns[span])

    def equal(self, a: int, other: Any, b: int) -> bool:
        first = slice(self.starts[a], self.starts[a + 1])
        second = slice(other.starts[b], other.starts[b + 1])
        return _same(self.columns[first], other.columns[second]) and _same(
            self.words[first], other.words[second]
        )


@kernel
def _digest(table: _Dense | _Sparse, rows: np.ndarray, digests: np.ndarray) -> None:
    for at in range(rows.size):
        digests[at] = table.digest(rows[at])


@kernel
def _link(
    table: _Dense | _Sparse, digests: np.ndarray, latest: np.ndarray, span: slice, copies: Copies
) -> None:
    """Enter rows in `latest`, an open-addressed table of each group's last row."""
    mask = latest.size - 1
    for row in range(span.start, span.stop):
        slot = np.int64(digests[row] >> np.uint64(20)) & mask
        while latest[slot] >= 0:
            other = latest[slot]
            if digests[other] == digests[row] and table.equal(other, table, row):
                copies.first[row], copies.next[other] = copies.first[other], row
                break
            slot = (slot + 1) & mask
        latest[slot] = row


def as_words(rows: Rows) -> _Dense | _Sparse:
    """Rows that a kernel can hash and compare, bit for bit."""
    if isinstance(rows, np.ndarray):
        word = next(size for size in (8, 4, 1) if rows.shape[1] * rows.itemsize % size == 0)
        return _Dense(rows.view(f"u{word}"))
    return _Sparse(rows.indptr, rows.indices, rows.data.view(f"u{rows.data.itemsize}"))


def find_copies(rows: Rows, threads: int) -> Copies:
    """Group the rows that are equal bit for bit, unless a sample shows that few are."""
    if on_card(rows):
        from setaccio.search.cuda.copies import find_copies_on_card

        return find_copies_on_card(rows)
    count, table = rows.shape[0], as_words(rows)
    # Squares times the golden ratio, modulo 1, pair up as random numbers do.
    draws = np.arange((_SAMPLE_PAIRS * count) ** 0.5) ** 2 * 0.6180339887 % 1 * count
    sample = np.array([*set(draws.astype(np.int64).tolist())])
    digests = np.empty(len(sample), np.uint64)
    _digest(table, sample, digests)
    digests.sort()
    if np.count_nonzero(digests[1:] == digests[:-1]) < 4:
        return Copies()

    copies = Copies(np.arange(count), np.full(count, -1))
    digests = np.empty(count, np.uint64)
    steps = spans(count, min(1 << 20, _STEP_BYTES * count // (table.words.nbytes + 1)))
    run(lambda span: _digest(table, copies.first[span], digests[span]), steps, threads)
    latest = np.full(2 << count.bit_length(), -1)
    for span in steps:
        _link(table, digests, latest, span, copies)
    return copies
