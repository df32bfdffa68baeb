"""Exact distances between queries and stored rows: a storage joined to a formula.

All engines decide by this one compiled function, so the choice of engine never changes a bit of an
answer.
"""

import copy
from typing import Any

import numpy as np
from scipy import sparse

from setaccio.compute.closure import Bound
from setaccio.compute.nonzeros import as_csr
from setaccio.compute.threads import scratch
from setaccio.search.dense_pairs import DensePairs, Plain, Weighted
from setaccio.search.distances import formula
from setaccio.search.metric import Metric, Rows
from setaccio.search.sparse_pairs import OffsetPairs, SparsePairs, sparse_pairs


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
    return _remade(rows, native(rows.data), native(rows.indices), native(rows.indptr))


def _remade(rows: Any, *arrays: np.ndarray) -> sparse.csr_array:
    """CSR of the same shape. SciPy's constructor would check it all again."""
    rows = copy.copy(rows) if isinstance(rows, sparse.csr_array) else sparse.csr_array(rows)
    rows.data, rows.indices, rows.indptr = arrays
    return rows


def like(rows: Rows, queries: Rows) -> Rows:
    """A batch of `queries` in float64, in the same storage as `rows`. It may be `scratch`."""
    if (width := rows.shape[1]) != queries.shape[1]:
        raise ValueError(f"the queries have {queries.shape[1]} columns, and the rows {width}")
    if isinstance(rows, np.ndarray):
        dense = queries if isinstance(queries, np.ndarray) else queries.toarray()
        batch = scratch("queries", dense.shape, np.float64)
        batch[:] = dense
        return batch
    batch = as_csr(native(queries) if isinstance(queries, np.ndarray) else queries)
    index = np.int32 if max(batch.nnz, *batch.shape) < 1 << 31 else np.int64
    arrays = batch.data.astype(np.float64), batch.indices.astype(index), batch.indptr.astype(index)
    return _remade(batch, *arrays)


def pairs(queries: Rows, rows: Rows, metric: Metric) -> DensePairs | SparsePairs | OffsetPairs:
    """What has ``distance(query, row)`` in a kernel, for `stored` rows and queries `like` them."""
    width = rows.shape[1]
    if isinstance(rows, np.ndarray):
        plain = metric.weights is None and metric.offset is None
        scaling = Plain() if plain else Weighted(*metric.scaling(width))
        return DensePairs(formula(metric, width), queries, rows, scaling)
    return sparse_pairs(formula(metric, width), queries, rows, *metric.scaling(width))


def measuring(queries: Rows, rows: Rows, metric: Metric) -> Bound:
    """`pairs`, behind the one type that engines are compiled for."""
    return Bound(pairs(queries, rows, metric))
