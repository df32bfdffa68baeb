"""Metrics of scikit-learn that are ours in disguise, and so run on the fast engines."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from setaccio.learner import Rows
from setaccio.learner.growing import Growing
from setaccio.search import Index, Metric, Neighbors, pairwise

Curve = Callable[[Any], Any]


class Disguise(NamedTuple):
    """A distance is `outward` of our `metric` between rows that went through any `embed`.

    `outward` rises at least in proportion, so it makes no new ties. `inward` is its inverse.
    """

    embed: Callable[[Rows], np.ndarray] | None = None
    outward: Curve = np.positive
    inward: Curve = np.positive
    metric: str = "minkowski"


SQUARED = Disguise(outward=np.square, inward=np.sqrt)


def correlation(prepare: Callable[[Rows], np.ndarray]) -> Disguise:
    """The cosine distance of rows less their own means."""
    return Disguise(lambda rows: centred(prepare(rows)), metric="cosine")


def centred(rows: np.ndarray) -> np.ndarray:
    """Each row less its mean, and halved lest that overflow. A constant row is exactly 0."""
    rows = rows / 2 - rows[:, :1] / 2
    return rows - (rows / rows.shape[1]).sum(axis=1, keepdims=True)


def haversine(prepare: Callable[[Rows], np.ndarray]) -> Disguise:
    """Latitude and longitude in radians, as points on the unit sphere; arcs by their chords."""

    def embed(rows: Rows) -> np.ndarray:
        north, east = np.ascontiguousarray(prepare(rows).T)
        ring = np.cos(north)
        return np.column_stack([ring * np.cos(east), ring * np.sin(east), np.sin(north)])

    return Disguise(
        embed,
        lambda chord: 2 * np.arcsin(np.minimum(chord / 2, 1)),
        lambda arc: 2 * np.sin(min(arc, np.pi) / 2),
    )


def mahalanobis(prepare: Callable[[Rows], np.ndarray], rows: Rows, inverse: Any) -> Disguise | None:
    """Rows times a root of the `inverse` covariance; None if it has no root."""
    inverse, origin = np.asarray(inverse, float), prepare(rows[:1])
    values, vectors = np.linalg.eigh((inverse + inverse.T) / 2)
    if values[0] < -1e-9 * values[-1]:
        return None
    root = vectors * np.sqrt(values.clip(0))
    # A sparse product adds each row's terms in one order. BLAS would move a row with its batch.
    return Disguise(lambda block: sparse.csr_array(prepare(block) - origin) @ root)


class EmbeddedIndex:
    """The queries of a `Searcher`, for a `Disguise`."""

    def __init__(self, rows: Rows, disguise: Disguise, weights: np.ndarray | None = None) -> None:
        self._disguise, self._outward, self._inward = disguise, disguise.outward, disguise.inward
        points = self._embed(rows)
        self._points = None if disguise.embed is None else Growing(points)
        self._index = Index(points, Metric(disguise.metric, weights=weights))

    def grown(self, rows: Rows) -> "EmbeddedIndex":
        """The index of `rows`, which are the present ones followed by more."""
        if self._points is not None:
            points = copy.copy(self._points)  # two threads may do this at once
            if len(points) < rows.shape[0]:
                points.extend(self._embed(rows[len(points) :]))
            self._points, rows = points, points.view()
        self._index.grow(rows)
        return self

    def nearest(self, queries: Rows, k: int, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
        distances, rows = self._index.nearest(self._embed(queries), k, n_jobs)
        return self._outward(distances), rows

    def within(self, queries: Rows, radius: float, n_jobs: int | None) -> Neighbors:
        reach = self._inward(radius) * (1 + 1e-15)  # for the rounding on the way in and out
        return self._turned(self._index.within(self._embed(queries), reach, n_jobs))

    def tied(self, queries: Rows, k: int, consume: Callable[..., Any], n_jobs: int | None) -> None:
        def turn(positions: np.ndarray, found: Neighbors, copies: np.ndarray | None) -> None:
            consume(positions, self._turned(found), copies)

        self._index.tied(self._embed(queries), k, turn, n_jobs)

    def pairwise(self, queries: Rows, n_jobs: int | None) -> np.ndarray:
        index = self._index
        return self._outward(pairwise(self._embed(queries), index.rows, index.metric, n_jobs))

    def _embed(self, rows: Rows) -> Any:
        return rows if self._disguise.embed is None else self._disguise.embed(rows)

    def _turned(self, found: Neighbors) -> Neighbors:
        return found._replace(distances=self._outward(found.distances))
