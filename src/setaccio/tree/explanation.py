"""A query's path as a rule, found by growing its tree one node at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from setaccio.features import TableEncoder
from setaccio.learner import Explanation, printable
from setaccio.learner.store import Store
from setaccio.tree.columns import GAP
from setaccio.tree.forest import Shoot, advance, tried
from setaccio.tree.gain import EVERY_VALUE, THRESHOLD
from setaccio.tree.growth import threshold
from setaccio.tree.state import UNDECIDED, Training

MOST_CANDIDATES = 100
MOST_IDS = 100


class Candidate(NamedTuple):
    """A column's best test at a node. `value` is its threshold or category, if it has one."""

    column: str
    value: Any
    gain: float
    """The information gain, in bits."""
    score: float
    """What the criterion makes of it. The highest that the query has a value for is taken."""


class Step(NamedTuple):
    """One test that a query passed: `column` `relation` `value`."""

    column: str
    relation: str
    value: Any
    counts: dict[Any, int]
    """The stored rows in each class, before the test."""
    candidates: tuple[Candidate, ...]
    """The best `MOST_CANDIDATES` tests here, best first."""

    def __str__(self) -> str:
        return f"{printable(self.column)} {self.relation} {_show(self.value)}"


@dataclass(frozen=True)
class PathExplanation(Explanation):
    """The tests that a row passed, and the class `counts` and first `ids` of the rows left.

    A row whose category no stored row at that node has gets that node's answer.
    """

    steps: tuple[Step, ...]
    counts: dict[Any, int]
    ids: list[Any]
    trees_agreeing: int
    n_trees: int

    def __str__(self) -> str:
        tests = " and ".join(map(str, self.steps))
        rule = f"{f'if {tests} then' if tests else 'always'} {printable(self.prediction)}"
        notes = [_show_counts(self.counts)]
        if self.counts.get(self.prediction, 0) < max(self.counts.values()):
            notes.append("too few to outweigh the larger nodes above")
        if self.n_trees > 1:
            notes.append(f"{self.trees_agreeing} of {self.n_trees} trees agree")
        return f"{rule} ({'; '.join(notes)})"

    def gains(self) -> str:
        """The rule, after each node's rows and each candidate's gain."""
        lines = []
        for step in self.steps:
            lines.append(f"rows ({_show_counts(step.counts)})")
            for column, value, gain, score in step.candidates:
                at = "" if value is None else f" at {_show(value)}"
                scored = "" if score == gain else f", score {score:.3f}"
                lines.append(f"  {printable(column)}{at}: gain {gain:.3f}{scored}")
            lines.append(f"  so test: {step}")
        return "\n".join([*lines, str(self)])


def _show(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else printable(value)


def _show_counts(counts: dict[Any, int]) -> str:
    return ", ".join(f"{printable(label)}: {count}" for label, count in counts.items())


class Vocabulary:
    """The user's own names for columns, values, classes and rows."""

    def __init__(
        self,
        encoder: TableEncoder | None,
        classes: list[Any],
        store: Store,
        names: Sequence[str] | None,
    ) -> None:
        self.names = encoder.names if names is None and encoder else names
        self.encoder, self.classes, self.store = encoder, classes, store
        self.words = [sorted(words) for words in encoder.categories] if encoder else []

    def name(self, column: int) -> str:
        return f"x{column}" if self.names is None else str(self.names[column])

    def value(self, training: Training, column: int, low: int, high: int) -> Any:
        """The category of rank `low`, or the threshold between two ranks."""
        levels = training.ranks.levels[training.ranks.first_levels[column] :]
        kind = self.encoder.kinds[column] if self.encoder else "number"
        if low == GAP:
            return None
        if kind == "nominal":
            return self.words[column][int(levels[low])]
        value = threshold(levels[low], levels[high])
        if kind == "boolean":
            return None
        return self.encoder.decode(column, value) if self.encoder else value


Path = tuple[tuple[Step, ...], dict[Any, int], list[Any]]


def trace(training: Training, root: Shoot, vocabulary: Vocabulary) -> list[Path]:
    """The steps, last counts and last ids of each of a tree's queries."""
    paths: list[Path] = []
    last_path = np.empty(len(root.tree.order), np.intp)
    waiting: list[tuple[Shoot, tuple[Step, ...], Any]] = [(root, (), None)]
    while waiting:
        shoot, steps, above = waiting.pop()
        node = shoot.node
        children, space = advance(training, shoot, 1)
        if node["column"] == UNDECIDED:
            pairs = zip(vocabulary.classes, space.counts[0].tolist(), strict=True)
            counts = {label: count for label, count in pairs if count}
            above = counts, _candidates(training, tried(space), vocabulary)
            last_path[root.tree.order[node["queries_from"] : node["queries_to"]]] = len(paths)
            ids = vocabulary.store.ids_of(np.sort(shoot.rows)[:MOST_IDS].astype(np.intp))
            paths.append((steps, counts, ids.tolist()))
        for child in children:
            passed = steps
            if node["column"] != UNDECIDED == child.node["column"]:
                passed += (Step(*_test(training, node, child.node, vocabulary), *above),)
            waiting.append((child, passed, above))
    return [paths[place] for place in last_path]


def _candidates(
    training: Training, tests: np.ndarray, vocabulary: Vocabulary
) -> tuple[Candidate, ...]:
    best = tests[np.argsort(-tests["score"], kind="stable")[:MOST_CANDIDATES]]
    return tuple(
        Candidate(
            vocabulary.name(column),
            None
            if training.forms[column] == EVERY_VALUE
            else vocabulary.value(training, column, low, high),
            gain,
            score,
        )
        for column, low, high, _, gain, score in best.tolist()
    )


def _test(
    training: Training, node: Any, child: Any, vocabulary: Vocabulary
) -> tuple[str, str, Any]:
    column, first_side = int(node["column"]), bool(child["low"] == node["low"])
    name, value = (
        vocabulary.name(column),
        vocabulary.value(training, column, node["low"], node["high"]),
    )
    if node["low"] == GAP:
        return name, "is", "present"
    if value is None:
        return name, "=", not first_side
    relations = "≤>" if training.forms[column] == THRESHOLD else "=≠"
    return name, relations[not first_side], value
