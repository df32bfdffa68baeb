"""Winnow and TextVectorizer on public texts, beside scikit-learn and River."""

import warnings
from collections import Counter
from typing import Any

import numpy as np

from benchmarks import winnow_data as data
from benchmarks.harness import race, workload
from setaccio import BalancedWinnow, TextVectorizer, Winnow2


def perceptron(X: Any, y: np.ndarray, n_jobs: int = 2) -> Any:
    """One pass of scikit-learn's."""
    from sklearn.linear_model import Perceptron
    from sklearn.multiclass import OneVsRestClassifier

    model = Perceptron(max_iter=1, tol=None, shuffle=False, n_jobs=n_jobs)
    with warnings.catch_warnings(action="ignore"):
        return (model if y.ndim == 1 else OneVsRestClassifier(model)).fit(X, y)


def train_and_predict(title: str, split: data.Split, must: float = 1) -> None:
    """Race one pass, then prediction. Ours must also be as accurate, to two points."""
    X, y, test_X, test_y = split
    models = {}

    def check_model(ours: Any, theirs: dict[str, Any]) -> None:
        models.update(ours=ours, theirs=theirs["Perceptron"])
        check_answers(ours.predict(test_X), {"": models["theirs"].predict(test_X)})

    def check_answers(ours: np.ndarray, theirs: dict[str, Any]) -> None:
        assert all(
            (ours == test_y).mean() > (other == test_y).mean() - 0.02 for other in theirs.values()
        )

    peers = {"Perceptron": lambda: perceptron(X, y)}
    if y.ndim == 1:
        peers["Perceptron, one job"] = lambda: perceptron(X, y, 1)
    race(f"{title}, one pass", lambda: BalancedWinnow().partial_fit(X, y), peers, check_model, must)
    peers = {"Perceptron": lambda: models["theirs"].predict(test_X)}
    race(f"{title}, predict", lambda: models["ours"].predict(test_X), peers, check_answers)


def twenty_and_two(title: str, split: data.Split) -> None:
    train_and_predict(title, split, must=2)
    halves = split._replace(y=split.y < "rec.sport.h", test_y=split.test_y < "rec.sport.h")
    train_and_predict(f"{title}, two classes", halves)


@workload
def newsgroups() -> None:
    twenty_and_two("20 Newsgroups", data.vectorized(data.newsgroups()))


@workload
def scikit_learn_features() -> None:
    """Float64 values, and columns out of order."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts, words = data.newsgroups(), TfidfVectorizer()
    split = texts._replace(X=words.fit_transform(texts.X), test_X=words.transform(texts.test_X))
    twenty_and_two("20 Newsgroups by TfidfVectorizer", split)


@workload
def many_labels() -> None:
    train_and_predict("delicious, 983 labels", data.multilabel("delicious"))


@workload
def dicts() -> None:
    from river.linear_model import Perceptron

    texts = data.sms()
    words = (dict(Counter(text.lower().split())) for text in texts.X + texts.test_X)
    stream = list(zip(words, (np.r_[texts.y, texts.test_y] == "spam").tolist(), strict=True))

    def predict_then_learn(model: Any) -> float:
        right = 0
        for x, y in stream:
            right += model.predict_one(x) == y
            model.learn_one(x, y)
        return right / len(stream)

    def check(ours: float, theirs: dict[str, float]) -> None:
        print(f"  accuracy {ours:.1%}; River {theirs['River']:.1%}")
        assert ours > theirs["River"] - 0.02

    for name, make in (("BalancedWinnow", BalancedWinnow), ("Winnow2", lambda: Winnow2(2, 20))):
        race(
            f"SMS, {len(stream)} dicts, {name}",
            lambda make=make: predict_then_learn(make()),
            {"River": lambda: predict_then_learn(Perceptron())},
            check,
            must=2,
        )


def vectorize(title: str, texts: Any, **options: Any) -> None:
    from sklearn.feature_extraction.text import HashingVectorizer

    listed, peer = list(texts), HashingVectorizer(token_pattern=r"[^\W_]+", **options)

    def check(ours: Any, theirs: dict[str, Any]) -> None:
        # Accents, symbols, shapes of numbers and collisions of hashes part the two a little.
        assert abs(ours.nnz / peer.transform(listed).nnz - 1) < 0.02

    race(
        title,
        lambda: TextVectorizer(**options).fit_transform(texts),
        {"HashingVectorizer": lambda: HashingVectorizer(**options).transform(listed)},
        check,
        must=5,
    )


@workload
def text() -> None:
    vectorize("20 Newsgroups to features", data.newsgroups().X)


@workload
def other_text() -> None:
    news = data.ag_news().X
    cyrillic = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абвгдежзиклмнопрстуфхцчшыя")
    vectorize("AG News", news)
    vectorize("AG News, word pairs", news, ngram_range=(1, 2))
    vectorize("AG News in Cyrillic letters", [text.lower().translate(cyrillic) for text in news])
    vectorize("SMS", data.sms().X)
