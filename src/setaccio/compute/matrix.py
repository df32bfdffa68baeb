"""A float32 matrix product and an orthonormal basis, as kernels.

BLAS would bring threads of its own, which ignore ``n_jobs`` and keep spinning after each call.
"""

import math

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.arrays import aligned_copy
from setaccio.compute.jit import inline, kernel
from setaccio.compute.processor import TILE


def panels(vectors: np.ndarray) -> np.ndarray:
    """`vectors` packed for `dots`: (panels, width, TILE), with zero vectors to fill the last."""
    count, width = vectors.shape
    padded = np.zeros((-(-count // TILE) * TILE, width), np.float32)
    padded[:count] = vectors
    return aligned_copy(padded.reshape(-1, TILE, width).transpose(0, 2, 1))


@kernel
def _dots(rows: np.ndarray, packed: np.ndarray, out: np.ndarray) -> None:
    last = len(rows) - 1
    for first in range(0, len(rows), 6):
        i, j, k = first, min(first + 1, last), min(first + 2, last)
        m, n, o = min(first + 3, last), min(first + 4, last), min(first + 5, last)
        for panel in range(len(packed)):
            a = b = c = d = e = f = v.splat(np.float32(0), TILE)
            for column in range(packed.shape[1]):
                lanes = v.load(packed[panel], column * TILE, TILE)
                a = v.multiply_add(lanes, rows[i, column], a)
                b = v.multiply_add(lanes, rows[j, column], b)
                c = v.multiply_add(lanes, rows[k, column], c)
                d = v.multiply_add(lanes, rows[m, column], d)
                e = v.multiply_add(lanes, rows[n, column], e)
                f = v.multiply_add(lanes, rows[o, column], f)
            for row, sums in ((i, a), (j, b), (k, c), (m, d), (n, e), (o, f)):
                v.store(out[row], panel * TILE, sums)


def dots(rows: np.ndarray, packed: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Each of the float32 `rows` times each packed vector, the filling included.

    A result is within ``width · 2⁻²³ · ‖row‖ · ‖vector‖`` of the truth, underflow aside.
    """
    if out is None:
        out = np.empty((len(rows), len(packed) * TILE), np.float32)
    _dots(rows, packed, out)
    return out


@kernel
def orthonormalise(vectors: np.ndarray) -> None:
    """Gram-Schmidt in place, twice over. A vector that adds no new direction becomes 0.

    `vectors` is float64, with a multiple of 32 columns.
    """
    for i in range(len(vectors)):
        vector, before = vectors[i], _dot(vectors[i], vectors[i])
        for j in range(2 * i):
            other = vectors[j % i]
            along = -_dot(vector, other)
            for at in range(0, vector.size, 32):
                v.store(
                    vector, at, v.multiply_add(v.load(other, at, 32), along, v.load(vector, at, 32))
                )
        after = _dot(vector, vector)
        factor = 1 / math.sqrt(after) if after > 1e-12 * before else 0.0
        for at in range(vector.size):
            vector[at] *= factor


@inline
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    sums = v.splat(0.0, 32)
    for at in range(0, a.size, 32):
        sums = v.multiply_add(v.load(a, at, 32), v.load(b, at, 32), sums)
    return v.total(sums)
