"""Grow only the nodes that queries reach, splitting the queries together with the rows."""

from typing import Any

import numpy as np

from setaccio.compute.jit import inline, kernel, subroutine
from setaccio.tree.columns import GAP, Columns, cell
from setaccio.tree.gain import BIT, EVERY_VALUE, THRESHOLD, Test, best_test, presence_test
from setaccio.tree.state import UNDECIDED, Training, Tree, Workspace
from setaccio.tree.tally import CLASS_SHIFT, mark, may_vary, rank_of, sorted_runs


@kernel
def grow(
    training: Training,
    tree: Tree,
    rows: np.ndarray,
    stack: np.ndarray,
    space: Workspace,
    budget: int,
) -> int:
    """Grow from ``stack[0]`` until about `budget` cells are read; return how many nodes wait.

    `stack` has room for a node for each query, and two more. `rows` is reordered.
    """
    top = 1
    while top and budget > 0:
        top -= 1
        stack[-1] = stack[top]
        node = stack[-1]
        budget -= node.rows_to - node.rows_from
        if node.column == UNDECIDED:
            budget -= (node.rows_to - node.rows_from) * training.criterion.n_candidates
            top = _decide(training, tree, rows[node.rows_from : node.rows_to], stack, top, space)
        else:
            top = _split(training, tree, rows, stack, top)
    return top


@inline
def _decide(
    training: Training, tree: Tree, rows: np.ndarray, stack: np.ndarray, top: int, space: Workspace
) -> int:
    """Give each query of ``stack[-1]`` the best test whose value it has, or else its answer."""
    node = stack[-1]
    first, shares = node.queries_from, tree.shares
    n_classes, size = _count_classes(training, tree, rows, space, shares[first])
    mark(training.ranks, rows, training.criterion.n_candidates, space.tally, True)
    drawn, found = 0, space.surveyed
    while n_classes > 1 and first < node.queries_to:
        best = _best_candidate(space.candidates, found)
        if best >= 0:
            test = space.candidates[best]
            test.taken = True
            stop = _move_first(
                tree.queries, test.column, tree.order, first, node.queries_to, -np.inf, np.inf
            )
            if stop > first:
                stack[top] = node
                child = stack[top]
                child.queries_from, child.queries_to = first, stop
                child.column, child.low, child.high = test.column, test.low, test.high
                _copy_shares(shares, node.queries_from, first)
                first, top = stop, top + 1
        elif drawn < len(space.deck):
            for _ in range(min(training.criterion.n_candidates, len(space.deck) - drawn)):
                if training.criterion.n_candidates < len(space.deck):
                    _swap_in(space.deck, drawn, node.seed)
                if may_vary(space.deck[drawn], space.tally):
                    found += _try(training, rows, space.deck[drawn], n_classes, size, space, found)
                drawn += 1
        else:
            break
    for place in range(first, node.queries_to):
        _copy_shares(shares, node.queries_from, place)
    space.candidates[found].column = UNDECIDED
    if training.criterion.n_candidates < len(space.deck):
        for place in range(drawn - 1, -1, -1):
            _swap_in(space.deck, place, node.seed)
    mark(training.ranks, rows, training.criterion.n_candidates, space.tally, False)
    return top


@inline
def _count_classes(
    training: Training, tree: Tree, rows: np.ndarray, space: Workspace, shares: np.ndarray
) -> tuple[int, int]:
    """Fill in the tally, and turn the parent's `shares` into the node's. Count classes and rows."""
    counts, numbers, tally = space.counts[0], space.counts[1], space.tally
    for label in range(len(counts)):
        counts[label] = 0
    size = n_classes = 0
    for place in range(len(rows)):
        counts[training.labels[rows[place]]] += tree.copies[rows[place]]
        size += tree.copies[rows[place]]
    held = 0.0
    for label in range(len(counts)):
        numbers[label], tally.totals[n_classes] = n_classes, counts[label]
        n_classes += counts[label] > 0
        held = max(held, counts[label] / max(1.0, tree.class_sizes[label]))
    # The more of some class a node holds, the less likely it is a fluke. The root holds all.
    smoothing = training.criterion.smoothing * (1 - held)
    for label in range(len(counts)):
        shares[label] = (counts[label] + smoothing * shares[label]) / (size + smoothing)
    for place in range(len(rows)):
        row = rows[place]
        tally.tags[place] = numbers[training.labels[row]] << CLASS_SHIFT | tree.copies[row]
    return n_classes, size


@inline
def _try(
    training: Training,
    rows: np.ndarray,
    column: int,
    n_classes: int,
    size: int,
    space: Workspace,
    slot: int,
) -> bool:
    """Score a column's best test as a candidate; False if it has none."""
    count = sorted_runs(training.ranks, column, rows, n_classes, space.tally)
    if not count:
        return False
    runs, totals = space.tally.runs[0][:count], space.tally.totals[:n_classes]
    test = best_test(runs, totals, training.forms[column], training.n_log_n, space.counts[2:])
    score = _score(training, test, size)
    if rank_of(runs[0]) == GAP:
        presence = presence_test(runs, totals, training.n_log_n, space.counts[2:])
        if presence.gain > 0 and _score(training, presence, size) > score:
            test, score = presence, _score(training, presence, size)
    candidate = space.candidates[slot]
    candidate.column, candidate.low, candidate.high = column, test.low, test.high
    candidate.taken, candidate.gain, candidate.score = False, test.gain / (size * BIT), score
    return test.gain >= 0


@inline
def _score(training: Training, test: Test, size: int) -> float:
    if test.gain < 0:
        return -np.inf
    if not training.criterion.ratio:
        return test.gain / (size * BIT)
    return (test.gain - training.n_log_n[test.choices] / test.choices) / test.spread


@inline
def _best_candidate(candidates: np.ndarray, count: int) -> int:
    best = -1
    for place in range(count):
        if not candidates[place].taken and (
            best < 0 or candidates[place].score > candidates[best].score
        ):
            best = place
    return best


@inline
def _split(training: Training, tree: Tree, rows: np.ndarray, stack: np.ndarray, top: int) -> int:
    """Push the two sides of the test of ``stack[-1]``, if they have both rows and queries.

    A test with a branch for every value is halved again and again, until one value is left.
    """
    node, ranks = stack[-1], training.ranks.columns
    levels = training.ranks.levels[training.ranks.first_levels[node.column] :]
    halving = training.forms[node.column] == EVERY_VALUE and node.low < node.high
    gap, low, high = np.int64(GAP), node.low, node.low
    least = most = levels[low]
    if node.low == GAP:
        high, least, most = 1 << CLASS_SHIFT, -np.inf, np.inf
    elif halving:
        high = (node.low + node.high) >> 1
        least, most = -np.inf, levels[high]
    elif training.forms[node.column] == THRESHOLD:
        low, least, most = 1, -np.inf, threshold(levels[node.low], levels[node.high])
    known = node.rows_from
    if not len(ranks.rows):  # sparse columns have no gaps
        known = _move_first(ranks, node.column, rows, known, node.rows_to, gap, gap)
    row_cut = _move_first(ranks, node.column, rows, known, node.rows_to, low, high)
    query_cut = _move_first(
        tree.queries, node.column, tree.order, node.queries_from, node.queries_to, least, most
    )
    for side in range(2):
        stack[top] = node
        child = stack[top]
        if side == 0:
            child.rows_from, child.rows_to, child.high = known, row_cut, high
            child.queries_to = query_cut
        else:
            child.rows_from, child.queries_from, child.low = row_cut, query_cut, high + 1
        if not halving:
            child.column = UNDECIDED
        child.seed = _mix(node.seed + side)
        if child.rows_from == child.rows_to:
            for place in range(child.queries_from, child.queries_to):
                _copy_shares(tree.shares, node.queries_from, place)
        elif child.queries_from < child.queries_to:
            _copy_shares(tree.shares, node.queries_from, child.queries_from)
            top += 1
    return top


@kernel
def threshold(below: float, above: float) -> float:
    """Half way, unless that rounds up to the value above."""
    middle = below / 2 + above / 2
    return middle if below <= middle < above else below


@subroutine
def _move_first(
    table: Columns, column: int, rows: np.ndarray, start: int, stop: int, low: Any, high: Any
) -> int:
    """Move the rows with a value from `low` to `high` to the front, and return where they end."""
    first, size, end = table.starts[column], table.starts[column + 1] - table.starts[column], start
    for place in range(start, stop):
        row = rows[np.uint64(place)]
        value = cell(table, first, size, row)
        rows[np.uint64(place)], rows[np.uint64(end)] = rows[np.uint64(end)], row
        end += (low <= value) & (value <= high)
    return end


@inline
def _copy_shares(shares: np.ndarray, source: int, target: int) -> None:
    for label in range(shares.shape[1]):
        shares[target, label] = shares[source, label]


@inline
def _swap_in(deck: np.ndarray, place: int, seed: int) -> None:
    """One step of a Fisher-Yates shuffle. Doing it again undoes it."""
    other = place + _mix(~seed - place) % (len(deck) - place)
    deck[place], deck[other] = deck[other], deck[place]


@inline
def _mix(seed: int) -> Any:
    """A well-stirred number of 62 bits, by SplitMix64's finaliser."""
    bits = np.uint64(seed) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(2))
