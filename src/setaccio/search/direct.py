"""The engine that builds nothing: for small jobs, and rows added since an index was built."""

import math
from typing import Any

import numpy as np

from setaccio.compute.closure import Closure
from setaccio.compute.jit import kernel
from setaccio.compute.threads import checkpoint
from setaccio.search.engine import Cost, Job, even_batches
from setaccio.search.kept import Kept, offer
from setaccio.search.metric import Metric, Rows
from setaccio.search.screen import LANES, screen, screens
from setaccio.search.survey import values_per_row

CACHED_VALUES = 1 << 15  # so many stay in cache while a batch of queries passes over them
STEP = 2e8
"""The most nanoseconds that one kernel call should take, so that Ctrl-C is soon heard."""
THREADED = 4e5
"""The nanoseconds of work from which a second thread pays."""


def pair_cost(rows: Rows, metric: Metric) -> float:
    """Rough nanoseconds for one exact distance."""
    per_value = 0.1 if isinstance(rows, np.ndarray) else 1.5
    if metric.name == "minkowski" and metric.p not in (1, 2, np.inf):
        per_value += 0.3 if 2 * metric.p % 1 == 0 and metric.p <= 32 else 12.0
    values = values_per_row(rows)
    if metric.name == "cosine" and metric.offset is not None:
        per_value, values = 0.2, rows.shape[1]
    return (6 if isinstance(rows, np.ndarray) else 25) + per_value * values


def row_cost(rows: Rows, metric: Metric, queries: int) -> float:
    """Rough nanoseconds that `Direct` spends on a row for each of so many queries."""
    if screens(rows, metric, queries):
        return (3 + 0.4 * rows.shape[1]) / min(queries, LANES)
    return pair_cost(rows, metric)


@kernel
def _scan(span: slice, block: int, measure: Closure, kept: Kept) -> None:
    for start in range(span.start, span.stop, block):
        for query in range(kept.limits.size):
            for row in range(start, min(start + block, span.stop)):
                offer(kept, query, row, measure.distance(query, row))


class Direct:
    @staticmethod
    def cost(job: Job) -> Cost:
        count = job.rows.shape[0]
        admitted = min(job.k * (1 + math.log(max(count / (job.k + 1), 1))), count)
        keeping = admitted * (15 + pair_cost(job.rows, job.metric))
        return Cost(0, count * row_cost(job.rows, job.metric, job.queries) + keeping)

    def __init__(self, rows: Rows, members: Any, metric: Metric, threads: int = 1) -> None:
        """`members` is a `range`, since grouping copies would cost more than it saves."""
        self._rows, self._members, self._metric = rows, members, metric
        self._pair_cost = pair_cost(rows, metric)

    def batches(self, queries: Rows, k: int, threads: int) -> list[np.ndarray]:
        count = queries.shape[0]
        most = int(STEP / 10 / (self._pair_cost * len(self._members) + 100))
        if screens(self._rows, self._metric, count):
            threads = min(threads, -(-count // LANES))
        return even_batches(count, values_per_row(self._rows), k, threads, max(most, LANES))

    def scan(self, queries: Rows, measure: Closure, kept: Kept) -> None:
        rows, width = self._rows, values_per_row(self._rows)
        step = 1 + int(STEP / (self._pair_cost * len(kept.limits)))
        for start in self._members[::step]:
            checkpoint()
            span = slice(start, min(start + step, self._members.stop))
            if screens(rows, self._metric, len(kept.limits)):
                screen(queries, rows, self._metric, span, measure, kept)
            else:
                _scan(span, 1 + CACHED_VALUES // (width + 1), measure, kept)
