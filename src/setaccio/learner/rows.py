"""Numeric input, checked once at the edge: kernels check nothing."""

import math
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from setaccio.features.table import has_only_numbers

Rows: TypeAlias = np.ndarray | sparse.csr_array


def check_rows(
    X: Any, *, allow_nan: bool = False, ordered: bool = True, finite: bool = True
) -> Rows:
    """`X` as a C-contiguous matrix, or as CSR, with at least one row and one column.

    The dtype is kept if it is boolean, integer, float32 or float64. The result may share memory
    with `X` and may be read-only; `X` is never changed. CSR comes with sorted indices, no
    duplicates and no stored zeros, unless `ordered` is false. A caller that reads every value
    anyway may pass ``finite=False``, and call `refuse_non_finite` when it meets a bad one.
    """
    if type(X) is not np.ndarray:
        X = _as_matrix(X)
    if type(X) is np.ndarray or not sparse.issparse(X):
        if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf"):
            X = check_array(X, ensure_all_finite=False, input_name="X")
        rows = np.ascontiguousarray(X, _kernel_dtype(X.dtype))
        values = rows.ravel()
    else:
        rows = _check_sparse(X, ordered)
        values = rows.data
    # Unlike `sum`, `einsum` does not warn of an overflow.
    if finite and values.dtype.kind == "f" and not math.isfinite(np.einsum("i->", values)):
        refuse_non_finite(rows, allow_nan)
    return rows


def _as_matrix(X: Any) -> Any:
    if isinstance(X, list):
        return numbers_of(X)
    if has_only_numbers(X):
        return X.to_numpy()
    if hasattr(X, "columns") and hasattr(X, "sparse"):  # pandas, with every column sparse
        return X.sparse.to_coo() if all(kind.fill_value == 0 for kind in X.dtypes) else X.to_numpy()
    return X.astype(np.float64).filled(np.nan) if np.ma.is_masked(X) else X


def numbers_of(rows: list[Any]) -> Any:
    """A list of rows as an array if they hold only numbers, and otherwise as it is."""
    try:
        array = np.asarray(rows)
    except ValueError:
        return rows
    return array if array.dtype.kind in "biuf" else rows


def place_of(rows: Rows, position: int) -> str:
    """Where the stored value number `position` lies, in words."""
    if isinstance(rows, np.ndarray):
        row, column = divmod(position, rows.shape[1])
    else:
        row, column = int(rows.indptr.searchsorted(position, "right")) - 1, rows.indices[position]
    return f"row {row}, column {column}"


@cache
def _kernel_dtype(dtype: np.dtype) -> np.dtype:
    if dtype.kind == "c":
        raise ValueError("Complex data not supported: pass real and imaginary parts as columns.")
    if dtype.kind in "biu":
        return dtype.newbyteorder("=")
    if dtype.kind not in "fO":
        raise ValueError(f"X must hold numbers, not {dtype}.")
    return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)


def refuse_non_finite(rows: Rows, allow_nan: bool = False) -> None:
    """Raise if `rows` hold infinity, or NaN where it is not allowed."""
    values = rows.ravel() if isinstance(rows, np.ndarray) else rows.data
    bad = np.isinf(values) if allow_nan else ~np.isfinite(values)
    if bad.any():
        first = int(bad.argmax())
        what = "NaN" if np.isnan(values[first]) else "infinity"
        raise ValueError(
            f"X contains {what} at {place_of(rows, first)} (counting from 0). "
            "Fill in such values, or drop their rows."
        )


def _check_sparse(X: Any, ordered: bool) -> sparse.csr_array:
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must have 2 dimensions, a row and a column; its shape is {X.shape}.")
    try:
        rows = _rebuild(X)
    except (ValueError, TypeError) as error:
        raise ValueError(f"X is a broken sparse matrix ({error}). Build it again.") from None
    rows.data = np.ascontiguousarray(rows.data, _kernel_dtype(rows.dtype))
    index = np.int32 if max(rows.nnz, *rows.shape) < 2**31 else np.int64
    rows.indices = np.ascontiguousarray(rows.indices, index)
    rows.indptr = np.ascontiguousarray(rows.indptr, index)
    if ordered and not (rows.has_canonical_format and rows.data.all()):
        rows = rows.copy()
        rows.sum_duplicates()
        rows.eliminate_zeros()
    return rows


def _rebuild(X: Any) -> sparse.csr_array:
    """New CSR over checked arrays: SciPy trusts a matrix's indices and its cached flags."""
    if X.format not in ("csr", "csc", "bsr"):
        X = X.tocoo()
        return sparse.coo_array((X.data, X.coords), shape=X.shape).tocsr()
    X = getattr(sparse, f"{X.format}_array")((X.data, X.indices, X.indptr), shape=X.shape)
    if (X.indptr[1:] < X.indptr[:-1]).any():  # SciPy skips this when the last entry is 0
        raise ValueError("indptr must not decrease")
    X.check_format(full_check=True)
    return X.tocsr()
