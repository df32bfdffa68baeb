"""The engine that measures every row: for small jobs, and rows added since an index was built."""

import math
from typing import Any

import numpy as np

from setaccio.compute.closure import Closure
from setaccio.compute.jit import kernel
from setaccio.compute.threads import checkpoint
from setaccio.search.engine import Cost, Job, even_batches
from setaccio.search.kept import Kept, offer
from setaccio.search.metric import Metric, Rows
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


@kernel
def _scan(first: int, last: int, block: int, measure: Closure, kept: Kept) -> None:
    for start in range(first, last, block):
        for query in range(kept.limits.size):
            for row in range(start, min(start + block, last)):
                offer(kept, query, row, measure.distance(query, row))


class Direct:
    @staticmethod
    def cost(job: Job) -> Cost:
        count = job.rows.shape[0]
        keeping = 15 * job.k * (1 + math.log(max(count / (job.k + 1), 1)))
        return Cost(0, count * pair_cost(job.rows, job.metric) + keeping)

    def __init__(self, rows: Rows, members: Any, metric: Metric, threads: int = 1) -> None:
        """`members` is a `range`, since grouping copies would cost more than it saves."""
        self._members = members
        self._width = values_per_row(rows)
        self._pair_cost = pair_cost(rows, metric)

    def batches(self, queries: Rows, k: int, threads: int) -> list[np.ndarray]:
        most = int(STEP / 10 / (self._pair_cost * len(self._members) + 100))
        return even_batches(queries.shape[0], self._width, k, threads, max(most, 16))

    def scan(self, queries: Rows, measure: Closure, kept: Kept) -> None:
        block = 1 + CACHED_VALUES // (self._width + 1)
        step = 1 + int(STEP / (self._pair_cost * len(kept.limits)))
        for start in self._members[::step]:
            checkpoint()
            _scan(start, min(start + step, self._members.stop), block, measure, kept)
