"""Exact distances between dense rows, in fixed lanes, so that the processor changes no bit."""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.jit import methods

LANES = 16


@methods
class Weighted(NamedTuple):
    """Either array may be empty."""

    weights: np.ndarray
    offset: np.ndarray

    def apply(self, a: Any, b: Any, at: int, count: int) -> tuple[Any, Any, Any]:
        w = v.splat(1.0, LANES)
        if self.weights.size:
            w = v.load_first(self.weights, at, count, LANES)
        if self.offset.size:
            offset = v.load_first(self.offset, at, count, LANES)
            a, b = a - offset, b - offset
        return a, b, w


@methods
class Plain(NamedTuple):
    """Lets the compiler drop every product by a weight."""

    unused: int = 0

    def apply(self, a: Any, b: Any, at: int, count: int) -> tuple[Any, Any, Any]:
        return a, b, v.splat(1.0, LANES)


@methods
class DensePair(NamedTuple):
    a: np.ndarray
    b: np.ndarray
    scaling: Weighted | Plain

    def fold(self, tally: Any) -> Any:
        return tally.end(self.add_to(tally, tally.start(v.splat(0.0, LANES))))

    def add_to(self, tally: Any, state: Any) -> Any:
        whole = self.a.size - self.a.size % LANES
        for at in range(0, whole, LANES):
            state = self.take(tally, state, at, LANES)
        if whole < self.a.size:
            state = self.take(tally, state, whole, self.a.size - whole)
        return state

    def take(self, tally: Any, state: Any, at: int, count: int) -> Any:
        a = v.convert(v.load_first(self.a, at, count, LANES), np.float64)
        b = v.convert(v.load_first(self.b, at, count, LANES), np.float64)
        a, b, w = self.scaling.apply(a, b, at, count)
        return tally.add(state, a, b, w)


@methods
class DensePairs(NamedTuple):
    formula: Any
    queries: np.ndarray
    rows: np.ndarray
    scaling: Weighted | Plain

    def distance(self, query: int, row: int) -> float:
        return self.formula.between(DensePair(self.queries[query], self.rows[row], self.scaling))
