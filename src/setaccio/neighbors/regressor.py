"""Regression by the mean of the k nearest rows."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin
from sklearn.utils import check_array

from setaccio.learner import batch_of
from setaccio.neighbors.explanation import NeighborsExplanation
from setaccio.neighbors.stream import stream_of
from setaccio.neighbors.votes import Voters, average
from setaccio.neighbors.voting import VotingNeighbors
from setaccio.storable import require, storable


@storable
class KNeighborsRegressor(RegressorMixin, VotingNeighbors):
    """The mean target of the exact k nearest neighbours, weighted by their votes.

    The parameters and the votes are those of `KNeighborsClassifier`, without ``class_weight``.

    References
    ----------
    C. J. Stone, "Consistent nonparametric regression", Annals of Statistics 5(4), 1977.

    Examples
    --------
    >>> model = KNeighborsRegressor(2).fit([[0], [1], [2], [9]], [0, 10, 30, 90])
    >>> model.predict([[0.4], [1]]).tolist()  # at 1, rows 0 and 2 share the second vote
    [5.0, 12.5]
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        scale: str | None = None,
        feature_weights: Any = None,
        window: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.scale = scale
        self.feature_weights = feature_weights
        self.window = window
        self.device = device

    @property
    def labels_(self) -> np.ndarray:
        """The target of each row held, by row number."""
        return self._shaped(self._store.targets.copy())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, ids: Any = None) -> Self:
        """Keep a copy of the rows `X` with their targets `y`, in place of any held before.

        A row's `sample_weight` scales its vote, and its id names it in `explain` and `forget`.
        """
        return self._learn(X, y, sample_weight, ids, reset=True)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, ids: Any = None) -> Self:
        """Add rows, as `fit` takes them."""
        return self._learn(X, y, sample_weight, ids, reset=False)

    def predict(self, X: Any) -> np.ndarray:
        """The estimate for each query. None asks for each stored row's, itself left out."""
        queries, finder = self._prepare_vote(X)
        means = np.empty((queries.shape[0], self._store.targets.shape[1]))

        def record(positions: np.ndarray, voters: Voters, votes: np.ndarray) -> None:
            means[positions] = average(voters, votes)

        self._poll(queries, finder, record, leave_out=X is None)
        return self._shaped(means)

    def explain(self, X: Any) -> list[NeighborsExplanation]:
        """For each query, every row that voted, with its id, target, distance and vote."""
        voters, votes = self._single_voters(X)
        neighbors = self._neighbors(voters, votes * voters.weights, self._shaped(voters.targets))
        means = self._shaped(average(voters, votes)).tolist()
        return [NeighborsExplanation(*pair, {}) for pair in zip(means, neighbors, strict=True)]

    def learn_one(self, x: Mapping[Any, Any], y: Any, id: Any = None) -> None:
        """Add the example `x`, a dict from feature names to values, with its target and an `id`."""
        if not ((stream := stream_of(self)) and stream.learn(self, x, y, id)):
            self.partial_fit(batch_of(x), [y], ids=None if id is None else [id])

    def predict_one(self, x: Mapping[Any, Any]) -> Any:
        """The estimate for the dict `x`. None while the model holds no example."""
        if (stream := stream_of(self)) and not math.isnan(mean := stream.average(self, x)):
            return mean
        return self.predict(batch_of(x)).tolist()[0] if getattr(self, "n_samples_fit_", 0) else None

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        return values if self.outputs_2d_ else values[:, 0]

    def _encode_targets(self, y: Any, n_rows: int, first: bool) -> np.ndarray:
        if y is None:
            raise ValueError("A regressor requires y to be passed, but the target y is None.")
        if np.ma.is_masked(y):
            y = y.astype(np.float64).filled(np.nan)
        y = y if sparse.issparse(y) else np.asarray(y)
        plain = type(y) is np.ndarray and y.dtype.kind in "biuf" and y.ndim in (1, 2) and y.size
        if not (plain and np.isfinite(y).all()):  # scikit-learn converts it, or words the error
            y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        if len(y) != n_rows:
            raise ValueError(
                f"Found inconsistent numbers of samples: X has {n_rows} rows, y has {len(y)}."
            )
        self._match_outputs(y, y.ndim == 2, first)
        return y.reshape(n_rows, -1).astype(np.float64, order="C")

    def check_state(self) -> None:
        super().check_state()
        if self.__sklearn_is_fitted__():
            targets = self._store.targets
            require(targets.dtype == np.float64 and targets.shape[1], "targets of float64")
            require(np.isfinite(targets).all(), "finite targets")
