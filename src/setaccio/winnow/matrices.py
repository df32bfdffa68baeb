"""Arrays, sparse matrices and numeric frames as `Rows`.

A pass of Winnow is so cheap that the usual checks would double it. So one quick survey clears
the usual input, and `check_rows` mends or refuses the rest.
"""

from typing import Any

import numpy as np
from scipy import sparse

from setaccio.compute.jit import kernel
from setaccio.learner import check_rows
from setaccio.learner.rows import place_of
from setaccio.winnow.arrays import Rows

LARGEST = 1e100
"""The largest value taken: its square must leave room for sums."""


def real_rows(X: Any, *, merge_duplicates: bool) -> tuple[Rows, int]:
    """The rows of `X`, and its width."""
    if not (is_float_array(X) or _is_sound_csr(X, merge_duplicates)):
        X = check_rows(X)
        if X.dtype.kind != "f":
            X = X.astype(np.float32 if X.dtype.itemsize <= 2 else np.float64)
    dense = isinstance(X, np.ndarray)
    values = _frozen(X.ravel() if dense else X.data)
    if _any_outside(values, values.dtype.type(min(LARGEST, float(np.finfo(X.dtype).max)))):
        X = check_rows(X)
        place = place_of(X, int(np.abs(X if dense else X.data).argmax()))
        raise ValueError(f"X has a value beyond ±{LARGEST:g} at {place}. Scale that column down.")
    if dense:
        starts, columns = np.arange(len(X) + 1) * X.shape[1], np.arange(X.shape[1])
        return make_rows(starts, columns, values, dense=True), X.shape[1]
    return make_rows(X.indptr, X.indices, values), X.shape[1]


def binary_rows(X: Any, model: str, *, negations: bool) -> tuple[Rows, int]:
    """The rows of the checked matrix `X` with each value above 0 as a 1, and its width.

    With `negations`, a 0 in column j becomes a 1 in column width + j.
    """
    (count, width), values = X.shape, X if isinstance(X, np.ndarray) else X.data
    if values.min(initial=0) < 0:
        raise ValueError(
            f"Negative values in data passed to {model}, first at "
            f"{place_of(X, int((values < 0).argmax()))}. Use BalancedWinnow for such values."
        )
    if negations:
        zeros = (X if values is X else X.astype(bool).toarray()) == 0
        starts = np.arange(count + 1) * width
        columns = (np.arange(width, dtype=np.uint32) + zeros * np.uint32(width)).ravel()
    elif values is X:
        ones = np.flatnonzero(X.astype(bool, copy=False))
        starts = ones.searchsorted(np.arange(count + 1) * width)
        columns = np.tile(np.arange(width, dtype=np.uint32), count)[ones]
    else:
        starts, columns = X.indptr, X.indices
    return make_rows(starts, columns, np.ones(len(columns), np.float32)), width * (1 + negations)


def make_rows(starts: Any, columns: Any, values: np.ndarray, *, dense: bool = False) -> Rows:
    """`Rows` of the few types that kernels are compiled for."""
    starts, columns = np.asarray(starts, np.int64), np.asarray(columns)
    columns = columns.view(np.uint32) if columns.itemsize == 4 else columns.astype(np.uint32)
    starts = np.require(starts, requirements="CW")
    return Rows(starts[:-1], starts[1:], _frozen(columns), _frozen(values), dense)


def is_float_array(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and _is_float(X)


def _is_float(array: np.ndarray) -> bool:
    return array.dtype in (np.float32, np.float64)


def _frozen(array: np.ndarray) -> np.ndarray:
    array = np.ascontiguousarray(array).view()
    array.flags.writeable = False
    return array


def _is_sound_csr(X: Any, without_duplicates: bool) -> bool:
    if not (sparse.issparse(X) and X.format == "csr" and X.ndim == 2 and 0 not in X.shape):
        return False
    if not (
        _is_float(X.data)
        and X.indices.dtype == X.indptr.dtype == np.int32
        and X.indptr.shape == (X.shape[0] + 1,)
        and X.data.shape == X.indices.shape == (X.indptr[-1],)
    ):
        return False
    starts, columns = _frozen(X.indptr), _frozen(X.indices.view(np.uint32))
    disorder = _count_disorder(starts, columns, min(X.shape[1], 2**31))
    if disorder > 0 and without_duplicates:
        return not _has_duplicates(starts, columns, np.zeros(int(columns.max()) + 1, np.int32))
    return disorder >= 0


@kernel
def _any_outside(values: np.ndarray, limit: float) -> bool:
    """Whether any value is NaN or beyond ±`limit`."""
    inside = True
    for place in range(len(values)):
        inside &= abs(values[place]) <= limit
    return not inside


@kernel
def _count_disorder(starts: np.ndarray, columns: np.ndarray, width: int) -> int:
    """How often a row's next column is no higher than the last; -1 if an index is out of bounds."""
    if starts[0] != 0:
        return -1
    highest, disorder = columns[0] if len(columns) else np.uint32(0), np.uint32(0)
    following = columns[1:]
    for place in range(len(following)):
        highest = max(highest, following[place])
        disorder = np.uint32(disorder + np.uint32(following[place] <= columns[place]))
    for row in range(len(starts) - 1):
        start, end = starts[row], starts[row + 1]
        if not start <= end <= len(columns):
            return -1
        if 0 < start < end:
            disorder = np.uint32(disorder - np.uint32(columns[start] <= columns[start - 1]))
    return np.int64(disorder) if highest < width else -1


@kernel
def _has_duplicates(starts: np.ndarray, columns: np.ndarray, last_seen: np.ndarray) -> bool:
    found = False
    for row in range(1, len(starts)):
        for column in columns[starts[row - 1] : starts[row]]:
            found |= last_seen[column] == row
            last_seen[column] = row
    return found
