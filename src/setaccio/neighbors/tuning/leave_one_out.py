"""Leave-one-out under each setting, with nothing learned from the label of the row left out.

Value differences and Winnow's weights are learned from labels. For them the queries are dealt
into folds, and each fold searches all the rows under what was learned without its own labels.
"""

import copy
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from setaccio.compute.threads import run, thread_count
from setaccio.neighbors.finder import Finder
from setaccio.neighbors.metrics import check_column_weights, effective
from setaccio.neighbors.relevance import classes_of, learn_weights, winnow_weights, without_ids
from setaccio.neighbors.tuning.grid import Grid
from setaccio.neighbors.tuning.queries import Queries, Tally
from setaccio.neighbors.votes import Voters
from setaccio.neighbors.voting import VotingNeighbors
from setaccio.search import Searcher
from setaccio.search.mixed import MIXED, MixedIndex

FOLDS = 3
_SIDE_BY_SIDE = 5000, 2_000_000  # cells between which each fold runs on one thread


def score_grid(
    grid: Grid,
    fitted: Callable[[dict[str, Any]], VotingNeighbors],
    queries: Queries,
    new_tally: Callable[[], Tally],
    cells: int,
    n_jobs: int | None,
) -> np.ndarray:
    """The scores of `grid`'s candidates, as `Tally.scores` has them.

    ``fitted(setting)`` is a model that holds the rows.
    """
    groups: dict[Any, list[int]] = {}
    for place, setting in enumerate(grid.settings):
        groups.setdefault((repr(setting["metric"]), setting["scale"]), []).append(place)
    tallies, scores = {place: new_tally() for place in range(len(grid.settings))}, {}
    small = cells < _SIDE_BY_SIDE[1] and len(grid.settings) > 1
    inner = 1 if small else n_jobs

    def score_fold(task: tuple[_Searches, int, np.ndarray]) -> None:
        searches, place, fold = task
        store, rows = searches.model._store, queries.rows[fold]
        finder = Finder(searches.under(grid.settings[place], rows), store.targets, store.weights)

        def consume(positions: np.ndarray, voters: Voters) -> None:
            tallies[place].add(fold[positions], voters)

        finder.poll(store.rows[rows], max(grid.ks), consume, inner, leave_out=rows)

    # Large rows are held for one group at a time, and their own searches keep the threads busy.
    for together in [list(groups.values())] if small else [[group] for group in groups.values()]:
        tasks = []
        for group in together:
            searches = _Searches(fitted(grid.settings[group[0]]), inner)
            tasks += [
                (searches, place, fold)
                for place in group
                for fold in _folds(grid.settings[place], len(queries.rows))
            ]
        tasks.sort(key=lambda task: len(task[2]))  # the small folds have weights to learn
        run(score_fold, tasks, thread_count(n_jobs) if small and cells > _SIDE_BY_SIDE[0] else 1)
        for place in itertools.chain(*together):
            scores[place] = tallies.pop(place).scores()
    return np.concatenate([scores[place] for place in sorted(scores)], axis=1)


def _folds(setting: dict[str, Any], n_queries: int) -> list[np.ndarray]:
    learns = isinstance(setting["feature_weights"], str) or setting["metric"] == "hvdm"
    count = min(FOLDS, n_queries) if learns else 1
    return [np.arange(first, n_queries, count) for first in range(count)]


class _Searches:
    """Searchers of a model's rows, for settings that share its metric and its scale."""

    def __init__(self, model: VotingNeighbors, n_jobs: int | None) -> None:
        self.model, self._n_jobs = model, n_jobs
        self._labels = classes_of(model._store.targets[:, 0])
        if model._table is not None:
            rows, nominal = model._store.rows, model._table.nominal
            scale = model.scale or MIXED[model.effective_metric_][1]
            self._table = MixedIndex(rows, nominal, "heom", scale=scale)
            self._start = without_ids(rows, nominal)

    def under(self, setting: dict[str, Any], hidden: np.ndarray) -> Searcher:
        """The searcher for `setting`, learned without the labels of the rows `hidden`."""
        model, weights, labels = self.model, setting["feature_weights"], self._labels.copy()
        metric, labels[hidden] = model.effective_metric_, -1
        p = setting.get("metric_params", setting).get("p", model.effective_metric_params_.get("p"))
        if isinstance(weights, str) and model._table is None:
            rows = model._store.rows
            weights = winnow_weights(rows, labels, None, metric, model.scale, self._n_jobs)
        elif isinstance(weights, str):
            weights = learn_weights(self._table, metric, labels, self._start, self._n_jobs)
        elif weights is not None:
            weights = check_column_weights(weights, model.n_features_in_, "feature_weights")
        if model._table is not None:
            known = None if model._store.targets.dtype.kind == "f" else labels
            return self._table.varied(metric, known, p, weights)
        model, (metric, params) = copy.copy(model), effective(setting["metric"], p, None)
        model.effective_metric_, model.effective_metric_params_ = metric, params
        model.feature_weights_ = weights
        return model._index(None)
