"""The training loop and the scoring loop, for any rule."""

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.jit import kernel
from setaccio.winnow.arrays import LANES, MISTAKES, Batch, Model, Rows, Targets
from setaccio.winnow.rules import Rule

_SIGNS = 2 * np.eye(LANES)


@kernel
def learn(
    rule: Rule, model: Model, batch: Batch, targets: Targets, count: int, rate: float, block: int
) -> None:
    """Teach one block of classes the first `count` rows of `batch`, in order.

    Blocks share nothing that is written, so threads may take one each.
    """
    mistakes = v.load(model.tallies[block], MISTAKES * LANES, LANES)
    for row in range(count):
        columns = batch.columns[batch.starts[row] : batch.starts[row + 1]]
        values = batch.values[batch.starts[row] : batch.starts[row + 1]]
        truth = v.splat(-1.0, LANES)
        for lane in targets.lanes[targets.first[row] : targets.last[row]]:
            if lane // LANES == block:
                truth += v.load(_SIGNS, lane % LANES * LANES, LANES)

        score = rule.score(model, block, columns, values)
        v.store(batch.scores[block], row * LANES, score)
        mistakes += v.convert((score > 0) != (truth > 0), np.float64)
        steps = rule.steps(model, block, score, truth, rate * batch.weights[row])
        if v.bits(steps != 0):
            rule.update(model, block, columns, values, batch.squares[row], steps)
    v.store(model.tallies[block], MISTAKES * LANES, mistakes)


@kernel
def score(rule: Rule, model: Model, rows: Rows, scores: np.ndarray) -> None:
    """Write `scores`, [row, lane], for rows whose values are already scaled."""
    for block in range(len(model.weights)):
        for row in range(len(rows.first)):
            columns, values = rows.row(row)
            v.store(scores[row], block * LANES, rule.score(model, block, columns, values))


@kernel
def nudge(rule: Rule, model: Model, batch: Batch, steps: np.ndarray) -> None:
    """Update the weights of the first row of `batch` by the given step for each lane."""
    columns, values = batch.columns[: batch.starts[1]], batch.values[: batch.starts[1]]
    for block in range(len(model.weights)):
        own = v.load(steps, block * LANES, LANES)
        if v.bits(own != 0):
            rule.update(model, block, columns, values, batch.squares[0], own)
