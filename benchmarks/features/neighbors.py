"""The neighbour estimators on whole arrays and frames. A time includes ``fit`` unless it says."""

import copy
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn import neighbors

import setaccio
from benchmarks.features import neighbors_peers as peers
from benchmarks.features.inputs import FORMS, numbers
from benchmarks.features.neighbors_peers import K
from benchmarks.features.table import Contest, feature
from benchmarks.search_peers import exact

ARRAY = ("array",)
MATRICES = ("array", "sparse", "pandas", "Polars")
MOST_QUERIES = 4000


def _given(interface: str, size: int) -> tuple[Any, np.ndarray, Any]:
    X, y, queries, _ = numbers(size)
    most = 300 if interface == "sparse" else MOST_QUERIES
    return FORMS[interface](X), y, FORMS[interface](queries[:most])


def _jobs(X: Any) -> int | None:
    """The peers' better setting: starting their threads can take milliseconds."""
    return -1 if (X.shape[0] if sparse.issparse(X) else len(X)) > 1000 else None


def _beside(X: Any, job: Callable[[Any], Any], more: dict[str, Any], check: Any) -> Contest:
    """``job(module)`` for us and for the modules with scikit-learn's estimators."""
    theirs = {name: partial(job, module) for name, module in peers.estimators(X).items()}
    return Contest(partial(job, setaccio), theirs | more, check)


def _agreeing(least: float) -> Callable[[Any, dict[str, Any]], None]:
    """The peers settle ties otherwise, and some round to float32, so not every answer agrees."""

    def check(ours: Any, theirs: dict[str, Any]) -> None:
        for answer in theirs.values():
            assert np.isclose(ours, answer, atol=1e-6).mean() >= least

    return check


def _search(X: Any, queries: Any) -> Contest:
    def job(module: Any) -> Any:
        return module.NearestNeighbors(n_jobs=_jobs(X)).fit(X).kneighbors(queries)

    check = exact(peers.dense(X), peers.dense(queries), sample=5)
    return _beside(X, job, peers.searches(X, queries), check)


@feature("`NearestNeighbors`: `kneighbors`", MATRICES)
def kneighbors(interface: str, size: int) -> Contest:
    X, _, queries = _given(interface, size)
    return _search(X, queries)


@feature("`NearestNeighbors`: `kneighbors` for only 10 queries", ARRAY)
def few_queries(interface: str, size: int) -> Contest:
    X, _, queries = _given(interface, size)
    return _search(X.astype(np.float32), queries[:10].astype(np.float32))


@feature("`NearestNeighbors`: `radius_neighbors`", ("array", "sparse"))
def radius(interface: str, size: int) -> Contest:
    X, _, queries = _given(interface, size)
    reach = 1.000001 * np.median(setaccio.NearestNeighbors().fit(X).kneighbors(queries)[0][:, -1])

    def job(module: Any) -> Any:
        return module.NearestNeighbors(n_jobs=_jobs(X)).fit(X).radius_neighbors(queries, reach)[1]

    def flat() -> Any:
        import faiss

        index = faiss.IndexFlatL2(X.shape[1])
        index.add(X)
        starts, _, rows = index.range_search(queries, reach**2)
        return np.split(rows, starts[1:-1].astype(int))

    def check(ours: Any, theirs: dict[str, Any]) -> None:
        assert list(map(list, ours)) == list(map(sorted, theirs["scikit-learn"]))

    rivals = {"scikit-learn": partial(job, neighbors)}
    if interface == "array":
        rivals["faiss"] = flat
    if interface == "array" and size < 1000:
        rivals["cKDTree"] = lambda: cKDTree(X).query_ball_point(queries, reach)
    return Contest(partial(job, setaccio), rivals, check)


@feature("`KNeighborsTransformer`: `transform`", ARRAY)
def transform(interface: str, size: int) -> Contest:
    X, _, queries = _given(interface, size)

    def job(module: Any) -> Any:
        model = module.KNeighborsTransformer(n_neighbors=K - 1, n_jobs=_jobs(X))
        return model.fit(X).transform(queries)

    def graph(distances: np.ndarray, rows: np.ndarray) -> Any:
        starts = np.arange(len(rows) + 1) * K
        return sparse.csr_array((distances.ravel(), rows.ravel(), starts), (len(rows), size))

    def check(ours: Any, theirs: dict[str, Any]) -> None:
        assert abs(ours - theirs["scikit-learn"]).max() < 1e-6

    rivals = {"scikit-learn": partial(job, neighbors)} | peers.finishing(X, queries, graph)
    return Contest(partial(job, setaccio), rivals, check)


@feature("`KNeighborsClassifier`: `predict_proba`", FORMS)
def predict_proba(interface: str, size: int) -> Contest:
    X, y, queries = _given(interface, size)

    def job(module: Any) -> Any:
        rows, asked = (X, queries) if module is setaccio else peers.matrices(X, queries)
        return module.KNeighborsClassifier(n_jobs=_jobs(X)).fit(rows, y).predict_proba(asked)

    more = peers.finishing(X, queries, lambda _, rows: peers.shares(y, rows))
    return _beside(X, job, more, _agreeing(0.9 if interface == "sparse" else 0.999))


@feature("`KNeighborsClassifier`: `predict`", ARRAY)
def predict(interface: str, size: int) -> Contest:
    X, y, queries = _given(interface, size)

    def job(module: Any) -> Any:
        return module.KNeighborsClassifier(n_jobs=_jobs(X)).fit(X, y).predict(queries)

    def check(ours: Any, theirs: dict[str, Any]) -> None:
        shares = peers.shares(y, peers.searches(X, queries)["faiss"]()[1])
        assert (shares[np.arange(len(ours)), ours] == shares.max(axis=1)).mean() > 0.999

    more = peers.finishing(X, queries, lambda _, rows: peers.shares(y, rows).argmax(axis=1))
    return _beside(X, job, more, check)


@feature("`KNeighborsRegressor`: `predict`", ("array", "pandas"))
def regress(interface: str, size: int) -> Contest:
    (X, _, queries), y = _given(interface, size), numbers(size).X.sum(axis=1)

    def job(module: Any) -> Any:
        return module.KNeighborsRegressor(n_jobs=_jobs(X)).fit(X, y).predict(queries)

    more = peers.finishing(X, queries, lambda _, rows: y[rows].mean(axis=1))
    return _beside(X, job, more, _agreeing(0.999))


@feature("`KNeighborsClassifier`: `explain`", ARRAY)
def explain(interface: str, size: int) -> Contest:
    X, y, queries = _given(interface, size)

    def told(distances: np.ndarray, rows: np.ndarray) -> list[Any]:
        lines = zip(rows.tolist(), y[rows].tolist(), distances.tolist(), strict=True)
        return [(list(zip(*line, strict=True)), Counter(line[1])) for line in lines]

    def check(ours: Any, theirs: dict[str, Any]) -> None:
        pairs = list(zip(ours, theirs["faiss"], strict=True))
        same = sum({n.row for n in why.neighbors} == {n[0] for n in it[0]} for why, it in pairs)
        assert same >= 0.999 * len(pairs)
        why, (_, votes) = pairs[0]
        assert_allclose([K * why.votes[label] for label in votes], list(votes.values()))

    rivals = peers.finishing(X, queries, told)
    return Contest(
        lambda: setaccio.KNeighborsClassifier().fit(X, y).explain(queries), rivals, check
    )


@feature("`NearestNeighbors`: `partial_fit` a tenth and `kneighbors`, ten times", ARRAY)
def partial_fit(interface: str, size: int) -> Contest:
    import faiss

    X, _, queries = _given(interface, size)
    steps = list(zip(np.split(X, 10), np.split(queries, 10), strict=True))

    def ours() -> Any:
        model = setaccio.NearestNeighbors()
        return [model.partial_fit(rows).kneighbors(asked) for rows, asked in steps][-1]

    def flat() -> Any:
        index = faiss.IndexFlatL2(X.shape[1])
        return [index.add(rows) or index.search(asked, K) for rows, asked in steps][-1]

    return Contest(ours, {"faiss": flat}, exact(X, steps[-1][1], sample=5))


@feature("`NearestNeighbors`: `forget` 10 rows of a copy of a fitted model", ARRAY)
def forget(interface: str, size: int) -> Contest:
    import faiss

    X, ids = numbers(size).X.astype(np.float32), np.arange(size) * 3
    gone = ids[:: size // 10]
    model, index = setaccio.NearestNeighbors().fit(X, ids=ids), faiss.IndexFlatL2(X.shape[1])
    named = faiss.IndexIDMap(index)
    named.add_with_ids(X, ids)

    def check(ours: Any, theirs: dict[str, Any]) -> None:
        assert_array_equal(ours.ids_, np.setdiff1d(ids, gone))
        assert_array_equal(ours.ids_[ours.kneighbors(X[-1:], 1, False)], [ids[-1:]])

    rivals = {
        "faiss": lambda: faiss.clone_index(named).remove_ids(gone),
        "scikit-learn": lambda: neighbors.NearestNeighbors().fit(X[~np.isin(ids, gone)]),
    }
    return Contest(lambda: copy.copy(model).forget(gone), rivals, check)


@feature(
    "`NearestNeighbors`: `kneighbors` by another metric",
    ("haversine", "mahalanobis", "correlation", "canberra", "precomputed"),
    (150, 2_000, 20_000),
)
def other_metrics(metric: str, size: int) -> Contest:
    X, _, queries, _ = numbers(size // 5 if metric == "precomputed" and size > 150 else size, 8)
    queries, settings = queries[:1000], {"metric": metric, "n_jobs": _jobs(X)}
    if metric == "haversine":
        X, queries = X[:, :2] / 10, queries[:, :2] / 10
    if metric == "mahalanobis":  # with threads, scikit-learn gets these distances wrong
        settings |= {"metric_params": {"VI": np.linalg.inv(np.cov(X.T))}, "n_jobs": None}
    if metric == "precomputed":
        X, queries = cdist(X, X), cdist(queries, X)

    def job(module: Any) -> Any:
        return module.NearestNeighbors(**settings).fit(X).kneighbors(queries)[0]

    rivals = {"scikit-learn": partial(job, neighbors)}
    return Contest(partial(job, setaccio), rivals, _agreeing(1))
