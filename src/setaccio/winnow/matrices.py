"""Arrays, sparse matrices and numeric frames as `Rows`.

A pass of Winnow is so cheap that the usual checks would double it. So one quick survey clears
the usual input, and `check_rows` mends or refuses the rest.
"""

from typing import Any

import numpy as np
from scipy import sparse

from setaccio.compute.jit import kernel
from setaccio.compute.threads import run, spans, thread_count
from setaccio.learner import check_rows
from setaccio.learner.rows import place_of
from setaccio.winnow.rows import Rows, frozen, make_rows
from setaccio.winnow.scaling import measure

LARGEST = 1e100
"""The largest value taken: its square must leave room for sums."""

_SURVEYED = 1 << 20  # values that a thread checks at a time


def real_rows(X: Any, *, learning: bool, n_jobs: int | None) -> tuple[Rows, int]:
    """The rows of `X`, and its width. The values are checked only when `learning`."""
    if not (_is_float_array(X) or _is_sound_csr(X, learning)):
        X = check_rows(X)
        if X.dtype.kind != "f":
            X = X.astype(np.float32 if X.dtype.itemsize <= 2 else np.float64)
    if isinstance(X, np.ndarray):
        starts, columns = np.arange(len(X) + 1) * X.shape[1], np.arange(X.shape[1])
        rows = make_rows(starts, columns, X.ravel(), dense=True)
    else:
        rows = make_rows(X.indptr, X.indices, X.data)
    if learning and _all_in_scale(rows):
        rows = rows._replace(ready=True)
    elif learning:
        parts = [rows.values[part] for part in spans(len(rows.values), _SURVEYED)]
        if not all(run(_all_within_limit, parts, thread_count(n_jobs) if parts[1:] else 1)):
            refuse_values(rows)
    return rows, X.shape[1]


def refuse_values(rows: Rows) -> None:
    """Raise if `rows` hold NaN, or a value beyond `LARGEST`."""
    for place in np.flatnonzero(~(np.abs(rows.values) <= np.float64(LARGEST)))[:1]:
        value, row = rows.values[place], int(rows.last.searchsorted(place, "right"))
        what = "NaN" if np.isnan(value) else f"infinity or a value beyond ±{LARGEST:g}"
        column = rows.row(row).columns[place - rows.first[row]]
        raise ValueError(
            f"X contains {what} at row {row}, column {column} (counting from 0). "
            "Fill in such values, or drop their rows."
        )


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
        bits = frozen(X.astype(bool, copy=False))
        starts, columns = np.zeros(count + 1, np.int64), np.empty(np.count_nonzero(bits) + 1, "u4")
        _list_ones(bits, starts, columns)
    else:
        starts, columns = X.indptr, X.indices
    rows = make_rows(starts, columns, np.ones(len(columns), np.float32), ready=True)
    return rows, width * (1 + negations)


@kernel
def _list_ones(bits: np.ndarray, starts: np.ndarray, columns: np.ndarray) -> None:
    """Write `bits` as CSR, without branches. `columns` has one place to spare."""
    count = np.uint64(0)
    for row in range(len(bits)):
        for column in range(bits.shape[1]):
            columns[count] = column
            count += np.uint64(bits[row, column])
        starts[row + 1] = count


def _is_float_array(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and _is_float(X)


def _is_float(array: np.ndarray) -> bool:
    return array.dtype in (np.float32, np.float64)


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
    starts, columns = frozen(X.indptr), frozen(X.indices.view(np.uint32))
    disorder = _count_disorder(starts, columns, min(X.shape[1], 2**31))
    if disorder > 0 and without_duplicates:
        return not _has_duplicates(starts, columns, np.zeros(int(columns.max()) + 1, np.int32))
    return disorder >= 0


@kernel
def _all_in_scale(rows: Rows) -> bool:
    """Writes ``rows.squares`` for as long as they are. Such rows hold no bad value."""
    for number in range(len(rows.first)):
        rows.squares[number], _, in_scale = measure(rows.row(number).values)
        if not in_scale:
            return False
    return True


@kernel
def _all_within_limit(values: np.ndarray) -> bool:
    within = True
    for place in range(len(values)):
        within &= abs(values[place]) <= LARGEST
    return within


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
    return int(disorder) if highest < width else -1


@kernel
def _has_duplicates(starts: np.ndarray, columns: np.ndarray, last_seen: np.ndarray) -> bool:
    found = False
    for row in range(1, len(starts)):
        for column in columns[starts[row - 1] : starts[row]]:
            found |= last_seen[column] == row
            last_seen[column] = row
    return found
