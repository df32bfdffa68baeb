"""Narrow, sparse and binary data for the search benchmarks, as (rows, queries)."""

from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import winnow_data
from benchmarks.harness import DATA, DERIVED

Split = tuple[Any, Any]


def _shuffled(both: Any, queries: int) -> Split:
    order = np.random.default_rng(0).permutation(both.shape[0])
    return both[order[queries:]], both[order[:queries]]


def uniform(count: int, width: int, queries: int, dtype: type = np.float64) -> Split:
    both = np.random.default_rng(0).random((count + queries, width)).astype(dtype)
    return both[:count], both[count:]


def clustered(count: int, width: int, queries: int) -> Split:
    """Gaussian clusters whose populations and radii each span two orders of magnitude."""
    random = np.random.default_rng(0)
    shares, radii = 100 ** random.random((2, 200))
    homes = random.choice(200, count + queries, p=shares / shares.sum())
    both = random.standard_normal((count + queries, width)) * radii[homes, None] / 3000
    both += random.random((200, width))[homes]
    return both[:count], both[count:]


def skin() -> Split:
    """Pixel colours (R. Bhatt, A. Dhall). Four rows in five are copies."""
    table = np.loadtxt(DATA / "vectors/Skin_NonSkin.csv.gz", delimiter=",", skiprows=1)
    return _shuffled(table[:, :3], 45_000)


def shuttle() -> Split:
    """UCI Statlog (Shuttle)."""
    parts = (np.loadtxt(DATA / "tables" / name) for name in ("shuttle.trn.gz", "shuttle.tst"))
    return tuple(np.ascontiguousarray(part[:, :9]) for part in parts)


def letter() -> Split:
    """UCI Letter Recognition."""
    path = DATA / "tables/letter.arff"
    table = np.loadtxt(path, delimiter=",", comments=["%", "@"], usecols=range(16))
    return table[:16_000], table[16_000:]


def svmlight(name: str, width: int, queries: int) -> Split:
    from sklearn.datasets import load_svmlight_file

    rows = load_svmlight_file(DATA / name, n_features=width, zero_based=False)[0]
    arrays = rows.data, rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return _shuffled(sparse.csr_matrix(arrays, rows.shape), queries)


def fingerprints() -> Split:
    """Morgan fingerprints of the NCI AIDS screen."""
    return svmlight("molecules/HIV.ecfp4.svm.gz", 2048, 4000)


def tf_idf(name: str) -> Split:
    """One of the sets of texts in `winnow_data`, by scikit-learn's vectorizer."""
    paths = [DERIVED / f"tf-idf-{name}-{part}.npz" for part in ("train", "test")]
    if not paths[1].exists():
        from sklearn.feature_extraction.text import TfidfVectorizer

        texts, vectorizer = getattr(winnow_data, name)(), TfidfVectorizer()
        parts = vectorizer.fit_transform(texts.X), vectorizer.transform(texts.test_X)
        DERIVED.mkdir(parents=True, exist_ok=True)
        for path, part in zip(paths, parts, strict=True):
            sparse.save_npz(path, part.sorted_indices(), compressed=False)
    return tuple(map(sparse.load_npz, paths))


def hashed(split: Split, width: int = 1 << 24) -> Split:
    """The same rows, with their columns strewn over `width`, which is a power of two."""

    def strew(rows: Any) -> Any:
        columns = (rows.indices.astype(np.int64) * 2654435761 % width).astype(np.int32)
        shape = rows.shape[0], width
        return sparse.csr_matrix((rows.data, columns, rows.indptr), shape).sorted_indices()

    return tuple(map(strew, split))


def scattered(count: int, width: int, filled: int, queries: int, seed: int = 0) -> Split:
    """Rows of length 1, with about `filled` values each in columns drawn uniformly."""
    random, total = np.random.default_rng(seed), count + queries
    columns = random.integers(width, size=total * filled, dtype=np.int32)
    starts = np.arange(total + 1, dtype=np.int32) * filled
    both = sparse.csr_matrix((random.random(total * filled), columns, starts), (total, width))
    both.sum_duplicates()
    lengths = np.sqrt(np.add.reduceat(both.data**2, both.indptr[:-1]))
    both.data /= np.repeat(lengths, np.diff(both.indptr))
    return both[:count], both[count:]
