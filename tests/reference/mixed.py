"""Gower's distance, HEOM and HVDM, one pair and one column at a time. NaN is a gap."""

import math
import statistics

import numpy as np


def numeric_difference(values, scale):
    """A function of two values, for a column that holds `values`."""
    if min(values) == max(values):
        return lambda a, b: 0.0
    if scale == "rank":
        known = sorted(set(values))
        shares = [sum((x < v) + (x == v) / 2 for x in values) / len(values) for v in known]
        return lambda a, b: abs(np.interp(a, known, shares) - np.interp(b, known, shares))
    spread = max(values) - min(values)
    if scale == "standard":
        spread = 4 * statistics.pstdev(values)
    if scale == "robust":
        spread = 3 * (np.percentile(values, 75) - np.percentile(values, 25)) or spread
    return lambda a, b: abs(a - b) / spread


def value_difference(column, labels):
    def profile(value):
        own = [label for x, label in zip(column, labels, strict=True) if x == value]
        return [own.count(label) / max(1, len(own)) for label in sorted(set(labels))]

    return lambda a, b: math.dist(profile(a), profile(b))


def distances(queries, rows, nominal, name, labels=None, p=None, scale=None, weights=None):
    p = p or (1 if name == "gower" else 2)
    scale = scale or ("standard" if name == "hvdm" else "minmax")
    rules = {}
    for j, column in enumerate(rows.T.tolist()):
        if not (values := [x for x in column if not math.isnan(x)]):
            continue
        if not nominal[j]:
            rules[j] = numeric_difference(values, scale)
        elif name == "hvdm":
            rules[j] = value_difference(column, list(labels))
        else:
            rules[j] = lambda a, b: float(a != b)

    def distance(a, b):
        total = counted = 0.0
        for j, rule in rules.items():
            weight = 1 if weights is None else weights[j]
            if not (math.isnan(a[j]) or math.isnan(b[j])):
                total, counted = total + (weight * rule(a[j], b[j])) ** p, counted + weight
            elif name != "gower":
                total += weight**p
        if name == "gower":
            return total / counted if counted else 1.0
        return total ** (1 / p)

    return np.array([[distance(a, b) for b in rows.tolist()] for a in queries.tolist()])
