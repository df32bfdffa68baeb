"""The matrix of all distances."""

from typing import Any

import numpy as np

from setaccio.learner import check_rows
from setaccio.neighbors import metrics
from setaccio.neighbors.inputs import check_distances
from setaccio.neighbors.scaling import Scaling
from setaccio.neighbors.unsupervised import NearestNeighbors
from setaccio.search import Index, pairwise


def pairwise_distances(
    X: Any,
    Y: Any = None,
    metric: Any = "minkowski",
    p: float | None = None,
    *,
    n_jobs: int | None = None,
    **metric_params: Any,
) -> np.ndarray:
    """The float64 distance from each row of `X` to each row of `Y`.

    Close rows lose no digits to cancellation, and identical rows are at distance 0.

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
    own = None
    if _is_numbers(X) and (Y is None or _is_numbers(Y)):  # these need no model, and so no copy
        own = metrics.own_metric(
            *metrics.effective(metric, p, metric_params), X.shape[1], Scaling()
        )
    if own:
        queries = check_rows(X)
        rows = queries if Y is None else check_rows(Y)
    else:
        model = NearestNeighbors(metric=metric, p=p, metric_params=metric_params, n_jobs=n_jobs)
        queries, finder = model.fit(X if Y is None else Y)._prepare(None if Y is None else X)
        index: Any = finder.index
        if not isinstance(index, Index):
            return index.pairwise(queries, n_jobs)
        rows, own = index.rows, index.metric
    return pairwise(rows if Y is None else queries, rows, own, n_jobs, products=True)


def _is_numbers(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf"
