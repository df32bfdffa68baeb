"""Any of scikit-learn's scores, from each candidate's answers to all the queries."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from setaccio.learner import raise_winners
from setaccio.neighbors.tuning.grid import Grid
from setaccio.neighbors.tuning.queries import Queries
from setaccio.neighbors.votes import Voters, average, cast, elect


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
    """A `Tally` for any scorer. `classes` is None for a regressor."""

    def __init__(
        self, scoring: Any, queries: Queries, grid: Grid, classes: np.ndarray | None
    ) -> None:
        self._queries, self._grid, self._classes = queries, grid, classes
        self._parts: list[tuple[np.ndarray, Voters]] = []
        self._scorer: Callable[..., float] = _r2
        if scoring != "r2" or classes is not None:
            from sklearn.metrics import get_scorer  # slow to import

            self._scorer = get_scorer(scoring)
        if classes is not None and len(classes) == 2 and classes[1] != 1 and type(scoring) is str:
            # A score such as "f1" is that of the class called 1. With none, it is the rarer one's.
            self._classes = np.argsort(-np.bincount(queries.targets, minlength=2), kind="stable")

    def add(self, places: np.ndarray, voters: Voters) -> None:
        self._parts.append((places, voters))

    def scores(self) -> np.ndarray:
        """A score that a half cannot have, for want of a class, is NaN."""
        queries, everyone = self._queries, np.arange(len(self._queries.rows))
        truth = queries.targets if self._classes is None else self._classes[queries.targets]
        groups = [everyone, everyone[queries.halves == 0], everyone[queries.halves == 1]]
        weighted = (queries.weights != 1).any()
        order = np.argsort(np.concatenate([places for places, _ in self._parts]))
        scores = np.zeros((3, len(self._grid.ks) * len(self._grid.rules), 2))
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for candidate, vote in enumerate(itertools.product(self._grid.ks, self._grid.rules)):
                model = self._answers(*vote, order)
                for group, places in enumerate(groups):
                    extra = {"sample_weight": queries.weights[places]} if weighted else {}
                    try:
                        score = self._scorer(model, places, truth[places], **extra)
                    except ValueError:
                        if places is everyone:
                            raise
                        score = np.nan
                    scores[group, candidate, 0] = score
        return scores

    def _answers(self, k: int, rule: str, order: np.ndarray) -> _Answers:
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


def _r2(model: _Answers, places: np.ndarray, truth: np.ndarray, sample_weight: Any = None) -> float:
    """scikit-learn's "r2", whose checks would take most of a regressor's tuning."""
    if len(truth) < 2:
        return np.nan
    weights = np.ones(len(truth)) if sample_weight is None else sample_weight
    error = weights @ (truth - model.predict(places)) ** 2
    spread = weights @ (truth - weights @ truth / weights.sum()) ** 2
    return 1 - error / spread if spread else float(not error)
