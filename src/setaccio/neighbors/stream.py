"""Predict and learn one dict at a time, where a call's overhead outweighs its search.

This is a shortcut for dense rows of float64 that are few enough to scan. It declines whatever is
unusual (a new key or class, a bad value), and the general path then answers or raises.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.jit import allocating_kernel, subroutine
from setaccio.learner import raise_winners
from setaccio.neighbors import metrics
from setaccio.neighbors.scaling import Scaling, scaling_of, summarise
from setaccio.neighbors.votes import POWERS, cast_one, elect_one
from setaccio.search import COSINE_ZERO, TIE, Metric
from setaccio.search.dense_pairs import DensePair
from setaccio.search.distances import formula

if TYPE_CHECKING:
    from setaccio.neighbors.classifier import KNeighborsClassifier

_MOST_VALUES = 1 << 18  # beyond this an index repays the general path
_MOST_NEIGHBORS = 100  # beyond this a heap beats a sorted list
_LANES = 8
_NONE = np.empty(0)


class Stream:
    """What stays the same from one example to the next, for as long as none is unusual."""

    def __init__(self, model: "KNeighborsClassifier", metric: Metric) -> None:
        self.classes: list[Hashable] = model.classes_.tolist()
        # By type too, so that a label that only equals a class is judged by the general path.
        spellings = [*enumerate(self.classes), *enumerate(model.classes_)]
        self._codes = {(type(label), label): code for code, label in spellings}
        self._places = {name: place for place, name in enumerate(model.feature_names_in_)}
        self._pick, self._width = itemgetter(*self._places), len(self._places)
        self._formula = formula(metric, self._width)
        self._weights = metric.scaling(self._width)[0]
        self._lacking = 0.0 if model._table is None else math.nan
        self._screened = metric.name == "minkowski" and self._width <= 2 * _LANES
        self._zero = COSINE_ZERO if metric.name == "cosine" else -math.inf

    def learn(self, model: "KNeighborsClassifier", x: Mapping[Any, Any], y: Any) -> bool:
        """Store the example and return True, or decline."""
        try:
            code = self._codes[type(y), y]
        except (KeyError, TypeError):
            return False
        values, window = self._values(x), model.window
        if values is None or not (window is None or (type(window) is int and window > 0)):
            return False
        model._store.add_one(values, code, window)
        model.n_samples_seen_ += 1
        return True

    def elect(
        self, model: "KNeighborsClassifier", x: Mapping[Any, Any], proba: np.ndarray = _NONE
    ) -> int | None:
        """The winner's code, with the shares written to `proba`; or None to decline."""
        store, k, power = model._store, model.n_neighbors, POWERS.get(model.weights)
        rows, sample_weights = store.rows, store.weights
        small = 0 < rows.size <= _MOST_VALUES and type(k) is int and 0 < k <= _MOST_NEIGHBORS
        if not small or power is None or (values := self._values(x)) is None:
            return None
        weights: Any = self._weights
        factors: Any = _NONE
        offset = _NONE
        if model._table is not None:
            if model.scale not in (None, "minmax"):
                return None
            weights = _heom_scaling(model, rows).weights
        elif model.scale is not None:
            weights, offset = _metric(model, model._scaling(rows)).scaling(len(values))
        if model.class_weight is not None:
            factors = model._class_factors()[0]
            if factors is None or not factors.all():
                return None
        winner = _elect(
            self._formula,
            np.array(values, np.float64),
            rows,
            weights,
            offset,
            store.targets,
            _NONE if sample_weights is None else sample_weights,
            factors,
            k,
            power,
            len(self.classes),
            self._zero,
            self._screened,
            proba,
        )
        return None if winner < 0 else winner

    def shares(self, model: "KNeighborsClassifier", x: Mapping[Any, Any]) -> dict[Hashable, float]:
        """Each class's probability; or nothing, to decline."""
        proba = np.zeros(len(self.classes))
        if (winner := self.elect(model, x, proba)) is None:
            return {}
        if proba[winner] <= 0.5 + TIE:
            raise_winners(proba[None], np.array([winner]))
        return dict(zip(self.classes, proba.tolist(), strict=True))

    def _values(self, x: Mapping[Any, Any]) -> Sequence[Any] | None:
        """The row, if `x` has only known keys and finite numbers."""
        if type(x) is not dict:
            return None
        try:
            values = self._pick(x) if len(x) == self._width > 1 else self._spread(x)
        except KeyError:
            values = self._spread(x)
        try:
            return values if math.isfinite(math.fsum(values)) else None
        except (TypeError, ValueError, OverflowError):
            return None

    def _spread(self, x: Mapping[Any, Any]) -> list[Any]:
        """The row of a dict that lacks keys, or whose keys are not strings. NaN for a new key."""
        values = [self._lacking] * self._width
        for key, value in x.items():
            if (place := self._places.get(str(key))) is None:
                return [math.nan]
            values[place] = value
        return values


def stream_of(model: "KNeighborsClassifier") -> Stream | None:
    """The model's shortcut, if it can have one."""
    if (cache := getattr(model, "_cache", None)) is None:
        return None
    if cache.stream is None:
        metric = _is_plain(model) and _metric(model, Scaling(model.feature_weights_))
        cache.stream = Stream(model, metric) if metric else False
    return cache.stream or None


def _is_plain(model: "KNeighborsClassifier") -> bool:
    rows, weights, table = model._store.rows, model._store.weights, model._table
    if table is not None and (set(table.kinds) != {"number"} or np.isnan(rows).any()):
        return False
    dense = isinstance(rows, np.ndarray) and rows.dtype == np.float64
    named = hasattr(model, "feature_names_in_")
    return dense and named and not model.outputs_2d_ and (weights is None or bool(weights.all()))


def _heom_scaling(model: "KNeighborsClassifier", rows: np.ndarray) -> Scaling:
    """On numbers with no gaps, HEOM is Minkowski's distance in units of each column's range."""
    return scaling_of(summarise(rows), "minmax", constant=0.0).times(model.feature_weights_)


def _metric(model: "KNeighborsClassifier", scaling: Scaling) -> Any:
    params = model.effective_metric_params_
    if model.effective_metric_ == "heom":
        p = params.get("p") or 2
        return Metric("minkowski", p, scaling.weights) if p in (1, 2) else None
    return metrics.own_metric(model.effective_metric_, params, model.n_features_in_, scaling)


@subroutine
def _scan(
    distance: Any,
    query: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    offset: np.ndarray,
    k: int,
    zero: float,
    screened: bool,
    distances: np.ndarray,
    found: np.ndarray,
) -> int:
    """List the k nearest rows and their ties by distance, and return their number.

    The newest rows come first, for in a stream they tend to be the nearest. If `screened`, the
    distance is Minkowski's, which no one column's gap exceeds: that rules out most narrow rows.
    """
    count, limit, width = 0, np.inf, min(len(query), _LANES)
    head = v.load_first(query, 0, width, _LANES)
    factors = v.load_first(weights, 0, width, _LANES) if weights.size else v.splat(1.0, _LANES)
    for row in range(len(rows) - 1, -1, -1):
        if screened:
            gaps = v.absolute(v.load_first(rows[row], 0, width, _LANES) - head) * factors
            if v.bits(gaps > limit * (1 + 1e-12)):
                continue
        new = distance.between(DensePair(query, rows[row], weights, offset))
        new = 0.0 if new < zero else new
        if new <= limit:
            at = count
            while at > 0 and distances[at - 1] > new:
                distances[at], found[at] = distances[at - 1], found[at - 1]
                at -= 1
            distances[at], found[at] = new, row
            count += 1
            if count >= k:
                limit = distances[k - 1] * (1 + TIE)
                while distances[count - 1] > limit:
                    count -= 1
    return count


@allocating_kernel
def _elect(
    distance: Any,
    query: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    offset: np.ndarray,
    targets: np.ndarray,
    sample_weights: np.ndarray,
    class_weights: np.ndarray,
    k: int,
    power: int,
    n_classes: int,
    zero: float,
    screened: bool,
    proba: np.ndarray,
) -> int:
    """Search and vote for one query. An empty array is an absent one; -1 tells of an overflow."""
    distances, found = np.empty(len(rows)), np.empty(len(rows), np.int64)
    count = _scan(distance, query, rows, weights, offset, k, zero, screened, distances, found)
    if not count or distances[count - 1] == np.inf:
        return -1
    labels, votes, masses = np.empty(count, np.int32), np.empty(count), np.empty(count)
    for at in range(count):
        labels[at] = targets[found[at], 0]
        masses[at] = sample_weights[found[at]] if sample_weights.size else 1.0
        masses[at] *= class_weights[labels[at]] if class_weights.size else 1.0
        found[at] = 1  # from here on, how many rows the entry stands for
    cast_one(distances[:count], found[:count], k, power, votes)
    return elect_one(distances[:count], votes, labels, masses, np.zeros((2, n_classes)), proba)
