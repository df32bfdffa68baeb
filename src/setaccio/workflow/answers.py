"""The half of a model that answers: predictions, doubts, explanations and neighbours."""

import copy
import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from setaccio.learner import Classifier, Explanation
from setaccio.workflow import inputs
from setaccio.workflow.choice import WINNOWS
from setaccio.workflow.cutoff import Cutoff
from setaccio.workflow.preparation import Preparation
from setaccio.workflow.targets import Task, check_targets


@dataclass
class Answers:
    """What `Model.answer` says about some rows. Each array has an entry for each row.

    Attributes
    ----------
    predictions
        The best guess, even for an unsure row. None where a rote learner has none.
    probabilities
        A column for each class. None for measurements.
    confidence
        The probability of the guess; with several labels, that of the least certain of them.
    distances
        The distance to the nearest stored row, if it was asked for.
    doubts
        Why the row is unsure, in a few words; or None.
    """

    predictions: np.ndarray
    probabilities: np.ndarray | None
    confidence: np.ndarray | None
    distances: np.ndarray | None
    doubts: np.ndarray

    @property
    def unsure(self) -> np.ndarray:
        """Whether each row has a doubt."""
        return self.doubts.astype(bool)


class Neighbors(NamedTuple):
    """Each query's nearest stored rows, nearest first: arrays of queries x neighbours."""

    ids: np.ndarray
    labels: np.ndarray
    distances: np.ndarray
    similarities: np.ndarray | None
    """1 - distance, under the cosine and Jaccard metrics."""


class Answerer(Classifier):
    """A prepared learner, as far as reading it goes."""

    learner_: Any
    learner_name_: str
    preparation_: Preparation
    task_: Task
    cutoff_: Cutoff | None
    schema_: Any

    @property
    def classes_(self) -> np.ndarray:  # type: ignore[override]
        """The sorted classes; with several labels a row, their numbers."""
        classes = self.learner_.classes_
        return np.arange(len(classes)) if self.task_ == "multilabel" else classes

    @property
    def is_lazy(self) -> bool:
        """Whether the learner stores its rows, as all but the Winnows do."""
        return self.learner_name_ not in WINNOWS

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class, heeding the cut-off; or its labels, as 0 and 1; or its measurement."""
        return self._predict(*self._prepare(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability for each of ``classes_``."""
        return self._probabilities(*self._prepare(X))

    def score(self, X: Any, y: Any) -> float:
        """The share of the rows that are answered rightly; for measurements, R²."""
        learner, rows = self._prepare(X)
        y = check_targets(y, self.task_, inputs.count(rows))
        if self.task_ == "regress":
            return learner.score(rows, y)
        return float((self._predict(learner, rows) == y).reshape(len(y), -1).all(axis=1).mean())

    def answer(
        self,
        X: Any,
        *,
        unsure_below: float | None = None,
        unsure_beyond: float | None = None,
        unsure_blank: bool = True,
        distances: bool = False,
    ) -> Answers:
        """Predict, and say which rows not to trust.

        Parameters
        ----------
        X
            The rows.
        unsure_below
            Doubt a row when its prediction's probability is less than this.
        unsure_beyond
            Doubt a row that is farther than this from every stored row. For kNN.
        unsure_blank
            Doubt a row with no usable field: only gaps, or words and categories never seen.
        distances
            Also give each row's distance to the nearest stored row. For kNN.
        """
        X = inputs.as_rows(X)
        learner, rows = self._prepare(X)
        self.check_doubts(unsure_below, unsure_beyond, distances)
        probabilities = confidence = nearest = None
        doubts = np.full(inputs.count(X), None, dtype=object)
        if self.task_ == "regress":
            predictions = learner.predict(rows)
        elif self.task_ == "multilabel":
            probabilities, predictions = self._probabilities(learner, rows), learner.predict(rows)
            confidence = np.where(predictions, probabilities, 1 - probabilities).min(axis=1)
        else:
            probabilities = self._probabilities(learner, rows)
            predictions, confidence = self._decide(probabilities)
        if unsure_below is not None and confidence is not None:
            doubts[confidence < unsure_below] = "low probability"
        if distances or unsure_beyond is not None:
            nearest = learner.kneighbors(rows, 1)[0][:, 0]
            if unsure_beyond is not None:
                doubts[nearest > unsure_beyond] = "far from all stored rows"
        if self.learner_name_ == "rote":
            doubts[np.equal(predictions, np.array(None))] = "no identical row"
        if unsure_blank:
            doubts[self._blank(X, rows)] = "no usable field"
        return Answers(predictions, probabilities, confidence, nearest, doubts)

    def check_doubts(self, below: float | None, beyond: float | None, distances: bool) -> None:
        """Raise ValueError unless `answer` can take these arguments."""
        if below is not None and self.task_ == "regress":
            raise ValueError("A predicted measurement has no probability to be unsure below.")
        if below is not None and not 0 <= below <= 1:
            raise ValueError(f"A probability lies between 0 and 1, and {below} does not.")
        if beyond is not None and not beyond >= 0:
            raise ValueError(f"A distance is 0 or more, and {beyond} is not.")
        if distances or beyond is not None:
            self._require_knn("distances")

    def explain(self, X: Any) -> list[Explanation]:
        """The learner's reasons for each row. They are its own, from before any cut-off."""
        learner, rows = self._prepare(X)
        names = self.feature_names(rows) if self.learner_name_ in (*WINNOWS, "tree") else None
        explanations = learner.explain(rows, **({"feature_names": names} if names else {}))
        if self.task_ == "multilabel":
            return [_with_names(each, self.class_names()) for each in explanations]
        return explanations

    def neighbors(self, X: Any, n_neighbors: int | None = None) -> Neighbors:
        """The stored rows nearest to each row: `n_neighbors` of them, or the model's own k."""
        learner, rows = self._prepare(X)
        self._require_knn("neighbours")
        stored = learner.ids_
        k = n_neighbors or getattr(learner, "best_estimator_", learner).n_neighbors
        distances, places = learner.kneighbors(rows, min(k, len(stored)))
        similar = learner.effective_metric_ in ("cosine", "jaccard")
        labels = learner.labels_[places]
        return Neighbors(stored[places], labels, distances, 1 - distances if similar else None)

    def holds(self, X: Any) -> np.ndarray:
        """Whether each row is identical to one that a lazy learner stores, and so finds itself."""
        learner, rows = self._prepare(X)
        if not self.is_lazy:
            return np.zeros(inputs.count(rows), bool)
        return learner.holds(rows)

    def feature_names(self, rows: Any = None) -> list[str] | None:
        """The names of the learner's columns, where it cannot know them itself."""
        if self.preparation_.expansion is not None:
            return self.preparation_.expansion.names().tolist()
        if self.schema_ is None or not (rows is None or inputs.is_matrix(rows)):
            return None
        return self.schema_.feature_names

    def class_names(self) -> list[Any]:
        """``classes_``; but several labels a row go by their names in the training file."""
        named = self.task_ == "multilabel" and self.schema_ is not None
        return self.schema_.label_names if named else self.classes_.tolist()

    def column_names(self) -> list[str]:
        """The names of the learner's columns; for a bare matrix, x0, x1 and so on."""
        own = getattr(self.learner_, "feature_names_in_", None)
        if own is not None:
            return own.tolist()
        return self.feature_names() or [f"x{j}" for j in range(self.learner_.n_features_in_)]

    def __getattr__(self, name: str) -> Any:
        # Not those that end in "_in_": they describe the prepared rows, and not the user's.
        if "learner_" in vars(self) and re.fullmatch(r"[a-z]\w*(?<!_in)_", name):
            return getattr(self.learner_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _prepare(self, X: Any, learning: bool = False) -> tuple[Any, Any]:
        """A learner and rows of the same width, for sparse rows may have more or fewer columns."""
        self._require_fitted()
        learner, rows = self.learner_, self.preparation_.transform(inputs.as_rows(X), learning)
        width = getattr(learner, "n_features_in_", 0)
        if not sparse.issparse(rows) or width in (0, rows.shape[1]):
            return learner, rows
        if rows.shape[1] < width:
            return learner, type(rows)(
                (rows.data, rows.indices, rows.indptr), (rows.shape[0], width)
            )
        if hasattr(learner, "widen"):
            return (learner if learning else copy.copy(learner)).widen(rows.shape[1]), rows
        # The textbook Winnows fix n, as their threshold depends on it.
        return learner, rows if self.learner_name_ == "winnow" else rows[:, :width]

    def _predict(self, learner: Any, rows: Any) -> np.ndarray:
        if self.cutoff_ is None:
            return learner.predict(rows)
        return self._decide(learner.predict_proba(rows))[0]

    def _probabilities(self, learner: Any, rows: Any) -> np.ndarray:
        if self.task_ == "regress":
            raise ValueError("A model of measurements gives no probabilities.")
        if self._is_one_dict(rows):
            return np.array([list(learner.predict_proba_one(rows[0]).values())])
        probabilities = learner.predict_proba(rows)
        if isinstance(probabilities, list):  # kNN gives a table for each label
            pairs = zip(probabilities, learner.classes_, strict=True)
            return np.column_stack([table @ classes for table, classes in pairs])
        return probabilities

    def _is_one_dict(self, rows: Any) -> bool:
        """Whether the learner's quicker methods for a stream apply."""
        return type(rows) is list and len(rows) == 1 and self.task_ == "classify"

    def _decide(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class, or None if every probability is 0; and that class's probability."""
        if self.cutoff_ is None:
            winners = probabilities.argmax(axis=1)
        else:
            winners = self.cutoff_.decide(probabilities, self.classes_)
        predictions = self.classes_[winners]
        if self.learner_name_ == "rote":
            predictions = predictions.astype(object)
            predictions[~probabilities.any(axis=1)] = None
        return predictions, probabilities[np.arange(len(winners)), winners]

    def _blank(self, X: Any, rows: Any) -> np.ndarray:
        return self.preparation_.blank(X, rows, getattr(self.learner_, "encoder_", None))

    def _require_knn(self, what: str) -> None:
        if self.learner_name_ != "knn":
            raise ValueError(
                f"Only knn has {what}, and this model is {self.learner_name_}: "
                "train one with knn as its learner."
            )


def _with_names(reasons: Any, names: list[Any]) -> Explanation:
    """An explanation of several labels, with their names in place of numbers and rows of marks."""

    def marked(marks: Any) -> list[Any]:
        return [names[place] for place in np.flatnonzero(marks)]

    if hasattr(reasons, "sums"):
        parts = {"sums": [each._replace(label=names[each.label]) for each in reasons.sums]}
    else:
        parts = {"neighbors": [n._replace(label=marked(n.label)) for n in reasons.neighbors]}
    return replace(reasons, prediction=marked(reasons.prediction), **parts)
