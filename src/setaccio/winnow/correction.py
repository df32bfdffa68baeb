"""The least update that puts a row right."""

from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from setaccio.compute.jit import kernel
from setaccio.learner import CorrectionError
from setaccio.winnow import named
from setaccio.winnow.calibration import gain
from setaccio.winnow.loop import scaled_rows, score_rows
from setaccio.winnow.online import Lesson
from setaccio.winnow.rows import Rows
from setaccio.winnow.rules import Textbook
from setaccio.winnow.table import Model, Table

if TYPE_CHECKING:
    from setaccio.winnow.base import Winnow

_LEAD = 0.05  # of the margin: enough that the next ordinary update seldom undoes a correction
_BIAS_VALUE = 0.3  # the bias counts as a feature of this value
_MOST_STEPS = 5000  # for one row
_PATIENCE = 50  # rounds without fewer wrong rows


def correct_rows(model: "Winnow", lesson: Lesson, above: Any) -> None:
    """Put each wrong row right in turn, until a whole round finds none wrong."""
    (rows, targets, capped), table = lesson, model.table_
    n_rows = len(targets.first)
    least = np.broadcast_to(np.asarray(0 if above is None else above, np.float64), n_rows)
    if not ((least >= 0) & (least < 1 - 1e-9)).all():
        raise ValueError("above must be a probability below 1.")
    if capped and model.max_features:
        features = {name: 1 for x in capped.examples for name in x}
        named.admit_within(table, features, model.max_features)
        model._count_features()
        capped = named.read(capped.examples, table.names, binary=model._binary)
        rows = named.within(table, capped, capped.rows)
    truth = np.zeros((n_rows, len(table.model.tallies.bias)), bool)
    truth[np.repeat(np.arange(n_rows), targets.last - targets.first), targets.slots] = True
    truth, fewest, when = truth[:, table.model.slots], n_rows + 1, 0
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
    model: "Winnow", rows: Rows, truth: np.ndarray, least: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By how much each row is right, as a score; and which way each class's score should go."""
    scores = score_rows(model._rule(), model.table_, rows)
    slope = gain(model._rule(), model.table_.model.totals)
    if model.multilabel_:
        if least.any():
            raise ValueError("above needs one label for each row.")
        signs = np.where(truth, 1.0, -1.0)
        leads = scores * signs + 1e-300 * ~truth  # a score of 0 says no
        return leads.min(axis=1), signs * (leads == leads.min(axis=1)[:, None])
    if len(model.classes_) == 1:
        return np.ones(len(scores)), truth
    scores = scores[:, 1:] * [-1, 1] if model._shown().start else scores
    own, others = scores[truth], np.where(truth, -np.inf, scores)
    rivals = others.argmax(axis=1)
    leads = own - others.max(axis=1) + 1e-300 * (truth.argmax(axis=1) < rivals)  # ties go first
    with np.errstate(divide="ignore"):
        odds = np.log(least / (1 - least))
    sure = own - (np.logaddexp.reduce(slope * others, axis=1) + odds) / slope
    directions = truth - (np.arange(truth.shape[1]) == rivals[:, np.newaxis]).astype(float)
    if model._binary:  # only those that are mistaken by their own rule, if any is
        mistaken = directions * ((scores > 0) != truth)
        directions = np.where(mistaken.any(axis=1, keepdims=True), mistaken, directions)
    return np.minimum(leads, sure) / 2, directions


def _mend(model: "Winnow", row: Rows, truth: np.ndarray, least: np.ndarray, focus: bool) -> bool:
    """Update until `row` is right, and say whether it is. A textbook rule repeats its own step."""
    table = model.table_
    steps = np.zeros(len(table.model.tallies.bias))
    for _ in range(_MOST_STEPS):
        (lead,), (direction,) = _leads(model, row, truth, least)
        if lead > (0 if model._binary else _LEAD / 2) or not np.isfinite(lead):
            return bool(lead > 0)
        steps[table.model.slots] = direction
        if model._binary:
            _repeat_mistake(model._rule(), table.model, row, steps)
        else:
            _shift(table, scaled_rows(table, row), steps * (_LEAD - lead), focus)
    return False


@kernel
def _repeat_mistake(rule: Textbook, model: Model, rows: Rows, steps: np.ndarray) -> None:
    """Promote the slots whose step is 1 on the first of `rows`, and demote those with -1."""
    for number in range(len(model.weights)):
        block = model.block(number)
        truth = block.read(steps[number * len(model.lanes) :])
        rule.learn(block, rows.row(0), 0.0 - truth, truth, 1.0)


def _shift(table: Table, rows: Rows, changes: np.ndarray, focus: bool) -> None:
    """Change a scaled row's scores by exactly `changes`, by slot, and other rows' by little.

    A multiplying update would fall on weights that are large already, which many rows share. This
    one adds, and with `focus` spares the bias and falls on a sparse row's largest values: under
    tf-idf, its rarest words.
    """
    row, weights = rows.row(0), table.model.weights
    columns, values = row.columns, row.values.astype(np.float64)
    peak = np.abs(values).max(initial=0)
    shares, bias = values.copy(), 0.0 if focus and peak else _BIAS_VALUE
    if focus and peak and 4 * np.count_nonzero(values) < table.n_features:
        rare = ~table.scales.is_common[columns] if table.is_scaled else slice(None)
        shares[rare] *= (values[rare] / peak) ** 4
    shares *= columns < table.n_features
    changes = changes / (shares @ values + bias * bias)
    weights[:, columns] += changes.reshape(len(weights), 1, -1) * shares[:, np.newaxis]
    table.model.tallies.bias[:] += changes * bias * bias
