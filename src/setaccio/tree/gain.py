"""The information gain of a column's best test.

The entropy of n rows, times n, is n log n - Σ nᵢ log nᵢ over their classes. The terms come from a
table in fixed point, in which the logarithm of a product is exactly the sum of its factors'. So
gains that are equal on paper are equal here, whatever the order of the rows.
"""

import math
from typing import NamedTuple

import numpy as np

from setaccio.compute.jit import kernel, subroutine
from setaccio.tree.columns import GAP
from setaccio.tree.tally import class_of, rank_of, size_of

BIT = 1 << 32
"""One bit of information, in fixed point."""

THRESHOLD, ONE_VALUE, EVERY_VALUE = 0, 1, 2
"""The forms of test: x ≤ t; x = v; and a branch for each value of x."""


class Test(NamedTuple):
    gain: int
    """Times the node's rows. Rows with a gap add nothing. -1 if no test separates the rows."""
    spread: int
    """The entropy of the branches' sizes, in the same unit. The gaps count as a branch."""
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


@subroutine
def best_test(
    runs: np.ndarray, totals: np.ndarray, form: int, n_log_n: np.ndarray, sides: np.ndarray
) -> Test:
    """Sweep sorted `runs`, whose classes have `totals` rows, from the right side to the left."""
    left, right = sides[0], sides[1]
    for label in range(len(totals)):
        left[label], right[label] = 0, totals[label]
    first = gaps = 0
    while rank_of(runs[first]) == GAP:
        right[class_of(runs[first])] -= size_of(runs[first])
        gaps += size_of(runs[first])
        first += 1
    known = whole = 0
    for label in range(len(totals)):
        known += right[label]
        whole += n_log_n[right[label]]
    entropy, unsplit = n_log_n[known] - whole, n_log_n[known + gaps] - n_log_n[gaps]

    best, spread, choices, low, high = -1, 0, 0, 0, 0
    gain_of_all, spread_of_all = entropy, unsplit
    n_left, left_terms, right_terms = 0, 0, whole
    for place in range(first, len(runs)):
        run = runs[np.uint64(place)]
        label, size = class_of(run), size_of(run)
        before, after = left[label], right[label]
        left[label], right[label] = before + size, after - size
        left_terms += n_log_n[np.uint64(before + size)] - n_log_n[np.uint64(before)]
        right_terms += n_log_n[np.uint64(after - size)] - n_log_n[np.uint64(after)]
        n_left += size
        following = rank_of(runs[np.uint64(place + 1)]) if place + 1 < len(runs) else GAP
        if following == rank_of(run) or n_left == known:
            continue
        choices += 1
        sizes = n_log_n[np.uint64(n_left)] + n_log_n[np.uint64(known - n_left)]
        gain = entropy - (sizes - left_terms - right_terms)
        if gain > best:
            best, spread, low, high = gain, unsplit - sizes, rank_of(run), following
        if form != THRESHOLD:  # each value stands alone, so its rows go back
            gain_of_all -= n_log_n[n_left] - left_terms
            spread_of_all -= n_log_n[n_left]
            for back in range(first, place + 1):
                label = class_of(runs[back])
                left[label], right[label] = 0, right[label] + left[label]
            first, n_left, left_terms, right_terms = place + 1, 0, 0, whole
    if form == EVERY_VALUE and choices:
        return Test(gain_of_all, spread_of_all, 1, 1, rank_of(runs[-1]))
    if form == ONE_VALUE and choices == 2:  # x = a and x = b are one test
        choices = 1
    return Test(best, spread, choices, low, high)


@subroutine
def presence_test(
    runs: np.ndarray, totals: np.ndarray, n_log_n: np.ndarray, sides: np.ndarray
) -> Test:
    """The test of whether a row has a value at all, as for a word among a dict's keys."""
    gaps, n_rows, n_gaps, terms = sides[0], 0, 0, 0
    for label in range(len(totals)):
        gaps[label] = 0
    for run in runs:
        gaps[class_of(run)] += size_of(run) * (rank_of(run) == GAP)
    for label in range(len(totals)):
        n_rows, n_gaps = n_rows + totals[label], n_gaps + gaps[label]
        terms += (
            n_log_n[totals[label]] - n_log_n[gaps[label]] - n_log_n[totals[label] - gaps[label]]
        )
    spread = n_log_n[n_rows] - n_log_n[n_gaps] - n_log_n[n_rows - n_gaps]
    return Test(spread - terms, spread, 1, GAP, GAP)
