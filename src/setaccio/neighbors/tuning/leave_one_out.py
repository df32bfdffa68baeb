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
from setaccio.neighbors.tuning.scores import Queries
from setaccio.neighbors.votes import Voters
from setaccio.neighbors.voting import VotingNeighbors
from setaccio.search import Searcher
from setaccio.search.mixed import MIXED, MixedIndex

FOLDS = 3
_SIDE_BY_SIDE = 5000, 2_000_000  # cells between which each fold runs on one thread


def draw_queries(targets: np.ndarray, weights: np.ndarray | None, most: int) -> Queries:
    """At most `most` rows, spread evenly over the targets, as are the halves and the folds."""
    rows = np.random.default_rng(0).permutation(len(targets))
    rows = rows[np.argsort(targets[rows], kind="stable")]
    if len(rows) > most:
        rows = rows[np.arange(most) * len(rows) // most + len(rows) // most // 2]
    chosen = targets[rows] if targets.dtype.kind == "f" else targets[rows].astype(np.int64)
    weights = np.ones(len(rows)) if weights is None else weights[rows]
    return Queries(rows, chosen, weights, np.arange(len(rows)) % 2)


def score_grid(
    grid: Grid,
    fitted: Callable[[dict[str, Any]], VotingNeighbors],
    queries: Queries,
    scorer: Callable[[], Any],
    cells: int,
    n_jobs: int | None,
) -> np.ndarray:
    """The scores of `grid`'s candidates, as `Summed.scores` has them.

    ``fitted(setting)`` is a model that holds the rows, and ``scorer()`` a new `Summed` or `Scored`.
    """
    groups: dict[Any, list[int]] = {}
    for place, setting in enumerate(grid.settings):
        groups.setdefault((repr(setting["metric"]), setting["scale"]), []).append(place)
    tallies, scores = [scorer() for _ in grid.settings], {}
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
            scores[place], tallies[place] = tallies[place].scores(), None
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
            weights = winnow_weights(
                model._store.rows, labels, None, metric, model.scale, self._n_jobs
            )
        elif isinstance(weights, str):
            weights = learn_weights(self._table, metric, labels, self._start, self._n_jobs)
        elif weights is not None:
            weights = check_column_weights(weights, model.n_features_in_, "feature_weights")
        if model._table is not None:
            known = None if model._store.targets.dtype.kind == "f" else labels
            return self._table.varied(metric, known, p, weights)
        model = copy.copy(model)
        model.effective_metric_, model.effective_metric_params_ = effective(
            setting["metric"], p, None
        )
        model.feature_weights_ = weights
        return model._index(None)
