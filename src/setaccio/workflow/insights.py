"""Closer looks at a model and its data: the choice of k, learning over time, and the features."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_selection import f_classif, f_regression

from setaccio.workflow import inputs
from setaccio.workflow.model import Model

_ROWS = 2000
_MOST_SHUFFLED = 100  # columns; each costs a prediction


def accuracy_against_k(model: Model, X: Any, y: np.ndarray, most: int = 30) -> tuple[Any, Any]:
    """Each k, and the leave-one-out accuracy of kNN with it on a sample of the rows.

    The other settings are the fitted `model`'s if it is kNN, and else those that "auto" starts
    from. Neighbours vote equally.
    """
    if model.learner_name_ != "knn":
        sample = inputs.spread(len(y), 5 * _ROWS)
        fresh = Model("auto", {"n_neighbors": 1}, task="classify", text=model.text, use=model.use)
        model = fresh.partial_fit(inputs.take(X, sample), y[sample])
    learner = model.learner_
    codes = learner.classes_.searchsorted(learner.labels_)
    ks = np.arange(1, min(most, len(codes) - 1) + 1)
    neighbours = codes[learner.kneighbors(None, len(ks), return_distance=False)]
    rows, votes, accuracies = np.arange(len(codes)), np.zeros((len(codes), codes.max() + 1)), []
    for k in ks:
        votes[rows, neighbours[:, k - 1]] += 1 + 0.5**k  # a tie goes to the nearest
        accuracies.append(np.mean(votes.argmax(axis=1) == codes))
    return ks, np.array(accuracies)


def mistakes_over_time(model: Model, X: Any, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Examples seen and mistakes made so far, by an untuned twin of `model` on shuffled rows.

    It predicts each batch and then learns it. Batches grow with the rows seen.
    """
    order = np.random.default_rng(0).permutation(len(y))[: 5 * _ROWS]
    twin = clone(model).set_params(task=model.task_, scoring=None, max_false_positives=None)
    twin._start(X, y)
    ends = np.unique(np.linspace(1, len(order) ** 0.5, 40) ** 2 + 0.5).astype(int)
    seen, mistakes = [0], [0]
    for end in np.unique(ends).tolist():
        batch = order[seen[-1] : end]
        rows = inputs.take(X, batch)
        guesses = twin.predict(rows) if seen[-1] else None
        mistakes.append(
            mistakes[-1] + np.reshape(y[batch] != guesses, (len(batch), -1)).any(1).sum()
        )
        seen.append(end)
        twin.partial_fit(rows, y[batch])
    return np.array(seen), np.array(mistakes)


def weightiest(model: Model, most: int = 10) -> dict[Any, list[tuple[str, float]]]:
    """For each class of a Winnow, the features with the largest weights in its favour."""
    weights, names = model.learner_.coef_, model.column_names()
    classes = model.classes_.tolist()
    if len(weights) < len(classes):  # of two classes, only the second has weights of its own
        weights = np.vstack([-weights, weights])
    best = np.argsort(-weights, axis=1, kind="stable")[:, :most]
    return {
        name: [(names[column], float(row[column])) for column in columns if row[column] > 0]
        for name, row, columns in zip(classes, weights, best.tolist(), strict=True)
    }


def importances(model: Model, X: Any, y: np.ndarray) -> tuple[str, list[tuple[str, float]]]:
    """What is measured, and each column's figure on these held-out rows, the highest first.

    A table's column is shuffled to see what the answers lose. With too many columns for that,
    each is tested alone against the label.
    """
    sample = inputs.spread(len(y), _ROWS // 4)
    names = model.preparation_.columns
    if model.preparation_.text:
        names = [*(names or ()), *model.preparation_.text] if names else None
    if names is None or len(names) > _MOST_SHUFFLED:
        measure, figures = "F statistic against the label", _one_by_one(model, X, y)
    else:
        measure = "rise in squared error when the column is shuffled"
        figures = _shuffled(model, inputs.take(X, sample), y[sample], names)
    return measure, sorted((pair for pair in figures if pair[1] > 0), key=lambda pair: -pair[1])


def _shuffled(model: Model, X: Any, y: np.ndarray, names: list[str]) -> list[tuple[str, float]]:
    import narwhals as nw

    truth = y[:, None] == model.classes_ if model.task_ == "classify" else y
    answer = model.predict if model.task_ == "regress" else model.predict_proba
    frame, order = nw.from_native(X, eager_only=True), np.random.default_rng(0).permutation(len(y))

    def error(table: Any) -> float:
        return float(np.sum((answer(table.to_native()) - truth) ** 2) / len(y))

    usual = error(frame)
    return [(name, error(frame.with_columns(frame[name][order])) - usual) for name in names]


def _one_by_one(model: Model, X: Any, y: np.ndarray) -> list[tuple[str, float]]:
    from setaccio.features import TableEncoder

    rows = model.preparation_.transform(X)
    rows = rows if sparse.issparse(rows) else np.nan_to_num(TableEncoder().learn(rows))
    y = y[:, y.sum(axis=0).argmax()] if y.ndim == 2 else y
    with warnings.catch_warnings(action="ignore"):  # a constant column has no statistic
        statistics = (f_regression if model.task_ == "regress" else f_classif)(rows, y)[0]
    statistics = np.nan_to_num(statistics, posinf=0).tolist()
    return list(zip(model.column_names(), statistics, strict=False))
