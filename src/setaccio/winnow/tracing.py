"""Learning shown a step at a time, as on a blackboard."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from setaccio.learner import Explanation
from setaccio.printing import printable
from setaccio.winnow.loop import score_rows
from setaccio.winnow.online import Lesson

if TYPE_CHECKING:
    from setaccio.winnow.base import Winnow

_BLACKBOARD = 32  # with more features than this, a step lists only its row's own


class Update(NamedTuple):
    """What one row did to one class."""

    label: Any
    sum: float
    action: str
    """"promote", "demote", "eliminate" or "keep"."""
    weights: dict[Any, float]
    """By feature, after the action."""


@dataclass(frozen=True)
class Step(Explanation):
    """One row learned. With two classes, only ``classes_[1]`` has an update."""

    pass_number: int
    row: int
    label: Any
    threshold: float
    updates: list[Update]

    def __str__(self) -> str:
        label, prediction = printable(self.label), printable(self.prediction)
        place = f"pass {self.pass_number}, example {self.row + 1}"
        lines = [f"{place}: label {label}, predicted {prediction}"]
        for update in self.updates:
            relation = ">" if update.sum > self.threshold else "<="
            lines.append(
                f"  {printable(update.label)}: sum {update.sum:g} {relation} {self.threshold:g}, "
                f"{update.action}; weights "
                + " ".join(f"{printable(name)}={w:g}" for name, w in update.weights.items())
            )
        return "\n".join(lines)


def trace_rows(
    model: "Winnow",
    lesson: Lesson,
    passes: Iterable[tuple[int, np.ndarray | None]],
    feature_names: Sequence[Any] | None,
) -> Iterator[Step]:
    names, every = model._feature_names(feature_names), range(len(lesson.targets.first))
    for number, order in passes:
        for row in every if order is None else order.tolist():
            yield _step(model, lesson, number, row, names)


def _step(model: "Winnow", lesson: Lesson, number: int, row: int, names: Sequence[Any]) -> Step:
    table, shown = model.table_, model._shown()
    ((rows, targets),) = model._runs(lesson, np.array([row]))
    names = list(table.names) if lesson.capped or len(names) < table.n_features else names
    columns = np.arange(table.n_features)
    if table.n_features > _BLACKBOARD:
        columns = rows.row(0).columns[rows.row(0).values != 0]
    scores, before = score_rows(model._rule(), table, rows), table.model.weights[:, columns]
    model._learn_run(rows, targets, number)

    changed = table.by_class(before != table.model.weights[:, columns]).any(axis=1)
    slots = targets.slots[targets.first[0] : targets.last[0]]
    truth = (table.model.slots[:, np.newaxis] == slots).any(axis=1)
    actions = np.where(changed, np.where(truth, "promote", model._demotion), "keep")
    features, threshold = [names[c] for c in columns.tolist()], getattr(model, "threshold_", 0.0)
    updates = zip(
        model.classes_[shown].tolist(),
        (scores[0, shown] + threshold).tolist(),
        actions[shown].tolist(),
        (
            dict(zip(features, own, strict=True))
            for own in table.coefficients(shown, columns).tolist()
        ),
        strict=True,
    )
    label = truth.astype(int).tolist() if model.multilabel_ else model.classes_[truth].item()
    (prediction,) = model._labels(model._decide(None, scores)).tolist()
    return Step(prediction, number + 1, row, label, threshold, list(map(Update._make, updates)))
