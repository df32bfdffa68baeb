"""Each kNN method through each kind of input, at three sizes, beside scikit-learn."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn import datasets, neighbors
from sklearn.metrics import pairwise_distances

import setaccio
from benchmarks import search_data
from benchmarks.harness import best_time, race, workload

SIZES = (150, 5_000, 50_000)


def _data(count: int, width: int = 20) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, their labels, and a fifth as many queries."""
    X, y = datasets.make_classification(
        count + count // 5, width, n_informative=width // 2, n_classes=4, random_state=0
    )
    return X[:count], y[:count], X[count:]


def _names(X: np.ndarray) -> list[str]:
    return [f"c{column}" for column in range(X.shape[1])]


FORMS: dict[str, Callable[[np.ndarray], Any]] = {
    "array": np.asarray,
    "list": np.ndarray.tolist,
    "pandas": lambda X: pd.DataFrame(X, columns=_names(X)),
    "Polars": lambda X: pl.DataFrame(X, schema=_names(X)),
    "sparse": lambda X: sparse.csr_array(X * (X > -0.5)),
}


def _beside(title: str, job: Callable[[Any], Any], agreeing: float = 1.0) -> None:
    """Race ``job(module)``. Scikit-learn settles a tied vote otherwise, so not all need agree."""

    def check(ours: Any, theirs: dict[str, Any]) -> None:
        peer = theirs["scikit-learn"]
        if sparse.issparse(ours):
            assert abs(ours - peer).max() < 1e-6
        else:
            assert np.isclose(ours, peer, atol=1e-6).mean() >= agreeing

    race(title, lambda: job(setaccio), {"scikit-learn": lambda: job(neighbors)}, check)


def _inputs(count: int) -> None:
    X, y, queries = _data(count)
    for name, form in FORMS.items():
        rows, asked = form(X), form(queries[:1000] if name == "sparse" else queries)
        _beside(
            f"{count:,} rows, {name}: fit, predict_proba",
            lambda m, a=rows, b=asked: m.KNeighborsClassifier(n_jobs=-1).fit(a, y).predict_proba(b),
        )


def _methods(count: int) -> None:
    X, y, queries = _data(count)
    radius = np.median(setaccio.NearestNeighbors().fit(X).kneighbors(queries)[0][:, -1])
    jobs = {
        "predict": lambda m: m.KNeighborsClassifier(n_jobs=-1).fit(X, y).predict(queries),
        "regression": lambda m: m.KNeighborsRegressor(n_jobs=-1).fit(X, X[:, 0]).predict(queries),
        "transform": lambda m: m.KNeighborsTransformer(n_jobs=-1).fit(X).transform(queries),
        "radius graph": lambda m: (
            m.NearestNeighbors(n_jobs=-1).fit(X).radius_neighbors_graph(queries, radius * 1.000001)
        ),
    }
    for name, job in jobs.items():
        _beside(f"{count:,} rows: fit, {name}", job, 0.7 if name == "predict" else 1)
    models = {m: m.KNeighborsClassifier().fit(X, y) for m in (setaccio, neighbors)}
    _beside(
        f"{count:,} rows: 100 calls of one query",
        lambda m: [models[m].predict_proba(queries[row % 30][None]) for row in range(100)],
    )


@workload
def inputs() -> None:
    for count in SIZES:
        _inputs(count)


@workload
def methods() -> None:
    for count in SIZES:
        _methods(count)


@workload
def other_metrics() -> None:
    X, _, queries = _data(20_000, 8)
    inverse = np.linalg.pinv(np.cov(X.T) + np.eye(8))
    for metric, params, columns in (
        ("sqeuclidean", None, 8),
        ("mahalanobis", {"VI": inverse}, 8),
        ("haversine", None, 2),
        ("canberra", None, 8),
        ("correlation", None, 8),
    ):
        rows, asked = X[:, :columns] / 10, queries[:2000, :columns] / 10
        jobs = None if params else -1  # with threads, the peer gets Mahalanobis distances wrong
        settings = {"metric": metric, "metric_params": params, "n_jobs": jobs}
        _beside(
            metric,
            lambda m, a=rows, b=asked, s=settings: m.NearestNeighbors(**s).fit(a).kneighbors(b)[0],
        )
    square, asked = pairwise_distances(X[:3000]), pairwise_distances(queries, X[:3000])
    _beside(
        "precomputed",
        lambda m: m.NearestNeighbors(metric="precomputed").fit(square).kneighbors(asked)[0],
    )


@workload
def pairwise() -> None:
    for count, width in ((150, 20), (3000, 20), (3000, 500)):
        X = _data(count, width)[0]
        for metric in ("euclidean", "manhattan", "cosine"):
            race(
                f"{count:,} x {width}, {metric}",
                lambda a=X, m=metric: setaccio.pairwise_distances(a, metric=m),
                {"scikit-learn": lambda a=X, m=metric: pairwise_distances(a, metric=m)},
                lambda a, b: np.testing.assert_allclose(a, b["scikit-learn"], atol=1e-6),
            )


@workload
def growth() -> None:
    """What scikit-learn lacks: microseconds for one row, as the training set grows."""
    for count in (*SIZES, 500_000):
        X, y, queries = _data(count)
        dicts = [dict(zip(_names(X), row, strict=True)) for row in queries[:1000].tolist()]
        model = setaccio.KNeighborsClassifier().fit(FORMS["pandas"](X), y)
        plain = setaccio.KNeighborsClassifier().fit(X, y)

        def step(x: dict[str, float], model: Any = model) -> None:
            model.predict_one(x)
            model.learn_one(x, 0)

        jobs = {
            "explain": lambda m=model, d=dicts: m.explain(d),
            "partial_fit": lambda m=plain, q=queries[:1000]: [
                m.partial_fit(r[None], [0]) for r in q
            ],
            "learn_one": lambda m=model, d=dicts: [m.learn_one(x, 0) for x in d],
            "predict_one and learn_one": lambda d=dicts: list(map(step, d)),
        }
        times = {name: best_time(job, 3, 1)[0] / len(dicts) for name, job in jobs.items()}
        print(f"{count:,} rows:", ", ".join(f"{n} {t * 1e6:.1f} µs" for n, t in times.items()))


@workload
def fashion_accuracy() -> None:
    """Standardised, k=5, p=1, 1/d: its paper (Xiao, Rasul and Vollgraf, 2017) reports 85.4%."""
    (rows, queries), (labels, truth) = search_data.fashion(np.uint8), search_data.fashion_labels()
    model = setaccio.KNeighborsClassifier(5, p=1, weights="distance", scale="standard")
    start = time.perf_counter()
    score = model.fit(rows, labels).score(queries, truth)
    print(f"{100 * score:.2f}% in {time.perf_counter() - start:.1f} s")
