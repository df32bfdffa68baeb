"""Turn rows into columns."""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute.jit import kernel
from setaccio.compute.matrix import aligned_zeros
from setaccio.compute.threads import run
from setaccio.search.engine import narrow

STRIPE = 128
"""Dense columns are cut into stripes of so many places."""
FREQUENT = 1 / 8
"""A column that fills this share of the rows is read as fast dense as from a list."""


class Postings(NamedTuple):
    """Rows are known by their places, which are in order of size."""

    starts: np.ndarray  # (terms + 1,): each term's list is at ``starts[t]:starts[t + 1]``
    places: np.ndarray
    values: np.ndarray
    slots: np.ndarray  # (terms,): a frequent term's place in `dense`, or -1
    dense: np.ndarray  # (stripes, frequent terms, STRIPE)


@kernel
def _look_up(
    known: np.ndarray, directory: np.ndarray, shift: int, columns: np.ndarray, terms: np.ndarray
) -> None:
    for at in range(columns.size):
        column = columns[at]
        low, high = directory[column >> shift], directory[(column >> shift) + 1]
        while high - low > 1:
            middle = (low + high) >> 1
            low, high = (low, middle) if column < known[middle] else (middle, high)
        terms[at] = low if low < high and known[low] == column else known.size


class Vocabulary:
    """Numbers the columns in use, so that memory does not grow with the width of the rows."""

    def __init__(self, width: int, chunks: list[np.ndarray], threads: int) -> None:
        """`chunks` hold the column of each stored value."""
        self.terms, self._known = width, None
        if 4 * width > sum(map(len, chunks)) + (1 << 14):
            parts = run(_distinct, chunks, threads)
            while len(parts) > 1:
                groups = [parts[at : at + 4] for at in range(0, len(parts), 4)]
                parts = run(lambda group: _distinct(np.concatenate(group)), groups, threads)
            self._known = known = parts[0]
            self.terms = len(known) + 1  # the last stands for every other column
            self._shift = (width // self.terms).bit_length()
            counts = np.bincount((known >> self._shift) + 1, minlength=(width >> self._shift) + 2)
            self._directory = narrow(np.cumsum(counts))

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        """A new array of the columns' terms."""
        terms = columns.astype(np.int32 if self.terms < 1 << 31 else np.int64)
        if self._known is not None:
            _look_up(self._known, self._directory, self._shift, columns, terms)
        return terms


def _distinct(columns: np.ndarray) -> np.ndarray:
    ordered = np.sort(columns)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]


class Chunk(NamedTuple):
    """Consecutive rows, as CSR."""

    starts: np.ndarray
    terms: np.ndarray
    values: np.ndarray


@kernel
def _tally(terms: np.ndarray, counts: np.ndarray) -> None:
    for term in terms:
        counts[term] += 1


@kernel
def _post(chunk: Chunk, places: np.ndarray, ends: np.ndarray, postings: Postings) -> None:
    """Append a chunk's values to the lists, whose present `ends` move on."""
    for row in range(places.size):
        place = places[row]
        for at in range(chunk.starts[row], chunk.starts[row + 1]):
            term = chunk.terms[at]
            if postings.slots[term] >= 0:
                stripe = postings.dense[place // STRIPE]
                stripe[postings.slots[term], place % STRIPE] = chunk.values[at]
            else:
                postings.places[ends[term]], postings.values[ends[term]] = place, chunk.values[at]
                ends[term] += 1


def invert(chunks: list[Chunk], places: list[np.ndarray], terms: int, spare: int) -> Postings:
    """Post each chunk's rows at their `places`, within about `spare` bytes if lists alone fit."""
    count = sum(map(len, places))
    counts = np.zeros(terms, np.int64)
    for chunk in chunks:
        _tally(chunk.terms, counts)
    kind: Any = np.uint16 if count <= 1 << 16 else np.uint32
    posting, stripes = np.dtype(kind).itemsize + 4, -(-count // STRIPE)

    frequent = np.flatnonzero(counts > FREQUENT * count)
    frequent = frequent[np.argsort(-counts[frequent])][: 2**15 - 1]
    growth = np.cumsum(4 * STRIPE * stripes - posting * counts[frequent])
    frequent = frequent[growth <= max(spare - posting * counts.sum() - 6 * terms, 0)]
    slots = np.full(terms, -1, np.int16)
    slots[frequent], counts[frequent] = np.arange(len(frequent)), 0

    starts = narrow(np.append(0, np.cumsum(counts)))
    lists = np.empty(starts[-1], kind), np.empty(starts[-1], np.float32)
    postings = Postings(
        starts, *lists, slots, aligned_zeros((stripes, len(frequent), STRIPE), np.float32)
    )
    ends = starts.copy()
    for chunk, own in zip(chunks, places, strict=True):
        _post(chunk, own, ends, postings)
    return postings
