"""Searches in the model's terms: absent rows, rows left out, and voters with their targets."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from setaccio.learner import Rows
from setaccio.neighbors.votes import Voters, only, owners, pool
from setaccio.search import Neighbors, Searcher

_FEW_QUERIES = 16


class Blocs(NamedTuple):
    """Identical rows that vote alike, so that a million copies cost a query no more than one.

    They are sorted by `originals`, the first row identical to them. The next four fields are as in
    `Voters`, and `of_row` is the bloc of each row that was grouped.
    """

    originals: np.ndarray
    rows: np.ndarray
    counts: np.ndarray
    weights: np.ndarray
    targets: np.ndarray
    of_row: np.ndarray


class Finder:
    """An index, with the targets and sample weights (None for all 1) of the stored rows.

    `present` lists the stored rows that the index holds, or is None for all. Row numbers in
    results are those of the stored rows. With `leave_out`, query i is stored row i, and is not its
    own neighbour.
    """

    def __init__(
        self,
        index: Searcher,
        targets: np.ndarray,
        weights: np.ndarray | None = None,
        present: np.ndarray | None = None,
    ) -> None:
        self.index, self.present, self.n_stored = index, present, len(targets)
        self._targets = targets if present is None else targets[present]
        self._weights = weights if present is None or weights is None else weights[present]
        self._blocs: tuple[np.ndarray, Blocs] | None = None

    def __len__(self) -> int:
        return len(self._targets)

    def nearest(
        self, queries: Rows, k: int, n_jobs: int | None, leave_out: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The distances and numbers of the k nearest rows."""
        distances, rows = self.index.nearest(queries, k + leave_out, n_jobs)
        rows = self._stored(rows)
        if not leave_out:
            return distances, rows
        kept = rows != np.arange(len(rows))[:, None]
        kept[kept.all(axis=1), -1] = False  # the row came after more than k others
        return distances[kept].reshape(-1, k), rows[kept].reshape(-1, k)

    def within(
        self, queries: Rows, radius: float, n_jobs: int | None, leave_out: bool = False
    ) -> Neighbors:
        """All rows at `radius` or nearer."""
        starts, rows, distances = self.index.within(queries, radius, n_jobs)
        found = Neighbors(starts, self._stored(rows), distances)
        return only(found, found.rows != owners(starts)) if leave_out else found

    def poll(
        self,
        queries: Rows,
        k: int,
        consume: Callable[[np.ndarray, Voters], None],
        n_jobs: int | None,
        leave_out: bool | np.ndarray = False,
        singly: bool = False,
    ) -> None:
        """Call ``consume(positions, voters)`` for each chunk of queries, from several threads.

        The voters include the k nearest rows and their ties. With `singly`, each is one row.
        `leave_out` may list the stored row that each query is.
        """
        own = None if leave_out is False else self._index_numbers()
        if own is not None and isinstance(leave_out, np.ndarray):
            own = own[leave_out]

        def convert(positions: np.ndarray, found: Neighbors, copies: np.ndarray | None) -> None:
            blocs = None
            if copies is not None and (singly or (own is None and queries.shape[0] < _FEW_QUERIES)):
                wanted = np.isin(copies, found.rows, kind="table")
                blocs = self._group(np.flatnonzero(wanted), copies, singly)
            elif copies is not None:
                if (last := self._blocs) is None or last[0] is not copies:
                    self._blocs = last = copies, self._group(np.arange(len(self)), copies, False)
                blocs = last[1]
            consume(positions, self._voters(found, blocs, None if own is None else own[positions]))

        self.index.tied(queries, k + (own is not None), convert, n_jobs)

    def voters(
        self,
        queries: Rows,
        k: int,
        n_jobs: int | None,
        leave_out: bool = False,
        singly: bool = False,
    ) -> Voters:
        """All that `poll` finds, in the order of the queries."""
        parts: list[tuple[np.ndarray, Voters]] = []
        self.poll(queries, k, lambda *part: parts.append(part), n_jobs, leave_out, singly)
        return pool(parts, queries.shape[0])

    def _stored(self, rows: np.ndarray) -> np.ndarray:
        return rows.astype(np.intp, copy=False) if self.present is None else self.present[rows]

    def _index_numbers(self) -> np.ndarray:
        """Each stored row's number in the index, or -1."""
        numbers = np.full(self.n_stored, -1)
        numbers[self._stored(np.arange(len(self)))] = np.arange(len(self))
        return numbers

    def _weights_of(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows)) if self._weights is None else self._weights[rows]

    def _voters(self, found: Neighbors, blocs: Blocs | None, own: np.ndarray | None) -> Voters:
        """The voters among `found`, less each query's `own` row."""
        starts, rows, distances = found
        if blocs is None:
            entries = rows
            fields = (
                np.ones(len(rows), np.int64),
                self._weights_of(rows),
                self._targets.take(rows, 0),
            )
        else:
            firsts = blocs.originals.searchsorted(rows)
            sizes = blocs.originals.searchsorted(rows, side="right") - firsts
            ends = np.concatenate([[0], sizes.cumsum()])
            entries = np.arange(ends[-1]) + np.repeat(firsts - ends[:-1], sizes)
            starts, rows, distances = ends[starts], blocs.rows[entries], distances.repeat(sizes)
            fields = blocs.counts[entries], blocs.weights[entries], blocs.targets[entries]
        voters = Voters(starts, self._stored(rows), distances, *fields)
        if own is None:
            return voters
        own = own[voters.owners()]
        hit = (entries == (own if blocs is None else blocs.of_row[own])) & (own >= 0)
        return self._without(voters, np.flatnonzero(hit), own[hit])

    def _without(self, voters: Voters, entries: np.ndarray, rows: np.ndarray) -> Voters:
        """Take each of `rows` out of its entry."""
        voters.counts[entries] -= 1
        shared = voters.counts[entries] > 0
        entries, rows, weights = entries[shared], rows[shared], self._weights_of(rows[shared])
        rest = np.maximum(voters.weights[entries] - weights, np.spacing(weights))
        voters.weights[entries] = rest
        if voters.targets.dtype.kind == "f":
            gaps = voters.targets[entries] - self._targets[rows]
            voters.targets[entries] += gaps * (weights / rest)[:, None]
        return voters.only(voters.counts > 0)

    def _group(self, rows: np.ndarray, copies: np.ndarray, singly: bool) -> Blocs:
        """Copies of a row form one bloc for each class; with values to average, one in all."""
        averaged = self._targets.dtype.kind == "f"
        keys = [rows] if singly else [] if averaged else list(self._targets[rows].T)
        keys.append(copies[rows])
        order = np.lexsort(keys)
        opens = np.zeros(len(rows), bool)
        for key in keys:
            opens |= np.diff(key[order], prepend=-1) != 0
        rows, firsts, bloc = rows[order], np.flatnonzero(opens), opens.cumsum() - 1
        targets, weights = self._targets[rows], self._weights_of(rows)
        totals, means = np.add.reduceat(weights, firsts), targets[firsts]
        if averaged:
            gaps = (targets - means[bloc]) * (weights / totals[bloc])[:, None]
            means += np.add.reduceat(gaps, firsts)
        of_row = np.empty(len(self), np.intp)
        of_row[rows] = bloc
        counts = np.diff(firsts, append=len(rows))
        return Blocs(copies[rows[firsts]], rows[firsts], counts, totals, means, of_row)
