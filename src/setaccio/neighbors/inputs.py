"""Arrays, frames, dicts and precomputed distances, as checked rows."""

import array
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from setaccio.compute.card import require_gpu, to_host
from setaccio.features import TableEncoder
from setaccio.features.table import is_dicts
from setaccio.learner import Learner, Rows, check_rows, check_sample_weight
from setaccio.learner.on_card import check_on_card
from setaccio.learner.rows import place_of
from setaccio.neighbors import metrics
from setaccio.neighbors.cache import Cache

_ALWAYS_DENSE = 64  # columns
_HEAVIEST = 1e100  # so that no sum of votes overflows


class RowReader(Learner):
    """An estimator that turns each kind of input into rows.

    Words, dates and gaps pass through `_table`, which is None for a model of plain numbers.
    """

    _table: TableEncoder | None
    _cache: Cache
    device: str
    effective_metric_: Any
    effective_metric_params_: dict[str, Any]
    n_features_in_: int

    def _uses_gpu(self) -> bool:
        """Whether dense rows go to the GPU. Raises if it is asked for and there is none."""
        if self.device == "cpu":
            return False
        if self.device != "cuda":  # it was set since fit
            self._validate_params()
        require_gpu()
        return metrics.suits_gpu(self.effective_metric_, self.effective_metric_params_)

    def _read_queries(self, X: Any) -> Rows:
        """Checked queries. Dicts with new keys give more columns than the model has."""
        X = X if self._uses_gpu() else to_host(X)
        if self._table is not None:
            return self._table.encode(X.toarray() if sparse.issparse(X) else X)
        return self._read_numbers(X, first=False)[0]

    def _read_numbers(
        self, X: Any, first: bool, copy: Callable[[Rows], Rows] | None = None
    ) -> tuple[Rows, list[str]]:
        """Checked rows, and the names of the columns that dicts add to the model's.

        Rows that may share memory with `X` pass through `copy`, which checks that they are finite.
        """
        if type(X) is not np.ndarray:
            if is_dicts(X):
                return read_dicts(X, {}) if first else self._read_more_dicts(X)
            if type(X) is dict:
                raise TypeError("X is one dict: pass a list of dicts, one for each row.")
        if self.effective_metric_ == "precomputed":
            matrix = check_distances(X, finite=copy is None)
            self._check_columns(X if hasattr(X, "columns") else matrix, reset=first)
            return copy(matrix) if copy else matrix, []
        try:
            if self._uses_gpu() and (rows := check_on_card(X, own=bool(copy))) is not None:
                self._check_columns(X if hasattr(X, "columns") else rows, reset=first)
                return rows, []
            gaps = self.effective_metric_ == "nan_euclidean"
            rows = self._check_rows(to_host(X), reset=first, allow_nan=gaps, finite=copy is None)
            return copy(rows) if copy else rows, []
        except ValueError as error:
            if "NaN" in str(error) or "string" in str(error):
                raise ValueError(f"{error} For words and gaps, use metric='heom'.") from None
            raise

    def _read_more_dicts(self, X: Any) -> tuple[Rows, list[str]]:
        columns, places = range(self.n_features_in_), self._cache.places
        if hasattr(self, "feature_names_in_"):
            new = slice(len(places), None)
            places.update(dict(zip(self.feature_names_in_[new], columns[new], strict=True)))
            return read_dicts(X, places)
        prefix = "x" if any(isinstance(key, str) for key in X[0]) else ""
        rows, names = read_dicts(X, {f"{prefix}{column}": column for column in columns})
        if names:
            raise ValueError(
                f"The model was trained without column names, so it has no column {names[0]!r}: "
                f"call them x0 to x{columns[-1]}, or train on named columns."
            )
        return rows, []


def read_dicts(X: Sequence[Any], places: Mapping[str, int]) -> tuple[Rows, list[str]]:
    """Rows of float64 with the columns `places`, then the new names that are returned too.

    As in River, a key that a dict lacks is 0. Wide rows that are mostly zero come out sparse.
    """
    if not all(issubclass(kind, Mapping) for kind in set(map(type, X))):
        row = next(row for row, x in enumerate(X) if not isinstance(x, Mapping))
        raise TypeError(f"Row {row} of X is not a dict, as row 0 is.")
    keys = list(chain.from_iterable(X))
    alike = keys == list(X[0]) * len(X) and len(set(map(len, X))) == 1
    new: dict[str, int] = {}
    place = {
        key: places[name] if name in places else new.setdefault(name, len(places) + len(new))
        for key in (X[0] if alike else dict.fromkeys(keys))
        for name in [str(key)]
    }
    starts = np.cumsum([0, *map(len, X)])
    given = list(chain.from_iterable(x.values() for x in X))
    values = _finite_numbers(given)
    if values is None:
        at = next(at for at, value in enumerate(given) if _finite_numbers([value]) is None)
        raise ValueError(
            f"Row {starts.searchsorted(at, 'right') - 1} of X has {given[at]!r} for {keys[at]!r}, "
            "where a finite number is needed. For words, dates and gaps, use metric='heom'."
        )
    shape = len(X), len(places) + len(new)
    if not shape[1]:
        raise ValueError("The first examples must have at least one feature.")
    if alike:
        columns = np.tile(np.fromiter(place.values(), np.intp), len(X))
    else:
        columns = np.fromiter(map(place.__getitem__, keys), np.intp, len(keys))
    if shape[1] > _ALWAYS_DENSE and 4 * len(values) < shape[0] * shape[1]:
        index = np.int32 if max(len(values), *shape) < 2**31 else np.int64
        matrix = sparse.csr_array((values, columns.astype(index), starts.astype(index)), shape)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix, list(new)
    rows = np.zeros(shape)
    rows.put(columns + np.arange(0, rows.size, shape[1]).repeat(starts[1:] - starts[:-1]), values)
    return rows, list(new)


def _finite_numbers(given: list[Any]) -> np.ndarray | None:
    try:
        values = np.array(array.array("d", given))  # which, unlike NumPy, parses no strings
    except (TypeError, ValueError, OverflowError):
        return None
    return values if np.isfinite(values).all() else None


def check_weights(weights: Any, n_rows: int, allow_all_zero: bool) -> np.ndarray | None:
    """Checked sample weights, or None if none are given."""
    if weights is None:
        return None
    weights = check_sample_weight(weights, n_rows, allow_all_zero=allow_all_zero)
    if weights.max() > _HEAVIEST:
        raise ValueError(
            f"sample_weight is over {_HEAVIEST:g} at row {weights.argmax()}. Only the weights' "
            "ratios matter, so divide them all by one number."
        )
    return weights


def check_distances(X: Any, finite: bool = True) -> Rows:
    """A precomputed matrix. In a sparse one a stored 0 is a distance, and a blank is none."""
    if sparse.issparse(X) and X.format not in ("csr", "csc", "coo", "lil"):
        raise TypeError(
            f"Sparse matrix in {X.format!r} format is not supported due to its handling of "
            "explicit zeros. Build the graph as CSR."
        )
    matrix = check_rows(X, ordered=False, finite=finite)
    values = matrix.reshape(-1) if isinstance(matrix, np.ndarray) else matrix.data
    if values.size and values.min() < 0:
        raise ValueError(
            "Negative values in data passed to precomputed distance matrix, first at "
            f"{place_of(matrix, int((values < 0).argmax()))}. Pass distances, not similarities."
        )
    if not isinstance(matrix, np.ndarray) and not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix
