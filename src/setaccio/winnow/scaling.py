"""Scale each row's columns by what has been seen so far.

Rows of unit length, or of 0 and ±1, are *in scale*, and are left alone until a row comes that is
not, or until the first few prove *crowded*: all pointing much the same way. From then on each
column has a running mean and variance. A *common* column, one that a quarter of the rows have, is
centred and scaled. Any other is only brought into range, so sparse rows stay sparse.
"""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.arrays import frozen
from setaccio.compute.jit import inline, kernel, methods, subroutine
from setaccio.winnow.rows import Row, Rows

PROBED = 64
"""The rows that show whether rows are crowded."""

RUN = 8
"""The values that are taken together. Arrays by column have this many to spare."""

_CROWDED = 0.2  # the mean cosine above which the bias could not keep up without centring
_SPREAD = 0.3  # a common column's standard deviation: ten of them weigh as much as a unit row
_FAINT = 0.02  # the least typical size of any other column
_WILD = 8.0  # a row with a scaled value this large is always observed
_EAGER, _STRIDE = 256, 128  # otherwise, after so many rows, one in so many is


class Scales(NamedTuple):
    """By column. A value x meets its weight as (x - centre) * factor."""

    centre: np.ndarray
    factor: np.ndarray
    nonzeros: np.ndarray  # how many observed values were not 0
    mean: np.ndarray  # of those
    deviations: np.ndarray  # the sum of their squares
    is_common: np.ndarray
    common: np.ndarray  # lists the common columns, as many as ``totals.common`` says

    @classmethod
    def blank(cls, room: int) -> "Scales":
        centre, *statistics = np.zeros((4, room))
        common = np.zeros(room, bool), np.empty(room, np.uint32)
        return cls(centre, np.ones(room), *statistics, *common)  # type: ignore[call-arg]


@methods
class Scaler(NamedTuple):
    """Writes `rows` into `scaled`. A sparse row gains, at its end, the common columns it lacks."""

    rows: Rows
    scaled: Rows
    scales: Scales
    totals: Any
    held: np.ndarray  # scratch, by column

    @classmethod
    def of(
        cls, rows: Rows, scales: Scales, totals: Any, count: int, room: int, dense: bool
    ) -> "Scaler":
        """With `room` for the values of `count` rows, which if `dense` have every column."""
        starts, values = np.zeros(count + 1, np.int64), np.empty(room + RUN)
        columns = np.array(rows.columns) if dense else np.empty(len(values), np.uint32)
        squares = np.empty(count, np.float32)
        scaled = Rows(starts[:-1], starts[1:], columns, values, squares, dense, True)
        return cls(rows, scaled, scales, totals, np.empty(len(scales.factor), bool))

    def result(self) -> Rows:
        columns, values = frozen(self.scaled.columns), frozen(self.scaled.values)
        return self.scaled._replace(columns=columns, values=values)

    def write(self, row: Row, number: int) -> None:
        """Write `row` as the scaled row `number`, just after the one before."""
        centre, factor, start = self.scales.centre, self.scales.factor, self.scaled.first[number]
        values, count = self.scaled.values[start:], np.uint64(len(row.values))
        if self.scaled.dense:
            squares, whole = v.splat(0.0, RUN), len(row.values) // RUN * RUN
            for place in range(0, whole, RUN):
                squares += self.write_run(v.load(row.values, place, RUN), place, values)
            squares += self.write_run(_run_at(row.values, whole), whole, values)
            square = v.total(squares)
        else:
            columns, common = self.scaled.columns[start:], self.scales.common[: self.totals.common]
            for column in common:
                self.held[column] = False
            for place in range(len(row.values)):
                column = columns[place] = row.columns[place]
                values[place] = (row.values[place] - centre[column]) * factor[column]
                self.held[column] = True
            for column in common:  # without a branch: common columns come at random
                columns[count], values[count] = column, -centre[column] * factor[column]
                count += np.uint64(not self.held[column])
            square = squared_length(values[:count])
        self.scaled.last[number], self.scaled.squares[number] = start + np.int64(count), square

    def write_run(self, x: Any, place: int, values: np.ndarray) -> Any:
        """Scale and write part of a dense row, and return its squares."""
        x = v.convert(x, np.float64) - v.load(self.scales.centre, place, RUN)
        x *= v.load(self.scales.factor, place, RUN)
        v.store(values, place, x)
        return x * x

    def learn(self, source: int, number: int) -> None:
        """Learn from the row `source`, and then `write` it as `number`."""
        rows, totals, row = self.rows, self.totals, self.rows.row(source)
        _prefetch(rows, min(source + 3, len(rows.first) - 1))
        scaling = totals.observed > 0 or totals.crowded
        if scaling:
            totals.scaled += 1
        elif totals.scaled < PROBED:
            _probe(totals, row)
        due = totals.observed < _EAGER or totals.scaled % _STRIDE == 0
        observed = due and (scaling or not is_in_scale(row.values, squared_length(row.values)))
        while True:
            if observed:
                _observe(self.scales, totals, row)
            self.write(row, number)
            if observed or not _is_wild(self.scaled.row(number)):
                break
            observed = True


@methods
class Learning(NamedTuple):
    """Gives each row scaled, having learned from it. Ask for them once each, in order."""

    scaler: Scaler

    def row(self, number: int) -> Row:
        self.scaler.learn(number, 0)
        return self.scaler.scaled.row(0)


@kernel
def learn_scales(scaler: Scaler) -> int:
    """Learn from the first rows, and write each as it is then scaled. Returns how many fitted."""
    rows, scaled, _, totals, _ = scaler
    for number in range(len(scaled.first)):
        needed = len(rows.row(number).values) + totals.common * (not scaled.dense)
        if scaled.first[number] + needed + RUN > len(scaled.values):
            return number
        scaler.learn(number, number)
    return len(scaled.first)


@kernel
def write_all(scaler: Scaler) -> None:
    for number in range(len(scaler.scaled.first)):
        scaler.write(scaler.rows.row(number), number)


@kernel
def count_unscaled(totals: Any, rows: Rows) -> int:
    """How many of `rows`, which are in scale, `learn_scales` would leave alone. Probes them."""
    number = 0
    if totals.observed:
        return 0
    while totals.scaled < PROBED and number < len(rows.first):
        _probe(totals, rows.row(number))
        number += 1
    return number if totals.crowded else len(rows.first)


@kernel
def rescale(scales: Scales, totals: Any, columns: np.ndarray) -> None:
    """Bring `columns`, and all the common ones, up to date with their statistics."""
    for column in columns:
        if scales.nonzeros[column] and not scales.is_common[column]:
            _bring_into_range(scales, column)
            if 4 * scales.nonzeros[column] > totals.observed:
                scales.common[totals.common], scales.is_common[column] = column, True
                totals.common += 1
    candidates, totals.common = scales.common[: totals.common], 0
    for column in candidates:
        count, mean = scales.nonzeros[column], scales.mean[column]
        share = min(1.0, count / totals.observed)
        if share < 0.125:
            _bring_into_range(scales, column)
            continue
        scales.common[totals.common], scales.centre[column] = column, share * mean
        totals.common += 1
        spread = np.sqrt(share * (scales.deviations[column] / count + (1 - share) * mean**2))
        # A faint column that some rows lack may be a frequent word, which idf made so on purpose.
        wanted = _SPREAD if share > 0.98 else min(max(spread, _FAINT), _SPREAD)
        varies = spread > max(1e-14 * abs(mean), 1e-100)  # less is rounding error
        scales.factor[column] = wanted / spread if varies else 0.0


@inline
def _bring_into_range(scales: Scales, column: int) -> None:
    square = scales.deviations[column] / scales.nonzeros[column] + scales.mean[column] ** 2
    size = max(np.sqrt(square), 1e-100)
    scales.factor[column] = min(max(size, _FAINT), 1.0) / size
    scales.centre[column], scales.is_common[column] = 0, False


@subroutine
def _observe(scales: Scales, totals: Any, row: Row) -> None:
    """Add a row to its columns' statistics (Welford's method)."""
    totals.observed += 1
    for place in range(len(row.values)):
        column, value = row.columns[place], row.values[place]
        if value:
            scales.nonzeros[column] += 1
            surprise = value - scales.mean[column]
            scales.mean[column] += surprise / scales.nonzeros[column]
            scales.deviations[column] += surprise * (value - scales.mean[column])
    rescale(scales, totals, row.columns)


@subroutine
def _probe(totals: Any, row: Row) -> None:
    """Add the row's direction to a count sketch. The sum's length gives the mean cosine."""
    shrink = 1 / np.sqrt(max(squared_length(row.values), 1e-300))
    for place in range(len(row.values)):
        key = np.int64(row.columns[place]) * 0x45D9F3B & 0xFFFFFFFF
        key = (key ^ key >> 16) * 0x45D9F3B >> 24
        totals.sketch[key & 127] += row.values[place] * (shrink if key & 128 else -shrink)
    totals.scaled += 1
    if totals.scaled == PROBED:
        totals.crowded = squared_length(totals.sketch) - PROBED > _CROWDED * PROBED * (PROBED - 1)
        for place in range(len(totals.sketch)):
            totals.sketch[place] = 0


@inline
def is_in_scale(values: np.ndarray, square: float) -> bool:
    if abs(square - 1) < 1e-3:
        return True
    signs = True
    for place in range(len(values)):
        signs &= (values[place] == 0) | (abs(values[place]) == 1)
    return signs


@inline
def squared_length(values: np.ndarray) -> float:
    even = odd = v.splat(0.0, RUN)
    whole = len(values) // (2 * RUN) * (2 * RUN)
    for place in range(0, whole, 2 * RUN):
        v.prefetch(values, place + 64 * RUN)
        a = v.convert(v.load(values, place, RUN), np.float64)
        b = v.convert(v.load(values, place + RUN, RUN), np.float64)
        even, odd = v.multiply_add(a, a, even), v.multiply_add(b, b, odd)
    a, b = _run_at(values, whole), _run_at(values, whole + RUN)
    return v.total(v.multiply_add(a, a, even) + v.multiply_add(b, b, odd))


@inline
def _is_wild(row: Row) -> bool:
    peaks = v.splat(0.0, RUN)
    for place in range(0, len(row.values) if row.square >= _WILD**2 else 0, RUN):
        peaks = v.maximum(peaks, v.absolute(_run_at(row.values, place)))
    return v.bits(peaks >= _WILD) != 0


@inline
def _run_at(values: np.ndarray, place: int) -> Any:
    return v.convert(v.load_first(values, place, len(values) - place, RUN), np.float64)


@inline
def _prefetch(rows: Rows, number: int) -> None:
    """Shuffled rows lie anywhere."""
    for place in range(rows.first[number], rows.last[number] + RUN - 1, RUN):
        v.prefetch(rows.values, place)
    for place in range(rows.first[number], 0 if rows.dense else rows.last[number] + 15, 16):
        v.prefetch(rows.columns, place)
