"""A table as sparse rows: a column for each number, each category and each word."""

from typing import Any, Literal, get_args

import numpy as np
from scipy import sparse

from setaccio.features import UNSEEN, TableEncoder
from setaccio.features.text import TextVectorizer
from setaccio.storable import require, storable

Numbers = Literal["standard", "filled", "raw"]
"""Standardised, with 0 for a gap; as they are, with the mean for a gap; as they are, with 0."""

_SETTLED = 1000
"""After this many values a column's scale stays fixed, so that weights keep their meaning."""


@storable
class Expansion:
    """Expands ordinary columns, text, or both. New features are only ever appended.

    Features are first numbered block by block: each ordinary column's, then the words. A block in
    the middle may grow, so `places` maps those numbers to the order in which features arrived.
    """

    def __init__(self, numbers: Numbers, vectorizer: TextVectorizer | None) -> None:
        self.numbers, self.vectorizer = numbers, vectorizer
        self.encoder = TableEncoder()
        self.sizes = np.zeros(1, np.int64)
        self.places = np.zeros(0, np.int64)
        self.moments = np.zeros((3, 0))  # each column's count, mean and sum of squared deviations

    def transform(self, table: Any, documents: Any, learning: bool) -> sparse.csr_array:
        """The rows of the ordinary columns `table` beside those of `documents`. One may be None."""
        values = words = None
        if table is not None:
            values = self.encoder.learn(table) if learning else self.encoder.encode(table)
        if (vectorizer := self.vectorizer) is not None:
            words = (vectorizer.partial_fit_transform if learning else vectorizer.transform)(
                documents
            )
            if values is None:
                return words
        assert values is not None
        if learning:
            self._grow(0 if words is None else words.shape[1])
            self._measure(values)
        return self._combine(values, words)

    def blank(self, table: Any, rows: sparse.csr_array) -> np.ndarray:
        """Which of the transformed `rows` had no number, known category or known word."""
        if table is None:
            return np.diff(rows.indptr) == 0
        words = rows[:, self.places[self.sizes[:-1].sum() :]]
        return blank_rows(self.encoder, table) & (np.diff(words.indptr) == 0)

    def names(self) -> np.ndarray:
        """Each feature's name: a column's, ``column=category``, or a word."""
        words = [] if self.vectorizer is None else self.vectorizer.get_feature_names_out().tolist()
        if not self.encoder.names:
            return np.array(words or [""], dtype=object)
        blocks = []
        for name, categories in zip(self.encoder.names, self.encoder.categories, strict=True):
            blocks += [f"{name}={category}" for category in categories] or [name]
        names = np.full(len(self.places), "", dtype=object)
        names[self.places[: len(blocks) + len(words)]] = blocks + words
        return names

    def _grow(self, n_words: int) -> None:
        sizes = np.array([*(max(1, len(words)) for words in self.encoder.categories), n_words])
        if np.array_equal(sizes, self.sizes):
            return
        before = np.insert(self.sizes, -1, np.zeros(len(sizes) - len(self.sizes), np.int64))
        new = np.arange(len(self.places), sizes.sum())
        self.places = np.insert(self.places, np.repeat(before.cumsum(), sizes - before), new)
        self.sizes = sizes
        self.moments = np.pad(self.moments, [(0, 0), (0, len(sizes) - 1 - self.moments.shape[1])])

    def _measure(self, values: np.ndarray) -> None:
        """Merge the moments of `values` into those kept (Chan, Golub and LeVeque, 1979)."""
        count, mean, squares = self.moments
        counted = ~np.isnan(values) & (count < _SETTLED)
        if counted.any():
            added = counted.sum(axis=0)
            total = np.maximum(count + added, 1)
            centre = np.sum(values, axis=0, where=counted) / np.maximum(added, 1)
            spread = np.sum((values - centre) ** 2, axis=0, where=counted)
            step = (centre - mean) * (added > 0)
            merged = squares + spread + step**2 * count * added / total
            self.moments = np.array([count + added, mean + step * added / total, merged])

    def _combine(self, values: np.ndarray, words: Any) -> sparse.csr_array:
        count, mean, squares = self.moments
        nominal = np.array([kind == "nominal" for kind in self.encoder.kinds])
        gaps = np.isnan(values) | (self.encoder.nominal & (values == UNSEEN))
        if self.numbers == "standard":
            deviation = np.sqrt(squares / np.maximum(count, 1))
            scaled = (values - mean) / np.where(deviation > 0, deviation, np.inf)
            data = np.where(gaps, 0, np.where(nominal, 1, scaled))
        else:
            filling = mean * ~nominal if self.numbers == "filled" else 0
            data = np.where(gaps, filling, np.where(nominal, 1, values))
        starts = self.sizes.cumsum() - self.sizes
        numbers = starts[:-1] + np.where(nominal & ~gaps, values, 0).astype(np.int64)
        kept, shape = data != 0, (len(values), len(self.places))
        ends = np.concatenate([[0], kept.sum(axis=1).cumsum()])
        rows = sparse.csr_array((data[kept], self.places[numbers[kept]], ends), shape=shape)
        if words is not None:
            columns = self.places[starts[-1] + words.indices]
            rows = rows + sparse.csr_array((words.data, columns, words.indptr), shape=shape)
        rows.sort_indices()
        return rows

    def check_state(self) -> None:
        require(self.numbers in get_args(Numbers), "a known treatment of numbers")
        require(isinstance(self.encoder, TableEncoder), "an encoder")
        require(isinstance(self.vectorizer, TextVectorizer | None), "a vectorizer")
        sizes = [max(1, len(words)) for words in self.encoder.categories]
        require(self.sizes.dtype == self.places.dtype == np.int64, "whole numbers")
        require(self.sizes.ndim == 1 and self.sizes[:-1].tolist() == sizes, "a size a column")
        require(self.sizes[-1] >= 0 and self.places.shape == (self.sizes.sum(),), "all places")
        require(
            np.array_equal(np.sort(self.places), np.arange(len(self.places))), "each place once"
        )
        require(self.moments.shape == (3, len(sizes)), "moments for each column")
        require(self.moments.dtype == np.float64, "moments of float64")


def blank_rows(encoder: TableEncoder, table: Any) -> np.ndarray:
    """Which rows of `table` hold nothing but gaps and categories that `encoder` has not seen."""
    values = encoder.encode(table)
    return (np.isnan(values) | (encoder.nominal & (values == UNSEEN))).all(axis=1)
