"""`Model` and `evaluate`, beside the scikit-learn pipeline that does the same."""

from typing import Any

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import setaccio
from benchmarks.features import inputs
from benchmarks.features.files import table
from benchmarks.features.table import Contest, feature

_FORMS = *inputs.FORMS, "text"
_SIZES = 150, 1_000, 10_000


def _rivals(form: str, count: int) -> tuple[Any, Any, Any, np.ndarray]:
    """Our model, theirs, the rows and their labels."""
    if form == "text":
        texts, labels = (column.to_numpy() for column in table("text", count))
        theirs = make_pipeline(TfidfVectorizer(sublinear_tf=True), SGDClassifier("log_loss"))
        return setaccio.Model("winnow"), theirs, texts.tolist(), labels
    sample, votes = inputs.numbers(count), {"weights": "distance"}
    steps = [DictVectorizer(sparse=False)] * (form == "dicts")
    if form == "sparse":
        votes["metric"] = "cosine"
        ours, steps = setaccio.Model("knn", votes), [KNeighborsClassifier(**votes)]
    else:
        ours = setaccio.Model("knn", {"scale": "standard", **votes})
        steps += [StandardScaler(), KNeighborsClassifier(algorithm="brute", **votes)]
    return ours, make_pipeline(*steps), inputs.FORMS[form](sample.X), sample.y


@feature("`Model`: `fit`, `answer`", _FORMS, _SIZES)
def answer(form: str, count: int) -> Contest:
    ours, theirs, X, y = _rivals(form, count)
    asked = X[: count // 5]

    def check(answers: Any, peers: dict[str, Any]) -> None:
        guesses = theirs.classes_[peers["scikit-learn"].argmax(axis=1)]
        _as_accurate(answers.predictions, guesses, y[: count // 5])

    peers = {"scikit-learn": lambda: theirs.fit(X, y).predict_proba(asked)}
    return Contest(lambda: ours.fit(X, y).answer(asked), peers, check)


@feature("`evaluate`", _FORMS, _SIZES)
def evaluate(form: str, count: int) -> Contest:
    ours, theirs, X, y = _rivals(form, count)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)

    def check(guesses: np.ndarray, peers: dict[str, Any]) -> None:
        _as_accurate(guesses, np.unique(y)[peers["scikit-learn"].argmax(axis=1)], y)

    peer = {
        "scikit-learn": lambda: cross_val_predict(theirs, X, y, cv=folds, method="predict_proba")
    }
    return Contest(lambda: setaccio.evaluate(X, y, [ours]).best.predictions, peer, check)


def _as_accurate(ours: np.ndarray, theirs: np.ndarray, truth: np.ndarray) -> None:
    """Ties, and the learners of text, differ: allow for chance."""
    assert np.mean(ours == truth) > np.mean(theirs == truth) - len(truth) ** -0.5
