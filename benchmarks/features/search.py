"""All pairs of rows, and neighbours in rows of other shapes. A time includes ``fit``."""

from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import metrics

import setaccio
from benchmarks import engine_data, engine_peers
from benchmarks import search_peers as peers
from benchmarks.features.inputs import FORMS, SEED, numbers
from benchmarks.features.table import Contest, feature

SQUARES = (150, 1_000, 3_200)
"""Rows, for about ten times the pairs."""


def _all_pairs(interface: str, size: int, metric: str, width: int | None = None) -> Contest:
    plain = numbers(size, width).X
    X = FORMS[interface](plain)
    dense = X.toarray() if interface == "sparse" else plain
    rivals = {"scikit-learn": partial(metrics.pairwise_distances, X, metric=metric)}
    if metric == "cityblock" and size > 500:
        rivals["scikit-learn"] = partial(rivals["scikit-learn"], n_jobs=-1)
    if interface != "sparse" and not width:
        rivals["SciPy"] = partial(cdist, X, X, metric)

    def check(ours: np.ndarray, _: Any) -> None:
        truth = cdist(dense[::50], dense, metric)
        known = ~np.isnan(truth)  # SciPy has no cosine for a row of zeros
        np.testing.assert_allclose(ours[::50][known], truth[known], 1e-11, 1e-15)

    return Contest(partial(setaccio.pairwise_distances, X, metric=metric), rivals, check)


@feature("`pairwise_distances`, Euclidean", ("array", "sparse", "pandas", "Polars"), SQUARES)
def euclidean_pairs(interface: str, size: int) -> Contest:
    return _all_pairs(interface, size, "euclidean")


@feature("`pairwise_distances`, Manhattan", ("array", "sparse"), SQUARES)
def manhattan_pairs(interface: str, size: int) -> Contest:
    return _all_pairs(interface, size, "cityblock")


@feature("`pairwise_distances`, cosine, 500 columns", ("array", "sparse"), SQUARES)
def cosine_pairs(interface: str, size: int) -> Contest:
    return _all_pairs(interface, size, "cosine", 500)


def _dense(size: int, width: int | None, k: int, most: int, **metric: Any) -> Contest:
    X, _, queries, _ = numbers(size, width)
    split = X.astype(np.float32), queries[:most].astype(np.float32)
    rivals = {"intelex": peers.intelex(*split, k, **metric)}
    if X.shape[1] < 8:
        rivals = engine_peers.trees(*split, k)
    if X.shape[1] >= 8 or size < 1000:
        rivals["faiss"] = peers.faiss_flat(*split, k, **metric)
    check = peers.exact(*split, sample=3, **metric)
    return Contest(peers.ours(*split, k, **metric), rivals, check)


@feature("`kneighbors`, 3 columns", ("array",))
def three_columns(_: str, size: int) -> Contest:
    return _dense(size, 3, 10, size)


@feature("`kneighbors`, cosine, 256 columns", ("array",))
def wide_rows(_: str, size: int) -> Contest:
    return _dense(size, 256, 10, 2000, metric="cosine")


@feature("`kneighbors`, k = 100", ("array",))
def many_neighbours(_: str, size: int) -> Contest:
    return _dense(size, None, 100, 2000)


@feature("`kneighbors`, cosine, 20 of 20,000 columns filled", ("sparse",))
def words(_: str, size: int) -> Contest:
    split = engine_data.scattered(size, 20_000, 20, min(size // 5, 2000), SEED)
    rivals = {"sparse_dot_topn": engine_peers.top_products(*split)}
    check = engine_peers.exact_sparse(*split, "cosine", sample=2)
    return Contest(peers.ours(*split, metric="cosine"), rivals, check)
