"""Probabilities from scores, fitted online to the scores that rows got before they were learned.

One label a row gives a softmax with a learned temperature; many give a learned sigmoid. Each is
a Newton step on the log loss, with old rows slowly forgotten.
"""

import math
from typing import Any

import numpy as np

from setaccio.compute.jit import inline, kernel
from setaccio.winnow.rows import Targets
from setaccio.winnow.rules import Rule
from setaccio.winnow.table import Model

_MEMORY = 0.998
_PRIOR = 4.0
_MOST_SHARPNESS = 3.0  # on the logarithm of the sharpening


def gain(rule: Rule, totals: Any) -> float:
    """The log odds that one unit of score is worth."""
    return rule.slope * math.exp(totals["sharpness"])


@kernel
def decide(scores: np.ndarray, winners: np.ndarray, gain: float) -> bool:
    """Write the class that wins each row of `scores`, [row, class]; say if all are finite.

    Of two classes the second decides alone, and of more the first with the best score wins. With a
    `gain` above 0, the scores become log odds against the winner, which are below 0 even in a tie.
    """
    finite = True
    for row in range(len(scores)):
        own, best, top = scores[row], 0, -np.inf
        if len(own) == 2:
            own[0] = -own[1]
        for place in range(len(own)):
            finite &= abs(own[place]) < np.inf
            best, top = place if own[place] > top else best, max(top, own[place])
        winners[row] = best
        if gain:
            for place in range(len(own)):
                own[place] = min(gain * (own[place] - top), -1e-15 * (place != best))
    return finite


@kernel
def normalize(odds: np.ndarray) -> None:
    for row in range(len(odds)):
        total = 0.0
        for place in range(odds.shape[1]):
            total += odds[row, place]
        for place in range(odds.shape[1]):
            odds[row, place] *= 1 / total


@kernel
def calibrate(
    model: Model, targets: Targets, scores: np.ndarray, slope: float, multilabel: bool
) -> None:
    """Learn from `scores`, [block, row, lane]. As rows add up, only a sample is judged."""
    totals, met, count = model.totals, model.tallies.met, model.totals.judged
    for row in range(len(targets.first)):
        first, last, count = targets.first[row], targets.last[row], count + 1
        if count < (256 if multilabel else 1024) or count & (3 if count < 8192 else 15) == 0:
            gain, weight = slope * np.exp(totals.sharpness), min(targets.weights[row], 100.0)
            if multilabel:
                _fit_sigmoid(model, scores, row, targets.slots[first:last], gain, weight)
            elif met[targets.slots[first]]:
                _fit_softmax(model, scores, row, targets.slots[first], gain, weight)
        if not multilabel:
            met[targets.slots[np.uint64(first)]] = 1
    totals.judged = count


@inline
def score_of(model: Model, scores: np.ndarray, row: int, slot: int) -> float:
    """One of `scores`, [block, row, lane]."""
    lanes = np.uint32(len(model.lanes))
    return scores[slot // lanes, np.uint64(row), slot % lanes]


@inline
def _fit_softmax(
    model: Model, scores: np.ndarray, row: int, own: int, gain: float, weight: float
) -> None:
    top = truth = gain * score_of(model, scores, row, own)
    total = mean = square = 0.0
    for slot in model.slots:
        if model.tallies.met[slot]:
            top = max(top, gain * score_of(model, scores, row, slot))
    for slot in model.slots:
        if model.tallies.met[slot]:
            odds = gain * score_of(model, scores, row, slot) - top
            share = np.exp(odds) if odds else 1.0
            total, mean, square = total + share, mean + share * odds, square + share * odds * odds
    mean, totals = mean / total, model.totals
    totals.curvature[0] = _MEMORY * totals.curvature[0] + weight * (square / total - mean * mean)
    step = weight * (truth - top - mean) / (totals.curvature[0] + _PRIOR)
    totals.sharpness = _clip(totals.sharpness + _clip(step, 0.1), _MOST_SHARPNESS)


@inline
def _fit_sigmoid(
    model: Model, scores: np.ndarray, row: int, own: np.ndarray, gain: float, weight: float
) -> None:
    """The curvature is the matrix [[a, b], [b, c]], for the sharpness and the offset."""
    totals, curvature, memory = model.totals, model.totals.curvature, _MEMORY**4
    a, b, c = memory * curvature[0], memory * curvature[1], memory * curvature[2]
    by_gain, by_offset = 0.0, float(len(own))
    for slot in own:
        by_gain += gain * score_of(model, scores, row, slot)
    for slot in model.slots:
        odds = gain * score_of(model, scores, row, slot)
        chance = 1 / (1 + np.exp(-odds - totals.offset))
        by_gain, by_offset = by_gain - chance * odds, by_offset - chance
        spread = weight * chance * (1 - chance)
        a, b, c = a + spread * odds * odds, b + spread * odds, c + spread
    curvature[0], curvature[1], curvature[2] = a, b, c
    a, c = a + _PRIOR, c + _PRIOR
    size = weight / (a * c - b * b)
    step = _clip(size * (c * by_gain - b * by_offset), 0.1)
    totals.sharpness = _clip(totals.sharpness + step, _MOST_SHARPNESS)
    totals.offset += _clip(size * (a * by_offset - b * by_gain), 0.3)


@inline
def _clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
