"""A model's own copy of its first rows: checked in the same pass, and no larger than need be.

Pixels and counts often come as floats, and fingerprints as dense rows of mostly 0.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from setaccio.compute.arrays import frozen, spread
from setaccio.compute.jit import kernel
from setaccio.compute.nonzeros import as_csr, row_starts
from setaccio.compute.threads import run, spans
from setaccio.learner.rows import Rows, refuse_non_finite

_WORTHWHILE = 1 << 20  # values; fewer stay in cache as they are
_PROBE = 1 << 8
_STEP = 1 << 21  # bytes


def checked_copy(rows: Rows, threads: int = 1, allow_nan: bool = False) -> Rows:
    """A copy of `rows`. Raises as `check_rows` does on a value that is not finite."""
    if not isinstance(rows, np.ndarray):
        refuse_non_finite(rows, allow_nan)
        return rows.copy()
    out = np.empty(rows.shape, rows.dtype)
    if rows.dtype.kind != "f":
        copy_into(out, rows, threads)
    elif not _for_all(_copy_finite, rows, out, threads):
        refuse_non_finite(rows, allow_nan)
    return out


def copy_into(out: np.ndarray, values: np.ndarray, threads: int = 1) -> None:
    """``out[:] = values``. In new memory most time goes to page faults, which threads share."""
    if threads == 1 or values.nbytes <= _STEP:
        out[:] = values
    else:
        parts = spans(len(values), _STEP // values[:1].nbytes)
        run(lambda part: np.copyto(out[part], values[part]), parts, threads)


def compact_copy(rows: Rows, threads: int = 1, allow_sparse: bool = False) -> Rows | None:
    """Many `rows` as CSR or with bytes for values, if that takes less room and loses nothing.

    None too if a value is not finite.
    """
    if rows.size < _WORTHWHILE or not rows.size:
        return None
    if not isinstance(rows, np.ndarray):
        if (data := _as_bytes(rows.data, threads)) is None:
            return None
        return sparse.csr_array((data, rows.indices.copy(), rows.indptr.copy()), rows.shape)
    most = 0.5 / (rows.itemsize + 4)  # the share of values at which CSR is half the size of bytes
    if allow_sparse and np.count_nonzero(_probe(rows)) < 2 * most * _PROBE:
        starts = row_starts(rows, threads)
        if starts[-1] < most * rows.size:
            small = as_csr(rows, threads, starts)
            return small if np.isfinite(small.data).all() else None
    return _as_bytes(rows, threads)


def _probe(values: np.ndarray) -> np.ndarray:
    return values.take(spread(values.size, _PROBE))


def _as_bytes(values: np.ndarray, threads: int) -> np.ndarray | None:
    probe = _probe(values)
    if values.itemsize == 1 or not 0 <= probe.min() <= probe.max() < 256 or (probe % 1).any():
        return None
    out = np.empty(values.shape, np.uint8)
    return out if _for_all(_copy_bytes, values, out, threads) else None


def _for_all(copy: Callable[..., bool], rows: np.ndarray, out: np.ndarray, threads: int) -> bool:
    values, out = frozen(rows.ravel()), out.ravel()
    if values.nbytes <= _STEP:
        return copy(values, out)
    parts = spans(values.size, _STEP // values.itemsize)
    return all(run(lambda part: copy(values[part], out[part]), parts, threads))


@kernel
def _copy_finite(values: np.ndarray, out: np.ndarray) -> bool:
    """Copy `values` to `out`, and tell whether all are finite."""
    finite = True
    for at in range(values.size):
        out[at] = value = values[at]
        finite &= value - value == 0
    return finite


@kernel
def _copy_bytes(values: np.ndarray, out: np.ndarray) -> bool:
    """Copy `values` to `out`, which is uint8, and tell whether none has changed."""
    exact = True
    for at in range(values.size):
        value = values[at]
        out[at] = byte = np.uint8(np.int32(value if (value > 0) & (value < 256) else 0))
        exact &= byte == value
    return exact
