"""A query's path as a rule, in the user's own names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from setaccio.compute.jit import kernel
from setaccio.features import TableEncoder
from setaccio.learner import Explanation
from setaccio.learner.store import Store
from setaccio.printing import printable
from setaccio.tree.lines import Lines
from setaccio.tree.ranks import GAP
from setaccio.tree.sapling import Sapling
from setaccio.tree.state import EVERY_VALUE, NONE, ROW_BITS, TEST, THRESHOLD, Training, Tree

MOST_CANDIDATES = 100
MOST_IDS = 100
_MOST_NOTES = 20_000  # nodes whose descriptions a tree keeps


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
    counts: tuple[tuple[Any, int], ...]
    """Each class and its number of stored rows, before the test."""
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
        tests = " and ".join(map(str, _needed(self.steps)))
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
            lines.append(f"rows ({_show_counts(dict(step.counts))})")
            for column, value, gain, score in step.candidates:
                at = "" if value is None else f" at {_show(value)}"
                scored = "" if score == gain else f", score {score:.3f}"
                lines.append(f"  {printable(column)}{at}: gain {gain:.3f}{scored}")
            lines.append(f"  so test: {step}")
        return "\n".join([*lines, str(self)])


def _needed(steps: Sequence[Step]) -> list[Step]:
    """The steps that no later one implies, as x > 2 does x > 1."""
    needed: list[Step] = []
    for step in reversed(steps):
        later = {other.relation for other in needed if other.column == step.column}
        if not later & {"≠": {"="}, "is": set("≤>=≠")}.get(step.relation, {step.relation}):
            needed.append(step)
    return needed[::-1]


def _show(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else printable(value)


def _show_counts(counts: dict[Any, int]) -> str:
    return ", ".join(f"{printable(label)}: {count}" for label, count in counts.items())


class Path(NamedTuple):
    """The way to a node, and its rows."""

    steps: tuple[Step, ...]
    counts: tuple[tuple[Any, int], ...]
    members: slice


class Narrator:
    """Describes nodes by the user's own names for columns, values, classes and rows."""

    def __init__(
        self,
        training: Training,
        encoder: TableEncoder | None,
        classes: list[Any],
        store: Store,
        names: Sequence[str] | None,
    ) -> None:
        self._training, self._encoder, self._classes, self._store = (
            training,
            encoder,
            classes,
            store,
        )
        self._given_names = None if names is None else list(names)
        known = (
            encoder.names if names is None and encoder else list(map(str, self._given_names or ()))
        )
        self._name: Callable[[int], str] = known.__getitem__ if known else "x{}".format

    def paths(self, sapling: Sapling, queries: Lines) -> list[tuple[Path, list[Any]]]:
        """Each query's path in a thorough tree, and the first ids at its end."""
        paths: list[Any] = [None] * (len(queries.starts) - 1)
        for asked, ends in sapling.ends(queries, 1):
            notes = sapling.notes
            if notes.get("names") != self._given_names or len(notes) > _MOST_NOTES:
                notes.clear()
            notes["names"] = self._given_names
            for query, end in zip(asked.tolist(), ends.tolist(), strict=True):
                if ("end", end) not in notes:
                    path = self._path(sapling.tree, end, notes)
                    notes["end", end] = path, self._ids(sapling.tree.members[path.members])
                paths[query] = notes["end", end]
        return paths

    def _path(self, tree: Tree, end: int, notes: dict[Any, Any]) -> Path:
        """Describe each node from the last that is in `notes` down to `end`."""
        below = []
        while end != NONE and end not in notes:
            below.append(end)
            end = int(tree.nodes[end]["parent"])
        path = notes.get(end)
        for number in reversed(below):
            test, _, parent, via, start, stop, *_ = tree.nodes[number].item()
            halfway = test != NONE and tree.tests[test]["drawn"] == 0
            if path is None or not (halfway or start == stop):
                steps = () if path is None else self._steps(tree, number, parent, via, path, notes)
                path = Path(steps, self._counts(tree.counts[number]), slice(start, stop))
            notes[number] = path
        assert path is not None
        return path

    def _counts(self, counts: np.ndarray) -> tuple[tuple[Any, int], ...]:
        return tuple(pair for pair in zip(self._classes, counts.tolist(), strict=True) if pair[1])

    def _ids(self, members: np.ndarray) -> list[Any]:
        rows = (members & (1 << ROW_BITS) - 1).astype(np.intp)
        if len(rows) > MOST_IDS:
            rows = np.partition(rows, MOST_IDS)[:MOST_IDS]
        rows.sort()
        return self._store.ids_of(rows).tolist()

    def _steps(
        self, tree: Tree, number: int, parent: int, via: int, above: Path, notes: dict[Any, Any]
    ) -> tuple[Step, ...]:
        """The steps `above`, and that from `parent` by the test `via`."""
        column, child, _, most, low, _, _, drawn, _, _ = tree.tests[via].item()
        while drawn == 0:  # one of the halvings of a test with a branch for every value
            _, _, parent, via, *_ = tree.nodes[parent].item()
            drawn = int(tree.tests[via]["drawn"])
        if (parent, drawn) not in notes:
            notes[parent, drawn] = self._candidates(tree, parent, drawn)
        value, passed = self._value(column, low, most), number == child
        if low == GAP:
            relation, value = "is", "present"
        elif value is None:
            relation, value = "=", not passed
        else:
            relation = ("≤>" if self._training.forms[column] == THRESHOLD else "=≠")[not passed]
        step = Step(self._name(column), relation, value, above.counts, notes[parent, drawn])
        return *above.steps, step

    def _candidates(self, tree: Tree, node: int, drawn: int) -> tuple[Candidate, ...]:
        """The best tests among the first `drawn` columns of a node."""
        best = np.empty(drawn, TEST)
        best = best[: _list_tests(tree, node, drawn, best)]
        order = (-best["score"]).argsort(kind="stable")[:MOST_CANDIDATES]
        columns, lows = best["column"].take(order), best["low"].take(order)
        values, gains, scores = (
            best[name].take(order).tolist() for name in ("most", "gain", "score")
        )
        for place in (self._worded.take(columns) | (lows == GAP)).nonzero()[0].tolist():
            whole = self._training.forms[columns[place]] == EVERY_VALUE
            low = GAP if whole else lows[place]
            values[place] = self._value(columns[place], low, values[place])
        fields = map(self._name, columns.tolist()), values, gains, scores
        return tuple(map(tuple.__new__, repeat(Candidate), zip(*fields, strict=True)))

    @cached_property
    def _worded(self) -> np.ndarray:
        """Whether each column's values are shown as more than numbers."""
        kinds = self._encoder.kinds if self._encoder else ["number"] * len(self._training.forms)
        return np.array([kind != "number" for kind in kinds])

    def _value(self, column: int, low: int, value: float) -> Any:
        """A test's threshold or category. None for a boolean, or a test of presence."""
        kind = self._encoder.kinds[column] if self._encoder else "number"
        if low == GAP or kind == "boolean":
            return None
        return (
            value if kind == "number" or not self._encoder else self._encoder.decode(column, value)
        )


@kernel
def _list_tests(tree: Tree, node: int, drawn: int, out: np.ndarray) -> int:
    test, count = tree.nodes[node].test, 0
    while test != NONE and tree.tests[test].drawn <= drawn:
        out[count] = tree.tests[test]
        count, test = count + 1, tree.tests[test].next
    return count
