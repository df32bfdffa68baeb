"""Make rows ready to learn: scale their columns by what has been seen so far, and weigh them.

Rows of unit length, or of 0 and ±1, are in scale already and teach nothing here. From the others
each column gets a running mean and variance. A *common* column, one that most rows have, is then
standardised; any other is only brought into range, so sparse rows stay sparse.
"""

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.jit import inline, kernel, subroutine
from setaccio.winnow.arrays import (
    CENTRE,
    CLASS_TOTAL,
    CLASS_WEIGHT,
    CLASSES,
    COMMON,
    COUNT,
    FACTOR,
    LANES,
    MEAN,
    OBSERVED,
    ROWS,
    SLOT,
    SQUARES,
    WEIGHT,
    Batch,
    Model,
    Rows,
    Targets,
)

BALANCED = -1.0
"""The class weight that stands for ``class_weight="balanced"``."""

_SPREAD = 0.3  # a common column's standard deviation: ten of them weigh as much as a unit row
_FAINT = 0.05  # the least typical size of any other column
_WILD = 8.0  # a row with a scaled value this large is always observed
_EAGER, _STRIDE = 512, 16  # otherwise, after so many rows, one in so many is


@kernel
def prepare(model: Model, rows: Rows, targets: Targets, batch: Batch, learns: bool) -> int:
    """Fill `batch` with the first of `rows`, and return how many fitted."""
    totals, size = model.totals, 0
    for row in range(min(len(rows.first), len(batch.squares))):
        columns, values = rows.row(row)
        if size + totals[COMMON] + 2 * len(values) > len(batch.values):
            return row
        out_columns, out_values = batch.columns[size:], batch.values[size:]
        due = totals[OBSERVED] < _EAGER or np.int64(totals[ROWS]) % _STRIDE == 0
        observed = learns and due and not _in_scale(values)
        while True:
            if observed:
                _observe(model, columns, values)
            count = _scale(model, columns, values, out_columns, out_values)
            squares, peak, _ = _measure(out_values[:count])
            if observed or not learns or peak < _WILD:
                break
            observed = True
        size += count
        batch.starts[row + 1], batch.squares[row] = size, squares
        if learns:
            batch.weights[row] = _weigh(model, targets, row)
    return min(len(rows.first), len(batch.squares))


@subroutine
def _measure(values: np.ndarray) -> tuple[float, float, float]:
    """The sum of squares, the largest size, and the sum of sizes."""
    squares = peaks = sizes = v.splat(0.0, 8)
    for place in range(0, len(values), 8):
        part = v.load_first(values, place, len(values) - place, 8)
        part = v.absolute(v.convert(part, np.float64))
        squares, peaks, sizes = squares + part * part, v.maximum(peaks, part), sizes + part
    return v.total(squares), v.largest(peaks), v.total(sizes)


@inline
def _in_scale(values: np.ndarray) -> bool:
    squares, peak, sizes = _measure(values)
    return abs(squares - 1) < 1e-3 or (peak <= 1 and squares == sizes)


@subroutine
def _scale(
    model: Model,
    columns: np.ndarray,
    values: np.ndarray,
    out_columns: np.ndarray,
    out_values: np.ndarray,
) -> int:
    """Write the scaled row, common columns first, and return its length."""
    if not model.totals[OBSERVED]:
        for place in range(len(values)):
            out_columns[place], out_values[place] = columns[place], values[place]
        return len(values)
    scales, count = model.scales, np.uint64(model.totals[COMMON])
    for slot in range(count):
        column = out_columns[slot] = model.common[slot]
        out_values[slot] = -scales[column, CENTRE] * scales[column, FACTOR]
    for place in range(len(values)):
        column, value = columns[place], values[place]
        scale = scales[column]
        if scale[SLOT]:
            out_values[np.uint64(np.int64(scale[SLOT]) - 1)] = (value - scale[CENTRE]) * scale[
                FACTOR
            ]
        else:
            out_columns[count], out_values[count] = column, value * factor(scale)
            count += np.uint64(value != 0)
    return np.int64(count)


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
            if 2 * scale[COUNT] > totals[OBSERVED]:
                common[count], scale[SLOT] = column, 1
                count += 1
    kept = 0
    for column in common[:count]:
        scale = scales[column]
        share = min(1.0, scale[COUNT] / totals[OBSERVED])
        if share < 0.25:
            _bring_into_range(scale)
            continue
        variance = share * (scale[SQUARES] / scale[COUNT] + (1 - share) * scale[MEAN] ** 2)
        # Below that, a spread is rounding error.
        varies = variance > max(1e-28 * scale[MEAN] ** 2, 1e-200)
        common[kept] = column
        kept += 1
        scale[SLOT], scale[CENTRE] = kept, share * scale[MEAN]
        scale[FACTOR] = _SPREAD / np.sqrt(variance) if varies else 0.0
    totals[COMMON] = kept


@inline
def _bring_into_range(scale: np.ndarray) -> None:
    size = max(np.sqrt(scale[SQUARES] / scale[COUNT] + scale[MEAN] ** 2), 1e-100)
    scale[FACTOR], scale[CENTRE], scale[SLOT] = min(max(size, _FAINT), 1.0) / size, 0, 0


@inline
def _weigh(model: Model, targets: Targets, row: int) -> float:
    """A row's sample weight over the mean so far, times the mean weight of its classes."""
    totals, weight, own = model.totals, targets.weights[row], 0.0
    totals[ROWS] += 1
    totals[WEIGHT] += weight
    lanes = targets.lanes[targets.first[row] : targets.last[row]]
    for lane in lanes:
        tally = model.tallies[lane // LANES, :, lane % LANES]
        totals[CLASSES] += tally[CLASS_TOTAL] == 0
        tally[CLASS_TOTAL] += weight / len(lanes)
        fair = totals[WEIGHT] / totals[CLASSES] / tally[CLASS_TOTAL]
        own += fair if tally[CLASS_WEIGHT] == BALANCED else tally[CLASS_WEIGHT]
    return weight / totals[WEIGHT] * totals[ROWS] * (own / len(lanes) if len(lanes) else 1.0)
