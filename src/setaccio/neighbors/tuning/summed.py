"""Accuracy and the Brier score for every k and vote rule, in one pass over the neighbours."""

from typing import NamedTuple

import numpy as np

from setaccio.compute.jit import inline, kernel
from setaccio.neighbors.tuning.grid import Grid
from setaccio.neighbors.tuning.queries import Queries
from setaccio.neighbors.votes import POWERS, Voters, cast_one, elect_one
from setaccio.search import TIE

SUMMED = ("accuracy", "balanced_accuracy", "neg_brier_score")
"""The scores that are means over the queries, which a kernel adds up."""

_UNIT = 2.0**60  # sums are whole numbers, so the order in which threads end cannot change them
_PLACES = np.dtype(
    [
        ("k", np.int64),
        ("low", np.int64),  # the range of a query's entries that are tied with the k-th
        ("high", np.int64),
        ("share", np.float64),  # of a place, for each row among them
    ]
)


class _Poll(NamedTuple):
    """One query's part of `Voters`."""

    distances: np.ndarray
    counts: np.ndarray
    weights: np.ndarray
    labels: np.ndarray


class _Scratch(NamedTuple):
    places: np.ndarray
    """One for each k, ascending."""
    votes: np.ndarray
    """(2, the most entries of a query)"""
    totals: np.ndarray
    """(4, classes), all 0 between queries."""
    classes: np.ndarray
    """(classes + 1,) Those among a query's voters, in the order of their nearest."""
    met: np.ndarray
    """(the most entries of a query,) How many of them are met up to each entry."""


class Summed:
    """A `Tally` that adds up as each chunk of voters comes."""

    def __init__(self, scoring: str, queries: Queries, grid: Grid, n_classes: int) -> None:
        weights, self._heaviest = queries.weights, queries.weights.max()
        if scoring == "balanced_accuracy":
            weights = weights / np.bincount(queries.targets, weights)[queries.targets]
        self._queries = queries._replace(weights=weights / weights.sum() * _UNIT)
        self._ks, self._powers = np.array(grid.ks), np.array([POWERS[rule] for rule in grid.rules])
        self._scoring, self._n_classes = scoring, n_classes
        self._sums: list[np.ndarray] = []

    def add(self, places: np.ndarray, voters: Voters) -> None:
        sums = np.zeros((2, len(self._powers), len(self._ks), 2), np.int64)
        queries = Queries(*(part[places] for part in self._queries))
        weights = voters.weights / self._heaviest  # so that their squares cannot overflow
        voters = voters._replace(targets=voters.targets[:, 0].astype(np.int32), weights=weights)
        most = np.diff(voters.starts).max()
        scratch = _Scratch(
            np.zeros(len(self._ks), _PLACES),
            np.empty((2, most)),
            np.zeros((4, self._n_classes)),
            np.empty(self._n_classes + 1, np.uint32),
            np.empty(most, np.int64),
        )
        scratch.places["k"] = np.sort(self._ks)
        _add_scores(voters, queries, self._powers, scratch, sums)
        self._sums.append(sums)

    def scores(self) -> np.ndarray:
        by_k = np.sum(self._sums, axis=0).swapaxes(1, 2)
        halves = by_k[:, self._ks.argsort().argsort()].reshape(2, -1, 2)
        sizes = np.bincount(self._queries.halves, self._queries.weights, 2)
        means = np.array([halves.sum(axis=0) / _UNIT, *(halves / sizes[:, None, None])]).round(12)
        means[..., 1] *= -0.5 if self._n_classes <= 2 else -1  # as scikit-learn's Brier score is
        return means[..., ::-1] if self._scoring == "neg_brier_score" else means


@kernel
def _add_scores(
    voters: Voters, queries: Queries, powers: np.ndarray, scratch: _Scratch, sums: np.ndarray
) -> None:
    """Add to ``sums[half, rule, k]`` the weight of right answers, and of squared errors."""
    for query in range(len(queries.rows)):
        span = slice(voters.starts[query], voters.starts[query + 1])
        fields = voters.distances[span], voters.counts[span], voters.weights[span]
        poll, own_sums = _Poll(*fields, voters.targets[span]), sums[queries.halves[query]]
        _find_places(poll, scratch.places)
        _list_classes(poll.labels, scratch)
        for rule in range(len(powers)):
            truth, weight = queries.targets[query], queries.weights[query]
            _add_rule(poll, powers[rule], truth, weight, scratch, own_sums[rule])


@inline
def _find_places(poll: _Poll, places: np.ndarray) -> None:
    """Fill in `places`, by the rule of `cast_one`."""
    distances, counts = poll.distances, poll.counts
    kth = low = high = n_nearer = n_within = 0
    reached = counts[0]
    for each in places:
        while reached < each.k and kth + 1 < len(counts):
            kth, reached = kth + 1, reached + counts[kth + 1]
        while distances[low] < distances[kth] * (1 - TIE):
            low, n_nearer = low + 1, n_nearer + counts[low]
        while high < len(counts) and distances[high] <= distances[kth] * (1 + TIE):
            high, n_within = high + 1, n_within + counts[high]
        each.low, each.high = low, high
        each.share = (min(each.k, reached) - n_nearer) / (n_within - n_nearer)


@inline
def _list_classes(labels: np.ndarray, scratch: _Scratch) -> None:
    seen, count = scratch.totals[0], 0
    for entry in range(len(labels)):
        scratch.classes[np.uint64(count)] = labels[entry]
        count += seen[labels[entry]] == 0
        seen[labels[entry]], scratch.met[entry] = 1, count
    for label in scratch.classes[:count]:
        seen[label] = 0


@inline
def _add_rule(
    poll: _Poll, power: int, truth: int, weight: float, scratch: _Scratch, sums: np.ndarray
) -> None:
    """Score one vote rule. The ks ascend, so the votes of each class are running totals."""
    nearer, within = scratch.totals[0], scratch.totals[1]
    votes = scratch.votes[0][: len(poll.labels)]
    cast_one(poll.distances, poll.counts, 1 << 62, power, votes)
    low = high = 0
    for place in range(len(scratch.places)):
        each = scratch.places[place]
        for entry in range(np.uint64(low), np.uint64(each.low)):
            nearer[poll.labels[entry]] += votes[entry] * poll.weights[entry]
        for entry in range(np.uint64(high), np.uint64(each.high)):
            within[poll.labels[entry]] += votes[entry] * poll.weights[entry]
        low, high, total, squares, rival = each.low, each.high, 0.0, 0.0, 0.0
        for label in scratch.classes[: scratch.met[high - 1]]:
            score = nearer[label] + each.share * (within[label] - nearer[label])
            total, squares = total + score, squares + score * score
            rival = max(rival, score * (label != truth))
        own = nearer[truth] + each.share * (within[truth] - nearer[truth])
        right = own > rival
        if abs(own - rival) <= 2 * TIE * total:
            right = truth == _recount(poll, high, each.k, power, scratch)
        sums[place, 0] += int(weight) * right
        sums[place, 1] += int(weight * (1 + (squares / total - 2 * own) / total))
    for label in scratch.classes[: scratch.met[len(votes) - 1]]:
        nearer[label] = within[label] = 0.0


@inline
def _recount(poll: _Poll, count: int, k: int, power: int, scratch: _Scratch) -> int:
    """The winner of a close vote among the first `count` entries, as a model would find it."""
    distances, votes = poll.distances[:count], scratch.votes[1][:count]
    cast_one(distances, poll.counts[:count], k, power, votes)
    labels, weights = poll.labels[:count], poll.weights[:count]
    return elect_one(distances, votes, labels, weights, scratch.totals[2:], votes[:0])
