"""Try the columns at one node, and score each one's best test."""

from typing import Any

import numpy as np

from setaccio.compute.jit import inline
from setaccio.tree.gain import (
    BIT,
    Classes,
    Test,
    category_tests,
    presence_test,
    threshold_test,
    without_gaps,
)
from setaccio.tree.ranks import GAP, Ranks
from setaccio.tree.state import EVERY_VALUE, ROW_BITS, THRESHOLD, Training, Workspace
from setaccio.tree.tally import CLASS_SHIFT, rank_of, row_of, sorted_runs


@inline
def survey(
    training: Training, members: np.ndarray, seed: int, drawn: int, space: Workspace
) -> tuple[int, int]:
    """Draw columns from the deck, after the first `drawn`, until some have a test.

    Returns how many tests are in ``space.candidates``, and how many columns are now drawn. Leaves
    the number of rows in each class in ``space.counts[0]``.
    """
    node, deck, found = _count_classes(training, members, space), space.deck, 0
    if len(node.counts) < 2:
        return 0, len(deck)
    at_once = training.criterion.n_candidates
    shuffled = at_once < len(deck)
    _mark(training.ranks, members, at_once, space, True)
    for place in range(drawn * shuffled):
        _swap_in(deck, place, seed)
    while not found and drawn < len(deck):
        for _ in range(min(at_once, len(deck) - drawn)):
            if shuffled:
                _swap_in(deck, drawn, seed)
            if space.used[deck[drawn]] if space.used[-1] else True:
                found += _try(training, members, deck[drawn], node, space, space.candidates[found])
            drawn += 1
    for place in range(drawn * shuffled - 1, -1, -1):
        _swap_in(deck, place, seed)
    _mark(training.ranks, members, at_once, space, False)
    return found, drawn


@inline
def _count_classes(training: Training, members: np.ndarray, space: Workspace) -> Classes:
    """Count a node's rows, and tag them."""
    counts, numbers, present = space.counts[0], space.counts[1], space.counts[2]
    for label in range(len(counts)):
        counts[label] = 0
    for member in members:
        counts[training.labels[row_of(member)]] += member >> ROW_BITS
    n_classes = size = terms = 0
    for label in range(len(counts)):
        numbers[label], present[n_classes] = n_classes, counts[label]
        n_classes += counts[label] > 0
        size, terms = size + counts[label], terms + training.n_log_n[counts[label]]
    for place in range(len(members) * (n_classes > 1)):
        label = numbers[training.labels[row_of(members[place])]]
        space.tags[place] = label << CLASS_SHIFT | members[place] >> ROW_BITS
    return Classes(present[:n_classes], size, terms)


@inline
def _mark(ranks: Ranks, members: np.ndarray, at_once: int, space: Workspace, inside: bool) -> None:
    """Note a node's sparse rows as `inside` it or not; their columns too, if that is worth it."""
    if not len(ranks.zeros):
        return
    for place in range(len(members)):
        space.row_tags[row_of(members[place])] = space.tags[place] * inside
    starts, columns = ranks.rows.starts, ranks.rows.places
    space.used[-1] = len(members) * len(columns) <= 4 * at_once * len(space.row_tags)
    if space.used[-1]:
        for member in members:
            row = np.int64(row_of(member))
            for column in columns[starts[row] : starts[row + 1]]:
                space.used[column] = inside


@inline
def _try(
    training: Training, members: np.ndarray, column: int, node: Classes, space: Workspace, out: Any
) -> bool:
    """Write a column's best test to `out`; False if it has none."""
    count, pivot = sorted_runs(training.ranks, column, members, len(node.counts), space)
    if not count:
        return False
    runs, n_log_n, moved = space.runs[0][:count], training.n_log_n, space.counts[3]
    first, known = 0, node
    if rank_of(runs[0]) == GAP:
        first, known = without_gaps(runs, node, n_log_n, space.counts[4])
    if training.forms[column] == THRESHOLD:
        test = threshold_test(runs[first:], pivot - first, known, n_log_n, moved)
    else:
        codes = training.ranks.levels[training.ranks.first_levels[column] :]
        alphabet = training.alphabet.values[training.alphabet.starts[column] :]
        one, every = category_tests(runs[first:], known, n_log_n, moved, codes, alphabet)
        test = every if training.forms[column] == EVERY_VALUE else one
    score = _score(training, test, node.size, node.size - known.size)
    if first:
        presence = presence_test(node, known, test.choices, n_log_n)
        if presence.gain > 0 and _score(training, presence, node.size, 0) > score:
            test, score = presence, _score(training, presence, node.size, 0)
    out.column, out.low, out.high = column, test.low, test.high
    out.gain, out.score = test.gain / (node.size * BIT), score
    return test.gain >= 0


@inline
def _score(training: Training, test: Test, size: int, gaps: int) -> float:
    """The rows with a gap add nothing to the gain, and count as a branch."""
    if test.gain < 0:
        return -np.inf
    if not training.criterion.ratio:
        return test.gain / (size * BIT)
    n_log_n = training.n_log_n
    naming = training.criterion.naming * BIT + n_log_n[np.uint64(test.choices)] / test.choices
    return (test.gain - naming) / (n_log_n[np.uint64(size)] - n_log_n[np.uint64(gaps)] - test.sizes)


@inline
def _swap_in(deck: np.ndarray, place: int, seed: int) -> None:
    """One step of a Fisher-Yates shuffle. Doing it again undoes it."""
    other = place + ((stir(~seed - place) >> 31) * (len(deck) - place) >> 31)
    deck[place], deck[other] = deck[other], deck[place]


@inline
def stir(seed: int) -> Any:
    """A well-stirred number of 62 bits, by SplitMix64's finaliser."""
    bits = np.uint64(seed) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(2))
