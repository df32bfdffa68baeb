"""Balanced Winnow by iterative parameter mixing."""

import copy
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, NamedTuple, Self

import numpy as np
from dask.delayed import delayed

from setaccio import winnow as local
from setaccio.distributed import partitions
from setaccio.distributed.common import all_classes
from setaccio.distributed.partitions import align, client, constant, cut, deal, gather
from setaccio.learner import check_labels, check_rows


def _by_partition(method: Callable[..., np.ndarray]) -> Callable[..., Any]:
    """Let an ordinary method answer a Dask collection, with a Dask array."""

    @wraps(method)
    def spread(self: "BalancedWinnow", X: Any) -> Any:
        if not partitions.is_partitioned(X):
            return method(self, X)
        model = constant(self.to_local())
        blocks = partitions.load(X).blocks
        tasks = [delayed(_answer)(model, method.__name__, block) for block in blocks]
        return partitions.collect(tasks, remote=True)[0]

    return spread


class BalancedWinnow(local.BalancedWinnow):
    """`setaccio.BalancedWinnow` for a Dask array or frame, with the same parameters.

    In each pass every partition trains a copy of the model, and then the copies are mixed. That
    needs each to have its share of every class: if not, the rows are first dealt out again. The
    result is an ordinary model, held by the client.

    References
    ----------
    R. McDonald, K. Hall and G. Mann, "Distributed training strategies for the structured
    perceptron", 2010.

    Examples
    --------
    >>> import dask.array as da
    >>> from distributed import Client
    >>> X = da.from_array([[1.0, 0], [0, 1]] * 10, chunks=(5, 2))
    >>> with Client(host="tcp://127.0.0.1", processes=False, dashboard_address=None):
    ...     BalancedWinnow().fit(X, ["a", "b"] * 10).predict(X[:2]).compute().tolist()
    ['a', 'b']
    """

    predict = _by_partition(local.BalancedWinnow.predict)
    predict_proba = _by_partition(local.BalancedWinnow.predict_proba)
    decision_function = _by_partition(local.BalancedWinnow.decision_function)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn afresh, in `max_iter` passes. `y` and `sample_weight` may be cut in any way."""
        start = local.BalancedWinnow(**self.get_params(deep=False))
        return self._mix_passes(start, X, y, sample_weight, None, range(max(1, self.max_iter)))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Make one mixed pass over a Dask collection. Rows in memory are learned as usual."""
        if not partitions.is_partitioned(X):
            return super().partial_fit(X, y, classes, sample_weight)
        return self._mix_passes(self.to_local(), X, y, sample_weight, classes, [None])

    def to_local(self) -> local.BalancedWinnow:
        """A copy that needs no Dask, and that `setaccio.save` takes."""
        model = local.BalancedWinnow()
        model.__dict__ = copy.deepcopy(self.__dict__)
        return model

    def _mix_passes(
        self, start: Any, X: Any, y: Any, weights: Any, classes: Any, passes: Iterable[int | None]
    ) -> Self:
        if y is None:
            raise ValueError("A classifier requires y to be passed, but the target y is None.")
        rows = partitions.load(X)
        blocks, labels = rows.blocks, align(y, rows, "y")
        tallies = gather(_tally, labels)
        named = [tally.classes for tally in tallies if tally.named]
        known = all_classes([tally.classes for tally in tallies])
        if named and classes is not None:
            named.append(np.unique(check_labels(classes)))
        classes = constant(all_classes(named) if named else None)
        weighted, weights = weights is not None, align(weights, rows, "sample_weight")
        if _skewed(tallies, known, rows.sizes):
            blocks, labels = deal(blocks), deal(labels)
            weights = deal(weights) if weighted else weights
        blocks = client().compute(blocks)
        parts = zip(blocks, labels, weights, gather(_has_weight, weights), strict=True)
        if not (lessons := [lesson for *lesson, present in parts if present]):
            raise ValueError("Every sample weight is zero, so there is nothing to learn from.")
        model = constant(start)
        if start.__sklearn_is_fitted__():
            model = delayed(_make_room)(model, classes, *lessons[0][:2])
        for number in passes:
            copies = [delayed(_one_pass)(model, number, classes, *lesson) for lesson in lessons]
            model = delayed(local.mix)(copies, model)
        self.__dict__ = vars(client().compute(model).result())
        return self


class _Tally(NamedTuple):
    """How often a partition has each class. An indicator matrix's are not `named`, but numbered."""

    classes: np.ndarray
    counts: np.ndarray
    named: bool


def _tally(y: Any) -> _Tally:
    if np.ndim(y) == 2 and np.shape(y)[1] > 1:
        marks = check_rows(y)
        return _Tally(np.arange(marks.shape[1]), marks.sum(axis=0), named=False)
    return _Tally(*np.unique(check_labels(y), return_counts=True), named=True)


def _skewed(tallies: list[_Tally], classes: np.ndarray, sizes: list[int]) -> bool:
    """Whether some partition's share of a class is off by a fifth, and by more than chance."""
    counts = np.zeros((len(tallies), len(classes)))
    for row, tally in zip(counts, tallies, strict=True):
        row[classes.searchsorted(tally.classes)] = tally.counts
    expected = np.outer(sizes, counts.sum(axis=0)) / sum(sizes)
    return bool((np.abs(counts - expected) > expected / 5 + 3 * np.sqrt(expected) + 2).any())


def _has_weight(weights: Any) -> bool:
    return weights is None or bool(np.any(weights))


def _make_room(start: Any, classes: Any, X: Any, y: Any) -> Any:
    """A copy of `start` with any new classes and columns, which a row of weight 0 brings."""
    model = copy.deepcopy(start).partial_fit(cut(X, 0, 1), cut(y, 0, 1), classes, [0])
    model.n_samples_seen_ = start.n_samples_seen_
    return model


def _one_pass(start: Any, number: int | None, classes: Any, X: Any, y: Any, weights: Any) -> Any:
    """A copy of `start` after that pass of ``fit``; for None, after ``partial_fit``."""
    model = copy.deepcopy(start)
    if number is None:
        return model.partial_fit(X, y, classes, weights)
    return model.fit_pass(X, y, number, classes, weights)


def _answer(model: local.BalancedWinnow, method: str, X: Any) -> list[np.ndarray]:
    return [getattr(model, method)(X)]
