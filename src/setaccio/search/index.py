"""A set of rows that builds only the engine that its queries repay."""

import math
import os
import threading
import weakref
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from setaccio.compute.card import on_card, to_host
from setaccio.compute.threads import thread_count
from setaccio.search.cuda import can_search
from setaccio.search.direct import THREADED, Direct, row_cost
from setaccio.search.duplicates import find_copies
from setaccio.search.engine import Engine, Job
from setaccio.search.kept import Goal, Kept
from setaccio.search.metric import Metric, Rows
from setaccio.search.pairs import like, measuring, stored
from setaccio.search.planner import cheapest
from setaccio.search.searcher import Copies, Plan, Positions, Searcher, as_slice
from setaccio.search.survey import Survey, section

COSINE_ZERO = 1e-12
_OUTLOOK = 8  # each query that has come is taken to promise so many more
_DRIFT = 0.02
_TRIVIAL = 1.5e5
_ONE = (np.zeros(1, np.int64),)


class _Built(NamedTuple):
    engine: Engine
    metric: Metric
    covers: int  # the rows after these are the tail, which is scanned directly
    copies: Copies


class _Verdict(NamedTuple):
    """The last review. It stands for calls of its shape until the outlook has doubled."""

    shape: tuple[int, ...] = ()
    outlook: float = 0
    query_cost: float = 0


class Index(Searcher):
    """Exact search of `rows`, which are not copied and must not change. Costs nothing to make.

    With `gpu`, the GPU does the search if it can. Rows and queries may be on the card either way.
    """

    def __init__(self, rows: Rows, metric: Metric, gpu: bool = False) -> None:
        self._gpu = gpu and not sparse.issparse(rows) and can_search(metric, rows.shape[1])
        self.rows, self.metric = self._stored(rows), metric
        self.zero = COSINE_ZERO if metric.name == "cosine" else 0.0
        self._built: _Built | None = None
        self._survey = Survey(self.rows, metric)
        self._served = 0  # queries since the engine was built
        self._repeats = 0  # like calls in a row, with no rows added: a sign of many more
        self._drifting = False  # the scaling has changed, and so may again
        self._verdict = _Verdict()
        self._lock = threading.Lock()
        _INDEXES.add(self)

    def __len__(self) -> int:
        return self.rows.shape[0]

    def grow(self, rows: Rows, metric: Metric | None = None) -> None:
        """Take `rows`, which are the present ones followed by more.

        `metric` is the present one with a new scaling. Minkowski's distances rise with the weights,
        so an engine's bounds hold while no weight is below those that it was built for.
        """
        if rows.shape[0] < len(self) or rows.shape[1] != self.rows.shape[1]:
            raise ValueError(f"rows of shape {self.rows.shape} cannot grow into {rows.shape}")
        with self._lock:
            self.rows = self._stored(rows)
            self._survey = self._survey.grown(self.rows)
            if metric is not None:
                self.metric, self._drifting = metric, not self._gpu
            # The GPU measures by the metric that it was built for, and builds at little cost.
            if self._built and (self._gpu or (metric and not _bounds(self._built.metric, metric))):
                self._built, self._verdict, self._served = None, _Verdict(), 0

    def _stored(self, rows: Rows) -> Rows:
        return rows if self._gpu and on_card(rows) else stored(to_host(rows))

    def _plan(self, queries: Rows, goal: Goal, n_jobs: int | None) -> Plan:
        with self._lock:
            job = Job(self.rows, self.metric, goal.k, queries.shape[0], self._survey, self._gpu)
            self._review(job, n_jobs)
            built, query_cost = self._built, self._verdict.query_cost
        covers = built.covers if built else 0
        engines: list[Engine] = [built.engine] if built else []
        if covers < job.rows.shape[0]:
            engines.append(Direct(job.rows, range(covers, job.rows.shape[0]), job.metric))

        def scan(positions: Positions, kept: Kept) -> None:
            batch = section(queries, as_slice(positions))
            if job.gpu:  # it measures on the card
                return engines[0].scan(batch, None, kept)
            batch = like(job.rows, to_host(batch))
            with measuring(batch, job.rows, job.metric) as measure:
                for engine in engines:
                    engine.scan(batch, measure, kept)

        threaded = job.queries > 1 and not job.gpu and job.queries * query_cost > THREADED
        threads = thread_count(n_jobs) if threaded else 1
        batches = engines[0].batches(queries, goal.k, threads) if job.queries > 1 else _ONE
        return Plan(batches, scan, threads, built.copies if built else Copies())

    def _review(self, job: Job, n_jobs: int | None) -> None:
        """Build a better engine if the queries to be expected would repay it."""
        shape = job.rows.shape[0], job.k, job.queries
        self._repeats = self._repeats + 1 if shape == self._verdict.shape else 0
        outlook = job.queries + _OUTLOOK * self._served * max(1, self._repeats)
        self._served += job.queries
        if self._repeats and outlook < 2 * self._verdict.outlook:
            return
        present = self._query_cost(job)
        if outlook * present > _least_build(job.rows):
            engine, cost = cheapest(job, outlook)
            if engine is not Direct and cost.build + outlook * cost.query < outlook * present:
                self._built = None  # free the old one first
                threads = thread_count(n_jobs) if cost.build > THREADED else 1
                metric = _lighter(job.metric) if self._drifting else job.metric
                self._built, present = _build(engine, job.rows, metric, threads), cost.query
                self._served = job.queries
        if self._built and 0 < len(self._built.copies.first) < shape[0]:
            self._built = self._built._replace(copies=_with_tail(self._built.copies, shape[0]))
        self._verdict = _Verdict(shape, outlook, present)

    def _query_cost(self, job: Job) -> float:
        if job.gpu:  # no other engine may stand in for it
            return 0.0 if self._built else math.inf
        cost = self._built and self._built.engine.cost(job)
        if not (self._built and cost):
            return Direct.cost(job).query
        tail = job.rows.shape[0] - self._built.covers
        return cost.query + tail * row_cost(job.rows, job.metric, job.queries)


def _least_build(rows: Rows) -> float:
    """Nanoseconds in which no engine can be built, so that the planner need not be asked."""
    return _TRIVIAL * ((1 if isinstance(rows, np.ndarray) else 2.5) + rows.shape[0] / 5000)


def _rises_with_weights(metric: Metric) -> bool:
    """Chebyshev's does, but is left out: `Peaks` takes some of its bounds for distances."""
    return metric.name == "minkowski" and metric.p != np.inf


def _lighter(metric: Metric) -> Metric:
    """A metric that `_bounds` this one, even after its weights have fallen a little."""
    if metric.weights is None or not _rises_with_weights(metric):
        return metric
    return replace(metric, weights=metric.weights * (1 - _DRIFT))


def _bounds(built: Metric, metric: Metric) -> bool:
    """Whether no distance by `built` is above that by `metric`, nor far below."""
    if built.weights is None or metric.weights is None or not _rises_with_weights(metric):
        return False
    low, high = built.weights * (1 + 1e-9), built.weights * (1 + 5 * _DRIFT)
    return bool(((low <= metric.weights) & (metric.weights <= high)).all())


def _build(engine: type[Engine], rows: Rows, metric: Metric, threads: int) -> _Built:
    members = np.arange(rows.shape[0])
    copies = find_copies(rows, threads)
    if copies.first.size:
        members = np.flatnonzero(copies.first == members)
    return _Built(engine(rows, members, metric, threads), metric, rows.shape[0], copies)


def _with_tail(copies: Copies, count: int) -> Copies:
    """`copies` for `count` rows, of which each new one is alone in its group."""
    first, following = copies.first.base, copies.next.base
    if first is None or following is None or len(first) < count:
        spare = np.arange(len(copies.first), count + count // 8)
        first = np.concatenate([copies.first, spare])
        following = np.concatenate([copies.next, np.full_like(spare, -1)])
    return Copies(first[:count], following[:count])


_INDEXES: weakref.WeakSet[Index] = weakref.WeakSet()


def _renew_locks() -> None:
    """A forked child has none of the threads that may have held them."""
    for index in _INDEXES:
        index._lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_locks)
