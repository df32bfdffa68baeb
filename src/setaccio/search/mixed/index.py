"""Search by a mixed distance."""

import copy

import numpy as np

from setaccio.compute.threads import checkpoint, run, spans, thread_count
from setaccio.search.direct import STEP, THREADED
from setaccio.search.duplicates import find_copies
from setaccio.search.index import Index
from setaccio.search.kept import Goal, Kept
from setaccio.search.metric import Metric
from setaccio.search.mixed.layout import Layout
from setaccio.search.mixed.scan import LANES, Rule, fill, new_batch, scan
from setaccio.search.searcher import Copies, Plan, Positions, Searcher

MIXED = {"gower": (1, "minmax"), "heom": (2, "minmax"), "hvdm": (2, "standard")}
"""Each distance's own `p` and `scale`."""

SCALES = ("minmax", "standard", "robust", "rank")

_TERM_COST = 0.05  # nanoseconds
_MANY_NUMBERS = 400_000
_MANY_PAIRS = 2e7  # from which it pays to look for identical rows


class MixedIndex(Searcher):
    """Exact search of float64 `rows`, in which NaN is a gap and `nominal` columns hold codes.

    `labels` are the class codes that hvdm needs; it leaves out any that are negative. `p`, 1 or 2,
    and `scale`, one of `SCALES`, replace the distance's own. All is learned from `rows`, but for
    the columns' ranges if `extent` gives their lows and highs, as two rows.
    """

    def __init__(
        self,
        rows: np.ndarray,
        nominal: np.ndarray,
        name: str,
        labels: np.ndarray | None = None,
        p: float | None = None,
        scale: str | None = None,
        weights: np.ndarray | None = None,
        extent: np.ndarray | None = None,
    ) -> None:
        if scale not in (None, *SCALES):
            raise ValueError(f"scale must be None or one of {SCALES}, not {scale!r}.")
        self.rows, self.layout = rows, Layout(rows, nominal, scale or MIXED[name][1], extent)
        self._choose(name, labels, p, weights)

    def __len__(self) -> int:
        return len(self.rows)

    def varied(
        self, name: str, labels: np.ndarray | None, p: float | None, weights: np.ndarray | None
    ) -> "MixedIndex":
        """The same rows and scale under another distance, at little cost."""
        twin = copy.copy(self)
        twin._choose(name, labels, p, weights)
        return twin

    def grown(
        self, rows: np.ndarray, nominal: np.ndarray, labels: np.ndarray | None
    ) -> "MixedIndex":
        """The index of `rows`, which begin with this one's. Mostly it reads only the new ones."""
        twin = copy.copy(self)
        twin.rows, twin.layout = rows, self.layout.grown(rows, nominal)
        kin = twin.layout.columns is self.layout.columns
        if (
            kin
            and labels is not None
            and self._counts.shape[1] > labels[len(self) :].max(initial=0)
        ):
            twin._counts = self._counts.copy()
            twin.layout.count_classes(labels, len(self), twin._counts)
            twin._follow()
        else:
            twin._choose(self._name, labels, self._p, self._weights)
        return twin

    def pairwise(self, queries: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """The distance from every query to every row."""
        out, rule = np.empty((len(queries), len(self))), self.rule

        def work(positions: Positions) -> None:
            lines = slice(positions[0], positions[-1] + 1)
            asked = self.layout.split(queries[lines])
            fill(rule, self.layout.cells, asked, new_batch(rule), out[lines])

        run(work, *self._batches(np.arange(len(queries)), 0, n_jobs))
        return out

    def weighted(self, weights: np.ndarray) -> "MixedIndex":
        """The same under other `weights`."""
        twin = copy.copy(self)
        twin._weights = weights
        twin._follow()
        return twin

    def only(self, numbers: np.ndarray) -> "MixedIndex":
        """The same distance, to only the rows of these `numbers`. It cannot grow."""
        twin = copy.copy(self)
        twin.rows, twin.layout = self.rows[numbers], copy.copy(self.layout)
        twin.layout.cells = self.layout.cells.take(numbers)
        twin._follow()
        return twin

    def _choose(
        self, name: str, labels: np.ndarray | None, p: float | None, weights: np.ndarray | None
    ) -> None:
        p, columns = MIXED[name][0] if p is None else p, self.layout.columns
        if p not in (1, 2) or (name == "gower" and p != 1):
            raise ValueError(f"heom and hvdm take p=1 or p=2, and gower p=1, not p={p}.")
        self._name, self._p, self._counts = name, p, np.empty((columns.firsts[-1], 0))
        self._weights = None if weights is None else np.asarray(weights, np.float64)
        if name == "hvdm" and len(columns.nominal):
            if labels is None:
                raise ValueError(
                    "hvdm compares categories by their classes, and there are none. Use heom."
                )
            self._counts = np.zeros((columns.firsts[-1], max(1, labels.max() + 1)))
            self.layout.count_classes(labels, 0, self._counts)
        self._follow()

    def _follow(self) -> None:
        """Make the rule. Many numbers with no gaps are Minkowski's problem, with faster engines."""
        layout, cells = self.layout, self.layout.cells
        squared, averaged = self._p == 2, self._name == "gower"
        profiles = self._counts  # P(class | category); 0 for one that no labelled row has
        if profiles.size:
            profiles = profiles / np.maximum(profiles.sum(axis=1, keepdims=True), 1)
        weights = (
            np.ones(len(layout.order)) if self._weights is None else self._weights[layout.order]
        )
        numeric = weights[len(layout.columns.nominal) :]
        factors, gap_terms = numeric * layout.factors, numeric**self._p * (not averaged)
        rule = Rule(layout.columns.firsts, profiles, weights, factors, gap_terms, squared, averaged)
        self.rule, self._plain = rule, None
        if cells.numbers.size > _MANY_NUMBERS and not (cells.codes.size or cells.gapped.any()):
            total = rule.weights.sum() if rule.averaged else 1.0
            if total > 0:
                metric = Metric("minkowski", self._p, rule.factors / total)
                self._plain = Index(cells.numbers, metric)

    def _batches(
        self, order: np.ndarray, k: int, n_jobs: int | None
    ) -> tuple[list[Positions], int]:
        """Equal batches for each thread, of whole groups of lanes, in bounded time and memory."""
        if len(order) <= LANES:
            return [order], 1
        cost = len(self) * len(self.layout.order) * _TERM_COST + 100 * k + 100
        threads = thread_count(n_jobs) if len(order) * cost > 2 * THREADED else 1
        groups = -(-len(order) // LANES)
        most = min(int(STEP / 10 / cost), (1 << 20) // (k + self.rows.shape[1])) // LANES
        count = -(-groups // (max(1, most) * threads)) * threads
        parts = spans(groups, -(-groups // count))
        return [order[part.start * LANES : part.stop * LANES] for part in parts], threads

    def _plan(self, queries: np.ndarray, goal: Goal, n_jobs: int | None) -> Plan:
        if self._plain is not None and not (asked := self.layout.split(queries)).gapped.any():
            return self._plain._plan(asked.numbers, goal, n_jobs)
        rule, cells, nominal = self.rule, self.layout.cells, self.layout.columns.nominal
        numbers, order, copies = np.arange(len(self)), np.arange(len(queries)), Copies()
        if len(queries) * len(self) > _MANY_PAIRS:
            copies = find_copies(self.rows, 1)
            if copies.first.size:
                numbers = np.flatnonzero(copies.first == numbers)
                cells = cells.take(numbers)
            if len(nominal):  # queries that are alike reject the same rows early
                order = np.lexsort(queries[:, nominal].T)

        def search(positions: Positions, kept: Kept) -> None:
            asked, batch = self.layout.split(queries.take(positions, axis=0)), new_batch(rule)
            for part in spans(len(numbers), int(STEP / _TERM_COST / LANES / queries.shape[1])):
                checkpoint()
                scan(rule, cells.take(part), numbers[part], asked, batch, kept)

        batches, threads = self._batches(order, goal.k, n_jobs)
        return Plan(batches, search, threads, copies)
