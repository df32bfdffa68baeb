"""Peers for narrow, sparse and binary rows, and the check of our answers on sparse ones."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from benchmarks.search_peers import K, Search, intelex


def trees(rows: np.ndarray, queries: np.ndarray, k: int = K, p: float = 2) -> dict[str, Search]:
    """Only SciPy's knows another p."""
    from pykdtree.kdtree import KDTree

    rivals = {
        "cKDTree": lambda: cKDTree(rows, 16, False, False, False).query(
            queries, k, 0, p, workers=-1
        )
    }
    if p == 2:
        rivals["pykdtree"] = lambda: KDTree(rows).query(queries, k)
        rivals["intelex"] = intelex(rows, queries, k, "kd_tree" if rows.shape[1] < 12 else "brute")
    return rivals


def top_products(rows: Any, queries: Any, k: int = K) -> Search:
    """For rows of length 1."""
    from joblib import cpu_count
    from sparse_dot_topn import sp_matmul_topn

    threads = cpu_count()
    return lambda: sp_matmul_topn(queries, rows.T.tocsr(), k, sort=True, n_threads=threads)


def faiss_binary(rows: np.ndarray, queries: np.ndarray, k: int = K) -> Search:
    """Hamming's distance. Its time leaves out packing the bits, which ours includes."""
    import faiss

    codes, asked = np.packbits(rows, axis=1), np.packbits(queries, axis=1)

    def search() -> Any:
        index = faiss.IndexBinaryFlat(8 * codes.shape[1])
        index.add(codes)
        return index.search(asked, k)

    return search


def _from_query(rows: Any, query: Any, metric: str) -> np.ndarray:
    """SciPy's distances. The columns that the query lacks are folded into one that counts alike."""
    own, rest = rows[:, query.indices].toarray(), rows.astype(float)
    rest.data[np.isin(rest.indices, query.indices)] = 0
    values = np.append(query.data, 0)[None]
    if metric in ("jaccard", "hamming"):
        others = np.asarray((rest != 0).sum(axis=1)).ravel()
        if metric == "hamming":
            return ((own != query.data).sum(axis=1) + others) / rows.shape[1]
        return ((own == 0).sum(axis=1) + others) / np.maximum(query.nnz + others, 1)
    if metric == "chebyshev":
        folded = abs(rest).max(axis=1).toarray()
    else:
        p = 1 if metric == "cityblock" else 2
        folded = np.asarray(abs(rest).power(p).sum(axis=1)) ** (1 / p)
    distances = cdist(values, np.column_stack([own, folded]), metric)[0]
    return np.where(np.isnan(distances), (query.nnz > 0) | (np.diff(rows.indptr) > 0), distances)


def exact_sparse(rows: Any, queries: Any, metric: str, sample: int = 5) -> Callable[..., None]:
    """A check of (distances, rows) on evenly spread queries."""

    def check(answer: tuple[np.ndarray, np.ndarray], _: object = None) -> None:
        for at in np.linspace(0, queries.shape[0] - 1, sample).astype(int):
            line = _from_query(rows, queries[[at]], metric)
            for ours in (answer[0][at], line[answer[1][at]]):
                np.testing.assert_allclose(ours, np.sort(line)[: len(ours)], 1e-9, 1e-12)
        if (np.diff(np.sort(answer[1], axis=1), axis=1) == 0).any():
            raise AssertionError("a row is listed twice")

    return check
