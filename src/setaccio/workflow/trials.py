"""Try a plan on rows that its learner has not seen."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from setaccio.workflow import inputs
from setaccio.workflow.choice import Plan
from setaccio.workflow.folds import make_folds

_CUTOFF_FOLDS = 10
_RACE_FOLDS, _RACE_ROWS = 3, 3000


def held_out_probabilities(
    plan: Plan, X: Any, y: np.ndarray, n_folds: int = _CUTOFF_FOLDS
) -> np.ndarray:
    """Each row's probabilities from a copy of the unfitted `plan` that learned the other folds."""
    classes = np.unique(y)
    probabilities = np.zeros((len(y), len(classes)))
    for train, test in make_folds(y, min(n_folds, len(y)), stratify=True):
        learner, preparation = clone(plan.learner), copy.deepcopy(plan.preparation)
        learner.fit(preparation.transform(inputs.take(X, train), learning=True), y[train])
        answers = learner.predict_proba(preparation.transform(inputs.take(X, test)))
        probabilities[np.ix_(test, classes.searchsorted(learner.classes_))] = answers
    return probabilities


def best_plan(plans: Sequence[Plan], X: Any, y: np.ndarray, scoring: str | None) -> Plan:
    """The plan that does best on held-out rows: by `scoring`, or else by the Brier score."""
    if len(plans) == 1 or len(y) < 10 * _RACE_FOLDS:
        return plans[0]
    from setaccio.workflow.scores import Outcome, named_score

    sample = inputs.spread(len(y), _RACE_ROWS)
    X, y = inputs.take(X, sample), y[sample]
    codes = np.unique(y, return_inverse=True)[1]
    counts = np.bincount(codes)

    def score(plan: Plan) -> float:
        probabilities = held_out_probabilities(plan, X, y, _RACE_FOLDS)
        if scoring is None:
            return np.sum(2 * probabilities[np.arange(len(y)), codes] - (probabilities**2).sum(1))
        focus = int(counts.argmin()) if len(counts) == 2 else None
        outcome = Outcome(codes, probabilities.argmax(axis=1), probabilities, focus)
        return named_score(scoring, outcome)

    return max(plans, key=score)
