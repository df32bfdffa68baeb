"""Arrays, sparse matrices and numeric frames as `Rows`.

A pass of Winnow is so cheap that the usual checks would double it. So one quick survey clears
the usual input, and `check_rows` mends or refuses the rest.
"""

from typing import Any

import numpy as np
from scipy import sparse

from setaccio.compute.arrays import frozen
from setaccio.compute.jit import kernel
from setaccio.compute.threads import run, spans, thread_count
from setaccio.learner import check_rows
from setaccio.learner.rows import has_only_numbers, place_of
from setaccio.winnow.rows import Rows, make_rows
from setaccio.winnow.scaling import measure

LARGEST = 1e100
"""The largest value taken: its square must leave room for sums."""

_WORTH_THREADS = 1 << 20  # values to survey
_LARGE = 1 << 18  # values
_PLAIN = np.float64, np.float32, np.int64, np.int32, np.int8, np.uint8, np.bool_
_UNSOUND, _BEYOND, _USABLE, _IN_SCALE = range(4)  # what a survey finds, the worst first


def real_rows(X: Any, *, learning: bool, n_jobs: int | None) -> tuple[Rows, int]:
    """The rows of `X`, and its width. The values are checked only when `learning`."""
    rows = None
    if _is_float_array(X) or _is_float_csr(X):
        rows = _survey(X, learning, n_jobs, trusted=isinstance(X, np.ndarray))
    if rows is None:
        X = check_rows(X)
        if X.dtype.kind != "f":
            X = X.astype(np.float32 if X.dtype.itemsize <= 2 else np.float64)
        rows = _survey(X, learning, n_jobs, trusted=True)
    assert rows is not None
    return rows, X.shape[1]


def _survey(X: Any, learning: bool, n_jobs: int | None, *, trusted: bool) -> Rows | None:
    """The rows of a matrix of floats. None if its columns are not `trusted`, and prove unsound."""
    if isinstance(X, np.ndarray):
        starts, columns = np.arange(len(X) + 1) * X.shape[1], np.arange(X.shape[1])
        rows = make_rows(starts, columns, X.ravel(), dense=True)
    else:
        rows = make_rows(X.indptr, X.indices, X.data)
    width = min(X.shape[1], 2**31)
    if not learning:
        return rows if trusted or _count_disorder(*rows[:3], width) >= 0 else None

    def grade(part: Rows) -> int:
        if not (trusted or _has_sound_columns(part, width)):
            return _UNSOUND
        if _all_in_scale(part):
            return _IN_SCALE
        return _USABLE if _all_within_limit(part.values[part.first[0] : part.last[-1]]) else _BEYOND

    if len(rows.values) > _WORTH_THREADS:
        threads, count = thread_count(n_jobs), len(rows.first)
        worst = min(run(grade, map(rows.take, spans(count, -(-count // threads))), threads))
    else:
        worst = grade(rows)
    if worst == _BEYOND:
        refuse_values(rows)
    return None if worst == _UNSOUND else rows._replace(ready=worst == _IN_SCALE)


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
    if values is X and not negations and (rows := dense_ones(X)):
        return rows, width
    if values.min(initial=0) < 0:
        raise ValueError(
            f"Negative values in data passed to {model}, first at "
            f"{place_of(X, int((values < 0).argmax()))}. Use BalancedWinnow for such values."
        )
    if not negations:
        return _ones(X.indptr, X.indices), width
    zeros = (X if values is X else X.astype(bool).toarray()) == 0
    columns = (np.arange(width, dtype=np.uint32) + zeros * np.uint32(width)).ravel()
    return _ones(np.arange(count + 1) * width, columns), 2 * width


def large_matrix(X: Any) -> np.ndarray | None:
    """The values of `X`, unchecked, if it is a large array or frame that `dense_ones` can read."""
    if len(getattr(X, "shape", ())) != 2 or X.shape[0] * X.shape[1] <= _LARGE:
        return None
    matrix = X.to_numpy() if has_only_numbers(X) else X
    return matrix if type(matrix) is np.ndarray and matrix.dtype in _PLAIN else None


def dense_ones(X: np.ndarray) -> Rows | None:
    """The rows of `X` with each value above 0 as a 1. None if one is negative or not finite."""
    starts, columns = np.zeros(len(X) + 1, np.int64), np.empty(X.size + 1, np.uint32)
    sound = _list_ones(frozen(X).ravel(), X.shape[1], starts, columns)
    return _ones(starts, columns[: starts[-1]]) if sound else None


def _ones(starts: np.ndarray, columns: np.ndarray) -> Rows:
    return make_rows(starts, columns, np.ones(len(columns), np.float32), ready=True)


@kernel
def _list_ones(values: np.ndarray, width: int, starts: np.ndarray, columns: np.ndarray) -> bool:
    """Write rows as CSR, without branches, and say if they are sound. `columns` has a spare."""
    count, sound = np.uint64(0), True
    for place in range(len(values)):
        sound &= (values[place] >= 0) & (values[place] < np.inf)
    for row in range(len(starts) - 1):
        own = values[row * width : (row + 1) * width]
        for column in range(len(own)):
            columns[count] = column
            count += np.uint64(own[column] > 0)
        starts[row + 1] = count
    return sound


def _is_float_array(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and _is_float(X)


def _is_float(array: np.ndarray) -> bool:
    return array.dtype in (np.float32, np.float64)


def _is_float_csr(X: Any) -> bool:
    """Whether `X` is CSR of floats, and sound but perhaps for its column numbers."""
    if not (sparse.issparse(X) and X.format == "csr" and len(X.shape) == 2 and 0 not in X.shape):
        return False
    starts = X.indptr
    return (
        _is_float(X.data)
        and X.indices.dtype == starts.dtype == np.int32
        and starts.shape == (X.shape[0] + 1,)
        and X.data.shape == X.indices.shape == (starts[-1],)
        and starts[0] == 0
        and not np.count_nonzero(starts[1:] < starts[:-1])
    )


def _has_sound_columns(rows: Rows, width: int) -> bool:
    """Whether consecutive `rows` stay within `width`, and hold no column twice."""
    first, last, columns = rows[:3]
    disorder = _count_disorder(first, last, columns, width)
    if disorder <= 0:
        return disorder == 0
    held = columns[first[0] : last[-1]]
    room = width if width < len(held) else int(held.max()) + 1
    return not _has_duplicates(first, last, columns, np.zeros(room, np.int32))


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
def _count_disorder(first: np.ndarray, last: np.ndarray, columns: np.ndarray, width: int) -> int:
    """How often a row's next column is no higher than the last; -1 if one is out of bounds."""
    held = columns[first[0] : last[-1]]
    highest, disorder = held[0] if len(held) else np.uint32(0), np.uint32(0)
    following = held[1:]
    for place in range(len(following)):
        highest = max(highest, following[place])
        disorder = np.uint32(disorder + np.uint32(following[place] <= held[place]))
    for row in range(len(first)):
        start = first[row]
        if first[0] < start < last[row]:
            disorder = np.uint32(disorder - np.uint32(columns[start] <= columns[start - 1]))
    return int(disorder) if highest < width else -1


@kernel
def _has_duplicates(
    first: np.ndarray, last: np.ndarray, columns: np.ndarray, last_seen: np.ndarray
) -> bool:
    found = False
    for row in range(len(first)):
        stamp = np.int32(row + 1)
        for column in columns[first[row] : last[row]]:
            found |= last_seen[column] == stamp
            last_seen[column] = stamp
    return found
