"""Rows as float32 points of moderate size, whose distances bound the metric's from below.

A point is the row, scaled to length 1 for cosine, less a centre, times the weights and one common
unit, and clamped. Clamping moves no two points apart in any coordinate, so the bound survives
outliers of any size. Each coordinate is then rounded to float32.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.jit import inline, kernel, methods, subroutine
from setaccio.compute.threads import scratch
from setaccio.search.metric import Metric, Rows

PADDING = 32
"""Points have a multiple of so many coordinates. The extra ones are 0."""
ROUNDING = 2.0**-22
"""Rounding moves a point by less than this share of its length, plus `TINY`."""
TINY = 1e-12

_CLAMP = 2.0**40  # so that sums of squares fit in float32
_LANES = 16
_HUGE = 1e308


class Points(NamedTuple):
    values: np.ndarray  # (count, padded width) float32
    errors: np.ndarray  # (count,) float32: no point is farther from where it should be


@methods
class Reach(NamedTuple):
    """Turns a distance between rows into one between points that is no shorter."""

    unit: float
    cosine: bool

    def of(self, distance: float) -> float:
        if self.cosine:  # the chord between unit rows
            distance = math.sqrt(2 * distance) + 1e-13
        return (distance + 1e-320) * self.unit * (1 + 1e-5)


class _Map(NamedTuple):
    cosine: bool
    offset: np.ndarray  # these two make the unit rows of cosine
    weights: np.ndarray
    centre: np.ndarray
    factors: np.ndarray


@subroutine
def _normalise(line: np.ndarray, offset: np.ndarray, weights: np.ndarray) -> None:
    peaks = squares = v.splat(0.0, _LANES)
    for at in range(0, line.size, _LANES):
        x = (v.load(line, at, _LANES) - v.load(offset, at, _LANES)) * v.load(weights, at, _LANES)
        v.store(line, at, x)
        peaks = v.maximum(v.absolute(x), peaks)
    unit = 1 / max(v.largest(peaks), 1e-300)
    for at in range(0, line.size, _LANES):
        x = v.load(line, at, _LANES) * unit
        squares = v.multiply_add(x, x, squares)
    inverse = 1 / max(math.sqrt(v.total(squares)), 1e-300)
    for at in range(0, line.size, _LANES):
        v.store(line, at, v.load(line, at, _LANES) * unit * inverse)


@inline
def _clamp(x: Any, size: float) -> Any:
    return v.minimum(v.maximum(x, -size), size)


@subroutine
def _place(line: np.ndarray, how: _Map, point: np.ndarray) -> float:
    squares = v.splat(0.0, _LANES)
    for at in range(0, line.size, _LANES):
        x = _clamp(v.load(line, at, _LANES) - v.load(how.centre, at, _LANES), _HUGE)
        x = _clamp(x * v.load(how.factors, at, _LANES), _CLAMP)
        v.store(point, at, v.convert(x, np.float32))
        squares = v.multiply_add(x, x, squares)
    return ROUNDING * math.sqrt(v.total(squares)) + TINY


@kernel
def _embed(rows: np.ndarray, which: np.ndarray, how: _Map, line: np.ndarray, out: Points) -> None:
    width = rows.shape[1]
    for i in range(which.size):
        row, ahead = rows[which[i]], rows[which[min(i + 2, which.size - 1)]]
        for at in range(0, width, _LANES):
            v.prefetch(ahead, at)
            v.store(line, at, v.convert(v.load_first(row, at, width - at, _LANES), np.float64))
        if how.cosine:
            _normalise(line, how.offset, how.weights)
        out.errors[i] = _place(line, how, out.values[i])


class Embedding:
    """Maps rows to `Points`, with a centre and a unit that suit `rows[members]`."""

    def __init__(self, rows: Rows, members: np.ndarray, metric: Metric) -> None:
        self.width = width = rows.shape[1]
        self.padded = -(-width // PADDING) * PADDING
        cosine = metric.name == "cosine"
        given = metric.scaling(width)
        offset, weights, centre, factors = np.zeros((4, self.padded))
        weights[:width] = given[0] if given[0].size else 1
        offset[: given[1].size] = given[1]
        self.map = _Map(cosine, offset, weights, centre, factors)

        some = members[:: -(-len(members) // 31)]
        factors[:width] = 1 if cosine else weights[:width]
        sample = self(rows, some).values[:, :width] if cosine else rows[some]
        sample = (sample if isinstance(sample, np.ndarray) else sample.toarray()).astype(np.float64)
        centre[:width] = np.sort(sample, axis=0)[len(some) // 2]
        with np.errstate(all="ignore"):
            spreads = np.abs((sample - centre[:width]) * factors[:width]).max(axis=1)
            spreads = np.sort(spreads[spreads > 0])
            typical = spreads[len(spreads) // 2] if len(spreads) else 1.0
            unit = 2.0 ** -math.frexp(min(max(typical, 1e-300), 1e300))[1]
            np.minimum(factors * unit, 1e300, out=factors)
        factors[factors < 1e-300] = 0  # a smaller factor keeps the bound; a rounded one may not
        self.reach = Reach(unit, cosine)

    def __call__(self, rows: Rows, which: np.ndarray, transient: bool = False) -> Points:
        """The points of `rows[which]`. If `transient`, the next such call may overwrite them."""
        if not isinstance(rows, np.ndarray):
            rows, which = rows[which].toarray(), np.arange(len(which))
        shape = len(which), self.padded
        values = scratch("points", shape, np.float32) if transient else np.empty(shape, np.float32)
        out = Points(values, np.empty(len(which), np.float32))
        _embed(rows, which, self.map, np.zeros(self.padded), out)
        return out
