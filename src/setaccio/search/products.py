"""Euclidean and cosine distances from dot products, wherever those lose no digits that matter.

‖a − b‖² = a·a + b·b − 2 a·b takes a third of the arithmetic of the differences, but it cancels when
the rows are close. Such pairs are measured directly, and so are any that overflow or underflow. The
others keep 12 digits or so. For whole numbers they keep all, as the centre is made of the values.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from setaccio.compute import vector as v
from setaccio.compute.arrays import spread
from setaccio.compute.closure import Closure
from setaccio.compute.jit import inline, kernel
from setaccio.compute.matrix import dots, panels
from setaccio.compute.threads import checkpoint, scratch, spans
from setaccio.search.distances import SAFE_NORM_HIGH, SAFE_NORM_LOW
from setaccio.search.metric import Metric, Rows
from setaccio.search.sparse_pairs import Csr

_LANES = 16
_CANCELLATION = 2.0**-10
_CACHED_VALUES = 1 << 15


class _Sides(NamedTuple):
    cosine: bool
    query_squares: np.ndarray
    row_squares: np.ndarray


@inline
def _is_safe(squares: np.ndarray) -> np.ndarray:
    return (squares > SAFE_NORM_LOW) & (squares < SAFE_NORM_HIGH)


@kernel
def _finish(
    sides: _Sides, products: np.ndarray, block: slice, measure: Closure, out: np.ndarray
) -> None:
    """Write ``out[:, block]`` from `products`, which has the block's columns only."""
    for query in range(len(out)):
        aa = v.splat(sides.query_squares[query], _LANES)
        for row in range(block.start, block.stop, _LANES):
            count = min(block.stop - row, _LANES)
            ab = v.load_first(products[query], row - block.start, count, _LANES)
            bb = v.load_first(sides.row_squares, row, count, _LANES)
            if sides.cosine:
                distances = v.minimum(1 - ab / v.sqrt(aa * bb), 2.0)
                sound = (distances > _CANCELLATION) & _is_safe(aa) & _is_safe(bb)
            else:
                squares = aa + bb - 2 * ab
                distances = v.sqrt(squares)
                sound = (squares > (aa + bb) * _CANCELLATION) & _is_safe(aa + bb)
            v.store_first(out[query], row, count, distances)
            doubtful = ~v.bits(sound) & (1 << count) - 1
            while doubtful:
                other = row + v.trailing_zeros(doubtful)
                out[query, other] = measure.distance(query, other)
                doubtful &= doubtful - 1


@kernel
def _sparse_dots(queries: Csr, first: int, columns: Csr, out: np.ndarray) -> None:
    """Add to `out` the products of the queries from `first` on with the rows, given by column."""
    for query in range(len(out)):
        for at in range(queries.starts[first + query], queries.starts[first + query + 1]):
            column, value = queries.columns[at], queries.values[at]
            own = slice(columns.starts[column], columns.starts[column + 1])
            rows, values = columns.columns[own], columns.values[own]
            for entry in range(rows.size):
                out[query, np.uint64(rows[entry])] += value * values[entry]


def _squares(rows: sparse.csr_array) -> np.ndarray:
    lines = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    return np.bincount(lines, rows.data * rows.data, rows.shape[0]).astype(np.float64)


class Products:
    """Fills bands of the matrix of distances between `queries` and `rows`, stored alike."""

    @staticmethod
    def suit(rows: Rows, metric: Metric) -> bool:
        if metric.name != "cosine" and (metric.name, metric.p) != ("minkowski", 2):
            return False
        narrow = isinstance(rows, np.ndarray) or rows.shape[1] < 64 * rows.nnz
        return narrow and metric.weights is None and metric.offset is None

    @np.errstate(all="ignore")
    def __init__(self, queries: Rows, rows: Rows, metric: Metric) -> None:
        self._cosine = metric.name == "cosine"
        both: list[Any] = [rows] if queries is rows else [rows, queries]
        if isinstance(rows, np.ndarray):
            sample = np.sort(rows[spread(len(rows), 15)], axis=0)
            centre = 0 if self._cosine else sample[len(sample) // 2]
            both = [np.subtract(side, centre, dtype=np.float64, order="C") for side in both]
            squares = [np.einsum("ij,ij->i", side, side) for side in both]
            self._rows: Any = panels(both[0], np.float64)
        else:
            both = [side.astype(np.float64, copy=False) for side in both]
            squares = [_squares(side) for side in both]
            self._rows = Csr.of(both[0].tocsc())
        self._queries, self._row_squares, self._query_squares = both[-1], squares[0], squares[-1]

    def fill(self, band: slice, stop: int, measure: Closure, out: np.ndarray) -> None:
        """Write the first `stop` columns of `out`, which has the band's lines."""
        sides = _Sides(self._cosine, self._query_squares[band], self._row_squares)
        if isinstance(self._rows, Csr):
            _sparse_dots(Csr.of(self._queries), band.start, self._rows, out)
            _finish(sides, out, slice(0, stop), measure, out)
            return
        _, width, lanes = self._rows.shape
        for span in spans(-(-stop // lanes), _CACHED_VALUES // lanes // max(width, len(out))):
            checkpoint()
            block = slice(span.start * lanes, span.stop * lanes)
            products = scratch("products", (len(out), block.stop - block.start), np.float64)
            dots(self._queries[band], self._rows[span], products)
            _finish(sides, products, slice(block.start, min(block.stop, stop)), measure, out)
