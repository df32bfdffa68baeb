"""Learning shown a step at a time, as on a blackboard."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from setaccio.learner import Explanation, printable
from setaccio.winnow import named
from setaccio.winnow.answers import Predictor
from setaccio.winnow.online import Lesson
from setaccio.winnow.rows import Rows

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
    model: Predictor,
    lesson: Lesson,
    passes: Iterable[tuple[int, Any]],
    feature_names: Sequence[Any] | None,
    demotion: str,
) -> Iterator[Step]:
    (examples, targets), table, shown = lesson, model.table_, model._shown()
    threshold, names = getattr(model, "threshold_", 0.0), model._column_names(feature_names)
    numbers = np.arange(len(targets.first))
    for number, row in ((n, row) for n, order in passes for row in numbers[order].tolist()):
        part = slice(row, row + 1)
        if isinstance(examples, Rows):
            rows = examples.take(part)
        else:
            named.admit(table, examples[row], model.max_features)
            rows, names = model._rows(examples[part]), list(table.names)
        columns = np.arange(table.n_features)
        if table.n_features > _BLACKBOARD:
            columns, values = rows.row(0)
            columns = columns[(values != 0) & (columns < table.n_features)]
        scores, before = model._score_rows(rows), table.model.weights[:, columns]
        model._learn(lesson, part, number)
        after = table.model.weights[:, columns]

        truth = np.isin(table.model.lanes, targets.lanes[targets.first[row] : targets.last[row]])
        changed = table.by_class(before != after).any(axis=1)
        actions = np.where(changed, np.where(truth, "promote", demotion), "keep")
        features = [names[column] for column in columns.tolist()]
        updates = zip(
            model.classes_[shown].tolist(),
            (scores[0] + threshold).tolist(),
            actions[shown].tolist(),
            (
                dict(zip(features, weights, strict=True))
                for weights in (table.by_class(after, shown) * table.factors(columns)).tolist()
            ),
            strict=True,
        )
        label = truth.astype(int).tolist() if model.multilabel_ else model.classes_[truth].item()
        prediction = model._labels(scores).tolist()[0]
        yield Step(prediction, number + 1, row, label, threshold, list(map(Update._make, updates)))
