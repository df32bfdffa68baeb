"""`setaccio.evaluate` for rows that stay on a cluster. Only labels and answers reach the client."""

import copy
import time
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
import polars as pl
from dask.delayed import delayed
from sklearn.base import clone

from setaccio.distributed import BalancedWinnow, KNeighborsClassifier
from setaccio.distributed.partitions import client, constant, gather, stack
from setaccio.files import Dataset
from setaccio.workflow import Answers, Evaluation, Model, Result, inputs
from setaccio.workflow.description import describe
from setaccio.workflow.folds import make_folds
from setaccio.workflow.preparation import Preparation
from setaccio.workflow.sheet import Sheet

_SAMPLE = 10_000
_TUNABLE: dict[str, dict[str, Any]] = {
    "vectors": {"metric": ["euclidean", "manhattan", "cosine"], "feature_weights": None},
    "mixed": {"metric": "heom", "scale": "minmax", "feature_weights": None},
}
"""What tuning may choose among: other settings need all the rows in one place."""


def evaluate(
    parts: Sequence[Any],
    models: Sequence[Model],
    folds: int = 5,
    test: Sequence[Any] | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Evaluation:
    """Judge kNN and Balanced Winnow by `folds`, or on `test`, with the folds of one machine.

    `parts` and `test` are futures of what `setaccio.read` gives. In each fold the learner is chosen
    and tuned on a sample of the training rows, and then learns them all where they lie.
    """
    known = _Rows(parts)
    tested = known if test is None else _Rows(test)
    y, task = models[0]._targets(known.y[:, None], known.y)
    if task != "classify" or any(model.max_false_positives is not None for model in models):
        raise ValueError("On a cluster, evaluation takes one class a row, and sets no cut-off.")
    splits = [(np.arange(len(y)), np.arange(len(tested.y)))]
    if test is None:
        splits = make_folds(y, folds, stratify=True)
    sheet = Sheet(task, y, tested.y, models[0].positive)
    results: list[Result] = []
    for given in models:
        result = sheet.blank(given.learner)
        for train, held_out in splits:
            start = time.perf_counter()
            result.model = model = clone(given).set_params(task=task)
            learner, preparation = _fit(model, known, train)
            fitted = time.perf_counter()
            queries = [delayed(Preparation.transform)(preparation, X) for X in tested.X(held_out)]
            probabilities = np.asarray(learner.predict_proba(queries))
            guesses, doubts = (
                learner.classes_[probabilities.argmax(1)],
                np.full(len(held_out), None),
            )
            answers = Answers(guesses, probabilities, None, None, doubts)
            sheet.enter(result, held_out, answers, learner.classes_)
            result.fit_seconds += fitted - start
            result.predict_seconds += time.perf_counter() - fitted
            result.choices.append(model.choices_)
            progress((len(results) + len(result.choices) / len(splits)) / len(models))
        results.append(result)
    return sheet.conclude(results, splits, models[0].scoring)


class _Rows:
    """The labelled rows of all parts, numbered through."""

    def __init__(self, parts: Sequence[Any]) -> None:
        self._parts = client().map(Dataset.labelled, list(parts), pure=False)
        labels = [() if y is None else y for y in gather(attrgetter("y"), self._parts)]
        if not any(map(len, labels)):
            raise ValueError("No row has a label.")
        self._starts = np.cumsum([0, *map(len, labels)])
        self.y = np.concatenate([y for y in labels if len(y)])

    def X(self, rows: np.ndarray) -> list[Any]:
        """The features of the sorted `rows`, as a delayed block for each part that has any."""
        groups = np.split(rows, rows.searchsorted(self._starts[1:-1]))
        return [
            delayed(_features)(part, group - start)
            for part, group, start in zip(self._parts, groups, self._starts, strict=False)
            if len(group)
        ]


def _features(part: Dataset, rows: np.ndarray) -> Any:
    return inputs.take(part.X, rows)


def _fit(model: Model, known: _Rows, train: np.ndarray) -> tuple[Any, Any]:
    """The learner that has learned these rows, and its preparation as a future."""
    some = train[inputs.spread(len(train), _SAMPLE)]
    pieces = client().gather(client().compute(known.X(some)))
    X, y = (pl.concat if isinstance(pieces[0], pl.DataFrame) else stack)(pieces), known.y[some]
    (plan, *_), found = model.plans(X, y)
    if plan.name not in ("knn", "winnow"):
        raise ValueError(f"On a cluster the learners are knn and winnow, and not {plan.name}.")
    model._begin(plan, "classify", found.ids)
    blocks, preparation = known.X(train), constant(plan.preparation)
    for block in blocks if plan.preparation.expansion is not None else ():
        preparation = delayed(_taught)(preparation, block)
    preparation, local = client().compute(preparation), plan.learner
    if hasattr(local, "scoring"):
        local.set_params(**_TUNABLE.get(found.shape, {}) | dict(model.params or {}))
        local = local.fit(preparation.result().transform(X), y).best_estimator_
    model.choices_ = describe(model, found, y)
    kind = KNeighborsClassifier if plan.name == "knn" else BalancedWinnow
    rows = [delayed(Preparation.transform)(preparation, block) for block in blocks]
    return kind(**local.get_params()).fit(rows, known.y[train]), preparation


def _taught(preparation: Preparation, X: Any) -> Preparation:
    """A task may run twice, so it leaves its input as it was."""
    preparation = copy.deepcopy(preparation)
    preparation.transform(X, learning=True)
    return preparation
