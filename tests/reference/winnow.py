"""Winnow as the papers have it: one weight at a time, in exact fractions where that is possible."""

import math
from fractions import Fraction

import numpy as np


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


def scaled(rows):
    """Each row as Balanced Winnow meets it, when the very first needs scaling.

    Also gives the last centres and factors.
    """
    seen, common, observed = [[] for _ in rows[0]], set(), 0
    centres, factors, result = [0.0] * len(seen), [1.0] * len(seen), []

    def observe(row):
        for i, x in enumerate(row):
            if x:
                seen[i].append(x)
                if 4 * len(seen[i]) > observed:
                    common.add(i)
            if 8 * len(seen[i]) < observed:
                common.discard(i)
            if i in common:
                column = seen[i] + [0] * (observed - len(seen[i]))
                centres[i], spread = np.mean(column), np.std(column)
                wanted = 0.3 if len(seen[i]) / observed > 0.98 else np.clip(spread, 0.02, 0.3)
                factors[i] = wanted / spread if spread > 1e-14 * abs(centres[i]) else 0.0
            elif seen[i]:
                size = math.sqrt(np.mean(np.square(seen[i])))
                centres[i], factors[i] = 0.0, np.clip(size, 0.02, 1) / size

    for number, row in enumerate(rows, 1):
        if observed < 256 or number % 128 == 0 or np.abs((row - centres) * factors).max() >= 8:
            observed += 1
            observe(row)
        result.append((row - centres) * factors)
    return result, np.array(centres), np.array(factors)
