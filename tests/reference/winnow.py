"""Winnow as the papers have it: one weight at a time, in exact fractions where that is possible."""

import math
from fractions import Fraction


def textbook(rows, labels, *, alpha, threshold, weight, eliminate):
    """The weights and the count of mistakes after one pass over rows of bits."""
    alpha, weights, mistakes = Fraction(alpha), [Fraction(weight)] * len(rows[0]), 0
    for row, label in zip(rows, labels, strict=True):
        active = [i for i, value in enumerate(row) if value > 0]
        if (sum(weights[i] for i in active) > threshold) != bool(label):
            mistakes += 1
            for i in active:
                weights[i] *= alpha if label else 0 if eliminate else 1 / alpha
    return [float(weight) for weight in weights], mistakes


def balanced(rows, labels, lean=0.0, pace=1.0):
    """The weights and the bias after one pass over rows that need no scaling."""
    weights, bias, effort = [0.0] * len(rows[0]), 0.0, 0.0
    for row, label in zip(rows, labels, strict=True):
        sign, margin = (1, 1 + lean) if label else (-1, 1 - lean)
        score = bias + sum(w * x for w, x in zip(weights, row, strict=True))
        shortfall = min(margin - sign * score, 1.5)
        if shortfall <= 0.1:
            continue
        step = sign * shortfall * min(1, pace * max(0.05, 1.3 / math.sqrt(1 + effort / 50)))
        effort, length = effort + shortfall**2, math.sqrt(sum(x * x for x in row) + 0.1)
        bias = multiply_pair(bias, 0.1 * step, 0.35)
        weights = [
            multiply_pair(w, step * x / (2 * length), 1 / length)
            for w, x in zip(weights, row, strict=True)
        ]
    return weights, bias


def multiply_pair(weight, change, least):
    u, v = least + max(weight, 0), least + max(-weight, 0)
    return u * (1 + change) - v * (1 - change)
