"""Measure only the rows whose lower bounds are among the best.

Offering each row as it passes the falling limit would measure about k ln(n / k) of them. So an
engine's first pass *guesses*: it takes the k-th smallest lower bound, a little widened, for the
limit, and only lists the rows within it. Those are then measured. If the true limit turns out to
be within the guess, every row left out was beyond it, and the search is over. If not, the engine
makes a second pass under the true limit. A bad guess thus costs time, and never a row.

    shortlist.begin(query, margin)
    while True:
        ...  # shortlist.take(query, bounds, at) for all rows not proved beyond shortlist.reach()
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

FARTHEST = float(np.finfo(np.float32).max)
"""The largest reach, and so the largest bound that an engine may give a row."""

_LANES = 16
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
class Shortlist(NamedTuple):
    """Stands between an engine's float32 lower bounds and `Kept`, for one query at a time."""

    kept: Kept
    measure: Closure
    members: np.ndarray  # the row at each of the engine's places
    memory: np.ndarray  # (rows, bytes): where to prefetch a row from
    gauge: Gauge
    widening: float  # the share by which a distance usually exceeds its bound, plus 1
    best: np.ndarray  # 0, then the smallest bounds in ascending order
    bounds: np.ndarray  # (room,): the list
    rows: np.ndarray
    state: np.ndarray

    def reach(self) -> float:
        return self.state[0].reach

    def begin(self, query: int, margin: float) -> None:
        """Start a query whose bounds may also fall short by as much as `margin`."""
        state = self.state[0]
        state.reach, state.margin = self.gauge.reach(self.kept.limits[query]), margin
        state.listed, state.guessing = 0, self.best.size > 1
        for at in range(1, self.best.size, _LANES):
            v.store(self.best, at, v.splat(np.float32(np.inf), _LANES))

    def take(self, query: int, bounds: Any, start: int, lanes: np.ndarray) -> None:
        """Consider the rows from place `start` on. `lanes` is scratch, as long as `bounds`."""
        passed = v.bits(bounds <= self.reach())
        if passed:
            v.store(lanes, 0, bounds)
        while passed:
            lane = v.trailing_zeros(passed)
            passed &= passed - 1
            if start + lane < self.members.size and lanes[lane] <= self.reach():
                row = np.int64(self.members[start + lane])
                if self.state[0].guessing:
                    _list(self, row, lanes[lane])
                else:
                    _measure_new(self, query, row)

    def settle(self, query: int) -> bool:
        """End a pass. False if another is needed."""
        state = self.state[0]
        if not state.guessing:
            return True
        guess, state.guessing = state.reach, False
        _drop_beyond_reach(self)
        # Those within the k-th bound go first, so that their limit may spare the others.
        kth = self.best[self.kept.rows.shape[1]]
        for late in range(2):
            state.reach = self.gauge.reach(self.kept.limits[query])
            for at in range(state.listed):
                if (self.bounds[at] > kth) == late and self.bounds[at] <= state.reach:
                    row = self.rows[at]
                    offer(self.kept, query, row, self.measure.distance(query, row))
        state.reach = self.gauge.reach(self.kept.limits[query])
        return state.reach <= guess


@inline
def _list(shortlist: Shortlist, row: int, bound: float) -> None:
    state, best, k = shortlist.state[0], shortlist.best, shortlist.kept.rows.shape[1]
    for line in (0, 64, 127):  # all that the first vector of the row can touch
        v.prefetch(shortlist.memory, row * shortlist.memory.shape[1] + line)
    shortlist.bounds[state.listed], shortlist.rows[state.listed] = bound, row
    state.listed += 1
    for at in range(best.size - _LANES, 0, -_LANES):
        before = v.load(best, at - 1, _LANES)
        v.store(best, at, v.minimum(v.load(best, at, _LANES), v.maximum(before, bound)))
        if at == 1 or best[at - 1] <= bound:
            break
    state.reach = min(state.reach, best[k] * np.float32(shortlist.widening) + state.margin)
    if state.listed == shortlist.rows.size:
        _drop_beyond_reach(shortlist)
        if 2 * state.listed > shortlist.rows.size:  # too many ties: end this pass with nothing
            state.listed, state.reach = 0, -1.0


@inline
def _drop_beyond_reach(shortlist: Shortlist) -> None:
    state, bounds, rows = shortlist.state[0], shortlist.bounds, shortlist.rows
    listed = 0
    for at in range(state.listed):
        bound = bounds[listed] = bounds[at]
        rows[listed] = rows[at]
        listed += bound <= state.reach
    state.listed = listed


@subroutine
def _measure_new(shortlist: Shortlist, query: int, row: int) -> None:
    """Offer a row unless the first pass listed it."""
    state, known = shortlist.state[0], False
    for at in range(state.listed):
        known |= shortlist.rows[at] == row
    if not known:
        offer(shortlist.kept, query, row, shortlist.measure.distance(query, row))
        state.reach = shortlist.gauge.reach(shortlist.kept.limits[query])


def shortlist(
    kept: Kept, measure: Closure, rows: Rows, members: np.ndarray, gauge: Gauge, widening: float
) -> Shortlist:
    """A `Shortlist` for one batch of queries."""
    k = kept.rows.shape[1] if kept.rows.shape[1] <= _MOST_GUESSED else 0
    memory = rows.view(np.uint8) if isinstance(rows, np.ndarray) else np.empty((0, 0), np.uint8)
    memory.flags.writeable = False  # one compiled type, whoever owns the rows
    best = np.zeros(1 + -(-k // _LANES) * _LANES, np.float32)
    room = 4 * k + 512
    lists = np.empty(room, np.float32), np.empty(room, np.int64)
    state = np.zeros(1, _STATE)
    return Shortlist(kept, measure, members, memory, gauge, widening, best, *lists, state)
