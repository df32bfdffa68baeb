"""Probabilities from scores, fitted online to the scores that rows got before they were learned.

One label a row gives a softmax with a learned temperature; many give a learned sigmoid. Each is
a Newton step on the log loss, with old rows slowly forgotten.
"""

import math

import numpy as np

from setaccio.compute.jit import inline, kernel
from setaccio.winnow.arrays import (
    CURVATURE,
    JUDGED,
    LANES,
    MET,
    OFFSET,
    SHARPNESS,
    Model,
    Targets,
)
from setaccio.winnow.rules import Rule

_MEMORY = 0.998
_PRIOR = 4.0
MOST_SHARPNESS = 3.0  # on the logarithm of the sharpening


def gain(rule: Rule, totals: np.ndarray) -> float:
    """The log odds that one unit of score is worth."""
    return rule.slope * math.exp(totals[SHARPNESS])


def log_odds(rule: Rule, totals: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return gain(rule, totals) * scores + totals[OFFSET]


@kernel
def calibrate(
    model: Model, targets: Targets, all_scores: np.ndarray, slope: float, multilabel: bool
) -> None:
    """Learn from `all_scores`, [block, row, lane]. As rows add up, only a sample is judged."""
    totals, tallies = model.totals, model.tallies
    for row in range(len(targets.first)):
        own = targets.lanes[targets.first[row] : targets.last[row]]
        totals[JUDGED] += 1
        count = np.int64(totals[JUDGED])
        stride = (
            1 if count < 256 or (count < 1024 and not multilabel) else 4 if count < 8192 else 16
        )
        if count & (stride - 1) == 0:
            gain, scores = slope * np.exp(totals[SHARPNESS]), all_scores[:, row]
            weight = min(targets.weights[row], 100.0)
            if multilabel:
                _fit_sigmoid(model, scores, own, gain, weight)
            elif tallies[own[0] // LANES, MET, own[0] % LANES]:
                _fit_softmax(model, scores, own[0], gain, weight)
        for lane in own:
            tallies[lane // LANES, MET, lane % LANES] = 1


@inline
def _fit_softmax(model: Model, scores: np.ndarray, own: int, gain: float, weight: float) -> None:
    top = truth = gain * scores[own // LANES, own % LANES]
    total = mean = square = 0.0
    for lane in model.lanes:
        if model.tallies[lane // LANES, MET, lane % LANES]:
            top = max(top, gain * scores[lane // LANES, lane % LANES])
    for lane in model.lanes:
        if model.tallies[lane // LANES, MET, lane % LANES]:
            odds = gain * scores[lane // LANES, lane % LANES] - top
            share = np.exp(odds)
            total, mean, square = total + share, mean + share * odds, square + share * odds * odds
    mean, totals = mean / total, model.totals
    totals[CURVATURE] = _MEMORY * totals[CURVATURE] + weight * (square / total - mean * mean)
    step = weight * (truth - top - mean) / (totals[CURVATURE] + _PRIOR)
    totals[SHARPNESS] = _clip(totals[SHARPNESS] + _clip(step, 0.1), MOST_SHARPNESS)


@inline
def _fit_sigmoid(
    model: Model, scores: np.ndarray, own: np.ndarray, gain: float, weight: float
) -> None:
    totals = model.totals
    a, b, c = (
        _MEMORY**4 * totals[CURVATURE],
        _MEMORY**4 * totals[CURVATURE + 1],
        _MEMORY**4 * totals[CURVATURE + 2],
    )
    by_gain = by_offset = 0.0
    for lane in own:
        by_gain += gain * scores[lane // LANES, lane % LANES]
        by_offset += 1
    for lane in model.lanes:
        odds = gain * scores[lane // LANES, lane % LANES]
        chance = 1 / (1 + np.exp(-odds - totals[OFFSET]))
        by_gain, by_offset = by_gain - chance * odds, by_offset - chance
        spread = weight * chance * (1 - chance)
        a, b, c = a + spread * odds * odds, b + spread * odds, c + spread
    totals[CURVATURE], totals[CURVATURE + 1], totals[CURVATURE + 2] = a, b, c
    a, c = a + _PRIOR, c + _PRIOR
    size = weight / (a * c - b * b)
    totals[SHARPNESS] += _clip(size * (c * by_gain - b * by_offset), 0.1)
    totals[SHARPNESS] = _clip(totals[SHARPNESS], MOST_SHARPNESS)
    totals[OFFSET] += _clip(size * (a * by_offset - b * by_gain), 0.3)


@inline
def _clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
