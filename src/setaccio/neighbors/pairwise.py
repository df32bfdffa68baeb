"""The matrix of all distances."""

from typing import Any

import numpy as np

from setaccio.neighbors import metrics
from setaccio.neighbors.inputs import check_distances
from setaccio.neighbors.unsupervised import NearestNeighbors


def pairwise_distances(
    X: Any,
    Y: Any = None,
    metric: Any = "minkowski",
    p: float | None = None,
    *,
    n_jobs: int | None = None,
    **metric_params: Any,
) -> np.ndarray:
    """The exact float64 distance from each row of `X` to each row of `Y`.

    Parameters
    ----------
    X, Y
        Rows, in any form that the estimators take. `Y` is `X` by default. A metric that depends on
        the data, such as "gower", takes its ranges from `Y`.
    metric, p, n_jobs
        As in `KNeighborsClassifier`. The default is the Euclidean distance.
    **metric_params
        Further arguments of the metric.

    Examples
    --------
    >>> pairwise_distances([[1, 1, 1, 0, 0, 1]], [[1, 0, 0, 1, 1, 1]], metric="cosine")
    array([[0.5]])
    """
    if metric == "precomputed":
        return check_distances(X)
    if p is not None and metric in metrics.MIXED:
        metric_params["p"] = p
    model = NearestNeighbors(metric=metric, p=p, metric_params=metric_params, n_jobs=n_jobs)
    queries, finder = model.fit(X if Y is None else Y)._prepare(None if Y is None else X)
    return metrics.all_distances(finder.index, queries, n_jobs)
