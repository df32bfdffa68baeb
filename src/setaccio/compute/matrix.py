"""A matrix product and an orthonormal basis, as kernels.

BLAS would bring threads of its own, which ignore ``n_jobs`` and keep spinning after each call.
"""

import math

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.arrays import aligned
from setaccio.compute.jit import inline, kernel
from setaccio.compute.processor import TILE


def panels(vectors: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    """`vectors` packed for `dots`: (panels, width, lanes), with zero vectors to fill the last."""
    (count, width), lanes = vectors.shape, 4 * TILE // np.dtype(dtype).itemsize
    packed, whole = aligned((-(-count // lanes), width, lanes), dtype), count // lanes
    packed[:whole] = vectors[: whole * lanes].reshape(whole, lanes, width).transpose(0, 2, 1)
    packed[whole:] = 0
    packed[whole:, :, : count % lanes] = vectors[whole * lanes :].T
    return packed


@kernel
def _dots(rows: np.ndarray, packed: np.ndarray, out: np.ndarray) -> None:
    """`packed` is viewed as int32, so that one vector of `TILE` lanes serves either float."""
    last = len(rows) - 1
    for first in range(0, len(rows), 6):
        i, j, k = first, min(first + 1, last), min(first + 2, last)
        m, n, o = min(first + 3, last), min(first + 4, last), min(first + 5, last)
        for panel in range(len(packed)):
            a = b = c = d = e = f = v.reinterpret(v.splat(np.int32(0), TILE), rows.dtype)
            for column in range(packed.shape[1]):
                lanes = v.reinterpret(v.load(packed[panel], column * TILE, TILE), rows.dtype)
                a = v.multiply_add(lanes, rows[i, column], a)
                b = v.multiply_add(lanes, rows[j, column], b)
                c = v.multiply_add(lanes, rows[k, column], c)
                d = v.multiply_add(lanes, rows[m, column], d)
                e = v.multiply_add(lanes, rows[n, column], e)
                f = v.multiply_add(lanes, rows[o, column], f)
            for row, sums in ((i, a), (j, b), (k, c), (m, d), (n, e), (o, f)):
                v.store(out[row], panel * TILE * 4 // rows.itemsize, sums)


def dots(rows: np.ndarray, packed: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Each of `rows` times each packed vector of the same dtype, the filling included.

    In float32 a result is within ``width · 2⁻²³ · ‖row‖ · ‖vector‖`` of the truth, underflow aside.
    """
    if out is None:
        out = np.empty((len(rows), len(packed) * packed.shape[2]), packed.dtype)
    _dots(rows, packed.view(np.int32), out)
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
