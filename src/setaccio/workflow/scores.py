"""Scores of answers that have been given already, by scikit-learn's definitions."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from setaccio.workflow.targets import suited_score


class Outcome(NamedTuple):
    """The truth beside the answers. Classes are numbered, and -1 is no answer.

    With several labels a row, `truth` and `guesses` are matrices of 0 and 1. Measurements have
    no `probabilities`. `focus` is the class that matters, of two or more; None if all do.
    """

    truth: np.ndarray
    guesses: np.ndarray
    probabilities: np.ndarray | None
    focus: int | None = None


def summarise(outcome: Outcome) -> dict[str, float | None]:
    """The usual scores for the kind of outcome. One that is not defined is None."""
    truth, guesses, probabilities, focus = outcome
    if probabilities is None:
        from sklearn import metrics

        return {
            "r2": metrics.r2_score(truth, guesses) if len(truth) > 1 else None,
            "mean_absolute_error": metrics.mean_absolute_error(truth, guesses),
            "root_mean_squared_error": metrics.root_mean_squared_error(truth, guesses),
        }
    rows, answered, right = tally(outcome)
    present = rows > 0
    f1 = 2 * right[present] / (rows + answered)[present]
    scores: dict[str, Any] = {"accuracy": float(is_right(outcome).mean())}
    if truth.ndim == 2:
        scores["f1_micro"] = 2 * right.sum() / max(1, (rows + answered).sum())
        pairs = [(truth.ravel(), probabilities.ravel())]
    else:
        scores["balanced_accuracy"] = np.mean(right[present] / rows[present])
        codes = np.flatnonzero(present) if focus is None else [focus]
        pairs = [(truth == code, probabilities[:, code]) for code in codes]
    scores["f1_macro"] = f1.mean() if len(f1) else None
    areas = [_areas(wanted, score) for wanted, score in pairs if 0 < wanted.sum() < len(wanted)]
    scores["average_precision"], scores["roc_auc"] = np.mean(areas, 0) if areas else (None, None)
    return {name: None if value is None else float(value) for name, value in scores.items()}


def _areas(wanted: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """Average precision and ROC AUC. Both come from one sorting, where scikit-learn has two."""
    ranked = np.sort(scores)
    steps = np.append(True, ranked[1:] != ranked[:-1])
    flagged = (len(ranked) - np.flatnonzero(steps))[::-1]  # at each score, from the highest
    positives = np.sort(scores[wanted.astype(bool)])
    hits = len(positives) - positives.searchsorted(ranked[steps])[::-1]
    true, false = (np.append(0, counts / counts[-1]) for counts in (hits, flagged - hits))
    return np.diff(true) @ (hits / flagged), np.trapezoid(true, false)


def is_right(outcome: Outcome) -> np.ndarray:
    """Whether each row's class, or every one of its labels, is right."""
    same = outcome.truth == outcome.guesses
    return same.all(axis=1) if same.ndim == 2 else same


def tally(outcome: Outcome) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each class: the rows that have it, that were given it, and both."""
    truth, guesses, probabilities, _ = outcome
    if truth.ndim == 2:
        return truth.sum(0, int), guesses.sum(0, int), (truth & guesses).sum(0, int)
    assert probabilities is not None
    rows, answered, right = (
        np.bincount(codes, minlength=probabilities.shape[1])
        for codes in (truth, guesses[guesses >= 0], truth[truth == guesses])
    )
    return rows, answered, right


def check_scoring(name: str) -> None:
    from sklearn.metrics import get_scorer_names

    if name not in get_scorer_names():
        raise ValueError(
            f"There is no score {name!r}. Choose one of scikit-learn's, such as accuracy, "
            "balanced_accuracy, f1, f1_macro, average_precision, roc_auc or neg_log_loss."
        )


def named_score(name: str, outcome: Outcome) -> float:
    """The score that scikit-learn calls `name`. Higher is better."""
    from sklearn.metrics import get_scorer

    check_scoring(name)
    truth, guesses, probabilities, focus = outcome
    if probabilities is not None and truth.ndim == 2:
        name = name if name == "roc_auc" else suited_score(name, 3)
    elif probabilities is not None and focus is None:
        name = suited_score(name, probabilities.shape[1])
    several = name.endswith(("accuracy", "_macro", "_weighted", "_micro", "_ovr", "_ovo", "_loss"))
    if focus is not None and probabilities is not None and not several:
        chance = probabilities[:, focus]
        truth, guesses = (truth == focus).astype(int), (guesses == focus).astype(int)
        probabilities = np.column_stack([1 - chance, chance])
    try:
        with warnings.catch_warnings(action="ignore"):  # a class that is never predicted scores 0
            return float(get_scorer(name)(_Replay(guesses, probabilities), None, truth))
    except (ValueError, AttributeError, IndexError) as error:
        raise ValueError(f"The score {name!r} does not suit these labels: {error}") from None


class _Replay(ClassifierMixin, BaseEstimator):
    """Repeats answers, so that a scorer, which wants an estimator, can judge them."""

    def __init__(self, guesses: np.ndarray, probabilities: np.ndarray | None) -> None:
        self.guesses, self.probabilities = guesses, probabilities
        self.classes_ = np.arange(0 if probabilities is None else probabilities.shape[1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        return replace(tags, estimator_type="regressor") if self.probabilities is None else tags

    def predict(self, _: None) -> np.ndarray:
        return self.guesses

    def predict_proba(self, _: None) -> np.ndarray | None:
        return self.probabilities
