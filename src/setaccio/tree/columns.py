"""Rows stored column by column, and their values replaced by ranks, which are quick to sort."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from setaccio.compute.jit import inline, kernel
from setaccio.compute.threads import run, spans
from setaccio.learner import Rows

GAP = 0
"""The rank of a missing value."""

_NO_ROWS = np.empty(0, np.uint32)


class Columns(NamedTuple):
    """Compressed sparse columns. A column with a value for each row needs no `rows`."""

    starts: np.ndarray
    rows: np.ndarray
    values: np.ndarray
    n_rows: int
    unstored: Any


class Ranks(NamedTuple):
    """Rank r of column j stands for ``levels[first_levels[j] + r]``. Some ranks may be unused."""

    columns: Columns
    levels: np.ndarray
    first_levels: np.ndarray
    by_rank: Columns
    """Sparse `columns` again, with each one's entries in the order of their ranks."""
    by_row: Columns
    """Which sparse columns each row has: its "rows" are columns."""


@inline
def cell(columns: Columns, start: int, size: int, row: int) -> Any:
    """A row's value in the column whose `size` entries begin at `start`."""
    if size == columns.n_rows:
        return columns.values[np.uint64(start + row)]
    while size > 1:  # a binary search with no branch to mispredict
        half = size >> 1
        start += half * (columns.rows[np.uint64(start + half)] <= row)
        size -= half
    return columns.values[start] if size and columns.rows[start] == row else columns.unstored


def by_column(rows: Rows) -> Columns:
    n_rows, width = rows.shape
    if sparse.issparse(rows):
        csc = sparse.csc_array(rows)
        starts, places = csc.indptr.astype(np.int64), csc.indices.astype(np.uint32)
        return Columns(starts, places, csc.data.astype(np.float64), n_rows, 0.0)
    return Columns(np.arange(width + 1) * n_rows, _NO_ROWS, rows.T.flatten(), n_rows, 0.0)


def rank(rows: Rows, threads: int) -> Ranks:
    """Rank each column of float64 `rows`. Sparse columns share one set of levels."""
    n_rows, width = rows.shape
    if not isinstance(rows, np.ndarray):
        columns = by_column(rows)
        ranks = np.empty((1, len(columns.values) + 1), np.uint32)
        (levels,) = _rank_block(np.append(columns.values, 0.0)[None], ranks)
        ranked = columns._replace(values=ranks[0, :-1], unstored=ranks[0, -1])
        owners = np.repeat(np.arange(width) << 32, np.diff(ranked.starts))
        order = np.argsort(owners | ranked.values)
        by_rank = ranked._replace(rows=ranked.rows[order], values=ranked.values[order])
        by_row = ranked._replace(
            starts=rows.indptr.astype(np.int64), rows=rows.indices.astype(np.uint32)
        )
        return Ranks(ranked, levels, np.zeros(width, np.int64), by_rank, by_row)
    ranks = np.empty((width, n_rows), np.uint32)
    blocks = run(
        lambda span: _rank_block(rows[:, span].T.copy(), ranks[span]),
        spans(width, min(8, -(-width // threads)) if n_rows > 1000 else width),
        threads,
    )
    each = [levels for block in blocks for levels in block]
    ranked = Columns(np.arange(width + 1) * n_rows, _NO_ROWS, ranks.ravel(), n_rows, np.uint32(0))
    return Ranks(ranked, np.concatenate(each), np.cumsum([0, *map(len, each[:-1])]), ranked, ranked)


def _rank_block(block: np.ndarray, ranks: np.ndarray) -> list[np.ndarray]:
    """Fill `ranks` for each line of `block`, which is overwritten, and return their levels."""
    each = []
    for values, out in zip(block, ranks, strict=True):
        levels = np.empty(len(values) + 1)
        count = _rank_whole_numbers(values, out, levels)
        if not count:
            values[np.isnan(values)] = -np.inf  # NumPy's vectorised sort gives up on NaN
            count = _rank_sorted(values, values.argsort(), out, levels)
        each.append(levels[:count].copy())
    return each


@kernel
def _rank_whole_numbers(values: np.ndarray, ranks: np.ndarray, levels: np.ndarray) -> int:
    """Rank without sorting, and count the levels; 0 unless the values are close whole numbers."""
    low, high = np.inf, -np.inf
    for value in values:
        if abs(value - np.floor(value)) > 0:
            return 0
        low = value if value < low else low
        high = value if value > high else high
    if not 0 <= high - low < min(256, len(values)):
        return 0
    for row in range(len(values)):
        ranks[row] = GAP if np.isnan(values[row]) else int(values[row] - low) + 1
    for level in range(int(high - low) + 2):
        levels[level] = low + (level - 1)
    return int(high - low) + 2


@kernel
def _rank_sorted(values: np.ndarray, order: np.ndarray, ranks: np.ndarray, levels: Any) -> int:
    """Rank `values`, whose gaps are minus infinity, and count the levels."""
    level, last = GAP, -np.inf
    for row in order:
        level += values[row] != last
        levels[level] = last = values[row]
        ranks[row] = level
    return level + 1
