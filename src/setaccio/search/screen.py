"""A float32 screen of dense rows as they are stored, for Euclidean distance. Nothing is built.

Sixteen queries lie across the lanes of a vector, and each value of a row is read once for all.

Proof. Rounding a query q and a row x to float32 moves their gap in a column by at most
2⁻²⁴(2|q| + the gap) + 2⁻¹⁴⁹. The *slack* is twice the weighted norm of the part that does not grow
with the gap. The rest, and the rounding of the weights and of the sum, are a share of the distance
below (columns + 8) 2⁻²³. A sum that has overflowed proves nothing, so its row is measured.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.closure import Closure
from setaccio.compute.jit import inline, kernel, subroutine
from setaccio.search.kept import Kept, offer
from setaccio.search.metric import Metric, Rows

LANES = 16
_LEAST_QUERIES = 3
_WIDEST = 1 << 16
_TINY = 1e-37  # float32 rounds a smaller weight, or square, by more than a share of it


class _Group(NamedTuple):
    first: int  # the query in lane 0
    values: np.ndarray  # (columns, LANES) float32
    slacks: np.ndarray  # (LANES,)
    cuts: np.ndarray  # (LANES,) float32: a larger sum is beyond the limit


def screens(rows: Rows, metric: Metric, queries: int) -> bool:
    euclidean = metric.name == "minkowski" and metric.p == 2
    dense = isinstance(rows, np.ndarray) and rows.shape[1] <= _WIDEST
    return euclidean and dense and queries >= _LEAST_QUERIES


@inline
def _renew_cut(group: _Group, lane: int, limit: float) -> None:
    reach = (limit + group.slacks[lane]) * (1 + (len(group.values) + 8) * 2.0**-23)
    group.cuts[lane] = reach * reach + _TINY if limit >= 0 else -1.0


@subroutine
def _enter(group: _Group, queries: np.ndarray, weights: np.ndarray | None, kept: Kept) -> None:
    """Spare lanes repeat the last query, and let no finite sum pass."""
    for lane in range(LANES):
        query, squares = min(group.first + lane, len(queries) - 1), 0.0
        for column in range(queries.shape[1]):
            group.values[column, lane] = value = queries[query, column]
            slack = abs(value) * 2.0**-22 + 2.0**-148
            if weights is not None:
                slack *= weights[column]
            squares += slack * slack
        group.slacks[lane] = math.sqrt(squares)
        _renew_cut(group, lane, kept.limits[query] if query == group.first + lane else -1.0)


@subroutine
def _measure(group: _Group, lanes: int, row: int, measure: Closure, kept: Kept) -> None:
    lanes &= (1 << min(kept.limits.size - group.first, LANES)) - 1
    while lanes:
        lane = v.trailing_zeros(lanes)
        lanes &= lanes - 1
        offer(kept, group.first + lane, row, measure.distance(group.first + lane, row))
        _renew_cut(group, lane, kept.limits[group.first + lane])


@inline
def _add(total: Any, gaps: Any, weights: np.ndarray | None, column: int) -> Any:
    if weights is not None:
        gaps *= weights[column]
    return v.multiply_add(gaps, gaps, total)


@kernel
def _screen(
    queries: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray | None,
    span: slice,
    space: np.ndarray,
    measure: Closure,
    kept: Kept,
) -> None:
    """`space` is float32 scratch of (columns + 2, LANES)."""
    for first in range(0, len(queries), LANES):
        group = _Group(first, space[2:], space[1], space[0])
        _enter(group, queries, weights, kept)
        for start in range(span.start, span.stop, 4):
            last = span.stop - 1
            w, x = rows[start], rows[min(start + 1, last)]
            y, z = rows[min(start + 2, last)], rows[min(start + 3, last)]
            a = b = c = d = v.splat(np.float32(0), LANES)
            for at in range(w.size):
                lanes = v.load(group.values, at * LANES, LANES)
                a, b = _add(a, lanes - w[at], weights, at), _add(b, lanes - x[at], weights, at)
                c, d = _add(c, lanes - y[at], weights, at), _add(d, lanes - z[at], weights, at)
            for row, sums in ((start, a), (start + 1, b), (start + 2, c), (start + 3, d)):
                beyond = v.bits((sums > v.load(group.cuts, 0, LANES)) & (sums < np.inf))
                if beyond != (1 << LANES) - 1 and row <= last:
                    _measure(group, ~beyond, row, measure, kept)


def screen(
    queries: np.ndarray, rows: np.ndarray, metric: Metric, span: slice, measure: Closure, kept: Kept
) -> None:
    """Measure and offer the rows of `span` that the screen cannot rule out."""
    weights = None
    if metric.weights is not None:  # a smaller weight keeps the bound
        weights = np.where(metric.weights > _TINY, np.minimum(metric.weights, 1e38), 0)
        weights = weights.astype(np.float32)
    space = np.empty((rows.shape[1] + 2, LANES), np.float32)
    _screen(queries, rows, weights, span, space, measure, kept)
