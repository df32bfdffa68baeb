"""The exact float64 distance of each metric, written once for dense and sparse rows.

A distance is made of *tallies*. A tally folds the columns of two rows into a few sums:
``start(zeros)`` makes its state, ``add(state, a, b, w)`` takes in a vector of columns with their
weights, and ``end(state)`` reduces the lanes. Columns that are 0 in both rows must add nothing.
``pair.fold(tally)``, in `pairs`, walks the storage.

`cuda.exact` repeats the dense Euclidean, Manhattan and cosine distances operation for operation.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.jit import inline, methods, subroutine
from setaccio.search.metric import Metric

# A sum between these lost nothing that matters to underflow, and nothing to overflow.
SAFE_LOW, SAFE_HIGH = 1e-280, 1e300
SAFE_NORM_LOW, SAFE_NORM_HIGH = 1e-140, 1e150  # the same for a product of two
CANCELLATION = 1e-4  # below this, 1 - cosine keeps fewer than 12 digits


@methods
class Sum(NamedTuple):
    """The tally of ``term.of(|a - b| w)``."""

    term: Any

    def start(self, zeros: Any) -> Any:
        return zeros

    def add(self, state: Any, a: Any, b: Any, w: Any) -> Any:
        return state + self.term.of(v.absolute((a - b) * w))

    def end(self, state: Any) -> float:
        return v.total(state)


@methods
class Largest(NamedTuple):
    """The tally of the largest ``|first a - second b| w``."""

    first: float
    second: float

    def start(self, zeros: Any) -> Any:
        return zeros

    def add(self, state: Any, a: Any, b: Any, w: Any) -> Any:
        return v.maximum(v.absolute((a * self.first - b * self.second) * w), state)

    def end(self, state: Any) -> float:
        return v.largest(state)


@methods
class RelativePower(NamedTuple):
    p: float
    unit: float

    def of(self, gap: Any) -> Any:
        return v.power(v.maximum(gap, 0.0) / self.unit, self.p)  # infinity times weight 0 is 0


@subroutine
def _rescaled_minkowski(pair: Any, p: float) -> float:
    """Minkowski's distance in units of the largest gap, where no power leaves float64's range."""
    unit = pair.fold(Largest(1.0, 1.0))
    if unit == 0 or unit == math.inf:
        return unit
    if p <= 64:  # a power of two divides exactly, which keeps ties
        unit = math.ldexp(0.5, math.frexp(unit)[1])
    return unit * pair.fold(Sum(RelativePower(p, unit))) ** (1 / p)


@inline
def _minkowski(norm: Any, pair: Any) -> float:
    total = pair.fold(Sum(norm))
    if SAFE_LOW <= total <= SAFE_HIGH:
        return norm.root(total)
    return _rescaled_minkowski(pair, norm.p)


@methods
class Manhattan(NamedTuple):
    p: float = 1.0

    def of(self, gap: Any) -> Any:
        return v.maximum(gap, 0.0)  # infinity times weight 0 is 0

    def between(self, pair: Any) -> float:
        return pair.fold(Sum(self))


@methods
class Euclidean(NamedTuple):
    p: float = 2.0

    def of(self, gap: Any) -> Any:
        return gap * gap

    def root(self, total: float) -> float:
        return math.sqrt(total)

    def between(self, pair: Any) -> float:
        return _minkowski(self, pair)


@methods
class Minkowski(NamedTuple):
    p: float
    halves: int  # 2p if that is a small whole number, which needs no `pow`; otherwise 0

    def of(self, gap: Any) -> Any:
        if not self.halves:
            return v.power(gap, self.p)
        product = v.sqrt(gap) if self.halves & 1 else gap
        for _ in range((self.halves - 1) >> 1):
            product *= gap
        return product

    def root(self, total: float) -> float:
        return total ** (1 / self.p)

    def between(self, pair: Any) -> float:
        return _minkowski(self, pair)


@methods
class Chebyshev(NamedTuple):
    p: float = math.inf

    def between(self, pair: Any) -> float:
        return pair.fold(Largest(1.0, 1.0))


@methods
class Products(NamedTuple):
    """The tally of a·b, a·a and b·b, with each row in its own unit."""

    first: float
    second: float

    def start(self, zeros: Any) -> Any:
        return zeros, zeros, zeros

    def add(self, state: Any, a: Any, b: Any, w: Any) -> Any:
        a, b = a * w * self.first, b * w * self.second
        return state[0] + a * b, state[1] + a * a, state[2] + b * b

    def end(self, state: Any) -> tuple[float, float, float]:
        return v.total(state[0]), v.total(state[1]), v.total(state[2])


@methods
class Chord(NamedTuple):
    """The tally of the squared distance between two rows that are scaled to length 1."""

    units: Products
    first: float
    second: float

    def start(self, zeros: Any) -> Any:
        return zeros

    def add(self, state: Any, a: Any, b: Any, w: Any) -> Any:
        gap = a * w * self.units.first * self.first - b * w * self.units.second * self.second
        return state + gap * gap

    def end(self, state: Any) -> float:
        return v.total(state)


@subroutine
def _careful_cosine(pair: Any) -> float:
    """The cosine distance of rows that are zero, huge, tiny or nearly parallel."""
    first, second = pair.fold(Largest(1.0, 0.0)), pair.fold(Largest(0.0, 1.0))
    if first == 0 or second == 0:
        return 0.0 if first == second else 1.0
    units = Products(_inverse_unit(first), _inverse_unit(second))
    ab, aa, bb = pair.fold(units)
    distance = 1 - ab / math.sqrt(aa * bb)
    if distance >= CANCELLATION:
        return min(distance, 2.0)
    return pair.fold(Chord(units, 1 / math.sqrt(aa), 1 / math.sqrt(bb))) / 2


@inline
def _inverse_unit(size: float) -> float:
    return math.ldexp(1.0, min(-math.frexp(size)[1], 1000))


@methods
class Cosine(NamedTuple):
    p: float = 2.0

    def between(self, pair: Any) -> float:
        ab, aa, bb = pair.fold(Products(1.0, 1.0))
        distance = 1 - ab / math.sqrt(aa * bb)
        if min(aa, bb) > SAFE_NORM_LOW and aa + bb < SAFE_NORM_HIGH and distance >= CANCELLATION:
            return min(distance, 2.0)
        return _careful_cosine(pair)


@inline
def share(part: float, whole: float) -> float:
    """Jaccard's or Hamming's distance, from its two counts."""
    return part / whole if whole else 0.0


@methods
class Jaccard(NamedTuple):
    p: float = 1.0

    def start(self, zeros: Any) -> Any:
        return zeros, zeros

    def add(self, state: Any, a: Any, b: Any, w: Any) -> Any:
        a, b = a != 0, b != 0
        return state[0] + v.where(a ^ b, w, 0.0), state[1] + v.where(a | b, w, 0.0)

    def end(self, state: Any) -> float:
        return share(v.total(state[0]), v.total(state[1]))

    def between(self, pair: Any) -> float:
        return pair.fold(self)


@methods
class Hamming(NamedTuple):
    columns: float

    def start(self, zeros: Any) -> Any:
        return zeros

    def add(self, state: Any, a: Any, b: Any, w: Any) -> Any:
        return state + v.where(a != b, w, 0.0)

    def end(self, state: Any) -> float:
        return share(v.total(state), self.columns)

    def between(self, pair: Any) -> float:
        return pair.fold(self)


def formula(metric: Metric, width: int) -> Any:
    """The object whose ``between(pair)`` computes `metric` in a kernel."""
    if metric.name == "cosine":
        return Cosine()
    if metric.name == "jaccard":
        return Jaccard()
    if metric.name == "hamming":
        return Hamming(float(width if metric.weights is None else np.sum(metric.weights)))
    p = float(metric.p)
    if p in _NORMS:
        return _NORMS[p]
    return Minkowski(p, int(2 * p) if p <= 32 and (2 * p).is_integer() else 0)


_NORMS = {1.0: Manhattan(), 2.0: Euclidean(), math.inf: Chebyshev()}
