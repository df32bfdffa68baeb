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
from setaccio.compute.closure import Closure
from setaccio.compute.jit import inline, methods, subroutine
from setaccio.search.kept import Kept, offer
from setaccio.search.metric import Rows
from setaccio.search.pairs import Csr, csr

FARTHEST = float(np.finfo(np.float32).max)
"""The largest reach, and so the largest bound that an engine may give a row."""

_LANES = 16
_WIDEST = 32  # lanes in a vector of bounds
_MOST_GUESSED = 4096  # keeping the k best bounds sorted takes k / 16 steps for each
_TINY = 1e-20  # covers what underflow can add to a float32 bound
_STATE = np.dtype(
    [
        ("reach", np.float32),  # no row with a larger bound is wanted
        ("margin", np.float32),
        ("listed", np.int64),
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
        return min(scaled * self.stretch * (1 + 2.0**-22) + _TINY, FARTHEST)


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
        for ahead in (0, 8):
            v.prefetch(self.rows.columns, self.rows.starts[row] + ahead)
            v.prefetch(self.rows.values, self.rows.starts[row] + ahead)


@methods
class Shortlist(NamedTuple):
    """Stands between an engine's float32 lower bounds and `Kept`, for one query at a time."""

    kept: Kept
    measure: Closure
    memory: Any  # knows where the rows are
    gauge: Gauge
    widening: float  # the share by which a distance usually exceeds its bound, plus 1
    best: np.ndarray  # the k smallest bounds, ascending; empty if there is no guessing
    bounds: np.ndarray  # (room,): the list
    rows: np.ndarray
    order: np.ndarray  # (2, room): scratch
    lanes: np.ndarray  # (_WIDEST,): scratch
    state: np.ndarray

    def reach(self) -> float:
        return self.state[0].reach

    def begin(self, query: int, margin: float) -> None:
        """Start a query whose bounds may also fall short by as much as `margin`."""
        state = self.state[0]
        state.reach, state.margin = self.gauge.reach(self.kept.limits[query]), margin
        state.listed, state.guessing = 0, self.best.size > 0
        for at in range(0, self.best.size, _LANES):
            v.store(self.best, at, v.splat(np.float32(np.inf), _LANES))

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
        guess, state.guessing = state.reach, False
        _drop_beyond_reach(self)
        state.reach = self.gauge.reach(self.kept.limits[query])
        _sort(self)
        for at in self.order[1, : state.listed]:
            if self.bounds[at] <= state.reach:
                _measure(self, query, self.rows[at])
        return state.reach <= guess


@inline
def _list(shortlist: Shortlist, passed: int, rows: np.ndarray) -> None:
    """Without a branch that depends on the bounds, for it would be mispredicted."""
    state, best, waiting = shortlist.state[0], shortlist.best, shortlist.lanes
    count, listed, least = np.uint64(0), np.uint64(state.listed), np.float32(np.inf)
    while passed:
        lane = np.uint64(v.trailing_zeros(passed))
        passed &= passed - 1
        bound = waiting[count] = shortlist.bounds[listed + count] = waiting[lane]
        shortlist.rows[listed + count], least = rows[lane], min(least, bound)
        count += np.uint64(1)
    state.listed += np.int64(count)

    for start in range(0, best.size, _LANES):  # each vector hands what it pushes out to the next
        if least < best[start + _LANES - 1]:
            part = v.load(best, start, _LANES)
            for at in range(count):
                bound, waiting[at] = waiting[at], max(waiting[at], best[start + _LANES - 1])
                part = v.minimum(part, v.maximum(v.slide(part), bound))
                v.store(best, start, part)
    kth = best[shortlist.kept.rows.shape[1] - 1]
    state.reach = min(state.reach, kth * np.float32(shortlist.widening) + state.margin)

    if state.listed + _WIDEST > shortlist.rows.size:
        _drop_beyond_reach(shortlist)
        if 2 * state.listed > shortlist.rows.size:  # too many ties: end this pass with nothing
            state.listed, state.reach = 0, -1.0


@inline
def _drop_beyond_reach(shortlist: Shortlist) -> None:
    state, bounds, rows = shortlist.state[0], shortlist.bounds, shortlist.rows
    listed, reach = np.uint64(0), state.reach
    for at in range(state.listed):
        bound = bounds[listed] = bounds[at]
        rows[listed] = rows[at]
        listed += np.uint64(bound <= reach)
    state.listed = listed


@inline
def _sort(shortlist: Shortlist) -> None:
    """Rank the list roughly by bound, in ``order[1]``. The heap's branches are then predictable."""
    listed, keys, order = shortlist.state[0].listed, shortlist.order[0], shortlist.order[1]
    words, low = shortlist.bounds.view(np.int32), 15
    while low < listed:
        low = 2 * low + 1
    for at in range(listed):
        keys[at] = words[at] & 0x7FFFFFFF & ~low | at
        shortlist.memory.prefetch(shortlist.rows[at])
    for at in range(listed):
        above = v.splat(np.int32(0), _LANES)
        for start in range(0, listed, _LANES):
            above += v.convert(
                v.load_first(keys, start, listed - start, _LANES) > keys[at], np.int32
            )
        order[listed - 1 - v.total(above)] = at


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
                _measure(shortlist, query, np.int64(rows[lane]))


def shortlist(kept: Kept, measure: Closure, rows: Rows, gauge: Gauge, widening: float) -> Shortlist:
    """A `Shortlist` for one batch of queries."""
    k = kept.rows.shape[1] if kept.rows.shape[1] <= _MOST_GUESSED else 0
    if isinstance(rows, np.ndarray):
        memory: Any = _DenseMemory(rows.view(np.uint8))
        memory.octets.flags.writeable = False  # one compiled type, whoever owns the rows
    else:
        memory = _SparseMemory(csr(rows))
    room = 4 * k + 512
    arrays = (
        np.empty(-(-k // _LANES) * _LANES, np.float32),
        np.empty(room, np.float32),
        np.empty(room, np.int64),
        np.empty((2, room), np.int32),
        np.empty(_WIDEST, np.float32),
    )
    return Shortlist(kept, measure, memory, gauge, widening, *arrays, np.zeros(1, _STATE))
