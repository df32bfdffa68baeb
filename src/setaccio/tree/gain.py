"""The information gain of a column's best test.

The entropy of n rows, times n, is n log n - Σ nᵢ log nᵢ over their classes. The terms come from a
table in fixed point, in which the logarithm of a product is exactly the sum of its factors'. So
gains that are equal on paper are equal here, whatever the order of the rows.
"""

import math
from typing import NamedTuple

import numpy as np

from setaccio.compute.jit import inline, kernel, subroutine
from setaccio.tree.ranks import GAP
from setaccio.tree.tally import class_of, rank_of, size_of

BIT = 1 << 32
"""One bit of information, in fixed point."""


class Classes(NamedTuple):
    """Some rows: their `counts` in each class, their number, and Σ nᵢ log nᵢ."""

    counts: np.ndarray
    size: int
    terms: int


class Test(NamedTuple):
    gain: int
    """Times the number of rows that have a value. -1 if no test separates them."""
    sizes: int
    """Σ n log n over the branches' sizes."""
    choices: int
    """How many tests this is the best of."""
    low: int
    """The rank just below the threshold, that of the one value, or 1. `GAP` tests presence."""
    high: int
    """The rank just above the threshold, or the highest of every value."""


def n_log_n_table(n_rows: int) -> np.ndarray:
    logs = np.zeros(n_rows + 1, np.int64)
    _sieve_logarithms(logs)
    return logs * np.arange(n_rows + 1)


@kernel
def _sieve_logarithms(logs: np.ndarray) -> None:
    for prime in range(2, len(logs)):
        if logs[prime] == 0:
            log, power = int(math.log2(prime) * BIT + 0.5), prime
            while power < len(logs):
                for multiple in range(power, len(logs), power):
                    logs[multiple] += log
                power *= prime


@inline
def without_gaps(
    runs: np.ndarray, node: Classes, n_log_n: np.ndarray, counts: np.ndarray
) -> tuple[int, Classes]:
    """Where the sorted `runs` with a value begin, and their classes, which go in `counts`."""
    first = size = terms = 0
    for label in range(len(node.counts)):
        counts[label] = node.counts[label]
    while rank_of(runs[first]) == GAP:
        counts[class_of(runs[first])] -= size_of(runs[first])
        first += 1
    for label in range(len(node.counts)):
        size, terms = size + counts[label], terms + n_log_n[counts[label]]
    return first, Classes(counts[: len(node.counts)], size, terms)


@inline
def presence_test(node: Classes, known: Classes, others: int, n_log_n: np.ndarray) -> Test:
    """The test of whether a row has a value at all, as for a word among a dict's keys.

    It is one choice beside the column's `others`, lest stray gaps win by being cheap to name.
    """
    terms = known.terms
    for label in range(len(node.counts)):
        terms += n_log_n[node.counts[label] - known.counts[label]]
    sizes = n_log_n[known.size] + n_log_n[node.size - known.size]
    return Test(_gain(node, sizes, terms, n_log_n), sizes, others + 1, GAP, GAP)


@inline
def threshold_test(
    runs: np.ndarray, pivot: int, rows: Classes, n_log_n: np.ndarray, moved: np.ndarray
) -> Test:
    """The best test x ≤ t of sorted `runs`, and the lowest of equals.

    Runs move to one side, from each end up to the `pivot`. `moved` is 0 before and after.
    """
    best = sizes_of_best = -1
    choices = cut = 0
    for step in (1, -1):
        size, terms = 0, rows.terms
        start = 0 if step > 0 else len(runs) - 1
        for done in range(step * (pivot - start)):
            place = start + step * done
            run = runs[np.uint64(place)]
            joined, left = _move(run, rows, n_log_n, moved)
            size, terms = size + size_of(run), terms + joined + left
            if rank_of(run) != rank_of(runs[np.uint64(place + step)]):
                choices += 1
                sizes = n_log_n[np.uint64(size)] + n_log_n[np.uint64(rows.size - size)]
                gain, below = _gain(rows, sizes, terms, n_log_n), place - (step < 0)
                if gain >= best and (gain > best or below < cut):
                    best, sizes_of_best, cut = gain, sizes, below
        _clear(moved, runs[:pivot] if step > 0 else runs[pivot + 1 :], len(rows.counts))
    low, high = rank_of(runs[cut]), rank_of(runs[min(cut + 1, len(runs) - 1)])
    return Test(best, sizes_of_best, choices, low, high)


@subroutine
def category_tests(
    runs: np.ndarray,
    rows: Classes,
    n_log_n: np.ndarray,
    moved: np.ndarray,
    codes: np.ndarray,
    alphabet: np.ndarray,
) -> tuple[Test, Test]:
    """The best test x = v of sorted `runs`, and the test with a branch for every value.

    Of equals, the first in the `alphabet` wins. That is indexed by the `codes` that ranks have.
    """
    best, every_sizes, every_terms = Test(-1, 0, 0, GAP, GAP), 0, 0
    first = size = own = others = choices = 0
    for place in range(len(runs)):
        run = runs[place]
        joined, left = _move(run, rows, n_log_n, moved)
        size, own, others = size + size_of(run), own + joined, others + left
        if place + 1 == len(runs) or rank_of(runs[place + 1]) != rank_of(run):
            sizes, rank = n_log_n[size] + n_log_n[rows.size - size], rank_of(run)
            gain = _gain(rows, sizes, own + rows.terms + others, n_log_n)
            if gain > best.gain or (
                gain == best.gain >= 0
                and alphabet[int(codes[rank])] < alphabet[int(codes[best.low])]
            ):
                best = Test(gain, sizes, 0, rank, rank)
            every_sizes, every_terms = every_sizes + n_log_n[size], every_terms + own
            _clear(moved, runs[first : place + 1], len(rows.counts))
            first, choices, size, own, others = place + 1, choices + 1, 0, 0, 0
    if choices < 2:
        return Test(-1, 0, 0, GAP, GAP), Test(-1, 0, 0, GAP, GAP)
    choices = 1 if choices == 2 else choices  # x = a and x = b are one test
    return (
        Test(best.gain, best.sizes, choices, best.low, best.high),
        Test(_gain(rows, every_sizes, every_terms, n_log_n), every_sizes, 1, 1, rank_of(runs[-1])),
    )


@inline
def _gain(rows: Classes, sizes: int, terms: int, n_log_n: np.ndarray) -> int:
    """The entropy of `rows`, less that of branches with these sums of `sizes` and `terms`."""
    return (n_log_n[np.uint64(rows.size)] - rows.terms) - (sizes - terms)


@inline
def _move(run: int, rows: Classes, n_log_n: np.ndarray, moved: np.ndarray) -> tuple[int, int]:
    """Count a run as moved. Return the change in the terms of the side joined and the side left."""
    label, size = class_of(run), size_of(run)
    there, here = moved[label], rows.counts[label] - moved[label]
    moved[label] = there + size
    return (
        n_log_n[np.uint64(there + size)] - n_log_n[np.uint64(there)],
        n_log_n[np.uint64(here - size)] - n_log_n[np.uint64(here)],
    )


@inline
def _clear(moved: np.ndarray, runs: np.ndarray, n_classes: int) -> None:
    if len(runs) < 2 * n_classes + 8:
        for run in runs:
            moved[class_of(run)] = 0
    else:
        for label in range(n_classes):
            moved[label] = 0
