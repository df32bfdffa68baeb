"""Sparse and dense rows, and how each meets a block of weights with vector instructions.

A sparse row reads weights as [block, feature, lane], all classes of a feature at once. A dense
row reads a copy laid out as [class, feature], many features of a class at once.
"""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.arrays import frozen
from setaccio.compute.jit import inline, methods
from setaccio.winnow.arrays import LANES

Vector = Any

RUN = 16
"""The features of a dense row that are taken together. See `padded`."""

_AHEAD = 512  # values that are on their way from memory, for the rows that follow
_CACHED = 1 << 13  # features whose weights stay in a core's cache unaided
_RAREST = 48  # the values at the end of a row whose weights are prefetched
_LANE_NUMBERS = np.arange(LANES)


@methods
class SparseRow(NamedTuple):
    columns: np.ndarray
    values: np.ndarray

    def weighted_sum(self, weights: np.ndarray, block: int) -> Vector:
        """Σ wᵢxᵢ in float64. Four partial sums keep the processor busy."""
        a = b = c = d = v.splat(0.0, LANES)
        own, whole = weights[block], len(self.values) // 4 * 4
        for place in range(0, whole, 4):
            v.prefetch(self.columns, place + _AHEAD)
            v.prefetch(self.values, place + _AHEAD)
            a, b = self.add_term(a, own, place), self.add_term(b, own, place + 1)
            c, d = self.add_term(c, own, place + 2), self.add_term(d, own, place + 3)
        for place in range(whole, len(self.values)):
            a = self.add_term(a, own, place)
        return (a + b) + (c + d)

    def add_term(self, total: Vector, weights: np.ndarray, place: int) -> Vector:
        weight = v.load(weights, np.int64(self.columns[np.uint64(place)]) * LANES, LANES)
        return v.multiply_add(v.convert(weight, np.float64), self.values[np.uint64(place)], total)

    def apply(self, rule: Any, weights: np.ndarray, block: int, eta: Vector, floor: float) -> None:
        """Replace each weight by ``rule.multiplied(weight, eta * x, floor)``."""
        own = weights[block]
        for place in range(len(self.values)):
            offset = np.int64(self.columns[place]) * LANES
            weight = v.load(own, offset, LANES)
            v.store(own, offset, rule.multiplied(weight, eta * self.values[place], floor))


@methods
class DenseRow(NamedTuple):
    """Like `SparseRow`. The last class of the weights stands for all the lanes after it."""

    values: np.ndarray

    def weighted_sum(self, weights: np.ndarray, block: int) -> Vector:
        sums, whole = v.splat(0.0, LANES), len(self.values) // RUN * RUN
        rest = v.load_first(self.values, whole, len(self.values) - whole, RUN)
        for lane in range(min(LANES, len(weights) - block * LANES)):
            own = weights[block * LANES + lane]
            total = _doubled(v.load(own, len(own) - RUN, RUN)) * _doubled(rest)
            for place in range(0, whole, RUN):
                v.prefetch(self.values, place + _AHEAD + lane % 2 * RUN // 2)
                weight, x = v.load(own, place, RUN), v.load(self.values, place, RUN)
                total = v.multiply_add(_doubled(weight), _doubled(x), total)
            sums = v.where(v.load(_LANE_NUMBERS, 0, LANES) >= lane, v.total(total), sums)
        return sums

    def apply(self, rule: Any, weights: np.ndarray, block: int, eta: Vector, floor: float) -> None:
        """The values must be `padded` too."""
        for lane in range(min(LANES, len(weights) - block * LANES)):
            own_eta = v.total(v.where(v.load(_LANE_NUMBERS, 0, LANES) == lane, eta, 0))
            own = weights[block * LANES + lane]
            for place in range(0, len(self.values) if own_eta else 0, RUN):
                x = v.load(self.values, place, RUN)
                change = own_eta * v.convert(x, np.float32)
                v.store(own, place, rule.multiplied(v.load(own, place, RUN), change, floor))


@inline
def _doubled(vector: Vector) -> Vector:
    return v.convert(vector, np.float64)


@methods
class Rows(NamedTuple):
    """Row r has ``values[first[r]:last[r]]``. If `dense`, all rows share their `columns`."""

    first: np.ndarray
    last: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    dense: bool
    squares: np.ndarray  # each row's squared length, if `ready`
    ready: bool  # whether all rows are in scale

    def row(self, row: int) -> SparseRow:
        first, last = self.first[row], self.last[row]
        start = 0 if self.dense else first
        return SparseRow(self.columns[start : start + last - first], self.values[first:last])

    def prefetch(self, row: int, weights: np.ndarray, block: int) -> None:
        """Start fetching the weights at the end of a row, where text has its rarest terms."""
        if weights.shape[1] > _CACHED:
            for column in self.row(row).columns[-_RAREST:]:
                v.prefetch(weights[block], np.int64(column) * LANES)

    def take(self, rows: np.ndarray | slice) -> "Rows":
        """No values are copied."""
        first, last, columns, values, dense, squares, ready = self
        return Rows(first[rows], last[rows], columns, values, dense, squares[rows], ready)


@methods
class DenseRows(NamedTuple):
    values: np.ndarray  # [row, column]
    squares: np.ndarray

    def row(self, row: int) -> DenseRow:
        return DenseRow(self.values[row])

    def prefetch(self, row: int, weights: np.ndarray, block: int) -> None:
        """Nothing to fetch: each row leaves every weight in the cache."""


def make_rows(
    starts: Any, columns: Any, values: np.ndarray, *, dense: bool = False, ready: bool = False
) -> Rows:
    """CSR as `Rows`, in the few types that kernels are compiled for."""
    starts = np.asarray(starts, np.int64)
    starts = starts if starts.flags.carray else starts.copy()
    columns = columns.view(np.uint32) if columns.itemsize == 4 else columns.astype(np.uint32)
    squares = np.zeros(len(starts) - 1, np.float32)
    return Rows(starts[:-1], starts[1:], frozen(columns), frozen(values), dense, squares, ready)


def padded(width: int) -> int:
    """The length of a class's weights for dense rows: whole runs, with zeros at the end."""
    return -(-width // RUN) * RUN
