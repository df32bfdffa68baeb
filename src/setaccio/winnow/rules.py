"""The update rules. Each works on one block of classes, with one class to a lane."""

from typing import NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.jit import inline, methods
from setaccio.winnow.arrays import BIAS, EFFORT, LANES, Model
from setaccio.winnow.rows import DenseRow, SparseRow, Vector

POWERS = 64
"""Textbook weights come from a table for exponents up to this size."""

GRID = 1.5 * 2.0**20
"""Adding and subtracting this rounds a score to 2⁻³², so the order of its terms leaves no trace."""

_LEAST_WEIGHT = np.finfo(np.float64).tiny

_FLOOR = 2.0  # twice the smaller weight of a pair, in a row of unit length
_BIAS_FLOOR, _BIAS_ETA = 0.7, 0.1
_SHORTEST_STEP, _LONGEST_STEP = 0.1, 1.5  # under _FLOOR, so that |ηx| < 1
_FIRST_SHARE, _LEAST_SHARE = 1.3, 0.05
_PATIENCE = 50.0  # the effort, in squared shortfalls, after which steps begin to shrink
_CEILING = 1e6  # past this, a weight grows only by addition


@methods
class Textbook(NamedTuple):
    """Winnow1 and Winnow2. Weights follow from their exponents, so none underflows for good."""

    exponents: np.ndarray  # laid out as the weights are
    powers: np.ndarray  # the weights for exponents from -POWERS to POWERS
    alpha: float
    threshold: float
    eliminates: bool
    slope: float  # of the log odds against the score, before calibration

    def score(self, model: Model, block: int, row: SparseRow) -> Vector:
        """The sum less the threshold: the class is predicted where this is above 0."""
        score = row.weighted_sum(model.weights, block) - self.threshold
        if v.bits(v.absolute(score) < 1e-9 * self.threshold):
            return _close_score(model.weights[block], row.columns, self.threshold)
        return score

    def steps(self, model: Model, block: int, score: Vector, truth: Vector, rate: float) -> Vector:
        """1 for a missed positive, -1 for a false positive, and 0 for a right answer."""
        return v.where((score > 0) != (truth > 0), truth, 0.0)

    def update(self, model: Model, block: int, row: SparseRow, _: float, steps: Vector) -> None:
        """Multiply the active weights by alpha, or divide them by it, or set them to 0."""
        weights, exponents = model.weights[block], self.exponents[block]
        mistaken, missed = v.bits(steps != 0), v.bits(steps > 0)
        while mistaken:
            lane = v.trailing_zeros(mistaken)
            mistaken &= mistaken - 1
            promotes = missed >> lane & 1
            for column in row.columns:
                if self.eliminates and not promotes:
                    weights[column, lane] = 0
                elif weights[column, lane]:
                    exponent = max(exponents[column, lane] + (1 if promotes else -1), -(2**31))
                    exponents[column, lane] = exponent
                    weights[column, lane] = max(self.weight(exponent), _LEAST_WEIGHT)

    def weight(self, exponent: int) -> float:
        if abs(exponent) <= POWERS:
            return self.powers[exponent + POWERS]
        return self.powers[POWERS] * self.alpha ** float(exponent)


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
    """Balanced Winnow with a margin. Each weight w is the difference u - v of a positive pair."""

    lean: float = 0.0  # the margin is 1 + lean for a row's own classes, and 1 - lean for others
    pace: float = 1.0  # scales every step
    slope: float = 2.0  # of the log odds against the score, before calibration

    def score(self, model: Model, block: int, row: SparseRow | DenseRow) -> Vector:
        bias = v.load(model.tallies[block], BIAS * LANES, LANES)
        return row.weighted_sum(model.weights, block) + bias + GRID - GRID

    def steps(self, model: Model, block: int, score: Vector, truth: Vector, rate: float) -> Vector:
        """How far to move each score: a share of the way to its margin.

        The share shrinks with the effort that the class has taken, so noise averages out while a
        rare class still learns quickly. It has a floor, so that learning never stops.
        """
        shortfall = 1.0 - truth * (score - self.lean)
        shortfall = v.where(shortfall > _SHORTEST_STEP, v.minimum(shortfall, _LONGEST_STEP), 0.0)
        if not (v.bits(shortfall > 0) and rate > 0):
            return truth * 0.0
        effort = v.load(model.tallies[block], EFFORT * LANES, LANES)
        v.store(model.tallies[block], EFFORT * LANES, effort + shortfall * shortfall)
        share = _FIRST_SHARE / v.sqrt(1.0 + effort * (1 / _PATIENCE))
        return (
            truth * shortfall * v.minimum(v.maximum(share, _LEAST_SHARE) * (rate * self.pace), 1.0)
        )

    def update(
        self, model: Model, block: int, row: SparseRow | DenseRow, squares: float, steps: Vector
    ) -> None:
        """η and the floor follow the row's length, so that small weights move a score by a step."""
        shrink = 1 / np.sqrt(squares + 0.1)
        eta = v.convert(steps * (shrink / _FLOOR), np.float32)
        row.apply(self, model.weights, block, eta, _FLOOR * shrink)
        bias = v.load(model.tallies[block], BIAS * LANES, LANES)
        bias = self.multiplied(bias, steps * _BIAS_ETA, _BIAS_FLOOR)
        v.store(model.tallies[block], BIAS * LANES, bias)

    def multiplied(self, weight: Vector, eta_x: Vector, floor: float) -> Vector:
        """u(1 + ηx) - v(1 - ηx). The smaller of u and v is held at half the floor: neither dies."""
        u_plus_v = v.minimum(v.absolute(weight), _CEILING) + floor
        return weight + eta_x * u_plus_v


Rule = Textbook | Balanced
