"""The votes of k nearest neighbours, one query and one row at a time."""

import numpy as np

TIE = 1e-9
POWERS = {"uniform": 0, "distance": 1, "inverse_square": 2}


def scaled(rows, queries, scale):
    rows, queries = np.asarray(rows, float), np.asarray(queries, float)
    if scale is None:
        return rows, queries
    if scale == "standard":
        centre, spread = rows.mean(axis=0), rows.std(axis=0)
    elif scale == "minmax":
        centre, spread = rows.min(axis=0), np.ptp(rows, axis=0)
    else:
        low, centre, high = np.percentile(rows, [25, 50, 75], axis=0)
        spread = high - low
    spread = np.where((spread == 0) | (np.ptp(rows, axis=0) == 0), 1, spread)
    return (rows - centre) / spread, (queries - centre) / spread


def votes(distances, k, rule="uniform", weights=None):
    """Each row's share of one query's vote."""
    weights = np.ones(len(distances)) if weights is None else weights
    present = [row for row, weight in enumerate(weights) if weight > 0]
    k = min(k, len(present))
    kth = sorted(distances[present])[k - 1]
    tied = [row for row in present if abs(distances[row] - kth) <= TIE * kth]
    nearer = [row for row in present if distances[row] < kth and row not in tied]
    result = np.zeros(len(distances))
    result[nearer] = 1
    result[tied] = (k - len(nearer)) / len(tied)
    if POWERS[rule] and min(distances[present]) == 0:
        result *= distances == 0
    else:
        result[present] /= distances[present] ** POWERS[rule]
    return result * weights / (result * weights).sum()


def classify(distances, labels, k, rule="uniform", weights=None):
    """One query's winner, and the probabilities of the sorted classes."""
    shares, classes = votes(distances, k, rule, weights), sorted(set(labels))
    proba = np.array([shares[labels == label].sum() for label in classes])
    leaders = [label for label, p in zip(classes, proba, strict=True) if p >= proba.max() - TIE]
    nearest = {label: distances[(labels == label) & (shares > 0)].min() for label in leaders}
    winner = next(c for c in leaders if nearest[c] <= min(nearest.values()) * (1 + TIE))
    return winner, proba
