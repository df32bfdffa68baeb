"""The update rules. Each works on one block of classes, with one class to a lane."""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.jit import inline, methods
from setaccio.winnow.arrays import BIAS, EFFORT, LANES, Model

Vector = Any

POWERS = 64
"""Textbook weights come from a table for exponents up to this size."""

GRID = 1.5 * 2.0**20
"""Adding and subtracting this rounds a score to 2⁻³², so the order of its terms leaves no trace."""

_LEAST = np.finfo(np.float64).tiny
_MOST = 1e12  # caps w², so that past a million a weight grows only by addition

_BIAS_PAIR, _BIAS_RATE = 0.7, 0.1  # the bias is a pair of weights too
_PAIR = 1.5  # u + v where w = 0, in a row of unit length; and the longest step, so that |ηx| < 1
_FIRST_SHARE, _LEAST_SHARE = 1.3, 0.05
_PATIENCE = 50.0  # the effort, in squared shortfalls, after which steps begin to shrink


@inline
def weighted_sum(weights: np.ndarray, columns: np.ndarray, values: np.ndarray) -> Vector:
    """Σ wᵢxᵢ in float64. Four partial sums keep the processor busy."""
    a = b = c = d = v.splat(0.0, LANES)
    whole = len(values) // 4 * 4
    for place in range(0, whole, 4):
        a = _add_term(a, weights, columns, values, place)
        b = _add_term(b, weights, columns, values, place + 1)
        c = _add_term(c, weights, columns, values, place + 2)
        d = _add_term(d, weights, columns, values, place + 3)
    for place in range(whole, len(values)):
        a = _add_term(a, weights, columns, values, place)
    return (a + b) + (c + d)


@inline
def _add_term(
    total: Vector, weights: np.ndarray, columns: np.ndarray, values: np.ndarray, place: int
) -> Vector:
    weight = v.load(weights, np.int64(columns[np.uint64(place)]) * LANES, LANES)
    return v.multiply_add(v.convert(weight, np.float64), values[np.uint64(place)], total)


@methods
class Textbook(NamedTuple):
    """Winnow1 and Winnow2. Weights follow from their exponents, so none underflows for good."""

    exponents: np.ndarray  # laid out as the weights are
    powers: np.ndarray  # the weights for exponents from -POWERS to POWERS
    alpha: float
    threshold: float
    eliminates: bool
    slope: float  # of the log odds against the score, before calibration

    def score(self, model: Model, block: int, columns: np.ndarray, values: np.ndarray) -> Vector:
        """The sum less the threshold: the class is predicted where this is above 0."""
        score = weighted_sum(model.weights[block], columns, values) - self.threshold
        if v.bits(v.absolute(score) < 1e-9 * self.threshold):
            return _close_score(model.weights[block], columns, self.threshold)
        return score

    def steps(self, model: Model, block: int, score: Vector, truth: Vector, rate: float) -> Vector:
        """1 for a missed positive, -1 for a false positive, and 0 for a right answer."""
        return v.where((score > 0) != (truth > 0), truth, 0.0)

    def update(
        self,
        model: Model,
        block: int,
        columns: np.ndarray,
        values: np.ndarray,
        squares: float,
        steps: Vector,
    ) -> None:
        weights, exponents = model.weights[block], self.exponents[block]
        mistaken, missed = v.bits(steps != 0), v.bits(steps > 0)
        while mistaken:
            lane = v.trailing_zeros(mistaken)
            mistaken &= mistaken - 1
            promotes = missed >> lane & 1
            for column in columns:
                if self.eliminates and not promotes:
                    weights[column, lane] = 0
                elif weights[column, lane]:
                    exponent = max(exponents[column, lane] + (1 if promotes else -1), -(2**31))
                    exponents[column, lane] = exponent
                    weights[column, lane] = self.weight(exponent)

    def weight(self, exponent: int) -> float:
        if abs(exponent) <= POWERS:
            return max(self.powers[exponent + POWERS], _LEAST)
        return max(self.powers[POWERS] * self.alpha ** float(exponent), _LEAST)


@inline
def _close_score(weights: np.ndarray, columns: np.ndarray, threshold: float) -> Vector:
    """The sum less the threshold, with each rounding error kept (Knuth's two-sum)."""
    total, lost = v.splat(-threshold, LANES), v.splat(0.0, LANES)
    for column in columns:
        weight = v.load(weights, np.int64(column) * LANES, LANES)
        after = total + weight
        taken = after - total
        lost += (total - (after - taken)) + (weight - taken)
        total = after
    return total + lost


@methods
class Balanced(NamedTuple):
    """Balanced Winnow with a margin. Only the difference w = u - v of each pair is stored."""

    lean: float = 0.0  # the margin is 1 + lean for a row's own classes, and 1 - lean for others
    slope: float = 2.0  # of the log odds against the score, before calibration

    def score(self, model: Model, block: int, columns: np.ndarray, values: np.ndarray) -> Vector:
        bias = v.load(model.tallies[block], BIAS * LANES, LANES)
        return weighted_sum(model.weights[block], columns, values) + bias + GRID - GRID

    def steps(self, model: Model, block: int, score: Vector, truth: Vector, rate: float) -> Vector:
        """How far to move each score: a share of the way to its margin.

        The share shrinks with the effort that the class has taken, so noise averages out while a
        rare class still learns quickly. It has a floor, so that learning never stops.
        """
        shortfall = v.minimum(v.maximum(1.0 - truth * (score - self.lean), 0.0), _PAIR)
        if not (v.bits(shortfall > 0) and rate > 0):
            return truth * 0.0
        tallies = model.tallies[block]
        effort = v.load(tallies, EFFORT * LANES, LANES)
        share = v.maximum(_FIRST_SHARE / v.sqrt(1.0 + effort / _PATIENCE), _LEAST_SHARE)
        steps = truth * shortfall * v.minimum(share * rate, 1.0)
        v.store(tallies, EFFORT * LANES, effort + shortfall * shortfall)
        return steps

    def update(
        self,
        model: Model,
        block: int,
        columns: np.ndarray,
        values: np.ndarray,
        squares: float,
        steps: Vector,
    ) -> None:
        """Multiply u by 1 + ηx and v by 1 - ηx, which adds ηx(u + v) to w.

        Each w is split afresh into the pair with a fixed product, (u + v)² - w² = 4uv, so
        neither half can die. Both that product and η follow the row's length.
        """
        weights, length = model.weights[block], np.sqrt(squares + 0.1)
        eta = v.convert(steps / (_PAIR * length), np.float32)
        product = np.float32((_PAIR / length) ** 2)
        for place in range(len(values)):
            offset = np.int64(columns[place]) * LANES
            weight = v.load(weights, offset, LANES)
            u_plus_v = v.sqrt(v.minimum(weight * weight, _MOST) + product)
            v.store(weights, offset, weight + eta * values[place] * u_plus_v)
        bias = v.load(model.tallies[block], BIAS * LANES, LANES)
        u_plus_v = v.sqrt(v.minimum(bias * bias, _MOST) + _BIAS_PAIR**2)
        v.store(model.tallies[block], BIAS * LANES, bias + steps * _BIAS_RATE * u_plus_v)


Rule = Textbook | Balanced
