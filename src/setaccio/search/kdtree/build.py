"""Sort points into leaves, and put boxes around them.

The tree is implicit: the branch that parts leaf i from leaf i - 1 spans the 2h leaves around them,
where h is the largest power of two that divides i. Only the last leaf can be partly filled.
"""

from typing import NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.arrays import aligned, aligned_copy
from setaccio.compute.jit import inline, kernel
from setaccio.compute.threads import run

LEAF = 32
FAN = 16
STEPS = 127
"""A byte counts a coordinate from its box's centre in units of ``half / STEPS``."""

_ROOMY = 1 + 2.0**-20  # a box is wider by this, to cover the rounding of gaps from it
_CACHED_POINTS = 1 << 15
_SAMPLE = 16
_LANES = 16


class Splits(NamedTuple):
    """For each leaf but the first, the branch that parts it from the one before."""

    axes: np.ndarray
    values: np.ndarray


class Tree(NamedTuple):
    boxes: np.ndarray  # (nodes, axes, 2, FAN): the centre and half width of each child
    firsts: np.ndarray  # (levels,): the first node of each level, from the leaves' parents up
    counts: np.ndarray  # (levels,): how many children the level's nodes have in all
    codes: np.ndarray  # (leaves, axes, LEAF)
    rows: np.ndarray  # (points,): the row at each place in the leaves


@inline
def _widest_axis(points: np.ndarray, keys: np.ndarray) -> int:
    """The axis along which a sample lies farthest from its mean."""
    width, best, widest = points.shape[1], 0, np.float32(0)
    size = min(keys.size, _SAMPLE + (keys.size >> 8))
    step = keys.size // size
    for first in range(0, width, _LANES):
        mean = spread = v.splat(np.float32(0), _LANES)
        for at in range(0, size * step, step):
            mean += v.load_first(points[keys[at] & 0xFFFFFFFF], first, width - first, _LANES)
        mean *= 1 / size
        for at in range(0, size * step, step):
            gap = v.load_first(points[keys[at] & 0xFFFFFFFF], first, width - first, _LANES) - mean
            spread += gap * gap
        if v.largest(spread) > widest:
            widest = v.largest(spread)
            best = first + v.trailing_zeros(v.bits(spread == widest))
    return best


@kernel
def _choose_keys(
    points: np.ndarray, words: np.ndarray, keys: np.ndarray, size: int, axes: np.ndarray
) -> None:
    """Give each run of `size` keys an axis. A key is a coordinate, then a point's number.

    `words` are the bits of `points`.
    """
    for branch in range(axes.size):
        run = keys[branch * size : (branch + 1) * size]
        axis = axes[branch] = _widest_axis(points, run)
        for at in range(run.size):
            point = np.uint32(run[at])
            word = np.int64(words[point, np.uint64(axis)])
            run[at] = (word ^ (word >> 31 & 0x7FFFFFFF)) << 32 | point  # sorts as the float does


def _halve(points: np.ndarray, keys: np.ndarray, span: slice, size: int, splits: Splits) -> None:
    """Part each run of `size` keys within `span` about its middle."""
    half, part = size // 2, keys[span]
    middles = slice(
        (span.start + half) // LEAF, -(-min(span.stop, len(keys)) // LEAF), size // LEAF
    )
    axes = np.empty_like(splits.axes[middles])
    _choose_keys(points, points.view(np.int32), part, size, axes)
    whole = len(part) // size * size
    part[:whole].reshape(-1, size).partition(half, axis=1)
    if len(part) - whole > half:
        part[whole:].partition(half)
    splits.axes[middles] = axes
    splits.values[middles] = points[part[half::size] & 0xFFFFFFFF, axes]


@kernel
def _fill_leaves(
    points: np.ndarray, keys: np.ndarray, line: np.ndarray, boxes: np.ndarray, codes: np.ndarray
) -> None:
    """Write `boxes` (leaves, axes, 2) and `codes`. `line` is scratch of shape (axes, LEAF)."""
    for leaf in range(len(codes)):
        for lane in range(LEAF):
            point = np.uint32(keys[min(leaf * LEAF + lane, keys.size - 1)])
            for axis in range(points.shape[1]):
                line[axis, lane] = points[point, axis]
        for axis in range(points.shape[1]):
            x = v.load(line, axis * LEAF, LEAF)
            centre = np.float32((v.smallest(x) + v.largest(x)) / 2)
            half = np.float32(v.largest(v.absolute(x - centre)) * _ROOMY + 1e-30)
            boxes[leaf, axis, 0], boxes[leaf, axis, 1] = centre, half
            rounded = v.convert((x - centre) * (STEPS / half) + (STEPS + 0.5), np.int32) - STEPS
            v.store(codes[leaf], axis * LEAF, v.convert(rounded, np.int8))


def _nodes(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Group `boxes` (count, axes, 2) into nodes. Also gives the box of each node."""
    padded = boxes[np.minimum(np.arange(-(-len(boxes) // FAN) * FAN), len(boxes) - 1)]
    nodes = padded.reshape(-1, FAN, *boxes.shape[1:]).transpose(0, 2, 3, 1)
    centres, halves = np.ascontiguousarray(nodes.transpose(2, 3, 0, 1), np.float64)
    low, high = (centres - halves).min(axis=0), (centres + halves).max(axis=0)
    centre = ((low + high) / 2).astype(np.float32)
    half = np.maximum(high - centre, centre - low) * _ROOMY
    return nodes, np.stack([centre, half], axis=2, dtype=np.float32)


def build(points: np.ndarray, members: np.ndarray, threads: int) -> tuple[Tree, Splits]:
    """The tree of the float32 `points` of `members`, which are below 2³¹."""
    count, width = points.shape
    leaves = -(-count // LEAF)
    keys, rows = np.arange(count), np.empty(count, np.int32)
    splits = Splits(np.zeros(leaves, np.int32), np.zeros(leaves, np.float32))
    boxes, codes = np.empty((leaves, width, 2), np.float32), aligned((leaves, width, LEAF), np.int8)

    def runs(size: int) -> list[slice]:
        return [slice(start, start + size) for start in range(0, count, size)]

    size = LEAF << (leaves - 1).bit_length()
    while size > _CACHED_POINTS:
        run(lambda at: _halve(points, keys, at, at.stop - at.start, splits), runs(size), threads)
        size //= 2

    def finish(span: slice) -> None:
        """Work on a copy of these points, which stays in cache."""
        numbers = keys[span] & 0xFFFFFFFF
        near, ranks = points.take(numbers, axis=0), np.arange(len(numbers))
        own = slice(span.start // LEAF, span.stop // LEAF)
        branches = Splits(splits.axes[own], splits.values[own])
        for level in range((size // LEAF).bit_length() - 1):
            _halve(near, ranks, slice(0, size), size >> level, branches)
        _fill_leaves(near, ranks, np.empty((width, LEAF), np.float32), boxes[own], codes[own])
        rows[span] = members[numbers[ranks & 0xFFFFFFFF]]

    run(finish, runs(size), threads)

    levels: list[np.ndarray] = []
    counts = []
    while not levels or len(boxes) > 1:
        counts.append(len(boxes))
        nodes, boxes = _nodes(boxes)
        levels.append(nodes)
    firsts = np.cumsum([0, *map(len, levels[:-1])])
    return Tree(aligned_copy(np.concatenate(levels)), firsts, np.array(counts), codes, rows), splits


@kernel
def locate(splits: Splits, points: np.ndarray, step: int, leaves: np.ndarray) -> None:
    """Add to `leaves` the leaf in which each point falls. The root parts leaf `step`.

    The sign of a gap is taken from its bits, as a comparison would become a branch.
    """
    last = splits.axes.size - 1
    while step:
        for at in range(len(points)):
            branch = np.uint64(min(leaves[at] + step, last))
            gap = points[at, np.uint64(splits.axes[branch])] - splits.values[branch]
            leaves[at] += step & ~v.total(v.reinterpret(v.splat(gap, 1), np.int32) >> 31)
        step >>= 1


@kernel
def crop(padded: np.ndarray, points: np.ndarray) -> None:
    """``points[:] = padded[:, : points.shape[1]]``, which NumPy does slowly for short rows."""
    for at in range(len(points)):
        for axis in range(points.shape[1]):
            points[at, axis] = padded[at, axis]
