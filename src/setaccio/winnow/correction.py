"""The least update that puts a row right."""

from itertools import count
from typing import Any

import numpy as np
from scipy.special import logit

from setaccio.learner import CorrectionError
from setaccio.winnow import loop, named
from setaccio.winnow.answers import Predictor
from setaccio.winnow.arrays import BIAS, COMMON, LANES, SLOT
from setaccio.winnow.calibration import gain
from setaccio.winnow.rows import Rows, SparseRow
from setaccio.winnow.scaling import SparseBatch, prepare
from setaccio.winnow.table import Table

_LEAD = 0.05  # of the margin: enough that the next ordinary update seldom undoes a correction
_BIAS_VALUE = 0.3  # the bias counts as a feature of this value
_MOST_STEPS = 5000  # for one row
_PATIENCE = 50  # rounds without fewer wrong rows


def correct_rows(model: Predictor, X: Any, y: Any, above: Any) -> None:
    """Put each wrong row right in turn, until a whole round finds none wrong."""
    examples, targets = model._take_in(X, y)
    n_rows, table = len(targets.first), model.table_
    least = np.broadcast_to(np.asarray(0 if above is None else above, np.float64), n_rows)
    if not ((least >= 0) & (least < 1 - 1e-9)).all():
        raise ValueError("above must be a probability below 1.")
    if not isinstance(examples, Rows):
        named.admit(table, {name: 1 for x in examples for name in x}, model.max_features)
        model._count_features()
    rows, truth = model._rows(examples), np.zeros((n_rows, len(table.model.weights) * LANES), bool)
    truth[np.repeat(np.arange(n_rows), targets.last - targets.first), targets.lanes] = True
    truth, fewest, when = truth[:, table.model.lanes], n_rows + 1, 0
    for round_ in count():
        wrong = np.flatnonzero(_leads(model, rows, truth, least)[0] <= 0).tolist()
        if not wrong:
            break
        if len(wrong) < fewest:
            fewest, when = len(wrong), round_
        for row in wrong:
            one = slice(row, row + 1)
            mended = _mend(model, rows.take(one), truth[one], least[one], round_ < 3)
            if not mended or round_ > when + _PATIENCE:
                raise CorrectionError(
                    f"No update puts row {row} right: it contradicts other rows, or has no "
                    "feature with a weight that can move. The model is unchanged.",
                    row,
                )
    model.n_samples_seen_ += n_rows


def _leads(
    model: Predictor, rows: Rows, truth: np.ndarray, least: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By how much each row is right, as a score; and which way each class's score should go."""
    scores, totals = model._score_rows(rows), model.table_.model.totals
    slope = gain(model._rule(), totals)
    if model.multilabel_:
        if least.any():
            raise ValueError("above needs one label for each row.")
        signs = np.where(truth, 1.0, -1.0)
        leads = scores * signs + 1e-300 * ~truth  # a score of 0 says no
        return leads.min(axis=1), signs * (leads == leads.min(axis=1)[:, None])
    if len(model.classes_) == 1:
        return np.ones(len(scores)), truth
    scores = np.hstack([-scores, scores]) if model._shown().start else scores
    own, others = scores[truth], np.where(truth, -np.inf, scores)
    rivals = others.argmax(axis=1)
    leads = own - others.max(axis=1) + 1e-300 * (truth.argmax(axis=1) < rivals)  # ties go first
    sure = own - (np.logaddexp.reduce(slope * others, axis=1) + logit(least)) / slope
    directions = truth - (np.arange(truth.shape[1]) == rivals[:, np.newaxis]).astype(float)
    if model._binary:  # only those that are mistaken by their own rule, if any is
        mistaken = directions * ((scores > 0) != truth)
        directions = np.where(mistaken.any(axis=1, keepdims=True), mistaken, directions)
    return np.minimum(leads, sure) / 2, directions


def _mend(model: Predictor, row: Rows, truth: np.ndarray, least: np.ndarray, focus: bool) -> bool:
    """Update until `row` is right, and say whether it is. A textbook rule repeats its own step."""
    table, arrays = model.table_, model.table_.model
    batch = SparseBatch.empty(1, 2 * len(row.row(0).values) + int(arrays.totals[COMMON]))
    prepare(arrays, row, batch, False)
    steps = np.zeros((len(arrays.weights), LANES))
    for _ in range(_MOST_STEPS):
        (lead,), (direction,) = _leads(model, row, truth, least)
        if lead > (0 if model._binary else _LEAD / 2) or not np.isfinite(lead):
            return bool(lead > 0)
        steps.ravel()[arrays.lanes] = direction
        if model._binary:
            loop.nudge(model._rule(), arrays, batch.rows(), steps)
        else:
            _shift(table, batch.rows().row(0), steps * (_LEAD - lead), focus)
    return False


def _shift(table: Table, row: SparseRow, changes: np.ndarray, focus: bool) -> None:
    """Change the row's scores by exactly `changes`, [block, lane], and other rows' by little.

    A multiplying update would fall on weights that are large already, which many rows share. This
    one adds, and with `focus` spares the bias and falls on a sparse row's largest values: under
    tf-idf, its rarest words.
    """
    columns, values = row
    peak = np.abs(values).max(initial=0)
    shares, bias = values.copy(), 0.0 if focus and peak else _BIAS_VALUE
    if focus and 4 * len(columns) < table.n_features:
        rare = table.model.scales[columns, SLOT] == 0
        shares[rare] *= (values[rare] / peak) ** 4
    shares *= columns < table.n_features
    changes = changes / (shares @ values + bias * bias)
    table.model.weights[:, columns] += changes[:, np.newaxis] * shares[:, np.newaxis]
    table.model.tallies[:, BIAS] += changes * bias * bias
