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


def balanced(rows, labels, lean=0.0):
    """The weights and the bias after one pass over rows that need no scaling."""
    weights, bias, effort = [0.0] * len(rows[0]), 0.0, 0.0
    for row, label in zip(rows, labels, strict=True):
        sign, margin = (1, 1 + lean) if label else (-1, 1 - lean)
        score = bias + sum(w * x for w, x in zip(weights, row, strict=True))
        shortfall = min(max(margin - sign * score, 0), 1.5)
        step = sign * shortfall * min(1, max(0.05, 1.3 / math.sqrt(1 + effort / 50)))
        effort, bias = effort + shortfall**2, bias + 0.1 * step * math.hypot(bias, 0.7)
        length = math.sqrt(sum(x * x for x in row) + 0.1)
        eta, product = step / 1.5 / length, (0.75 / length) ** 2
        for i, x in enumerate(row):
            v = (math.sqrt(weights[i] ** 2 + 4 * product) - weights[i]) / 2
            u = product / v
            weights[i] = u * (1 + eta * x) - v * (1 - eta * x)
    return weights, bias
