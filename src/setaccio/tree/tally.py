"""One column of one node, as runs in the order of its values.

A run is a number of rows that share a rank and a class, packed into one integer.
"""

import numpy as np

from setaccio.compute.jit import inline, subroutine
from setaccio.tree.lines import cell
from setaccio.tree.ranks import Ranks
from setaccio.tree.state import ROW_BITS, Workspace

CLASS_SHIFT, RANK_SHIFT = 25, 38
MAX_ROWS = (1 << ROW_BITS) - 64  # a bootstrap sample may be larger than the rows
MAX_CLASSES = 1 << (RANK_SHIFT - CLASS_SHIFT)

_LOOK_UP = 32  # finding one row's entry costs as much as reading so many of a sparse column


@inline
def row_of(member: int) -> np.uint64:
    return np.uint64(member & (1 << ROW_BITS) - 1)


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
def ranks_by_row(
    ranks: Ranks, column: int, members: np.ndarray, space: Workspace
) -> tuple[np.ndarray]:
    """A column as an array over all rows, in which at least those of `members` are right.

    Without counting references, Numba returns an array only inside a tuple.
    """
    start, stop = ranks.columns.starts[column], ranks.columns.starts[column + 1]
    if not len(ranks.zeros):
        return (ranks.columns.values[start:stop],)
    out, zero = space.row_ranks, ranks.zeros[column]
    if stop - start > _LOOK_UP * len(members):
        for member in members:
            out[row_of(member)] = cell(ranks.rows, int(np.int64(row_of(member))), column, zero)
    else:
        for member in members:
            out[row_of(member)] = zero
        for entry in range(start, stop):
            out[ranks.columns.places[entry]] = ranks.columns.values[entry]
    return (out,)


@inline
def sorted_runs(
    ranks: Ranks, column: int, members: np.ndarray, n_classes: int, space: Workspace
) -> tuple[int, int]:
    """Put a node's runs in ``space.runs[0]``. Count them (0 if all ranks agree), and give a pivot.

    The pivot is a run whose size and class need not be read: the last, or one that stands for all
    the zeros of a sparse column.
    """
    size = ranks.columns.starts[column + 1] - ranks.columns.starts[column]
    if len(ranks.zeros) and size <= _LOOK_UP * len(members):
        return _filter_sparse(ranks, column, len(members), space)
    count, by_row = len(members), ranks_by_row(ranks, column, members, space)[0]
    runs, tags = space.runs[0][:count], space.tags
    for place in range(count):
        runs[place] = np.int64(by_row[row_of(members[place])]) << RANK_SHIFT | tags[place]
    low, high = _span(runs)
    if low == high:
        count = 0
    elif (high - low + 1) * n_classes <= 4 * count + 32:
        count = _merge_in_bins(runs, low, high, n_classes, space.bins)
    elif count <= 32:
        _insertion_sort(runs)
    else:
        _radix_sort(runs, space.runs[1][:count], low, high, space.bins)
    return count, count - 1


@inline
def _span(runs: np.ndarray) -> tuple[int, int]:
    low = high = runs[0]
    for place in range(1, len(runs)):
        low, high = min(low, runs[place]), max(high, runs[place])
    return rank_of(low), rank_of(high)


@inline
def _filter_sparse(ranks: Ranks, column: int, n_members: int, space: Workspace) -> tuple[int, int]:
    columns, runs, count = ranks.columns, space.runs[0], 0
    for entry in range(columns.starts[column], columns.starts[column + 1]):
        tag = space.row_tags[columns.places[np.uint64(entry)]]
        runs[np.uint64(count)] = np.int64(columns.values[np.uint64(entry)]) << RANK_SHIFT | tag
        count += tag != 0
    if count in (0, n_members):
        return count if count and rank_of(runs[0]) < rank_of(runs[count - 1]) else 0, count - 1
    pivot, zeros = count, np.int64(ranks.zeros[column]) << RANK_SHIFT
    while pivot and runs[np.uint64(pivot - 1)] > zeros:
        runs[np.uint64(pivot)] = runs[np.uint64(pivot - 1)]
        pivot -= 1
    runs[np.uint64(pivot)] = zeros
    return count + 1, pivot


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
