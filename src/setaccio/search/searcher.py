"""The three kinds of query, on any way of scanning: batches, threads and bounded memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from setaccio.compute.threads import checkpoint, run
from setaccio.search.kept import Goal, Kept, Neighbors, collect, keep

Positions: TypeAlias = np.ndarray
"""The numbers of the queries in one batch."""

_FIRST_ROOM, _ROOM = 1 << 15, 1 << 21  # for one batch's ties, or its rows within a radius


def as_slice(positions: Positions) -> slice | Positions:
    """`positions` as a slice if they are consecutive, which indexes without a copy."""
    first, count = positions.item(0), len(positions)
    run = positions.item(-1) == first + count - 1
    if run and (count < 4 or (positions[1:] > positions[:-1]).all()):
        return slice(first, first + count)
    return positions


class Copies(NamedTuple):
    """Groups of identical rows. Both arrays are empty when rows are not grouped."""

    first: np.ndarray = np.empty(0, np.int64)  # for each row, the first row identical to it
    next: np.ndarray = np.empty(0, np.int64)  # and the next one, or -1


class Plan(NamedTuple):
    """How one call is answered."""

    batches: Sequence[Positions]
    scan: Callable[[Positions, Kept], None]  # offers rows to `Kept`, from any thread
    threads: int
    copies: Copies = Copies()  # `scan` offers only the first row of each group


class Searcher(ABC):
    """Exact search of a set of rows. Several threads may search at once."""

    zero = 0.0
    """`tied` counts a distance below this as 0."""

    @abstractmethod
    def __len__(self) -> int:
        """The number of rows."""

    @abstractmethod
    def _plan(self, queries: Any, goal: Goal, n_jobs: int | None) -> Plan:
        """Choose how to answer at least one query."""

    def nearest(
        self, queries: Any, k: int, n_jobs: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The distances and numbers of the `k` nearest rows, by distance and then row number."""
        if not 1 <= k <= len(self):
            raise ValueError(f"cannot find {k} neighbours among {len(self)} rows")
        shape = queries.shape[0], k
        distances, rows = np.empty(shape), np.empty(shape, np.int64)

        def consume(positions: Positions, found: Neighbors, _: object) -> None:
            lines = as_slice(positions)
            distances[lines], rows[lines] = (
                found.distances.reshape(-1, k),
                found.rows.reshape(-1, k),
            )

        self._search(queries, Goal(int(k)), consume, n_jobs)
        return distances, rows

    def within(self, queries: Any, radius: float, n_jobs: int | None = None) -> Neighbors:
        """Every row at `radius` or nearer."""
        parts: list[tuple[Positions, Neighbors]] = []
        goal = Goal(0, radius=radius)
        self._search(queries, goal, lambda at, found, _: parts.append((at, found)), n_jobs)
        starts = np.zeros(queries.shape[0] + 1, np.int64)
        for positions, found in parts:
            starts[positions + 1] = np.diff(found.starts)
        np.cumsum(starts, out=starts)
        whole = Neighbors(starts, np.empty(starts[-1], np.int64), np.empty(starts[-1]))
        while parts:
            positions, found = parts.pop()
            places = np.repeat(starts[positions] - found.starts[:-1], np.diff(found.starts))
            places += np.arange(len(places))
            whole.rows[places], whole.distances[places] = found.rows, found.distances
        return whole

    def tied(
        self,
        queries: Any,
        k: int,
        consume: Callable[[Positions, Neighbors, np.ndarray | None], object],
        n_jobs: int | None = None,
    ) -> None:
        """Find the `k` nearest rows (all, if there are fewer) and every row tied with the k-th.

        Ties can be many, so each batch goes to ``consume(positions, neighbors, copies)``, on any
        thread, and is not kept. `copies` is None, or gives for each row the first row identical to
        it. Then only first rows are listed, and each stands for all of its copies.
        """
        if k < 1 or not len(self):
            raise ValueError(f"cannot find {k} neighbours among {len(self)} rows")

        def rounded(positions: Positions, found: Neighbors, copies: np.ndarray | None) -> None:
            if self.zero:
                found.distances[found.distances < self.zero] = 0.0
            consume(positions, found, copies)

        goal = Goal(min(int(k), len(self)), ties=True, radius=self.zero * (1 - 1e-15))
        self._search(queries, goal, rounded, n_jobs)

    def _search(
        self, queries: Any, goal: Goal, consume: Callable[..., object], n_jobs: int | None
    ) -> None:
        if not queries.shape[0] or not len(self):
            return
        plan = self._plan(queries, goal, n_jobs)
        copies = plan.copies.first if plan.copies.first.size else None
        most = 2 * len(self)  # extras for one query: each row once, and again after a `restart`
        room = _FIRST_ROOM if goal.ties or not goal.k else 0

        def answer(positions: Positions) -> None:
            """Search, and on running out of room search again: with more, or in halves."""
            nonlocal room
            checkpoint()
            tried = min(room, most * len(positions))
            kept = keep(goal, len(positions), tried, plan.copies.next)
            plan.scan(positions, kept)
            found = collect(kept)
            del kept
            if found is not None:
                consume(positions, found, copies)
            elif tried < (ceiling := max(_ROOM, most)):
                room = max(room, min(8 * tried, ceiling))
                answer(positions)
            else:
                for half in np.array_split(positions, 2):
                    answer(half)

        run(answer, plan.batches, plan.threads)
