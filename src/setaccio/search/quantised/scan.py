"""Fill blocks with codes, and scan them, for any *coder* (`scaled.Scaled` or `grid.Grid`).

A coder gives each pair of a query and a row the key

    row's norm + query's NORM + row's scale · query's SCALE · score,

where the score comes from their bytes by ``add``, ``merge`` and ``score``. A row that is within
``reach`` of the query, as points, has a key of at most

    bound(lift(reach · GAIN + MARGIN), row's error).

``frame`` and ``encode`` fill a block, and ``prepare`` a slot. No point of a block is nearer to a
query than ``gap``.
"""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.byte_dot import STRETCH, seed
from setaccio.compute.closure import Closure
from setaccio.compute.jit import inline, kernel, subroutine
from setaccio.compute.processor import TILE
from setaccio.search.embedding import PADDING, Points, Reach
from setaccio.search.kept import Kept, offer
from setaccio.search.quantised.blocks import (
    GAIN,
    GROUP,
    HEAD,
    HIGH,
    LOW,
    MARGIN,
    NORM,
    SCALE,
    SLACK,
    Blocks,
    Slots,
)

_QUADS = STRETCH // 4
_PREFETCH_BYTES = 4096  # of rows that are soon to be measured


@kernel
def fill(coder: Any, points: Points, blocks: Blocks, block: int, slots: Slots) -> None:
    """Code `points` into a block whose centre is set. One slot serves as scratch space."""
    frame = blocks.frames[block]
    blocks.sizes[block, SLACK] = 0
    for i in range(len(points.values)):
        blocks.sizes[block, SLACK] = max(blocks.sizes[block, SLACK], points.errors[i])
        for at in range(0, frame.shape[1], PADDING):
            x = v.load(points.values[i], at, PADDING)
            v.store(frame[LOW], at, v.minimum(x, v.load(frame[LOW], at, PADDING)) if i else x)
            v.store(frame[HIGH], at, v.maximum(x, v.load(frame[HIGH], at, PADDING)) if i else x)
    coder.frame(points.values, blocks, block)
    for i in range(len(points.values)):
        place = blocks.starts[block] + i
        coder.encode(points.values[i], points.errors[i], blocks, block, place, slots.bytes[0])
        tile = blocks.codes[place // TILE]
        for quad in range(len(tile)):
            tile[quad, place % TILE] = slots.quads[0, quad]


class Batch(NamedTuple):
    """Queries, and the space to scan them in."""

    points: Points
    turns: np.ndarray  # (cells, queries): in which of three passes each visits each
    slots: Slots
    keys: np.ndarray  # (GROUP, places in a run)
    survivors: np.ndarray  # the same shape: places in the run; then their count in the last column


@inline
def _keys(coder: Any, total: Any, blocks: Blocks, place: int, terms: np.ndarray) -> Any:
    scaled = coder.score(total) * v.load(blocks.scales, place, TILE)
    return v.multiply_add(scaled, terms[SCALE], v.load(blocks.norms, place, TILE) + terms[NORM])


@subroutine
def _key_group(
    coder: Any, blocks: Blocks, start: int, stop: int, slots: Slots, slot: int, keys: np.ndarray
) -> None:
    """Write the keys of `GROUP` slots for a run of places. This is where the time goes."""
    quads, seeds, terms = slots.quads[slot:], slots.seeds[slot:], slots.terms[slot:]
    for place in range(start, stop, TILE):
        tile = blocks.codes[place // TILE]
        ta = tb = tc = td = te = tf = v.splat(np.int32(0), TILE)
        for stretch in range(seeds.shape[1]):
            a, b = v.splat(seeds[0, stretch], TILE), v.splat(seeds[1, stretch], TILE)
            c, d = v.splat(seeds[2, stretch], TILE), v.splat(seeds[3, stretch], TILE)
            e, f = v.splat(seeds[4, stretch], TILE), v.splat(seeds[5, stretch], TILE)
            for quad in range(stretch * _QUADS, min((stretch + 1) * _QUADS, len(tile))):
                rows, at = v.load(tile, quad * TILE, TILE), np.uint64(quad)
                a = coder.add(a, rows, v.splat(quads[0, at], TILE))
                b = coder.add(b, rows, v.splat(quads[1, at], TILE))
                c = coder.add(c, rows, v.splat(quads[2, at], TILE))
                d = coder.add(d, rows, v.splat(quads[3, at], TILE))
                e = coder.add(e, rows, v.splat(quads[4, at], TILE))
                f = coder.add(f, rows, v.splat(quads[5, at], TILE))
            ta, tb, tc = coder.merge(ta, a), coder.merge(tb, b), coder.merge(tc, c)
            td, te, tf = coder.merge(td, d), coder.merge(te, e), coder.merge(tf, f)
            if STRETCH > PADDING:
                break  # tells the compiler that no total outlives a stretch
        v.store(keys[0], place - start, _keys(coder, ta, blocks, place, terms[0]))
        v.store(keys[1], place - start, _keys(coder, tb, blocks, place, terms[1]))
        v.store(keys[2], place - start, _keys(coder, tc, blocks, place, terms[2]))
        v.store(keys[3], place - start, _keys(coder, td, blocks, place, terms[3]))
        v.store(keys[4], place - start, _keys(coder, te, blocks, place, terms[4]))
        v.store(keys[5], place - start, _keys(coder, tf, blocks, place, terms[5]))


@inline
def _total(coder: Any, tile: np.ndarray, quads: np.ndarray, seeds: Any) -> Any:
    total = v.splat(np.int32(0), TILE)
    for stretch in range(len(seeds)):
        sums = v.splat(np.int32(seeds[stretch]), TILE)
        for quad in range(stretch * _QUADS, min((stretch + 1) * _QUADS, len(tile))):
            query = v.splat(quads[np.uint64(quad)], TILE)
            sums = coder.add(sums, v.load(tile, quad * TILE, TILE), query)
        total = coder.merge(total, sums)
    return total


@subroutine
def _key_one(
    coder: Any,
    blocks: Blocks,
    start: int,
    stop: int,
    slots: Slots,
    slot: int,
    reach: float,
    keys: np.ndarray,
) -> None:
    """Write the keys of one slot, or NaN for a tile that its leading coordinates rule out.

    A lone query waits on memory, so what counts is the bytes that it need not read.
    """
    quads, terms = slots.quads[slot], slots.terms[slot]
    head_seed = (seed(slots.bytes[slot, :PADDING]),)
    for place in range(start, stop, TILE):
        tile = blocks.codes[place // TILE]
        if blocks.heads.size:
            for at in range(0, PADDING // 4 * TILE, 16):
                v.prefetch(tile, tile.size + at)
            head = coder.score(_total(coder, tile[: PADDING // 4], quads, head_seed))
            head *= v.load(blocks.scales, place, TILE) * terms[SCALE]
            head += v.load(blocks.heads, place, TILE) + terms[HEAD]
            if not v.bits(head <= coder.bound(reach, v.load(blocks.errors, place, TILE))):
                v.store(keys, place - start, v.splat(np.float32(np.nan), TILE))
                continue
        total = _total(coder, tile, quads, slots.seeds[slot])
        v.store(keys, place - start, _keys(coder, total, blocks, place, terms))


@subroutine
def _survivors(
    coder: Any, keys: np.ndarray, errors: np.ndarray, reach: float, cut: float, out: np.ndarray
) -> int:
    """List the places whose keys are within both the bound and `cut`. Returns their number."""
    count = 0
    for at in range(0, errors.size, TILE):
        bound = v.minimum(coder.bound(reach, v.load(errors, at, TILE)), cut)
        mask = v.bits(v.load(keys, at, TILE) <= bound)
        while mask:
            out[count] = at + v.trailing_zeros(mask)
            count += 1
            mask &= mask - 1
    return count


@subroutine
def _cut_for(keys: np.ndarray, k: int) -> float:
    """A value that a few more than `k` keys are within: bisection on the bits of a float32."""
    low, high = 0, 0x7F800000
    while True:
        middle = (low + high) // 2
        cut = v.reinterpret(v.splat(np.int32(middle), 1), np.float32)
        counts = v.splat(np.int32(0), TILE)
        for at in range(0, keys.size, TILE):
            counts += v.convert(v.load(keys, at, TILE) <= v.total(cut), np.int32)
        count = v.total(counts)
        if k <= count <= k + k // 4 + 2 or high - low < 1024:
            return v.total(cut)
        low, high = (middle, high) if count < k else (low, middle)


@subroutine
def _refine(
    places: np.ndarray,
    rows: np.ndarray,
    memory: np.ndarray,
    query: int,
    measure: Closure,
    kept: Kept,
) -> None:
    """Measure rows whose first few are being fetched already."""
    ahead = _rows_ahead(memory)
    for i in range(places.size):
        _prefetch(places[i + ahead : i + ahead + 1], rows, memory)
        row = int(rows[places[i]])
        offer(kept, query, row, measure.distance(query, row))


@inline
def _rows_ahead(memory: np.ndarray) -> int:
    return 1 + _PREFETCH_BYTES // (memory.shape[1] + 64)


@inline
def _prefetch(places: np.ndarray, rows: np.ndarray, memory: np.ndarray) -> None:
    for place in places:
        for at in range(0, min(memory.shape[1] + 63, _PREFETCH_BYTES), 64):
            v.prefetch(memory[rows[place]], at)


class Space(NamedTuple):
    coder: Any
    reach: Reach
    blocks: Blocks
    memory: np.ndarray  # the rows' bytes, to prefetch


@inline
def _lifted(space: Space, slots: Slots, slot: int, kept: Kept) -> float:
    reach = space.reach.of(kept.limits[slots.queries[slot]])
    return space.coder.lift(reach * slots.terms[slot, GAIN] + slots.terms[slot, MARGIN])


@subroutine
def _sift(
    space: Space,
    start: int,
    stop: int,
    batch: Batch,
    first: int,
    count: int,
    measure: Closure,
    kept: Kept,
) -> None:
    """Measure the rows whose keys survive. All are listed first, so that their fetches overlap."""
    rows, errors = space.blocks.rows[start:stop], space.blocks.errors[start:stop]
    k, ahead = kept.rows.shape[1], _rows_ahead(space.memory)
    for i in range(count):
        keys, places, slot = batch.keys[i, : stop - start], batch.survivors[i], first + i
        found = _survivors(
            space.coder, keys, errors, _lifted(space, batch.slots, slot, kept), np.inf, places
        )
        if k and found > 2 * k + 4:  # measure the most promising first, to lower the limit
            found = _survivors(space.coder, keys, errors, np.inf, _cut_for(keys, k), places)
            for place in places[:found]:
                keys[place] = np.nan
            _prefetch(places[: min(found, ahead)], rows, space.memory)
            _refine(places[:found], rows, space.memory, batch.slots.queries[slot], measure, kept)
            found = _survivors(
                space.coder, keys, errors, _lifted(space, batch.slots, slot, kept), np.inf, places
            )
        places[-1] = found
        _prefetch(places[: min(found, ahead)], rows, space.memory)
    for i in range(count):
        places, query = batch.survivors[i], batch.slots.queries[first + i]
        if places[-1]:
            _refine(places[: places[-1]], rows, space.memory, query, measure, kept)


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
        for start in range(blocks.starts[block], blocks.starts[block + 1], batch.keys.shape[1]):
            stop = min(start + batch.keys.shape[1], blocks.starts[block + 1])
            for slot in range(0, count, GROUP):
                group = min(GROUP, count - slot)
                if group > 2:
                    _key_group(coder, blocks, start, stop, slots, slot, batch.keys)
                else:
                    for i in range(group):
                        reach = _lifted(space, slots, slot + i, kept)
                        _key_one(coder, blocks, start, stop, slots, slot + i, reach, batch.keys[i])
                _sift(space, start, stop, batch, slot, group, measure, kept)
