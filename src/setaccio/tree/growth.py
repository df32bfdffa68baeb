"""Send queries down a tree, and grow each node when the first of them reaches it.

A query takes the best test whose value it has. It ends at a node where every column has been
tried, and none has such a test.
"""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute.jit import inline, kernel, subroutine
from setaccio.tree.lines import Lines, cell
from setaccio.tree.ranks import GAP
from setaccio.tree.state import (
    EVERY_VALUE,
    MEMBERS,
    NODES,
    NONE,
    ROW_BITS,
    TESTS,
    THRESHOLD,
    Training,
    Tree,
    Workspace,
)
from setaccio.tree.survey import stir, survey
from setaccio.tree.tally import ranks_by_row, row_of

# Oza and Russell's bootstrap: each row draws its own count, so new rows leave the old ones' alone.
_POISSON = np.repeat(np.arange(6), [94, 94, 47, 16, 4, 1])
_ABREAST = 32


class Effort(NamedTuple):
    cells: float
    """About how many to read."""
    surveys: bool = True
    """Whether to try columns, or only to split nodes by tests that are already known."""


@kernel
def plant(tree: Tree, seed: int, most: int) -> None:
    """Make the root, from all the rows that `tree.members` has room for.

    Unless `seed` is `NONE`, it has a bootstrap sample of them, of 1 to `most` in all.
    """
    count = size = 0
    for row in range(len(tree.members) * (seed != NONE)):
        copies = _POISSON[stir(stir(seed) + row) & 255]
        tree.members[count] = copies << ROW_BITS | row
        count, size = count + (copies > 0), size + copies
    if not 0 < size <= most:
        count = len(tree.members)
        for row in range(count):
            tree.members[row] = 1 << ROW_BITS | row
    root = tree.nodes[0]
    root.test = root.parent = root.via = NONE
    root.drawn, root.start, root.stop, root.seed = NONE, 0, count, seed


@kernel
def walk(tree: Tree, queries: Lines, asked: np.ndarray, at: np.ndarray, n_columns: int) -> int:
    """Move the queries `asked` from the nodes that they are `at`, as far as the tree has grown.

    Those that have not ended go to the front of `asked`, and are counted.
    """
    for first in range(0, len(asked), _ABREAST):
        _walk_abreast(tree, queries, asked[first : first + _ABREAST], at)
    waiting = 0
    for query in asked:
        asked[waiting] = query
        test = _step(tree, queries, query, at[query])[1]
        waiting += test != NONE or tree.nodes[at[query]].drawn < n_columns
    return waiting


@kernel
def grow(
    training: Training,
    tree: Tree,
    room: np.ndarray,
    queries: Lines,
    asked: np.ndarray,
    at: np.ndarray,
    space: Workspace,
    effort: Effort,
) -> None:
    """Take each query to its end, until the `effort` is spent or the `room` runs short."""
    n_columns, budget = len(training.columns), effort.cells
    for place in range(len(asked)):
        if place % _ABREAST == 0:
            _walk_abreast(tree, queries, asked[place : place + _ABREAST], at)
        query = asked[place]
        while True:
            number, node = at[query], tree.nodes[at[query]]
            at[query], test = _step(tree, queries, query, number)
            if at[query] != number:
                continue
            if test == NONE and (node.drawn == n_columns or not effort.surveys):
                break
            if budget <= 0 or not _has_room(training, tree, room):
                return
            members, before = tree.members[node.start : node.stop], max(node.drawn, 0)
            if test == NONE:
                found, drawn = survey(training, members, node.seed, before, space)
                settle(training, tree, room, number, space, found, drawn)
                cells = len(members) * training.cells_a_row / max(n_columns, 1) + 1
                budget -= (drawn - before) * cells
            else:
                _split(training, tree, room, number, test, space)
            budget -= len(members)


@subroutine
def _walk_abreast(tree: Tree, queries: Lines, group: np.ndarray, at: np.ndarray) -> None:
    """Take a step for each of a `group` in turn, so that their loads overlap. It is reordered."""
    moving = len(group)
    while moving:
        count, moving = moving, 0
        for place in range(count):
            query = np.uint64(group[place])
            node, at[query] = at[query], _step(tree, queries, group[place], at[query])[0]
            group[place], group[np.uint64(moving)] = group[np.uint64(moving)], query
            moving += at[query] != node


@inline
def _step(tree: Tree, queries: Lines, query: int, node: int) -> tuple[int, int]:
    """Where a query goes from `node`, and by which test. It stays if that has not been split."""
    test, value = tree.nodes[np.uint64(node)].test, 0.0
    if test != NONE:
        value = cell(queries, query, tree.tests[np.uint64(test)].column, 0.0)
        if np.isnan(value):
            test, value = _best_known(tree.tests, test, queries, query)
    if test == NONE or tree.tests[np.uint64(test)].child == NONE:
        return node, test
    taken = tree.tests[np.uint64(test)]
    return taken.child + ((value < taken.least) | (value > taken.most)), test


@subroutine
def _best_known(tests: np.ndarray, test: int, queries: Lines, query: int) -> tuple[int, float]:
    """Among `test` and those linked from it, the best whose value a query has, and that value."""
    best, known = NONE, 0.0
    while test != NONE and (best == NONE or tests[test].drawn == tests[best].drawn):
        value = cell(queries, query, tests[test].column, 0.0)
        if not np.isnan(value) and (best == NONE or tests[test].score > tests[best].score):
            best, known = test, value
        test = tests[test].next
    return best, known


@inline
def _has_room(training: Training, tree: Tree, room: np.ndarray) -> bool:
    return (
        room[NODES, 1] - room[NODES, 0] >= 2
        and room[TESTS, 1] - room[TESTS, 0] >= 3 + tree.thorough * training.criterion.n_candidates
        and room[MEMBERS, 1] - room[MEMBERS, 0] >= tree.thorough * len(training.labels)
    )


@inline
def _take(room: np.ndarray, kind: int, count: int) -> int:
    room[kind, 0] += count
    return room[kind, 0] - count


@inline
def settle(
    training: Training,
    tree: Tree,
    room: np.ndarray,
    number: int,
    space: Workspace,
    found: int,
    drawn: int,
) -> None:
    """Record a survey of a node. After its first, split it by the best test."""
    node, best, last = tree.nodes[number], 0, tree.nodes[number].test
    if node.drawn == NONE:
        _share_out(training, tree, number, space.counts[0])
    node.drawn, fresh = drawn, last == NONE
    while last != NONE and tree.tests[last].next != NONE:
        last = tree.tests[last].next
    for place in range(found):
        best = place if space.candidates[place].score > space.candidates[best].score else best
    for turn in range(found if tree.thorough else min(found, 1)):
        test = _take(room, TESTS, 1)
        tree.tests[test] = space.candidates[best if turn == 0 else turn - (turn <= best)]
        _complete(training, tree.tests[test], drawn)
        if last == NONE:
            node.test = test
        else:
            tree.tests[last].next = test
        last = test
    if fresh and found:
        _split(training, tree, room, number, node.test, space)


@inline
def _share_out(training: Training, tree: Tree, number: int, counts: np.ndarray) -> None:
    """Set a node's class shares, by hierarchical shrinkage.

    They are its parent's, moved part of the way that its own `counts` differ from the parent's.
    That part never grows along a path, so the shares are a mean of the nodes' proportions on it.
    """
    node, shares, size, held = tree.nodes[number], tree.shares[number], 0, 0.0
    for label in range(len(shares)):
        tree.counts[number, label], size = counts[label], size + counts[label]
    for label in range(len(shares)):
        shares[label] = counts[label] / size
    node.trust = 1.0
    if node.parent == NONE or not training.criterion.shrinkage:
        return
    above, size_above = tree.counts[node.parent], 0
    for label in range(len(shares)):
        size_above += above[label]
        held = max(held, counts[label] / max(1, training.class_sizes[label]))
    doubt = training.criterion.shrinkage * (1 - max(tree.tests[node.via].score, 0)) ** 2
    trust = min(tree.nodes[node.parent].trust, size_above / (size_above + doubt))
    for label in range(len(shares)):
        inherited = max(tree.shares[node.parent, label] - trust * above[label] / size_above, 0)
        # The more of some class a node holds, the less likely it is a fluke.
        shares[label] += (1 - held) * (inherited - (1 - trust) * shares[label])
    node.trust = trust + held * (1 - trust)


@inline
def _complete(training: Training, test: Any, drawn: int) -> None:
    """Give a test, which has its column and ranks, the values that pass it."""
    levels = training.ranks.levels[training.ranks.first_levels[test.column] :]
    test.child, test.next, test.drawn = NONE, NONE, drawn
    if test.low == GAP:
        test.least, test.most = -np.inf, np.inf
    elif training.forms[test.column] == THRESHOLD:
        below, above = levels[test.low], levels[test.high]
        middle = below / 2 + above / 2  # which may round up to the value above
        test.least, test.most = -np.inf, middle if below <= middle < above else below
    else:
        test.least, test.most = levels[test.low], levels[(test.low + test.high) >> 1]


@subroutine
def _split(
    training: Training, tree: Tree, room: np.ndarray, number: int, via: int, space: Workspace
) -> None:
    """Make the two children of a node's test. A row with a gap goes to neither.

    A test with a branch for every value is halved again and again, until one value is left.
    """
    node, test = tree.nodes[number], tree.tests[via]
    start, count = node.start, node.stop - node.start
    if via != node.test:
        start = _take(room, MEMBERS, count)
        for place in range(count):
            tree.members[start + place] = tree.members[node.start + place]
    members, form = tree.members[start : start + count], training.forms[test.column]
    ranks = ranks_by_row(training.ranks, test.column, members, space)[0]
    low, high = test.low, (test.low + test.high) >> 1
    if test.low == GAP:
        low, high = GAP + 1, 2 << ROW_BITS
    elif form == THRESHOLD:
        low, high = GAP + 1, test.low
    gaps = 0 if len(training.ranks.zeros) else _move_first(members, ranks, GAP, GAP)
    cut = gaps + _move_first(members[gaps:], ranks, low, high)
    test.child = _take(room, NODES, 2)
    halved = form == EVERY_VALUE and test.low < test.high
    for side in range(2):
        child = tree.nodes[test.child + side]
        child.start, child.stop = start + (cut if side else gaps), start + (count if side else cut)
        child.test, child.drawn, child.parent, child.via = NONE, NONE, number, via
        child.seed = node.seed if halved else stir(node.seed + side)
        if halved or child.start == child.stop:  # it answers as its parent does
            for label in range(tree.shares.shape[1]):
                tree.shares[test.child + side, label] = tree.shares[number, label]
        if child.start == child.stop:
            child.drawn = len(training.columns)
        elif halved:
            child.test = _take(room, TESTS, 1)
            half = tree.tests[child.test]
            half.column = test.column
            half.low, half.high = high + 1 if side else low, test.high if side else high
            _complete(training, half, 0)


@subroutine
def _move_first(members: np.ndarray, ranks: np.ndarray, low: int, high: int) -> int:
    """Move the members with a rank from `low` to `high` to the front, and count them."""
    end = 0
    for place in range(len(members)):
        member = members[place]
        rank = ranks[row_of(member)]
        members[place], members[np.uint64(end)] = members[np.uint64(end)], member
        end += (low <= rank) & (rank <= high)
    return end
