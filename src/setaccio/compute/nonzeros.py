"""Dense rows as CSR, 64 values at a time. SciPy's conversion takes many times as long."""

from typing import Any

import numpy as np
from scipy import sparse

from setaccio.compute import vector as v
from setaccio.compute.arrays import frozen
from setaccio.compute.jit import inline, kernel
from setaccio.compute.threads import run, spans

_STEP = 1 << 22  # values


@inline
def _word(row: np.ndarray, first: int) -> int:
    """A bit for each of the 64 values from `first` on that is not 0."""
    if first + 64 <= len(row):
        return v.bits(v.load(row, first, 64) != 0)
    return v.bits(v.load_first(row, first, len(row) - first, 64) != 0)


@kernel
def _count(rows: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(rows)):
        count = 0
        for first in range(0, rows.shape[1], 64):
            count += v.total(v.popcount(v.splat(_word(rows[row], first), 1)))
        counts[row] = count


@kernel
def _fill(
    rows: np.ndarray, starts: np.ndarray, found: np.ndarray, columns: np.ndarray, data: np.ndarray
) -> None:
    """Write each row's `columns` and `data` from its start. `found` is scratch for width + 4."""
    for row in range(len(rows)):
        count = 0
        for first in range(0, rows.shape[1], 64):
            word = _word(rows[row], first)
            while True:
                for _ in range(4):  # at once, for a branch on each bit is mostly mispredicted
                    found[count] = first + v.trailing_zeros(word)
                    count += word != 0
                    word &= word - 1
                if not word:
                    break
        for at in range(min(count, starts[row + 1] - starts[row])):
            columns[starts[row] + at], data[starts[row] + at] = found[at], rows[row, found[at]]


def row_starts(rows: np.ndarray, threads: int = 1) -> np.ndarray:
    """The ``indptr`` that `rows` have as CSR. Its last entry counts the values that are not 0."""
    values, starts = _numbers(rows), np.zeros(len(rows) + 1, np.int64)
    run(lambda part: _count(values[part], starts[1:][part]), _parts(rows), threads)
    return starts.cumsum()


def as_csr(rows: Any, threads: int = 1, starts: np.ndarray | None = None) -> sparse.csr_array:
    """`rows` as CSR of their own dtype, which kernels must know. `starts` is from `row_starts`."""
    if not isinstance(rows, np.ndarray):
        return rows
    starts = row_starts(rows, threads) if starts is None else starts
    index = np.int32 if max(starts[-1], *rows.shape) < 2**31 else np.int64
    values = _numbers(rows)
    columns, data = np.zeros(starts[-1], index), np.empty(starts[-1], values.dtype)

    def fill(part: slice) -> None:
        found = np.empty(rows.shape[1] + 4, np.int64)
        _fill(values[part], starts[part.start :], found, columns, data)

    run(fill, _parts(rows), threads)
    return sparse.csr_array((data.view(rows.dtype), columns, starts.astype(index)), rows.shape)


def _numbers(rows: np.ndarray) -> np.ndarray:
    return frozen(rows.view(np.uint8) if rows.dtype == bool else rows)


def _parts(rows: np.ndarray) -> list[slice]:
    return spans(len(rows), _STEP // rows.shape[1])
