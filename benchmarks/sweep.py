"""Vary one thing at a time, to find where a peer wins or the planner picks badly.

Each line races every peer that suits the shape, and names the engine that the planner chose.
"""

from typing import Any
from unittest import mock

import numpy as np

from benchmarks import engine_data as data
from benchmarks import engine_peers
from benchmarks import search_peers as peers
from benchmarks.harness import best_time, race, workload
from benchmarks.search_data import synthetic
from setaccio.search import Index, Metric, index, planner
from setaccio.search.engine import Job
from setaccio.search.survey import Survey


def _job(split: data.Split, metric: Metric, k: int) -> Job:
    return Job(split[0], metric, k, split[1].shape[0], Survey(split[0], metric))


def _chosen(job: Job) -> str:
    return planner.cheapest(job, job.queries)[0].__name__


def _race_dense(split: data.Split, k: int = 10, note: str = "") -> None:
    (count, width), queries = split[0].shape, len(split[1])
    rivals = engine_peers.trees(*split, k) if width <= 8 else {}
    if width > 8 or count * queries <= 1e8:
        rivals["intelex brute"] = peers.intelex(*split, k)
        rivals["faiss flat"] = peers.faiss_flat(*split, k)
    if count * queries <= 1e6:
        rivals["scikit-learn"] = peers.scikit_learn(*split, k)
    engine = _chosen(_job(split, Metric(), k))
    title = f"{count:,} x {width}{note}, {queries:,} queries, k={k} [{engine}]"
    race(title, peers.ours(*split, k), rivals, peers.exact(*split, sample=3))


def _race_sparse(split: data.Split, k: int, title: str) -> None:
    rivals = {"sparse_dot_topn": engine_peers.top_products(*split, k)}
    if split[0].nnz > np.prod(split[0].shape) / 20:
        rivals["intelex, given dense"] = peers.intelex(*(part.toarray() for part in split), k)
    title += f", k={k} [{_chosen(_job(split, Metric('cosine'), k))}]"
    check = engine_peers.exact_sparse(*split, "cosine", sample=2)
    race(title, peers.ours(*split, k, metric="cosine"), rivals, check)


@workload
def rows() -> None:
    for width in (3, 32):
        for count in (100, 1000, 10_000, 100_000, 2_000_000):
            _race_dense(synthetic("gaussian", count, width, 1000))


@workload
def columns() -> None:
    for width in (2, 4, 6, 8, 12, 16, 32, 64, 256, 1024, 4096):
        _race_dense(synthetic("gaussian", 20_000, width, 2000))


@workload
def neighbours() -> None:
    for k in (1, 10, 100, 1000):
        for width in (3, 64):
            _race_dense(synthetic("gaussian", 50_000, width, 2000), k)
        texts, asked = data.tf_idf("newsgroups")
        _race_sparse((texts, asked[:1000]), k, "20 Newsgroups, 1,000 queries")


@workload
def queries() -> None:
    for width in (3, 64):
        for count in (1, 10, 100, 1000, 10_000, 100_000):
            _race_dense(synthetic("gaussian", 20_000, width, count))


@workload
def density() -> None:
    for filled in (1, 5, 25, 100, 400, 2000):
        split = data.scattered(10_000, 1000, filled, 500)
        share = split[0].nnz / np.prod(split[0].shape)
        _race_sparse(split, 10, f"CSR 10,000 x 1,000, {share:.1%} filled, 500 queries")


@workload
def duplicates() -> None:
    for width in (3, 32):
        for distinct in (1, 100, 10_000, 50_000):
            pool, asked = synthetic("gaussian", distinct, width, 1000)
            drawn = pool[np.random.default_rng(0).integers(distinct, size=100_000)]
            _race_dense((drawn, asked), note=f" drawn from {distinct:,}")


def _regret(title: str, split: data.Split, metric: Metric) -> None:
    """Time each engine that offers to do a job within 30 times the best offer."""
    job = _job(split, metric, 10)
    offers = {e: c.build + job.queries * c.query for e in planner.ENGINES if (c := e.cost(job))}
    seconds = {}

    def search() -> Any:
        return Index(split[0], metric).nearest(split[1], 10, n_jobs=1)

    for engine, offer in offers.items():
        if offer < 30 * min(offers.values()):
            choice = engine, engine.cost(job)._replace(build=0, query=0)
            with mock.patch.object(index, "cheapest", return_value=choice):
                search()
                seconds[engine] = best_time(search, patience=0.2)[0]
    regret = seconds[planner.cheapest(job, job.queries)[0]] / min(seconds.values())
    times = (
        f"{e.__name__} {s * 1e3:.3g} ms, not {offers[e] / 1e6:.3g}" for e, s in seconds.items()
    )
    print(f"{title}: {_chosen(job)} takes {regret:.2f} of the best time  ({'; '.join(times)})")


@workload
def choices() -> None:
    """On one core, near where one engine gives way to another."""
    for count, width, asked in (
        (300, 8, 300),
        (5000, 8, 50),
        (50_000, 10, 1000),
        (50_000, 14, 1000),
    ):
        split = synthetic("gaussian", count, width, asked)
        _regret(f"Gaussian {count:,} x {width}, {asked:,} queries", split, Metric())
    _regret("Letter", data.letter(), Metric())
    _regret("Shuttle, Manhattan", data.shuttle(), Metric(p=1))
    _regret("Clustered 100,000 x 32", data.clustered(100_000, 32, 5000), Metric())
    census = data.svmlight("svmlight/a9a.gz", 123, 2000)
    _regret("a9a as CSR", census, Metric())
    _regret("a9a as dense", tuple(part.toarray() for part in census), Metric())
    _regret("a9a as CSR, Jaccard", census, Metric("jaccard"))
    for filled in (20, 60, 200):
        _regret(f"CSR, {filled} of 400", data.scattered(20_000, 400, filled, 500), Metric("cosine"))
