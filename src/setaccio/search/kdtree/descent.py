"""Walk the tree, nearest box first."""

import math
from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.jit import inline, kernel, methods
from setaccio.compute.power import ROUGHNESS, rough_power
from setaccio.search.kdtree.build import FAN, LEAF, STEPS, Tree
from setaccio.search.shortlist import FARTHEST, Shortlist

_NUMBERS = np.arange(FAN, dtype=np.int32)


@methods
class _Query(NamedTuple):
    point: np.ndarray

    def allowance(self, axis: int) -> float:
        """Covers the rounding of this coordinate, and of any near it."""
        return abs(self.point[axis]) * np.float32(2.0**-22)


@methods
class _Children(NamedTuple):
    """The gaps between a query and the boxes of one node."""

    query: _Query
    boxes: np.ndarray

    def along(self, axis: int) -> Any:
        centres = v.load(self.boxes, 2 * axis * FAN, FAN)
        halves = v.load(self.boxes, (2 * axis + 1) * FAN, FAN) + self.query.allowance(axis)
        return v.maximum(v.absolute(centres - self.query.point[axis]) - halves, 0.0)


@methods
class _Points(NamedTuple):
    """The gaps between a query and the points of one leaf."""

    query: _Query
    boxes: np.ndarray  # its parent's
    lane: int
    codes: np.ndarray

    def along(self, axis: int) -> Any:
        step = self.boxes[axis, 1, self.lane] * np.float32(1 / STEPS)
        offset = self.boxes[axis, 0, self.lane] - self.query.point[axis]
        codes = v.convert(v.load(self.codes, axis * LEAF, LEAF), np.float32)
        error = step * np.float32(0.501) + self.query.allowance(axis)
        return v.maximum(v.absolute(v.multiply_add(codes, step, offset)) - error, 0.0)


@methods
class _Manhattan(NamedTuple):
    width: int

    def of(self, gaps: Any) -> Any:
        total = gaps.along(0)
        for axis in range(1, self.width):
            total += gaps.along(axis)
        return total


@methods
class _SquaredEuclidean(NamedTuple):
    width: int

    def of(self, gaps: Any) -> Any:
        total = gaps.along(0)
        total *= total
        for axis in range(1, self.width):
            gap = gaps.along(axis)
            total = v.multiply_add(gap, gap, total)
        return total


@methods
class _Chebyshev(NamedTuple):
    width: int

    def of(self, gaps: Any) -> Any:
        largest = gaps.along(0)
        for axis in range(1, self.width):
            largest = v.maximum(gaps.along(axis), largest)
        return largest


@methods
class _Minkowski(NamedTuple):
    """Works in units of the largest gap, where no power leaves float32's range."""

    width: int
    p: float

    def of(self, gaps: Any) -> Any:
        largest = _Chebyshev(self.width).of(gaps)
        inverse, total = 1 / (largest + 1e-30), largest * 0
        for axis in range(self.width):
            total += rough_power(gaps.along(axis) * inverse, self.p)
        return v.minimum(largest * v.minimum(rough_power(total, 1 / self.p), FARTHEST), FARTHEST)


def norm(p: float, width: int) -> tuple[Any, float, float]:
    """What bounds distances in a kernel, the power of them that it gives, and its error."""
    rounding = 2.0**-20 * (width + 8)
    if p == 2:
        return _SquaredEuclidean(width), 2.0, rounding
    if p == 1:
        return _Manhattan(width), 1.0, rounding
    if p > 100 * math.log(width + 1):  # within 1% of it, and never above
        return _Chebyshev(width), 1.0, rounding
    return _Minkowski(width, p), 1.0, math.expm1(min((2 * ROUGHNESS + rounding) * (1 + 1 / p), 700))


class Path(NamedTuple):
    """Scratch, for each level."""

    nodes: np.ndarray
    bounds: np.ndarray  # (levels, FAN): of the node's children; infinite once visited


@inline
def _descend(tree: Tree, norm: Any, query: _Query, number: int, path: Path, out: Shortlist) -> None:
    numbers, top = v.load(_NUMBERS, 0, FAN), tree.firsts.size - 1
    level, node = top, 0
    while True:
        path.nodes[level] = node
        bounds = norm.of(_Children(query, tree.boxes[tree.firsts[level] + node]))
        bounds = v.where(numbers < tree.counts[level] - node * FAN, bounds, np.inf)
        while True:
            nearest = v.smallest(bounds)
            if nearest > out.reach():
                if level == top:
                    return
                level += 1
                node, bounds = path.nodes[level], v.load(path.bounds, level * FAN, FAN)
                continue
            lane = v.trailing_zeros(v.bits(bounds == nearest))
            bounds = v.where(numbers == lane, np.inf, bounds)
            child = node * FAN + lane
            if level:
                break
            points = _Points(query, tree.boxes[node], lane, tree.codes[child])
            out.take(number, norm.of(points), tree.rows[child * LEAF :])
        v.store(path.bounds, level * FAN, bounds)
        level, node = level - 1, child


@kernel
def search(
    tree: Tree, norm: Any, points: np.ndarray, span: slice, path: Path, shortlist: Shortlist
) -> None:
    """Search for the queries in `span`."""
    for query in range(span.start, span.stop):
        shortlist.begin(query, 0.0)
        while True:
            _descend(tree, norm, _Query(points[query]), query, path, shortlist)
            if shortlist.settle(query):
                break
