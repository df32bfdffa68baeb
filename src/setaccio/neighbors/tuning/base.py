"""What the self-tuning classifier and regressor share: choosing, and then handing on."""

import copy
import functools
import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.utils import Tags, _safe_indexing, column_or_1d

from setaccio.features import has_gaps, is_mixed
from setaccio.learner import Learner, all_or_nothing, batch_of
from setaccio.neighbors.metrics import MIXED
from setaccio.neighbors.tuning.grid import AUTO, Grid, make_grid
from setaccio.neighbors.tuning.leave_one_out import score_grid
from setaccio.neighbors.tuning.queries import Queries, Tally, draw_queries
from setaccio.storable import require

_TUNED = ("n_neighbors", "weights", "metric", "p", "scale", "feature_weights")
_QUERIES_IN_ALL, _FEWEST_QUERIES = 24_000, 2000


class SelfTuning(Learner):
    """Tunes, and then answers as `best_estimator_`, whose fitted attributes it shares."""

    _plain: ClassVar[Any]

    def __init__(
        self,
        n_neighbors: Any = AUTO,
        *,
        weights: Any = AUTO,
        metric: Any = AUTO,
        p: Any = AUTO,
        scale: Any = AUTO,
        feature_weights: Any = AUTO,
        scoring: Any = None,
        max_queries: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.p = p
        self.scale = scale
        self.feature_weights = feature_weights
        self.scoring = scoring
        self.max_queries = max_queries
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, ids: Any = None) -> Self:
        """Choose the settings, and keep the rows as the plain estimator's ``fit`` does."""
        self._unlearn()
        y = one_output(y)
        self.best_estimator_ = self._tuned(X, y, sample_weight).fit(X, y, sample_weight, ids)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The answer to each query, under the chosen settings."""
        return self._best().predict(X)

    def explain(self, X: Any) -> list[Any]:
        """For each query, every row that voted, with its id, label, distance and vote."""
        return self._best().explain(X)

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Each query's nearest stored rows, under the chosen distance."""
        return self._best().kneighbors(X, n_neighbors, return_distance)

    def holds(self, X: Any) -> np.ndarray:
        """Whether each row of `X` is identical to a stored row."""
        return self._best().holds(X)

    def forget(self, ids: Any) -> Self:
        """Remove for good every row that has one of `ids`. The settings stay."""
        self._best().forget(ids)
        return self

    def widen(self, n_features: int) -> Self:
        """Add columns that are 0 in every stored row."""
        self.best_estimator_ = copy.copy(self._best()).widen(n_features)
        return self

    def learn_one(self, x: Mapping[Any, Any], y: Any, id: Any = None) -> None:
        """Add the example `x`, a dict from feature names to values, with its label and an `id`."""
        if self.__sklearn_is_fitted__():
            self.best_estimator_.learn_one(x, y, id)
        else:
            self.fit(batch_of(x), [y], ids=None if id is None else [id])

    def predict_one(self, x: Mapping[Any, Any]) -> Any:
        """The answer for the dict `x`. None before any example."""
        return self.best_estimator_.predict_one(x) if self.__sklearn_is_fitted__() else None

    def check_state(self) -> None:
        if self.__sklearn_is_fitted__():
            require(isinstance(self.best_estimator_, self._plain), "a tuned model")
            require(type(self.best_params_) is type(self.cv_results_) is dict, "results")

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_") and "best_estimator_" in vars(self):
            return getattr(self.best_estimator_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = isinstance(self.metric, str) and self.metric in (AUTO, *MIXED)
        return tags

    def _best(self) -> Any:
        self._require_fitted()
        return self.best_estimator_

    def _tally(self, model: Any, queries: Queries, grid: Grid) -> Tally:
        raise NotImplementedError

    def _tuned(self, X: Any, y: Any, weights: Any) -> Any:
        """Score the candidates, and return the best as an estimator that has no rows yet."""
        most = self.max_queries
        if not (most is None or (isinstance(most, Integral) and most > 1)):
            raise ValueError(f"max_queries must be None or at least 2, not {most!r}.")

        def fitted(setting: dict[str, Any]) -> Any:
            model = self._plain(**setting | {"feature_weights": None}, n_jobs=self.n_jobs)
            return model.fit(X, y, weights)

        model = fitted({"metric": "heom" if is_mixed(X) or has_gaps(X) else "euclidean"})
        if (present := model._present()) is not None:  # a row of weight 0 is absent
            parts = X.tocsr() if sparse.issparse(X) else X, np.asarray(y), model._store.weights
            return self._tuned(*(_safe_indexing(part, present) for part in parts))
        rows, targets = model._store.rows, model._store.targets[:, 0]
        given = {name: getattr(self, name) for name in _TUNED}
        nominal = None if model._table is None else model._table.nominal
        grid = make_grid(given, rows, nominal, classes=targets.dtype.kind != "f")
        for setting in grid.settings:
            self._plain(**setting)._validate_params()
        most = most or max(_FEWEST_QUERIES, _QUERIES_IN_ALL // len(grid.settings))
        queries, candidates = draw_queries(targets, model._store.weights, most), grid.candidates()
        self.scoring_ = self._default_scoring(queries) if self.scoring is None else self.scoring
        scores = np.full((3, len(candidates), 2), np.nan)  # one row has nothing to be scored by
        if len(targets) > 1:
            new_tally = functools.partial(self._tally, model, queries, grid)
            with warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning):
                scores = score_grid(grid, fitted, queries, new_tally, rows.size, self.n_jobs)
        self._report(candidates, scores, np.bincount(queries.halves, queries.weights, 2))
        return self._plain(**copy.deepcopy(self.best_params_), n_jobs=self.n_jobs)

    def _report(
        self, candidates: list[dict[str, Any]], scores: np.ndarray, sizes: np.ndarray
    ) -> None:
        merits = scores[..., 0]
        if self.scoring is None and self.scoring_ == "accuracy":
            merits = scores.sum(axis=2)  # less the Brier score, which luck moves less
        order, *half_orders = np.lexsort((-scores[..., 1], -merits))
        self.best_index_, self.best_params_ = int(order[0]), candidates[order[0]]
        across = [scores[1, half_orders[1][0], 0], scores[2, half_orders[0][0], 0]]
        self.best_score_ = float(np.average(across, weights=sizes))
        if len(candidates) == 1:
            self.best_score_ = float(scores[0, 0, 0])
        names = dict.fromkeys(name for candidate in candidates for name in candidate)
        self.cv_results_ = {
            "params": candidates,
            **{f"param_{name}": [each.get(name) for each in candidates] for name in names},
            "mean_test_score": scores[0, :, 0].copy(),
            "merit": merits[0].copy(),
            "rank_test_score": np.argsort(order) + 1,
        }

    def _default_scoring(self, queries: Queries) -> str:
        raise NotImplementedError


def one_output(y: Any) -> Any:
    """A column is taken with a warning, as scikit-learn does. Several are an error."""
    return column_or_1d(y, warn=True) if np.asarray(y).ndim > 1 else y
