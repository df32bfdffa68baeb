"""Read one dict, scan the rows, and count the votes, in a single call.

Each is bound to a `State`. In their other arguments an empty array is an absent one.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.dicts import UNKNOWN, read_numbers
from setaccio.compute.jit import inline, locking_kernel, subroutine
from setaccio.compute.stash import fetch
from setaccio.neighbors.votes import average_one, cast_one, elect_one
from setaccio.search import TIE
from setaccio.search.dense_pairs import DensePair, Weighted

MOST_VOTERS = 512
SCREEN = 8  # columns


class Reader(NamedTuple):
    """What turns a dict into `row`. The other arrays are scratch for `read_numbers`."""

    places: int  # the id of the dict from each key to its column
    lacking: float  # the value of a key that a dict lacks
    row: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    keys: np.ndarray
    busy: np.ndarray  # a value's __float__ may let another thread in

    @staticmethod
    def of(places: dict[Any, int], width: int, lacking: float) -> "Reader":
        scratch = np.empty(width, np.uint32), np.empty(width), np.empty(width + 2, np.intp)
        return Reader(id(places), lacking, np.empty(width), *scratch, np.zeros(1, bool))


class Ballots(NamedTuple):
    """Scratch for one query's voters, nearest first. The GIL guards it."""

    distances: np.ndarray
    rows: np.ndarray
    counts: np.ndarray  # all 1
    votes: np.ndarray
    weights: np.ndarray
    labels: np.ndarray
    values: np.ndarray
    tally: np.ndarray

    @staticmethod
    def of(n_classes: int) -> "Ballots":
        distances, votes, weights, values = np.empty((4, MOST_VOTERS))
        rows, counts = np.ones((2, MOST_VOTERS), np.int64)
        labels, tally = np.empty(MOST_VOTERS, np.int32), np.zeros((2, n_classes))
        return Ballots(distances, rows, counts, votes, weights, labels, values, tally)


class State(NamedTuple):
    reader: Reader
    ballots: Ballots
    formula: Any
    zero: float  # a smaller distance counts as 0
    screened: bool  # the distance is Minkowski's, which no one column's gap exceeds


class Poll(NamedTuple):
    """What may change from one query to the next. `rows` are float64."""

    rows: np.ndarray
    targets: np.ndarray
    sample_weights: np.ndarray
    weights: np.ndarray  # of the columns
    offset: np.ndarray
    k: int
    power: int


@subroutine
def _read(reader: Reader, example: int) -> bool:
    if reader.busy[0]:
        return False
    reader.busy[0] = True
    count = read_numbers(example, reader.places, reader.columns, reader.values, reader.keys)
    reader.busy[0] = False
    row, sound = reader.row, count >= 0
    row[:] = reader.lacking
    for item in range(count):
        if reader.columns[item] == UNKNOWN:
            return False
        row[reader.columns[item]] = reader.values[item]
    for column in range(len(row)):
        sound &= math.isfinite(row[column])
    return sound


@locking_kernel
def read(kind: Any, address: int, example: int) -> bool:
    """Fill a `Reader`'s row from the dict `example`, if it has only known keys and numbers."""
    return _read(fetch(kind, address), example)


@inline
def _scan(state: State, poll: Poll) -> int:
    """List the k nearest rows and their ties. Returns their number, or 0 if they are too many.

    The newest rows come first, for in a stream they tend to be the nearest.
    """
    query, distances, found = state.reader.row, state.ballots.distances, state.ballots.rows
    count, limit, width = 0, np.inf, min(len(query), SCREEN)
    head, factors = v.load_first(query, 0, width, SCREEN), v.splat(1.0, SCREEN)
    if poll.weights.size:
        factors = v.load_first(poll.weights, 0, width, SCREEN)
    for row in range(len(poll.rows) - 1, -1, -1):
        if state.screened:
            gaps = v.absolute(v.load_first(poll.rows[row], 0, width, SCREEN) - head) * factors
            if v.bits(gaps > limit * (1 + 1e-12)):
                continue
        new = state.formula.between(
            DensePair(query, poll.rows[row], Weighted(poll.weights, poll.offset))
        )
        new = 0.0 if new < state.zero else new
        if new <= limit:
            if count == MOST_VOTERS:
                return 0
            at = count
            while at > 0 and distances[at - 1] > new:
                distances[at], found[at] = distances[at - 1], found[at - 1]
                at -= 1
            distances[at], found[at] = new, row
            count += 1
            if count >= poll.k:
                limit = distances[poll.k - 1] * (1 + TIE)
                while distances[count - 1] > limit:
                    count -= 1
    return count


@subroutine
def _cast(state: State, poll: Poll, example: int) -> int:
    """Write the voters' distances, rows, votes and weights. Returns their number; 0 to decline."""
    ballots = state.ballots
    count = _scan(state, poll) if _read(state.reader, example) else 0
    if not count or ballots.distances[count - 1] == np.inf:
        return 0
    for at in range(count):
        weighed = poll.sample_weights.size > 0
        ballots.weights[at] = poll.sample_weights[ballots.rows[at]] if weighed else 1.0
    cast_one(ballots.distances[:count], ballots.counts, poll.k, poll.power, ballots.votes)
    return count


@locking_kernel
def elect(
    kind: Any, address: int, example: int, poll: Poll, class_weights: np.ndarray, proba: np.ndarray
) -> int:
    """The winner's code, or -1 to decline. Writes the shares into `proba`, which is all 0."""
    state = fetch(kind, address)
    count = _cast(state, poll, example)
    if not count:
        return -1
    distances, rows, _, votes, weights, labels, _, tally = state.ballots
    for at in range(count):
        labels[at] = poll.targets[rows[at], 0]
        weights[at] *= class_weights[labels[at]] if class_weights.size else 1.0
    return elect_one(distances[:count], votes, labels[:count], weights, tally, proba)


@locking_kernel
def average(kind: Any, address: int, example: int, poll: Poll) -> float:
    """The mean of the voters' targets, or NaN to decline."""
    state = fetch(kind, address)
    count = _cast(state, poll, example)
    if not count:
        return np.nan
    ballots = state.ballots
    for at in range(count):
        ballots.values[at] = poll.targets[ballots.rows[at], 0]
    return average_one(ballots.votes[:count], ballots.weights, ballots.values)
