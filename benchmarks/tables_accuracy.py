"""Accuracy with default settings, over 24 tables as they come, id columns included."""

import time
import warnings
from typing import Any

import numpy as np

import setaccio
from benchmarks.harness import workload
from benchmarks.tables import table

TABLES = """anneal audiology breast-w car colic credit-a credit-g diabetes glass heart-c hepatitis
hypothyroid ionosphere iris kr-vs-kp segment sonar soybean splice tic-tac-toe vehicle vote
wine zoo"""
NUMERIC = "diabetes glass ionosphere iris segment sonar vehicle wine"
MIXED = "credit-a heart-c hepatitis tic-tac-toe vote zoo"


def accuracy(model: Any, X: Any, y: np.ndarray) -> float:
    from sklearn.model_selection import StratifiedKFold

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # classes under 5 rows
        folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(y, y))
    return 100 * np.mean([model.fit(X[a], y[a]).score(X[b], y[b]) for a, b in folds])


def over_the_tables(title: str, model: Any, must: float) -> None:
    tables = {name: table(name) for name in TABLES.split()}
    accuracy(model, *tables["zoo"])  # compiles
    start = time.perf_counter()
    scores = {name: accuracy(model, X, y) for name, (X, y) in tables.items()}
    seconds, mean = time.perf_counter() - start, np.mean(list(scores.values()))
    print(", ".join(f"{name} {score:.1f}" for name, score in scores.items()))
    print(f"{title}: {mean:.2f}% in {seconds:.1f} s", f" BELOW {must}" * int(mean < must))


@workload
def self_tuning() -> None:
    over_the_tables("KNeighborsClassifierCV", setaccio.KNeighborsClassifierCV(), 89.5)


@workload
def lazy_trees() -> None:
    over_the_tables("one lazy tree", setaccio.LazyTreeClassifier(), 86.3)
    over_the_tables(
        "100 lazy trees", setaccio.LazyTreeClassifier(n_trees=100, random_state=0), 89.5
    )


@workload
def noise_columns() -> None:
    plain = setaccio.KNeighborsClassifier(scale="standard")
    weighted = setaccio.KNeighborsClassifier(scale="standard", feature_weights="winnow")
    for name in NUMERIC.split():
        X, y = table(name)
        noise = np.random.default_rng(0).normal(size=(len(X), 10 * X.shape[1]))
        _compare(name, plain, weighted, X.to_numpy(), np.hstack([X.to_numpy(), noise]), y)


@workload
def shuffled_columns() -> None:
    """The same for tables with categories. The noise is the real columns, each shuffled."""
    import polars as pl

    plain = setaccio.KNeighborsClassifier(metric="heom")
    weighted = setaccio.KNeighborsClassifier(metric="heom", feature_weights="winnow")
    for name in MIXED.split():
        X, y = table(name)
        random = np.random.default_rng(0)
        noisy = X.with_columns(
            pl.col(column).gather(random.permutation(len(X))).alias(f"{column} {copy}")
            for copy in range(10)
            for column in X.columns
        )
        _compare(name, plain, weighted, X, noisy, y)


def _compare(name: str, plain: Any, weighted: Any, clean: Any, noisy: Any, y: np.ndarray) -> None:
    print(
        f"{name}: clean {accuracy(plain, clean, y):.1f}; with ten noise columns for each, "
        f"{accuracy(plain, noisy, y):.1f} plain and {accuracy(weighted, noisy, y):.1f} weighted"
    )
