"""Peers for dense search, each a call that builds and searches, and the check of our answers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

K = 10
Search = Callable[[], Any]


def ours(rows: Any, queries: Any, k: int = K, **options: Any) -> Search:
    from setaccio import NearestNeighbors

    return lambda: NearestNeighbors(n_neighbors=k, **options).fit(rows).kneighbors(queries)


def intelex(
    rows: Any, queries: Any, k: int = K, algorithm: str = "brute", **options: Any
) -> Search:
    from sklearnex.neighbors import NearestNeighbors

    model = NearestNeighbors(n_neighbors=k, algorithm=algorithm, n_jobs=-1, **options)
    return lambda: model.fit(rows).kneighbors(queries)


def scikit_learn(rows: Any, queries: Any, k: int = K, **options: Any) -> Search:
    from sklearn.neighbors import NearestNeighbors

    return lambda: NearestNeighbors(n_neighbors=k, **options).fit(rows).kneighbors(queries)


def faiss_flat(
    rows: Any, queries: Any, k: int = K, metric: str = "minkowski", p: float = 2
) -> Search:
    import faiss

    def cosine() -> Any:
        units = [np.array(vectors) for vectors in (queries, rows)]
        for vectors in units:
            faiss.normalize_L2(vectors)
        return faiss.knn(*units, k, faiss.METRIC_INNER_PRODUCT)

    kind = {1: faiss.METRIC_L1, 2: faiss.METRIC_L2, np.inf: faiss.METRIC_Linf}.get(
        p, faiss.METRIC_Lp
    )
    return cosine if metric == "cosine" else lambda: faiss.knn(queries, rows, k, kind, p)


def panorama_index(rows: np.ndarray) -> Any:
    import faiss

    width = rows.shape[1]
    levels = {784: 28}.get(width, width // 32)
    index = faiss.index_factory(width, f"PCA{width},FlatL2Panorama{levels}_512")
    index.train(rows[:10_000])
    index.add(rows)
    return index


def panorama(rows: np.ndarray, queries: np.ndarray, k: int = K) -> Search:
    return lambda: panorama_index(rows).search(queries, k)


def exact(
    rows: Any, queries: Any, metric: str = "minkowski", p: float = 2, sample: int = 20
) -> Callable[..., None]:
    """A check of (distances, rows) against SciPy's float64 distances, on evenly spread queries."""

    def check(answer: tuple[np.ndarray, np.ndarray], _: object = None) -> None:
        distances, found = answer
        some = np.unique(np.linspace(0, len(queries) - 1, sample).astype(int))
        options = {"p": p} if metric == "minkowski" else {}
        blocks = np.array_split(rows, 1 + rows.size // 200_000)
        matrix = np.hstack([cdist(queries[some], block, metric, **options) for block in blocks])
        truth = np.sort(matrix, axis=1)[:, : found.shape[1]]
        for ours in (distances[some], np.take_along_axis(matrix, found[some], axis=1)):
            np.testing.assert_allclose(ours, truth, rtol=1e-9, atol=1e-12)
        if (np.diff(np.sort(found, axis=1), axis=1) == 0).any():
            raise AssertionError("a row is listed twice")

    return check
