"""Scale each row's columns by what has been seen so far.

Rows of unit length, or of 0 and ±1, are *in scale*, and are left alone until a row comes that is
not, or until the first few prove *crowded*: all pointing much the same way. From then on each
column has a running mean and variance. A *common* column, one that a quarter of the rows have, is
centred and scaled. Any other is only brought into range, so sparse rows stay sparse.
"""

from typing import NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.arrays import frozen
from setaccio.compute.jit import inline, kernel, methods, subroutine
from setaccio.winnow.arrays import (
    CENTRE,
    COMMON,
    COUNT,
    CROWDED,
    FACTOR,
    MEAN,
    OBSERVED,
    SCALED,
    SKETCH,
    SLOT,
    SQUARES,
    Model,
)
from setaccio.winnow.rows import RUN, DenseRows, Rows, SparseRow, make_rows, padded

Measures = tuple[float, float, bool]

PROBED = 64
"""The rows that show whether rows are crowded."""

_CROWDED = 0.2  # their mean cosine, above which the bias could not keep up without centring
_SPREAD = 0.3  # a common column's standard deviation: ten of them weigh as much as a unit row
_FAINT = 0.02  # the least typical size of any other column
_WILD = 8.0  # a row with a scaled value this large is always observed
_EAGER, _STRIDE = 256, 128  # otherwise, after so many rows, one in so many is


@methods
class SparseBatch(NamedTuple):
    """Room for scaled rows, as CSR."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    squares: np.ndarray

    @classmethod
    def empty(cls, n_rows: int, n_values: int) -> "SparseBatch":
        csr = np.zeros(n_rows + 1, np.int64), np.empty(n_values, np.uint32), np.empty(n_values)
        return cls(*csr, np.empty(n_rows, np.float32))

    def rows(self) -> Rows:
        return make_rows(self.starts, self.columns, self.values)._replace(squares=self.squares)

    def fits(self, model: Model, number: int, row: SparseRow) -> bool:
        return self.starts[number] + model.totals[COMMON] + 2 * len(row.values) <= len(self.values)

    def write(self, model: Model, number: int, row: SparseRow, _: bool) -> Measures:
        """Write the scaled row, common columns first, and `measure` it."""
        columns, values = self.columns[self.starts[number] :], self.values[self.starts[number] :]
        count = write_origin(model, columns, values)
        observed = model.totals[OBSERVED] > 0
        for place in range(len(row.values)):  # without branches: common columns come at random
            column, value = row.columns[place], row.values[place]
            scale = model.scales[np.uint64(column) * np.uint64(observed)]
            slot = np.int64(scale[SLOT])
            target = np.uint64(slot - 1 + (slot == 0) * (np.int64(count) + 1))
            columns[count], values[target] = column, (value - scale[CENTRE]) * factor(scale)
            count += np.uint64((value != 0) & (slot == 0))
        self.starts[number + 1] = self.starts[number] + np.int64(count)
        return measure(values[:count])


@methods
class DenseBatch(NamedTuple):
    """Room for scaled rows that hold every feature."""

    values: np.ndarray
    centres: np.ndarray
    factors: np.ndarray
    squares: np.ndarray

    @classmethod
    def empty(cls, n_rows: int, width: int) -> "DenseBatch":
        width = padded(width)
        return cls(
            np.empty((n_rows, width)), np.zeros(width), np.zeros(width), np.empty(n_rows, "f4")
        )

    def rows(self) -> DenseRows:
        return DenseRows(frozen(self.values), self.squares)

    def fits(self, model: Model, number: int, row: SparseRow) -> bool:
        return True

    def write(self, model: Model, number: int, row: SparseRow, rescaled: bool) -> Measures:
        values, count = self.values[number], len(row.values)
        for column in range(count if rescaled or not number else 0):
            scale = model.scales[column]
            self.centres[column], self.factors[column] = scale[CENTRE], factor(scale)
        squares = peaks = v.splat(0.0, RUN)
        for place in range(0, count, RUN):
            part = v.convert(v.load_first(row.values, place, count - place, RUN), np.float64)
            part = (part - v.load(self.centres, place, RUN)) * v.load(self.factors, place, RUN)
            v.store(values, place, part)
            squares, peaks = squares + part * part, v.maximum(peaks, v.absolute(part))
        return v.total(squares), v.largest(peaks), False


@kernel
def prepare(model: Model, rows: Rows, batch: SparseBatch | DenseBatch, learns: bool) -> int:
    """Fill `batch` with the first of `rows`, scaled, and return how many fitted."""
    totals, count = model.totals, min(len(rows.first), len(batch.squares))
    for number in range(count):
        row = rows.row(number)
        if not batch.fits(model, number, row):
            return number
        coming = min(number + 4, len(rows.first) - 1)
        for place in range(rows.first[coming], rows.last[coming] + 7, 8):
            v.prefetch(rows.values, place)
        active = totals[OBSERVED] > 0 or totals[CROWDED] > 0
        if learns and active:
            totals[SCALED] += 1
        elif learns and totals[SCALED] < PROBED:
            _probe(totals, row)
        due = totals[OBSERVED] < _EAGER or np.int64(totals[SCALED]) % _STRIDE == 0
        observed = learns and due and (active or not measure(row.values)[2])
        while True:
            if observed:
                _observe(model, row.columns, row.values)
            batch.squares[number], peak, _ = batch.write(model, number, row, observed)
            if observed or not learns or peak < _WILD:
                break
            observed = True
    return count


@kernel
def count_unscaled(model: Model, rows: Rows) -> int:
    """How many of `rows`, which are in scale, `prepare` would leave as they are. Probes them."""
    totals, number = model.totals, 0
    if totals[OBSERVED]:
        return 0
    while totals[SCALED] < PROBED and number < len(rows.first):
        _probe(totals, rows.row(number))
        number += 1
    return number if totals[CROWDED] else len(rows.first)


@subroutine
def _probe(totals: np.ndarray, row: SparseRow) -> None:
    """Add the row's direction to a count sketch. The sum's length gives the mean cosine."""
    shrink = 1 / np.sqrt(max(measure(row.values)[0], 1e-300))
    for place in range(len(row.values)):
        key = np.int64(row.columns[place]) * 0x45D9F3B & 0xFFFFFFFF
        key = (key ^ key >> 16) * 0x45D9F3B >> 24
        totals[SKETCH + (key & 127)] += row.values[place] * (shrink if key & 128 else -shrink)
    totals[SCALED] += 1
    if totals[SCALED] == PROBED:
        totals[CROWDED] = measure(totals[SKETCH:])[0] - PROBED > _CROWDED * PROBED * (PROBED - 1)
        totals[SKETCH:] = 0


@inline
def measure(values: np.ndarray) -> Measures:
    """A row's squared length, its largest size, and whether it is in scale."""
    squares = peaks = sizes = v.splat(0.0, RUN)
    for place in range(0, len(values), RUN):
        v.prefetch(values, place + 32 * RUN)  # masked loads do not set the processor's own going
        part = v.load_first(values, place, len(values) - place, RUN)
        part = v.absolute(v.convert(part, np.float64))
        squares, peaks, sizes = squares + part * part, v.maximum(peaks, part), sizes + part
    square, peak = v.total(squares), v.largest(peaks)
    return square, peak, abs(square - 1) < 1e-3 or (peak <= 1 and square == v.total(sizes))


@inline
def write_origin(model: Model, columns: np.ndarray, values: np.ndarray) -> np.uint64:
    """Write a row of zeros, scaled, and return its length."""
    count = np.uint64(model.totals[COMMON])
    for slot in range(count):
        column = columns[slot] = model.common[slot]
        values[slot] = -model.scales[column, CENTRE] * model.scales[column, FACTOR]
    return count


@inline
def factor(scale: np.ndarray) -> float:
    """What a column's values are multiplied by."""
    return scale[FACTOR] if scale[COUNT] else 1.0


@inline
def _observe(model: Model, columns: np.ndarray, values: np.ndarray) -> None:
    """Add a row to each column's count, mean and sum of squared deviations, zeros left out."""
    model.totals[OBSERVED] += 1
    for place in range(len(values)):
        scale, value = model.scales[columns[place]], values[place]
        if value:
            scale[COUNT] += 1
            surprise = value - scale[MEAN]
            scale[MEAN] += surprise / scale[COUNT]
            scale[SQUARES] += surprise * (value - scale[MEAN])
    rescale(model, columns)


@kernel
def rescale(model: Model, columns: np.ndarray) -> None:
    """Bring `columns`, and all the common ones, up to date with their statistics."""
    totals, scales, common = model.totals, model.scales, model.common
    count = np.int64(totals[COMMON])
    for column in columns:
        scale = scales[column]
        if scale[COUNT] and not scale[SLOT]:
            _bring_into_range(scale)
            if 4 * scale[COUNT] > totals[OBSERVED]:
                common[count], scale[SLOT] = column, 1
                count += 1
    kept = 0
    for column in common[:count]:
        scale = scales[column]
        share = min(1.0, scale[COUNT] / totals[OBSERVED])
        if share < 0.125:
            _bring_into_range(scale)
            continue
        variance = share * (scale[SQUARES] / scale[COUNT] + (1 - share) * scale[MEAN] ** 2)
        # Below that, a spread is rounding error.
        varies = variance > max(1e-28 * scale[MEAN] ** 2, 1e-200)
        common[kept] = column
        kept += 1
        scale[SLOT], scale[CENTRE] = kept, share * scale[MEAN]
        # A faint column that some rows lack may be a frequent word, which idf made so on purpose.
        spread = np.sqrt(variance)
        wanted = _SPREAD if share > 0.98 else min(max(spread, _FAINT), _SPREAD)
        scale[FACTOR] = wanted / spread if varies else 0.0
    totals[COMMON] = kept


@inline
def _bring_into_range(scale: np.ndarray) -> None:
    size = max(np.sqrt(scale[SQUARES] / scale[COUNT] + scale[MEAN] ** 2), 1e-100)
    scale[FACTOR], scale[CENTRE], scale[SLOT] = min(max(size, _FAINT), 1.0) / size, 0, 0
