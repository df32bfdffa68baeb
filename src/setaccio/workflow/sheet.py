"""The answer sheet of an evaluation, on which models and baselines are marked alike."""

from typing import Any

import numpy as np

from setaccio.learner import encode_labels
from setaccio.workflow import targets
from setaccio.workflow.answers import Answers
from setaccio.workflow.results import Evaluation, Result
from setaccio.workflow.scores import Outcome

Splits = list[tuple[np.ndarray, np.ndarray]]


class Sheet:
    """The truth about the test rows, with one numbering of the classes for all folds."""

    def __init__(self, task: str, y: np.ndarray, y_test: np.ndarray, positive: Any) -> None:
        self.task, self.focus, self.classes = task, None, None
        self.trained, self.truth = y, y_test
        if task == "multilabel":
            self.classes = np.arange(max(y.shape[1], y_test.shape[1]))
            self.trained, self.truth = (
                np.pad(marks, [(0, 0), (0, self.classes.size - marks.shape[1])])
                for marks in (y, y_test)
            )
        elif task == "classify":
            known = encode_labels(y)
            self.classes, self.truth, _ = encode_labels(y_test, known.classes)
            self.trained = self.classes.searchsorted(known.classes)[known.codes]
            if positive is not None:
                self.focus = self.classes.tolist().index(targets.find_class(positive, self.classes))
            elif len(self.classes) == 2:
                self.focus = int(2 * self.trained.sum() <= len(y))  # the rarer

    def blank(self, learner: str) -> Result:
        """A result in which no row has an answer yet."""
        guesses = np.full_like(self.truth, -1 if self.task == "classify" else 0)
        probabilities = None
        if self.classes is not None:
            probabilities = np.zeros((len(self.truth), len(self.classes)))
        outcome = Outcome(self.truth, guesses, probabilities, self.focus)
        return Result(learner, self.classes, outcome)

    def enter(self, result: Result, rows: np.ndarray, answers: Answers, classes: Any) -> None:
        """Write the answers to the test rows of these numbers, by a model of these `classes`."""
        _, guesses, probabilities, _ = result.outcome
        if self.classes is None or probabilities is None:
            guesses[rows] = answers.predictions
            return
        columns = self.classes.searchsorted(classes)
        probabilities[rows[:, None], columns] = answers.probabilities
        if self.task == "multilabel":
            guesses[rows[:, None], columns] = answers.predictions
        else:
            given = ~answers.unsure
            guesses[rows[given]] = self.classes.searchsorted(answers.predictions[given])

    def conclude(
        self, results: list[Result], splits: Splits | None, scoring: str | None
    ) -> Evaluation:
        """Set the baselines beside the `results`. Without `splits`, the rows came as a stream."""
        if scoring is None and self.task == "classify":
            scoring = targets.score_for_rare_class(self.trained)
        if splits is None:
            baselines = [self._majority(None), self._previous()]
            return Evaluation("stream", None, scoring, results, baselines)
        method, folds = ("folds", len(splits)) if len(splits) > 1 else ("test", None)
        return Evaluation(method, folds, scoring, results, [self._majority(splits)])

    def _majority(self, splits: Splits | None) -> Result:
        """The mean of the training labels; in a stream, of those that came before each row."""
        marks = self._marks()
        means = np.zeros((len(self.truth), *marks.shape[1:]))
        if splits is None:
            means[1:] = (marks.cumsum(axis=0)[:-1].T / np.arange(1, len(marks))).T
        for train, test in splits or ():
            means[test] = marks[train].mean(axis=0)
        return self._constant("mean" if self.task == "regress" else "majority", means)

    def _previous(self) -> Result:
        """Each row gets the label of the row before it."""
        marks = self._marks()
        return self._constant("previous label", np.concatenate([0 * marks[:1], marks[:-1]]))

    def _marks(self) -> np.ndarray:
        """The training labels as numbers whose mean is a probability, or a mean measurement."""
        if self.classes is None or self.task == "multilabel":
            return self.trained.astype(np.float64)
        return (self.trained[:, None] == np.arange(len(self.classes))).astype(np.float64)

    def _constant(self, name: str, means: np.ndarray) -> Result:
        if self.task == "regress":
            return Result(name, None, Outcome(self.truth, means, None))
        guesses = (means > 0.5).astype(np.uint8)
        if self.task == "classify":
            guesses = np.where(means.any(axis=1), means.argmax(axis=1), -1)
        return Result(name, self.classes, Outcome(self.truth, guesses, means, self.focus))
