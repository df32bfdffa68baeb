"""Column statistics, as the weight and offset by which a metric scales raw rows.

The results are those of scikit-learn's ``StandardScaler``, ``MinMaxScaler`` and ``RobustScaler``:
a column with no spread keeps the weight 1.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from setaccio.compute.jit import inline, kernel
from setaccio.compute.threads import run, spans
from setaccio.learner import Rows

SCALES = ("standard", "minmax", "robust")

BLOCK = 1024
"""Rows are summarised so many at a time, however they came, so batches change no bit."""

_BLOCK_VALUES = 1 << 20
_LANES = 64
_LARGEST = np.finfo(np.float64).max


class Scaling(NamedTuple):
    """A value x counts as ``(x - offset) * weights``. None stands for zeros, and for ones."""

    weights: np.ndarray | None = None
    offset: np.ndarray | None = None

    def times(self, factors: np.ndarray | None) -> "Scaling":
        if factors is None:
            return self
        return Scaling(factors if self.weights is None else self.weights * factors, self.offset)


class Summary(NamedTuple):
    """Some rows' columns. The moments are in units of the range, so that nothing overflows."""

    n_rows: int
    table: np.ndarray
    """Four rows: low, high, and the mean and variance of ``(x - low) / (high - low)``."""


def summarise(rows: Rows, threads: int = 1, start: Summary | None = None) -> Summary:
    """The summary of at least one row. `start` may give that of the first few whole `BLOCK`s."""
    if not isinstance(rows, np.ndarray):
        return _summarise_sparse(rows)
    n_rows, width = rows.shape
    lanes = 4, -(-_LANES // width) * width
    done = start.n_rows if start else 0
    tables = np.empty((-(-(n_rows - done) // BLOCK), 4, width))

    def measure(blocks: slice) -> None:
        part = rows[done + blocks.start * BLOCK : done + blocks.stop * BLOCK]
        _summarise_blocks(part.reshape(-1), np.empty(lanes), tables[blocks])

    if len(tables) == 1:
        measure(slice(0, 1))
    else:
        run(measure, spans(len(tables), _BLOCK_VALUES // (BLOCK * width)), threads)
    table = (start.table if start else tables[0]).copy()
    if start or len(tables) > 1:
        _merge(table, done or BLOCK, tables[not start :], BLOCK, n_rows)
    return Summary(n_rows, table)


def merge(parts: Sequence[Summary]) -> Summary:
    """The summary of all the rows that `parts` describe."""
    table, n_rows = parts[0].table.copy(), parts[0].n_rows
    for count, more in parts[1:]:
        _merge(table, n_rows, more[None].copy(), count, n_rows + count)
        n_rows += count
    return Summary(n_rows, table)


def scaling_of(summary: Summary, scale: str, constant: float = 1.0) -> Scaling:
    """The "standard" or "minmax" scaling, in which a constant column weighs `constant`."""
    width = summary.table.shape[1]
    weights, offset = np.empty(width), np.empty(width)
    _scale(summary.table, scale == "standard", constant, weights, offset)
    return Scaling(weights, offset)


def robust_scaling(rows: Any, threads: int = 1) -> Scaling:
    """Scaling by the median and the interquartile range."""
    n_rows, width = rows.shape
    columns = np.arange(width)
    if sparse.issparse(rows):  # in the other columns every quartile is 0
        columns = columns[np.bincount(rows.indices, minlength=width) >= (n_rows - 1) // 4]
        rows = rows.tocsc()
    table = np.zeros((4, width))
    medians = np.zeros(width)

    def measure(part: slice) -> None:
        block = rows[:, columns[part]].T
        halves = np.divide(block.toarray() if sparse.issparse(block) else block, 2, dtype=float)
        low, median, high = 2 * np.quantile(halves, [0.25, 0.5, 0.75], axis=1)
        table[:2, columns[part]], medians[columns[part]] = (low, high), median

    run(measure, spans(len(columns), _BLOCK_VALUES // n_rows), threads)
    return Scaling(scaling_of(Summary(n_rows, table), "minmax").weights, medians)


def _fraction(a: np.ndarray, b: np.ndarray, high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """``(a - b) / (high - low)``, by halves lest a difference overflow; 0 with no range."""
    half_range = high / 2 - low / 2
    return (a / 2 - b / 2) / np.where(half_range > 0, half_range, np.inf)


def _summarise_sparse(rows: sparse.csr_array) -> Summary:
    n_rows, width = rows.shape
    columns, values = rows.indices, rows.data.astype(np.float64)
    zeros = n_rows - np.bincount(columns, minlength=width)
    low, high = np.where(zeros, 0.0, np.inf), np.where(zeros, 0.0, -np.inf)
    np.minimum.at(low, columns, values)
    np.maximum.at(high, columns, values)
    values = _fraction(values, low[columns], high[columns], low[columns])
    zero = _fraction(np.where(zeros, 0.0, low), low, high, low)
    mean = (np.bincount(columns, values, width) + zeros * zero) / n_rows
    squares = np.bincount(columns, (values - mean[columns]) ** 2, width)
    variance = (squares + zeros * (zero - mean) ** 2) / n_rows
    return Summary(n_rows, np.array([low, high, mean, variance]))


@inline
def _inverse(spread: float) -> float:
    return min(1 / spread, _LARGEST)


@kernel
def _merge(table: np.ndarray, n_rows: int, tables: np.ndarray, block: int, total: int) -> None:
    """Fold `tables`, of `block` rows each or what is left of `total`, into that of `n_rows`."""
    for more in tables:
        count = min(block, total - n_rows)
        n_rows += count
        share = count / n_rows
        for column in range(table.shape[1]):
            low = min(table[0, column], more[0, column])
            high = max(table[1, column], more[1, column])
            mean, variance = _moments_between(table, column, low, high)
            new_mean, new_variance = _moments_between(more, column, low, high)
            gap = new_mean - mean
            table[0, column], table[1, column], table[2, column] = low, high, mean + share * gap
            table[3, column] = (1 - share) * (variance + share * gap * gap) + share * new_variance


@inline
def _moments_between(
    table: np.ndarray, column: int, low: float, high: float
) -> tuple[float, float]:
    """A column's mean and variance in units of a wider range."""
    half_range = high / 2 - low / 2 if high / 2 > low / 2 else np.inf
    stretch = (table[1, column] / 2 - table[0, column] / 2) / half_range
    origin = (table[0, column] / 2 - low / 2) / half_range
    return origin + stretch * table[2, column], stretch * stretch * table[3, column]


@kernel
def _summarise_blocks(values: np.ndarray, lanes: np.ndarray, tables: np.ndarray) -> None:
    step = BLOCK * tables.shape[2]
    for block in range(len(tables)):
        _summarise_block(values[block * step : (block + 1) * step], lanes, tables[block])


@inline
def _summarise_block(values: np.ndarray, lanes: np.ndarray, table: np.ndarray) -> None:
    """Write the `Summary.table` of the flattened rows `values`.

    `lanes` is scratch of 4 rows, each as long as a whole number of data rows: narrow rows are
    taken several at a time, to fill the vector registers.
    """
    width, step = table.shape[1], lanes.shape[1]
    lows, highs = lanes[0], lanes[1]
    for j in range(step):
        lows[j], highs[j] = np.inf, -np.inf
    for start in range(0, len(values), step):
        block = values[start : start + step]
        for j in range(len(block)):
            value = np.float64(block[j])
            lows[j] = value if value < lows[j] else lows[j]
            highs[j] = value if value > highs[j] else highs[j]
    origins, factors, means, sums = lanes[0], lanes[1], lanes[2], lanes[3]
    for column in range(width):
        low, high = np.inf, -np.inf
        for j in range(column, step, width):
            low, high = min(low, lows[j]), max(high, highs[j])
        table[0, column], table[1, column] = low, high
        for j in range(column, step, width):
            origins[j], factors[j], means[j] = low / 2, _inverse(high / 2 - low / 2), 0.0
    for power in (1, 2):
        sums[:] = 0.0
        for start in range(0, len(values), step):
            block = values[start : start + step]
            for j in range(len(block)):
                gap = (np.float64(block[j]) / 2 - origins[j]) * factors[j] - means[j]
                sums[j] += gap if power == 1 else gap * gap
        for column in range(width):
            total = 0.0
            for j in range(column, step, width):
                total += sums[j]
            table[1 + power, column] = total / (len(values) // width)
            means[column::width] = table[2, column]


@kernel
def _scale(
    table: np.ndarray, standard: bool, constant: float, weights: np.ndarray, offset: np.ndarray
) -> None:
    """Write the `Scaling` for a `Summary.table`."""
    for column in range(len(weights)):
        low, half_range = table[0, column], table[1, column] / 2 - table[0, column] / 2
        half_spread = half_range * np.sqrt(table[3, column]) if standard else half_range
        weights[column] = _inverse(half_spread) / 2 if half_spread > 0 else constant
        offset[column] = 2 * (low / 2 + half_range * table[2, column]) if standard else low
