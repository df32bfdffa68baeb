"""Turn rows into columns."""

from typing import NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.arrays import aligned_zeros
from setaccio.compute.jit import kernel
from setaccio.compute.processor import REGISTER_BITS
from setaccio.compute.threads import checkpoint, run, spans

STRIPE = max(REGISTER_BITS // 4, 64)
"""Dense columns are cut into stripes of so many places."""
FREQUENT = 1 / 8
"""A column that fills this share of the rows is read as fast dense as from a list."""
_AHEAD = 16


class Postings(NamedTuple):
    """Rows are known by their places, which are in order of size."""

    starts: np.ndarray  # (terms + 1,): each term's list is at ``starts[t]:starts[t + 1]``
    entries: np.ndarray  # records of a place and a value
    slots: np.ndarray  # (terms,): a frequent term's place in `dense`, or -1
    dense: np.ndarray  # (stripes, frequent terms, STRIPE)


class Chunk(NamedTuple):
    """Some of the rows, as CSR."""

    starts: np.ndarray
    terms: np.ndarray
    values: np.ndarray
    places: np.ndarray


@kernel
def _tally(terms: np.ndarray, counts: np.ndarray) -> None:
    for term in terms:
        counts[term] += 1


@kernel
def _post(chunk: Chunk, ends: np.ndarray, postings: Postings) -> None:
    """Append a chunk's values to the lists at their `ends`. A frequent term's is ``~slot``."""
    last = chunk.terms.size - 1
    for row in range(chunk.places.size):
        place = chunk.places[row]
        for at in range(chunk.starts[row], chunk.starts[row + 1]):
            v.prefetch(ends, chunk.terms[min(at + 2 * _AHEAD, last)])
            v.prefetch(postings.entries, ends[chunk.terms[min(at + _AHEAD, last)]])
            end = ends[chunk.terms[at]]
            if end < 0:
                postings.dense[place // STRIPE, ~end, place % STRIPE] = chunk.values[at]
            else:
                postings.entries[end].place, postings.entries[end].value = place, chunk.values[at]
                ends[chunk.terms[at]] = end + 1


def _frequent(counts: np.ndarray, rows: int, entry_bytes: int, budget: int) -> np.ndarray:
    """The terms to hold dense: the most frequent that fit the `budget` of bytes."""
    terms = np.flatnonzero(counts > FREQUENT * rows)
    terms = terms[np.argsort(-counts[terms])][: 2**15 - 1]
    growth = np.cumsum(4 * rows - entry_bytes * counts[terms])
    return terms[growth <= max(budget - entry_bytes * counts.sum() - 6 * len(counts), 0)]


def invert(chunks: list[Chunk], terms: int, budget: int, threads: int) -> Postings:
    """Each thread takes a share of the chunks, and fills its own part of every list."""
    rows, values = sum(len(c.places) for c in chunks), sum(len(c.values) for c in chunks)
    threads = min(threads, len(chunks), 1 + values // terms)
    shares = [chunks[span] for span in spans(len(chunks), -(-len(chunks) // threads))]
    counts = np.zeros((len(shares), terms), np.int32 if values < 1 << 31 else np.int64)

    def tally(share: int) -> None:
        for chunk in shares[share]:
            checkpoint()
            _tally(chunk.terms, counts[share])

    run(tally, range(len(shares)), threads)
    entry = np.dtype([("place", np.uint16 if rows <= 1 << 16 else np.uint32), ("value", "f4")])
    lengths = counts.sum(axis=0)
    frequent = _frequent(lengths, rows, entry.itemsize, budget)
    slots = np.full(terms, -1, np.int16)
    slots[frequent], lengths[frequent] = np.arange(len(frequent)), 0
    starts = np.zeros(terms + 1, counts.dtype)
    np.cumsum(lengths, out=starts[1:])
    dense = aligned_zeros((-(-rows // STRIPE), len(frequent), STRIPE), np.float32)
    postings = Postings(starts, np.empty(starts[-1], entry), slots, dense)

    def post(share: int) -> None:
        ends = starts[:-1] + counts[:share].sum(axis=0, dtype=counts.dtype)
        ends[frequent] = ~slots[frequent]
        for chunk in shares[share]:
            checkpoint()
            _post(chunk, ends, postings)

    run(post, range(len(shares)), threads)
    return postings
