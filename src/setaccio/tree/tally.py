"""One column of one node, as runs in the order of its values.

A run is a number of rows that share a rank and a class, packed into one integer.
"""

from typing import NamedTuple

import numpy as np

from setaccio.compute.jit import inline, subroutine
from setaccio.tree.columns import Columns, cell

CLASS_SHIFT, RANK_SHIFT = 25, 38
MAX_ROWS = (1 << CLASS_SHIFT - 1) - 64  # a bootstrap sample may be larger than the rows
MAX_CLASSES = 1 << (RANK_SHIFT - CLASS_SHIFT)


class Tally(NamedTuple):
    """Working memory for a node of up to m rows and c classes, of n rows in all."""

    totals: np.ndarray
    """(c,) The node's rows in each class. Classes are renumbered, to skip those that it lacks."""
    tags: np.ndarray
    """(m,) A run of rank 0 for each of the node's rows."""
    members: np.ndarray
    """(n,) or (0,) for dense rows. The same by row number, and 0 outside the node."""
    runs: np.ndarray
    """(2, m + c + 1) The runs, and room to sort them."""
    bins: np.ndarray
    """(4 (m + c) + 2048,)"""


@inline
def rank_of(run: int) -> int:
    return run >> RANK_SHIFT


@inline
def class_of(run: int) -> int:
    return (run >> CLASS_SHIFT) & (MAX_CLASSES - 1)


@inline
def size_of(run: int) -> int:
    return run & ((1 << CLASS_SHIFT) - 1)


@subroutine
def sorted_runs(ranks: Columns, column: int, rows: np.ndarray, n_classes: int, tally: Tally) -> int:
    """Put the runs of a node's `rows` in ``tally.runs[0]`` and count them; 0 if all ranks agree."""
    runs = tally.runs[0][: _gather(ranks, column, rows, n_classes, tally)]
    low, high = 1 << CLASS_SHIFT, 0
    for place in range(len(runs)):
        low, high = min(low, rank_of(runs[place])), max(high, rank_of(runs[place]))
    if low >= high:
        return 0
    if (high - low + 1) * n_classes <= 4 * len(runs) + 32:
        return _merge_in_bins(runs, low, high, n_classes, tally.bins)
    if len(runs) <= 32:
        _insertion_sort(runs)
    else:
        _radix_sort(runs, tally.runs[1][: len(runs)], low, high, tally.bins)
    return len(runs)


@inline
def _gather(ranks: Columns, column: int, rows: np.ndarray, n_classes: int, tally: Tally) -> int:
    runs, tags = tally.runs[0], tally.tags
    start, stop = ranks.starts[column], ranks.starts[column + 1]
    values = ranks.values[start:stop]
    if len(values) == ranks.n_rows:
        for place in range(len(rows)):
            runs[place] = np.int64(values[rows[place]]) << RANK_SHIFT | tags[place]
        return len(rows)
    if len(values) > 32 * len(rows):
        for place in range(len(rows)):
            runs[place] = np.int64(cell(ranks, rows[place], column)) << RANK_SHIFT | tags[place]
        return len(rows)
    stored, count = ranks.rows[start:stop], 0
    for place in range(len(values)):
        tag = tally.members[stored[place]]
        runs[count] = np.int64(values[place]) << RANK_SHIFT | tag
        count += tag != 0
    if count == 0:
        return 0
    zeros = tally.bins
    for label in range(n_classes):
        zeros[label] = tally.totals[label]
    for place in range(count):
        zeros[class_of(runs[place])] -= size_of(runs[place])
    for label in range(n_classes):
        runs[count] = np.int64(ranks.unstored) << RANK_SHIFT | label << CLASS_SHIFT | zeros[label]
        count += zeros[label] != 0
    return count


@inline
def _merge_in_bins(runs: np.ndarray, low: int, high: int, n_classes: int, bins: np.ndarray) -> int:
    for place in range((high - low + 1) * n_classes):
        bins[place] = 0
    for place in range(len(runs)):
        run = runs[place]
        bins[np.uint64((rank_of(run) - low) * n_classes + class_of(run))] += size_of(run)
    count = 0
    for rank in range(low, high + 1):
        for label in range(n_classes):
            size = bins[np.uint64((rank - low) * n_classes + label)]
            if count < len(runs):
                runs[np.uint64(count)] = rank << RANK_SHIFT | label << CLASS_SHIFT | size
            count += size != 0
    return count


@inline
def _insertion_sort(runs: np.ndarray) -> None:
    """Without branches: they would be mispredicted, and the loop vectorises."""
    for last in range(1, len(runs)):
        run = runs[last]
        for place in range(last):
            runs[place], run = min(runs[place], run), max(runs[place], run)
        runs[last] = run


@inline
def _radix_sort(runs: np.ndarray, spare: np.ndarray, low: int, high: int, bins: np.ndarray) -> None:
    bits = widest = 1
    while (high - low) >> bits:
        bits += 1
    while widest < 11 and 1 << widest < 2 * len(runs):
        widest += 1
    passes = (bits + widest - 1) // widest
    width = (bits + passes - 1) // passes
    mask = (1 << width) - 1
    for digit in range(passes):
        shift = digit * width
        for place in range(mask + 1):
            bins[place] = 0
        for place in range(len(runs)):
            bins[np.uint64((rank_of(runs[place]) - low) >> shift & mask)] += 1
        total = 0
        for place in range(mask + 1):
            bins[place], total = total, total + bins[place]
        for place in range(len(runs)):
            key = np.uint64((rank_of(runs[place]) - low) >> shift & mask)
            spare[np.uint64(bins[key])] = runs[place]
            bins[key] += 1
        runs, spare = spare, runs
    if passes % 2:
        for place in range(len(runs)):
            spare[place] = runs[place]
