"""What an evaluation found."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from setaccio.workflow.model import Model
from setaccio.workflow.scores import Outcome, is_right, named_score, summarise, tally

_THRESHOLDS = 0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99


@dataclass
class Result:
    """One learner's answers for rows that it had not learned from, and their scores."""

    learner: str
    classes: np.ndarray | None
    """None for measurements."""
    outcome: Outcome
    fit_seconds: float = 0.0
    predict_seconds: float = 0.0
    choices: list[list[str]] = field(default_factory=list)
    """What the model chose in each fold."""
    model: Model | None = None
    """The model of the last fold."""
    held_out: np.ndarray | None = None
    """The numbers of the rows that `model` was tested on."""

    @cached_property
    def scores(self) -> dict[str, Any]:
        """Accuracy, balanced accuracy, F1, average precision and ROC AUC; or R² and errors.

        Of two classes the areas are those of the positive or rarer one, and of more, the mean.
        """
        return summarise(self.outcome)

    def score(self, name: str) -> float:
        """The score that scikit-learn calls `name`."""
        known = self.scores.get(name)
        return named_score(name, self.outcome) if known is None else known

    @property
    def predictions(self) -> np.ndarray:
        """Each row's answer; None where there was none."""
        guesses = self.outcome.guesses
        if self.classes is None or guesses.ndim == 2:
            return guesses
        return np.array([*self.classes.tolist(), None], dtype=object)[guesses]

    @property
    def confidence(self) -> np.ndarray:
        """The probability of each answer; with several labels, of the least certain one."""
        _, guesses, probabilities, _ = self.outcome
        assert probabilities is not None
        if guesses.ndim == 2:
            return np.where(guesses, probabilities, 1 - probabilities).min(axis=1)
        return np.where(guesses < 0, -np.inf, probabilities[np.arange(len(guesses)), guesses])

    def per_class(self) -> list[dict[str, Any]]:
        """Each class's rows, precision and recall. One that is not defined is None."""
        assert self.classes is not None
        counts = zip(self.classes.tolist(), *(n.tolist() for n in tally(self.outcome)), strict=True)
        return [
            {
                "class": name,
                "rows": rows,
                "precision": right / answered if answered else None,
                "recall": right / rows if rows else None,
            }
            for name, rows, answered, right in counts
        ]

    def confusion(self, places: Any = None) -> np.ndarray:
        """How often each true class (a row) got each answer (a column): of all, or `places`."""
        assert self.classes is not None
        size = len(self.classes if places is None else places)
        renumbered = np.full(len(self.classes) + 1, -1)
        renumbered[np.arange(size) if places is None else places] = np.arange(size)
        truth, guesses = renumbered[self.outcome.truth], renumbered[self.outcome.guesses]
        cells = (truth * size + guesses)[(truth >= 0) & (guesses >= 0)]
        return np.bincount(cells, minlength=size * size).reshape(size, size)

    def when_unsure(self, thresholds: Any = _THRESHOLDS) -> list[dict[str, float]]:
        """The share of rows answered, and the accuracy on those, if unsure below each threshold."""
        right, confidence = is_right(self.outcome), self.confidence
        points: dict[int, dict[str, float]] = {}
        for below in thresholds:
            if count := int((answered := confidence >= below).sum()):
                share, accuracy = count / len(right), float(right[answered].mean())
                points.setdefault(count, {"below": below, "answered": share, "accuracy": accuracy})
        return list(points.values())

    def alarms(self) -> dict[str, Any] | None:
        """The false-positive rate reached, and the recall, if a positive class was named."""
        truth, guesses, _, focus = self.outcome
        if self.model is None or self.model.positive is None or self.classes is None:
            return None
        flagged, wanted = guesses == focus, truth == focus
        false, others = int(np.sum(flagged & ~wanted)), int(np.sum(~wanted))
        return {
            "positive": self.classes.tolist()[focus],
            "max_false_positives": self.model.max_false_positives,
            "false_positives": false,
            "negatives": others,
            "false_positive_rate": false / others if others else None,
            "recall": float(flagged[wanted].mean()) if wanted.any() else None,
        }

    def suspects(self, most: int = 20) -> np.ndarray:
        """The rows most likely to be mislabelled: those answered otherwise with most confidence."""
        wrong = np.flatnonzero(~is_right(self.outcome) & (self.confidence > 0.5))
        return wrong[np.argsort(-self.confidence[wrong], kind="stable")[:most]]

    def usual_choices(self) -> list[str]:
        """The choices that most folds made, each with its number of folds unless all made it."""
        counts, folds = Counter(c for fold in self.choices for c in fold), len(self.choices)
        usual = max(self.choices, key=lambda fold: sum(counts[c] - folds for c in fold), default=[])
        return [
            c if counts[c] == folds else f"{c} (Exactly so in {counts[c]} of {folds} folds.)"
            for c in usual
        ]

    def to_dict(self) -> dict[str, Any]:
        """The scores and tables, ready for ``json.dumps``."""
        found = {"learner": self.learner, **self.scores}
        if self.model is not None:
            found |= {"chosen": self.model.learner_name_, "choices": self.usual_choices()}
            found |= {"fit_seconds": self.fit_seconds, "predict_seconds": self.predict_seconds}
        if self.classes is not None:
            found |= {"classes": self.per_class(), "unsure": self.when_unsure()}
            if self.outcome.truth.ndim == 1:
                found["answered"] = float(np.mean(self.outcome.guesses >= 0))
                found["confusion"] = self.confusion().tolist()
        return found | (self.alarms() or {})


@dataclass
class Evaluation:
    """The `results` of the learners, in the order given, and of the `baselines`."""

    method: str
    """"folds", "test" or "stream"."""
    folds: int | None
    scoring: str | None
    """The score asked for, or the one that suits a rare class."""
    results: list[Result]
    baselines: list[Result]

    @property
    def baseline(self) -> Result:
        """Always giving the commonest class, or the mean measurement."""
        return self.baselines[0]

    @property
    def ranked_by(self) -> str:
        """The score that `best` goes by."""
        usual = self.baseline.scores
        return self.scoring or next(
            name for name in ("r2", "f1_micro", "accuracy") if name in usual
        )

    @property
    def best(self) -> Result:
        """The result with the highest score; of equal ones, the first."""
        if len(self.results) == 1:
            return self.results[0]
        return max(self.results, key=lambda result: result.score(self.ranked_by))

    def name_labels(self, names: Sequence[str]) -> None:
        """Name the columns of a matrix of several labels a row."""
        for result in [*self.results, *self.baselines]:
            result.classes = np.array(names, dtype=object)

    def to_dict(self) -> dict[str, Any]:
        """Everything found, ready for ``json.dumps``. Scores are fractions."""

        def entry(result: Result) -> dict[str, Any]:
            score = result.score(self.scoring) if self.scoring else result.scores[self.ranked_by]
            return result.to_dict() | {
                "score": score if score is None or np.isfinite(score) else None
            }

        return {
            "method": self.method,
            "folds": self.folds,
            "rows": len(self.baseline.outcome.truth),
            "scoring": self.ranked_by,
            "best": self.best.learner,
            "results": list(map(entry, self.results)),
            "baselines": list(map(entry, self.baselines)),
        }
