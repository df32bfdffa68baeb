"""Two Dask workers of one thread each, beside one process of two threads."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import setaccio
from benchmarks import search_data, winnow_data
from benchmarks.harness import best_time, race, workload


@contextmanager
def _cluster() -> Iterator[Any]:
    from distributed import Client

    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        yield client


def _held(client: Any, array: np.ndarray, parts: int) -> Any:
    """`array` as a Dask array that the workers already hold, in equal shares."""
    import dask.array as da

    workers, blocks = list(client.nthreads()), []
    for number, part in enumerate(np.array_split(array, parts)):
        future = client.scatter(part, workers=[workers[number % len(workers)]], hash=False)
        blocks.append(da.from_delayed(future, part.shape, part.dtype))
    return da.concatenate(blocks)


def _same(ours: Any, theirs: dict[str, Any]) -> None:
    np.testing.assert_array_equal(ours, theirs["one process"])


@workload
def fashion() -> None:
    """The ratio is the share of one process's speed. Both times include ``fit``."""
    rows, queries = search_data.fashion()
    with _cluster() as client:
        X, Q = _held(client, rows, 2), _held(client, queries, 2)
        for metric, title, asked in (
            ("euclidean", "queries on the client", queries),
            ("euclidean", "queries on the workers", Q),
            ("manhattan", "queries on the client", queries),
        ):
            one = setaccio.NearestNeighbors(n_neighbors=10, metric=metric, n_jobs=2)
            many = setaccio.distributed.NearestNeighbors(n_neighbors=10, metric=metric)
            one.fit(rows).kneighbors(queries)
            race(
                f"Fashion-MNIST, {metric}, {title}",
                lambda m=many, q=asked: [np.asarray(a) for a in m.fit(X).kneighbors(q)],
                {"one process": lambda m=one: m.fit(rows).kneighbors(queries)},
                _same,
                must=0.8,
            )


@workload
def client_memory() -> None:
    """Partitions are read from files on the workers, so the client never sees a row."""
    import dask
    import psutil

    rng, process = np.random.default_rng(0), psutil.Process()
    queries = rng.normal(size=(1000, 128)).astype(np.float32)
    with tempfile.TemporaryDirectory() as folder, _cluster() as client:
        files = [Path(folder, f"{number}.npy") for number in range(20)]
        for file in files:
            np.save(file, rng.standard_normal((100_000, 128), np.float32))
        for count in (2, 2, 20):  # the first only warms up
            X = [dask.delayed(np.load)(file) for file in files[:count]]
            y = [dask.delayed(np.resize)(np.arange(10), 100_000) for _ in X]
            model = setaccio.distributed.KNeighborsClassifier(10)
            start = time.perf_counter()
            model.fit(X, y).predict(queries)
            first = time.perf_counter() - start
            again, _ = best_time(lambda m=model: m.predict(queries), repeats=2)
            workers = sum(client.run(lambda: psutil.Process().memory_info().rss).values())
            print(
                f"{count * 100_000:,} x 128: client {process.memory_info().rss / 1e6:.0f} MB, "
                f"workers {workers / 1e6:.0f} MB; fit and 1,000 queries {first:.2f} s, "
                f"1,000 more {again:.3f} s",
                flush=True,
            )


@workload
def newsgroups() -> None:
    """Balanced Winnow in 8 partitions."""
    import dask.array as da

    texts = winnow_data.newsgroups()
    vectorizer = setaccio.TextVectorizer()
    X, test = vectorizer.fit_transform(texts.train), vectorizer.transform(texts.test)
    y = texts.train_labels
    alone = setaccio.BalancedWinnow().fit(X, y).score(test, texts.test_labels)
    print(f"one machine: {100 * alone:.1f}%")
    with _cluster():
        for name, order in (("shuffled", slice(None)), ("sorted by class", y.argsort())):
            parts = da.from_array(X[order], chunks=(-(-len(y) // 8), -1), asarray=False)
            start = time.perf_counter()
            model = setaccio.distributed.BalancedWinnow().fit(parts, y[order])
            seconds = time.perf_counter() - start
            score = model.score(test, texts.test_labels)
            print(f"8 partitions, {name}: {100 * score:.1f}% in {seconds:.1f} s", flush=True)
