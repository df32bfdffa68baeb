"""Exact distances between CSR rows: line up the columns of a pair, and fold them as dense.

A query is measured against many rows in turn, so its columns are entered in a hash table once. A
row then finds its own there by look-ups, which need not wait for each other as in a merge.
"""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.jit import inline, methods, subroutine
from setaccio.search.dense_pairs import LANES, DensePair, Weighted

_PART = 1024  # a longer row is lined up in parts
_ROOM = 16  # slots in the table for each of the query's columns


class Csr(NamedTuple):
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, rows: Any) -> "Csr":
        return cls(rows.indptr, rows.indices, rows.data)


class _Desk(NamedTuple):
    """Scratch for the query at hand. Its n columns have places 0 to n - 1, and n is no place."""

    query: np.ndarray  # (3,): its number, n, and the shift that turns a hash into a slot
    table: np.ndarray  # the last place entered in each slot
    columns: np.ndarray  # of each place
    earlier: np.ndarray  # for each place, the one before it in its slot
    lines: np.ndarray  # (3, places): the query's values, a row's, and the weights


@inline
def _slot(column: int, shift: int) -> np.uint64:
    return np.uint64(column) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(shift)


@subroutine
def _enter(desk: _Desk, columns: np.ndarray, values: np.ndarray, weights: np.ndarray) -> None:
    size, digits = columns.size, 1
    while 1 << digits < _ROOM * size:
        digits += 1
    desk.query[1], desk.query[2] = size, 64 - digits
    for at in range(1 << digits):
        desk.table[at] = size
    desk.columns[size], desk.earlier[size] = -1, size
    for place in range(size):
        slot = _slot(columns[place], 64 - digits)
        desk.columns[place], desk.earlier[place] = columns[place], desk.table[slot]
        desk.table[slot], desk.lines[0, place] = place, values[place]
        if weights.size:
            desk.lines[2, place] = weights[columns[place]]
    for at in range(size, size + _PART, LANES):
        v.store(desk.lines[0], at, v.splat(0.0, LANES))


@subroutine
def _line_up(desk: _Desk, columns: np.ndarray, values: np.ndarray, weights: np.ndarray) -> None:
    """Put each value at its column's place, or else after the query's, where that has zeros."""
    size, shift, line = np.uint64(desk.query[1]), desk.query[2], desk.lines[1]
    for at in range(columns.size):
        column, own = columns[at], size + np.uint64(at)
        place = desk.table[_slot(column, shift)]
        if desk.earlier[place] != size:  # seldom
            while desk.columns[place] != column and place != size:
                place = desk.earlier[place]
        line[own] = 0
        line[own + (place - own) * np.uint64(desk.columns[place] == column)] = values[at]
    for at in range(columns.size if weights.size else 0):
        desk.lines[2, size + np.uint64(at)] = weights[columns[at]]


@methods
class _Pair(NamedTuple):
    desk: _Desk
    columns: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    def fold(self, tally: Any) -> Any:
        state, size, lines = tally.start(v.splat(0.0, LANES)), self.desk.query[1], self.desk.lines
        for at in range(0, size, LANES):
            v.store(lines[1], at, v.splat(0.0, LANES))
        for start in range(0, self.columns.size + 1, _PART):
            columns, values = self.columns[start : start + _PART], self.values[start:]
            _line_up(self.desk, columns, values, self.weights)
            # The query's own places are complete only with the last part.
            ready = slice(size * (columns.size == _PART), size + columns.size)
            weights = lines[2][ready] if self.weights.size else self.weights
            pair = DensePair(lines[0][ready], lines[1][ready], Weighted(weights, self.weights[:0]))
            state = pair.add_to(tally, state)
        return tally.end(state)


@methods
class SparsePairs(NamedTuple):
    """For one thread at a time."""

    formula: Any
    queries: Csr
    rows: Csr
    weights: np.ndarray
    desk: _Desk

    def distance(self, query: int, row: int) -> float:
        q, x = self.queries, self.rows
        if query != self.desk.query[0]:
            self.desk.query[0], own = query, slice(q.starts[query], q.starts[query + 1])
            _enter(self.desk, q.columns[own], q.values[own], self.weights)
        own = slice(x.starts[row], x.starts[row + 1])
        return self.formula.between(_Pair(self.desk, x.columns[own], x.values[own], self.weights))


@inline
def _spread(rows: Csr, row: int, factor: float, line: np.ndarray) -> None:
    for at in range(rows.starts[row], rows.starts[row + 1]):
        line[rows.columns[at]] = rows.values[at] * factor


@methods
class OffsetPairs(NamedTuple):
    """With an offset every column counts, so each pair is spread over two lines of zeros."""

    formula: Any
    queries: Csr
    rows: Csr
    weights: np.ndarray
    offset: np.ndarray
    lines: np.ndarray

    def distance(self, query: int, row: int) -> float:
        a, b = self.lines[0], self.lines[1]
        _spread(self.queries, query, 1.0, a)
        _spread(self.rows, row, 1.0, b)
        distance = self.formula.between(DensePair(a, b, Weighted(self.weights, self.offset)))
        _spread(self.queries, query, 0.0, a)
        _spread(self.rows, row, 0.0, b)
        return distance


def sparse_pairs(
    formula: Any, queries: Any, rows: Any, weights: np.ndarray, offset: np.ndarray
) -> SparsePairs | OffsetPairs:
    both = formula, Csr.of(queries), Csr.of(rows), weights
    if offset.size:
        return OffsetPairs(*both, offset, np.zeros((2, offset.size)))
    longest = int((queries.indptr[1:] - queries.indptr[:-1]).max(initial=1))
    table = np.empty(2 * _ROOM * longest, np.uint32)
    places = np.empty(longest + 1, np.int64), np.empty(longest + 1, np.uint32)
    return SparsePairs(*both, _Desk(np.full(3, -1), table, *places, np.empty((3, longest + _PART))))
