"""The training loop and the scoring loop, for any rule, in batches and threads."""

import math
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from setaccio.compute import tiles
from setaccio.compute import vector as v
from setaccio.compute.jit import kernel
from setaccio.compute.threads import run, spans, thread_count
from setaccio.winnow.calibration import calibrate, score_of
from setaccio.winnow.rows import Rows, Targets
from setaccio.winnow.rules import Rule
from setaccio.winnow.scaling import Learning, Scaler, count_unscaled, learn_scales, write_all
from setaccio.winnow.table import Model, Table

BALANCED = -1.0
"""The class weight that stands for ``class_weight="balanced"``."""

_BATCH = 1 << 18  # scaled values at a time
_TASK = 1 << 22  # values that a thread takes at a time
_SCORES = 1 << 20  # scores held at a time
_WORTH_A_THREAD = 1 << 18  # values times blocks
_ROW_COST = 16  # what a row costs besides its values, in values
_LANES = np.arange(8)


@kernel
def learn(
    rule: Rule,
    model: Model,
    rows: Rows | Learning,
    targets: Targets,
    scores: Any,
    rate: float,
    number: int,
) -> None:
    """Teach the block `number` a row for each of `targets`, in order.

    Writes what each row scored before it was learned to `scores`, [row, lane]. Blocks share
    nothing that is written, so threads may take one each.
    """
    block, first = model.block(number), number * len(model.lanes)
    slots, mistakes = block.read(_LANES) + first, block.read(model.tallies.mistakes[first:])
    for place in range(len(targets.first)):
        row, truth = rows.row(place), v.splat(-1.0, tiles.width(block.lanes))
        for slot in targets.slots[targets.first[place] : targets.last[place]]:
            truth = v.where(slots == slot, 1.0, truth)

        score = rule.score(block, row)
        rule.learn(block, row, score, truth, rate * targets.weights[place])

        mistakes += v.convert((score > 0) != (truth > 0), np.float64)
        v.store(scores, place * len(block.lanes), score)
    block.write(model.tallies.mistakes[first:], mistakes)


@kernel
def score(rule: Rule, model: Model, rows: Rows, by_block: Any, scores: Any) -> None:
    """Write `scores`, [row, class], by way of `by_block`, [block, row, lane]."""
    for number in range(len(by_block)):
        block, own = model.block(number), by_block[number]
        for place in range(len(scores)):
            v.store(own, place * len(model.lanes), rule.score(block, rows.row(place)))
    for column in range(len(model.slots)):
        for place in range(len(scores)):
            scores[place, column] = score_of(model, by_block, place, model.slots[column])


@kernel
def weigh(model: Model, targets: Targets, weights: np.ndarray) -> None:
    """Write each row's sample weight over the mean so far, times the mean weight of its classes."""
    totals, class_weight, class_total = model.totals, *model.tallies[3:5]
    n_rows, total, n_classes = totals.rows, totals.weight, totals.classes
    for row in range(len(weights)):
        first, last, weight = targets.first[row], targets.last[row], targets.weights[row]
        n_rows, total, own = n_rows + 1, total + weight, 1.0 if first == last else 0.0
        share = 1.0 if last - first < 2 else 1 / (last - first)
        for place in range(np.uint64(first), np.uint64(last)):
            slot = targets.slots[place]
            n_classes += class_total[slot] == 0
            class_total[slot] += weight * share
            if class_weight[slot] == BALANCED:
                own += total / (n_classes * class_total[slot])
            else:
                own += class_weight[slot]
        weights[row] = weight * n_rows * own * share / total
    totals.rows, totals.weight, totals.classes = n_rows, total, n_classes


def learn_rows(
    rule: Rule,
    table: Table,
    rows: Rows,
    targets: Targets,
    *,
    rate: float,
    calibrates: bool,
    multilabel: bool,
    n_jobs: int | None,
) -> None:
    """Learn each row once, in order."""
    model, blocks = table.model, len(table.model.weights)
    weights = np.empty_like(targets.weights)
    weigh(model, targets, weights)
    length = int((rows.last - rows.first).sum()) // len(weights) + _ROW_COST + _common(table)
    threads = threads_for(len(weights) * length * (blocks - 1), n_jobs)
    for batch, own in _batches(table, rows, Targets(*targets[:3], weights), length):
        scores = np.empty((blocks, len(own.first), len(model.lanes)))
        if threads > 1:
            _take_turns(rule, model, batch, own, scores, rate, threads)
        else:
            for block in range(blocks):
                learn(rule, model, batch, own, scores[block], rate, block)
        if calibrates:
            calibrate(model, own, scores, rule.slope, multilabel)


def _take_turns(
    rule: Rule, model: Model, rows: Rows, targets: Targets, scores: Any, rate: float, threads: int
) -> None:
    """`learn` for every block. Each goes in parts, so that three keep two threads busy."""
    parts = spans(len(targets.first), math.ceil(len(targets.first) / threads))
    queues = [(threading.Lock(), iter(parts)) for _ in scores]

    def next_part(block: int) -> None:
        lock, queue = queues[block]
        with lock:
            part = next(queue)
            own = rows.take(part), targets.take(part), scores[block, part]
            learn(rule, model, *own, rate, block)

    run(next_part, [*range(len(scores))] * len(parts), threads)


def _batches(
    table: Table, rows: Rows, targets: Targets, length: int
) -> Iterator[tuple[Any, Targets]]:
    """Scaled rows, which cost about `length` values each, with their targets."""
    model, count = table.model, len(rows.first)
    size = max(1, min(_SCORES // len(model.tallies.bias), _TASK // length))
    done = count_unscaled(model.totals, rows) if rows.in_scale else 0
    for part in spans(done, size):
        yield rows.take(part), targets.take(part)
    while done < count:
        part = slice(done, done + size)
        if len(model.weights) == 1:  # each row is used once, straight from the nearest cache
            batch: Any = Learning(_scaler(table, rows.take(part), keeps=False))
        else:
            scaler = _scaler(table, rows.take(slice(done, done + min(size, 1 + _BATCH // length))))
            part = slice(done, done + learn_scales(scaler))
            batch = scaler.result()
        yield batch, targets.take(part)
        done = part.stop


def _scaler(table: Table, rows: Rows, *, keeps: bool = True) -> Scaler:
    """With room for all of `rows`, or unless it `keeps` them, for one at a time."""
    dense = rows.dense and len(rows.columns) == table.n_features
    count, room = 1, table.n_features + (rows.last - rows.first).max()
    if keeps:
        count = len(rows.first)
        room = (rows.last - rows.first).sum() + count * (0 if dense else _common(table))
    return Scaler.of(rows, table.scales, table.model.totals, count, room, dense)


def scaled_rows(table: Table, rows: Rows) -> Rows:
    """`rows` as the weights meet them. Nothing is learned."""
    if not table.is_scaled:
        return rows
    scaler = _scaler(table, rows)
    write_all(scaler)
    return scaler.result()


def score_rows(rule: Rule, table: Table, rows: Rows, folded: Model | None = None) -> np.ndarray:
    """Each row's score for each class. With the table's `folded` model, rows need no scaling."""
    model, rows = (folded, rows) if folded else (table.model, scaled_rows(table, rows))
    scores = np.empty((len(rows.first), len(model.slots)))
    score(rule, model, rows, np.empty((len(model.weights), len(scores), len(model.lanes))), scores)
    return scores


def _common(table: Table) -> int:
    """The values that scaling may add to a sparse row."""
    return int(table.model.totals["common"])


def threads_for(work: int, n_jobs: int | None) -> int:
    return thread_count(n_jobs) if work > _WORTH_A_THREAD else 1


def parts_to_score(table: Table, count: int, size: int, n_jobs: int | None) -> tuple[Any, int]:
    """Slices of `count` rows that hold `size` values in all, and the threads to score them."""
    work = (size + count * _ROW_COST) * len(table.model.weights)
    scaled, scores = size + count * _common(table), count * len(table.model.slots)
    threads = threads_for(work, n_jobs)
    parts = max(1, work // _TASK, scaled // (2 * _BATCH), 8 * scores // _SCORES)
    return spans(count, math.ceil(count / (threads * math.ceil(parts / threads)))), threads
