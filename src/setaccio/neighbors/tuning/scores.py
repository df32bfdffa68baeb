"""Score every k and vote rule from one list of neighbours.

Scores come for all the queries, and for two halves of them: a candidate chosen on one half is
reported by its score on the other, as the best of many scores flatters itself.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from setaccio.compute.jit import kernel
from setaccio.learner import raise_winners
from setaccio.neighbors.tuning.grid import Grid
from setaccio.neighbors.votes import POWERS, Voters, average, cast, cast_one, elect, elect_one
from setaccio.search import TIE

SUMMED = ("accuracy", "balanced_accuracy", "neg_brier_score")
"""The scores that are means over the queries, which a kernel adds up."""

_UNIT = 2.0**60  # sums are whole numbers, so the order in which threads end cannot change them


class Queries(NamedTuple):
    """The stored rows that are left out in turn."""

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    halves: np.ndarray


class _Scratch(NamedTuple):
    votes: np.ndarray
    """(2, the most entries of a query)"""
    totals: np.ndarray
    """(4, classes), all 0 between queries."""
    classes: np.ndarray
    """(classes + 1,) Those among a query's voters."""


class Summed:
    """Accuracy and the Brier score, added up as each chunk of voters comes."""

    def __init__(self, scoring: str, queries: Queries, grid: Grid, n_classes: int) -> None:
        weights, self._heaviest = queries.weights, queries.weights.max()
        if scoring == "balanced_accuracy":
            weights = weights / np.bincount(queries.targets, weights)[queries.targets]
        self._queries = queries._replace(weights=weights / weights.sum() * _UNIT)
        self._ks, self._powers = np.array(grid.ks), np.array([POWERS[rule] for rule in grid.rules])
        self._scoring, self._n_classes = scoring, n_classes
        self._sums: list[np.ndarray] = []

    def add(self, places: np.ndarray, voters: Voters) -> None:
        sums = np.zeros((2, len(self._ks), len(self._powers), 2), np.int64)
        queries = Queries(*(part[places] for part in self._queries))
        weights = voters.weights / self._heaviest  # so that their squares cannot overflow
        voters = voters._replace(targets=voters.targets[:, 0].astype(np.int32), weights=weights)
        votes, totals = np.empty((2, np.diff(voters.starts).max())), np.zeros((4, self._n_classes))
        scratch = _Scratch(votes, totals, np.empty(self._n_classes + 1, np.uint32))
        _add_scores(voters, queries, np.sort(self._ks), self._powers, scratch, sums)
        self._sums.append(sums)

    def scores(self) -> np.ndarray:
        """(3, candidates, 2): for all and for each half, the score and what breaks its ties."""
        halves = np.sum(self._sums, axis=0)[:, self._ks.argsort().argsort()].reshape(2, -1, 2)
        sizes = np.bincount(self._queries.halves, self._queries.weights, 2)
        means = np.array([halves.sum(axis=0) / _UNIT, *(halves / sizes[:, None, None])]).round(12)
        means[..., 1] *= -0.5 if self._n_classes <= 2 else -1  # as scikit-learn's Brier score is
        return means[..., ::-1] if self._scoring == "neg_brier_score" else means


@kernel
def _add_scores(
    voters: Voters,
    queries: Queries,
    ks: np.ndarray,
    powers: np.ndarray,
    scratch: _Scratch,
    sums: np.ndarray,
) -> None:
    """Add to ``sums[half, k, rule]`` the weight of right answers, and the squared errors.

    `ks` ascend, so each class's votes are running totals. Only a close vote is counted afresh.
    """
    nearer, tied, classes = scratch.totals[0], scratch.totals[1], scratch.classes
    for query in range(len(queries.rows)):
        span = slice(voters.starts[query], voters.starts[query + 1])
        distances, counts = voters.distances[span], voters.counts[span]
        labels, weights = voters.targets[span], voters.weights[span]
        votes, recount = scratch.votes[0][: len(labels)], scratch.votes[1][: len(labels)]
        truth, weight = queries.targets[query], queries.weights[query]
        n_classes = everyone = 0
        for count in counts:
            everyone += count
        for label in labels:
            classes[n_classes] = label
            n_classes += tied[label] == 0
            tied[label] = 1
        for rule in range(len(powers)):
            cast_one(distances, counts, everyone, powers[rule], votes)
            low = high = kth = n_nearer = n_tied = 0
            reached = counts[0]
            for label in classes[:n_classes]:
                nearer[label] = tied[label] = 0.0
            for place in range(len(ks)):
                while reached < ks[place] and kth + 1 < len(labels):
                    kth += 1
                    reached += counts[kth]
                if distances[low] < distances[kth] * (1 - TIE):
                    while distances[low] < distances[kth] * (1 - TIE):
                        nearer[labels[low]] += votes[low] * weights[low]
                        tied[labels[low]] = 0.0
                        n_nearer, low = n_nearer + counts[low], low + 1
                    for entry in range(low, high):
                        tied[labels[entry]] = 0.0
                    high, n_tied = low, 0
                while high < len(labels) and distances[high] <= distances[kth] * (1 + TIE):
                    tied[labels[high]] += votes[high] * weights[high]
                    n_tied, high = n_tied + counts[high], high + 1
                share = (min(ks[place], reached) - n_nearer) / n_tied
                total = squares = rival = 0.0
                for label in classes[:n_classes]:
                    score = nearer[label] + share * tied[label]
                    total, squares = total + score, squares + score * score
                    rival = max(rival, score * (label != truth))
                own = nearer[truth] + share * tied[truth]
                right = own > rival
                if abs(own - rival) <= 2 * TIE * total:
                    cast_one(
                        distances[:high], counts[:high], ks[place], powers[rule], recount[:high]
                    )
                    right = truth == elect_one(
                        distances[:high],
                        recount[:high],
                        labels[:high],
                        weights[:high],
                        scratch.totals[2:],
                        recount[:0],
                    )
                error = 1 + (squares / total - 2 * own) / total
                sums[queries.halves[query], place, rule, 0] += int(weight) * right
                sums[queries.halves[query], place, rule, 1] += int(weight * error)
        for label in classes[:n_classes]:
            nearer[label] = tied[label] = 0.0


class _Answers(BaseEstimator):
    """Stands in for a model before a scorer. Its "rows" are places among the queries."""

    answers: np.ndarray

    def predict(self, places: np.ndarray) -> np.ndarray:
        return self.answers[places]


class _Values(RegressorMixin, _Answers):
    pass


class _Classes(ClassifierMixin, _Answers):
    classes_: np.ndarray
    proba: np.ndarray

    def predict_proba(self, places: np.ndarray) -> np.ndarray:
        return self.proba[places]


class Scored:
    """Any of scikit-learn's scores, from the voters of all the queries. `classes` may be None."""

    def __init__(
        self, scoring: Any, queries: Queries, grid: Grid, classes: np.ndarray | None
    ) -> None:
        from sklearn.metrics import get_scorer  # slow to import, and `Summed` does without

        self._scorer: Callable[..., float] = get_scorer(scoring)
        self._queries, self._grid, self._classes = queries, grid, classes
        self._parts: list[tuple[np.ndarray, Voters]] = []
        if (
            isinstance(scoring, str)
            and classes is not None
            and len(classes) == 2
            and classes[1] != 1
        ):
            # A score such as "f1" is that of the class called 1. With none, it is the rarer one's.
            self._classes = np.argsort(-np.bincount(queries.targets, minlength=2), kind="stable")

    def add(self, places: np.ndarray, voters: Voters) -> None:
        self._parts.append((places, voters))

    def scores(self) -> np.ndarray:
        """As `Summed.scores`. A score that a half cannot have, for want of a class, is NaN."""
        queries, everyone = self._queries, np.arange(len(self._queries.rows))
        truth = queries.targets if self._classes is None else self._classes[queries.targets]
        groups = [everyone, everyone[queries.halves == 0], everyone[queries.halves == 1]]
        weighted = (queries.weights != 1).any()
        scores = np.zeros((3, len(self._grid.ks) * len(self._grid.rules), 2))
        for candidate, (k, rule) in enumerate(itertools.product(self._grid.ks, self._grid.rules)):
            model = self._answers(k, rule)
            for group, places in enumerate(groups):
                extra = {"sample_weight": queries.weights[places]} if weighted else {}
                try:
                    with config_context(assume_finite=True, skip_parameter_validation=True):
                        scores[group, candidate, 0] = self._scorer(
                            model, places, truth[places], **extra
                        )
                except ValueError:
                    if group == 0:
                        raise
                    scores[group, candidate, 0] = np.nan
        return scores

    def _answers(self, k: int, rule: str) -> _Answers:
        order = np.argsort(np.concatenate([places for places, _ in self._parts]))
        polls = [(voters, cast(voters, k, rule)) for _, voters in self._parts]
        if self._classes is None:
            values = _Values()
            values.answers = np.concatenate([average(*poll)[:, 0] for poll in polls])[order]
            return values
        results = [elect(*poll, len(self._classes)) for poll in polls]
        proba, winners = (np.concatenate(field)[order] for field in zip(*results, strict=True))
        model = _Classes()
        model.classes_, model.answers = np.sort(self._classes), self._classes[winners]
        model.proba = raise_winners(proba, winners)[:, np.argsort(self._classes)]
        return model
