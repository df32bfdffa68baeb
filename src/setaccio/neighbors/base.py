"""What all neighbour estimators share on the way out: the search, and ``kneighbors``."""

import copy
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import get_config

from setaccio.compute.card import to_host
from setaccio.learner import Rows
from setaccio.neighbors import metrics
from setaccio.neighbors.embedded import EmbeddedIndex
from setaccio.neighbors.finder import Finder
from setaccio.neighbors.memory import Memory
from setaccio.neighbors.parameters import WHOLE
from setaccio.neighbors.scaling import (
    BLOCK,
    SCALES,
    Scaling,
    Summary,
    robust_scaling,
    scaling_of,
    summarise,
)
from setaccio.search import Index, Searcher


class _Search(NamedTuple):
    finder: Finder
    made_for: tuple[Any, ...]


class NeighborsBase(Memory):
    """An estimator that finds the neighbours of a query among its rows."""

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Each query's nearest stored rows, by distance and then by row number.

        Parameters
        ----------
        X
            The queries. None asks for the neighbours of each stored row, itself left out.
        n_neighbors
            How many to find; the model's own number by default.
        return_distance
            Whether to return the distances before the row numbers. Both are queries x neighbours.
        """
        k = self._check_k(n_neighbors)
        queries, finder = self._prepare(X)
        self._require_rows(k, len(finder), queries.shape[0], X is None)
        distances, rows = finder.nearest(queries, k, self.n_jobs, leave_out=X is None)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """`kneighbors` as a CSR matrix of queries x stored rows.

        Its entries are ones if `mode` is "connectivity", and distances if it is "distance".
        """
        distances, rows = map(np.asarray, self.kneighbors(X, n_neighbors))
        starts = np.arange(len(rows) + 1) * rows.shape[1]
        return self._graph(starts, rows.ravel(), distances.ravel(), mode)

    def holds(self, X: Any) -> np.ndarray:
        """Whether each row of `X` is identical to a stored row, and so would find itself."""
        self._require_fitted()
        queries, known = to_host(self._read_queries(X)), self.n_features_in_
        if queries.shape[1] == known:
            return self._store.holds(queries)
        return self._store.holds(queries[:, :known]) & ((queries[:, known:] != 0).sum(axis=1) == 0)

    def _graph(self, starts: np.ndarray, rows: np.ndarray, distances: np.ndarray, mode: str) -> Any:
        if mode not in ("connectivity", "distance"):
            raise ValueError(
                f'Unsupported mode, must be one of "connectivity", or "distance" but got "{mode}" '
                "instead"
            )
        values = distances if mode == "distance" else np.ones(len(rows))
        wants_array = get_config().get("sparse_interface") == "sparray"
        kind = sparse.csr_array if wants_array else sparse.csr_matrix
        return kind((values, rows, starts), shape=(len(starts) - 1, self.n_samples_fit_))

    def _check_k(self, k: Any = None) -> int:
        k = self.n_neighbors if k is None else k
        if not isinstance(k, WHOLE):
            raise TypeError(f"n_neighbors does not take {type(k)} value, enter integer value")
        if k <= 0:
            raise ValueError(f"Expected n_neighbors > 0. Got {k}")
        return min(int(k), 2**62)

    @staticmethod
    def _require_rows(k: int, n_rows: int, n_queries: int, leave_out: bool) -> None:
        if k + leave_out > n_rows:
            raise ValueError(
                f"Expected n_neighbors {'<' if leave_out else '<='} n_samples_fit, but "
                f"n_neighbors = {k}, n_samples_fit = {n_rows}, n_samples = {n_queries}"
            )

    def _prepare(self, X: Any) -> tuple[Rows, Finder]:
        """Checked queries (the stored rows for None), and what searches for them."""
        self._require_fitted()
        if X is None:
            return self._searched_rows(), self._finder()
        queries = self._read_queries(X)
        if queries.shape[1] == self.n_features_in_:
            return queries, self._finder()
        wider = copy.copy(self)  # a key that no stored row has still counts in the distance
        wider._widen(queries.shape[1])
        return queries, wider._finder()

    def _finder(self) -> Finder:
        """The finder for the rows as they are now. Two threads may each make it, at no harm."""
        store, last = self._store, self._cache.search
        made_for = store.lineage, self.scale, self.device, self._absent_classes()
        kin = last is not None and last.made_for == made_for
        if kin and last.finder.n_stored == len(store):
            return last.finder
        if kin and last.finder.present is None and self._present(last.finder.n_stored) is None:
            present, index = None, self._grown(last.finder.index)
        else:
            present = self._present()
            if not len(store if present is None else present):
                raise ValueError("The model holds no row of any weight: add some with partial_fit.")
            index = self._index(present)
        finder = Finder(index, store.targets, store.weights, present)
        self._cache.search = _Search(finder, made_for)
        return finder

    def _searched_rows(self) -> Rows:
        return self._store.held if self._uses_gpu() else self._store.rows

    def _absent_classes(self) -> tuple[Any, ...]:
        """The output and code of each class that weighs 0."""
        return ()

    def _present(self, start: int = 0) -> np.ndarray | None:
        """The rows from `start` on that weigh more than 0, or None if all do."""
        weights, absent = self._store.weights, self._absent_classes()
        if weights is None and not absent:
            return None
        targets = self._store.targets[start:]
        present = np.ones(len(targets), bool) if weights is None else weights[start:] > 0
        for output, code in absent:
            present &= targets[:, output] != code
        return None if present.all() else start + np.flatnonzero(present)

    def _grown(self, index: Any) -> Any:
        """An index of all the rows, given that of the first ones, which it may use up."""
        rows, metric, params = (
            self._searched_rows(),
            self.effective_metric_,
            self.effective_metric_params_,
        )
        if self._table is not None:
            return index.grown(rows, self._table.nominal, _labels(self._store.targets))
        if isinstance(index, Index) and self.scale is None:
            index.grow(rows)
        elif isinstance(index, Index):
            scaling = self._scaling().times(self.feature_weights_)
            index.grow(rows, metrics.own_metric(metric, params, rows.shape[1], scaling))
        elif isinstance(index, EmbeddedIndex) and not (
            self.scale or metrics.learns(metric, params)
        ):
            return index.grown(rows)
        else:
            return self._index(None)
        return index

    def _index(self, present: np.ndarray | None) -> Searcher:
        metric, params = self.effective_metric_, self.effective_metric_params_
        if metric == "precomputed":
            return metrics.precomputed_index(len(self._store), present)
        rows, targets = self._searched_rows(), self._store.targets
        if present is not None:
            rows, targets = rows[present], targets[present]
        if self._table is None:
            scaling = self._scaling(None if present is None else rows).times(self.feature_weights_)
            return metrics.numeric_index(rows, metric, params, scaling, self._uses_gpu())
        from setaccio.search.mixed import MixedIndex

        return MixedIndex(
            rows,
            self._table.nominal,
            metric,
            labels=_labels(targets),
            p=params.get("p"),
            scale=self.scale,
            weights=self.feature_weights_,
        )

    def _scaling(self, rows: Rows | None = None) -> Scaling:
        """What `scale` makes of `rows`, which are all the stored ones by default."""
        if self.scale is None or not metrics.heeds_scale(self.effective_metric_):
            return Scaling()
        if self.scale not in SCALES:
            raise ValueError(f"A model of plain numbers takes a scale in {SCALES}, or None.")
        rows = to_host(rows)
        if self.scale == "robust":
            rows = self._store.rows if rows is None else rows
            return robust_scaling(rows, self._threads_for(rows))
        summary = self._summary() if rows is None else summarise(rows, self._threads_for(rows))
        return scaling_of(summary, self.scale)

    def _summary(self) -> Summary:
        """The summary of the stored rows. Of dense ones, only the newest are read again."""
        rows = self._store.rows
        if rows.shape[0] <= BLOCK or not isinstance(rows, np.ndarray):
            return summarise(rows)
        sums, whole = self._cache.sums(self._store.lineage), len(rows) - len(rows) % BLOCK
        if (start := sums.get("summary")) is None or start.n_rows < whole:
            threads = self._threads_for(rows)
            sums["summary"] = start = summarise(rows[:whole], threads, start)
        return summarise(rows, start=start)


def _labels(targets: np.ndarray) -> np.ndarray | None:
    """The first output's class codes, if there are any."""
    return targets[:, 0] if targets.shape[1] and targets.dtype.kind != "f" else None
