"""The arrays of a quantised index, and the scratch space of a scan."""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.arrays import aligned
from setaccio.compute.byte_dot import STRETCH
from setaccio.compute.jit import inline
from setaccio.compute.processor import TILE
from setaccio.search.embedding import PADDING

GROUP = 6
"""Queries that are scanned at once."""

SHAVE = 1 - 2e-6
"""Lowers a norm by more than the few float32 operations of a key can lose."""
SUM_ERROR = 1e-3
"""More than the relative error of a float32 sum over the widest row."""

# The rows of `Blocks.frames`, and of `Blocks.sizes`.
CENTRE, LOW, HIGH = range(3)
SPREAD, SLACK, WORST = range(3)


class Blocks(NamedTuple):
    """Coded points. A block is a run of *places*: whole tiles of rows from one cell."""

    starts: np.ndarray  # (blocks + 1,): each block's first place
    cells: np.ndarray  # (blocks,)
    frames: np.ndarray  # (blocks, 3, padded width): the origin of its codes, and its bounding box
    sizes: np.ndarray  # (blocks, 3): its radius or grid step; the worst error of a point; of a code
    codes: np.ndarray  # (tiles, quads, TILE) int32: four bytes of one row in each
    rows: np.ndarray  # (places,): row numbers
    norms: np.ndarray  # (places,): see `keys`; NaN where a place is empty
    scales: np.ndarray
    errors: np.ndarray
    worst: np.ndarray  # (tiles,): the largest of a tile's errors
    heads: np.ndarray  # the norms of the first `PADDING` coordinates; empty unless those lead


def empty_blocks(
    counts: np.ndarray, cells: np.ndarray, width: int, padded: int, heads: bool
) -> Blocks:
    starts = np.concatenate([[0], np.cumsum(-(-counts // TILE) * TILE)])
    places = int(starts[-1])
    norms, scales, errors = aligned((3, places), np.float32)
    norms[:], scales[:], errors[:] = np.nan, 0, 0
    return Blocks(
        starts,
        cells.astype(np.int64),
        aligned((len(cells), 3, padded), np.float32),
        np.empty((len(cells), 3), np.float32),
        aligned((places // TILE, -(-width // 4), TILE), np.int32),
        np.zeros(places, np.int32),
        norms,
        scales,
        errors,
        np.zeros(places // TILE, np.float32),
        np.full(places * heads, np.nan, np.float32),
    )


class Slots(NamedTuple):
    """The queries that visit one block, coded in its frame."""

    queries: np.ndarray  # (slots,): their numbers in the batch
    bytes: np.ndarray  # (slots, padded width) uint8
    quads: np.ndarray  # the same memory, as int32
    seeds: np.ndarray  # (slots, stretches): where their sums start
    terms: np.ndarray  # (slots, 5): see `keys`


NORM, SCALE, GAIN, MARGIN, HEAD = range(5)


def empty_slots(queries: int, padded: int) -> Slots:
    count = queries + GROUP  # the last group may be scanned with slots that nobody reads
    codes = np.zeros((count, padded), np.uint8)
    seeds = np.zeros((count, -(-padded // STRETCH)), np.int32)
    terms = np.zeros((count, 5), np.float32)
    return Slots(np.empty(count, np.int64), codes, codes.view(np.int32), seeds, terms)


_WHOLE = 1.5 * 2**23  # a float32 this large has no fraction, and counts in its low bits


@inline
def nearest_byte(x: Any) -> tuple[Any, Any]:
    """Small float32 lanes rounded to whole numbers: as float32, and as int32."""
    shifted = x + _WHOLE
    return shifted - _WHOLE, v.reinterpret(shifted, np.int32) - 0x4B400000


@inline
def outside(point: np.ndarray, frame: np.ndarray, at: int) -> Any:
    """How far each of a point's coordinates from `at` on lies outside a block's box."""
    x = v.load(point, at, PADDING)
    below, above = v.load(frame[LOW], at, PADDING) - x, x - v.load(frame[HIGH], at, PADDING)
    return v.maximum(v.maximum(below, above), 0)
