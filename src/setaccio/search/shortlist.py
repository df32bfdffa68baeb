"""Measure only the rows whose lower bounds are among the best.

Offering each row as it passes the falling limit would measure about k ln(n / k) of them. So an
engine's first pass *guesses*: it takes the k-th smallest lower bound, a little widened, for the
limit, and only lists the rows within it. Those are then measured. If the true limit turns out to
be within the guess, every row left out was beyond it, and the search is over. If not, the engine
makes a second pass under the true limit. A bad guess thus costs time, and never a row.

    shortlist.begin(query, margin)
    while True:
        ...  # shortlist.take(query, bounds, rows) for all rows not proved beyond shortlist.reach()
        if shortlist.settle(query):
            break
"""

import math
from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.arrays import frozen
from setaccio.compute.closure import Closure
from setaccio.compute.jit import inline, methods, subroutine
from setaccio.search.kept import Kept, offer
from setaccio.search.metric import Rows
from setaccio.search.sparse_pairs import Csr

FARTHEST = float(np.finfo(np.float32).max)
"""The largest reach, and so the largest bound that an engine may give a row."""

_LANES = 16
_WIDEST = 32  # lanes in a vector of bounds
_MOST_GUESSED = 4096  # a second pass looks through the list for each row
_TINY = 1e-20  # covers what underflow can add to a float32 bound
_STATE = np.dtype(
    [
        ("reach", np.float32),  # no row with a larger bound is wanted
        ("margin", np.float32),
        ("listed", np.int64),
        ("due", np.int64),  # the length at which the list is next tidied
        ("guessing", np.bool_),
    ],
    align=True,
)


@methods
class Gauge(NamedTuple):
    """No row's bound is above ``((distance + pad) * unit) ** power * stretch``."""

    unit: float
    power: float
    stretch: float
    pad: float

    def reach(self, distance: float) -> float:
        if distance < 0:
            return -1.0
        scaled = (distance + self.pad) * self.unit
        if self.power != 1:
            scaled = scaled * scaled if self.power == 2 else math.pow(scaled, self.power)
        reach = scaled * self.stretch * (1 + 2.0**-22) + _TINY
        return reach if reach < FARTHEST else FARTHEST  # also for infinity times a unit of 0


@methods
class _DenseMemory(NamedTuple):
    octets: np.ndarray

    def prefetch(self, row: int) -> None:
        for line in (0, 64, 127):  # all that the first vector of the row can touch
            v.prefetch(self.octets, row * self.octets.shape[1] + line)


@methods
class _SparseMemory(NamedTuple):
    rows: Csr

    def prefetch(self, row: int) -> None:
        start = self.rows.starts[row]
        for at in range(start, min(self.rows.starts[row + 1] + 7, start + 256), 8):
            v.prefetch(self.rows.columns, at)
            v.prefetch(self.rows.values, at)


@methods
class Shortlist(NamedTuple):
    """Stands between an engine's float32 lower bounds and `Kept`, for one query at a time."""

    kept: Kept
    measure: Closure
    memory: Any  # knows where the rows are
    gauge: Gauge
    widening: float  # the share by which a distance usually exceeds its bound, plus 1
    k: int  # 0 if there is no guessing
    bounds: np.ndarray  # (room,): the list
    words: np.ndarray  # the same as int32, which compare alike
    rows: np.ndarray
    best: np.ndarray  # (_LANES,): the smallest bounds, ascending
    lanes: np.ndarray  # (_WIDEST,): scratch
    order: np.ndarray  # (_WIDEST,): scratch
    state: np.ndarray

    def reach(self) -> float:
        return self.state[0].reach

    def begin(self, query: int, margin: float) -> None:
        """Start a query whose bounds may also fall short by as much as `margin`."""
        state = self.state[0]
        state.reach, state.margin = self.gauge.reach(self.kept.limits[query]), margin
        state.listed, state.guessing = 0, self.k > 0
        state.due = self.k if self.k > _LANES else self.rows.size // 2
        v.store(self.best, 0, v.splat(np.float32(np.inf), _LANES))

    def take(self, query: int, bounds: Any, rows: np.ndarray) -> None:
        """Consider the first of `rows`, given a vector of bounds. There may be fewer rows."""
        passed = v.bits(bounds <= self.reach())
        if passed:
            passed &= (1 << min(rows.size, _WIDEST)) - 1
            v.store(self.lanes, 0, bounds)
            if self.state[0].guessing:
                _list(self, passed, rows)
            else:
                _measure_new(self, query, passed, rows)

    def settle(self, query: int) -> bool:
        """End a pass. False if another is needed."""
        state = self.state[0]
        if not state.guessing:
            return True
        _tidy(self)
        guess, state.guessing = state.reach, False
        state.reach = self.gauge.reach(self.kept.limits[query])
        for at in range(min(state.listed, _WIDEST)):
            self.memory.prefetch(self.rows[at])
        short = state.listed <= _WIDEST
        if short:
            _sort(self)
        for step in range(state.listed):
            at = self.order[step] if short else step
            if step + _WIDEST < state.listed:
                self.memory.prefetch(self.rows[step + _WIDEST])
            if self.bounds[at] <= state.reach:
                _measure(self, query, self.rows[at])
        return state.reach <= guess


@inline
def _guess(shortlist: Shortlist, kth: float) -> None:
    state = shortlist.state[0]
    state.reach = min(state.reach, kth * np.float32(shortlist.widening) + state.margin)


@inline
def _list(shortlist: Shortlist, passed: int, rows: np.ndarray) -> None:
    """Without a branch that depends on the bounds, for it would be mispredicted."""
    state, best = shortlist.state[0], v.load(shortlist.best, 0, _LANES)
    listed = np.uint64(state.listed)
    while passed:
        lane = np.uint64(v.trailing_zeros(passed))
        passed &= passed - 1
        bound = shortlist.bounds[listed] = shortlist.lanes[lane]
        shortlist.rows[listed] = rows[lane]
        best = v.minimum(best, v.maximum(v.slide(best), bound))
        listed += np.uint64(1)
    state.listed = listed
    if shortlist.k <= _LANES:
        v.store(shortlist.best, 0, best)
        _guess(shortlist, shortlist.best[shortlist.k - 1])
    if state.listed >= state.due:
        _tidy(shortlist)


@inline
def _count_above(words: np.ndarray, size: int, word: int) -> int:
    count = v.splat(np.int32(0), _LANES)
    for at in range(0, size, _LANES):
        count += v.convert(v.load_first(words, at, size - at, _LANES) > word, np.int32)
    return v.total(count)


@subroutine
def _tidy(shortlist: Shortlist) -> None:
    """Drop what is beyond reach. A k too large for one vector first finds its bound by halving."""
    state, bounds, rows, k = shortlist.state[0], shortlist.bounds, shortlist.rows, shortlist.k
    if _LANES < k <= state.listed:
        kth = 0x7FFFFFFF
        for digit in range(30, 13, -1):
            above = _count_above(shortlist.words, state.listed, kth ^ 1 << digit)
            kth ^= (state.listed - above >= k) << digit
        _guess(shortlist, v.total(v.reinterpret(v.splat(np.int32(kth), 1), np.float32)))
    listed, reach = np.uint64(0), state.reach
    for at in range(state.listed):
        bound = bounds[listed] = bounds[at]
        rows[listed] = rows[at]
        listed += np.uint64(bound <= reach)
    state.listed = listed
    state.due = state.listed + state.listed // 2 + _WIDEST
    if state.due + _WIDEST > rows.size:  # too many ties: end this pass with nothing
        state.listed, state.reach = 0, -1.0


@inline
def _sort(shortlist: Shortlist) -> None:
    """Order a short list, which makes the branches of the heap predictable."""
    listed, words = shortlist.state[0].listed, shortlist.words
    for at in range(listed):  # a few ulps off each bound make them all differ; 0 gains < _TINY
        words[at] = max(words[at] // _WIDEST - 1, 0) * _WIDEST + at
    for at in range(listed):
        shortlist.order[listed - 1 - _count_above(words, listed, words[at])] = at


@inline
def _measure(shortlist: Shortlist, query: int, row: int) -> None:
    offer(shortlist.kept, query, row, shortlist.measure.distance(query, row))
    shortlist.state[0].reach = shortlist.gauge.reach(shortlist.kept.limits[query])


@subroutine
def _measure_new(shortlist: Shortlist, query: int, passed: int, rows: np.ndarray) -> None:
    """Offer the rows that passed, but for those that the first pass listed."""
    state = shortlist.state[0]
    while passed:
        lane = v.trailing_zeros(passed)
        passed &= passed - 1
        if shortlist.lanes[lane] <= state.reach:
            known = False
            for at in range(state.listed):
                known |= shortlist.rows[at] == rows[lane]
            if not known:
                _measure(shortlist, query, rows[lane])


def shortlist(kept: Kept, measure: Closure, rows: Rows, gauge: Gauge, widening: float) -> Shortlist:
    """A `Shortlist` for one batch of queries."""
    k = kept.rows.shape[1] if kept.rows.shape[1] <= _MOST_GUESSED else 0
    if isinstance(rows, np.ndarray):
        memory: Any = _DenseMemory(frozen(rows.view(np.uint8)))
    else:
        memory = _SparseMemory(Csr.of(rows))
    bounds, rows = np.empty(4 * k + 1024, np.float32), np.empty(4 * k + 1024, np.int64)
    listing = k, bounds, bounds.view(np.int32), rows, np.empty(_LANES, np.float32)
    scratch = np.empty(_WIDEST, np.float32), np.empty(_WIDEST, np.int64), np.zeros(1, _STATE)
    return Shortlist(kept, measure, memory, gauge, widening, *listing, *scratch)
