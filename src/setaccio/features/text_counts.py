"""Count the numbered terms of each document, and weigh the counts."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from setaccio.compute.jit import inline, kernel
from setaccio.features.text_terms import Terms

_LOGS = np.array([0.0, *map(math.log, range(1, 4096))])


class Counts(NamedTuple):
    """How often each term is in each document of a batch, as CSR."""

    counts: np.ndarray
    terms: np.ndarray
    ends: np.ndarray


def tally(found: tuple[Terms, np.ndarray]) -> Counts:
    """Sort each document's terms, and count the runs. Keys of 32 bits sort fastest."""
    terms, numbers = found
    keys, shift = numbers.view(np.uint32), (int(numbers.max(initial=0)) + 1).bit_length()
    _tag_with_documents(keys, terms.ends, shift)
    together = 1 << (32 - shift)  # documents that the rest of the bits tell apart
    for start, end in pairwise([0, *terms.ends[together - 1 :: together].tolist(), len(keys)]):
        keys[start:end].sort()
    counts, numbers = np.empty((2, len(keys) + 1), np.int32)
    ends = np.empty_like(terms.ends)
    _count_runs(keys, terms.ends, shift, counts, numbers, ends)
    return Counts(counts[: ends[-1]].copy(), numbers[: ends[-1]].copy(), ends)


@kernel
def _tag_with_documents(keys: np.ndarray, ends: np.ndarray, shift: int) -> None:
    """Turn term numbers into keys that sort by document, then by term, unknown ones first."""
    start = 0
    for document in range(len(ends)):
        for place in range(np.uint64(start), np.uint64(ends[document])):
            keys[place] += np.uint32(1 + (document << shift))
        start = ends[document]


@kernel
def _count_runs(
    keys: np.ndarray,
    key_ends: np.ndarray,
    shift: int,
    counts: np.ndarray,
    terms: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Write the length and term of each run of equal keys, and where each document's runs end."""
    start, size = 0, np.uint64(0)
    for document in range(len(ends)):
        term, count = -1, 0
        for place in range(np.uint64(start), np.uint64(key_ends[document])):
            following = (keys[place] & (1 << shift) - 1) - 1
            counts[size], terms[size] = count, term
            size += np.uint64((following != term) & (term >= 0))
            term, count = following, 1 + count * (following == term)
        counts[size], terms[size] = count, term
        size += np.uint64(term >= 0)
        start, ends[document] = key_ends[document], size


@kernel
def add_documents(terms: np.ndarray, frequencies: np.ndarray) -> None:
    for term in terms:
        frequencies[np.uint32(term)] += 1


@inline
def _log(number: int) -> float:
    return _LOGS[np.uint64(number)] if number < len(_LOGS) else math.log(number)


def inverse_frequencies(frequencies: np.ndarray, n_documents: int) -> np.ndarray:
    """With `n_documents` at 0, every idf is 1."""
    idf = np.empty(len(frequencies))
    _write_idf(frequencies, n_documents, idf)
    return idf


@kernel
def _write_idf(frequencies: np.ndarray, n_documents: int, idf: np.ndarray) -> None:
    rarest = 1 + _log(1 + n_documents)
    for term in range(len(idf)):
        idf[term] = rarest - _log(1 + frequencies[term]) if n_documents else 1.0


@kernel
def weigh_rows(
    counts: np.ndarray, places: np.ndarray, ends: np.ndarray, idf: np.ndarray, values: np.ndarray
) -> None:
    """Write the tf-idf `values`, in rows of unit length. Each has its idf at its place."""
    start = 0
    for end in ends:
        squares = 0.0
        for place in range(np.uint64(start), np.uint64(end)):
            values[place] = value = (1 + _log(counts[place])) * idf[np.uint32(places[place])]
            squares += value * value
        scale = 1 / math.sqrt(squares)
        for place in range(np.uint64(start), np.uint64(end)):
            values[place] *= scale
        start = end
