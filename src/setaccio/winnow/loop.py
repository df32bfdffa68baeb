"""The training loop and the scoring loop, for any rule and any kind of row."""

from typing import Any

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.jit import kernel
from setaccio.winnow.arrays import LANES, MISTAKES, Model, Targets
from setaccio.winnow.rows import DenseRows, Rows
from setaccio.winnow.rules import Rule

_SIGNS = 2 * np.eye(LANES)


@kernel
def learn(
    rule: Rule,
    model: Model,
    rows: Rows | DenseRows,
    targets: Targets,
    scores: np.ndarray,
    rate: float,
    block: int,
) -> None:
    """Teach one block of classes a scaled row for each of `targets`, in order.

    Writes what each row scored before it was learned to `scores`, [block, row, lane]. Blocks share
    nothing that is written, so threads may take one each.
    """
    mistakes = v.load(model.tallies[block], MISTAKES * LANES, LANES)
    for number in range(len(targets.first)):
        row: Any = rows.row(number)
        truth = v.splat(-1.0, LANES)
        for lane in targets.lanes[targets.first[number] : targets.last[number]]:
            truth += v.load(_SIGNS, lane % LANES * LANES, LANES) * np.float64(
                lane // LANES == block
            )

        score = rule.score(model, block, row)
        if number + 1 < len(targets.first):  # memory is idle while the steps are worked out
            rows.prefetch(number + 1, model.weights, block)
        v.store(scores[block], number * LANES, score)
        mistakes += v.convert((score > 0) != (truth > 0), np.float64)
        steps = rule.steps(model, block, score, truth, rate * targets.weights[number])
        if v.bits(steps != 0):
            rule.update(model, block, row, rows.squares[number], steps)
    v.store(model.tallies[block], MISTAKES * LANES, mistakes)


@kernel
def score(rule: Rule, model: Model, rows: Rows | DenseRows, scores: np.ndarray) -> None:
    """Write `scores`, [row, lane], for scaled rows."""
    for block in range(len(model.tallies)):
        for number in range(len(scores)):
            row: Any = rows.row(number)
            v.store(scores[number], block * LANES, rule.score(model, block, row))


@kernel
def nudge(rule: Rule, model: Model, rows: Rows, steps: np.ndarray) -> None:
    """Update the weights of the first of `rows` by the given step for each lane."""
    for block in range(len(model.tallies)):
        own = v.load(steps, block * LANES, LANES)
        if v.bits(own != 0):
            rule.update(model, block, rows.row(0), rows.squares[0], own)
