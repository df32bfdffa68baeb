"""Raw strings to sparse rows of tf-idf."""

import unicodedata
from collections.abc import Iterable
from itertools import pairwise
from numbers import Integral
from typing import Any, Self

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from setaccio.compute.threads import run, thread_count
from setaccio.features.text_counts import (
    Counts,
    Row,
    add_documents,
    inverse_frequencies,
    tally,
    weigh_in_turn,
    weigh_rows,
)
from setaccio.features.text_terms import Terms, find_terms
from setaccio.features.text_vocabulary import Vocabulary
from setaccio.storable import require, storable

_BATCH_BYTES = 1 << 19  # a batch's text and terms stay in a core's cache
_MOST_TERMS = 2**31 - 1
_LONGEST_NGRAM = 10


@storable
class TextVectorizer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn raw strings into rows of sublinear tf-idf, of unit length.

    A word is a run of letters and digits in any script, without regard to case or to how its
    accents are encoded. An emoji is a word. In scripts without spaces, each character and each
    pair of characters is one. Terms are numbered as they arrive, so ``partial_fit`` only ever
    adds columns. A term found c times, and in d of n documents, weighs
    (1 + ln c)(1 + ln((1 + n) / (1 + d))).

    Parameters
    ----------
    ngram_range : (int, int) or None, default=(1, 1)
        The fewest and most words in a term. None leaves only character n-grams.
    char_ngram_range : (int, int) or None, default=None
        The fewest and most characters in a part of a word, each edge of the word counting as one.
        The parts of "free" of length 3 are named ``fr*``, ``*fre*``, ``*ree*`` and ``*ee``.
    strip_accents : bool, default=False
        Read "café" as "cafe".
    use_idf : bool, default=True
        Weigh rare terms more.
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
        use_idf: bool = True,
        max_features: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.ngram_range = ngram_range
        self.char_ngram_range = char_ngram_range
        self.strip_accents = strip_accents
        self.use_idf = use_idf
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
        self._partial_fit(X)
        return self

    def partial_fit_transform(self, X: Iterable[str]) -> sparse.csr_matrix:
        """``partial_fit(X).transform(X)``, reading the text once."""
        return self._weigh(self._partial_fit(X))

    def transform_in_turn(self, X: Iterable[str]) -> list[tuple[Row, Row]]:
        """Add the documents `X` one by one, and give each one's row from just before and after.

        A row is a dict from column numbers to weights. A stream answers the first, and then
        learns the second.
        """
        seen, batches = getattr(self, "n_samples_seen_", 0), self._partial_fit(X)
        frequencies = self.vocabulary_.frequencies
        for batch in batches:
            np.subtract.at(frequencies, batch.terms, 1)
        rows: list[tuple[Row, Row]] = []
        for batch in batches:
            rows += weigh_in_turn(batch, frequencies, seen + len(rows), bool(self.use_idf))
        return rows

    def transform(self, X: Iterable[str]) -> sparse.csr_matrix:
        """A float32 row for each document in `X`. Terms never learned are left out."""
        check_is_fitted(self)
        return self._weigh(self._count(_check_documents(X), self.vocabulary_, 0))

    def learn_one(self, x: str) -> None:
        """Add the document `x`."""
        self._partial_fit([x])

    def transform_one(self, x: str) -> dict[str, float]:
        """The document `x` as a dict from terms to weights. Empty before any document."""
        if not hasattr(self, "vocabulary_"):
            return {}
        row = self.transform([x])
        return dict(zip(self._names(row.indices), row.data.tolist(), strict=True))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The term of each column. `input_features` is ignored."""
        check_is_fitted(self)
        return np.array(self._names(slice(None)), dtype=object)

    def _names(self, columns: Any) -> list[str]:
        return [unicodedata.normalize("NFC", name) for name in self.vocabulary_.names(columns)]

    def _fit(self, documents: Any) -> list[Counts] | None:
        """Returns the counts, unless terms were dropped."""
        vocabulary, limit = Vocabulary(), self._limit()
        batches = self._count(documents, vocabulary, _MOST_TERMS)
        if not len(vocabulary):
            raise ValueError("The documents hold no words, so the vocabulary would be empty.")
        kept = vocabulary
        if len(vocabulary) > limit:
            commonest = np.argsort(-vocabulary.frequencies, kind="stable")[:limit]
            kept = vocabulary.select(np.sort(commonest))
        self.vocabulary_, self.n_samples_seen_ = kept, len(documents)
        return batches if kept is vocabulary else None

    def _partial_fit(self, X: Iterable[str]) -> list[Counts]:
        documents = _check_documents(X)
        vocabulary = self.vocabulary_ if hasattr(self, "vocabulary_") else Vocabulary()
        batches = self._count(documents, vocabulary, self._limit())
        self.vocabulary_ = vocabulary
        self.n_samples_seen_ = getattr(self, "n_samples_seen_", 0) + len(documents)
        return batches

    def _limit(self) -> int:
        if self.max_features is None:
            return _MOST_TERMS
        if not (isinstance(self.max_features, Integral) and self.max_features > 0):
            raise ValueError(f"max_features must be None or 1 or more, not {self.max_features!r}.")
        return min(int(self.max_features), _MOST_TERMS)

    def _ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:
        if self.ngram_range is None and self.char_ngram_range is None:
            raise ValueError("ngram_range and char_ngram_range cannot both be None.")
        return _check_range(self, "ngram_range"), _check_range(self, "char_ngram_range")

    def _threads(self, batches: int) -> int:
        return thread_count(self.n_jobs) if batches > 1 else 1

    def _count(self, documents: Any, vocabulary: Vocabulary, limit: int) -> list[Counts]:
        """Count terms in batches. With a `limit` above 0, `vocabulary` learns from them.

        Threads look up the terms of a wave of batches. The few that are new then enter the
        vocabulary in order, so their numbers do not depend on threads or batches.
        """
        ranges, batches = self._ranges(), _batches(documents)
        threads = self._threads(len(batches))

        def look_up(batch: Any) -> tuple[Terms, np.ndarray]:
            terms = find_terms(batch, *ranges, bool(self.strip_accents))
            return terms, vocabulary.look_up(terms)

        if not limit:
            return run(lambda batch: tally(look_up(batch)), batches, threads)
        counts = []
        for first in range(0, len(batches), 2 * threads):
            wave = run(look_up, batches[first : first + 2 * threads], threads)
            for terms, numbers in wave:
                vocabulary.admit(terms, numbers, limit)
            counts += run(tally, wave, threads)
        for batch in counts:
            add_documents(batch.terms, vocabulary.frequencies)
        return counts

    def _weigh(self, batches: list[Counts]) -> sparse.csr_matrix:
        starts = np.cumsum([0, *(len(batch.terms) for batch in batches)])
        values, columns = np.empty(starts[-1], np.float32), np.empty(starts[-1], np.int32)
        frequencies, seen = self.vocabulary_.frequencies, self.n_samples_seen_ * bool(self.use_idf)

        # Logarithms are the cost: take one for each term, or for each value if those are fewer.
        by_term = inverse_frequencies(frequencies, seen) if len(frequencies) < len(values) else None

        def weigh(number: int) -> np.ndarray:
            part = slice(starts[number], starts[number + 1])
            counts, terms, ends = batches[number]
            columns[part] = terms
            if by_term is None:
                idf = inverse_frequencies(frequencies[terms], seen)
                weigh_rows(counts, np.arange(len(terms), dtype=np.int32), ends, idf, values[part])
            else:
                weigh_rows(counts, terms, ends, by_term, values[part])
            return batches[number].ends + part.start

        ends = np.concatenate([[0], *run(weigh, range(len(batches)), self._threads(len(batches)))])
        shape = len(ends) - 1, max(1, len(frequencies))  # a column even before the first word
        return sparse.csr_matrix((values, columns, ends), shape=shape)

    def check_state(self) -> None:
        self._ranges()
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


def _check_range(vectorizer: TextVectorizer, name: str) -> tuple[int, int]:
    match getattr(vectorizer, name):
        case None:
            return 1, 0
        case (Integral() as least, Integral() as most) if (
            0 < int(least) <= int(most) <= _LONGEST_NGRAM
        ):
            return int(least), int(most)
        case other:
            raise ValueError(
                f"{name} must be None or (least, most), from 1 to {_LONGEST_NGRAM}, not {other!r}."
            )


def _check_documents(X: Any) -> Any:
    """A list of strings, or a Polars series of them."""
    if isinstance(X, str | bytes) or len(getattr(X, "shape", [0])) != 1:
        raise ValueError("X must be a list or one column of strings, one for each document.")
    if nw.dependencies.is_polars_series(X) and X.dtype.to_python() is str:
        return X.cast(str).fill_null("")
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
