"""Each value replaced by its rank in its column, which is quick to sort."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from setaccio.compute.jit import inline, kernel
from setaccio.compute.threads import run, spans
from setaccio.learner import Rows
from setaccio.tree.lines import NO_PLACES, Lines, as_lines

GAP = 0
"""The rank of a missing value."""

_THIN = 0.1  # the share of values other than 0, below which sparse rows stay sparse


class Ranks(NamedTuple):
    """Rank r of column j stands for ``levels[first_levels[j] + r]``. Some ranks may be unused."""

    columns: Lines
    """A sparse column's entries are in the order of their ranks. A dense one may end in room."""
    levels: np.ndarray
    first_levels: np.ndarray
    n_levels: np.ndarray
    varied: np.ndarray
    """Whether each column has more than one rank."""
    zeros: np.ndarray
    """The rank of 0 in each sparse column. Empty for dense ones."""
    rows: Lines
    """Sparse `columns` again, by row."""


def rank(rows: Rows, room: int, threads: int) -> Ranks:
    """Rank the columns of float64 `rows`. Dense ones get `room` for so many more."""
    (n_rows, width), dense = rows.shape, isinstance(rows, np.ndarray)
    if not dense and rows.size < _THIN * n_rows * width:
        return _rank_sparse(as_lines(rows), width)
    lines: Any = rows.T if dense else sparse.csr_array(rows.T)
    ranks, spare = np.empty((width, n_rows + room), np.uint32), np.empty(room)

    def rank_block(span: slice) -> list[np.ndarray]:
        block = lines[span].copy() if dense else lines[span].toarray()
        return list(map(_rank_column, block, ranks[span]))

    size = min(8, -(-width // threads)) if n_rows > 1000 else width
    levels = [each for block in run(rank_block, spans(width, size), threads) for each in block]
    n_levels = np.array(list(map(len, levels)))
    columns = Lines(np.arange(width + 1) * ranks.shape[1], NO_PLACES, ranks.ravel())
    return Ranks(
        columns,
        np.concatenate([part for each in levels for part in (each, spare)]),
        (n_levels + room).cumsum() - (n_levels + room),
        n_levels,
        ranks[:, :n_rows].min(axis=1) < ranks[:, :n_rows].max(axis=1),
        NO_PLACES,
        columns,
    )


@kernel
def insert(ranks: Ranks, new: np.ndarray, n_rows: int) -> None:
    """Add the dense rows `new` to `n_rows` others. There must be room."""
    for column in range(new.shape[1]):
        own = ranks.columns.values[ranks.columns.starts[column] :]
        levels = ranks.levels[ranks.first_levels[column] :]
        for row in range(n_rows, n_rows + len(new)):
            value, count = new[row - n_rows, column], ranks.n_levels[column]
            level = GAP if np.isnan(value) else _level_of(value, levels, count)
            if level != GAP and (level == count or levels[level] != value):
                higher, earlier, lowest = levels[level : count + 1], own[:row], np.uint32(level)
                for place in range(len(higher) - 1, 0, -1):
                    higher[np.uint64(place)] = higher[np.uint64(place - 1)]
                for other in range(len(earlier)):
                    earlier[other] += earlier[other] >= lowest
                levels[level], ranks.n_levels[column] = value, count + 1
            own[row] = level
            ranks.varied[column] |= level != own[0]


@inline
def _level_of(value: float, levels: np.ndarray, count: int) -> int:
    """The first of `count` levels, after the gap's, that is not below `value`."""
    low, high = GAP + 1, count
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if levels[middle] < value else (low, middle)
    return low


def _rank_column(values: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Fill `ranks` and return the levels. `values` is overwritten."""
    levels = np.empty(len(values) + 2)
    count = _rank_whole_numbers(values, ranks, levels)
    count = count or _rank_in_order(values, _order(values), ranks, levels)
    return levels[:count].copy()


def _order(values: np.ndarray) -> np.ndarray:
    """``values.argsort()`` in a third of the time. Gaps become minus infinity.

    It sorts integers that hold a value's leading bits and then its place.
    """
    keys, mask = np.empty(len(values), np.int64), (1 << len(values).bit_length()) - 1
    _pack(values, values.view(np.int64), mask, keys)
    keys.sort()
    return keys if _unpack(keys, mask, values) else keys[values[keys].argsort(kind="stable")]


@kernel
def _pack(values: np.ndarray, bits: np.ndarray, mask: int, keys: np.ndarray) -> None:
    """`bits` is a view of `values`."""
    for place in range(len(values)):
        values[place] = -np.inf if np.isnan(values[place]) else values[place]
    for place in range(len(values)):
        keys[place] = (bits[place] ^ (bits[place] >> 63 & (1 << 63) - 1)) & ~mask | place


@kernel
def _unpack(keys: np.ndarray, mask: int, values: np.ndarray) -> bool:
    """Leave only the places, and tell whether they put `values` in order."""
    in_order = True
    for at in range(len(keys) - 1):
        if keys[at] | mask == keys[at + 1] | mask:
            in_order &= values[keys[at] & mask] <= values[keys[at + 1] & mask]
    for at in range(len(keys)):
        keys[at] &= mask
    return in_order


@kernel
def _rank_whole_numbers(values: np.ndarray, ranks: np.ndarray, levels: np.ndarray) -> int:
    """Rank without sorting, and count the levels; 0 unless the values are close whole numbers."""
    low, high = np.inf, -np.inf
    for value in values:
        if abs(value - np.floor(value)) > 0 or abs(value) > 2.0**52:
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
def _rank_in_order(values: np.ndarray, order: np.ndarray, ranks: np.ndarray, levels: Any) -> int:
    """Rank `values`, whose gaps are minus infinity, and count the levels."""
    level, last = GAP, -np.inf
    for row in order:
        level += values[row] != last
        levels[level] = last = values[row]
        ranks[row] = level
    return level + 1


def _rank_sparse(rows: Lines, width: int) -> Ranks:
    sizes, count = np.bincount(rows.places, minlength=width), len(rows.values)
    starts = np.concatenate([[0], sizes.cumsum()])
    ranks = Ranks(
        Lines(starts, np.empty(count, np.uint32), np.empty(count, np.uint32)),
        np.full(count + 2 * width, -np.inf),
        starts[:-1] + 2 * np.arange(width),
        np.ones(width, np.int64),
        sizes > 0,
        np.empty(width, np.uint32),
        Lines(rows.starts, rows.places, np.empty(count, np.uint32)),
    )
    n_rows = len(rows.starts) - 1
    owners = np.arange(n_rows, dtype=np.uint32).repeat(np.diff(rows.starts))
    _deal(rows.values, _order(rows.values.copy()), owners, starts[:-1].copy(), ranks)
    ranks.varied[(sizes == n_rows) & (ranks.n_levels == 3)] = False  # the gap, 0 and one value
    return ranks


@kernel
def _deal(
    values: np.ndarray, order: np.ndarray, owners: np.ndarray, ends: np.ndarray, ranks: Ranks
) -> None:
    """Deal sparse entries, in the `order` of their `values`, to the `ends` of their columns."""
    negative = 0
    while negative < len(order) and values[order[negative]] < 0:
        negative += 1
    for at in range(len(order) + 1):
        if at == negative:
            for column in range(len(ends)):
                ranks.zeros[column] = _rank_next(ranks, column, 0.0)
        if at < len(order):
            entry = order[at]
            column = ranks.rows.places[entry]
            level = _rank_next(ranks, column, values[entry])
            ranks.rows.values[entry] = ranks.columns.values[ends[column]] = level
            ranks.columns.places[ends[column]] = owners[entry]
            ends[column] += 1


@inline
def _rank_next(ranks: Ranks, column: int, value: float) -> int:
    """The rank of a value that is the column's highest so far."""
    first, level = ranks.first_levels[column], ranks.n_levels[column] - 1
    level += ranks.levels[first + level] != value
    ranks.levels[first + level], ranks.n_levels[column] = value, level + 1
    return level
