"""Visit the blocks, and measure the rows whose keys survive a query's limit."""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.closure import Closure
from setaccio.compute.jit import inline, kernel, subroutine
from setaccio.compute.processor import TILE
from setaccio.search.embedding import Points, Reach
from setaccio.search.kept import Kept, offer
from setaccio.search.quantised.blocks import GAIN, GROUP, MARGIN, WORST, Blocks, Slots
from setaccio.search.quantised.keys import Keys, key_group, key_one

_PREFETCH_BYTES = 4096  # of rows that are soon to be measured


class Space(NamedTuple):
    coder: Any
    reach: Reach
    blocks: Blocks
    memory: np.ndarray  # the rows' bytes, to prefetch


class Batch(NamedTuple):
    """Queries, and the space to scan them in."""

    points: Points
    turns: np.ndarray  # (cells, queries): in which of three passes each visits each
    slots: Slots
    keys: Keys
    survivors: np.ndarray  # (GROUP + 1, places in a run + 2): rows, and last their count; scratch


@inline
def _lifted(space: Space, slots: Slots, slot: int, kept: Kept) -> float:
    reach = space.reach.of(kept.limits[slots.queries[slot]])
    return space.coder.lift(reach * slots.terms[slot, GAIN] + slots.terms[slot, MARGIN])


@inline
def _loosest(space: Space, block: int, reach: float) -> float:
    """No row of the block has a larger bound."""
    return v.total(space.coder.bound(reach, v.splat(space.blocks.sizes[block, WORST], 1)))


@subroutine
def _survivors(space: Space, batch: Batch, line: int, reach: float, low: float, high: float) -> Any:
    """List the rows whose keys are within their bound, above `low` and at most `high`.

    Returns their number. Few are, so it is the branches that cost. A first pass without any finds
    the tiles to look at.
    """
    keys, out, hits = batch.keys.values[line], batch.survivors[line], batch.survivors[GROUP]
    tiles = count = np.uint64(0)
    for tile in range(np.int64(batch.keys.counts[line])):
        hits[tiles] = tile
        tiles += np.uint64(v.bits(v.load(keys, tile * TILE, TILE) <= high) != 0)
    for tile in hits[:tiles]:
        place, own = batch.keys.places[line, tile], v.load(keys, tile * TILE, TILE)
        bound = space.coder.bound(reach, v.load(space.blocks.errors, place, TILE))
        mask = v.bits((own <= v.minimum(bound, high)) & (own > low))
        while True:
            out[count] = space.blocks.rows[np.uint64(place + v.trailing_zeros(mask) % TILE)]
            count += np.uint64(mask != 0)
            mask &= mask - 1
            if not mask:
                break
    return np.int64(count)


@subroutine
def _cut_for(keys: np.ndarray, k: int, lows: np.ndarray) -> float:
    """A value that a few more than `k` keys are within.

    The keys are dealt into 4k heaps or more. Few of the k least share a heap, so it is enough to
    bisect, on the bits of a float32, among the least of each heap.
    """
    size = min(keys.size, -(-4 * k // TILE) * TILE)
    low, high = 0x7F800000, 0
    for at in range(0, size, TILE):
        least = v.splat(np.float32(np.inf), TILE)
        for other in range(at, keys.size, size):
            least = v.minimum(v.load(keys, other, TILE), least)
        words = v.maximum(v.reinterpret(least, np.int32), 0)
        v.store(lows, at, words)
        low, high = min(low, v.smallest(words)), max(high, v.largest(words))
    while high - low > 1024:
        middle, count = (low + high) >> 1, 0
        for at in range(0, size, TILE):
            count += v.total(v.popcount(v.splat(v.bits(v.load(lows, at, TILE) <= middle), 1)))
        low, high = (middle, high) if count < k else (low, middle)
        if k <= count <= k + k // 8 + 1:
            break
    return v.total(v.reinterpret(v.splat(np.int32(high), 1), np.float32))


@inline
def _rows_ahead(memory: np.ndarray) -> Any:
    return 1 + _PREFETCH_BYTES // np.uint32(memory.shape[1] + 64)


@inline
def _prefetch(rows: np.ndarray, memory: np.ndarray) -> None:
    for row in rows:
        for at in range(0, min(memory.shape[1] + 63, _PREFETCH_BYTES), 64):
            v.prefetch(memory, row * memory.shape[1] + at)


@subroutine
def _refine(rows: np.ndarray, memory: np.ndarray, query: int, measure: Closure, kept: Kept) -> None:
    """Measure rows whose first few are being fetched already."""
    ahead = _rows_ahead(memory)
    for i in range(rows.size):
        _prefetch(rows[i + ahead : i + ahead + 1], memory)
        offer(kept, query, int(rows[i]), measure.distance(query, rows[i]))


@subroutine
def _sift(
    space: Space, block: int, batch: Batch, group: slice, measure: Closure, kept: Kept
) -> None:
    """Measure the rows whose keys survive. All are listed first, so that their fetches overlap."""
    slots, memory = batch.slots, space.memory
    k, ahead = kept.rows.shape[1], _rows_ahead(memory)
    for slot in range(group.start, group.stop):
        line = slot - group.start
        rows, tiles = batch.survivors[line], np.int64(batch.keys.counts[line])
        reach, found = _lifted(space, slots, slot, kept), tiles * TILE
        if tiles and (reach < np.inf or not 0 < k < found // 2 - 2):
            found = _survivors(space, batch, line, reach, -np.inf, _loosest(space, block, reach))
        if 0 < k < found // 2 - 2:  # measure the most promising first, to lower the limit
            cut = _cut_for(batch.keys.values[line, : tiles * TILE], k, rows)
            found = _survivors(space, batch, line, reach, -np.inf, cut)
            _prefetch(rows[: min(found, ahead)], memory)
            _refine(rows[:found], memory, slots.queries[slot], measure, kept)
            reach = _lifted(space, slots, slot, kept)
            found = _survivors(space, batch, line, reach, cut, _loosest(space, block, reach))
        rows[-1] = found
        _prefetch(rows[: min(found, ahead)], memory)
    for slot in range(group.start, group.stop):
        rows = batch.survivors[slot - group.start]
        if rows[-1]:
            _refine(rows[: rows[-1]], memory, slots.queries[slot], measure, kept)


@inline
def _scan_run(
    space: Space, block: int, run: slice, batch: Batch, group: slice, measure: Closure, kept: Kept
) -> None:
    coder, slots, keys = space.coder, batch.slots, batch.keys
    for line in range(GROUP):
        reach = _lifted(space, slots, min(group.start + line, group.stop - 1), kept)
        keys.counts[line], keys.reaches[line] = 0, reach
    if group.stop - group.start > 2 and not coder.rising():
        key_group(coder, space.blocks, run, slots, group.start, keys)
    else:
        for slot in range(group.start, group.stop):
            key_one(coder, space.blocks, run, slots, slot, keys, slot - group.start)
    _sift(space, block, batch, group, measure, kept)


@kernel
def scan(space: Space, batch: Batch, first: int, last: int, measure: Closure, kept: Kept) -> None:
    """Make the visits from `first` to `last`: three passes over the blocks, numbered in a row."""
    coder, blocks, points, slots = space.coder, space.blocks, batch.points, batch.slots
    for visit in range(first, last):
        turn, block = divmod(visit, blocks.cells.size)
        turns, count = batch.turns[blocks.cells[block]], 0
        for query in range(turns.size):
            point, error = points.values[query], points.errors[query]
            if turns[query] == turn and coder.gap(point, error, blocks, block) <= space.reach.of(
                kept.limits[query]
            ):
                coder.prepare(point, error, blocks, block, slots, count)
                slots.queries[count] = query
                count += 1
        end, length = blocks.starts[block + 1], batch.keys.values.shape[1]
        for start in range(blocks.starts[block], end, length):
            for slot in range(0, count, GROUP):
                run, group = (
                    slice(start, min(start + length, end)),
                    slice(slot, min(slot + GROUP, count)),
                )
                _scan_run(space, block, run, batch, group, measure, kept)
