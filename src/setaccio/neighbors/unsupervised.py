"""Neighbour search without labels."""

from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from setaccio.neighbors import parameters
from setaccio.neighbors.base import NeighborsBase
from setaccio.neighbors.votes import only, owners
from setaccio.search import Neighbors
from setaccio.storable import storable


class _Unsupervised(NeighborsBase):
    def fit(self, X: Any, y: None = None, ids: Any = None) -> Self:
        """Keep a copy of the rows `X`, in place of any held before. `y` is ignored.

        A row's id names it in ``ids_`` and `forget`. Without `ids`, rows are numbered from 0.
        """
        return self._learn(X, None, None, ids, reset=True)

    def partial_fit(self, X: Any, y: None = None, ids: Any = None) -> Self:
        """Add rows, as `fit` takes them."""
        return self._learn(X, None, None, ids, reset=False)


@storable
class NearestNeighbors(_Unsupervised):
    """Exact search for the k nearest rows, or for all within a radius.

    Parameters
    ----------
    n_neighbors
        How many rows `kneighbors` finds by default.
    radius
        How far `radius_neighbors` looks by default.
    algorithm, leaf_size, metric, p, metric_params, n_jobs, scale, window, device
        As in `KNeighborsClassifier`.
    feature_weights
        A factor for each scaled column.

    Examples
    --------
    >>> model = NearestNeighbors(n_neighbors=1).fit([[0, 0], [3, 4]], ids=["home", "work"])
    >>> distances, rows = model.kneighbors([[3, 0]])
    >>> distances.tolist(), model.ids_[rows].tolist()
    ([[3.0]], [['home']])
    """

    _rules = parameters.WITHIN_RADIUS

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        scale: str | None = None,
        feature_weights: Any = None,
        window: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.scale = scale
        self.feature_weights = feature_weights
        self.window = window
        self.device = device

    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """For each query, an array of the stored rows at `radius` or nearer.

        Parameters
        ----------
        X
            The queries. None asks for the neighbours of each stored row, itself left out.
        radius
            One number, or one for each query; the model's own by default.
        return_distance
            Whether to return the distances before the row numbers.
        sort_results
            Whether the rows come by distance. Otherwise they come by row number.
        """
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        starts, rows, distances = self._within(X, radius, sort_results)
        split = _split(rows, starts)
        return (_split(distances, starts), split) if return_distance else split

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """`radius_neighbors` as a CSR matrix, with `mode` as in `kneighbors_graph`."""
        return self._graph(*self._within(X, radius, sort_results), mode)

    def _within(self, X: Any, radius: Any, by_distance: bool) -> Neighbors:
        queries, finder = self._prepare(X)
        radii = np.asarray(self.radius if radius is None else radius, float)
        if radii.shape not in ((), (queries.shape[0],)) or not (radii >= 0).all():
            raise ValueError(f"radius must be 0 or more, for all queries or for each: {radius!r}.")
        found = finder.within(queries, float(radii.max()), self.n_jobs, leave_out=X is None)
        if radii.ndim:
            found = only(found, found.distances <= radii[owners(found.starts)])
        if by_distance:
            return found
        order = (owners(found.starts) * self.n_samples_fit_ + found.rows).argsort()
        return Neighbors(found.starts, found.rows[order], found.distances[order])


@storable
class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Unsupervised):
    """Rows as their graph of nearest neighbours, for estimators with ``metric="precomputed"``.

    Parameters
    ----------
    mode
        The entries are "distance"s, with one more neighbour since a training row finds itself, or
        ones for "connectivity".
    n_neighbors, algorithm, leaf_size, metric, p, metric_params, n_jobs
        As in `NearestNeighbors`.
    scale, feature_weights, window, device
        As in `NearestNeighbors`.

    Examples
    --------
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [5]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 4., 0.]])
    """

    _rules = parameters.TRANSFORMING

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        scale: str | None = None,
        feature_weights: Any = None,
        window: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.scale = scale
        self.feature_weights = feature_weights
        self.window = window
        self.device = device

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_

    def transform(self, X: Any) -> Any:
        """The CSR graph from the rows `X` to the stored rows."""
        return self.kneighbors_graph(X, self._check_k() + (self.mode == "distance"), self.mode)


def _split(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    parts = (values[start:stop] for start, stop in pairwise(starts.tolist()))
    return np.fromiter(parts, object, len(starts) - 1)
