"""The update rules.

A rule scores a row, and then learns from it, for a block of classes at once. `score` and `truth`
have a lane for each class: it is predicted where the score is above 0, and the truth is 1 or -1.
"""

from typing import NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.jit import methods
from setaccio.winnow.rows import Block, Row, Tile, Vector

POWERS = 1100
"""Textbook weights come from a table for exponents up to this size: with α = 2, every float."""

GRID = 1.5 * 2.0**20
"""Adding and subtracting this rounds a sum to 2⁻³², so the order of its terms leaves no trace."""

_LEAST_WEIGHT = np.finfo(np.float64).tiny

_FLOOR = 2.0  # twice the smaller weight of a pair, in a row of unit length
_BIAS_FLOOR, _BIAS_ETA = 0.7, 0.1
_SHORTEST_STEP, _LONGEST_STEP = 0.1, 1.5  # under _FLOOR, so that |ηx| < 1
_FIRST_SHARE, _LEAST_SHARE = 1.3, 0.05
_PATIENCE = 50.0  # the effort, in squared shortfalls, after which steps begin to shrink
_CEILING = 1e6  # past this, a weight grows only by addition


@methods
class Textbook(NamedTuple):
    """Winnow1 and Winnow2 (Littlestone, 1988), on rows of 0 and 1."""

    alpha: float
    threshold: float
    eliminates: bool  # Winnow1 does, and Winnow2 demotes
    powers: np.ndarray  # the weights for exponents from -POWERS to POWERS
    grid: float  # GRID, in the threshold's scale
    slope: float  # of the log odds against the score, before calibration

    def score(self, block: Block, row: Row) -> Vector:
        """Σ wᵢxᵢ - θ."""
        coarse, fine = row.sum(block, self, (block.zeros(), block.zeros()))
        return (block.total(coarse) - self.threshold) + block.total(fine)

    def learn(self, block: Block, row: Row, score: Vector, truth: Vector, rate: float) -> None:
        """A right answer changes nothing. A mistake changes the weights of the active features."""
        mistakes, positives = v.bits((score > 0) != (truth > 0)), v.bits(truth > 0)
        while mistakes:
            lane = v.trailing_zeros(mistakes)
            mistakes &= mistakes - 1
            if positives >> lane & 1:
                self.multiply(block, lane, row, +1)  # a missed positive promotes: w ← αw
            elif self.eliminates:
                self.eliminate(block, lane, row)  # in Winnow1, a false positive eliminates: w ← 0
            else:
                self.multiply(block, lane, row, -1)  # in Winnow2 it demotes: w ← w/α

    def eliminate(self, block: Block, lane: int, row: Row) -> None:
        for place in range(len(row.values)):
            block.weights[row.columns[place], lane] *= row.values[place] == 0

    def multiply(self, block: Block, lane: int, row: Row, power: int) -> None:
        """The active features are found 32 at a time, for a branch on each would often miss."""
        for start in range(0, len(row.values), 32):
            active = v.bits(v.load_first(row.values, start, len(row.values) - start, 32) > 0)
            while active:
                self.move(block, row.columns[start + v.trailing_zeros(active)], lane, power)
                active &= active - 1

    def move(self, block: Block, feature: int, lane: int, power: int) -> None:
        """A weight follows from its exponent, so that it neither drifts nor underflows for good."""
        weight, exponent = block.weights[feature, lane], block.exponents[feature, lane] + power
        if weight:
            block.exponents[feature, lane] = max(exponent, -(2**31))
            if abs(exponent) <= POWERS:
                weight = self.powers[POWERS + exponent]
            elif power > 0 or weight > _LEAST_WEIGHT:
                weight = self.powers[POWERS] * self.alpha ** float(exponent)
            block.weights[feature, lane] = max(weight, _LEAST_WEIGHT)

    def add_terms(self, sums: tuple[Tile, Tile], weights: Tile, x: Tile) -> tuple[Tile, Tile]:
        """Coarse parts add up exactly, so even the least weight can tip a sum that is θ."""
        coarse = weights + self.grid - self.grid
        return v.multiply_add(coarse, x, sums[0]), v.multiply_add(weights - coarse, x, sums[1])


@methods
class Balanced(NamedTuple):
    """Balanced Winnow with a margin. Each weight w is the difference u - v of a positive pair."""

    lean: float = 0.0  # the margin is 1 + lean for a row's own classes, and 1 - lean for others
    pace: float = 1.0  # scales every step
    slope: float = 2.0  # of the log odds against the score, before calibration

    def score(self, block: Block, row: Row) -> Vector:
        """Σ (uᵢ - vᵢ)xᵢ + b."""
        weighted_sum = block.total(row.sum(block, self, block.zeros()))
        return weighted_sum + block.read(block.bias) + GRID - GRID

    def learn(self, block: Block, row: Row, score: Vector, truth: Vector, rate: float) -> None:
        """Move each score that falls short of its margin a share of the way there.

        The share shrinks with the effort that the class has taken, so noise averages out while a
        rare class still learns quickly. It has a floor, so that learning never stops.
        """
        shortfall = 1.0 - truth * (score - self.lean)
        shortfall = v.where(shortfall > _SHORTEST_STEP, v.minimum(shortfall, _LONGEST_STEP), 0.0)
        effort = block.read(block.effort)
        share = v.maximum(_FIRST_SHARE / v.sqrt(1.0 + effort * (1 / _PATIENCE)), _LEAST_SHARE)
        step = truth * shortfall * v.minimum(share * (rate * self.pace), 1.0)
        # η and the floor follow the row's length, so that small weights move a score by `step`.
        shrink = 1 / np.sqrt(row.square + 0.1)
        eta = step * (shrink / _FLOOR)
        if not v.bits(eta != 0):
            return
        row.update(block, self, eta, _FLOOR * shrink)
        block.write(block.effort, effort + shortfall * shortfall)
        bias = self.multiplied(block.read(block.bias), step * _BIAS_ETA, _BIAS_FLOOR)
        block.write(block.bias, bias)

    def multiplied(self, weight: Vector, eta_x: Vector, floor: float) -> Vector:
        """u(1 + ηx) - v(1 - ηx). The smaller of u and v is held at half the floor: neither dies."""
        u_plus_v = v.minimum(v.absolute(weight), _CEILING) + floor
        return weight + eta_x * u_plus_v

    def add_terms(self, sums: Tile, weights: Tile, x: Tile) -> Tile:
        return v.multiply_add(weights, x, sums)


Rule = Textbook | Balanced
