"""Made-up inputs for the table. ``BENCHMARK_SEED`` draws other values, widths and classes."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn import datasets

SEED = int(os.environ.get("BENCHMARK_SEED", "0"))


class Sample(NamedTuple):
    """Labelled rows, and a fifth as many more to ask about."""

    X: np.ndarray
    y: np.ndarray
    queries: np.ndarray
    truth: np.ndarray


@cache
def numbers(count: int, width: int | None = None, classes: int | None = None) -> Sample:
    """Gaussian clusters, of 12–40 columns and 3–6 classes unless these are given."""
    drawn_width, drawn_classes = np.random.default_rng(SEED).integers((12, 3), (41, 7)).tolist()
    width = width or drawn_width
    X, y = datasets.make_classification(
        count + count // 5,
        width,
        n_informative=max(width // 2, min(width, 4)),
        n_redundant=0,
        n_classes=classes or drawn_classes,
        n_clusters_per_class=2 if width > 3 else 1,
        random_state=SEED,
    )
    return Sample(X[:count], y[:count], X[count:], y[count:])


def names(X: np.ndarray) -> list[str]:
    return [f"c{column}" for column in range(X.shape[1])]


FORMS: dict[str, Callable[[np.ndarray], Any]] = {
    "array": np.asarray,
    "sparse": lambda X: sparse.csr_array(X * (X > 1)),
    "pandas": lambda X: pd.DataFrame(X, columns=names(X)),
    "Polars": lambda X: pl.DataFrame(X, schema=names(X), orient="row"),
    "dicts": lambda X: [dict(zip(names(X), row, strict=True)) for row in X.tolist()],
}
"""An array as each interface takes it. The sparse form keeps only the values above 1."""
