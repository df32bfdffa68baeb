"""Arrays, sparse matrices and numeric frames as `Rows`.

A pass of Winnow is so cheap that the usual checks would double it. So the usual input is cleared
by one quick survey, and `check_rows` mends or refuses the rest.
"""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from setaccio.compute.arrays import frozen
from setaccio.compute.jit import kernel
from setaccio.compute.threads import run, spans
from setaccio.learner import check_rows
from setaccio.learner.rows import place_of
from setaccio.winnow.loop import threads_for
from setaccio.winnow.rows import Rows
from setaccio.winnow.scaling import is_in_scale, squared_length

Matrix: TypeAlias = Any
"""A 2-D array in any layout, or CSR. Its values, and the columns of CSR, are still unchecked."""

LARGEST = 1e100
"""The largest value taken: its square must leave room for sums."""

_FEW = 1 << 14  # values that NumPy transposes soon enough
_PLAIN = {np.dtype(code) for code in "?bBhHiIlLqQfd"}
_CSR = sparse.csr_array, sparse.csr_matrix
_UNSOUND, _BEYOND, _USABLE, _IN_SCALE = range(4)  # what a survey finds, the worst first


def as_matrix(X: Any) -> Matrix:
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _PLAIN:
        return X
    if not (type(X) in _CSR and _is_plain_csr(X)):
        X = check_rows(X, ordered=False, finite=False)
    if X.shape[1] >= 2**31:
        raise ValueError(
            f"X has {X.shape[1]:,} columns, too many for Winnow. Hash them into fewer."
        )
    return X


def rows_to_learn(X: Matrix, *, binary: bool, n_jobs: int | None) -> Rows:
    """All of `X`, checked. Any value above 0 becomes 1 if `binary`."""
    rows, count = _as_rows(X, slice(0, X.shape[0]), binary), X.shape[0]

    def grade(part: Rows) -> int:
        if not (part.dense or _has_sound_columns(part, X.shape[1], distinct=True)):
            return _UNSOUND
        if binary or _all_in_scale(part):
            return _IN_SCALE
        return _USABLE if _all_within_limit(part.values[part.first[0] : part.last[-1]]) else _BEYOND

    if (threads := threads_for(len(rows.values) // 2, n_jobs)) > 1:
        worst = min(run(grade, map(rows.take, spans(count, -(-count // threads))), threads))
    else:
        worst = grade(rows)
    if worst == _UNSOUND:
        return rows_to_learn(check_rows(X, finite=False), binary=binary, n_jobs=n_jobs)
    if worst == _BEYOND:
        refuse_values(X, binary=False)
    return Rows(*rows[:-1], worst == _IN_SCALE)


def rows_to_score(X: Matrix, part: slice, *, binary: bool, distinct: bool) -> Rows:
    """Some rows of `X`. A bad real value is left to show in its row's scores.

    A repeated column adds up in a linear score by itself; otherwise columns must be `distinct`.
    """
    rows = _as_rows(X, part, binary)
    if rows.dense or _has_sound_columns(rows, X.shape[1], distinct=distinct):
        return rows
    held, starts = slice(X.indptr[part.start], X.indptr[part.stop]), np.append(0, rows.last)
    own = sparse.csr_array((X.data[held], X.indices[held], starts), (len(rows.last), X.shape[1]))
    return _as_rows(check_rows(own, finite=False), slice(0, len(rows.last)), binary)


def with_negations(X: Matrix) -> Matrix:
    """The bits of `X`, and then their negations."""
    X = check_rows(X, finite=False)
    refuse_values(X, binary=True)
    bits = X > 0 if isinstance(X, np.ndarray) else (X > 0).toarray()
    return np.hstack([bits, ~bits])


def refuse_values(X: Matrix, *, binary: bool) -> None:
    """Raise if `X` holds NaN, a value beyond `LARGEST`, or if `binary` a negative one."""
    values = X if isinstance(X, np.ndarray) else X.data
    if (bad := ~(np.abs(values) <= np.float64(LARGEST))).any():
        is_nan = np.isnan(values.flat[bad.argmax()])
        raise ValueError(
            f"X contains {'NaN' if is_nan else f'infinity or a value beyond ±{LARGEST:g}'} at "
            f"{place_of(X, int(bad.argmax()))} (counting from 0). "
            "Fill in such values, or drop their rows."
        )
    if binary and (bad := values < 0).any():
        raise ValueError(
            "Negative values in data passed to Winnow1 or Winnow2, first at "
            f"{place_of(X, int(bad.argmax()))}. Use BalancedWinnow for such values."
        )


def _as_rows(X: Matrix, part: slice, binary: bool) -> Rows:
    if dense := isinstance(X, np.ndarray):
        values, columns = X[part], np.arange(X.shape[1], dtype=np.uint32)
        if np.isfortran(X) and values.size > _FEW:  # as a frame is
            values = np.empty(values.shape, X.dtype)
            _transpose(frozen(X.T), part.start, values)
        starts = np.arange(0, values.size + 1, X.shape[1])
    else:
        starts = X.indptr[part.start : part.stop + 1].astype(np.int64)
        values, columns = X.data[starts[0] : starts[-1]], X.indices[starts[0] : starts[-1]]
        columns = columns.view(np.uint32) if columns.itemsize == 4 else columns.astype(np.uint32)
        if part.start:
            starts -= starts[0]
    if binary:
        given, values = frozen(values.ravel()), np.empty(values.size, np.uint8)
        if not _write_bits(given, values):
            refuse_values(X, binary=True)
    elif values.dtype.kind != "f":
        values = values.astype(np.float32 if values.itemsize <= 2 else np.float64, order="C")
    return Rows.of(starts, columns, values.ravel(), dense=dense, in_scale=binary)


def _is_plain_csr(X: Any) -> bool:
    """Whether `X` is sound but perhaps for its column numbers."""
    starts = X.indptr
    return (
        len(X.shape) == 2
        and 0 not in X.shape
        and X.data.dtype in _PLAIN
        and X.indices.dtype == starts.dtype == np.int32
        and starts.shape == (X.shape[0] + 1,)
        and X.data.shape == X.indices.shape == (starts[-1],)
        and starts[0] == 0
        and (len(starts) == 2 or not np.count_nonzero(starts[1:] < starts[:-1]))
    )


def _has_sound_columns(rows: Rows, width: int, *, distinct: bool) -> bool:
    """Whether consecutive `rows` stay within `width`, and if asked hold no column twice."""
    first, last, columns = rows[:3]
    highest, in_order = _survey_columns(first, last, columns)
    if highest >= width:
        return False
    if in_order or not distinct:
        return True
    return not _has_duplicates(first, last, columns, np.zeros(highest + 1, np.int32))


@kernel
def _transpose(by_column: np.ndarray, first: int, rows: np.ndarray) -> None:
    """Fill `rows` with those from `first` on, a few at a time so that they stay in the cache."""
    for start in range(0, len(rows), 64):
        target = rows[start : start + 64]
        for column in range(len(by_column)):
            source = by_column[column, first + start :]
            for row in range(len(target)):
                target[row, column] = source[row]


@kernel
def _write_bits(values: np.ndarray, bits: np.ndarray) -> bool:
    """Write 1 for each value above 0, and say if all are in range."""
    sound = True
    for place in range(len(values)):
        sound &= (values[place] >= 0) & (values[place] <= LARGEST)
        bits[place] = values[place] > 0
    return sound


@kernel
def _survey_columns(first: np.ndarray, last: np.ndarray, columns: np.ndarray) -> tuple[int, bool]:
    """The highest column, and whether each row's columns rise."""
    held = columns[first[0] : last[-1]]
    highest, falls = held[0] if len(held) else np.uint32(0), np.uint32(0)
    following = held[1:]
    for place in range(len(following)):
        highest = max(highest, following[place])
        falls = np.uint32(falls + np.uint32(following[place] <= held[place]))
    for row in range(len(first)):
        start = first[row]
        if first[0] < start < last[row]:
            falls = np.uint32(falls - np.uint32(columns[start] <= columns[start - 1]))
    return int(highest), falls == 0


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


@kernel
def _all_in_scale(rows: Rows) -> bool:
    """Writes ``rows.squares`` for as long as they are. Such rows hold no bad value."""
    for number in range(len(rows.first)):
        values = rows.row(number).values
        square = rows.squares[number] = squared_length(values)
        if not is_in_scale(values, square):
            return False
    return True


@kernel
def _all_within_limit(values: np.ndarray) -> bool:
    within = True
    for place in range(len(values)):
        within &= abs(values[place]) <= LARGEST
    return within
