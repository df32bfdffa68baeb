"""What the planner needs from a way of storing and scanning rows."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from setaccio.compute.threads import spans
from setaccio.search.kept import Kept
from setaccio.search.metric import Metric, Rows
from setaccio.search.survey import Survey

_BATCH_BYTES = 1 << 23


class Job(NamedTuple):
    """The shape of a search."""

    rows: Rows
    metric: Metric
    k: int  # 0 for a radius
    queries: int  # in this call
    survey: Survey
    gpu: bool = False  # whether it is asked for, and can do the job


class Cost(NamedTuple):
    """Rough nanoseconds on one core. Only speed depends on them."""

    build: float
    query: float


class Engine(Protocol):
    """Rules rows out with proof, and offers the others to `Kept` at their exact distance."""

    @classmethod
    def cost(cls, job: Job) -> Cost | None:
        """What `job` would cost, judged by shape and survey alone; None if it is not for this."""

    def __init__(self, rows: Rows, members: np.ndarray, metric: Metric, threads: int) -> None:
        """Index the rows whose numbers are in `members`, which ascend."""

    def batches(self, queries: Rows, k: int, threads: int) -> list[np.ndarray]:
        """Share out the numbers of the queries, which are as the caller gave them."""

    def scan(self, queries: Rows, measure: Any, kept: Kept) -> None:
        """Search for one batch, in float64 and stored as the rows are. Changes only `kept`."""


def even_batches(queries: int, width: int, k: int, threads: int, most: int) -> list[np.ndarray]:
    """Batches of at most `most` queries that bound memory and keep `threads` equally busy."""
    most = max(1, min(most, _BATCH_BYTES // (8 * width + 16 * k + 1)))
    count = -(-queries // (most * threads)) * threads
    return [np.arange(span.start, span.stop) for span in spans(queries, -(-queries // count))]


def narrow(numbers: np.ndarray) -> np.ndarray:
    """Whole numbers of 0 or more, in 32 bits if they fit."""
    return numbers.astype(np.int32 if numbers.max(initial=0) < 1 << 31 else np.int64)
