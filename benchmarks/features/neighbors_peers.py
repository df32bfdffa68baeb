"""What a user would write with each peer to search, vote and average. All use k = 5."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree
from sklearn import neighbors
from sklearn.feature_extraction import DictVectorizer

K = 5
Job = Callable[[], Any]


def estimators(X: Any) -> dict[str, Any]:
    """The modules with scikit-learn's estimators that can be the fastest on `X`."""
    if sparse.issparse(X):
        return {"scikit-learn": neighbors}
    from sklearnex import neighbors as intelex

    return {"intelex": intelex} | ({"scikit-learn": neighbors} if len(X) < 10_000 else {})


def matrices(X: Any, queries: Any) -> tuple[Any, Any]:
    """Dicts as arrays; other input as it is."""
    if not isinstance(X, list):
        return X, queries
    vectorizer = DictVectorizer(sparse=False)
    return vectorizer.fit_transform(X), vectorizer.transform(queries)


def searches(X: Any, queries: Any) -> dict[str, Job]:
    """Bare searches, which give distances (faiss: their squares, in float32) and row numbers."""
    import faiss

    def flat() -> Any:
        rows, asked = (np.ascontiguousarray(part, np.float32) for part in matrices(X, queries))
        return faiss.knn(asked, rows, K)

    def tree() -> Any:
        rows, asked = matrices(X, queries)
        return cKDTree(rows, 16, False, False, False).query(asked, K)

    if sparse.issparse(X):
        return {}
    return {"faiss": flat} | ({"cKDTree": tree} if len(X) < 1000 else {})


def finishing(X: Any, queries: Any, finish: Callable[..., Any]) -> dict[str, Job]:
    """Each of `searches`, followed by ``finish(distances, rows)``."""
    return {name: lambda job=job: finish(*job()) for name, job in searches(X, queries).items()}


def shares(y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The share of each class among the `rows` of each query."""
    classes, codes = np.unique(y, return_inverse=True)
    return (codes[rows][..., None] == np.arange(len(classes))).mean(axis=1)


def dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else np.asarray(matrices(X, X)[0], float)
