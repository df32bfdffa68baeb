"""Rows and their labels as kernels take them, and how a row meets a block of weights."""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import tiles
from setaccio.compute import vector as v
from setaccio.compute.arrays import frozen
from setaccio.compute.jit import methods

Vector = Any
"""A value for each class of a `Block`."""

Tile = Any
"""A `Vector` for each of several features."""

_AHEAD = 512  # values that are on their way from memory, for the rows that follow


@methods
class Block(NamedTuple):
    """The classes that are learned together, one to a lane. See `table.Model`."""

    lanes: tuple[int, ...]
    weights: np.ndarray  # [feature, lane]
    exponents: np.ndarray
    bias: np.ndarray  # [lane]
    effort: np.ndarray

    def read(self, array: np.ndarray) -> Vector:
        return v.load(array, 0, tiles.width(self.lanes))

    def write(self, array: np.ndarray, vector: Vector) -> None:
        v.store(array, 0, vector)

    def zeros(self) -> Tile:
        return v.splat(0.0, tiles.size(self.lanes))

    def total(self, sums: Tile) -> Vector:
        return tiles.total(sums, self.lanes)


@methods
class Row(NamedTuple):
    """Distinct `columns` and their `values`, which may be 0. A `dense` row has columns 0, 1, ..."""

    columns: np.ndarray
    values: np.ndarray
    square: float  # of its length
    dense: bool

    def sum(self, block: Block, rule: Any, sums: Any) -> Any:
        """Fold ``rule.add_terms(sums, weights, x)`` over the features, a tile at a time."""
        step = tiles.height(block.lanes)
        whole = len(self.values) // step * step
        for place in range(0, whole, step):
            v.prefetch(self.columns, place + _AHEAD)
            v.prefetch(self.values, place + _AHEAD)
            sums = self.add_tile(block, place, step, rule, sums)
        if whole < len(self.values):
            sums = self.add_tile(block, whole, len(self.values) - whole, rule, sums)
        return sums

    def update(self, block: Block, rule: Any, eta: Vector, floor: float) -> None:
        """Replace each weight by ``rule.multiplied(weight, eta * x, floor)``, in float32."""
        step, eta = tiles.height(block.lanes), v.convert(eta, np.float32)
        whole, eta = len(self.values) // step * step, tiles.by_lane(eta, block.lanes)
        for place in range(0, whole, step):
            self.update_tile(block, place, step, rule, eta, floor)
        if whole < len(self.values):
            self.update_tile(block, whole, len(self.values) - whole, rule, eta, floor)

    def add_tile(self, block: Block, place: int, count: int, rule: Any, sums: Any) -> Any:
        weights, x = self.tile(block, place, count)
        x = tiles.by_line(v.convert(x, np.float64), block.lanes)
        return rule.add_terms(sums, v.convert(weights, np.float64), x)

    def update_tile(
        self, block: Block, place: int, count: int, rule: Any, eta: Tile, floor: float
    ) -> None:
        weights, x = self.tile(block, place, count)
        x = tiles.by_line(v.convert(x, np.float32), block.lanes)
        weights = rule.multiplied(weights, eta * x, floor)
        if self.dense:
            v.store(block.weights, place * len(block.lanes), weights)
        else:
            tiles.scatter(block.weights, self.columns, place, count, block.lanes, weights)

    def tile(self, block: Block, place: int, count: int) -> tuple[Tile, Any]:
        """The weights and the values of `count` features. Any further values are 0."""
        x = v.load_first(self.values, place, count, tiles.height(block.lanes))
        if self.dense:
            return v.load(block.weights, place * len(block.lanes), tiles.size(block.lanes)), x
        return tiles.gather(block.weights, self.columns, place, count, block.lanes), x


@methods
class Rows(NamedTuple):
    """Row r has ``values[first[r]:last[r]]``. If `dense`, all rows share their `columns`."""

    first: np.ndarray
    last: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    squares: np.ndarray  # float32, which hides the order of their terms; set only if `in_scale`
    dense: bool
    in_scale: bool  # whether they can be learned as they are; see `scaling`

    @classmethod
    def of(
        cls,
        starts: np.ndarray,
        columns: np.ndarray,
        values: np.ndarray,
        *,
        dense: bool = False,
        in_scale: bool = False,
    ) -> "Rows":
        """CSR, with int64 `starts` and uint32 `columns`, in the types that kernels expect."""
        squares = np.empty(len(starts) - 1, np.float32)
        return cls(
            starts[:-1], starts[1:], frozen(columns), frozen(values), squares, dense, in_scale
        )

    def row(self, number: int) -> Row:
        first, last = self.first[number], self.last[number]
        start = 0 if self.dense else first
        columns = self.columns[start : start + last - first]
        return Row(columns, self.values[first:last], self.squares[number], self.dense)

    def take(self, rows: np.ndarray | slice) -> "Rows":
        """No values are copied."""
        first, last, columns, values, squares, dense, in_scale = self
        return Rows(first[rows], last[rows], columns, values, squares[rows], dense, in_scale)


class Targets(NamedTuple):
    """Row r belongs to the classes in ``slots[first[r]:last[r]]``, and counts ``weights[r]``."""

    first: np.ndarray
    last: np.ndarray
    slots: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Targets":
        return Targets(self.first[rows], self.last[rows], self.slots, self.weights[rows])
