"""TextVectorizer beside scikit-learn's vectorizers and River's."""

from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer

from benchmarks.features.inputs import SEED
from benchmarks.features.table import Contest, feature
from setaccio import TextVectorizer

COLUMNS = {"list": list, "pandas": pd.Series, "Polars": pl.Series}
FEWER = (150, 1_000, 10_000)


@cache
def messages(count: int, classes: int = 2) -> tuple[list[str], np.ndarray]:
    """Texts of about 40 words that follow Zipf's law. A fifth of the words hint at the class."""
    rng = np.random.default_rng(SEED)
    letters = rng.integers(ord("a"), ord("z") + 1, (100_000, 12), np.uint8)
    letters[np.arange(12) >= rng.integers(2, 13, (len(letters), 1))] = 0
    words = letters.view("S12").ravel().astype(str).astype(object)
    y, lengths = rng.integers(classes, size=count), 5 + rng.geometric(1 / 35, count)
    ranks = (len(words) ** rng.random(lengths.sum())).astype(int)
    ranks += 100 * (1 + y.repeat(lengths)) * (rng.random(len(ranks)) < 0.2)
    drawn = np.split(words.take(ranks, mode="wrap"), lengths.cumsum()[:-1])
    return [" ".join(own).capitalize() + "." for own in drawn], y


def _as_many_terms(ours: Any, theirs: dict[str, Any]) -> None:
    """A few terms share a hash."""
    assert all(abs(ours.nnz / other.nnz - 1) < 0.002 for other in theirs.values())


@feature("`TextVectorizer.fit_transform`", COLUMNS, (150, 2_000, 20_000))
def fit_transform(form: str, size: int) -> Contest:
    texts = COLUMNS[form](messages(size)[0])
    peers = {"HashingVectorizer": partial(HashingVectorizer().transform, texts)}
    return Contest(lambda: TextVectorizer().fit_transform(texts), peers, _as_many_terms)


@feature("`TextVectorizer.transform`", ["list"], (150, 2_000, 20_000))
def transform(_: str, size: int) -> Contest:
    texts = messages(size)[0]
    ours, theirs = (
        TextVectorizer(idf_power=1).fit(texts),
        TfidfVectorizer(sublinear_tf=True).fit(texts),
    )

    def check(X: Any, others: dict[str, Any]) -> None:
        order = ours.get_feature_names_out().argsort()
        assert abs(X[:, order] - others["TfidfVectorizer"]).max() < 1e-6

    peers = {
        "TfidfVectorizer": partial(theirs.transform, texts),
        "HashingVectorizer": partial(HashingVectorizer().transform, texts),
    }
    return Contest(partial(ours.transform, texts), peers, check)


@feature("`TextVectorizer.partial_fit_transform`, word pairs", ["list"], FEWER)
def word_pairs(_: str, size: int) -> Contest:
    texts = messages(size)[0]
    peers = {"HashingVectorizer": partial(HashingVectorizer(ngram_range=(1, 2)).transform, texts)}
    return Contest(
        lambda: TextVectorizer(ngram_range=(1, 2)).partial_fit_transform(texts),
        peers,
        _as_many_terms,
    )


@feature("`TextVectorizer.learn_one`, then `transform_one`", ["dicts"], FEWER)
def one_text(_: str, size: int) -> Contest:
    from river.feature_extraction import TFIDF

    def stream(make: Any) -> list[dict[str, float]]:
        vectorizer, rows = make(), []
        for text in messages(size)[0]:
            vectorizer.learn_one(text)
            rows.append(vectorizer.transform_one(text))
        return rows

    def check(ours: Any, theirs: dict[str, Any]) -> None:
        assert list(map(set, ours)) == list(map(set, theirs["River"]))

    peers = {"River": partial(stream, partial(TFIDF, strip_accents=False))}
    return Contest(partial(stream, TextVectorizer), peers, check)
