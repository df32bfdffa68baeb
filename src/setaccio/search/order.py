"""Pairs of a distance and a row, in that order: a max-heap of them, and a sort."""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute.jit import inline, subroutine

_FEW = 48  # are sorted by insertion


@inline
def after(distance: Any, row: Any, other_distance: float, other_row: int) -> Any:
    """Whether a pair, or each of a vector of them, sorts after another."""
    return (distance > other_distance) | ((distance == other_distance) & (row > other_row))


@subroutine
def sink(distances: np.ndarray, rows: np.ndarray, at: int, distance: float, row: int) -> None:
    """Put a pair in the max-heap's place `at`, or as far below it as it belongs."""
    while 2 * at + 1 < rows.size:
        child = 2 * at + 1
        if child + 1 < rows.size:
            child += after(distances[child + 1], rows[child + 1], distances[child], rows[child])
        if not after(distances[child], rows[child], distance, row):
            break
        distances[at], rows[at] = distances[child], rows[child]
        at = child
    distances[at], rows[at] = distance, row


@inline
def _heap_sort(distances: np.ndarray, rows: np.ndarray) -> None:
    for at in range(rows.size // 2 - 1, -1, -1):
        sink(distances, rows, at, distances[at], rows[at])
    for size in range(rows.size - 1, 0, -1):
        distance, row = distances[size], rows[size]
        distances[size], rows[size] = distances[0], rows[0]
        sink(distances[:size], rows[:size], 0, distance, row)


@inline
def _insertion_sort(distances: np.ndarray, rows: np.ndarray) -> None:
    for end in range(1, rows.size):
        at, distance, row = end, distances[end], rows[end]
        while at > 0 and after(distances[at - 1], rows[at - 1], distance, row):
            distances[at], rows[at] = distances[at - 1], rows[at - 1]
            at -= 1
        distances[at], rows[at] = distance, row


class Spare(NamedTuple):
    """Scratch for `sort`, as long as what is sorted."""

    distances: np.ndarray
    rows: np.ndarray
    starts: np.ndarray


@inline
def _bucket(distance: float, top: float, count: int) -> np.uint64:
    """Rises with the distance. Neighbours crowd toward the `top`, so a power spreads them."""
    share = distance / top if distance < top else 1.0
    return np.uint64((share * share) * (share * share) * (count - 1))


@subroutine
def sort(distances: np.ndarray, rows: np.ndarray, spare: Spare) -> None:
    """Deal the pairs into as many buckets, heap-sort the large ones, and insert the rest."""
    count, starts, top = rows.size, spare.starts, 0.0
    if count > _FEW:
        for at in range(count):
            spare.distances[at], spare.rows[at], starts[at] = distances[at], rows[at], 0
            top = max(top, distances[at])
        for distance in distances:
            starts[_bucket(distance, top, count)] += 1
        for at in range(1, count):
            starts[at] += starts[at - 1]
        for at in range(count - 1, -1, -1):
            bucket = _bucket(spare.distances[at], top, count)
            starts[bucket] = place = starts[bucket] - 1
            distances[place], rows[place] = spare.distances[at], spare.rows[at]
        for at in range(count):
            own = slice(starts[at], starts[at + 1] if at + 1 < count else count)
            if own.stop - own.start > _FEW:
                _heap_sort(distances[own], rows[own])
    _insertion_sort(distances, rows)
