"""A hash table of the stored rows, which counts the labels of each row's copies."""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute.jit import inline, kernel
from setaccio.compute.threads import spans
from setaccio.learner import Rows
from setaccio.learner.store import Store
from setaccio.search.duplicates import as_words

NONE = -1

_ROW_BITS = 40  # of a slot, whose other bits are from the row's digest
_CELLS_A_CALL = 1 << 24
_LINK = np.dtype(
    [
        ("copy", np.int64),  # an identical row; from the first, these link them all
        ("rival", np.int64),  # the same, for the first copy with each label
        ("count", np.int64),  # for such a copy, how many have its label
    ]
)


class _Table(NamedTuple):
    slots: np.ndarray
    """Open addressing, under half full. Each is `NONE`, or holds the first of identical rows."""
    links: np.ndarray
    rows: Any
    labels: np.ndarray


class Matches(NamedTuple):
    """For each query, the first row identical to it and its copies' usual label, or `NONE`."""

    firsts: np.ndarray
    winners: np.ndarray
    shares: np.ndarray
    """Each label's share of the copies, if there are columns for them."""


class Lookup:
    """Finds rows that are equal bit for bit. It has room for at least as many as `store` has."""

    def __init__(self, store: Store) -> None:
        self._lineage, self._count, capacity = store.lineage, 0, len(store) * 5 // 4 + 16
        slots = np.full(1 << (2 * capacity).bit_length(), NONE)
        self._table = _Table(slots, np.empty(capacity, _LINK), None, store.targets)
        self._enter(store)

    def catch_up(self, store: Store) -> bool:
        """Take in the rows appended since last time. False if a new lookup is needed."""
        fits = store.lineage is self._lineage and self._count <= len(store) <= len(
            self._table.links
        )
        if fits and self._count < len(store):
            self._enter(store)
        return fits

    def find(self, queries: Rows, n_classes: int = 0) -> Matches:
        """Look up `queries`, which are stored as the rows are."""
        firsts, winners = np.empty((2, queries.shape[0]), np.int64)
        matches = Matches(firsts, winners, np.zeros((len(firsts), n_classes)))
        _find(self._table, as_words(queries), matches)
        return matches

    def copies(self, first: int) -> list[int]:
        """The rows identical to the row `first`, in order."""
        rows, links = [], self._table.links["copy"]
        while first != NONE:
            rows.append(first)
            first = links.item(first)
        return sorted(rows)

    def _enter(self, store: Store) -> None:
        rows, start = store.rows, self._count
        self._table = _Table(*self._table[:2], as_words(rows), store.targets.ravel())
        for span in spans(len(store) - start, _CELLS_A_CALL * len(store) // (rows.size + 1)):
            _enter(self._table, start + span.start, start + span.stop)
        self._count = len(store)


@inline
def _probe(table: _Table, rows: Any, row: int) -> tuple[int, Any, Any]:
    """The stored row identical to one of `rows`, or `NONE`; its slot; and the digest's bits."""
    digest = np.int64(rows.digest(row) >> np.uint64(1))
    slot, tag = digest & len(table.slots) - 1, digest >> _ROW_BITS << _ROW_BITS
    while table.slots[slot] != NONE:
        first = table.slots[slot] ^ tag
        if not first >> _ROW_BITS and table.rows.equal(first, rows, row):
            return first, slot, tag
        slot = slot + 1 & len(table.slots) - 1
    return NONE, slot, tag


@kernel
def _enter(table: _Table, start: int, stop: int) -> None:
    links, labels = table.links, table.labels
    for row in range(start, stop):
        first, slot, tag = _probe(table, table.rows, row)
        links[row].copy, links[row].rival, links[row].count = NONE, NONE, 1
        if first == NONE:
            table.slots[slot] = tag | row
            continue
        links[row].copy, links[first].copy = links[first].copy, row
        while labels[first] != labels[row] and links[first].rival != NONE:
            first = links[first].rival
        if labels[first] == labels[row]:
            links[first].count += 1
        else:
            links[first].rival = row


@kernel
def _find(table: _Table, queries: Any, matches: Matches) -> None:
    links, labels = table.links, table.labels
    for query in range(len(matches.firsts)):
        row = matches.firsts[query] = _probe(table, queries, query)[0]
        winner, most, total = NONE, 0, 0
        while row != NONE:
            if (links[row].count, -labels[row]) > (most, -winner):
                winner, most = labels[row], links[row].count
            total, row = total + links[row].count, links[row].rival
        matches.winners[query], row = winner, matches.firsts[query]
        while row != NONE and matches.shares.shape[1]:
            matches.shares[query, labels[row]], row = links[row].count / total, links[row].rival
