"""What a search keeps: the k nearest rows, those and their ties, or all within a radius.

An engine reads ``kept.limits[query]``, and must `offer` every row whose distance it cannot prove
to be above that limit, once. Limits only fall. The order of offers does not change the result.
"""

import math
from typing import NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.jit import inline, kernel, subroutine
from setaccio.search.order import Spare, after, sink, sort

TIE = 1e-9
"""Distances within this share of the k-th are tied with it."""

_NO_ROW = np.iinfo(np.int64).max
_NO_COPIES = np.empty(0, np.int64)
_NO_SPARE = Spare(np.empty(0), _NO_COPIES, _NO_COPIES)
_LANES = 16
_NUMBERS = np.arange(_LANES)
_MOST_SORTED = 128  # for a larger k, a heap's log k steps beat shifting k entries


class Goal(NamedTuple):
    """Keep the `k` nearest, their ties if `ties`, and every row within `radius`."""

    k: int
    ties: bool = False
    radius: float = -math.inf


class Neighbors(NamedTuple):
    """Query i's neighbours are at ``starts[i]:starts[i + 1]``, by distance and then row number.

    Only rows that `Searcher.tied` finds at exactly the k-th distance may come in another order.
    """

    starts: np.ndarray
    rows: np.ndarray
    distances: np.ndarray


class Kept(NamedTuple):
    """The state of a search, for one batch of queries."""

    limits: np.ndarray  # (queries,): no farther row can matter
    distances: np.ndarray  # (queries and spare lines, k): max-heaps, by distance and then row
    rows: np.ndarray
    extra_distances: np.ndarray  # (room,): rows within a limit that are not in its heap
    extras: np.ndarray  # (room, 2): their query and row
    used: np.ndarray  # (1,): how many extras there are; above `room` once they have overflowed
    next_copy: np.ndarray  # for each row, the next identical one or -1; empty if not known
    ties: bool
    radius: float


def keep(goal: Goal, queries: int, room: int, next_copy: np.ndarray = _NO_COPIES) -> Kept:
    """An empty `Kept`, with room for that many rows beyond the k nearest."""
    shape = queries + 1 + _LANES // max(goal.k, 1), goal.k  # vectors overrun a line
    limits, distances, rows = np.empty(queries), np.empty(shape), np.empty(shape, np.int64)
    limits.fill(math.inf if goal.k else goal.radius)
    distances.fill(math.inf)
    rows.fill(_NO_ROW)
    return Kept(
        limits,
        distances,
        rows,
        np.empty(room),
        np.empty((room, 2), np.int64),
        np.zeros(1, np.int64),
        next_copy,
        goal.ties,
        float(goal.radius),
    )


def restart(kept: Kept, queries: np.ndarray) -> None:
    """Forget all that was offered for the queries in the mask `queries`."""
    lines = np.flatnonzero(queries)
    kept.limits[lines], kept.distances[lines], kept.rows[lines] = math.inf, math.inf, _NO_ROW
    used = slice(kept.used[0])
    kept.extra_distances[used][queries[kept.extras[used, 0]]] = math.nan


@inline
def _displace(kept: Kept, query: int, distance: float, row: int) -> None:
    """Drop the farthest of a query's k rows for a nearer one.

    A line in descending order is a heap too. Vectors keep it so, without a heap's many branches.
    """
    k = kept.rows.shape[1]
    if k > _MOST_SORTED:
        sink(kept.distances[query], kept.rows[query], 0, distance, row)
        return
    for at in range(query * k, (query + 1) * k, _LANES):
        left = (query + 1) * k - at - v.load(_NUMBERS, 0, _LANES)
        distances, rows = v.load(kept.distances, at, _LANES), v.load(kept.rows, at, _LANES)
        nexts, next_rows = v.load(kept.distances, at + 1, _LANES), v.load(kept.rows, at + 1, _LANES)
        moves = after(distances, rows, distance, row) & (left > 0)
        shifts = after(nexts, next_rows, distance, row) & (left > 1)
        v.store(kept.distances, at, v.where(moves, v.where(shifts, nexts, distance), distances))
        v.store(kept.rows, at, v.where(moves, v.where(shifts, next_rows, row), rows))
        if k > _LANES and not v.bits(shifts) >> _LANES - 1:
            break


@inline
def _add_extra(kept: Kept, query: int, row: int, distance: float) -> None:
    at = kept.used[0]
    kept.used[0] += 1
    if at < kept.extra_distances.size:
        kept.extra_distances[at], kept.extras[at, 0], kept.extras[at, 1] = distance, query, row
    elif at == kept.extra_distances.size:  # the batch will be searched again: end this try early
        for other in range(kept.limits.size):
            kept.limits[other] = -1.0


@subroutine
def _admit(kept: Kept, query: int, row: int, distance: float) -> None:
    """Keep a row that is within the limit, and as many of its copies as matter.

    With ties, copies fill the heap under the first one's number, and are listed once.
    """
    distances, rows = kept.distances[query], kept.rows[query]
    copy = row
    while copy >= 0:
        entry = row if kept.ties else copy
        if not rows.size:
            _add_extra(kept, query, entry, distance)
        elif after(distances[0], rows[0], distance, entry):
            last_distance, last_row = distances[0], rows[0]
            _displace(kept, query, distance, entry)
            limit = max(distances[0] * (1 + TIE), kept.radius) if kept.ties else distances[0]
            kept.limits[query] = min(limit, kept.limits[query])
            if kept.ties and last_distance <= limit < math.inf:
                _add_extra(kept, query, last_row, last_distance)
        else:
            if kept.ties:
                _add_extra(kept, query, entry, distance)
            return
        copy = kept.next_copy[copy] if kept.next_copy.size else -1


@inline
def offer(kept: Kept, query: int, row: int, distance: float) -> None:
    """Show `kept` a row's exact distance from a query."""
    if distance <= kept.limits[query]:
        _admit(kept, query, row, distance)


@kernel
def _collect(
    kept: Kept, starts: np.ndarray, rows: np.ndarray, distances: np.ndarray, spare: Spare
) -> int:
    """Write the arrays of `Neighbors`, each row once; `starts` begins as zeros.

    Returns their length, or -1 if a query lacks k rows at a finite distance.
    """
    k, ends, extras = kept.rows.shape[1], starts[1:], kept.extras[: kept.used[0]]
    for at in range(len(extras)):
        ends[extras[at, 0]] += kept.extra_distances[at] <= kept.limits[extras[at, 0]]
    start = 0
    for query in range(ends.size):
        if k and kept.limits[query] == math.inf:
            return -1
        for place in range(k):
            distances[start + place] = kept.distances[query, k - 1 - place]
            rows[start + place] = kept.rows[query, k - 1 - place]
        if k > _MOST_SORTED:
            sort(distances[start : start + k], rows[start : start + k], spare)
        ends[query], start = start + k, start + k + ends[query]
    if not kept.ties and k:
        return start
    for at in range(len(extras)):
        query = extras[at, 0]
        if kept.extra_distances[at] <= kept.limits[query]:
            distances[ends[query]], rows[ends[query]] = kept.extra_distances[at], extras[at, 1]
            ends[query] += 1

    start = written = 0
    for query in range(ends.size):
        end, previous = ends[query], -1
        # Exact ties can be all the rows, and need no order unless copies must meet.
        level = kept.ties and not kept.next_copy.size
        for at in range(start + k, end):
            level &= distances[at] == distances[start + k - 1]
        if not level:
            sort(distances[start + k : end], rows[start + k : end], spare)
        for at in range(start, end):
            if rows[at] != previous:
                previous = rows[written] = rows[at]
                distances[written] = distances[at]
                written += 1
        start, ends[query] = end, written
    return written


def collect(kept: Kept) -> Neighbors | None:
    """The result of a finished search, or None if it ran out of room."""
    queries, k, extras = len(kept.limits), kept.rows.shape[1], kept.used.item()
    if extras > len(kept.extras):
        return None
    size = queries * k + extras
    starts, rows, distances = np.zeros(queries + 1, int), np.empty(size, int), np.empty(size)
    spare, longest = _NO_SPARE, max(extras, k * (k > _MOST_SORTED))
    if longest:
        spare = Spare(np.empty(longest), np.empty(longest, int), np.empty(longest, int))
    size = _collect(kept, starts, rows, distances, spare)
    if size < 0:
        raise ValueError(
            "a neighbour is too far away for float64 (over 1.8e308): "
            "divide the data by a constant, or use a larger p"
        )
    return Neighbors(starts, rows[:size], distances[:size])
