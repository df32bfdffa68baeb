"""Exact distances between queries and stored rows: a storage joined to a formula.

All engines decide by this one compiled function, so the choice of engine never changes a bit of an
answer. The lanes are fixed, so the processor does not either.
"""

from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from setaccio.compute import vector as v
from setaccio.compute.closure import Closure, closure
from setaccio.compute.jit import methods
from setaccio.search.distances import formula
from setaccio.search.metric import Metric, Rows

LANES = 16


@methods
class DensePair(NamedTuple):
    a: np.ndarray
    b: np.ndarray
    weights: np.ndarray
    offset: np.ndarray

    def fold(self, tally: Any) -> Any:
        state = tally.start(v.splat(0.0, LANES))
        whole = self.a.size - self.a.size % LANES
        for at in range(0, whole, LANES):
            state = self.take(tally, state, at, LANES)
        if whole < self.a.size:
            state = self.take(tally, state, whole, self.a.size - whole)
        return tally.end(state)

    def take(self, tally: Any, state: Any, at: int, count: int) -> Any:
        a = v.convert(v.load_first(self.a, at, count, LANES), np.float64)
        b = v.convert(v.load_first(self.b, at, count, LANES), np.float64)
        w = v.splat(1.0, LANES)
        if self.weights.size:
            w = v.load_first(self.weights, at, count, LANES)
        if self.offset.size:
            offset = v.load_first(self.offset, at, count, LANES)
            a, b = a - offset, b - offset
        return tally.add(state, a, b, w)


@methods
class SparsePair(NamedTuple):
    a_columns: np.ndarray
    a: np.ndarray
    b_columns: np.ndarray
    b: np.ndarray
    weights: np.ndarray
    offset: np.ndarray

    def fold(self, tally: Any) -> Any:
        state = tally.start(v.splat(0.0, 1))
        i = j = 0
        column = -1
        while i < self.a.size and j < self.b.size and not self.offset.size:  # without a branch
            next_a, next_b = self.a_columns[i], self.b_columns[j]
            a, b = (
                np.float64(self.a[i]) * (next_a <= next_b),
                np.float64(self.b[j]) * (next_b <= next_a),
            )
            w = self.weights[min(next_a, next_b)] if self.weights.size else 1.0
            state = tally.add(state, v.splat(a, 1), v.splat(b, 1), v.splat(w, 1))
            i += next_a <= next_b
            j += next_b <= next_a
        while i < self.a.size or j < self.b.size or column + 1 < self.offset.size:
            next_a = self.a_columns[i] if i < self.a.size else 1 << 62
            next_b = self.b_columns[j] if j < self.b.size else 1 << 62
            column = column + 1 if self.offset.size else min(next_a, next_b)
            offset = self.offset[column] if self.offset.size else 0.0
            a = np.float64(self.a[i]) if next_a == column else 0.0
            b = np.float64(self.b[j]) if next_b == column else 0.0
            w = self.weights[column] if self.weights.size else 1.0
            state = tally.add(state, v.splat(a - offset, 1), v.splat(b - offset, 1), v.splat(w, 1))
            i += next_a == column
            j += next_b == column
        return tally.end(state)


@methods
class DensePairs(NamedTuple):
    formula: Any
    queries: np.ndarray
    rows: np.ndarray
    weights: np.ndarray
    offset: np.ndarray

    def distance(self, query: int, row: int) -> float:
        pair = DensePair(self.queries[query], self.rows[row], self.weights, self.offset)
        return self.formula.between(pair)


class Csr(NamedTuple):
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray


@methods
class SparsePairs(NamedTuple):
    formula: Any
    queries: Csr
    rows: Csr
    weights: np.ndarray
    offset: np.ndarray

    def distance(self, query: int, row: int) -> float:
        q, x = self.queries, self.rows
        a, b = slice(q.starts[query], q.starts[query + 1]), slice(x.starts[row], x.starts[row + 1])
        pair = SparsePair(
            q.columns[a], q.values[a], x.columns[b], x.values[b], self.weights, self.offset
        )
        return self.formula.between(pair)


def native(values: np.ndarray) -> np.ndarray:
    """`values` as kernels can read them; not copied if they already can."""
    if values.dtype == np.bool_:
        values = values.view(np.uint8)
    dtype = values.dtype.newbyteorder("=")
    if dtype.kind == "f":
        dtype = np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return np.ascontiguousarray(values, dtype)


def stored(rows: Rows) -> Rows:
    """`rows` as kernels can read them."""
    if isinstance(rows, np.ndarray):
        return native(rows)
    arrays = native(rows.data), native(rows.indices), native(rows.indptr)
    return sparse.csr_array(arrays, shape=rows.shape)


def like(rows: Rows, queries: Rows) -> Rows:
    """A batch of `queries` in float64, in the same storage as `rows`."""
    if isinstance(rows, np.ndarray):
        dense = queries if isinstance(queries, np.ndarray) else queries.toarray()
        return np.array(dense, np.float64, order="C")
    if isinstance(queries, np.ndarray):
        queries = native(queries)
    return sparse.csr_array(queries, dtype=np.float64, copy=True)


def csr(rows: Any) -> Csr:
    return Csr(rows.indptr, rows.indices, rows.data)


def pairs(queries: Rows, rows: Rows, metric: Metric) -> DensePairs | SparsePairs:
    """What has ``distance(query, row)`` in a kernel, for `stored` rows and queries `like` them."""
    width = rows.shape[1]
    if queries.shape[1] != width:
        raise ValueError(f"the queries have {queries.shape[1]} columns, and the rows {width}")
    if isinstance(rows, np.ndarray):
        return DensePairs(formula(metric, width), queries, rows, *metric.scaling(width))
    return SparsePairs(formula(metric, width), csr(queries), csr(rows), *metric.scaling(width))


def measuring(queries: Rows, rows: Rows, metric: Metric) -> AbstractContextManager[Closure]:
    """`pairs`, behind the one type that engines are compiled for."""
    return closure(pairs(queries, rows, metric))
