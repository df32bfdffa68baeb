"""The Winnows beside scikit-learn's Perceptron and River's.

A model must be as accurate as the peer's, to within `_slack`, on rows that neither has learned.
"""

import copy
import warnings
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import Perceptron, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier

from benchmarks.features import inputs
from benchmarks.features.table import Contest, feature
from benchmarks.features.text import FEWER, messages
from setaccio import BalancedWinnow, TextVectorizer, Winnow1, Winnow2

_PASSES = 5
_TESTS = 1000
_VECTORIZERS = {
    "sparse text": TextVectorizer,
    "sparse, unsorted": TfidfVectorizer,
    "sparse counts": CountVectorizer,
}
warnings.filterwarnings("ignore", module="sklearn")


class Task(NamedTuple):
    X: Any
    y: np.ndarray
    test: Any
    truth: np.ndarray
    encode: Callable[[Any], Any] = lambda X: X  # what scikit-learn needs done first


def _task(form: str, X: np.ndarray, y: np.ndarray) -> Task:
    train, test = (inputs.FORMS[form](part) for part in (X[:-_TESTS], X[-_TESTS:]))
    task = Task(train, y[:-_TESTS], test, y[-_TESTS:])
    if form == "dicts":
        return task._replace(encode=DictVectorizer(sparse=False).fit(test).transform)
    return task


@cache
def reals(form: str, size: int, classes: int | None = None) -> Task:
    if form in _VECTORIZERS:
        texts, y = messages(size + _TESTS, classes or 20)
        words = _VECTORIZERS[form]()
        X = words.fit_transform(texts[:size])
        return Task(X, y[:size], words.transform(texts[size:]), y[size:])
    return _task(form, *inputs.numbers(size + _TESTS, classes=classes)[:2])


@cache
def bits(form: str, size: int) -> Task:
    """A disjunction of three columns. `FORMS` keeps a sparse matrix's values above 1."""
    if form == "sparse text":
        X, _, test, *_ = reals(form, size, 2)
        cues = np.argsort(-X.getnnz(axis=0), kind="stable")[10:13]
        return Task(
            X.sign(), X[:, cues].getnnz(axis=1) > 0, test.sign(), test[:, cues].getnnz(axis=1) > 0
        )
    X = inputs.numbers(size + _TESTS).X
    X = 2.0 * (np.random.default_rng(inputs.SEED).random(X.shape) < 0.2)
    return _task(form, X, X[:, :3].any(axis=1))


def _slack(size: int) -> float:
    """Models of few rows differ by chance."""
    return 0.02 + 1.5 / size**0.5


def _as_accurate(task: Task) -> Callable[[Any, dict[str, Any]], None]:
    def check(ours: Any, theirs: dict[str, Any]) -> None:
        best = max(
            np.mean(m.predict(task.encode(task.test)) == task.truth) for m in theirs.values()
        )
        assert np.mean(ours.predict(task.test) == task.truth) > best - _slack(len(task.y))

    return check


def _training(make: Any, method: str, task: Task) -> Contest:
    X, y, _, _, encode = task
    passes = {"max_iter": _PASSES} if method == "fit" else {"max_iter": 1, "shuffle": False}

    def perceptron(n_jobs: int) -> Any:
        return Perceptron(tol=None, n_jobs=n_jobs, **passes).fit(encode(X), y)

    peers = {"Perceptron": partial(perceptron, 1)}
    if len(y) > _TESTS and len(set(y)) > 2:
        peers["Perceptron, 2 jobs"] = partial(perceptron, 2)
    return Contest(lambda: getattr(make(**passes), method)(X, y), peers, _as_accurate(task))


def _answering(make: Any, method: str, task: Task) -> Contest:
    X, y, _, _, encode = task
    ours, theirs = make().fit(X, y), SGDClassifier("log_loss", max_iter=2).fit(encode(X), y)
    _as_accurate(task)(ours, {"": theirs})
    expected = ours.decision_function(X)
    expected = expected > 0 if expected.ndim == 1 else expected.argmax(axis=1)

    def check(answers: np.ndarray, _: Any) -> None:
        assert ((answers if answers.ndim == 1 else answers.argmax(axis=1)) == expected).all()

    peers = {"SGDClassifier": lambda: getattr(theirs, method)(encode(X))}
    return Contest(partial(getattr(ours, method), X), peers, check)


_FORMS = [*inputs.FORMS, "sparse text"]
_TWO_CLASS_FORMS = ["array", *_VECTORIZERS]


@feature(f"`BalancedWinnow.fit`, {_PASSES} passes", _FORMS)
def fit(form: str, size: int) -> Contest:
    return _training(BalancedWinnow, "fit", reals(form, size))


@feature("`BalancedWinnow.partial_fit`", _FORMS)
def partial_fit(form: str, size: int) -> Contest:
    return _training(BalancedWinnow, "partial_fit", reals(form, size))


@feature("`BalancedWinnow.predict`", _FORMS)
def predict(form: str, size: int) -> Contest:
    return _answering(BalancedWinnow, "predict", reals(form, size))


@feature("`BalancedWinnow.predict_proba`", _FORMS)
def predict_proba(form: str, size: int) -> Contest:
    return _answering(BalancedWinnow, "predict_proba", reals(form, size))


@feature("`BalancedWinnow.partial_fit`, two classes", _TWO_CLASS_FORMS)
def two_classes_partial_fit(form: str, size: int) -> Contest:
    return _training(BalancedWinnow, "partial_fit", reals(form, size, 2))


@feature("`BalancedWinnow.predict`, two classes", _TWO_CLASS_FORMS)
def two_classes_predict(form: str, size: int) -> Contest:
    return _answering(BalancedWinnow, "predict", reals(form, size, 2))


@feature("`BalancedWinnow.partial_fit`, many labels", ["sparse text"])
def many_labels(form: str, size: int) -> Contest:
    X, y, test, truth, _ = reals(form, size)
    Y, truth = np.eye(20, dtype=int)[y], np.eye(20, dtype=int)[truth]
    peer = OneVsRestClassifier(Perceptron(max_iter=1, tol=None, shuffle=False))
    check = _as_accurate(Task(X, Y, test, truth))
    peers = {"Perceptron": partial(peer.fit, X, Y)}
    return Contest(lambda: BalancedWinnow().partial_fit(X, Y), peers, check)


@feature(f"`Winnow1.fit`, up to {_PASSES} passes", ["array", "sparse"])
def winnow1_fit(form: str, size: int) -> Contest:
    return _training(Winnow1, "fit", bits(form, size))


@feature("`Winnow2.partial_fit`", _FORMS)
def winnow2_partial_fit(form: str, size: int) -> Contest:
    return _training(partial(Winnow2, threshold=16), "partial_fit", bits(form, size))


@feature("`Winnow2.predict`", inputs.FORMS)
def winnow2_predict(form: str, size: int) -> Contest:
    return _answering(Winnow2, "predict", bits(form, size))


@feature("`Winnow2.predict_proba`", ["array", "sparse"])
def winnow2_predict_proba(form: str, size: int) -> Contest:
    return _answering(Winnow2, "predict_proba", bits(form, size))


@feature("`BalancedWinnow.explain`, five terms a row", ["array", "sparse text"], FEWER)
def explain(form: str, size: int) -> Contest:
    X, y, *_ = reals(form, size)
    model = BalancedWinnow().fit(X, y)

    def by_hand() -> list[list[tuple[int, float, float, float]]]:
        rows, weights, explained = sparse.csr_array(X), model.coef_, []
        for row, label in enumerate(model.predict(X)):
            own = slice(*rows.indptr[row : row + 2])
            columns, values = rows.indices[own], rows.data[own]
            fields = columns, values, weights[label, columns], values * weights[label, columns]
            order = np.argsort(-np.abs(fields[-1]))[:5]
            explained.append(list(zip(*(field[order].tolist() for field in fields), strict=True)))
        return explained

    def check(ours: Any, theirs: dict[str, Any]) -> None:
        if sparse.issparse(X):  # the peer does not centre a dense column
            assert np.allclose(*(np.abs(np.vstack(own)[:, -1]) for own in (ours, theirs["NumPy"])))
        assert all(np.isclose(t.weight, weights[0, t.feature]) for t in ours[0])

    weights = model.coef_[model.predict(X[:1])]
    return Contest(lambda: [why.terms[:5] for why in model.explain(X)], {"NumPy": by_hand}, check)


@feature("`BalancedWinnow.correct`, one row", ["sparse text"])
def correct(form: str, size: int) -> Contest:
    X, y, test, *_ = reals(form, size, 2)
    ours, theirs, row = BalancedWinnow().fit(X, y), Perceptron(max_iter=2).fit(X, y), test[:1]
    wanted = 1 - ours.predict(row), 1 - theirs.predict(row)

    def repeat() -> Any:
        model = copy.deepcopy(theirs)
        while model.predict(row) != wanted[1]:
            model.partial_fit(row, wanted[1])
        return model

    def check(model: Any, _: Any) -> None:
        assert model.predict(row) == wanted[0] != ours.predict(row)

    return Contest(lambda: copy.copy(ours).correct(row, wanted[0]), {"Perceptron": repeat}, check)


@feature("`Winnow2.trace`", ["array"], (15, 150, 1_500))
def trace(form: str, size: int) -> Contest:
    X, y, *_ = bits(form, size)

    def by_hand() -> list[np.ndarray]:
        model, rows = Perceptron(), zip(X[:, np.newaxis], y[:, np.newaxis], strict=True)
        return [model.partial_fit(*row, classes=[False, True]).coef_.copy() for row in rows]

    def check(steps: Any, _: Any) -> None:
        weights = Winnow2().partial_fit(X, y).coef_[0]
        assert all(weights[name] == w for name, w in steps[-1].updates[0].weights.items())

    return Contest(lambda: list(Winnow2().trace(X, y)), {"Perceptron": by_hand}, check)


def _word_counts(size: int) -> list[tuple[dict[str, int], bool]]:
    texts, y = messages(size)
    return list(zip((dict(Counter(text.split())) for text in texts), map(bool, y), strict=True))


def _as_often_right(ours: float, theirs: dict[str, float]) -> None:
    assert ours > max(theirs.values()) - 0.05


@feature("`BalancedWinnow.predict_one`, then `learn_one`", ["dicts"], FEWER)
def predict_then_learn(_: str, size: int) -> Contest:
    from river import linear_model

    stream = _word_counts(size)

    def run(make: Any) -> float:
        model, right = make(), 0
        for x, y in stream:
            right += model.predict_one(x) == y
            model.learn_one(x, y)
        return right / size

    peers = {"River": partial(run, linear_model.Perceptron)}
    return Contest(partial(run, BalancedWinnow), peers, _as_often_right)


@feature("`river.wrap`, in `progressive_val_score`", ["dicts"], FEWER)
def wrapped(_: str, size: int) -> Contest:
    from river import evaluate, linear_model, metrics

    from setaccio.river import wrap

    stream = _word_counts(size)

    def run(make: Any) -> float:
        return evaluate.progressive_val_score(stream, make(), metrics.Accuracy()).get()

    peers = {"River": partial(run, linear_model.Perceptron)}
    return Contest(partial(run, lambda: wrap(BalancedWinnow())), peers, _as_often_right)


@feature("`BalancedWinnow.predict`, then `partial_fit`, a row a call", ["sparse"], (15, 150, 1_500))
def row_by_row(_: str, size: int) -> Contest:
    X, y, test, truth, _ = reals("sparse text", 5_000, 2)
    rows = [(X[row : row + 1], y[row : row + 1]) for row in range(size)]

    def run(start: Any) -> float:
        model, right = copy.deepcopy(start), 0
        for row, label in rows:
            right += model.predict(row).item() == label.item()
            model.partial_fit(row, label)
        return right / size

    def check(ours: float, theirs: dict[str, float]) -> None:
        assert ours > theirs["Perceptron"] - _slack(size)

    peers = {"Perceptron": partial(run, Perceptron().fit(test, truth))}
    return Contest(partial(run, BalancedWinnow().fit(test, truth)), peers, check)
