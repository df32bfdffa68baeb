"""``learn_one`` and ``predict_one`` in one compiled call each, straight from the dict."""

from inspect import unwrap
from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.dicts import number_keys, read_numbers
from setaccio.compute.jit import inline, locking_kernel
from setaccio.compute.stash import bind, fetch
from setaccio.winnow.arrays import COMMON, LANES, OBSERVED, Model, Targets
from setaccio.winnow.calibration import calibrate
from setaccio.winnow.loop import learn
from setaccio.winnow.matrices import LARGEST
from setaccio.winnow.rows import Rows, SparseRow, make_rows
from setaccio.winnow.rules import Rule, Textbook
from setaccio.winnow.scaling import SparseBatch, factor, prepare, write_origin
from setaccio.winnow.weighing import weigh

UNREADABLE = -1
"""What a kernel returns, having done nothing, for an example that must take the long way."""

_ROOM = 1 << 14  # the features of one dict

# Called as kernels, these would spend longer on passing their arrays than on one row.
_weigh, _prepare, _learn, _calibrate = (
    inline(unwrap(step)) for step in (weigh, prepare, learn, calibrate)
)


class _State(NamedTuple):
    rule: Rule
    model: Model
    binary: bool
    names: int  # the id of the dict that numbers features
    limit: int  # how many it may come to hold
    keys: np.ndarray
    row: SparseRow  # as read
    rows: Rows  # over the same arrays
    targets: Targets
    batch: SparseBatch
    scaled: Rows  # over the same arrays
    by_lane: np.ndarray


class Shortcut:
    """Kernels bound to a model's present arrays. The GIL guards their scratch.

    ``learn(id(x), lane, weight)`` returns how many features there are now, or 0 if none was new.
    ``answer(id(x), scores)`` writes each class's score, and returns the best class's place.
    """

    def __init__(
        self, rule: Rule, model: Model, names: dict[Any, int], limit: int, classes: np.ndarray
    ) -> None:
        self.rule, self.labels, self._names = rule, classes.tolist(), names
        self.lanes = dict(zip(self.labels, model.lanes.tolist(), strict=True))
        self.scores = np.empty(len(classes))
        row = SparseRow(np.empty(_ROOM, np.uint32), np.empty(_ROOM))
        batch, ends = SparseBatch.empty(1, 2 * _ROOM), np.arange(2)
        state = _State(
            rule,
            model,
            isinstance(rule, Textbook),
            id(names),
            limit,
            np.empty(_ROOM + 2, np.intp),
            row,
            make_rows([0, 0], *row),
            Targets(ends[:1], ends[1:], np.zeros(1, np.uint32), np.ones(1)),
            batch,
            batch.rows(),
            np.empty((len(model.weights), 1, LANES)),
        )
        self.learn = bind(_learn_one, state, state.binary, 0, 0, 1.0)
        self.answer = bind(_answer_one, state, state.binary, 0, self.scores)


@inline
def _read(state: _State, example: int) -> int:
    """Read and check the dict into the scratch row, and return its length."""
    columns, values = state.row
    count = read_numbers(example, state.names, columns, values, state.keys)
    sound = count + state.model.totals[COMMON] <= len(values)
    for place in range(count):
        sound &= (0 if state.binary else -LARGEST) <= values[place] <= LARGEST
    return count if sound else UNREADABLE


@inline
def _compact(state: _State, count: int) -> int:
    """Drop zeros, and give unknown features the weights that are never learned."""
    (columns, values), blank, kept = state.row, len(state.model.scales) - 1, 0
    for place in range(count):
        value = values[place]
        columns[kept], values[kept] = min(columns[place], blank), 1.0 if state.binary else value
        kept += value != 0
    return kept


@locking_kernel
def _learn_one(kind: Any, address: int, example: int, lane: int, weight: float) -> int:
    state = fetch(kind, address)
    model, targets, count = state.model, state.targets, _read(state, example)
    if count < 0 or not (weight == 1 or (0 < weight <= LARGEST and not state.binary)):
        return UNREADABLE
    grown = number_keys(state.names, state.row.columns[:count], state.keys, state.limit)
    if grown < 0:
        return UNREADABLE
    state.rows.last[0], targets.lanes[0], targets.weights[0] = _compact(state, count), lane, weight
    _weigh(model, targets, targets.weights)
    _prepare(model, state.rows, state.batch, np.bool_(True))
    for block in range(len(model.weights)):
        _learn(state.rule, model, state.scaled, targets, state.by_lane, 1.0, block)
    _calibrate(model, targets, state.by_lane, state.rule.slope, np.bool_(False))
    return grown


@locking_kernel
def _answer_one(kind: Any, address: int, example: int, scores: np.ndarray) -> int:
    state = fetch(kind, address)
    model, (columns, values) = state.model, state.row
    count = _read(state, example)
    if count < 0:
        return UNREADABLE
    count = _compact(state, count)
    if model.totals[OBSERVED]:
        for place in range(count):
            values[place] *= factor(model.scales[columns[place]])
        count += int(write_origin(model, columns[count:], values[count:]))
    row = SparseRow(columns[:count], values[:count])
    for block in range(len(model.weights)):
        v.store(state.by_lane, block * LANES, state.rule.score(model, block, row))
    best = 0
    for place, lane in enumerate(model.lanes):
        scores[place] = state.by_lane[lane // LANES, 0, lane % LANES]
        best = place if scores[place] > scores[best] else best
    if len(scores) == 2:
        scores[0], best = -scores[1], int(scores[1] > 0)
    return best
