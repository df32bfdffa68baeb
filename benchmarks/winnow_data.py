"""The labelled data of the Winnow and text benchmarks."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

import setaccio
from benchmarks.harness import DATA


class Split(NamedTuple):
    X: Any
    y: np.ndarray
    test_X: Any
    test_y: np.ndarray


def _texts(name: str, label: int | None = 1) -> tuple[np.ndarray, np.ndarray, Any]:
    data = setaccio.read(DATA / "text" / name, label)
    texts = np.array([" ".join(filter(None, row)) for row in data.X.rows()], dtype=object)
    return texts, data.y.astype(str), data.ids


def _split(texts: np.ndarray, labels: np.ndarray, train: Any, test: Any) -> Split:
    return Split(texts[train].tolist(), labels[train], texts[test].tolist(), labels[test])


@cache
def newsgroups() -> Split:
    """20 Newsgroups by date, with the training posts shuffled."""
    texts, labels, paths = _texts("20news-bydate.tar.gz", None)
    train = np.array(["-train/" in path for path in paths])
    return _split(texts, labels, np.random.default_rng(0).permutation(train.nonzero()[0]), ~train)


def sms() -> Split:
    return _split(*_texts("SMSSpamCollection")[:2], slice(4000), slice(4000, None))


def ag_news() -> Split:
    return _split(*_texts("ag_news-test.csv.gz")[:2], slice(5000), slice(5000, None))


def r8() -> Split:
    (X, y, _), (test_X, test_y, _) = _texts("r8-train.txt.gz"), _texts("r8-test.txt.gz")
    return Split(X.tolist(), y, test_X.tolist(), test_y)


def vectorized(texts: Split) -> Split:
    vectorizer = setaccio.TextVectorizer()
    X = vectorizer.fit_transform(texts.X)
    return texts._replace(X=X, test_X=vectorizer.transform(texts.test_X))


def multilabel(name: str) -> Split:
    """One of Mulan's sets, with rows of unit length."""
    from sklearn.preprocessing import normalize

    folder = DATA / "multilabel"
    train, test = (setaccio.read(*folder.glob(f"{name}-{part}.*")) for part in ("train", "test"))
    return Split(normalize(train.X), train.y, normalize(test.X), test.y)
