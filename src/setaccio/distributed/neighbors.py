"""The neighbour estimators, with their rows spread over a Dask cluster."""

import copy
from typing import Any, NoReturn, Self

import numpy as np
from dask.delayed import delayed

from setaccio import neighbors as local
from setaccio.compute.threads import spans
from setaccio.distributed import partitions
from setaccio.distributed.cluster import Cluster, keep_shards_at_home
from setaccio.distributed.common import agree, check_settings, class_totals
from setaccio.distributed.partitions import Partitions, align, client, constant, gather
from setaccio.distributed.shard import Report, Shard
from setaccio.learner import all_or_nothing, check_labels
from setaccio.neighbors.base import NeighborsBase
from setaccio.neighbors.votes import Voters, cast

_BLOCK_BYTES = 1 << 25  # of queries held by the client
_BLOCK_ROWS = 1 << 17
_FEWEST_ROWS = 256


def _unavailable(self: Any) -> NoReturn:
    raise AttributeError("A model on Dask only learns whole partitions, and answers queries.")


class _Sharded(NeighborsBase):
    """Comes before an ordinary estimator, and replaces its store and its finder.

    `_head` is that estimator without rows. It checks queries and counts votes, on any machine.
    """

    _ordinary: type[NeighborsBase]
    _cluster: Cluster
    _reports: list[Report]

    forget = widen = holds = correct = learn_one = property(_unavailable)

    @property
    def n_samples_fit_(self) -> int:
        """The number of rows held."""
        return self._cluster.shards.shape[0]

    @property
    def ids_(self) -> np.ndarray:
        """The id of each row held. This brings them all to the client."""
        return np.concatenate(gather(Shard.ids, self._cluster.shards.blocks))

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """As on one machine, with row numbers that run through all the partitions.

        The answers are Dask arrays if `X` is a Dask collection.
        """
        k, (queries, cluster) = self._check_k(n_neighbors), self._prepare(X)
        self._require_rows(k, len(cluster), queries.shape[0], X is None)
        distances, rows = cluster.nearest(queries, k, X is None, partitions.is_partitioned(X))
        return (distances, rows) if return_distance else rows

    @all_or_nothing
    def _learn(self, X: Any, y: Any, weights: Any, ids: Any, *, reset: bool, **extra: Any) -> Self:
        self._validate_params()
        check_settings(self)
        first = reset or not self.__sklearn_is_fitted__()
        if self.window and not (first and weights is None):
            raise ValueError("On Dask, a window works with fit alone, and without sample weights.")
        keep_shards_at_home()
        old = Partitions([], []) if first else self._cluster.shards
        seen, given = 0 if first else self.n_samples_seen_, partitions.load(X)
        new = self._new_shards(given, y, weights, ids, old.shape[0], seen)
        shards = Partitions(old.blocks + new.blocks, old.sizes + new.sizes)
        seen += given.shape[0]
        del given  # lets each partition go as soon as its shard is made
        reports = ([] if first else self._reports) + gather(Shard.report, new.blocks)
        announced = self._announced(extra.get("classes"), first)
        common = agree(reports, shards.blocks, announced)

        self._head = head = copy.copy(reports[0].head)
        head._table = common.table
        if common.classes:
            head._set_classes(common.classes)
        self._unlearn()
        self.__dict__.update({name: value for name, value in vars(head).items() if name[-1] == "_"})
        self._table = common.table
        self._cluster = Cluster(shards, [report.n_present for report in reports], common)
        self._reports, self.n_samples_seen_ = reports, seen
        return self

    def _announced(self, classes: Any, first: bool) -> list[list[np.ndarray]]:
        """Sets of classes to have even if no row does."""
        return []

    def _new_shards(
        self, X: Partitions, y: Any, weights: Any, ids: Any, held: int, seen: int
    ) -> Partitions:
        model = self._ordinary(**self.get_params(deep=False) | {"window": None})
        columns = X.blocks, align(y, X, "y"), align(weights, X, "sample_weight")
        skipped = max(0, X.shape[0] - (self.window or X.shape[0]))
        tasks, sizes = [], []
        for start, size, *parts, names in zip(
            X.starts, X.sizes, *columns, align(ids, X, "ids"), strict=True
        ):
            if (skip := max(0, skipped - start)) >= size:
                continue
            parts.append(range(seen + start, seen + start + size) if names is None else names)
            if skip:
                parts = [None if p is None else delayed(partitions.cut)(p, skip) for p in parts]
            tasks.append(delayed(Shard)(model, held + start + skip - skipped, *parts))
            sizes.append(size - skip)
        return Partitions(client().compute(tasks), sizes)

    def _prepare(self, X: Any) -> tuple[Any, Any]:
        self._require_fitted()
        cluster = self._cluster
        if X is None:
            common = constant(cluster.common)
            blocks = [delayed(Shard.rows)(shard, common) for shard in cluster.shards.blocks]
            return Partitions(blocks, cluster.shards.sizes), cluster
        if partitions.is_partitioned(X):
            given, head = partitions.load(X), constant(self._head)
            blocks = [delayed(_read)(head, block) for block in given.blocks]
            return Partitions(blocks, given.sizes), cluster
        rows = _read(self._head, X)
        count = rows.shape[0]
        busy = count * len(cluster.n_present) // max(1, sum(client().nthreads().values()))
        fitting = _BLOCK_BYTES * count // (rows.size * rows.dtype.itemsize + 1)
        parts = spans(count, min(_BLOCK_ROWS, fitting, max(busy, _FEWEST_ROWS)))
        blocks = [constant(rows[part]) for part in parts]
        return Partitions(blocks, [part.stop - part.start for part in parts]), cluster

    def __getstate__(self) -> dict[str, Any]:
        if self.__sklearn_is_fitted__():
            raise TypeError("A model on Dask cannot be saved: its rows are on the cluster.")
        return super().__getstate__()


class NearestNeighbors(_Sharded, local.NearestNeighbors):
    """`setaccio.NearestNeighbors` for a Dask array or frame, with the same parameters and answers.

    Each partition is indexed on the worker that holds it. Queries may be in memory, or a Dask
    collection.

    Examples
    --------
    >>> import dask.array as da
    >>> from distributed import Client
    >>> with Client(host="tcp://127.0.0.1", processes=False, dashboard_address=None):
    ...     model = NearestNeighbors(n_neighbors=2).fit(da.arange(100.0, chunks=10)[:, None])
    ...     model.kneighbors([[49.6]], return_distance=False)
    array([[50, 49]])
    """

    _ordinary = local.NearestNeighbors


class KNeighborsClassifier(_Sharded, local.KNeighborsClassifier):
    """`setaccio.KNeighborsClassifier` for a Dask array or frame: the same parameters and answers.

    Labels, sample weights and ids may be Dask collections, cut in any way, or in memory. Answers
    to a Dask collection of queries are Dask arrays.

    Examples
    --------
    >>> import dask.array as da
    >>> from distributed import Client
    >>> X = da.arange(100.0, chunks=10)[:, None]
    >>> with Client(host="tcp://127.0.0.1", processes=False, dashboard_address=None):
    ...     KNeighborsClassifier().fit(X, X[:, 0] >= 50).predict([[48], [51]])
    array([False,  True])
    """

    _ordinary = local.KNeighborsClassifier

    @property
    def labels_(self) -> np.ndarray:
        """The label of each row held. This brings them all to the client."""
        return np.concatenate(gather(Shard.labels, self._cluster.shards.blocks))

    def predict(self, X: Any) -> Any:
        """The winning class of each query. None asks for each stored row's, itself left out."""
        return self._answers(X, shares=False)[0]

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the vote: queries x classes, or a list with one for each output."""
        shares = self._answers(X, shares=True)
        return shares if self.outputs_2d_ else shares[0]

    def _answers(self, X: Any, shares: bool) -> list[Any]:
        queries: Any
        (queries, _), cluster, k = self._prepare_vote(X), self._cluster, self._check_k()
        rules = constant((self._head, k, self.weights, self._class_factors(), shares))
        tasks = [delayed(_decide)(poll, rules) for poll in cluster.polls(queries, k, X is None)]
        return partitions.collect(tasks, remote=partitions.is_partitioned(X))

    def _announced(self, classes: Any, first: bool) -> list[list[np.ndarray]]:
        known = [] if first else [self._cluster.common.classes]
        if classes is None:
            return known
        by_output = classes if np.ndim(classes[0]) else [classes]
        return [*known, [np.unique(check_labels(names)) for names in by_output]]

    def _class_totals(self, output: int) -> np.ndarray:
        return class_totals(self._reports, self._all_classes())[output]

    def _ids_of(self, rows: np.ndarray) -> np.ndarray:
        shards, (wanted, places) = self._cluster.shards, np.unique(rows, return_inverse=True)
        parts = np.split(wanted, wanted.searchsorted(shards.starts[1:]))
        tasks = list(map(delayed(Shard.ids), shards.blocks, parts))
        return np.concatenate(client().gather(client().compute(tasks)))[places]


def _read(head: NeighborsBase, X: Any) -> Any:
    """Checked queries, in the fewest bytes, for they travel to every shard."""
    rows = head._read_queries(X)
    if rows.shape[1] != head.n_features_in_:
        raise ValueError("A query has a key that is not among the model's feature_names_in_.")
    return head._compacted(rows)


def _decide(voters: Voters, rules: tuple[Any, ...]) -> list[np.ndarray]:
    head, k, weights, factors, shares = rules
    tables, winners = head._count(voters, cast(voters, k, weights), factors, shares)
    return tables if shares else [head._decode(winners)]
