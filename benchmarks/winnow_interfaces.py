"""Each Winnow method through each kind of input, at three sizes, beside scikit-learn."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.harness import best_time, workload
from benchmarks.winnow_data import gaussian
from setaccio import BalancedWinnow, Winnow2

SIZES = (150, 5000, 50_000)


def inputs(X: np.ndarray) -> dict[str, Any]:
    import pandas as pd
    import polars as pl

    names = [f"c{column}" for column in range(X.shape[1])]
    return {
        "array": X,
        "sparse": sparse.csr_matrix(X),
        "pandas": pd.DataFrame(X, columns=names),
        "polars": pl.DataFrame(X, schema=names),
        "dicts": [dict(zip(names, row, strict=True)) for row in X.tolist()],
    }


def table(learner: type, rows: Callable[[np.ndarray], np.ndarray]) -> None:
    """Print scikit-learn's time over ours. Both make five passes in ``fit``."""
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.linear_model import Perceptron, SGDClassifier

    seconds = partial(best_time, repeats=3, patience=0.4)
    print("   rows input        fit  partial  predict    proba  explain, µs a row")
    for size in SIZES:
        X, y, _, _ = gaussian(size, 30, 4)
        for name, given in inputs(rows(X)).items():
            ours, theirs = learner(max_iter=5).fit(given, y), Perceptron(max_iter=5, tol=None)
            logistic = SGDClassifier("log_loss", max_iter=1, tol=None)
            encode = (
                DictVectorizer(sparse=False).fit(given[:1]).transform if name == "dicts" else None
            )

            def peer(method: Any, *rest: Any, given: Any = given, encode: Any = encode) -> Any:
                return lambda: method(encode(given) if encode else given, *rest)

            with warnings.catch_warnings(action="ignore"):
                peer(logistic.fit, y)()
                pairs = [
                    (partial(ours.fit, given, y), peer(theirs.fit, y)),
                    (partial(ours.partial_fit, given, y), peer(theirs.partial_fit, y)),
                    (partial(ours.predict, given), peer(theirs.predict)),
                    (partial(ours.predict_proba, given), peer(logistic.predict_proba)),
                ]
                ratios = []
                for own, other in pairs:
                    own()
                    # The peer leaves BLAS threads spinning.
                    ratios.append(seconds(other)[0] / seconds(own, settle=0.15)[0])
            assert ours.score(given, y) > (peer(theirs.predict)() == y).mean() - 0.15
            ours.explain(given[:1])
            explaining = seconds(partial(ours.explain, given[:150]))[0] / 150e-6
            print(
                f"{size:7} {name:7}", *(f"{ratio:7.1f}x" for ratio in ratios), f"{explaining:8.0f}"
            )


@workload
def balanced() -> None:
    table(BalancedWinnow, lambda X: X * np.arange(1, 31))


@workload
def textbook() -> None:
    table(partial(Winnow2, 1.2), lambda X: (X > 0).astype(float))
