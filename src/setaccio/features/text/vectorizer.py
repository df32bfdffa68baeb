"""Raw strings to sparse rows of tf-idf."""

from collections.abc import Iterable
from itertools import accumulate, islice, pairwise
from numbers import Integral, Real
from typing import Any, Self

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from setaccio.compute.threads import run, thread_count
from setaccio.features.text.counts import (
    Counts,
    add_documents,
    inverse_frequencies,
    tally,
    weigh_rows,
)
from setaccio.features.text.terms import Options, Terms, find_terms
from setaccio.features.text.vocabulary import Vocabulary
from setaccio.storable import require, storable

Row = dict[int, float]

_BATCH_BYTES = 1 << 18  # a batch's text and terms stay in a core's cache
_MOST_TERMS = 2**31 - 1
_LONGEST_NGRAM = 10
_WHOLE, _REAL = (int, Integral), (float, int, Real)  # the first are quick to test


@storable
class TextVectorizer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn raw strings into rows of sublinear tf-idf, of unit length.

    A word is a run of letters and digits in any script, without regard to case or to how its
    accents are encoded. An emoji is a word. In scripts without spaces, each character and each
    pair of characters is one. Terms are numbered as they arrive, so ``partial_fit`` only ever
    adds columns. A term found c times, and in d of n documents, weighs
    (1 + ln c)(1 + ln((1 + n) / (1 + d)))^idf_power.

    Parameters
    ----------
    ngram_range : (int, int) or None, default=(1, 1)
        The fewest and most words in a term. None leaves only character n-grams.
    char_ngram_range : (int, int) or None, default=None
        The fewest and most characters in a part of a word, each edge of the word counting as one.
        The parts of "free" of length 3 are named ``fr*``, ``*fre*``, ``*ree*`` and ``*ee``.
    strip_accents : bool, default=False
        Read "café" as "cafe".
    number_shapes : bool, default=True
        Give a number of five digits or more a second term, ``#####``, which tells only how long
        it is. Telephone numbers and codes are seldom seen twice, but their lengths are.
    idf_power : float, default=1.5
        How much more rare terms weigh, from 0 to 10. The default suits linear models; 1 is the
        usual tf-idf, and suits nearest neighbours.
    max_features : int or None, default=None
        The most terms to hold. ``fit`` keeps those in the most documents; ``partial_fit`` stops
        taking new ones.
    n_jobs : int or None, default=None
        The threads to use; all cores by default. They never change the result.

    Attributes
    ----------
    n_samples_seen_ : int
        The documents learned from.

    References
    ----------
    G. Salton and C. Buckley, "Term-weighting approaches in automatic text retrieval", 1988.

    Examples
    --------
    >>> vectorizer = TextVectorizer().fit(["Free entry!", "FREE café"])
    >>> vectorizer.partial_fit(["無料"]).get_feature_names_out().tolist()
    ['free', 'entry', 'café', '無', '無料', '料']
    >>> vectorizer.transform_one("a CAFÉ")
    {'café': 1.0}
    """

    def __init__(
        self,
        *,
        ngram_range: tuple[int, int] | None = (1, 1),
        char_ngram_range: tuple[int, int] | None = None,
        strip_accents: bool = False,
        number_shapes: bool = True,
        idf_power: float = 1.5,
        max_features: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.ngram_range = ngram_range
        self.char_ngram_range = char_ngram_range
        self.strip_accents = strip_accents
        self.number_shapes = number_shapes
        self.idf_power = idf_power
        self.max_features = max_features
        self.n_jobs = n_jobs

    def fit(self, X: Iterable[str], y: Any = None) -> Self:
        """Learn the terms of the documents `X` afresh. A missing document counts as empty."""
        self._fit(_check_documents(X))
        return self

    def fit_transform(self, X: Iterable[str], y: Any = None) -> sparse.csr_matrix:
        """``fit(X).transform(X)``, reading the text once."""
        documents = _check_documents(X)
        batches = self._fit(documents)
        return self.transform(documents) if batches is None else self._weigh(batches)

    def partial_fit(self, X: Iterable[str], y: Any = None) -> Self:
        """Add the documents `X`: their new terms become new columns."""
        self._learn(X)
        return self

    def partial_fit_transform(self, X: Iterable[str]) -> sparse.csr_matrix:
        """``partial_fit(X).transform(X)``, reading the text once."""
        return self._weigh(self._learn(X))

    def transform_in_turn(self, X: Iterable[str]) -> list[tuple[Row, Row]]:
        """Add the documents `X` one by one, and give each one's row from just before and after.

        A row is a dict from column numbers to weights. A stream answers the first, and then
        learns the second.
        """
        seen, rows = getattr(self, "n_samples_seen_", 0), list[tuple[Row, Row]]()
        for batch in self._admit(X):
            earlier, lengths = np.empty(len(batch.terms), np.int64), batch.ends.copy()
            add_documents(batch.terms, self.vocabulary_.frequencies, earlier)
            lengths[1:] -= batch.ends[:-1]
            turns = np.arange(seen + len(rows), seen + len(rows) + len(lengths)).repeat(lengths)
            before = inverse_frequencies(earlier, turns, self.idf_power) * (earlier > 0)
            after = inverse_frequencies(earlier + 1, turns + 1, self.idf_power)
            rows += zip(*(_as_dicts(batch, lengths, idf) for idf in (before, after)), strict=True)
        return rows

    def transform(self, X: Iterable[str]) -> sparse.csr_matrix:
        """A float32 row for each document in `X`. Terms never learned are left out."""
        return self._weigh(self._count(_check_documents(X), self._vocabulary(), 0))

    def learn_one(self, x: str) -> None:
        """Add the document `x`."""
        self._learn([x])

    def transform_one(self, x: str) -> dict[str, float]:
        """The document `x` as a dict from terms to weights. Empty before any document."""
        documents = _check_documents([x])
        if not hasattr(self, "vocabulary_"):
            return {}
        (batch,), names = self._count(documents, self.vocabulary_, 0), self.vocabulary_.names()
        values = np.empty(len(batch.terms), np.float32)
        weigh_rows(batch, self._idf(batch.terms), False, values)
        return dict(zip(map(names.__getitem__, batch.terms.tolist()), values.tolist(), strict=True))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The term of each column. `input_features` is ignored."""
        return np.array(self._vocabulary().names(), dtype=object)

    def _vocabulary(self) -> Vocabulary:
        if not hasattr(self, "vocabulary_"):
            raise NotFittedError("This TextVectorizer instance is not fitted yet. Call fit first.")
        return self.vocabulary_

    def _fit(self, documents: Any) -> list[Counts] | None:
        """Returns the counts, unless terms were dropped."""
        vocabulary, limit = Vocabulary(), self._limit()
        batches = self._count(documents, vocabulary, _MOST_TERMS)
        for batch in batches:
            add_documents(batch.terms, vocabulary.frequencies, None)
        if not len(vocabulary):
            raise ValueError("The documents hold no words, so the vocabulary would be empty.")
        kept = vocabulary
        if len(vocabulary) > limit:
            commonest = np.argsort(-vocabulary.frequencies, kind="stable")[:limit]
            kept = vocabulary.select(np.sort(commonest))
        self.vocabulary_, self.n_samples_seen_ = kept, len(documents)
        return batches if kept is vocabulary else None

    def _learn(self, X: Iterable[str]) -> list[Counts]:
        for batch in (batches := self._admit(X)):
            add_documents(batch.terms, self.vocabulary_.frequencies, None)
        return batches

    def _admit(self, X: Iterable[str]) -> list[Counts]:
        """Take in the terms of `X`. The caller adds to their frequencies."""
        documents = _check_documents(X)
        vocabulary = self.vocabulary_ if hasattr(self, "vocabulary_") else Vocabulary()
        batches = self._count(documents, vocabulary, self._limit())
        self.vocabulary_ = vocabulary
        self.n_samples_seen_ = getattr(self, "n_samples_seen_", 0) + len(documents)
        return batches

    def _limit(self) -> int:
        if self.max_features is None:
            return _MOST_TERMS
        if not (isinstance(self.max_features, _WHOLE) and self.max_features > 0):
            raise ValueError(f"max_features must be None or 1 or more, not {self.max_features!r}.")
        return min(int(self.max_features), _MOST_TERMS)

    def _options(self) -> Options:
        if self.ngram_range is None and self.char_ngram_range is None:
            raise ValueError("ngram_range and char_ngram_range cannot both be None.")
        if not (isinstance(self.idf_power, _REAL) and 0 <= self.idf_power <= 10):
            raise ValueError(f"idf_power must be a number from 0 to 10, not {self.idf_power!r}.")
        words = _check_range("ngram_range", self.ngram_range)
        characters = _check_range("char_ngram_range", self.char_ngram_range)
        return Options(words, characters, bool(self.strip_accents), bool(self.number_shapes))

    def _count(self, documents: Any, vocabulary: Vocabulary, limit: int) -> list[Counts]:
        """Count terms in batches. `vocabulary` takes in new ones until it has `limit`.

        Threads look up the terms of a wave of batches. The few that are new then enter the
        vocabulary in order, so their numbers do not depend on threads or batches.
        """
        options, batches = self._options(), _batches(documents)

        def look_up(batch: Any) -> tuple[Terms, np.ndarray]:
            terms = find_terms(batch, options)
            return terms, vocabulary.look_up(terms)

        def admit(found: tuple[Terms, np.ndarray]) -> tuple[np.ndarray, np.ndarray, int]:
            vocabulary.admit(*found, limit)
            return found[1], found[0].ends, len(vocabulary)

        if len(batches) <= 1 or (threads := thread_count(self.n_jobs)) == 1:
            return [tally(*admit(look_up(batch))) for batch in batches]
        if len(vocabulary) >= limit:
            return run(lambda batch: tally(*admit(look_up(batch))), batches, threads)
        counts = []
        for first in range(0, len(batches), 2 * threads):
            wave = run(look_up, batches[first : first + 2 * threads], threads)
            counts += run(lambda numbered: tally(*numbered), [*map(admit, wave)], threads)
        return counts

    def _idf(self, terms: np.ndarray | slice) -> np.ndarray:
        frequencies = self.vocabulary_.frequencies[terms]
        return inverse_frequencies(frequencies, self.n_samples_seen_, self.idf_power)

    def _weigh(self, batches: list[Counts]) -> sparse.csr_matrix:
        starts, width = (
            [0, *accumulate(len(batch.terms) for batch in batches)],
            len(self.vocabulary_),
        )
        values, columns = np.empty(starts[-1], np.float32), np.empty(starts[-1], np.int32)
        # Powers are the cost: take one for each term, or for each value if those are fewer.
        by_term = self._idf(slice(None)) if width < len(values) else None

        def weigh(number: int) -> np.ndarray:
            batch, part = batches[number], slice(starts[number], starts[number + 1])
            idf, columns[part] = self._idf(batch.terms) if by_term is None else by_term, batch.terms
            weigh_rows(batch, idf, by_term is not None, values[part])
            return batch.ends + part.start

        threads = thread_count(self.n_jobs) if len(batches) > 1 else 1
        ends = np.concatenate([[0], *run(weigh, range(len(batches)), threads)])
        shape = len(ends) - 1, max(1, width)  # a column even before the first word
        return sparse.csr_matrix((values, columns, ends), shape=shape)

    def check_state(self) -> None:
        self._options()
        self._limit()
        if hasattr(self, "vocabulary_") or hasattr(self, "n_samples_seen_"):
            require(isinstance(self.vocabulary_, Vocabulary), "a vocabulary")
            seen = self.n_samples_seen_
            require(isinstance(seen, int) and 0 <= seen < 2**62, "a count of documents")
            require(self.vocabulary_.frequencies.max(initial=0) <= seen, "frequencies within it")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def _as_dicts(batch: Counts, lengths: np.ndarray, idf: np.ndarray) -> list[Row]:
    values = np.empty(len(idf), np.float32)
    weigh_rows(batch, idf, False, values)
    pairs = zip(batch.terms.tolist(), values.tolist(), strict=True)
    return [dict(islice(pairs, length)) for length in lengths.tolist()]


def _check_range(name: str, given: Any) -> tuple[int, int]:
    match given:
        case None:
            return 1, 0
        case (int() | Integral() as least, int() | Integral() as most):
            if 0 < int(least) <= int(most) <= _LONGEST_NGRAM:
                return int(least), int(most)
    raise ValueError(
        f"{name} must be None or (least, most), from 1 to {_LONGEST_NGRAM}, not {given!r}."
    )


def _check_documents(X: Any) -> Any:
    """A list of strings, or a Polars series of them."""
    if type(X) is list and set(map(type, X)) == {str}:
        return X
    if isinstance(X, str | bytes) or len(getattr(X, "shape", [0])) != 1:
        raise ValueError("X must be a list or one column of strings, one for each document.")
    if nw.dependencies.is_polars_series(X) and X.dtype.to_python() is str:
        return X.cast(str).fill_null("") if X.has_nulls() else X.cast(str)
    documents = X.tolist() if hasattr(X, "tolist") else list(X)
    if set(map(type, documents)) == {str}:
        return documents
    for row, document in enumerate(documents):
        if not isinstance(document, str):
            if str(document) not in ("None", "nan", "<NA>"):
                raise ValueError(f"Document {row} is {type(document).__name__}, not a string.")
            documents[row] = ""
    return documents


def _batches(documents: Any) -> list[Any]:
    if len(documents) <= 1:
        return [documents] * len(documents)
    if isinstance(documents, list):
        lengths = np.fromiter(map(len, documents), np.int64, len(documents))
    else:
        lengths = documents.str.len_bytes().to_numpy().astype(np.int64)
    cuts = np.flatnonzero(np.diff((lengths + 16).cumsum() // _BATCH_BYTES)) + 1
    return [documents[start:end] for start, end in pairwise([0, *cuts.tolist(), len(documents)])]
