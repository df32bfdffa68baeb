"""Count the numbered terms of each document, and weigh the counts."""

import math
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from setaccio.compute.jit import inline, kernel
from setaccio.features.text_terms import Terms

Row = dict[int, float]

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


def weigh_in_turn(
    batch: Counts, frequencies: np.ndarray, n_documents: int, uses_idf: bool
) -> Iterator[tuple[Row, Row]]:
    """Add each document to `frequencies`, and give its row from just before and just after."""
    idf, values = np.empty((2, len(batch.terms))), np.empty((2, len(batch.terms)), np.float32)
    _add_in_turn(batch, frequencies, n_documents, uses_idf, idf)
    places, sides = np.arange(len(batch.terms), dtype=np.int32), []
    for own_idf, own in zip(idf, values, strict=True):
        weigh_rows(batch.counts, places, batch.ends, own_idf, own)
        pairs = zip(batch.terms.tolist(), own.tolist(), strict=True)
        sides.append([dict(islice(pairs, n)) for n in np.diff(batch.ends, prepend=0).tolist()])
    return zip(*sides, strict=True)


@kernel
def _add_in_turn(
    batch: Counts, frequencies: np.ndarray, n_documents: int, uses_idf: bool, idf: np.ndarray
) -> None:
    """`add_documents`, writing each term's `idf` just before and just after its document came.

    A term that was unknown before has an idf of 0 there.
    """
    for document in range(len(batch.ends)):
        for place in range(batch.ends[document - 1] if document else 0, batch.ends[document]):
            own = frequencies[batch.terms[place] :][:1]
            for after in range(2):
                own[0] += after
                seen = (n_documents + document + after) * uses_idf
                _write_idf(own, seen, idf[after, place : place + 1])
                idf[after, place] *= own[0] > 0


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
        scale = 1 / math.sqrt(squares) if squares else 0.0
        for place in range(np.uint64(start), np.uint64(end)):
            values[place] *= scale
        start = end
