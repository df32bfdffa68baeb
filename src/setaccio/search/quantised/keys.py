"""Fill blocks with codes, and make keys of them, for any *coder* (`scaled.Scaled` or `grid.Grid`).

A coder gives each pair of a query and a row the key

    row's norm + query's NORM + row's scale · query's SCALE · score,

where the score comes from their bytes by ``add``, ``merge`` and ``score``. A row that is within
``reach`` of the query, as points, has a key of at most

    bound(lift(reach · GAIN + MARGIN), row's error).

``frame`` and ``encode`` fill a block, and ``prepare`` a slot. No point of a block is nearer to a
query than ``gap``. If a coder is ``rising``, the score of the first few columns is no larger than
the key, and is worth a look.
"""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.arrays import aligned
from setaccio.compute.byte_dot import STRETCH, seed
from setaccio.compute.jit import inline, kernel, methods, subroutine
from setaccio.compute.processor import TILE
from setaccio.search.embedding import PADDING, Points
from setaccio.search.quantised.blocks import (
    GROUP,
    HEAD,
    HIGH,
    LOW,
    NORM,
    SCALE,
    SLACK,
    WORST,
    Blocks,
    Slots,
)

_QUADS = STRETCH // 4
_LOOK = 8  # quads between looks at a rising score


@kernel
def fill(coder: Any, points: Points, blocks: Blocks, block: int, slots: Slots) -> None:
    """Code `points` into a block whose centre is set. One slot serves as scratch space."""
    frame = blocks.frames[block]
    blocks.sizes[block, SLACK] = blocks.sizes[block, WORST] = 0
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
        blocks.worst[place // TILE] = max(blocks.worst[place // TILE], blocks.errors[place])
        blocks.sizes[block, WORST] = max(blocks.sizes[block, WORST], blocks.errors[place])
        tile = blocks.codes[place // TILE]
        for quad in range(len(tile)):
            tile[quad, place % TILE] = slots.quads[0, quad]


@methods
class Keys(NamedTuple):
    """For each of a group of slots, the tiles of a run in which a key may be within its bound."""

    values: np.ndarray  # (GROUP, places in a run)
    places: np.ndarray  # (GROUP, tiles in a run): where each of those tiles starts
    counts: np.ndarray  # (GROUP,)
    reaches: np.ndarray  # lifted

    def cut(self, coder: Any, blocks: Blocks, line: int, place: int) -> float:
        """No row of the tile at `place` has a larger bound."""
        worst = v.load(blocks.worst, np.uint64(place) // np.uint64(TILE), 1)
        return v.total(coder.bound(self.reaches[line], worst))

    def add(
        self, coder: Any, blocks: Blocks, line: int, place: int, total: Any, terms: Any
    ) -> None:
        """Without a branch: the next tile overwrites one that is not wanted."""
        scaled = coder.score(total) * v.load(blocks.scales, place, TILE)
        keys = v.multiply_add(scaled, terms[SCALE], v.load(blocks.norms, place, TILE) + terms[NORM])
        count, cut = self.counts[line], self.cut(coder, blocks, line, place)
        v.store(self.values[line], count * np.uint64(TILE), keys)
        self.places[line, count] = place
        self.counts[line] = count + np.uint64(v.bits(keys <= cut) != 0)


def empty_keys(run: int) -> Keys:
    values, places = aligned((GROUP, run), np.float32), np.empty((GROUP, run // TILE), np.int32)
    return Keys(values, places, np.empty(GROUP, np.uint64), np.empty(GROUP, np.float32))


@subroutine
def key_group(coder: Any, blocks: Blocks, run: slice, slots: Slots, slot: int, keys: Keys) -> None:
    """Add the keys of `GROUP` slots for a run of places. This is where the time goes."""
    quads, seeds, terms = slots.quads[slot:], slots.seeds[slot:], slots.terms[slot:]
    for place in range(run.start, run.stop, TILE):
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
        keys.add(coder, blocks, 0, place, ta, terms[0])
        keys.add(coder, blocks, 1, place, tb, terms[1])
        keys.add(coder, blocks, 2, place, tc, terms[2])
        keys.add(coder, blocks, 3, place, td, terms[3])
        keys.add(coder, blocks, 4, place, te, terms[4])
        keys.add(coder, blocks, 5, place, tf, terms[5])


@inline
def _total(coder: Any, tile: np.ndarray, quads: np.ndarray, seeds: Any, cut: float) -> Any:
    total = v.splat(np.int32(0), TILE)
    for stretch in range(len(seeds)):
        sums = v.splat(np.int32(seeds[stretch]), TILE)
        for quad in range(stretch * _QUADS, min((stretch + 1) * _QUADS, len(tile))):
            query = v.splat(quads[np.uint64(quad)], TILE)
            sums = coder.add(sums, v.load(tile, quad * TILE, TILE), query)
            if coder.rising() and quad % _LOOK == _LOOK - 1:
                so_far = coder.merge(total, sums)
                if not v.bits(coder.score(so_far) <= cut):
                    return so_far
        total = coder.merge(total, sums)
    return total


@subroutine
def key_one(
    coder: Any, blocks: Blocks, run: slice, slots: Slots, slot: int, keys: Keys, line: int
) -> None:
    """Add the keys of one slot, and leave a tile as soon as its first coordinates rule it out.

    A lone query waits on memory, so what counts is the bytes that it need not read.
    """
    quads, terms = slots.quads[slot], slots.terms[slot]
    head_seed = (seed(slots.bytes[slot, :PADDING]),)
    for place in range(run.start, run.stop, TILE):
        tile, cut = blocks.codes[place // TILE], keys.cut(coder, blocks, line, place)
        if blocks.heads.size:
            for at in range(0, PADDING // 4 * TILE, 16):
                v.prefetch(tile, tile.size + at)
            head = coder.score(_total(coder, tile[: PADDING // 4], quads, head_seed, cut))
            head *= v.load(blocks.scales, place, TILE) * terms[SCALE]
            if not v.bits(head + (v.load(blocks.heads, place, TILE) + terms[HEAD]) <= cut):
                continue
        total = _total(coder, tile, quads, slots.seeds[slot], cut)
        keys.add(coder, blocks, line, place, total, terms)
