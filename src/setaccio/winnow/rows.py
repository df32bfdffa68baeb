"""Rows and their labels as kernels take them, and how a row meets a block of weights."""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import tiles
from setaccio.compute import vector as v
from setaccio.compute.arrays import frozen
from setaccio.compute.jit import methods
from setaccio.compute.tiles import TILE

Vector = Any
"""A value for each class of a `Block`."""

_AHEAD = 512  # values that are on their way from memory, for the rows that follow


@methods
class Block(NamedTuple):
    """The 4 or 8 classes that are learned together, one to a lane. See `table.Model`."""

    lanes: tuple[int, ...]
    weights: np.ndarray  # [feature, lane]
    exponents: np.ndarray
    bias: np.ndarray  # [lane]
    effort: np.ndarray

    def read(self, array: np.ndarray) -> Vector:
        return v.load(array, 0, tiles.width(self.lanes))

    def write(self, array: np.ndarray, vector: Vector) -> None:
        v.store(array, 0, vector)


@methods
class Row(NamedTuple):
    """Distinct `columns` and their `values`, which may be 0. A `dense` row has columns 0, 1, ..."""

    columns: np.ndarray
    values: np.ndarray
    square: float  # of its length
    dense: bool

    def weighted_sum(self, block: Block) -> Vector:
        """Σ wᵢxᵢ, in float64."""
        sums, step = v.splat(0.0, TILE), tiles.height(block.lanes)
        rest = len(self.values) % step
        for place in range(0, len(self.values) - rest, step):
            v.prefetch(self.columns, place + _AHEAD)
            v.prefetch(self.values, place + _AHEAD)
            sums = self.add_terms(block, place, step, sums)
        if rest:
            sums = self.add_terms(block, len(self.values) - rest, rest, sums)
        return tiles.total(sums, block.lanes)

    def update(self, block: Block, rule: Any, eta: Vector, floor: float) -> None:
        """Replace each weight by ``rule.multiplied(weight, eta * x, floor)``."""
        eta, step = tiles.by_lane(v.convert(eta, np.float32)), tiles.height(block.lanes)
        rest = len(self.values) % step
        for place in range(0, len(self.values) - rest, step):
            self.update_tile(block, place, step, rule, eta, floor)
        if rest:
            self.update_tile(block, len(self.values) - rest, rest, rule, eta, floor)

    def add_terms(self, block: Block, place: int, count: int, sums: Any) -> Any:
        weights, x = self.tile(block, place, count)
        x = tiles.by_line(v.convert(x, np.float64))
        return v.multiply_add(v.convert(weights, np.float64), x, sums)

    def update_tile(
        self, block: Block, place: int, count: int, rule: Any, eta: Any, floor: float
    ) -> None:
        weights, x = self.tile(block, place, count)
        weights = rule.multiplied(weights, eta * tiles.by_line(v.convert(x, np.float32)), floor)
        if self.dense:
            v.store(block.weights, place * len(block.lanes), weights)
        else:
            tiles.scatter(block.weights, self.columns, place, count, block.lanes, weights)

    def tile(self, block: Block, place: int, count: int) -> tuple[Any, Any]:
        """The weights and the values of `count` features. Any further values are 0."""
        x = v.load_first(self.values, place, count, tiles.height(block.lanes))
        if self.dense:
            return v.load(block.weights, place * len(block.lanes), TILE), x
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
