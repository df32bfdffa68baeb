"""Count the numbered terms of each document, and weigh the counts."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from setaccio.compute.jit import kernel

_SUBLINEAR = np.array([0.0, *(1 + math.log(count) for count in range(1, 256))])


class Counts(NamedTuple):
    """How often each term is in each document of a batch, as CSR."""

    counts: np.ndarray
    terms: np.ndarray
    ends: np.ndarray


def tally(numbers: np.ndarray, ends: np.ndarray, n_terms: int) -> Counts:
    """Count the term `numbers`, below `n_terms` or -1, of documents that stop at `ends`.

    Each document's are sorted, in place, and the runs measured. Keys of 32 bits sort fastest.
    """
    keys, shift = numbers.view(np.uint32), n_terms.bit_length()
    _tag_with_documents(keys, ends, shift)
    together = 1 << (32 - shift)  # documents that the rest of the bits tell apart
    for start, end in pairwise([0, *ends[together - 1 :: together].tolist(), len(keys)]):
        keys[start:end].sort()
    counts, terms = np.empty(len(keys) + 1, np.int32), np.empty(len(keys) + 1, np.int32)
    size = _count_runs(keys, ends, shift, counts, terms)
    return Counts(counts[:size].copy(), terms[:size].copy(), ends)


@kernel
def _tag_with_documents(keys: np.ndarray, ends: np.ndarray, shift: int) -> None:
    """Turn term numbers into keys that sort by document, then by term, unknown ones first."""
    start = 0
    for document in range(len(ends)):
        for place in range(np.uint64(start), np.uint64(ends[document])):
            keys[place] += np.uint32(1 + (document << shift))
        start = ends[document]


@kernel
def _count_runs(keys: np.ndarray, ends: np.ndarray, shift: int, counts: Any, terms: Any) -> int:
    """Write the length and term of each run of equal keys. `ends` then counts runs, not keys."""
    start, size = 0, np.uint64(0)
    for document in range(len(ends)):
        term, count = -1, 0
        for place in range(np.uint64(start), np.uint64(ends[document])):
            following = (keys[place] & (1 << shift) - 1) - 1
            counts[size], terms[size] = count, term
            size += np.uint64((following != term) & (term >= 0))
            term, count = following, 1 + count * (following == term)
        counts[size], terms[size] = count, term
        size += np.uint64(term >= 0)
        start, ends[document] = ends[document], size
    return ends[-1]


@kernel
def add_documents(terms: np.ndarray, frequencies: np.ndarray, earlier: np.ndarray | None) -> None:
    """Count `terms` in `frequencies`. `earlier` gets what each had just before."""
    for place in range(len(terms)):
        if earlier is not None:
            earlier[place] = frequencies[terms[place]]
        frequencies[np.uint32(terms[place])] += 1


def inverse_frequencies(frequencies: np.ndarray, n_documents: Any, power: float) -> np.ndarray:
    return (1 + np.log((1 + n_documents) / (1 + frequencies))) ** power


@kernel
def weigh_rows(batch: Counts, idf: np.ndarray, by_term: bool, values: np.ndarray) -> None:
    """Write the tf-idf `values`, in rows of unit length. `idf` is by term, or else by value."""
    start = 0
    for end in batch.ends:
        squares = 0.0
        for place in range(np.uint64(start), np.uint64(end)):
            count = np.uint32(batch.counts[place])
            tf = _SUBLINEAR[count] if count < len(_SUBLINEAR) else 1 + math.log(count)
            value = np.float32(tf * idf[np.uint64(batch.terms[place]) if by_term else place])
            values[place], squares = value, squares + np.float64(value) ** 2
        scale = 1 / math.sqrt(squares) if squares else 0.0
        for place in range(np.uint64(start), np.uint64(end)):
            values[place] *= scale
        start = end
