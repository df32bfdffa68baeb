"""The features and weights behind an answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from setaccio.learner import Explanation, printable
from setaccio.winnow.loop import scaled_rows, score_rows
from setaccio.winnow.matrices import Matrix
from setaccio.winnow.named import Named
from setaccio.winnow.rows import Rows
from setaccio.winnow.table import Table

if TYPE_CHECKING:
    from setaccio.winnow.base import Winnow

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
    model: "Winnow", source: Matrix | Named, names: Sequence[Any]
) -> list[WinnowExplanation]:
    """`names` has one for each of the table's features."""
    table, is_named = model.table_, isinstance(source, Named)
    given = model._rows(source, slice(0, len(source.examples) if is_named else source.shape[0]))
    rows = model._within_table(source, given)
    scores = score_rows(model._rule(), table, rows)
    winners = model._decide(source, scores)
    owners, places = _to_explain(model, scores, winners)

    slots = table.model.slots[places]
    counts, columns, *fields = _terms(table, given.take(owners), rows.take(owners), slots)
    names = [*model._names(), *source.new] if is_named else names
    features = [names[column] if column < len(names) else column for column in columns.tolist()]
    fields = [field.tolist() for field in fields]
    # `tuple.__new__` is thrice as quick as `Term`.
    terms = map(tuple.__new__, repeat(Term), zip(features, *fields, strict=True))

    biases = table.model.tallies.bias[slots] - getattr(model, "threshold_", 0.0)
    heads = (own.tolist() for own in (model.classes_[places], scores[owners, places], biases))
    explained = [WinnowExplanation(label, []) for label in model._labels(winners).tolist()]
    for owner, count, *head in zip(owners.tolist(), counts.tolist(), *heads, strict=True):
        explained[owner].sums.append(Sum._make([*head, list(islice(terms, count))]))
    return explained


def _to_explain(model: "Winnow", scores: np.ndarray, winners: np.ndarray) -> tuple[Any, Any]:
    """The row, and the place in ``classes_``, of each sum that decides an answer."""
    rows = np.arange(len(scores))
    if model.multilabel_:
        return np.nonzero(winners | (np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]))
    # Of two classes the second decides. Only in Balanced Winnow is the first its mirror.
    return rows, np.ones_like(rows) if model._binary and model._shown().start else winners


def _terms(table: Table, given: Rows, rows: Rows, slots: np.ndarray) -> list[np.ndarray]:
    """The count of each row's terms for the class in its slot; and their fields, in order.

    `rows` is `given` within the table. A feature is known by its column in `given`.
    """
    scaled = scaled_rows(table, rows)
    lengths = scaled.last - scaled.first
    owners = np.arange(len(slots)).repeat(lengths)
    places = np.arange(len(owners)) - (lengths.cumsum() - lengths)[owners]

    def entries(of: Rows) -> tuple[np.ndarray, np.ndarray]:
        at = of.first[owners] + places
        held = of.columns.take(places if of.dense else at, mode="clip")
        return held, of.values.take(at, mode="clip")

    columns, meets = entries(scaled)
    is_own = places < (given.last - given.first)[owners]  # the rest are common columns it lacks
    features, values = entries(given) if is_own.any() else (columns, meets)
    features, values = np.where(is_own, features, columns), np.where(is_own, values, 0.0)
    blocks, lanes = np.divmod(slots, len(table.model.lanes))
    weights = table.model.weights[blocks[owners], columns, lanes[owners]].astype(np.float64)
    parts = weights * meets
    if table.is_scaled:
        weights *= table.scales.factor[columns]
    # One sort: by row, then by rank of size.
    ranks = np.empty(len(parts), np.int64)
    ranks[np.argsort(-np.abs(parts), kind="stable")] = np.arange(len(parts))
    order = np.argsort(owners * len(parts) + ranks)
    order = order[((values != 0) | (meets != 0))[order]]
    counts = np.bincount(owners[order], minlength=len(slots))
    return [counts, *(field[order] for field in (features, values, weights, parts))]
