"""The features and weights behind an answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from setaccio.learner import Explanation
from setaccio.printing import printable
from setaccio.winnow.loop import scaled_rows, score_rows
from setaccio.winnow.matrices import rows_to_score
from setaccio.winnow.named import Named, Source, within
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


class Terms(Sequence[Term]):
    """A list of terms, each made when it is read: most readers want only the first few."""

    __slots__ = "_features", "_numbers", "_places"

    def __init__(self, features: list[Any], numbers: np.ndarray, places: range) -> None:
        self._features, self._numbers, self._places = features, numbers, places

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, key: Any) -> Any:
        places = self._places[key]
        if isinstance(places, int):
            return Term(self._features[places], *self._numbers[:, places].tolist())
        own = slice(places.start, None if places.stop < 0 else places.stop, places.step)
        fields = zip(self._features[own], *self._numbers[:, own].tolist(), strict=True)
        return list(map(tuple.__new__, repeat(Term), fields)) if places else []  # quicker than Term

    def __iter__(self) -> Iterator[Term]:
        return iter(self[:])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self[:] == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)  # without the terms of the other rows

    def __repr__(self) -> str:
        return repr(self[:])


class Sum(NamedTuple):
    """A class's score: the contributions of its terms, plus the bias or less the threshold."""

    label: Any
    score: float
    bias: float
    terms: Terms


@dataclass(frozen=True)
class WinnowExplanation(Explanation):
    """The sum of each class that was predicted, or of the nearest if none was."""

    sums: list[Sum]

    @property
    def terms(self) -> Terms:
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


def explain_rows(model: "Winnow", source: Source, names: Sequence[Any]) -> list[WinnowExplanation]:
    """`names` has one for each of the table's features."""
    table, whole = model.table_, slice(0, source.shape[0])
    if isinstance(source, Named):
        given, names = source.rows, [*table.names, *source.new]
    else:
        given = rows_to_score(source, whole, binary=model._binary, distinct=True)
    rows = within(table, source, given)
    scores = score_rows(model._rule(), table, rows)
    winners = model._decide(source, scores)
    owners, places = _to_explain(model, scores, winners)

    slots = table.model.slots[places]
    starts, columns, numbers = _terms(table, given.take(owners), rows.take(owners), slots)
    features = columns.tolist()
    if not isinstance(names, range):
        features = [names[column] if column < len(names) else column for column in features]
    terms = (Terms(features, numbers, range(*ends)) for ends in pairwise(starts.tolist()))

    biases = table.model.tallies.bias[slots] - getattr(model, "threshold_", 0.0)
    heads = (own.tolist() for own in (model.classes_[places], scores[owners, places], biases))
    explained = [WinnowExplanation(label, []) for label in model._labels(winners).tolist()]
    for owner, own in zip(owners.tolist(), map(Sum, *heads, terms), strict=True):
        explained[owner].sums.append(own)
    return explained


def _to_explain(model: "Winnow", scores: np.ndarray, winners: np.ndarray) -> tuple[Any, ...]:
    """The row, and the place in ``classes_``, of each sum that decides an answer."""
    rows = np.arange(len(scores))
    if model.multilabel_:
        return np.nonzero(winners | (np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]))
    # Of two classes the second decides. Only in Balanced Winnow is the first its mirror.
    return rows, np.ones_like(rows) if model._binary and model._shown().start else winners


def _terms(table: Table, given: Rows, rows: Rows, slots: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each row's terms for the class in its slot, in order, as CSR with three numbers a term.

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
    sizes = np.abs(parts).clip(max=1e38).astype(np.float32).view(np.int32)  # which sort alike
    order = np.argsort((owners << 32) - sizes, kind="stable")
    order = order[((values != 0) | (meets != 0))[order]]
    starts = owners[order].searchsorted(np.arange(len(slots) + 1))
    return starts, features[order], np.array([values, weights, parts]).take(order, axis=1)
