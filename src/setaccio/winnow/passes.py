"""Run the kernels over any number of rows, in chunks and threads."""

from functools import partial

import numpy as np

from setaccio.compute.threads import run, spans, thread_count
from setaccio.winnow import loop
from setaccio.winnow.arrays import COMMON, LANES, OBSERVED, Batch, Model, Rows, Targets, take
from setaccio.winnow.calibration import calibrate
from setaccio.winnow.matrices import make_rows
from setaccio.winnow.rules import GRID, Rule
from setaccio.winnow.scaling import prepare
from setaccio.winnow.table import Table

_CHUNK = 1 << 18  # values, and also scores
_WORTH_A_THREAD = 1 << 18  # values times blocks


def _threads(model: Model, n_values: int, n_jobs: int | None) -> int:
    return thread_count(n_jobs) if n_values * len(model.weights) > _WORTH_A_THREAD else 1


def learn_rows(
    rule: Rule,
    model: Model,
    rows: Rows,
    targets: Targets,
    *,
    rate: float,
    calibrates: bool,
    multilabel: bool,
    n_jobs: int | None,
) -> None:
    """Learn each row once, in order."""
    blocks, n_rows, n_values = len(model.weights), len(rows.first), (rows.last - rows.first).sum()
    threads = _threads(model, n_values, n_jobs)
    room = min(_CHUNK, 2 * n_values + n_rows * int(model.totals[COMMON] + 1))
    batch = Batch.empty(min(n_rows, _CHUNK // blocks), room, blocks)
    while len(rows.first):
        count = prepare(model, rows, targets, batch, True)
        if not count:
            batch = Batch.empty(len(batch.squares), 2 * len(batch.values), blocks)
            continue
        run(partial(loop.learn, rule, model, batch, targets, count, rate), range(blocks), threads)
        if calibrates:
            calibrate(model, batch, targets, count, rule.slope, multilabel)
        rows, targets = take(rows, slice(count, None)), take(targets, slice(count, None))


def score_rows(
    rule: Rule, table: Table, rows: Rows, lanes: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """The scores of consecutive `rows` for the classes in `lanes`."""
    model, n_rows, n_values = table.model, len(rows.first), rows.last[-1] - rows.first[0]
    scores, blocks = np.empty((n_rows, len(lanes))), len(model.weights)
    threads = _threads(model, n_values, n_jobs)
    parts = max(threads, (n_values // 16 + n_rows * LANES) * blocks // _CHUNK)
    scaled = model.totals[OBSERVED] > 0

    def score(part: slice) -> None:
        own, by_lane = take(rows, part), np.empty((part.stop - part.start, blocks * LANES))
        loop.score(rule, model, _times_factors(table, own) if scaled else own, by_lane)
        by_lane.take(lanes, axis=1, out=scores[part], mode="clip")

    run(score, spans(n_rows, -(-n_rows // parts)), threads)
    if scaled:
        common, values = table.origin()
        scores += values @ model.weights[lanes // LANES, common[:, np.newaxis], lanes % LANES]
        snap(scores)
    return scores


def _times_factors(table: Table, rows: Rows) -> Rows:
    starts = np.append(rows.first, rows.last[-1])
    values = rows.values[starts[0] : starts[-1]]
    if rows.dense:
        columns, values = rows.columns, values.reshape(len(rows.first), -1)
    else:
        columns = rows.columns[starts[0] : starts[-1]]
    values = (values * table.factors(columns)).ravel()
    return make_rows(starts - starts[0], columns, values, dense=rows.dense)


def snap(scores: np.ndarray) -> np.ndarray:
    """Round scores in place, as the kernels do."""
    scores += GRID
    scores -= GRID
    return scores


def multiply(X: np.ndarray, coefficients: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """``X @ coefficients.T`` in float64, without a float64 copy of `X`."""
    scores, weights = np.empty((len(X), len(coefficients))), np.ascontiguousarray(coefficients.T)

    def score(part: slice) -> None:
        with np.errstate(all="ignore"):
            np.dot(X[part].astype(np.float64, copy=False), weights, out=scores[part])

    threads = thread_count(n_jobs) if X.size > _WORTH_A_THREAD else 1
    run(score, spans(len(X), max(32, _CHUNK // 4 // X.shape[1])), threads)
    return scores
