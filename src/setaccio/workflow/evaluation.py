"""Judge models on rows that they have not learned from."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from setaccio.workflow import inputs, targets
from setaccio.workflow.cutoff import negatives_needed
from setaccio.workflow.folds import make_folds
from setaccio.workflow.model import Model
from setaccio.workflow.results import Evaluation, Result
from setaccio.workflow.sheet import Sheet, Splits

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
    learners = [learners] if isinstance(learners, str | Model) else learners
    models = [Model(name, scoring=scoring) if isinstance(name, str) else name for name in learners]
    if not models:
        raise ValueError("There is no learner to evaluate.")
    X = inputs.as_rows(X)
    y, task = models[0]._targets(X, y)
    X_test, y_test, splits = X, y, None
    if test is not None:
        X_test = inputs.as_rows(test[0])
        y_test = targets.check_targets(test[1], task, inputs.count(X_test))
        splits = [(np.arange(len(y)), np.arange(len(y_test)))]
    elif not stream:
        splits = make_folds(y, folds, stratify=task == "classify")
    sheet = Sheet(task, y, y_test, models[0].positive)
    trial = _Trial(X, y, None if ids is None else np.asarray(ids), sheet, trace)

    results = []
    for place, given in enumerate(models):
        model, result = clone(given).set_params(task=task), sheet.blank(given.learner)
        model.schema_, result.model = getattr(given, "schema_", None), model
        if splits is None:
            steps = trial.predict_then_learn(model, result)
        else:
            _require_rows_for_limit(model, y, len(splits))
            steps = trial.train_then_test(model, result, X_test, splits)
        for share in steps:
            progress((place + share) / len(models))
        results.append(result)
    return sheet.conclude(results, splits, scoring)


def show_steps(model: Model, X: Any, trace: Trace, numbers: Iterable[int]) -> None:
    """Give `trace` how the model answers each row: sums, or distances and votes, or gains."""
    for row, reasons in zip(numbers, model.explain(X), strict=False):
        trace(f"row {row}: {reasons.gains() if hasattr(reasons, 'gains') else reasons}")


@dataclass
class _Trial:
    """The ways to put a model to the test. Each fills in a result, and yields the share done."""

    X: Any
    y: np.ndarray
    ids: np.ndarray | None
    sheet: Sheet
    trace: Trace | None

    def train_then_test(
        self, model: Model, result: Result, X_test: Any, splits: Splits
    ) -> Iterator[float]:
        schema = model.schema_
        for done, (train, test) in enumerate(splits, 1):
            rows = self.X if len(splits) == 1 else inputs.take(self.X, train)
            queries = X_test if len(splits) == 1 else inputs.take(X_test, test)
            ids = train + 1 if self.ids is None else self.ids[train]
            model._unlearn()
            model.schema_, start = schema, time.perf_counter()
            model.fit(rows, self.y[train], ids, self.trace)
            result.fit_seconds += time.perf_counter() - start
            self._answer(model, result, test, queries)
            result.choices.append(model.choices_)
            result.held_out = test
            yield done / len(splits)

    def predict_then_learn(self, model: Model, result: Result) -> Iterator[float]:
        model._start(self.X, self.y)  # looks at the columns, and learns from no label
        for row, x in enumerate(inputs.one_by_one(self.X)):
            if row:
                self._answer(model, result, np.array([row]), x)
            one, start = slice(row, row + 1), time.perf_counter()
            ids = self.ids[one] if self.ids is not None and self.trace else None
            model.partial_fit(x, self.y[one], ids, self.trace)
            result.fit_seconds += time.perf_counter() - start
            if not row % 256:
                yield row / len(self.y)
        result.choices.append(model.choices_)

    def _answer(self, model: Model, result: Result, rows: np.ndarray, X: Any) -> None:
        start = time.perf_counter()
        answers = model.answer(X, unsure_blank=False)
        result.predict_seconds += time.perf_counter() - start
        self.sheet.enter(result, rows, answers, getattr(model, "classes_", None))
        if self.trace is not None and model.is_lazy:
            show_steps(model, X, self.trace, rows + 1)


def _require_rows_for_limit(model: Model, y: np.ndarray, folds: int) -> None:
    if model.max_false_positives is None or model.positive is None or y.ndim == 2 or folds < 2:
        return
    positive = targets.find_class(model.positive, np.unique(y))
    have, needed = int(np.sum(y != positive)), negatives_needed(model.max_false_positives)
    if have < (in_all := -(-(needed + 1) * folds // (folds - 1))):
        raise ValueError(
            f"A 95% bound on a false-positive rate of {model.max_false_positives:g} needs "
            f"{needed:,} rows that are not {positive!r} in the training part of each fold. "
            f"That is {in_all:,} in all, and there are {have:,}."
        )
