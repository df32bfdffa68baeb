"""``learn_one`` and ``predict_one`` in one compiled call each, straight from the dict."""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.dicts import bind, read_numbers
from setaccio.compute.jit import inline, locking_kernel
from setaccio.winnow.arrays import (
    CENTRE,
    COMMON,
    FACTOR,
    LANES,
    OBSERVED,
    Batch,
    Model,
    Rows,
    Targets,
)
from setaccio.winnow.calibration import calibrate
from setaccio.winnow.loop import learn
from setaccio.winnow.matrices import LARGEST
from setaccio.winnow.rules import Rule
from setaccio.winnow.scaling import factor, prepare

UNREADABLE, NEW_FEATURES = -1, -2
"""Why a call did nothing."""

_ROOM = 1 << 16  # longer dicts take the way of batches


class _Scratch(NamedTuple):
    rows: Rows
    cursor: np.ndarray
    binary: bool


class Shortcut:
    """Kernels bound to a table's present arrays. The GIL guards their scratch.

    ``learn(id(x), lane, weight)`` returns 0, and ``answer(id(x), scores)`` writes each class's
    score and returns the best class's number. Either may return a reason below 0 instead.
    """

    def __init__(
        self, rule: Rule, model: Model, names: dict[Any, int], classes: np.ndarray, binary: bool
    ) -> None:
        self.rule, self.labels, self.names = rule, classes.tolist(), names
        self.lanes = dict(zip(self.labels, model.lanes.tolist(), strict=True))
        self.scores = np.empty(len(classes))
        ends = np.zeros(1, np.int64), np.ones(1, np.int64)
        rows = Rows(ends[0], ends[1].copy(), np.empty(_ROOM, np.uint32), np.empty(_ROOM), False)
        fixed = rule, model, _Scratch(rows, np.empty(3, np.intp), binary), id(names)
        one = (
            Batch.empty(1, 2 * _ROOM, len(model.weights)),
            Targets(*ends, np.zeros(1, "u4"), np.ones(1)),
        )
        self.learn = bind(_learn_one, fixed + one, (0, 0, 1.0))
        self.answer = bind(
            _answer_one, (*fixed, np.empty(len(model.weights) * LANES)), (0, self.scores)
        )


@inline
def _read(model: Model, scratch: _Scratch, names: int, example: int) -> tuple[int, bool]:
    """Fill the scratch row. Returns its length, and whether any feature is unknown."""
    columns, values, blank = scratch.rows.columns, scratch.rows.values, len(model.scales) - 1
    count = read_numbers(example, names, columns, values, scratch.cursor)
    if count < 0 or count + model.totals[COMMON] > len(values):
        return UNREADABLE, False
    kept, unknown = 0, False
    for place in range(count):
        column, value = columns[place], values[place]
        if not (0 if scratch.binary else -LARGEST) <= value <= LARGEST:
            return UNREADABLE, False
        unknown |= column >= blank
        columns[kept], values[kept] = min(column, blank), 1.0 if scratch.binary else value
        kept += value != 0
    return kept, unknown


@locking_kernel
def _learn_one(
    rule: Rule,
    model: Model,
    scratch: _Scratch,
    names: int,
    batch: Batch,
    targets: Targets,
    example: int,
    lane: int,
    weight: float,
) -> int:
    count, unknown = _read(model, scratch, names, example)
    if count < 0 or unknown:
        return NEW_FEATURES if unknown else UNREADABLE
    scratch.rows.last[0], targets.lanes[0], targets.weights[0] = count, lane, weight
    learned = prepare(model, scratch.rows, targets, batch, np.bool_(True))
    for block in range(len(model.weights)):
        learn(rule, model, batch, targets, learned, 1.0, block)
    calibrate(model, batch, targets, learned, rule.slope, np.bool_(False))
    return 0


@locking_kernel
def _answer_one(
    rule: Rule,
    model: Model,
    scratch: _Scratch,
    names: int,
    by_lane: np.ndarray,
    example: int,
    scores: np.ndarray,
) -> int:
    count, _ = _read(model, scratch, names, example)
    if count < 0:
        return UNREADABLE
    columns, values = scratch.rows.columns, scratch.rows.values
    if model.totals[OBSERVED]:
        for place in range(count):
            values[place] *= factor(model.scales[columns[place]])
        for column in model.common[: np.int64(model.totals[COMMON])]:
            scale = model.scales[column]
            columns[count], values[count] = column, -scale[CENTRE] * scale[FACTOR]
            count += 1
    for block in range(len(model.weights)):
        v.store(by_lane, block * LANES, rule.score(model, block, columns[:count], values[:count]))
    best = 0
    for place in range(len(scores)):
        scores[place] = by_lane[model.lanes[place]]
        if scores[place] > scores[best]:
            best = place
    if len(scores) == 2:
        scores[0], best = -scores[1], np.int64(scores[1] > 0)
    return best
