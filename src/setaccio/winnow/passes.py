"""Run the kernels over any number of rows, in chunks and threads."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from setaccio.compute.ahead import ahead
from setaccio.compute.threads import run, spans, thread_count
from setaccio.winnow import loop
from setaccio.winnow.arrays import BIAS, COMMON, LANES, OBSERVED, Model, Targets
from setaccio.winnow.calibration import calibrate
from setaccio.winnow.matrices import dense_ones, refuse_values
from setaccio.winnow.rows import DenseRows, Rows, make_rows, padded
from setaccio.winnow.rules import GRID, Rule
from setaccio.winnow.scaling import DenseBatch, SparseBatch, count_unscaled, prepare
from setaccio.winnow.table import Table
from setaccio.winnow.weighing import weigh

Scorer = Callable[[Rows], np.ndarray]
Finish = Callable[[np.ndarray], np.ndarray]

_BATCH = 1 << 17  # scaled values at a time: they stay in a core's cache
_IN_FLIGHT = 3  # batches that `ahead` may hold, with the one being made
_TASK = 1 << 22  # values that a thread takes at a time
_SCORES = 1 << 20  # scores held at a time
_WORTH_A_THREAD = 1 << 18  # values times blocks
_MANY_BLOCKS = 8  # with fewer, passing a batch to another core's cache costs more than it saves
_FEW_CLASSES = 32  # with more, a matrix product scores dense rows sooner


def _threads(work: int, n_jobs: int | None) -> int:
    return thread_count(n_jobs) if work > _WORTH_A_THREAD else 1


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
    targets, done = targets._replace(weights=weights), 0
    dense = rows.dense and len(rows.columns) == table.n_features
    if dense:
        model = model._replace(weights=_by_class(table))

    def teach(batch: tuple[Rows | DenseRows, int, int]) -> None:
        nonlocal done
        scaled, count, n_values = batch
        own, scores = targets.take(slice(done, done + count)), np.empty((blocks, count, LANES))
        threads = _threads(n_values * (blocks - 1), n_jobs)
        run(partial(loop.learn, rule, model, scaled, own, scores, rate), range(blocks), threads)
        if calibrates:
            calibrate(model, own, scores, rule.slope, multilabel)
        done += count

    # With few classes, dense rows take as long to scale as to learn: each gets a core.
    size = len(rows.first) * len(rows.columns) if dense and blocks < _MANY_BLOCKS else 0
    overlaps = size > 4 * _BATCH and _threads(size, n_jobs) > 1
    try:
        batches = _scale(model, rows, dense, _IN_FLIGHT if overlaps else 1)
        list((ahead if overlaps else map)(teach, batches))
    finally:
        if dense:
            lanes = np.minimum(np.arange(blocks * LANES), len(model.lanes)).reshape(blocks, LANES)
            learned = model.weights[lanes, : table.n_features]
            table.model.weights[:, : table.n_features] = learned.transpose(0, 2, 1)


def _by_class(table: Table) -> np.ndarray:
    """The weights as dense rows read them, with the spare class last."""
    blocks, lanes = np.divmod(np.arange(len(table.model.lanes) + 1), LANES)
    weights = np.zeros((len(lanes), padded(table.n_features)), np.float32)
    weights[:, : table.n_features] = table.model.weights[blocks, : table.n_features, lanes]
    return weights


def _scale(
    model: Model, rows: Rows, dense: bool, n_buffers: int
) -> Iterator[tuple[Rows | DenseRows, int, int]]:
    """Batches of scaled rows, each with its count of rows, and of values worth sharing out.

    A batch is overwritten `n_buffers` batches later.
    """
    n_rows, blocks = len(rows.first), len(model.tallies)
    length = int((rows.last - rows.first).sum()) // max(1, n_rows) + 1
    most = max(1, _SCORES // (blocks * LANES))
    if rows.ready and not rows.dense:
        unscaled = count_unscaled(model, rows)
        for part in spans(unscaled, min(most, _TASK // length)):
            yield rows.take(part), part.stop - part.start, (part.stop - part.start) * length
        if unscaled == n_rows:
            return
        rows = rows.take(slice(unscaled, None))
    size = max(1, min(n_rows, most, _BATCH * (1 + blocks // _MANY_BLOCKS) // length))
    room = (size + 2) * length + size * int(model.totals[COMMON])
    buffers = deque(
        DenseBatch.empty(size, len(rows.columns)) if dense else SparseBatch.empty(size, room)
        for _ in range(n_buffers)
    )
    while len(rows.first):
        while not (count := prepare(model, rows, buffers[0], True)):
            buffers[0] = SparseBatch.empty(size, 2 * len(buffers[0].values))
        yield buffers[0].rows(), count, count * length * (blocks >= _MANY_BLOCKS)
        rows = rows.take(slice(count, None))
        buffers.rotate()


def score_rows(
    rule: Rule, table: Table, rows: Rows, classes: slice, finish: Finish, n_jobs: int | None
) -> np.ndarray:
    """The scores of consecutive `rows`, [row, class], each part passed through `finish`."""
    n_rows, blocks = len(rows.first), len(table.model.lanes[classes]) // LANES + 1
    work = (rows.last[-1] - rows.first[0]) * blocks
    threads = _threads(work, n_jobs)
    count = max(threads, work // _TASK, 16 * n_rows * blocks * LANES // _SCORES)
    score = (_dense_scorer if rows.dense else _sparse_scorer)(rule, table, classes)

    def answer(part: slice) -> np.ndarray:
        scores = score(rows.take(part))
        if not np.isfinite(scores).all():  # a bad value always shows in its row's scores
            refuse_values(rows)
        return finish(scores)

    answers = run(answer, spans(n_rows, -(-n_rows // count)), threads)
    return answers[0] if len(answers) == 1 else np.concatenate(answers)


def score_bits(
    rule: Rule, table: Table, X: np.ndarray, classes: slice, finish: Finish, n_jobs: int | None
) -> np.ndarray | None:
    """`score_rows` for a matrix read as bits, a part at a time. None if it holds a bad value."""

    def answer(part: slice) -> np.ndarray | None:
        rows = dense_ones(X[part])
        return rows and score_rows(rule, table, rows, classes, finish, 1)

    parts = spans(len(X), 2 * _BATCH // X.shape[1])
    answers: list[Any] = run(answer, parts, _threads(X.size * len(table.model.tallies), n_jobs))
    return None if any(own is None for own in answers) else np.concatenate(answers)


def _sparse_scorer(rule: Rule, table: Table, classes: slice) -> Scorer:
    model, scaled = table.model, table.model.totals[OBSERVED] > 0
    if scaled:
        model = model._replace(tallies=model.tallies.copy())
        model.tallies[:, BIAS] = table.intercepts()

    def score(rows: Rows) -> np.ndarray:
        if scaled:
            held = slice(rows.first[0], rows.last[-1])
            starts, columns = np.append(rows.first, held.stop) - held.start, rows.columns[held]
            rows = make_rows(starts, columns, rows.values[held] * table.factors(columns))
        by_lane = np.empty((len(rows.first), len(model.tallies) * LANES))
        loop.score(rule, model, rows, by_lane)
        return by_lane.take(model.lanes[classes], axis=1)

    return score


def _dense_scorer(rule: Rule, table: Table, classes: slice) -> Scorer:
    coefficients = table.coefficients(classes)[:, : table.width]
    (count, width), intercepts = coefficients.shape, table.intercepts().ravel()
    blocks, intercepts = -(-count // LANES), intercepts[table.model.lanes[classes]]
    weights, tallies = np.zeros((count, padded(width))), np.zeros((blocks, 6, LANES))
    weights[:, :width], tallies[:, BIAS].flat[:count] = coefficients, intercepts
    model = table.model._replace(weights=weights, tallies=tallies)

    def score(rows: Rows) -> np.ndarray:
        values = rows.values[rows.first[0] : rows.last[-1]].reshape(-1, width)
        if count > _FEW_CLASSES:
            return multiply(values, coefficients, intercepts)
        by_lane = np.empty((len(values), blocks * LANES))
        loop.score(rule, model, DenseRows(values, rows.squares), by_lane)
        return by_lane[:, :count].copy()

    return score


def multiply(X: np.ndarray, coefficients: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
    """Dense rows' scores by one matrix product, rounded as the kernels round them."""
    with np.errstate(all="ignore"):
        scores = coefficients @ X.T
        scores += intercepts[:, np.newaxis]
        scores += GRID
        scores -= GRID
    return scores.T
