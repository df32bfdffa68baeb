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
from setaccio.search.mixed.scan import LANES, Cells, Rule, fill, new_batch, scan
from setaccio.search.searcher import Copies, Plan, Positions, Searcher

MIXED = {"gower": (1, "minmax"), "heom": (2, "minmax"), "hvdm": (2, "standard")}
"""Each distance's own `p` and `scale`."""

SCALES = ("minmax", "standard", "robust", "rank")

_NONE = np.empty(0)
_TERM_COST = 0.05  # nanoseconds
_MANY_NUMBERS = 400_000
_MANY_PAIRS = 2e7  # from which it pays to look for identical rows


class MixedIndex(Searcher):
    """Exact search of float64 `rows`, in which NaN is a gap and `nominal` columns hold codes.

    `labels` are the class codes that hvdm needs; it leaves out any that are negative. `p`, 1 or 2,
    and `scale`, one of `SCALES`, replace the distance's own. All is learned from `rows` at once,
    but for the columns' ranges if `extent` gives their lows and highs, as two rows.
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
        self._rows = rows
        self.layout = Layout(rows if extent is None else extent, nominal, scale or MIXED[name][1])
        self.cells = self.layout.split(rows)
        self._follow(self._rule(name, labels, p, weights))

    def __len__(self) -> int:
        return len(self._rows)

    def varied(
        self, name: str, labels: np.ndarray | None, p: float | None, weights: np.ndarray | None
    ) -> "MixedIndex":
        """The same rows and scale under another distance, at little cost."""
        twin = copy.copy(self)
        twin._follow(self._rule(name, labels, p, weights))
        return twin

    def pairwise(self, queries: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """The distance from every query to every row."""
        out = np.empty((len(queries), len(self)))

        def work(positions: Positions) -> None:
            rule, cells = self.rule, self.layout.split(queries[positions])
            fill(rule, self.cells, cells, new_batch(rule), out[positions[0] : positions[-1] + 1])

        run(work, *self._batches(np.arange(len(queries)), 0, n_jobs))
        return out

    def weighted(self, weights: np.ndarray) -> Rule:
        """The rule under other `weights`."""
        return _weigh(self.rule, self.layout, weights)

    def _follow(self, rule: Rule) -> None:
        """Many numbers with no gaps are a weighted Minkowski problem, which has faster engines."""
        self.rule, self._plain, cells = rule, None, self.cells
        if cells.numbers.size > _MANY_NUMBERS and not (cells.codes.size or cells.gapped.any()):
            total = rule.weights.sum() if rule.averaged else 1.0
            if total > 0:
                self._plain = Index(
                    cells.numbers, Metric("minkowski", 1 + rule.squared, rule.factors / total)
                )

    def _rule(
        self, name: str, labels: np.ndarray | None, p: float | None, weights: np.ndarray | None
    ) -> Rule:
        layout, p = self.layout, MIXED[name][0] if p is None else p
        if p not in (1, 2) or (name == "gower" and p != 1):
            raise ValueError(f"heom and hvdm take p=1 or p=2, and gower p=1, not p={p}.")
        profiles = np.empty((layout.firsts[-1], 0))
        if name == "hvdm" and len(layout.nominal):
            if labels is None:
                raise ValueError(
                    "hvdm compares categories by their classes, and there are none. Use heom."
                )
            profiles = layout.profiles(self.cells.codes, labels)
        rule = Rule(layout.firsts, profiles, _NONE, _NONE, _NONE, p == 2, name == "gower")
        return _weigh(rule, layout, np.ones(self._rows.shape[1]) if weights is None else weights)

    def _batches(
        self, order: np.ndarray, k: int, n_jobs: int | None
    ) -> tuple[list[Positions], int]:
        cost = len(self) * len(self.layout.order) * _TERM_COST + 100 * k + 100
        threads = thread_count(n_jobs) if len(order) * cost > 2 * THREADED else 1
        groups = -(-len(order) // LANES)
        most = min(int(STEP / 10 / cost), (1 << 20) // (k + self._rows.shape[1])) // LANES
        count = -(-groups // (max(1, most) * threads)) * threads
        parts = spans(groups, -(-groups // count))
        return [order[part.start * LANES : part.stop * LANES] for part in parts], threads

    def _plan(self, queries: np.ndarray, goal: Goal, n_jobs: int | None) -> Plan:
        if self._plain is not None and not (asked := self.layout.split(queries)).gapped.any():
            return self._plain._plan(asked.numbers, goal, n_jobs)
        cells, numbers, copies = self.cells, np.arange(len(self)), Copies()
        order = np.arange(len(queries))
        if len(queries) * len(self) > _MANY_PAIRS:
            copies = find_copies(self._rows, 1)
            if copies.first.size:
                numbers = np.flatnonzero(copies.first == numbers)
                cells = Cells(*(part[numbers] for part in cells))
            if len(self.layout.nominal):  # queries that are alike reject the same rows early
                order = np.lexsort(queries[:, self.layout.nominal].T)

        def search(positions: Positions, kept: Kept) -> None:
            rule, asked = self.rule, self.layout.split(queries[positions])
            batch = new_batch(rule)
            for part in spans(len(numbers), int(STEP / _TERM_COST / LANES / queries.shape[1])):
                checkpoint()
                rows = Cells(*(each[part] for each in cells))
                scan(rule, rows, numbers[part], asked, batch, kept)

        batches, threads = self._batches(order, goal.k, n_jobs)
        return Plan(batches, search, threads, copies)


def _weigh(rule: Rule, layout: Layout, weights: np.ndarray) -> Rule:
    weights = np.asarray(weights, np.float64)[layout.order]
    numeric = weights[len(layout.nominal) :]
    gap_terms = numeric ** (1 + rule.squared) * (not rule.averaged)
    return rule._replace(weights=weights, factors=numeric * layout.factors, gap_terms=gap_terms)
