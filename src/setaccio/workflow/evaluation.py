"""Judge models on rows that they have not learned from."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from setaccio.learner import encode_labels
from setaccio.workflow import inputs, targets
from setaccio.workflow.cutoff import negatives_needed
from setaccio.workflow.folds import make_folds
from setaccio.workflow.model import Model
from setaccio.workflow.results import Evaluation, Result
from setaccio.workflow.scores import Outcome

Trace = Callable[[str], None]


def evaluate(
    X: Any,
    y: Any,
    learners: Sequence[str | Model] = ("auto",),
    *,
    folds: int = 5,
    test: tuple[Any, Any] | None = None,
    stream: bool = False,
    scoring: str | None = None,
    ids: Any = None,
    trace: Trace | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Evaluation:
    """Compare learners with each other, and with always giving the commonest answer.

    All preparation and tuning is learned again inside each fold.

    Parameters
    ----------
    X, y
        The rows and their labels, as `Model` takes them.
    learners
        Names of learners, or models to clone.
    folds
        How many folds to cross-validate on. They are stratified, and shuffled with a fixed seed.
    test
        Instead of folds: train on `X` and `y`, and test on this pair of rows and labels.
    stream
        Instead of folds: predict each row in order, and then learn it.
    scoring
        The name of a scikit-learn score to tune by, to report and to rank the learners by.
    ids
        Each row's id, for `trace`.
    trace
        Is given, as text, each step of a Winnow's training and of a lazy learner's answers.
    progress
        Is told now and then what share of the work is done.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> evaluation = evaluate(*load_wine(return_X_y=True), ["auto", "tree"])
    >>> evaluation.best.learner, round(evaluation.baseline.scores["accuracy"], 2)
    ('auto', 0.4)
    """
    if stream and test is not None:
        raise ValueError("Choose one way to evaluate: folds, a test set, or a stream.")
    models = [Model(name, scoring=scoring) if isinstance(name, str) else name for name in learners]
    if not models:
        raise ValueError("There is no learner to evaluate.")
    X = inputs.as_rows(X)
    y, task = models[0]._targets(X, y)
    ids = np.arange(1, len(y) + 1) if ids is None else np.asarray(ids)
    X_test, y_test = X, y
    if test is not None:
        X_test = inputs.as_rows(test[0])
        y_test = targets.check_targets(test[1], task, inputs.count(X_test))
        splits = [(np.arange(len(y)), np.arange(len(y_test)))]
    elif not stream:
        splits = make_folds(y, folds, stratify=task == "classify")
    sheet = _Sheet(task, y, y_test, models[0].positive)

    results = []
    for place, model in enumerate(models):
        model = clone(model).set_params(task=task)
        model.schema_ = getattr(models[place], "schema_", None)
        result = sheet.blank(model.learner)
        if stream:
            steps = _predict_then_learn(model, X, y, ids, result, sheet, trace)
        else:
            if test is None:
                _require_rows_for_limit(model, y, folds)
            steps = _train_then_test(model, X, y, ids, X_test, splits, result, sheet, trace)
        for share in steps:
            progress((place + share) / len(models))
        results.append(result)

    baselines = [sheet.majority(None if stream else splits)]
    if stream:
        baselines.append(sheet.previous())
    method = "stream" if stream else "folds" if test is None else "test"
    scoring = scoring or (targets.score_for_rare_class(y) if task == "classify" else None)
    return Evaluation(method, folds if method == "folds" else None, scoring, results, baselines)


def show_steps(model: Model, X: Any, trace: Trace, first_row: int = 1) -> None:
    """Give `trace` how the model answers each row: sums, or distances and votes, or gains."""
    for row, reasons in enumerate(model.explain(X), first_row):
        trace(f"row {row}: {reasons.gains() if hasattr(reasons, 'gains') else reasons}")


def _train_then_test(
    model: Model,
    X: Any,
    y: np.ndarray,
    ids: np.ndarray,
    X_test: Any,
    splits: list[tuple[np.ndarray, np.ndarray]],
    result: Result,
    sheet: "_Sheet",
    trace: Trace | None,
) -> Iterator[float]:
    for done, (train, test) in enumerate(splits, 1):
        rows = X if len(train) == len(y) else inputs.take(X, train)
        queries = X_test if len(splits) == 1 else inputs.take(X_test, test)
        start = time.perf_counter()
        model.fit(rows, y[train], ids[train], trace)
        fitted = time.perf_counter()
        sheet.enter(result, test, model, queries)
        result.fit_seconds += fitted - start
        result.predict_seconds += time.perf_counter() - fitted
        result.choices.append(model.choices_)
        result.model, result.held_out = model, test
        for row in test if trace is not None and model.is_lazy else ():
            assert trace is not None
            show_steps(model, inputs.take(X_test, np.array([row])), trace, row + 1)
        yield done / len(splits)


def _predict_then_learn(
    model: Model,
    X: Any,
    y: np.ndarray,
    ids: np.ndarray,
    result: Result,
    sheet: "_Sheet",
    trace: Trace | None,
) -> Iterator[float]:
    model._start(X, y)  # the columns' roles come from a look at the rows, but not at any label
    for row, x in enumerate(inputs.one_by_one(X)):
        part, start = slice(row, row + 1), time.perf_counter()
        if row:
            sheet.enter(result, np.array([row]), model, x)
            if trace is not None and model.is_lazy:
                show_steps(model, x, trace, row + 1)
        answered = time.perf_counter()
        model.partial_fit(x, y[part], ids[part], trace)
        result.predict_seconds += answered - start
        result.fit_seconds += time.perf_counter() - answered
        if not row % 256:
            yield row / len(y)
    result.choices.append(model.choices_)
    result.model = model


def _require_rows_for_limit(model: Model, y: np.ndarray, folds: int) -> None:
    if model.max_false_positives is None or model.positive is None or y.ndim == 2:
        return
    positive = targets.find_class(model.positive, np.unique(y))
    have, needed = int(np.sum(y != positive)), negatives_needed(model.max_false_positives)
    if have < (in_all := -(-(needed + 1) * folds // (folds - 1))):
        raise ValueError(
            f"A 95% bound on a false-positive rate of {model.max_false_positives:g} needs "
            f"{needed:,} rows that are not {positive!r} in the training part of each fold. "
            f"That is {in_all:,} in all, and there are {have:,}."
        )


class _Sheet:
    """The truth about the test rows, with one numbering of the classes for all folds."""

    def __init__(self, task: str, y: np.ndarray, y_test: np.ndarray, positive: Any) -> None:
        self.task, self.focus, self.classes = task, None, None
        self.trained, self.truth = y, y_test
        if task == "multilabel":
            self.classes = np.arange(max(y.shape[1], y_test.shape[1]))
            self.trained, self.truth = (
                np.pad(part, [(0, 0), (0, len(self.classes) - part.shape[1])])
                for part in (y, y_test)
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

    def enter(self, result: Result, rows: np.ndarray, model: Model, X: Any) -> None:
        """Write the model's answers for `X`, which are the test rows of these numbers."""
        answers, (_, guesses, probabilities, _) = (
            model.answer(X, unsure_blank=False),
            result.outcome,
        )
        if self.classes is None or probabilities is None:
            guesses[rows] = answers.predictions
            return
        columns = self.classes.searchsorted(model.classes_)
        probabilities[rows[:, None], columns] = answers.probabilities
        if self.task == "multilabel":
            guesses[rows[:, None], columns] = answers.predictions
        else:
            given = ~answers.unsure
            guesses[rows[given]] = self.classes.searchsorted(answers.predictions[given])

    def majority(self, splits: list[tuple[np.ndarray, np.ndarray]] | None) -> Result:
        """The mean of the training labels; with no `splits`, of those that came before each row."""
        marks = self._marks()
        means = np.zeros((len(self.truth), *marks.shape[1:]))
        if splits is None:
            means[1:] = (marks.cumsum(axis=0)[:-1].T / np.arange(1, len(marks))).T
        for train, test in splits or ():
            means[test] = marks[train].mean(axis=0)
        return self._constant("mean" if self.task == "regress" else "majority", means)

    def previous(self) -> Result:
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
