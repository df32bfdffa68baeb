"""``learn_one`` and ``predict_one`` in one compiled call each, straight from the dict."""

import math
from inspect import unwrap
from typing import Any, NamedTuple

import numpy as np

from setaccio.compute.dicts import UNKNOWN, number_keys, size_of
from setaccio.compute.jit import inline, locking_kernel
from setaccio.compute.stash import bind, fetch
from setaccio.winnow.calibration import calibrate, decide, gain
from setaccio.winnow.loop import learn, score, weigh
from setaccio.winnow.matrices import LARGEST
from setaccio.winnow.named import read_dict
from setaccio.winnow.rows import Rows, Targets
from setaccio.winnow.rules import Rule, Textbook
from setaccio.winnow.scaling import RUN, Scaler, learn_scales
from setaccio.winnow.table import Model, Table

UNREADABLE = -1
"""What a kernel returns, having done nothing, for an example that must take the long way."""

_ROOM = 1 << 14  # the features of one dict, with the common ones that it lacks

# Called as kernels, these would spend longer on passing their arrays than on one row.
_weigh, _learn_scales, _learn, _calibrate, _score, _decide = (
    inline(unwrap(step)) for step in (weigh, learn_scales, learn, calibrate, score, decide)
)


class _State(NamedTuple):
    rule: Rule
    model: Model
    binary: bool
    names: int  # the id of the dict that numbers features
    limit: int  # how many it may come to hold
    numbered: bool  # whether all of them are the numbers of a matrix's columns
    # The rest is scratch.
    keys: np.ndarray
    scaler: Scaler
    targets: Targets
    by_block: np.ndarray  # [block, 1, lane]
    winner: np.ndarray


class Shortcut:
    """Kernels bound to a table's present arrays. The GIL guards their scratch.

    ``learn(id(x), slot, weight)`` returns how many features there are now.
    ``answer(id(x), scores, gain)`` writes `scores` as `decide` does, and returns the winner.
    """

    def __init__(self, rule: Rule, table: Table, cap: int | None, classes: np.ndarray) -> None:
        model, ends = table.model, np.arange(2)
        self.rule, self.labels, self._names = rule, classes.tolist(), table.names
        self.slots = dict(zip(self.labels, model.slots.tolist(), strict=True))
        self.scores, self._totals = np.empty((1, len(classes))), model.totals
        (first, last), columns = np.zeros((2, 1), np.int64), np.empty(_ROOM, np.uint32)
        rows = Rows(first, last, columns, np.empty(_ROOM), np.empty(1, np.float32), False, False)
        state = _State(
            rule,
            model,
            isinstance(rule, Textbook),
            id(table.names),
            min(table.room, cap or table.room),
            table.is_numbered,
            np.empty(_ROOM + 2, np.intp),
            Scaler.of(rows, table.scales, model.totals, 1, _ROOM, dense=False),
            Targets(ends[:1], ends[1:], np.zeros(1, np.uint32), np.ones(1)),
            np.empty((len(model.weights), 1, len(model.lanes))),
            np.empty(1, np.intp),
        )
        variant = state.binary, model.lanes
        self.learn = bind(_learn_one, state, variant, 0, 0, 1.0)
        self.answer = bind(_answer_one, state, variant, 0, self.scores, 0.0)

    def chances(self, x: Any) -> dict[Any, float]:
        """Each class's probability. Empty for an example that must take the long way."""
        scores = np.empty(self.scores.shape)  # each thread has its own
        if self.answer(id(x), scores, gain(self.rule, self._totals)) < 0:
            return {}
        odds = [*map(math.exp, scores.tolist()[0])]
        total = sum(odds)
        return {label: own / total for label, own in zip(self.labels, odds, strict=True)}


@inline
def _read(state: _State, example: int) -> int:
    """Read and check the dict into the scratch row, and return its length."""
    rows = state.scaler.rows
    count = read_dict(example, state.names, state.binary, rows.columns, rows.values, state.keys)
    if state.numbered and count > 0 and rows.columns[0] == UNKNOWN:  # perhaps a name, to refuse
        return UNREADABLE
    rows.last[0] = count if count + state.model.totals.common <= _ROOM else UNREADABLE
    return rows.last[0]


@locking_kernel
def _learn_one(kind: Any, address: int, example: int, slot: int, weight: float) -> int:
    state = fetch(kind, address)
    rule, model, scaler, targets = state.rule, state.model, state.scaler, state.targets
    length = _read(state, example)
    if length < 0 or not (weight == 1 or (0 < weight <= LARGEST and not state.binary)):
        return UNREADABLE
    columns, new = scaler.rows.columns[:length], 0
    for place in range(len(columns)):
        new += columns[place] == UNKNOWN
    count = size_of(state.names) + new
    if new and not (count <= state.limit and number_keys(state.names, columns, state.keys, 0)):
        return UNREADABLE
    targets.slots[0], targets.weights[0] = slot, weight
    _weigh(model, targets, targets.weights)
    _learn_scales(scaler)
    for block in range(len(model.weights)):
        _learn(rule, model, scaler.scaled, targets, state.by_block[block], 1.0, block)
    _calibrate(model, targets, state.by_block, rule.slope, np.bool_(False))
    return count


@locking_kernel
def _answer_one(kind: Any, address: int, example: int, scores: Any, gain: float) -> int:
    state = fetch(kind, address)
    length, columns = _read(state, example), state.scaler.rows.columns
    if length < 0:
        return UNREADABLE
    for place in range(length):
        columns[place] = min(columns[place], state.model.weights.shape[1] - RUN)
    state.scaler.write(state.scaler.rows.row(0), 0)
    _score(state.rule, state.model, state.scaler.scaled, state.by_block, scores)
    _decide(scores, state.winner, gain)
    return state.winner[0]
