"""The self-tuning classifier and regressor."""

from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from setaccio.learner import Classifier, all_or_nothing
from setaccio.neighbors.classifier import KNeighborsClassifier
from setaccio.neighbors.regressor import KNeighborsRegressor
from setaccio.neighbors.tuning.base import SelfTuning, one_output
from setaccio.neighbors.tuning.grid import Grid
from setaccio.neighbors.tuning.queries import Queries, Tally
from setaccio.neighbors.tuning.scored import Scored
from setaccio.neighbors.tuning.summed import SUMMED, Summed
from setaccio.storable import storable

_LOPSIDED = 0.8


@storable
class KNeighborsClassifierCV(SelfTuning, Classifier):
    """Nearest neighbours that choose k, the vote rule, the metric, scaling and column weights.

    Each candidate is scored by leave-one-out, and one search serves all k and vote rules. The
    first six parameters are those of `KNeighborsClassifier`. Each takes a list of candidates, a
    single one, or "auto" for a list that suits the rows.

    Parameters
    ----------
    n_neighbors
        "auto" is ten values from 1 to 40.
    weights
        Among "uniform", "distance" and "inverse_square"; "auto" is all three.
    metric
        "auto" is "heom" and "hvdm" for a table; "euclidean", "manhattan" and "cosine" for wide or
        very many vectors; and "cosine", with "jaccard" or "euclidean", for rows of mostly zeros.
    p
        The exponent, for "minkowski", "heom" and "hvdm".
    scale
        "auto" draws on "minmax" and "rank" for a table, and on "standard" and None for vectors.
    feature_weights
        "auto" is equal weights, with 0 for id columns; and "winnow", where p is 1.
    scoring
        The name of one of scikit-learn's scores, or a scorer. None reports accuracy, and ranks by
        accuracy less the Brier score; but if one class has over 80% of the rows, the Brier score
        does both. Of two classes, "f1" and the like score the one called 1, or else the rarer.
    max_queries
        The most rows to leave out in turn; each searches all the others. None is 24,000 shared
        among the distances to try, and at least 2,000 for each.
    n_jobs
        The most threads to use; all cores by default.

    Attributes
    ----------
    best_params_, best_estimator_
        The chosen parameters, and the `KNeighborsClassifier` that has them.
    best_score_
        What to expect of `scoring_` on new rows: half of the queries choose a candidate and the
        other half score it, both ways round. The best of `cv_results_` is higher, by luck.
    cv_results_
        Each candidate's "params" and "mean_test_score", and its "rank_test_score" by "merit",
        which is that score if `scoring` is given. Ready for a frame.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = KNeighborsClassifierCV(range(1, 20), metric="euclidean").fit(X, y)
    >>> model.best_params_["scale"], model.best_score_ > 0.9
    ('standard', True)

    References
    ----------
    M. Stone, "Cross-validatory choice and assessment of statistical predictions", Journal of the
    Royal Statistical Society B 36(2), 1974.
    """

    _plain = KNeighborsClassifier

    @all_or_nothing
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, ids: Any = None
    ) -> Self:
        """Add rows, under the settings that the first rows chose. Only `fit` tunes again."""
        if not self.__sklearn_is_fitted__():
            y = one_output(y)
            self.best_estimator_ = self._tuned(X, y, sample_weight)
        self.best_estimator_.partial_fit(X, y, classes, sample_weight, ids)
        return self

    def correct(self, X: Any, y: Any, above: Any = None, ids: Any = None) -> Self:
        """Store the fewest copies of these rows after which each is predicted as `y`."""
        self._best().correct(X, y, above, ids)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of each query's vote."""
        return self._best().predict_proba(X)

    def predict_proba_one(self, x: Mapping[Any, Any]) -> dict[Hashable, float]:
        """Each class's probability for the dict `x`. Empty before any example."""
        return self.best_estimator_.predict_proba_one(x) if self.__sklearn_is_fitted__() else {}

    def _default_scoring(self, queries: Queries) -> str:
        sizes = np.bincount(queries.targets, queries.weights)
        return "neg_brier_score" if sizes.max() > _LOPSIDED * sizes.sum() else "accuracy"

    def _tally(self, model: Any, queries: Queries, grid: Grid) -> Tally:
        if self.scoring_ in SUMMED:
            return Summed(self.scoring_, queries, grid, len(model.classes_))
        return Scored(self.scoring_, queries, grid, model.classes_)


@storable
class KNeighborsRegressorCV(RegressorMixin, SelfTuning):
    """`KNeighborsClassifierCV` for a target that is a measurement. It has the same parameters.

    By default it is scored by R².

    >>> X = [[x] for x in range(20)]
    >>> KNeighborsRegressorCV([2, 9]).fit(X, range(20)).best_params_["n_neighbors"]
    2
    """

    _plain = KNeighborsRegressor

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, ids: Any = None) -> Self:
        """Add rows, under the settings that the first rows chose. Only `fit` tunes again."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight, ids)
        self.best_estimator_.partial_fit(X, y, sample_weight, ids)
        return self

    def _default_scoring(self, queries: Queries) -> str:
        return "r2"

    def _tally(self, model: Any, queries: Queries, grid: Grid) -> Tally:
        return Scored(self.scoring_, queries, grid, None)
