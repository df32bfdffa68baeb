"""The lazy tree, rote, self-tuning, learned weights, editing and the mixed distances."""

from collections.abc import Callable
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, normalize
from sklearn.tree import DecisionTreeClassifier

import setaccio
from benchmarks.features.inputs import FORMS, SEED, names, numbers
from benchmarks.features.table import Contest, feature

FRAMES = "pandas", "Polars", "dicts"
TEXT, GAPS = "sparse text", "array, 5% gaps"
_WORDS = 6


class Task(NamedTuple):
    """Rows in one interface, and the `steps` that scikit-learn needs in front to take them."""

    X: Any
    y: np.ndarray
    queries: Any
    truth: np.ndarray
    steps: tuple[Any, ...] = ()


def task(interface: str, size: int) -> Task:
    """In frames and dicts the first columns are words."""
    if interface == TEXT:
        return _documents(size)
    X, y, queries, truth = numbers(size)
    if interface == GAPS:
        random = np.random.default_rng(SEED)
        X, queries = (np.where(random.random(a.shape) < 0.05, np.nan, a) for a in (X, queries))
        return Task(X, y, queries, truth)
    if interface not in FRAMES:
        return Task(FORMS[interface](X), y, FORMS[interface](queries), truth)
    words = names(X)[:_WORDS]
    spelled = [pl.format("v{}", (pl.col(name) // 2).cast(int)).alias(name) for name in words]
    frames = [FORMS["Polars"](part).with_columns(spelled) for part in (X, queries)]
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer((one_hot, words), remainder="passthrough")
    if interface == "pandas":
        frames = [frame.to_pandas() for frame in frames]
    elif interface == "dicts":
        frames, encoder = [frame.to_dicts() for frame in frames], DictVectorizer(sparse=False)
    return Task(frames[0], y, frames[1], truth, (encoder, MinMaxScaler()))


def _documents(size: int) -> Task:
    """Unit rows of 60 words by Zipf's law, a fifth of which depend on the class."""
    random, count, width = np.random.default_rng(SEED), size + size // 5, 20_000
    y = random.integers(5, size=count)
    words = (width ** random.random((count, 60))).astype(np.int32) - 1
    words[:, :12] = (words[:, :12] + 500 * (y[:, None] + 1)) % width
    places = np.arange(count, dtype=np.int32).repeat(60), words.ravel()
    X = normalize(sparse.csr_array((np.ones(words.size), places), shape=(count, width)))
    return Task(X[:size], y[:size], X[size:], y[size:])


def as_accurate(truth: np.ndarray) -> Callable[[Any, dict[str, Any]], None]:
    """A check that our probabilities name the class about as often as the best peer's."""

    def check(ours: np.ndarray, theirs: dict[str, np.ndarray]) -> None:
        own, *others = ((p.argmax(axis=1) == truth).mean() for p in (ours, *theirs.values()))
        assert own > max(others) - 0.04 - 1.5 / len(truth) ** 0.5, f"{own} against {others}"

    return check


def _pipeline(given: Task, model: Any) -> Any:
    return make_pipeline(*given.steps, model) if given.steps else model


def _fit_and_ask(given: Task, ours: Any, peers: dict[str, Any]) -> Contest:
    def job(model: Any) -> Callable[[], np.ndarray]:
        return lambda: model.fit(given.X, given.y).predict_proba(given.queries)

    jobs = {name: job(_pipeline(given, peer)) for name, peer in peers.items()}
    return Contest(job(ours), jobs, as_accurate(given.truth))


def _unscaled(interface: str, size: int) -> Task:
    given = task(interface, size)
    return given._replace(steps=given.steps[:1])


@feature("Lazy tree: `fit`, `predict_proba`", [*FORMS, GAPS])
def tree(interface: str, size: int) -> Contest:
    peers = {"scikit-learn": DecisionTreeClassifier(random_state=0)}
    return _fit_and_ask(_unscaled(interface, size), setaccio.LazyTreeClassifier(), peers)


@feature("Lazy tree: `fit`, `predict_proba`", [TEXT], (150, 1000, 10_000))
def tree_on_text(interface: str, size: int) -> Contest:
    return tree(interface, size)


@feature("100 lazy trees", ["array", "sparse", TEXT, "pandas"], (150, 1000, 10_000))
def forest(interface: str, size: int) -> Contest:
    ours = setaccio.LazyTreeClassifier(n_trees=100, random_state=0)
    peer = RandomForestClassifier(n_jobs=1 if size < 1000 else -1, random_state=0)
    return _fit_and_ask(_unscaled(interface, size), ours, {"random forest": peer})


def _singly(given: Task, ours: Any, peer: Any) -> Contest:
    """30 calls of one row each, on models that have answered those rows before."""
    rows = [given.queries[row : row + 1] for row in range(30)]

    def job(model: Any) -> Callable[[], np.ndarray]:
        model.fit(given.X, given.y).predict(given.X[:30])
        return lambda: np.concatenate([model.predict_proba(row) for row in rows])

    peers = {"scikit-learn": job(_pipeline(given, peer))}
    return Contest(job(ours), peers, as_accurate(given.truth[:30]))


@feature("Lazy tree: 30 calls of one known row", ["array", "sparse", "dicts"])
def tree_singly(interface: str, size: int) -> Contest:
    peer = DecisionTreeClassifier(random_state=0)
    return _singly(_unscaled(interface, size), setaccio.LazyTreeClassifier(), peer)


@feature("100 lazy trees: 30 calls of one known row", ["array"], (150, 1000, 10_000))
def forest_singly(interface: str, size: int) -> Contest:
    ours = setaccio.LazyTreeClassifier(n_trees=100, random_state=0)
    return _singly(task(interface, size), ours, RandomForestClassifier(random_state=0))


@feature("Lazy tree: `fit`, a call for each new row", ["array"])
def tree_serves(interface: str, size: int) -> Contest:
    X, y, queries, truth, _ = task(interface, size)

    def job(model: Any) -> Callable[[], np.ndarray]:
        return lambda: np.concatenate([*map(model.fit(X, y).predict_proba, queries[:, None])])

    peers = {"scikit-learn": job(DecisionTreeClassifier())}
    return Contest(job(setaccio.LazyTreeClassifier()), peers, as_accurate(truth))


@feature("Lazy tree: `fit`, `explain` 30 rows", ["array"])
def tree_explains(interface: str, size: int) -> Contest:
    X, y, queries, *_ = task(interface, size)
    ours, peer = setaccio.LazyTreeClassifier(), DecisionTreeClassifier()
    queries = queries[:30]

    def paths() -> list[list[tuple[Any, ...]]]:
        nodes = peer.fit(X, y).tree_
        return [
            [(nodes.feature[n], nodes.threshold[n], nodes.value[n]) for n in path]
            for path in peer.decision_path(queries).tolil().rows
        ]

    def check(explanations: list[Any], _: object) -> None:
        for row, why in zip(queries, explanations, strict=True):
            assert why.steps
            assert all(
                (row[int(s.column[1:])] <= s.value) == (s.relation == "≤") for s in why.steps
            )

    return Contest(lambda: ours.fit(X, y).explain(queries), {"decision_path": paths}, check)


def _step(given: Task, ours: Any, peer: Any) -> Contest:
    """Learn a row, and answer it. The peer has no way to add a row, so it is fitted again."""
    X, y, queries, truth, _ = given
    ours.fit(X, y)
    examples, peer = cycle(zip(queries, truth.tolist(), strict=True)), _pipeline(given, peer)

    def step() -> dict[Any, float]:
        x, label = next(examples)
        ours.learn_one(x, label)
        return ours.predict_proba_one(x)

    def check(*_: object) -> None:
        added = np.arange(ours.n_samples_seen_ - len(X)) % len(queries)
        fresh = type(ours)(**ours.get_params())
        fresh.fit(X + [queries[row] for row in added], [*y, *truth[added]])
        np.testing.assert_array_equal(
            ours.predict_proba(queries[:30]), fresh.predict_proba(queries[:30])
        )

    return Contest(step, {"scikit-learn": lambda: peer.fit(X, y).predict_proba(queries[:1])}, check)


@feature("Lazy tree: learn one, predict one", ["dicts"])
def tree_step(interface: str, size: int) -> Contest:
    ours = setaccio.LazyTreeClassifier()
    return _step(_unscaled(interface, size), ours, DecisionTreeClassifier())


@feature("Rote: `fit`, `predict`", FORMS)
def rote(interface: str, size: int) -> Contest:
    X, y, *_ = task(interface, size)
    asked = X[::5]

    def by_dict(keys: Callable[[Any], Any]) -> Callable[[], list[Any]]:
        return lambda: list(map(dict(zip(keys(X), y.tolist(), strict=True)).get, keys(asked)))

    def entries(rows: Any) -> list[tuple[bytes, bytes]]:
        spans = map(slice, rows.indptr[:-1].tolist(), rows.indptr[1:].tolist())
        return [(rows.indices[span].tobytes(), rows.data[span].tobytes()) for span in spans]

    def merge() -> Any:
        return asked.merge(X.assign(label=y).drop_duplicates(list(X)), how="left")["label"]

    def join() -> Any:
        known = X.with_columns(label=y).unique(X.columns)
        return asked.join(known, X.columns, "left", maintain_order="left")["label"]

    peers = {
        "array": {"dict": by_dict(lambda rows: map(np.ndarray.tobytes, rows))},
        "sparse": {"dict": by_dict(entries)},
        "pandas": {"merge": merge, "dict": by_dict(lambda rows: rows.itertuples(False, None))},
        "Polars": {"join": join, "dict": by_dict(pl.DataFrame.rows)},
        "dicts": {"dict": by_dict(lambda rows: (frozenset(x.items()) for x in rows))},
    }[interface]

    def check(ours: np.ndarray, theirs: dict[str, Any]) -> None:
        for answers in theirs.values():  # empty sparse rows are copies, and we let copies vote
            assert (ours == np.asarray(answers)).mean() > (0.9 if interface == "sparse" else 0.9999)

    return Contest(lambda: setaccio.RoteClassifier().fit(X, y).predict(asked), peers, check)


_GRID: dict[str, Any] = {"n_neighbors": [1, 3, 7, 15, 31], "weights": ["uniform", "distance"]}
_ONE_DISTANCE: dict[str, Any] = {"metric": "euclidean", "scale": None, "feature_weights": None}


@feature("Self-tuning classifier, 10 candidates", FORMS, (150, 500, 5000))
def tuning(interface: str, size: int) -> Contest:
    ours = setaccio.KNeighborsClassifierCV(**_GRID, **_ONE_DISTANCE)
    peer = GridSearchCV(neighbors.KNeighborsClassifier(), _GRID)
    return _fit_and_ask(task(interface, size), ours, {"GridSearchCV": peer})


@feature("Self-tuning regressor, 10 candidates", ["array"], (150, 500, 5000))
def tuning_regressor(interface: str, size: int) -> Contest:
    X = task(interface, size).X
    y, peer = np.sin(X[:, 0]) + X[:, 1], GridSearchCV(neighbors.KNeighborsRegressor(), _GRID)
    ours = setaccio.KNeighborsRegressorCV(**_GRID, **_ONE_DISTANCE)

    def check(tuned: Any, _: object) -> None:
        assert abs(tuned.cv_results_["mean_test_score"].max() - peer.best_score_) < 0.15

    return Contest(lambda: ours.fit(X, y), {"GridSearchCV": lambda: peer.fit(X, y)}, check)


@feature("Learning column weights", ["array", "sparse"])
def column_weights(interface: str, size: int) -> Contest:
    X, y, *_ = numbers(size)
    X = FORMS[interface](np.column_stack([X, 2.0 * (y == 0)]))
    ours = setaccio.KNeighborsClassifier(scale="minmax", feature_weights="winnow")
    peer = ExtraTreesClassifier(30, bootstrap=True, max_samples=min(size, 2000), random_state=0)

    def check(weights: np.ndarray, _: object) -> None:
        assert weights[-1] > np.median(weights)

    peers = {"30 extra trees": lambda: peer.fit(X, y).feature_importances_}
    return Contest(lambda: ours.fit(X, y).feature_weights_, peers, check)


@feature("`edit`", ["array", "sparse", "pandas"], (150, 1000, 10_000))
def editing(interface: str, size: int) -> Contest:
    from imblearn.under_sampling import EditedNearestNeighbours

    X, y, *_ = numbers(size, classes=2)
    X = FORMS[interface](X)
    peer = EditedNearestNeighbours(sampling_strategy="all", kind_sel="mode")

    def check(kept: np.ndarray, _: object) -> None:
        differing = np.setxor1d(kept, peer.sample_indices_)
        assert len(differing) <= 0.1 * size * (interface == "sparse")  # its empty rows tie

    peers = {"imbalanced-learn": lambda: peer.fit_resample(X, y)}
    return Contest(lambda: setaccio.edit(X, y), peers, check)


@feature("`condense`", ["array"], (150, 500, 5000))
def condensing(interface: str, size: int) -> Contest:
    from imblearn.under_sampling import CondensedNearestNeighbour

    X, y, *_ = numbers(size, classes=2)

    def check(kept: np.ndarray, _: object) -> None:
        assert neighbors.KNeighborsClassifier(1).fit(X[kept], y[kept]).score(X, y) == 1
        assert len(kept) < 0.7 * size

    peer = CondensedNearestNeighbour(random_state=0)
    peers = {"imbalanced-learn": lambda: peer.fit_resample(X, y)}
    return Contest(lambda: setaccio.condense(X, y), peers, check)


@feature("kNN by HEOM: `fit`, `predict_proba`", FRAMES)
def heom(interface: str, size: int) -> Contest:
    """No peer has the distance, so each searches one-hot columns."""
    from sklearnex.neighbors import KNeighborsClassifier as Intelex

    peers = {"intelex": Intelex(10, algorithm="brute")}
    if size < 10_000:
        peers["scikit-learn"] = neighbors.KNeighborsClassifier(10)
    ours = setaccio.KNeighborsClassifier(10, metric="heom")
    return _fit_and_ask(task(interface, size), ours, peers)


@feature("kNN by HEOM: 30 calls of one row", ["pandas", "dicts"])
def heom_singly(interface: str, size: int) -> Contest:
    ours = setaccio.KNeighborsClassifier(metric="heom")
    return _singly(task(interface, size), ours, neighbors.KNeighborsClassifier())


@feature("kNN by HEOM: learn one, predict one", ["dicts"])
def heom_step(interface: str, size: int) -> Contest:
    ours = setaccio.KNeighborsClassifier(metric="heom")
    return _step(task(interface, size), ours, neighbors.KNeighborsClassifier())


@feature("Gower's distances to 150 rows", ["pandas"])
def gower(interface: str, size: int) -> Contest:
    X = task(interface, size).X

    def by_scipy() -> np.ndarray:
        codes = np.column_stack([pd.factorize(X[name])[0] for name in X.columns[:_WORDS]])
        values = X.iloc[:, _WORDS:].to_numpy()
        values = np.ascontiguousarray(values / np.ptp(values, axis=0))
        words = cdist(codes[:150], codes, "hamming") * _WORDS
        return (words + cdist(values[:150], values, "cityblock")) / X.shape[1]

    return Contest(
        lambda: setaccio.pairwise_distances(X[:150], X, metric="gower"),
        {"SciPy": by_scipy},
        lambda ours, theirs: np.testing.assert_allclose(ours, theirs["SciPy"], atol=1e-12),
    )
