"""Distances and neighbours straight from their definitions."""

import numpy as np


def distances(queries, rows, name="minkowski", p=2.0, weights=None, offset=None):
    queries, rows = np.asarray(queries, np.float64), np.asarray(rows, np.float64)
    weights = np.ones(rows.shape[1]) if weights is None else weights
    return np.array([_from(query, rows, name, p, weights, offset) for query in queries])


def _from(query, rows, name, p, weights, offset):
    if name == "minkowski":
        gaps = np.abs(rows - query) * weights
        return gaps.max(axis=1) if p == np.inf else (gaps**p).sum(axis=1) ** (1 / p)
    if name == "hamming":
        return (rows != query) @ weights / weights.sum()
    if name == "jaccard":
        either = ((rows != 0) | (query != 0)) @ weights
        differ = ((rows != 0) != (query != 0)) @ weights
        return differ / np.where(either == 0, 1, either)
    if offset is not None:
        query, rows = query - offset, rows - offset
    query, rows = query * weights, rows * weights
    length, lengths = np.linalg.norm(query), np.linalg.norm(rows, axis=1)
    if length == 0:
        return (lengths > 0).astype(float)
    units = rows / np.where(lengths == 0, 1, lengths)[:, None]
    return np.where(lengths == 0, 1, ((units - query / length) ** 2).sum(axis=1) / 2)


def nearest(matrix, k):
    order = np.argsort(matrix, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(matrix, order, axis=1), order


def tied(line, k, zero=0.0):
    """The numbers of the k nearest rows and of those tied with the k-th."""
    line = np.where(line < zero, 0, line)
    return np.flatnonzero(line <= np.sort(line)[:k][-1] * (1 + 1e-9))
