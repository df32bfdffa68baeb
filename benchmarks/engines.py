"""Exact search of narrow, sparse and binary rows. Times include `fit`."""

import gc
import tracemalloc
from typing import Any

import numpy as np

from benchmarks import engine_data as data
from benchmarks import engine_peers
from benchmarks import search_peers as peers
from benchmarks.harness import race, workload


def _race_trees(title: str, split: data.Split, must: float, **metric: Any) -> None:
    rivals = engine_peers.trees(*split, **metric)
    race(title, peers.ours(*split, **metric), rivals, peers.exact(*split, **metric), must)


@workload
def three_columns() -> None:
    _race_trees("Uniform 1,000,000 x 3", data.uniform(1_000_000, 3, 200_000), 1.5)


@workload
def eight_columns() -> None:
    _race_trees("Uniform 1,000,000 x 8", data.uniform(1_000_000, 8, 50_000), 2)


@workload
def clustered() -> None:
    _race_trees("Clustered 1,000,000 x 3", data.clustered(1_000_000, 3, 200_000), 1.5)
    _race_trees("Clustered 300,000 x 8", data.clustered(300_000, 8, 30_000), 2)


@workload
def real_tables() -> None:
    _race_trees("Skin", data.skin(), 1.5)
    _race_trees("Shuttle", data.shuttle(), 2)
    _race_trees("Letter", data.letter(), 2)


@workload
def narrow_metrics() -> None:
    split = data.uniform(200_000, 4, 20_000)
    for p in (1, 1.5, 3, np.inf):
        _race_trees(f"Uniform 200,000 x 4, p={p}", split, 2, p=p)


def _race_cosine(title: str, split: data.Split, must: float) -> None:
    rivals = {"sparse_dot_topn": engine_peers.top_products(*split)}
    check = engine_peers.exact_sparse(*split, "cosine")
    race(title, peers.ours(*split, metric="cosine"), rivals, check, must)


@workload
def sparse_cosine() -> None:
    split = data.tf_idf("newsgroups")
    _race_cosine("Sparse cosine, 20 Newsgroups", split, 4)
    _race_cosine("The same in 2^24 hashed columns", data.hashed(split), 4)
    _race_cosine("Sparse cosine, R8", data.tf_idf("r8"), 2)
    _race_cosine("Sparse cosine, SMS", data.tf_idf("sms"), 1)


@workload
def scattered() -> None:
    split = data.scattered(1_000_000, 1_000_000, 10, 50_000)
    _race_cosine("Sparse cosine, 1,000,000 rows of 10 in 1,000,000 columns", split, 1)


@workload
def sparse_metrics() -> None:
    """scikit-learn takes only the first two as sparse; the rest it is given dense."""
    rows, queries = data.tf_idf("r8")
    common = np.argsort(np.bincount(rows.indices))[-2000:]
    for metric in ("euclidean", "manhattan", "chebyshev", "hamming"):
        split = given = rows, queries
        if metric in ("chebyshev", "hamming"):
            split = rows[:, np.sort(common)], queries[:200, np.sort(common)]
            given = split[0].toarray(), split[1].toarray()
        rivals = {"scikit-learn": peers.scikit_learn(*given, metric=metric, n_jobs=-1)}
        check = engine_peers.exact_sparse(*split, metric.replace("manhattan", "cityblock"))
        race(f"Sparse {metric}, R8", peers.ours(*split, metric=metric), rivals, check, 2)


@workload
def fingerprints() -> None:
    split = data.fingerprints()
    dense = tuple(part.astype(bool).toarray() for part in split)
    forms = {"CSR": split, "bool": dense, "uint8": tuple(part.view(np.uint8) for part in dense)}
    rivals = {"faiss binary": engine_peers.faiss_binary(*dense)}
    for metric in ("jaccard", "hamming"):
        check = engine_peers.exact_sparse(*split, metric)
        for name, given in forms.items():
            race(f"{metric}, HIV as {name}", peers.ours(*given, metric=metric), rivals, check, 5)


@workload
def binary_codes() -> None:
    for width in (64, 256, 1024):
        split = tuple(part < 0.5 for part in data.uniform(100_000, width, 2000))
        rivals = {"faiss binary": engine_peers.faiss_binary(*split)}
        ours, check = peers.ours(*split, metric="hamming"), peers.exact(*split, "hamming", sample=5)
        race(f"Hamming, 100,000 random codes of {width} bits", ours, rivals, check, 2)


@workload
def memory() -> None:
    """What an index keeps, and its peak with the answers, as shares of the rows' own bytes."""
    from setaccio.search import Index, Metric

    molecules, texts = data.fingerprints(), data.tf_idf("newsgroups")
    jobs = {
        "1,000,000 x 3, float64": (data.uniform(1_000_000, 3, 5000), Metric()),
        "1,000,000 x 2, float32": (data.uniform(1_000_000, 2, 5000, np.float32), Metric()),
        "1,000,000 x 8, float32": (data.uniform(1_000_000, 8, 5000, np.float32), Metric()),
        "Skin": (data.skin(), Metric()),
        "20 Newsgroups": (texts, Metric("cosine")),
        "the same in float32": ([part.astype(np.float32) for part in texts], Metric("cosine")),
        "the same hashed": (data.hashed(texts), Metric("cosine")),
        "the same, Chebyshev": (texts, Metric(p=np.inf)),
        "HIV as CSR": (molecules, Metric("jaccard")),
        "HIV as bool": ([part.astype(bool).toarray() for part in molecules], Metric("jaccard")),
    }
    for title, ((rows, queries), metric) in jobs.items():
        Index(rows, metric).nearest(queries[:2000], peers.K)  # compile
        tracemalloc.start()
        index = Index(rows, metric)
        index.nearest(queries[:2000], peers.K)
        gc.collect()
        kept, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        arrays = [rows] if isinstance(rows, np.ndarray) else [rows.data, rows.indices, rows.indptr]
        own = sum(array.nbytes for array in arrays)
        print(f"{title}: keeps {kept / own:.2f}, peak {peak / own:.2f}")
