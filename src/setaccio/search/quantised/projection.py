"""Project points onto their principal directions, where that leaves few enough survivors.

An orthonormal projection brings no two points farther apart, so any basis keeps the bound.
"""

import math

import numpy as np

from setaccio.compute.matrix import dots, orthonormalise, panels
from setaccio.compute.threads import run, scratch, spans
from setaccio.search.embedding import ROUNDING, Embedding, Points
from setaccio.search.metric import Rows

WIDTHS = (64, 128, 192, 256)
SAMPLE = 1536
_CACHED_VALUES = 1 << 17
_PROBES = 64
_NEIGHBOURS = 10  # the k that the width is chosen for


class Projection:
    """An `Embedding`, then a change to `basis`."""

    def __init__(self, embedding: Embedding, basis: np.ndarray) -> None:
        self._embedding, self._basis = embedding, panels(basis)
        self.width = self.padded = len(basis)
        self.reach, self._step = embedding.reach, max(48, _CACHED_VALUES // embedding.padded)
        # A point's error is ROUNDING times its length, and `dots` bounds each coordinate's.
        self._growth = np.float32(
            1 + math.sqrt(self.width) * (embedding.padded + 2) * 2.0**-23 / ROUNDING
        )

    def __call__(self, rows: Rows, which: np.ndarray, transient: bool = False) -> Points:
        shape = len(which), self.width
        values = (
            scratch("projected", shape, np.float32) if transient else np.empty(shape, np.float32)
        )
        errors = np.empty(len(which), np.float32)
        for span in spans(len(which), self._step):
            wide = self._embedding(rows, which[span], transient=True)
            dots(wide.values, self._basis, values[span])
            np.multiply(wide.errors, self._growth, errors[span])
        return Points(values, errors)


def _product(rows: np.ndarray, vectors: np.ndarray, threads: int) -> np.ndarray:
    packed = panels(vectors)
    parts = run(
        lambda span: dots(rows[span], packed), spans(len(rows), -(-len(rows) // threads)), threads
    )
    return np.concatenate(parts)[:, : len(vectors)]


def _principal_directions(sample: np.ndarray, count: int, threads: int) -> np.ndarray:
    """Subspace iteration. Each leading few of the result span nearly the best subspace."""
    sample = sample - sample.mean(axis=0)
    sample /= np.linalg.norm(sample, axis=1, keepdims=True) + 1e-20  # no outlier takes over
    columns = np.ascontiguousarray(sample.T)
    covariance = np.ascontiguousarray(_product(columns, columns, threads))
    basis = sample[:count]
    for _ in range(3):
        basis = np.ascontiguousarray(_product(covariance, basis, threads).T, np.float64)
        orthonormalise(basis)
    return basis


def _squared_distances(probes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(others, probes)"""
    products = dots(np.ascontiguousarray(others), panels(probes))[:, : len(probes)]
    squares = (np.einsum("ij,ij->i", points, points) for points in (others, probes))
    return np.add.outer(*squares) - 2 * products


def best_projection(
    embedding: Embedding,
    sample: np.ndarray,
    rows: int,
    scan_cost: float,
    survivor_cost: float,
    threads: int,
) -> Embedding | Projection:
    """The projection that makes a query cheapest, by a trial on `sample`; or none.

    The costs are for one coordinate of one row, and for one exact distance.
    """
    widths = [width for width in WIDTHS if 2 * width <= embedding.width]
    probes, others = sample[:_PROBES], sample[_PROBES:]
    if not widths or len(others) < 2 * widths[-1]:
        return embedding
    basis = _principal_directions(others, widths[-1], threads)
    projected = _product(sample, basis, threads)
    nearest = _squared_distances(probes, others).min(axis=0)
    best, least = None, rows * embedding.width * scan_cost
    for width in widths:
        bounds = _squared_distances(projected[:_PROBES, :width], projected[_PROBES:, :width])
        share = np.count_nonzero(bounds <= nearest) / bounds.size
        # The k-th of all rows is nearer than the first of the sample, which leaves a little fewer.
        # But a scan meets twice as many, since its limit starts high.
        survivors = (
            2 * rows * share * min(1.0, _NEIGHBOURS * len(others) / rows) ** (0.2 * (1 - share))
        )
        cost = rows * width * scan_cost + survivors * survivor_cost
        if cost < least:
            best, least = width, cost
    return Projection(embedding, basis[:best]) if best else embedding
