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
    `gain` above 0 the scores become their softmax, in which the winner is the only maximum.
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
            total = 0.0
            for place in range(len(own)):
                own[place] = 1.0 if place == best else np.exp(gain * (own[place] - top))
                total += own[place]
            for place in range(len(own)):
                tied = place != best and own[place] > 1 - 1e-15
                own[place] = (1 - 1e-15 if tied else own[place]) * (1 / total)
    return finite


@kernel
def calibrate(
    model: Model, targets: Targets, scores: np.ndarray, slope: float, multilabel: bool
) -> None:
    """Learn from `scores`, [block, row, lane]. As rows add up, only a sample is judged."""
    totals, met = model.totals, model.tallies.met
    for row in range(len(targets.first)):
        own = targets.slots[targets.first[row] : targets.last[row]]
        totals.judged += 1
        eager = totals.judged < (256 if multilabel else 1024)
        if eager or totals.judged & (3 if totals.judged < 8192 else 15) == 0:
            gain, weight = slope * np.exp(totals.sharpness), min(targets.weights[row], 100.0)
            if multilabel:
                _fit_sigmoid(model, scores[:, row], own, gain, weight)
            elif met[own[0]]:
                _fit_softmax(model, scores[:, row], own[0], gain, weight)
        for slot in own:
            met[slot] = 1


@inline
def score_in(model: Model, scores: np.ndarray, slot: int) -> float:
    """One of `scores`, [block, lane]."""
    return scores[slot // len(model.lanes), slot % len(model.lanes)]


@inline
def _fit_softmax(model: Model, scores: np.ndarray, own: int, gain: float, weight: float) -> None:
    top = truth = gain * score_in(model, scores, own)
    total = mean = square = 0.0
    for slot in model.slots:
        if model.tallies.met[slot]:
            top = max(top, gain * score_in(model, scores, slot))
    for slot in model.slots:
        if model.tallies.met[slot]:
            odds = gain * score_in(model, scores, slot) - top
            share = np.exp(odds) if odds else 1.0
            total, mean, square = total + share, mean + share * odds, square + share * odds * odds
    mean, totals = mean / total, model.totals
    totals.curvature[0] = _MEMORY * totals.curvature[0] + weight * (square / total - mean * mean)
    step = weight * (truth - top - mean) / (totals.curvature[0] + _PRIOR)
    totals.sharpness = _clip(totals.sharpness + _clip(step, 0.1), _MOST_SHARPNESS)


@inline
def _fit_sigmoid(
    model: Model, scores: np.ndarray, own: np.ndarray, gain: float, weight: float
) -> None:
    """The curvature is the matrix [[a, b], [b, c]], for the sharpness and the offset."""
    totals, curvature, memory = model.totals, model.totals.curvature, _MEMORY**4
    a, b, c = memory * curvature[0], memory * curvature[1], memory * curvature[2]
    by_gain, by_offset = 0.0, float(len(own))
    for slot in own:
        by_gain += gain * score_in(model, scores, slot)
    for slot in model.slots:
        odds = gain * score_in(model, scores, slot)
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
