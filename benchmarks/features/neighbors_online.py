"""Fitted neighbour models, asked and taught one example a call. A time is for 20 examples."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial import cKDTree
from sklearn import neighbors
from sklearn.base import clone

import setaccio
from benchmarks.features.inputs import FORMS, numbers
from benchmarks.features.neighbors_peers import K
from benchmarks.features.table import Contest, feature
from benchmarks.search_peers import exact

CALLS = 20
WINDOWS = (150, 1_000, 10_000)
Example = tuple[dict[str, Any], Any]


def _each(call: Callable[[Any], Any], queries: list[Any], warm: int = 1) -> Callable[[], list[Any]]:
    """The calls, after `warm` rounds of them, in which an index may be built."""
    for query in queries * warm:
        call(query)
    return lambda: list(map(call, queries))


@feature("20 calls of one query: `kneighbors`", ("array", "array, 3 columns"))
def one_search(interface: str, size: int) -> Contest:
    import faiss
    from pykdtree.kdtree import KDTree

    X, _, queries, _ = numbers(size, None if interface == "array" else 3)
    asked, index = list(queries[:CALLS, None]), faiss.IndexFlatL2(X.shape[1])
    index.add(X)
    rivals = {
        "faiss": _each(partial(index.search, k=K), [query.astype(np.float32) for query in asked]),
        "cKDTree": _each(partial(cKDTree(X).query, k=K), asked),
        "pykdtree": _each(partial(KDTree(X).query, k=K), asked),
    }

    def check(ours: Any, _: Any) -> None:
        exact(X, queries[:CALLS])(tuple(map(np.vstack, zip(*ours, strict=True))))

    return Contest(_each(setaccio.NearestNeighbors().fit(X).kneighbors, asked, 10), rivals, check)


@feature("20 calls of one query: `predict_proba`", ("array", "sparse", "pandas", "Polars"))
def one_vote(interface: str, size: int) -> Contest:
    X, y, queries, _ = numbers(size)
    rows, asked = FORMS[interface](X), list(map(FORMS[interface], queries[:CALLS, None]))
    ours, theirs = (module.KNeighborsClassifier().fit(rows, y) for module in (setaccio, neighbors))

    def check(ours: Any, theirs: dict[str, Any]) -> None:
        assert np.isclose(ours, theirs["scikit-learn"]).mean() >= 0.9  # ties are settled otherwise

    rivals = {"scikit-learn": _each(theirs.predict_proba, asked)}
    return Contest(_each(ours.predict_proba, asked, 10), rivals, check)


def _examples(window: int, words: bool, values: bool) -> list[Example]:
    """More than the window holds, so that going round and round never meets a row twice."""
    X, y, _, _ = numbers(2 * window)
    dicts = FORMS["dicts"](X)
    for number, x in enumerate(dicts if words else ()):
        x.update(c0=f"word {round(x['c0'])}", c1=f"word {round(x['c1'])}")
        x["c2"] = x["c2"] if number % 10 else None
    return list(zip(dicts, (X.sum(axis=1) if values else y).tolist(), strict=True))


def _steps(model: Any, examples: list[Example], window: int) -> Callable[[], list[Any]]:
    """Fill the window. Each call then predicts and learns the next examples."""
    places = itertools.cycle(range(len(examples)))
    for place in itertools.islice(places, window):
        model.learn_one(*examples[place])

    def step(place: int) -> tuple[int, Any]:
        x, y = examples[place]
        answer = model.predict_one(x)
        model.learn_one(x, y)
        return place, answer

    return lambda: list(map(step, itertools.islice(places, CALLS)))


def _overlap_distance(a: dict[str, Any], b: dict[str, Any]) -> float:
    """HEOM for River, spared the work of scaling."""
    return sum(
        1 if x is None or y is None else x != y if type(x) is str else ((x - y) / 10) ** 2
        for x, y in zip(a.values(), b.values(), strict=True)
    )


def _race(model: Any, interface: str, window: int) -> Contest:
    from river import neighbors, preprocessing

    words, values = "words" in interface, isinstance(model, setaccio.KNeighborsRegressor)
    examples = _examples(window, words, values)
    engine = neighbors.LazySearch(window, dist_func=_overlap_distance if words else None)
    peer = (neighbors.KNNRegressor if values else neighbors.KNNClassifier)(K, engine)
    model.set_params(window=window, metric="heom" if words else "euclidean")
    if "scaled" in interface:
        model, peer = model.set_params(scale="standard"), preprocessing.StandardScaler() | peer

    def check(ours: list[Any], _: Any) -> None:
        for place, answer in ours[::5]:
            X, y = zip(*(examples[at] for at in range(place - window, place)), strict=True)
            assert_allclose(answer, clone(model).fit(X, y).predict([examples[place][0]])[0])

    rivals = {"River": _steps(peer, examples, window)}
    return Contest(_steps(model, examples, window), rivals, check)


@feature(
    "`KNeighborsClassifier`: `predict_one`, `learn_one`, 20 steps in a full window",
    ("dicts", "dicts, scaled", "dicts with words and gaps"),
    WINDOWS,
)
def classify(interface: str, window: int) -> Contest:
    return _race(setaccio.KNeighborsClassifier(weights="distance"), interface, window)


@feature(
    "`KNeighborsRegressor`: `predict_one`, `learn_one`, 20 steps in a full window",
    ("dicts",),
    WINDOWS,
)
def regress(interface: str, window: int) -> Contest:
    return _race(setaccio.KNeighborsRegressor(), interface, window)
