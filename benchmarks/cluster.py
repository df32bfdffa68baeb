"""Two Dask workers of one thread each, beside one process of two threads."""

import os
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import numpy as np

import setaccio
from benchmarks import search_data, winnow_data
from benchmarks.harness import best_time, race, workload


@contextmanager
def _cluster() -> Iterator[Any]:
    from distributed import Client

    warnings.filterwarnings("ignore", "Sending large graph")
    with mock.patch.dict(os.environ):  # Dask sets OMP_NUM_THREADS=1 here too, for good
        client = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with client:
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
    _fashion()


@workload
def fashion_untrimmed() -> None:
    """The same, on workers that do not hand every freed buffer back to the system."""
    import dask

    with dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}):
        _fashion()


def _fashion() -> None:
    import dask

    rows, queries = search_data.fashion()
    with _cluster() as client:
        X, Q = _held(client, rows, 2), _held(client, queries, 2)
        for metric, title, asked in (
            ("euclidean", "queries on the client", queries),
            ("euclidean", "queries on the workers", Q),
            ("euclidean", "five times as many queries", np.tile(queries, (5, 1))),
            ("manhattan", "queries on the client", queries),
        ):
            here = queries if asked is Q else asked
            one = setaccio.NearestNeighbors(n_neighbors=10, metric=metric, n_jobs=2)
            many = setaccio.distributed.NearestNeighbors(n_neighbors=10, metric=metric)
            one.fit(rows).kneighbors(queries[:1000])
            race(
                f"Fashion-MNIST, {metric}, {title}",
                lambda m=many, q=asked: dask.compute(*m.fit(X).kneighbors(q)),
                {"one process": lambda m=one, q=here: m.fit(rows).kneighbors(q)},
                _same,
                must=0.8,
            )


def _gaussian(seed: int, count: int) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal((count, 128), np.float32)


@workload
def scaling() -> None:
    """The workers make the partitions, so the client never sees a row."""
    import dask
    import psutil

    def resident() -> int:
        return psutil.Process().memory_info().rss

    def sent(dask_worker: Any) -> int:
        return dask_worker.transfer_outgoing_bytes_total

    queries = _gaussian(0, 2000)
    with _cluster() as client:
        for size in (20_000, 100_000, 1_000_000):  # the first pays for loading the kernels
            X = client.compute([dask.delayed(_gaussian)(seed, size) for seed in (1, 2)])
            y = [dask.delayed(np.resize)(np.arange(10), size) for _ in X]
            client.gather(client.map(len, X))
            model, start = setaccio.distributed.KNeighborsClassifier(10), time.perf_counter()
            model.fit(X, y).predict(queries)
            first, before = time.perf_counter() - start, sum(client.run(sent).values())
            again, _ = best_time(lambda m=model: m.predict(queries), repeats=1)
            moved = (sum(client.run(sent).values()) - before) / len(queries)
            print(
                f"2 shards of {size:,} x 128: client {resident() / 1e6:.0f} MB, workers "
                f"{sum(client.run(resident).values()) / 1e6:.0f} MB; fit and 2,000 queries "
                f"{first:.2f} s, 2,000 more {again:.2f} s; {moved:.0f} bytes moved a query",
                flush=True,
            )


@workload
def newsgroups() -> None:
    """Balanced Winnow in 8 partitions."""
    import dask.array as da

    X, y, test, truth = winnow_data.vectorized(winnow_data.newsgroups())
    alone = setaccio.BalancedWinnow().fit(X, y).score(test, truth)
    print(f"one machine: {100 * alone:.1f}%")
    with _cluster():
        for name, order in (("shuffled", slice(None)), ("sorted by class", y.argsort())):
            parts = da.from_array(X[order], chunks=(-(-len(y) // 8), -1), asarray=False)
            start = time.perf_counter()
            model = setaccio.distributed.BalancedWinnow().fit(parts, y[order])
            seconds = time.perf_counter() - start
            score = model.score(test, truth)
            print(f"8 partitions, {name}: {100 * score:.1f}% in {seconds:.1f} s", flush=True)
