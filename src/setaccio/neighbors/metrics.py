"""From scikit-learn's names and parameters for a metric to something that searches by it."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from setaccio.compute.threads import spans
from setaccio.learner import Rows
from setaccio.neighbors import embedded
from setaccio.neighbors.embedded import Disguise, EmbeddedIndex
from setaccio.neighbors.matrix import MatrixIndex
from setaccio.neighbors.scaling import Scaling
from setaccio.search import COSINE_ZERO, Index, Metric, Searcher, pairwise
from setaccio.search.cuda import can_search

NORMS = {
    **dict.fromkeys(("manhattan", "cityblock", "l1"), 1.0),
    **dict.fromkeys(("euclidean", "l2"), 2.0),
    **dict.fromkeys(("chebyshev", "infinity"), np.inf),
}
MINKOWSKI = {*NORMS, "minkowski", "p"}
MIXED = {"gower", "heom", "hvdm"}
COUNTING = {"jaccard", "hamming"}
_BOOLEAN = {"dice", "rogerstanimoto", "russellrao", "sokalmichener", "sokalsneath", "yule"}
_FOREIGN = {"braycurtis", "canberra", "correlation", "haversine", "mahalanobis", "nan_euclidean"}
_FOREIGN |= {"pyfunc", "seuclidean", "sqeuclidean", *_BOOLEAN}
NAMES = {*MINKOWSKI, *MIXED, *COUNTING, *_FOREIGN, "cosine", "precomputed"}

_BLOCK_VALUES = 1 << 20


def effective(metric: Any, p: float | None, params: dict | None) -> tuple[Any, dict[str, Any]]:
    """The metric and all its parameters, as scikit-learn reports them. `params` overrides `p`."""
    params = {  # a model owns its data
        name: copy.deepcopy(value) if isinstance(value, np.ndarray | list) else value
        for name, value in (params or {}).items()
    }
    if metric not in ("minkowski", "p"):
        return metric, params
    p, w = params.pop("p", 2 if p is None else p), params.pop("w", None)
    if not (isinstance(p, int | float | np.number) and p > 0):
        raise ValueError(f"Minkowski's p must be a number above 0, not {p!r}.")
    if w is None and p in (1, 2, np.inf):
        return {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}[p], params
    return "minkowski", params | {"p": p, "w": w if w is None else np.array(w, float)}


def exponent(metric: Any, params: dict[str, Any]) -> float | None:
    """The p of a metric that has one."""
    return NORMS.get(metric, params.get("p"))


def check_params(metric: Any, params: dict[str, Any], width: int) -> None:
    """Raise ValueError unless the `effective` metric can measure rows of `width` columns."""
    for name in ("w", "V") if metric == "seuclidean" else ("w",):
        if params.get(name) is not None:
            check_column_weights(params[name], width, f"metric_params[{name!r}]")
    if metric == "mahalanobis":
        for name in params.keys() & {"V", "VI"}:
            matrix = np.asarray(params[name], float)
            if matrix.shape != (width, width) or not np.isfinite(matrix).all():
                raise ValueError(f"{name} must be a finite square matrix of side {width}.")
    elif metric == "haversine" and width != 2:
        raise ValueError("Haversine distance only valid in 2 dimensions: latitude, longitude.")
    elif metric == "pyfunc" and not callable(params.get("func")):
        raise ValueError("metric='pyfunc' needs a function as metric_params['func'].")
    elif metric in MIXED and params.get("p") not in (None, 1, 1 if metric == "gower" else 2):
        raise ValueError(
            f"On a table with words or gaps p is 1 or 2 (for gower, 1), and not {params['p']}."
        )


def check_column_weights(weights: Any, width: int, name: str) -> np.ndarray:
    """A new float64 array with a finite weight of 0 or more for each column."""
    weights = np.array(weights, dtype=np.float64)
    if weights.shape != (width,):
        raise ValueError(f"{name} has shape {weights.shape}, but X has {width} columns.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"{name} must be finite and not negative.")
    return weights


def heeds_scale(metric: Any) -> bool:
    """Scaling changes neither which values are equal nor which are 0."""
    return metric not in COUNTING and metric not in _BOOLEAN


def learns(metric: Any, params: dict[str, Any]) -> bool:
    """Whether the metric takes its variances from the rows."""
    return metric in ("seuclidean", "mahalanobis") and not params.keys() & {"V", "VI"}


def own_metric(metric: Any, params: dict[str, Any], width: int, scaling: Scaling) -> Metric | None:
    """The metric as our engines know it, or None if they do not."""
    weights, offset = scaling
    unknown = params.keys() - {"p"}
    if metric in MINKOWSKI and unknown <= {"w"}:
        p = float(NORMS.get(metric) or params["p"])
        if params.get("w") is not None:
            w = check_column_weights(params["w"], width, "metric_params['w']")
            weights = np.where(w > 0, w ** (1 / p), 0) * (1 if weights is None else weights)
        return Metric("minkowski", p, weights)
    if metric in ("cosine", *COUNTING) and not unknown:
        return Metric(metric, 2.0, weights, offset)
    return None


def suits_gpu(metric: Any, params: dict[str, Any]) -> bool:
    """Whether the GPU has kernels for the metric. The columns' weights make no difference."""
    own = own_metric(metric, params | ({"w": None} if "w" in params else {}), 0, Scaling())
    return own is not None and can_search(own)


def numeric_index(
    rows: Rows, metric: Any, params: dict[str, Any], scaling: Scaling, gpu: bool = False
) -> Any:
    """A searcher of numeric `rows`, by any metric but the mixed ones and "precomputed"."""
    n_rows, width = rows.shape
    if own := own_metric(metric, params, width, scaling):
        return Index(rows, own, gpu)
    prepare = partial(_dense_and_scaled, scaling=scaling)
    if metric == "sqeuclidean" and not params:
        return EmbeddedIndex(rows, embedded.SQUARED, scaling.weights)
    if metric == "seuclidean":
        variances = (
            params["V"] if "V" in params else prepare(rows).var(axis=0, ddof=int(n_rows > 1))
        )
        deviations = np.sqrt(check_column_weights(variances, width, "The variances"))
        weights = scaling.times(1 / np.where(deviations > 0, deviations, 1)).weights
        return EmbeddedIndex(rows, Disguise(), weights)
    if metric == "haversine":
        return EmbeddedIndex(rows, embedded.haversine(prepare))
    if metric == "correlation" and not params and isinstance(rows, np.ndarray):
        return EmbeddedIndex(rows, embedded.correlation(prepare))
    if metric == "mahalanobis":
        if (inverse := params.get("VI")) is None:
            covariance = (
                params["V"] if "V" in params else np.cov(prepare(rows).T, ddof=int(n_rows > 1))
            )
            inverse = np.linalg.pinv(np.atleast_2d(covariance), hermitian=True)
        if disguise := embedded.mahalanobis(prepare, rows, inverse):
            return EmbeddedIndex(rows, disguise)
        params = {"VI": inverse}
    measure = _foreign_distances(rows, metric, params, scaling)
    if callable(metric) or metric == "pyfunc":  # it holds the GIL, and may not be safe in threads
        return MatrixIndex(measure, n_rows, width + 1000, threaded=False)
    index = MatrixIndex(measure, n_rows, width)
    index.zero = COSINE_ZERO if metric == "correlation" else 0.0
    return index


def precomputed_index(n_rows: int, present: np.ndarray | None) -> Searcher:
    """A searcher whose queries are their own distances to `n_rows` rows."""
    if present is None:
        return MatrixIndex(lambda distances: distances, n_rows)
    return MatrixIndex(lambda distances: distances[:, present], len(present))


def _dense_and_scaled(rows: Any, scaling: Scaling) -> np.ndarray:
    rows = (rows.toarray() if sparse.issparse(rows) else rows).astype(np.float64, copy=False)
    rows = rows if scaling.offset is None else rows - scaling.offset
    return rows if scaling.weights is None else rows * scaling.weights


def _foreign_distances(
    rows: Rows, metric: Any, params: dict[str, Any], scaling: Scaling
) -> Callable[[Rows], np.ndarray]:
    """A function from queries to their distances from `rows`, by scikit-learn or SciPy.

    Rows are scaled, and made dense, a block at a time. A callable gets sparse rows as they are.
    """
    from sklearn.metrics import pairwise_distances

    params = dict(params)
    if metric == "pyfunc":
        metric = params.pop("func", None)
    if metric == "sokalmichener":  # SciPy dropped this second name
        metric = "rogerstanimoto"

    def prepare(block: Rows) -> Rows:
        if callable(metric) and scaling.weights is None:
            return block.astype(np.float64)  # a copy, which the function cannot spoil
        block = _dense_and_scaled(block, scaling)
        return block != 0 if metric in _BOOLEAN else block

    def between(queries: Rows, block: Rows) -> np.ndarray:
        if metric == "correlation" and not params:
            return pairwise(embedded.centred(queries), embedded.centred(block), Metric("cosine"), 1)
        if hasattr(metric, "pairwise"):
            return metric.pairwise(queries, block)
        finite = "allow-nan" if metric == "nan_euclidean" else True
        return pairwise_distances(
            queries, block, metric, n_jobs=1, ensure_all_finite=finite, **params
        )

    def measure(queries: Rows) -> np.ndarray:
        queries, blocks = prepare(queries), spans(rows.shape[0], _BLOCK_VALUES // rows.shape[1])
        return np.hstack([between(queries, prepare(rows[block])) for block in blocks])

    return measure
