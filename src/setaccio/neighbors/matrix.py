"""Search by a matrix of distances: a precomputed one, or a metric that only others can compute."""

from collections.abc import Callable
from typing import Any

import numpy as np

from setaccio.compute.jit import kernel
from setaccio.compute.threads import run, spans, thread_count
from setaccio.learner import Rows
from setaccio.search import Searcher
from setaccio.search.kept import Goal, Kept, offer
from setaccio.search.searcher import Plan, Positions

_UNDEFINED = 1e300  # stands for NaN, which so comes last
_BATCH_CELLS = 1 << 20
_BATCH_VALUES = 1 << 26


class MatrixIndex(Searcher):
    """Search of `n_rows` rows by ``measure(queries)``, which gives the distances to all of them.

    In a sparse matrix, only the stored entries are neighbours. Each distance reads `width` values.
    """

    def __init__(
        self, measure: Callable[[Rows], Rows], n_rows: int, width: int = 1, threaded: bool = True
    ) -> None:
        self._measure, self._n_rows, self._threaded = measure, n_rows, threaded
        self._batch = min(_BATCH_CELLS, _BATCH_VALUES // width) // n_rows

    def __len__(self) -> int:
        return self._n_rows

    def nearest(
        self, queries: Rows, k: int, n_jobs: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        distances, rows = super().nearest(queries, k, n_jobs)
        return np.where(distances == _UNDEFINED, np.nan, distances), rows

    def pairwise(self, queries: Rows, n_jobs: int | None = None) -> np.ndarray:
        """The distance from every query to every row."""
        out = np.empty((queries.shape[0], self._n_rows))
        parts, threads = spans(len(out), self._batch), self._threads(n_jobs)
        run(lambda part: np.copyto(out[part], self._measure(queries[part])), parts, threads)
        return out

    def _threads(self, n_jobs: int | None) -> int:
        return thread_count(n_jobs) if self._threaded else 1

    def _plan(self, queries: Rows, goal: Goal, n_jobs: int | None) -> Plan:
        def scan(positions: Positions, kept: Kept) -> None:
            matrix = self._measure(queries[positions[0] : positions[-1] + 1])
            _offer_all(*_entries(matrix, goal.k), kept)

        batches = [np.arange(s.start, s.stop) for s in spans(queries.shape[0], self._batch)]
        return Plan(batches, scan, self._threads(n_jobs))


def _entries(matrix: Any, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if isinstance(matrix, np.ndarray):
        starts, rows = np.arange(len(matrix) + 1) * matrix.shape[1], np.empty(0, np.int64)
        return starts, rows, np.require(matrix, np.float64, ["C", "W"]).reshape(-1)
    if (fewest := np.diff(matrix.indptr).min()) < k:
        raise ValueError(
            f"{k} neighbors per samples are required, but some samples have only {fewest} in the "
            "precomputed graph. Lower n_neighbors, or compute the graph with more."
        )
    return (
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.int64),
        matrix.data.astype(float),
    )


@kernel
def _offer_all(starts: np.ndarray, rows: np.ndarray, distances: np.ndarray, kept: Kept) -> None:
    """Offer a CSR matrix of distances; a dense one has no `rows`."""
    for query in range(len(starts) - 1):
        for at in range(starts[query], starts[query + 1]):
            row = rows[at] if rows.size else at - starts[query]
            offer(kept, query, row, distances[at] if distances[at] < _UNDEFINED else _UNDEFINED)
