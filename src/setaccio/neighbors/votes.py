"""How neighbours vote.

There are k places. Each row nearer than the k-th takes one, and the rows tied at the k-th distance
share the rest equally, so the order of the rows decides nothing. A vote is that share, times the
distance weight, times the sample weight.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from setaccio.compute.jit import kernel, subroutine
from setaccio.search import TIE, Neighbors

POWERS = {None: 0, "uniform": 0, "distance": 1, "inverse_square": 2}
"""Each vote rule weighs a neighbour at distance d by 1 / d**power."""


class Voters(NamedTuple):
    """Each query's neighbours, nearest first: entries ``starts[q]:starts[q + 1]`` are query q's.

    An entry stands for `counts` identical rows, of which `rows` is the first. `weights` is the sum
    of their sample weights. `targets` has a column for each output: the rows' common class code,
    or their mean value.
    """

    starts: np.ndarray
    rows: np.ndarray
    distances: np.ndarray
    counts: np.ndarray
    weights: np.ndarray
    targets: np.ndarray

    @property
    def n_queries(self) -> int:
        return len(self.starts) - 1

    def owners(self) -> np.ndarray:
        """Each entry's query."""
        return owners(self.starts)

    def only(self, kept: np.ndarray) -> "Voters":
        """The entries where the mask `kept` is true."""
        return only(self, kept)


Found = TypeVar("Found", Voters, Neighbors)


def owners(starts: np.ndarray) -> np.ndarray:
    """The query of each entry, where query q has the entries ``starts[q]:starts[q + 1]``."""
    return np.arange(len(starts) - 1).repeat(starts[1:] - starts[:-1])


def only(found: Found, kept: np.ndarray) -> Found:
    """The entries where the mask `kept` is true."""
    entries = kept.nonzero()[0]
    fields = (field.take(entries, axis=0) for field in found[1:])
    return type(found)(entries.searchsorted(found.starts), *fields)


def pool(parts: Sequence[tuple[np.ndarray, Found]], n_queries: int) -> Found:
    """Gather what several searches found. Each part comes with the numbers of its queries."""
    askers = np.concatenate([queries[owners(part.starts)] for queries, part in parts])
    fields = [np.concatenate(field) for field in zip(*(part[1:] for _, part in parts), strict=True)]
    order = np.lexsort((fields[0], fields[1], askers))
    starts = askers[order].searchsorted(np.arange(n_queries + 1))
    return type(parts[0][1])(starts, *(field.take(order, axis=0) for field in fields))


def cast(voters: Voters, k: int, rule: Any = "uniform") -> np.ndarray:
    """Each entry's vote for a unit of sample weight: 0 beyond the k-th and its ties.

    `rule` is a key of `POWERS`, or a function from a matrix of k distances a query to weights.
    """
    votes = np.empty(len(voters.rows))
    power = 0 if callable(rule) else POWERS[rule]
    _cast_all(voters.starts, voters.distances, voters.counts, k, power, votes)
    return votes * _custom_weights(voters, k, rule) if callable(rule) else votes


def elect(
    voters: Voters,
    votes: np.ndarray,
    n_classes: int,
    output: int = 0,
    class_weights: np.ndarray | None = None,
    *,
    shares: bool = True,
) -> tuple[np.ndarray, np.ndarray]:
    """Each class's share of each query's vote (no columns unless `shares`), and the winners."""
    labels = voters.targets[:, output].astype(np.int32)
    weights = voters.weights if class_weights is None else voters.weights * class_weights[labels]
    proba = np.zeros((voters.n_queries, n_classes if shares else 0))
    winners = np.empty(voters.n_queries, np.intp)
    tally = np.zeros((2, n_classes))
    _elect_all(voters.starts, voters.distances, votes, labels, weights, tally, proba, winners)
    return proba, winners


def average(voters: Voters, votes: np.ndarray) -> np.ndarray:
    """The mean of each query's targets by their votes: queries x outputs."""
    means = np.empty((voters.n_queries, voters.targets.shape[1]))
    _average_all(voters.starts, votes, voters.weights, voters.targets.T.copy(), means)
    return means


def _custom_weights(voters: Voters, k: int, rule: Any) -> np.ndarray:
    """Call `rule` on the distances of the k places. A row takes the weight of its place."""
    before = np.concatenate([[0], voters.counts.cumsum()])
    firsts = before[voters.starts]
    k = min(k, np.diff(firsts).min())
    holders = before.searchsorted(firsts[:-1, None] + np.arange(k), side="right") - 1
    weights = rule(voters.distances[holders])
    weights = np.broadcast_to(np.asarray(1 if weights is None else weights, float), holders.shape)
    if np.isnan(weights).any() or (weights < 0).any():
        raise ValueError("The function given as weights returned NaN or a negative weight.")
    if not weights.any(axis=1).all():
        raise ValueError(
            "The function given as weights returned 0 for all of a query's neighbours."
        )
    infinite = np.isinf(weights)
    weights = np.where(infinite.any(axis=1, keepdims=True), infinite, weights)
    askers = voters.owners()
    return weights[askers, np.minimum(before[:-1] - firsts[askers], k - 1)]


@subroutine
def cast_one(
    distances: np.ndarray, counts: np.ndarray, k: int, power: int, votes: np.ndarray
) -> None:
    """Write the votes of one query's entries."""
    places, kth = 0, 0.0
    for i in range(len(distances)):
        if places < k:
            places, kth = min(k, places + counts[i]), distances[i]
    low, high = min(kth * (1 - TIE), kth * (1 + TIE)), max(kth * (1 - TIE), kth * (1 + TIE))
    tied = 0
    for i in range(len(distances)):
        if distances[i] < low:
            places -= counts[i]
        elif distances[i] <= high:
            tied += counts[i]
    for i in range(len(distances)):
        distance = distances[i]
        vote = 1.0 if distance < low else places / tied if distance <= high else 0.0
        if power > 0 and distance > distances[0]:
            # Relative to the nearest, so that nothing overflows and exact matches take all.
            ratio = distances[0] / distance if distances[0] > 0 else 0.0
            vote *= ratio if power == 1 else ratio * ratio
        votes[i] = vote


@subroutine
def elect_one(
    distances: np.ndarray,
    votes: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    tally: np.ndarray,
    proba: np.ndarray,
) -> int:
    """Return one query's winner, and write its voters' classes into `proba` unless that is empty.

    `tally` is scratch of 2 x classes, zero before and after. Weights at one distance are added up
    before they meet the vote: whole numbers add exactly, however the rows were ordered or grouped.
    """
    scores, pending = tally[0], tally[1]
    total, first = 0.0, 0
    while first < len(distances):
        last, weight = first, 0.0
        while last < len(distances) and distances[last] == distances[first]:
            pending[labels[last]] += weights[last]
            weight += weights[last]
            last += 1
        for i in range(first, last):
            scores[labels[i]] += pending[labels[i]] * votes[first]
            pending[labels[i]] = 0.0
        total += weight * votes[first]
        first = last
    best = 0.0
    for label in labels:
        best = max(best, scores[label])
    winner, reach = -1, np.inf
    for i in range(len(distances)):
        if distances[i] <= reach and not scores[labels[i]] < best - TIE * total:
            if winner < 0:
                winner, reach = labels[i], max(distances[i] * (1 + TIE), distances[i])
            winner = min(winner, labels[i])
    rival = 0.0
    for label in labels:
        if len(proba) and scores[label] > 0:
            proba[label] = scores[label] / total
            rival = max(rival, proba[label] * (label != winner))
        scores[label] = 0.0
    if len(proba):  # so that the winner is the only argmax
        proba[winner] = max(proba[winner], np.nextafter(rival, np.inf))
    return winner


@subroutine
def average_one(votes: np.ndarray, weights: np.ndarray, values: np.ndarray) -> float:
    """One query's mean, measured from its first value so that equal ones give exactly that."""
    total = half_rise = 0.0
    for i in range(len(votes)):
        total += votes[i] * weights[i]
    for i in range(len(votes)):
        half_rise += votes[i] * weights[i] / total * (values[i] / 2 - values[0] / 2)
    return values[0] + half_rise + half_rise


@kernel
def _cast_all(
    starts: np.ndarray,
    distances: np.ndarray,
    counts: np.ndarray,
    k: int,
    power: int,
    votes: np.ndarray,
) -> None:
    for query in range(len(starts) - 1):
        a, b = starts[query], starts[query + 1]
        cast_one(distances[a:b], counts[a:b], k, power, votes[a:b])


@kernel
def _elect_all(
    starts: np.ndarray,
    distances: np.ndarray,
    votes: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    tally: np.ndarray,
    proba: np.ndarray,
    winners: np.ndarray,
) -> None:
    for query in range(len(winners)):
        a, b = starts[query], starts[query + 1]
        winners[query] = elect_one(
            distances[a:b], votes[a:b], labels[a:b], weights[a:b], tally, proba[query]
        )


@kernel
def _average_all(
    starts: np.ndarray,
    votes: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    means: np.ndarray,
) -> None:
    """`values` is outputs x entries, and `means` queries x outputs."""
    for query in range(len(means)):
        a, b = starts[query], starts[query + 1]
        for output in range(len(values)):
            means[query, output] = average_one(votes[a:b], weights[a:b], values[output][a:b])
