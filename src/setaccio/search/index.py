"""A set of rows that builds only the engine that its queries repay."""

import os
import threading
import weakref
from typing import NamedTuple

import numpy as np

from setaccio.compute.threads import thread_count
from setaccio.search.direct import THREADED, Direct, pair_cost
from setaccio.search.duplicates import find_copies
from setaccio.search.engine import Engine, Job
from setaccio.search.kept import Goal, Kept
from setaccio.search.metric import Metric, Rows
from setaccio.search.pairs import like, measuring, stored
from setaccio.search.planner import cheapest
from setaccio.search.searcher import Copies, Plan, Positions, Searcher
from setaccio.search.survey import Survey

COSINE_ZERO = 1e-12
_OUTLOOK = 8  # each query that has come is taken to promise so many more
_TRIVIAL = 5e4  # nanoseconds in which no engine can be built


class _Built(NamedTuple):
    engine: Engine
    covers: int  # the rows after these are the tail, which is scanned directly
    copies: Copies


class Index(Searcher):
    """Exact search of `rows`, which are not copied and must not change. Costs nothing to make."""

    def __init__(self, rows: Rows, metric: Metric) -> None:
        self.rows, self.metric = stored(rows), metric
        self.zero = COSINE_ZERO if metric.name == "cosine" else 0.0
        self._built: _Built | None = None
        self._survey = Survey(self.rows)
        self._served = 0  # queries since the engine was built
        self._lock = threading.Lock()
        _INDEXES.add(self)

    def __len__(self) -> int:
        return self.rows.shape[0]

    def grow(self, rows: Rows) -> None:
        """Take `rows`, which are the present ones followed by more."""
        if rows.shape[0] < len(self) or rows.shape[1] != self.rows.shape[1]:
            raise ValueError(f"rows of shape {self.rows.shape} cannot grow into {rows.shape}")
        with self._lock:
            self.rows = stored(rows)
            self._survey = self._survey.grown(self.rows)

    def _plan(self, queries: Rows, goal: Goal, n_jobs: int | None) -> Plan:
        with self._lock:
            job = Job(self.rows, self.metric, goal.k, queries.shape[0], self._survey)
            built, query_cost = self._engine_for(job, n_jobs)
        covers = built.covers if built else 0
        engines: list[Engine] = [built.engine] if built else []
        if covers < job.rows.shape[0]:
            engines.append(Direct(job.rows, np.arange(covers, job.rows.shape[0]), job.metric))

        def scan(positions: Positions, kept: Kept) -> None:
            whole = len(positions) == job.queries and (np.diff(positions) > 0).all()
            batch = like(job.rows, queries if whole else queries[positions])
            with measuring(batch, job.rows, job.metric) as measure:
                for engine in engines:
                    engine.scan(batch, measure, kept)

        threaded = job.queries > 1 and job.queries * query_cost > THREADED
        threads = thread_count(n_jobs) if threaded else 1
        batches = engines[0].batches(queries, goal.k, threads)
        return Plan(batches, scan, threads, built.copies if built else Copies())

    def _engine_for(self, job: Job, n_jobs: int | None) -> tuple[_Built | None, float]:
        """Keep the engine at hand or build a better one. Also gives the cost of one query."""
        count, built = job.rows.shape[0], self._built
        outlook = job.queries + _OUTLOOK * self._served
        self._served += job.queries
        present = (count - (built.covers if built else 0)) * pair_cost(job.rows, job.metric)
        if built:
            cost = built.engine.cost(job)
            present += cost.query if cost else Direct.cost(job).query
        if outlook * present > _TRIVIAL:
            engine, cost = cheapest(job, outlook)
            if engine is not Direct and cost.build + outlook * cost.query < outlook * present:
                self._built = built = None  # free the old one first
                self._built = _build(
                    engine, job, thread_count(n_jobs) if cost.build > THREADED else 1
                )
                self._served = job.queries
                return self._built, cost.query
        if built and 0 < len(built.copies.first) < count:
            self._built = built._replace(copies=_with_tail(built.copies, count))
        return self._built, present


def _build(engine: type[Engine], job: Job, threads: int) -> _Built:
    members = np.arange(job.rows.shape[0])
    copies = find_copies(job.rows, threads)
    if copies.first.size:
        members = np.flatnonzero(copies.first == members)
    return _Built(engine(job.rows, members, job.metric, threads), job.rows.shape[0], copies)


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
