"""What all neighbour estimators share on the way in: parameters, learning, forgetting, saving."""

import copy
import warnings
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse

from setaccio.compute.card import obstacle, on_card, to_host
from setaccio.compute.threads import thread_count
from setaccio.features import TableEncoder, is_mixed
from setaccio.features.table import is_dicts
from setaccio.learner import Rows, all_or_nothing, check_rows
from setaccio.learner.copying import checked_copy, compact_copy
from setaccio.learner.rows import numbers_of
from setaccio.learner.store import Store, check_ids
from setaccio.neighbors import metrics, parameters
from setaccio.neighbors.cache import Cache
from setaccio.neighbors.inputs import RowReader, check_distances, check_weights
from setaccio.storable import require


class Batch(NamedTuple):
    """Checked examples, as `Store.add` takes them."""

    rows: Rows
    targets: np.ndarray
    weights: np.ndarray | None
    ids: np.ndarray | None


class Memory(RowReader):
    """An estimator that keeps its rows."""

    _rules: ClassVar[dict[str, parameters.Rule]] = parameters.SEARCHING
    _store: Store
    feature_weights_: np.ndarray | None

    @property
    def n_samples_fit_(self) -> int:
        """The number of rows held."""
        return len(self._store)

    @property
    def ids_(self) -> np.ndarray:
        """The id of each row held, by row number."""
        return self._store.ids

    @property
    def encoder_(self) -> TableEncoder | None:
        """What turns words, dates and gaps into rows; None for a model of plain numbers."""
        return self._table

    @property
    def named_feature_weights_(self) -> dict[str, float]:
        """`feature_weights_` by column name."""
        width = self.n_features_in_
        names = getattr(self, "feature_names_in_", [f"x{column}" for column in range(width)])
        weights = np.ones(width) if self.feature_weights_ is None else self.feature_weights_
        return dict(zip(names, weights.tolist(), strict=True))

    @all_or_nothing
    def forget(self, ids: Any) -> Self:
        """Remove for good every row that has one of `ids` (or the one id).

        An id that no row has is an error, and then nothing is removed.
        """
        self._require_fitted()
        self._refuse_precomputed("forget")
        self._store, self._cache = self._store.snapshot(), Cache()
        self._forget(ids)
        return self

    @all_or_nothing
    def widen(self, n_features: int) -> Self:
        """Add columns that are 0 in every stored row, as when a vocabulary has grown."""
        self._require_fitted()
        self._refuse_precomputed("widen")
        kinds = set() if self._table is None else set(self._table.kinds)
        if kinds - {"number", "empty"} or hasattr(self, "feature_names_in_"):
            raise ValueError("Only a model of unnamed numeric columns can be widened.")
        if n_features < self.n_features_in_:
            raise ValueError(f"The model has {self.n_features_in_} columns, over {n_features}.")
        if n_features > self.n_features_in_:
            self._store, self._cache = self._store.snapshot(), Cache()
            self._widen(n_features)
            if self._table is not None:
                self._table = TableEncoder()
                self._table.learn(self._store.rows)
        return self

    @all_or_nothing
    def _learn(self, X: Any, y: Any, weights: Any, ids: Any, *, reset: bool, **extra: Any) -> Self:
        """``fit`` if `reset`, and else ``partial_fit``."""
        first = reset or not self.__sklearn_is_fitted__()
        if first:
            X = _rows_of(X)
            self._begin(X)
        else:
            self._refuse_precomputed("partial_fit")
        own = first and self.window is None
        batch = self._admit(X, y, weights, ids, first, own, **extra)
        self._add(batch, own)
        self.n_samples_seen_ += len(batch.targets)
        if first:
            self._finish(batch)
        return self

    def _validate_params(self) -> None:
        parameters.check_parameters(self, self._rules)

    def _begin(self, X: Any) -> None:
        self._validate_params()
        self._unlearn()
        if self.p is not None and self.metric == "minkowski" and "p" in (self.metric_params or ()):
            warnings.warn("The p in metric_params overrides p.", SyntaxWarning, stacklevel=5)
        metric, params = metrics.effective(self.metric, self.p, self.metric_params)
        if metric in metrics.MINKOWSKI and (self.scale == "rank" or is_mixed(X)):
            if params.get("w") is not None:
                raise ValueError("On a table, give the columns' weights as feature_weights.")
            metric, params = "heom", {"p": metrics.exponent(metric, params)}
        if self.scale == "rank" and metric not in metrics.MIXED:
            raise ValueError(f"scale='rank' does not work with metric={self.metric!r}.")
        self.effective_metric_, self.effective_metric_params_ = metric, params
        for name in ("scale", "feature_weights", "window") if metric == "precomputed" else ():
            if getattr(self, name) is not None:
                self._refuse_precomputed(name)
        self._table = TableEncoder() if metric in metrics.MIXED else None
        self._cache, self.feature_weights_, self.n_samples_seen_ = Cache(), None, 0

    def _finish(self, batch: Batch) -> None:
        """End the first call, when its rows are stored."""
        count, width = batch.rows.shape
        if self.effective_metric_ == "precomputed" and count != width:
            raise ValueError(f"Precomputed matrix must be square. Input is {count}x{width}.")
        if self.feature_weights is not None and not isinstance(self.feature_weights, str):
            given = self.feature_weights
            self.feature_weights_ = metrics.check_column_weights(given, width, "feature_weights")
        metrics.check_params(self.effective_metric_, self.effective_metric_params_, width)

    def _admit(
        self, X: Any, y: Any, weights: Any, ids: Any, first: bool, own: bool = False, **extra: Any
    ) -> Batch:
        """Check examples, and make room for their columns and classes in a new snapshot.

        With `own`, the batch shares no memory with the arguments.
        """
        X = X if self._uses_gpu() else to_host(X)
        y, weights, ids = map(to_host, (y, weights, ids))
        if not first:
            self._store, self._cache.stream = self._store.snapshot(), None
        if self._table is None:
            rows, names = self._read_numbers(X, first, self._own_copy if own else None)
            count = rows.shape[0]
        else:
            X = X.toarray() if sparse.issparse(X) else X
            count = len(X) if hasattr(X, "__len__") else len(np.atleast_1d(np.asarray(X)))
        targets = self._encode_targets(y, count, first, **extra)
        weights = check_weights(weights, count, allow_all_zero=not first)
        ids = None if ids is None else check_ids(ids, count)
        if self._table is not None:  # last, for it learns in place
            rows = self._table.learn(X)
            known = len(getattr(self, "feature_names_in_", ()))
            names = self._table.names[known:] if self._table.named else []
        if names:
            known_names = getattr(self, "feature_names_in_", [])
            self.feature_names_in_ = np.concatenate([known_names, np.array(names, dtype=object)])
        if first:
            self._store, self.n_features_in_ = Store(rows, targets), rows.shape[1]
        elif rows.shape[1] > self.n_features_in_:
            self._widen(rows.shape[1], 0 if self._table is None else np.nan, sparse.issparse(rows))
        return Batch(rows, targets, weights, ids)

    def _own_copy(self, rows: Rows) -> Rows:
        if (smaller := self._compacted(rows)) is not rows:
            return smaller
        gaps = self.effective_metric_ == "nan_euclidean"
        return checked_copy(rows, self._threads_for(rows), gaps)

    def _compacted(self, rows: Rows) -> Rows:
        """`rows`, or a smaller copy that gives the same answers and has only finite values."""
        metric = self.effective_metric_
        if self._table is not None or metric == "precomputed":
            return rows
        # Whole counts add up alike in any order, so sparse storage changes no bit of them.
        counts = metric in metrics.COUNTING and self.feature_weights is None
        sparsely = counts and not self.effective_metric_params_
        smaller = compact_copy(rows, self._threads_for(rows), sparsely)
        return rows if smaller is None else smaller

    def _threads_for(self, rows: Rows) -> int:
        """How many threads a pass over `rows` repays."""
        return thread_count(self.n_jobs) if not on_card(rows) and rows.size > 1 << 19 else 1

    def _add(self, batch: Batch, own: bool = False) -> None:
        if self.window is not None and not (type(self.window) is int and self.window > 0):
            self._validate_params()  # it may have been set since fit
        lineage = self._store.lineage
        self._store.add(*batch, self.window, self._threads_for(batch.rows), own, self._uses_gpu())
        if self._store.lineage is not lineage:
            self._cache.search = None
        self._bound_words()

    def _bound_words(self) -> None:
        """Keep a window's table from holding ever more words of rows that have left."""
        if self.window and self._table is not None:
            words = sum(map(len, self._table.categories))
            if words > 2 * self.window * self.n_features_in_:
                self._drop_unused_words()

    def _encode_targets(self, y: Any, n_rows: int, first: bool) -> np.ndarray:
        """`y` as the store holds it: rows x outputs."""
        return np.empty((n_rows, 0), np.uint8)

    def _widen(self, width: int, fill: float = 0, to_sparse: bool = False) -> None:
        if any(np.ndim(value) for value in self.effective_metric_params_.values()):
            raise ValueError("A model with metric_params for its columns cannot take new ones.")
        metrics.check_params(self.effective_metric_, self.effective_metric_params_, width)
        if to_sparse and not sparse.issparse(self._store.held):
            self._store.replace(rows=sparse.csr_array(self._store.rows))
        self._store.widen(width, fill)
        if self.feature_weights_ is not None:
            padding = 0, width - self.n_features_in_
            self.feature_weights_ = np.pad(self.feature_weights_, padding, mode="mean")
        self.n_features_in_ = width

    def _forget(self, ids: Any) -> None:
        self._store.forget(ids)
        if self._table is not None:
            self._drop_unused_words()

    def _drop_unused_words(self) -> None:
        self._table = table = copy.deepcopy(self._table)
        assert table is not None
        self._store.replace(rows=table.keep_only(self._store.rows))

    def _refuse_precomputed(self, what: str) -> None:
        if self.effective_metric_ == "precomputed":
            raise ValueError(f"{what} needs rows, and metric='precomputed' has only distances.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        name = self.metric if isinstance(self.metric, str) else None
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = name == "precomputed"
        tags.input_tags.allow_nan = (
            name in (*metrics.MIXED, "nan_euclidean") or self.scale == "rank"
        )
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if state.pop("_cache", None):  # even a shallow copy must not share spare capacity
            state.update(_store=copy.copy(self._store), _table=copy.deepcopy(self._table))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_store" in state:
            self._cache = Cache()
            if self.device == "cuda" and (reason := obstacle()):
                warnings.warn(f"The model now has device='cpu': {reason}.", stacklevel=2)
                self.device = "cpu"

    def check_state(self) -> None:
        self._validate_params()
        if not self.__sklearn_is_fitted__():
            return
        require(isinstance(self._store, Store), "stored rows")
        metric, rows = self.effective_metric_, self._store.rows
        require(metric in metrics.NAMES, "a known metric")
        require(all(type(name) is str for name in {**self.effective_metric_params_}), "names")
        metrics.check_params(metric, self.effective_metric_params_, rows.shape[1])
        require(type(self.n_samples_seen_) is int, "a count of rows seen")
        require(rows.shape[1] == self.n_features_in_, "a value for each column")
        require(
            len(getattr(self, "feature_names_in_", range(rows.shape[1]))) == rows.shape[1], "names"
        )
        require(isinstance(self._table, TableEncoder) == (metric in metrics.MIXED), "an encoder")
        if self.feature_weights_ is not None:
            metrics.check_column_weights(self.feature_weights_, rows.shape[1], "feature_weights_")
        if self._table is not None:
            self._table.check_rows(rows)
        elif metric == "precomputed":
            require(check_distances(rows).shape[0] == rows.shape[1], "a square matrix")
        elif rows.shape[0]:
            require(check_rows(rows, allow_nan=metric == "nan_euclidean").size == rows.size, "no 0")
            require(isinstance(rows, np.ndarray) or rows.has_canonical_format, "sorted columns")


def _rows_of(X: Any) -> Any:
    """Like scikit-learn, take another model or a search tree as its rows."""
    if type(X) is np.ndarray:
        return X
    if isinstance(X, list) and not is_dicts(X):  # convert numbers once, not for each look at them
        return numbers_of(X)
    if isinstance(X, Memory) and X._table is None:
        return X._store.rows
    return X.get_arrays()[0] if hasattr(type(X), "get_arrays") else X
