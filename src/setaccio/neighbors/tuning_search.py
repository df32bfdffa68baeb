"""Leave-one-out under each setting, with nothing learned from the label of the row left out.

Value differences and Winnow's weights are learned from labels. For them the queries are dealt
into folds, and each fold searches all the rows under what was learned without its own labels.
"""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from setaccio.compute.threads import run, thread_count
from setaccio.neighbors.finder import Finder
from setaccio.neighbors.metrics import check_column_weights, effective
from setaccio.neighbors.relevance import classes_of, learn_weights, winnow_weights, without_ids
from setaccio.neighbors.tuning_grid import Grid
from setaccio.neighbors.tuning_scores import Queries
from setaccio.neighbors.voting import VotingNeighbors
from setaccio.search import Searcher
from setaccio.search.mixed import MIXED, MixedIndex

FOLDS = 3
_SIDE_BY_SIDE = 5000, 2_000_000  # cells between which whole settings run on threads of their own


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
        groups.setdefault((str(setting["metric"]), setting["scale"]), []).append(place)
    threads = thread_count(n_jobs)
    if len(groups) < threads or not _SIDE_BY_SIDE[0] < cells < _SIDE_BY_SIDE[1]:
        threads = 1
    inner = n_jobs if threads == 1 else 1
    scores: list[Any] = [None] * len(grid.settings)

    def score_group(places: list[int]) -> None:
        model = fitted(grid.settings[places[0]])
        store, searches = model._store, _Searches(model, queries, inner)
        for place in places:
            tally = scorer()
            for fold, index in searches.under(grid.settings[place]):
                Finder(index, store.targets, store.weights).poll(
                    store.rows[queries.rows[fold]],
                    max(grid.ks),
                    lambda at, voters, tally=tally, fold=fold: tally.add(fold[at], voters),
                    inner,
                    leave_out=queries.rows[fold],
                )
            scores[place] = tally.scores()

    run(score_group, groups.values(), threads)
    return np.concatenate(scores, axis=1)


class _Searches:
    """Searchers of a model's rows, for settings that share its metric and its scale."""

    def __init__(self, model: VotingNeighbors, queries: Queries, n_jobs: int | None) -> None:
        self._model, self._queries, self._n_jobs = model, queries, n_jobs
        self._labels = classes_of(model._store.targets[:, 0])
        self._learned: dict[int, np.ndarray] = {}
        self._table = None
        if model._table is not None:
            self._table = MixedIndex(
                model._store.rows,
                model._table.nominal,
                "heom",
                scale=model.scale or MIXED[model.effective_metric_][1],
            )

    def under(self, setting: dict[str, Any]) -> Iterator[tuple[np.ndarray, Searcher]]:
        """Each fold's places among the queries, and what it searches."""
        model, weights = copy.copy(self._model), setting["feature_weights"]
        learns = isinstance(weights, str)
        if weights is not None and not learns:
            weights = check_column_weights(weights, model.n_features_in_, "feature_weights")
        p = setting.get("metric_params", setting).get("p", model.effective_metric_params_.get("p"))
        folds = FOLDS if learns or model.effective_metric_ == "hvdm" else 1
        for number in range(min(folds, len(self._queries.rows))):
            fold, labels = np.arange(number, len(self._queries.rows), folds), self._labels.copy()
            labels[self._queries.rows[fold]] = -1
            if learns and number not in self._learned:
                self._learned[number] = self._learn(labels)
            model.feature_weights_ = self._learned[number] if learns else weights
            if self._table is not None:
                known = labels if model._store.targets.dtype.kind != "f" else None
                yield (
                    fold,
                    self._table.varied(model.effective_metric_, known, p, model.feature_weights_),
                )
            else:
                model.effective_metric_, model.effective_metric_params_ = effective(
                    setting["metric"], p, None
                )
                yield fold, model._index(None)

    def _learn(self, labels: np.ndarray) -> np.ndarray:
        model, rows = self._model, self._model._store.rows
        if self._table is None or model._table is None:
            return winnow_weights(
                rows, labels, None, model.effective_metric_, model.scale, self._n_jobs
            )
        start = without_ids(rows, model._table.nominal)
        return learn_weights(self._table, model.effective_metric_, labels, start, self._n_jobs)
