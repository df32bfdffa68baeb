"""One column of one node, as runs in the order of its values.

A run is a number of rows that share a rank and a class, packed into one integer.
"""

from typing import NamedTuple

import numpy as np

from setaccio.compute.jit import inline, subroutine
from setaccio.tree.columns import Columns, Ranks, cell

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
    used: np.ndarray
    """(columns + 1,) Whether the node's rows have each sparse column; last, whether not known."""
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


@inline
def mark(ranks: Ranks, rows: np.ndarray, n_candidates: int, tally: Tally, inside: bool) -> None:
    """Note a node's sparse rows as `inside` it or not; their columns too, if few."""
    if not len(tally.members):
        return
    for place in range(len(rows)):
        tally.members[rows[place]] = tally.tags[place] * inside
    starts, columns = ranks.by_row.starts, ranks.by_row.rows
    tally.used[-1] = len(rows) * len(columns) > 16 * n_candidates * len(tally.members)
    if not tally.used[-1]:
        for row in rows:
            for column in columns[starts[row] : starts[row + 1]]:
                tally.used[column] = inside


@inline
def may_vary(column: int, tally: Tally) -> bool:
    return (tally.used[-1] | tally.used[column]) != 0


@inline
def sorted_runs(ranks: Ranks, column: int, rows: np.ndarray, n_classes: int, tally: Tally) -> int:
    """Put the runs of a node's `rows` in ``tally.runs[0]`` and count them; 0 if all ranks agree."""
    columns, runs, tags = ranks.columns, tally.runs[0], tally.tags
    start = columns.starts[column]
    values = columns.values[start : columns.starts[column + 1]]
    count, presorted = len(rows), len(tally.members) > 0 and len(values) <= 32 * len(rows)
    if presorted and (len(values) < columns.n_rows or len(values) <= 4 * len(rows)):
        count = _gather_sorted(ranks.by_rank, column, n_classes, tally)
    elif len(values) == columns.n_rows:
        presorted = False
        for place in range(count):
            runs[place] = np.int64(values[rows[place]]) << RANK_SHIFT | tags[place]
    else:
        for place in range(count):
            runs[place] = (
                np.int64(cell(columns, start, len(values), rows[place])) << RANK_SHIFT | tags[place]
            )
    runs = runs[:count]
    low, high = _span(runs)
    if low >= high:
        return 0
    if (high - low + 1) * n_classes <= (count if presorted else 4 * count + 32):
        return _merge_in_bins(runs, low, high, n_classes, tally.bins)
    if not presorted and count <= 32:
        _insertion_sort(runs)
    elif not presorted:
        _radix_sort(runs, tally.runs[1][:count], low, high, tally.bins)
    return count


@inline
def _span(runs: np.ndarray) -> tuple[int, int]:
    low = high = runs[0]
    for place in range(1, len(runs)):
        low, high = min(low, runs[place]), max(high, runs[place])
    return rank_of(low), rank_of(high)


@inline
def _gather_sorted(by_rank: Columns, column: int, n_classes: int, tally: Tally) -> int:
    """Filter a sparse column by the node's members, and add a run for each class's zeros."""
    start, stop = by_rank.starts[column], by_rank.starts[column + 1]
    rows, ranks, stored, n_stored = (
        by_rank.rows[start:stop],
        by_rank.values[start:stop],
        tally.runs[1],
        0,
    )
    for place in range(len(rows)):
        tag = tally.members[rows[place]]
        stored[np.uint64(n_stored)] = np.int64(ranks[place]) << RANK_SHIFT | tag
        n_stored += tag != 0
    runs, zeros, zero, negative = tally.runs[0], tally.bins, np.int64(by_rank.unstored), 0
    for label in range(n_classes):
        zeros[label] = tally.totals[label]
    for place in range(n_stored):
        zeros[class_of(stored[place])] -= size_of(stored[place])
        runs[place] = stored[place]
        negative += int(rank_of(stored[place]) < zero)
    count = negative
    for label in range(n_classes):
        runs[np.uint64(count)] = zero << RANK_SHIFT | label << CLASS_SHIFT | zeros[label]
        count += zeros[label] != 0
    for place in range(n_stored - negative):
        runs[np.uint64(count + place)] = stored[np.uint64(negative + place)]
    return count + n_stored - negative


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


@subroutine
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
