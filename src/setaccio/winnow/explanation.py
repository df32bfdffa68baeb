"""The features and weights behind an answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from setaccio.learner import Explanation, printable
from setaccio.winnow.answers import Predictor
from setaccio.winnow.arrays import BIAS, CENTRE, LANES
from setaccio.winnow.rows import Rows

_PRINTED = 10


class Term(NamedTuple):
    feature: Any
    value: float
    weight: float
    contribution: float
    """The weight times the value; for a centred column, times the value less the column's mean."""


class Sum(NamedTuple):
    """A class's score: the contributions of its terms, plus the bias or less the threshold."""

    label: Any
    score: float
    bias: float
    terms: list[Term]


@dataclass(frozen=True)
class WinnowExplanation(Explanation):
    """The sum of each class that was predicted, or of the nearest if none was."""

    sums: list[Sum]

    @property
    def terms(self) -> list[Term]:
        """The terms of the first sum, the weightiest first."""
        return self.sums[0].terms

    def __str__(self) -> str:
        lines = (
            [] if isinstance(self.prediction, list) else [f"Predicted {printable(self.prediction)}"]
        )
        for label, score, bias, terms in self.sums:
            lines.append(f"{printable(label)} scores {score:+.3g}, starting from {bias:+.3g}:")
            lines += [
                f"{term.contribution:+9.3g}  {printable(term.feature)} = {term.value:.4g}"
                for term in terms[:_PRINTED]
            ]
            if rest := terms[_PRINTED:]:
                lines.append(f"{sum(t.contribution for t in rest):+9.3g}  {len(rest)} more")
        return "\n".join(lines)


def explain_rows(
    model: Predictor, X: Any, feature_names: Sequence[Any] | None
) -> list[WinnowExplanation]:
    model._require_fitted()
    table, examples = model.table_, model._read(X, learning=False)[0]
    rows = model._rows(examples)
    scores, names = model._score_rows(rows), model._column_names(feature_names)
    predictions, labels = model._labels(scores).tolist(), model.classes_.tolist()
    biases = table.tally(BIAS) - getattr(model, "threshold_", 0.0)
    common, explained = table.origin()[0], []
    for row, prediction in enumerate(predictions):
        columns, values = rows.row(row)
        columns, values = columns[values != 0], values[values != 0]
        if isinstance(examples, Rows):
            features = [names[c] if c < len(names) else c for c in columns.tolist()]
        else:
            features = [name for name, value in examples[row].items() if value]
        if len(common) and len(absent := np.setdiff1d(common, columns, assume_unique=True)):
            features += [names[column] for column in absent.tolist()]
            columns, values = np.append(columns, absent), np.append(values, [0.0] * len(absent))
        factors, centred = table.factors(columns), values - table.model.scales[columns, CENTRE]

        sums = []
        for place, score in _to_explain(model, scores[row]):
            block, lane = divmod(int(table.model.lanes[place]), LANES)
            weights = table.model.weights[block, columns, lane] * factors
            parts = weights * centred
            order = np.argsort(-np.abs(parts), kind="stable")
            fields = (array[order].tolist() for array in (values, weights, parts))
            terms = zip(map(features.__getitem__, order.tolist()), *fields, strict=True)
            made = list(map(tuple.__new__, repeat(Term), terms))  # thrice as quick as Term(...)
            sums.append(Sum(labels[place], score, float(biases[place]), made))
        explained.append(WinnowExplanation(prediction, sums))
    return explained


def _to_explain(model: Predictor, scores: np.ndarray) -> list[tuple[int, float]]:
    """The places in ``classes_`` whose sums decide a row, and their scores."""
    if model._shown().start:  # Balanced Winnow's two classes mirror each other
        mirrored = not model._binary and scores[0] <= 0
        return [(0, -scores.item(0))] if mirrored else [(1, scores.item(0))]
    places = np.flatnonzero(scores > 0).tolist() if model.multilabel_ else []
    return [(place, scores.item(place)) for place in places or [int(scores.argmax())]]
