"""Exact search of dense rows with many columns. Times include `fit`."""

import tracemalloc
from functools import partial
from typing import Any

import numpy as np

from benchmarks import search_data as data
from benchmarks import search_peers as peers
from benchmarks.harness import race, workload


def _race(
    title: str, split: data.Split, must: float, extra: Any = None, sample: int = 20, **metric: Any
) -> None:
    rivals = {
        "intelex": peers.intelex(*split, **metric),
        "faiss flat": peers.faiss_flat(*split, **metric),
    }
    check = peers.exact(*split, sample=sample, **metric)
    race(title, peers.ours(*split, **metric), rivals | (extra or {}), check, must)


@workload
def fashion() -> None:
    split = data.fashion()
    _race("Euclidean, Fashion-MNIST", split, 3, {"faiss Panorama": peers.panorama(*split)})


@workload
def gaussian() -> None:
    _race("Euclidean, Gaussian 100,000 x 128", data.synthetic("gaussian"), 2)


@workload
def awkward() -> None:
    for kind in data.AWKWARD:
        _race(f"Euclidean, {kind}", data.synthetic(kind), 2)


@workload
def embeddings() -> None:
    _race("Cosine, MiniLM embeddings", data.embeddings(), 3, metric="cosine")


@workload
def manhattan() -> None:
    rows, queries = data.fashion()
    _race("Manhattan, Fashion-MNIST", (rows, queries[:2000]), 6, p=1)


@workload
def fractions() -> None:
    """The square roots of the pixels, which `fit` cannot keep as bytes."""
    rows, queries = (np.sqrt(part / 255) for part in data.fashion())
    rivals = {"faiss Panorama": peers.panorama(rows, queries)}
    _race("Euclidean, roots of Fashion-MNIST", (rows, queries), 3, rivals)
    _race("Manhattan, roots of Fashion-MNIST", (rows, queries[:2000]), 6, p=1)


@workload
def chebyshev() -> None:
    rows, queries = data.fashion()
    _race("Chebyshev, Fashion-MNIST", (rows, queries[:200]), 2, p=np.inf)


@workload
def minkowski() -> None:
    rows, queries = data.fashion()
    split = rows, queries[:500]
    rivals = {"faiss flat": peers.faiss_flat(*split, p=3)}
    check = peers.exact(*split, p=3, sample=4)
    race("Minkowski p=3, Fashion-MNIST", peers.ours(*split, p=3), rivals, check, 30)


@workload
def one_query() -> None:
    from setaccio import NearestNeighbors

    rows, queries = data.fashion()
    queries = queries[:1000]

    def each(search: Any) -> tuple[np.ndarray, ...]:
        answers = [search(query[None]) for query in queries]
        return tuple(np.concatenate(part) for part in zip(*answers, strict=True))

    model, index = NearestNeighbors(n_neighbors=peers.K).fit(rows), peers.panorama_index(rows)
    rivals = {"faiss Panorama": partial(each, lambda query: index.search(query, peers.K))}
    title = "One query a call, 1,000 calls, Fashion-MNIST"
    race(title, partial(each, model.kneighbors), rivals, peers.exact(rows, queries), 2)


@workload
def memory() -> None:
    """What a model holds after a search, and its peak, against the size of the rows given."""
    from setaccio import NearestNeighbors

    cases = {
        "Gaussian float32": (data.synthetic("gaussian"), 2),
        "Fashion-MNIST float32": (data.fashion(), 2),
        "Fashion-MNIST uint8": (data.fashion(np.uint8), 2),
        "Fashion-MNIST uint8, Manhattan": (data.fashion(np.uint8), 1),
    }
    for name, ((rows, queries), p) in cases.items():
        NearestNeighbors(p=p).fit(rows).kneighbors(queries)  # compiles
        tracemalloc.start()
        model = NearestNeighbors(p=p).fit(rows)
        model.kneighbors(queries)
        held, peak = (size / rows.nbytes for size in tracemalloc.get_traced_memory())
        tracemalloc.stop()
        print(f"{name}: holds {held:.2f} times the rows; peak {peak:.2f}", flush=True)
