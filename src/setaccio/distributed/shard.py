"""One partition of a neighbours model. All that is here runs on a worker."""

import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
from dask.sizeof import sizeof

from setaccio.features import TableEncoder
from setaccio.learner import Rows
from setaccio.learner.store import Store
from setaccio.neighbors import metrics
from setaccio.neighbors.finder import Finder
from setaccio.neighbors.inputs import check_weights
from setaccio.neighbors.scaling import Scaling, Summary, summarise
from setaccio.neighbors.votes import Voters
from setaccio.search import Neighbors, Searcher
from setaccio.search.mixed import MixedIndex


class Report(NamedTuple):
    """What a shard tells the client. Its size does not depend on the number of rows."""

    head: Any
    """The shard's model, without its rows."""
    n_present: int
    class_totals: list[np.ndarray]
    summary: Summary | None
    """Of the rows that are present, if the model scales by it."""
    extent: np.ndarray | None
    """Or their lowest and highest value in each column, if they are a table."""


@dataclass(frozen=True)
class Common:
    """What was learned from all the shards, and so makes each measure and label as one model."""

    classes: list[np.ndarray]
    scaling: Scaling
    table: TableEncoder | None
    extent: np.ndarray | None
    """A table's lowest and highest value in each column."""
    token: str = field(default_factory=lambda: uuid4().hex)


class Shard:
    """The ordinary `model` of some rows, whose first has the number `first` among all.

    A search takes None for the shard's own rows, each left out of its own answer.
    """

    def __init__(self, model: Any, first: int, X: Any, y: Any, weights: Any, ids: Any) -> None:
        self.model, self.first = (model := copy.deepcopy(model)), first
        try:
            model._begin(X)
            ids = np.arange(ids.start, ids.stop, ids.step) if isinstance(ids, range) else ids
            batch = model._admit(X, y, None, ids, first=True)
            weights = check_weights(weights, len(batch.targets), allow_all_zero=True)
            # A task's result never changes, so the rows need no copy.
            rows = model._compacted(batch.rows)
            model._store.replace(**batch._replace(rows=rows, weights=weights)._asdict())
            model._finish(batch)
        except ValueError as error:
            raise ValueError(f"In the partition that starts at row {first}: {error}") from None
        self._finder: tuple[str, Finder] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_finder": None}

    def __sizeof__(self) -> int:
        """Tells the scheduler that queries are cheaper to move."""
        return sizeof(self.model._store.__getstate__())

    def report(self) -> Report:
        model, rows = self.model, self.present_rows()
        head = copy.copy(model)
        head._store = Store(model._store.rows, model._store.targets)
        totals = [model._class_totals(output) for output in range(model._store.targets.shape[1])]
        summary = extent = None
        if rows.shape[0] and model._table is not None:
            extent = extent_of(rows)
        elif rows.shape[0] and model.scale in ("standard", "minmax"):
            summary = summarise(rows)
        return Report(head, rows.shape[0], totals, summary, extent)

    def present_rows(self, columns: slice = slice(None)) -> Rows:
        rows, present = self.model._store.rows, self.model._present()
        rows = rows if columns == slice(None) else rows[:, columns]
        return rows if present is None else rows[present]

    def ids(self, rows: np.ndarray | None = None) -> np.ndarray:
        store = self.model._store
        return store.ids if rows is None else store.ids_of(rows - self.first)

    def labels(self) -> np.ndarray:
        return self.model.labels_

    def rows(self, common: Common) -> Rows:
        """The rows, with a table's categories numbered as in all shards."""
        rows, own = self.model._store.rows, self.model._table
        if common.table is None:
            return rows
        rows = rows.copy()
        for column, words in enumerate(own.categories):
            if words:
                codes = {word: code for code, word in enumerate(common.table.categories[column])}
                moves = np.array([*map(codes.__getitem__, words), np.nan])
                rows[:, column] = moves[np.fmin(rows[:, column], len(words)).astype(np.intp)]
        return rows

    def nearest(self, common: Common, queries: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The k nearest rows, or all if there are fewer."""
        finder, own = self._finder_for(common), queries is None
        queries = self.rows(common) if own else queries
        if not own or k < len(finder):
            distances, rows = finder.nearest(queries, min(k, len(finder)), self.model.n_jobs, own)
            return distances, rows + self.first
        distances, rows = finder.nearest(queries, len(finder), self.model.n_jobs)
        distances[rows == np.arange(len(rows))[:, None]] = np.nan  # which a merge puts last
        return distances, rows + self.first

    def within(self, common: Common, queries: Any, radius: float) -> Neighbors:
        finder, own = self._finder_for(common), queries is None
        queries = self.rows(common) if own else queries
        found = finder.within(queries, radius, self.model.n_jobs, own)
        return found._replace(rows=found.rows + self.first)

    def voters(self, common: Common, queries: Any, k: int, singly: bool) -> Voters:
        """The k nearest rows and their ties, among which are all of this shard's that can vote."""
        finder, own = self._finder_for(common), queries is None
        queries = self.rows(common) if own else queries
        found = finder.voters(queries, k, self.model.n_jobs, own, singly)
        return found._replace(rows=found.rows + self.first)

    def _finder_for(self, common: Common) -> Finder:
        if (last := self._finder) is None or last[0] != common.token:
            model, present = self.model, self.model._present()
            targets = model._codes_among(common.classes) if common.classes else model._store.targets
            finder = Finder(self._index(common, present), targets, model._store.weights, present)
            self._finder = last = common.token, finder
        return last[1]

    def _index(self, common: Common, present: np.ndarray | None) -> Searcher:
        rows = self.rows(common) if present is None else self.rows(common)[present]
        metric, params = self.model.effective_metric_, self.model.effective_metric_params_
        weights = self.model.feature_weights_
        if common.table is None:
            return metrics.numeric_index(rows, metric, params, common.scaling.times(weights))
        nominal, p = common.table.nominal, params.get("p")
        return MixedIndex(rows, nominal, metric, p=p, weights=weights, extent=common.extent)


def extent_of(rows: np.ndarray) -> np.ndarray:
    """Each column's lowest and highest value, as two rows. NaN where it has only gaps."""
    return np.array([np.fmin.reduce(rows), np.fmax.reduce(rows)])
