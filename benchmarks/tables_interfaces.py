"""The learners for tables through each interface and at three sizes, beside scikit-learn's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.feature_extraction import DictVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import setaccio
from benchmarks.harness import best_time, race, workload
from benchmarks.tables import as_accurate, one_hot

SIZES = 150, 5000, 50_000


def interfaces(count: int) -> Iterator[tuple[str, Any, Any, np.ndarray, np.ndarray, Any]]:
    """Name, rows, queries, their labels, and what scikit-learn needs in front to take them."""
    X, y = make_classification(
        count * 5 // 4, 20, n_informative=6, n_classes=3, class_sep=1.5, random_state=0
    )
    words = {f"w{j}": np.char.add("v", X[:, j].round().astype(str)) for j in range(8)}
    frame = pl.DataFrame({**words, **{f"n{j}": X[:, j] for j in range(8, 20)}})
    noise = sparse.random_array((len(X), 2000), density=0.01, rng=0)
    given = {
        "array": (X, "passthrough"),
        "sparse": (sparse.hstack([sparse.csr_array(X), noise], "csr"), "passthrough"),
        "pandas": (frame.to_pandas(), _pandas_one_hot(list(words))),
        "Polars": (frame, one_hot(scale=False)),
        "dicts": (frame.to_dicts(), DictVectorizer(sparse=False)),
    }
    for name, (rows, encoder) in given.items():
        yield f"{name}, {count} rows", rows[:count], rows[count:], y[:count], y[count:], encoder


def _pandas_one_hot(words: list[str]) -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder

    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer((encoder, words), remainder="passthrough")


def compare(title: str, ours: Any, peer: Any, sizes: tuple[int, ...], scale: bool = False) -> None:
    """``fit`` and ``predict_proba``, for a quarter as many queries as rows.

    With `scale`, the peer divides a mixed table's numbers by their range, as `heom` does.
    """
    for count in sizes:
        for name, X, queries, y, truth, encoder in interfaces(count):
            scaler = MinMaxScaler() if scale and encoder != "passthrough" else "passthrough"
            models = ours, make_pipeline(encoder, scaler, peer)
            own, theirs = (
                lambda m=m, X=X, y=y, q=queries: m.fit(X, y).predict_proba(q).argmax(axis=1)
                for m in models
            )
            race(
                f"{title}, {name}",
                own,
                {"scikit-learn": theirs},
                as_accurate(truth, 0.05 + count**-0.5 * 2),
            )


@workload
def lazy_tree() -> None:
    from sklearn.tree import DecisionTreeClassifier

    compare(
        "lazy tree", setaccio.LazyTreeClassifier(), DecisionTreeClassifier(random_state=0), SIZES
    )


@workload
def lazy_forest() -> None:
    from sklearn.ensemble import RandomForestClassifier

    ours = setaccio.LazyTreeClassifier(n_trees=100, random_state=0)
    compare("100 lazy trees", ours, RandomForestClassifier(n_jobs=-1, random_state=0), SIZES[:2])


@workload
def self_tuning() -> None:
    from sklearn.model_selection import GridSearchCV
    from sklearn.neighbors import KNeighborsClassifier

    grid: dict[str, Any] = {"n_neighbors": [1, 3, 7, 15, 31], "weights": ["uniform", "distance"]}
    ours = setaccio.KNeighborsClassifierCV(
        **grid, metric="euclidean", scale=None, feature_weights=None
    )
    compare(
        "tuning 10 candidates",
        ours,
        GridSearchCV(KNeighborsClassifier(), grid),
        SIZES[:2],
        scale=True,
    )


@workload
def rote() -> None:
    def join(X: pd.DataFrame, y: np.ndarray, queries: pd.DataFrame) -> np.ndarray:
        return queries.merge(X.assign(label=y).drop_duplicates(list(X)), how="left")[
            "label"
        ].to_numpy()

    for count in SIZES:
        X, y = next((X, y) for name, X, _, y, *_ in interfaces(count) if "pandas" in name)
        race(
            f"rote, pandas, {count} rows",
            lambda X=X, y=y: setaccio.RoteClassifier().fit(X, y).predict(X[::4]),
            {"pandas merge": lambda X=X, y=y: join(X, y, X[::4])},
            as_accurate(y[::4], 0),
        )


@workload
def explaining_and_learning() -> None:
    """These have no peer: microseconds a row, which should grow no faster than the rows do."""
    for count in SIZES:
        _, X, queries, y, _, _ = list(interfaces(count))[-1]
        for model in (
            setaccio.LazyTreeClassifier(),
            setaccio.RoteClassifier(),
            setaccio.KNeighborsClassifier(metric="heom"),
        ):
            model.fit(X, y).explain(queries[:1])
            jobs = {
                "explain": (lambda m=model, q=queries[:30]: m.explain(q), 30),
                "predict_one": (lambda m=model, x=queries[0]: m.predict_one(x), 1),
                "learn_one": (lambda m=model, x=X[0]: m.learn_one(x, 0), 1),
                "both": (lambda m=model, x=X[0]: (m.predict_one(x), m.learn_one(x, 0)), 1),
            }
            times = (
                f"{name} {best_time(job)[0] / rows * 1e6:,.0f}"
                for name, (job, rows) in jobs.items()
            )
            print(f"{type(model).__name__}, {count} rows: {', '.join(times)} µs")
