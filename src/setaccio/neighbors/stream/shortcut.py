"""The shortcut for dicts, on dense rows of float64 with named columns.

It declines whatever is unusual (a new key or class, a bad value), and the general path then answers
or raises. That path drops the shortcut whenever it changes the model, so the arrays that the bound
kernels are given keep their types.
"""

import math
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from setaccio.compute.stash import bind
from setaccio.features import TableEncoder
from setaccio.neighbors import metrics
from setaccio.neighbors.scaling import Scaling, scaling_of
from setaccio.neighbors.stream import scan
from setaccio.neighbors.stream.scan import MOST_VOTERS, SCREEN, Ballots, Poll, Reader, State
from setaccio.neighbors.votes import POWERS
from setaccio.search import COSINE_ZERO, Metric
from setaccio.search.distances import formula

if TYPE_CHECKING:
    from setaccio.neighbors.voting import VotingNeighbors

_MOST_VALUES = 1 << 18  # beyond this an index repays the general path
_NONE = np.empty(0)
_REAL = {float, int, np.float64, np.int64}


class Stream:
    """What stays the same from one example to the next. It is given its model at each call."""

    def __init__(self, model: "VotingNeighbors") -> None:
        classes: Any = getattr(model, "classes_", _NONE)
        self.classes: list[Hashable] = classes.tolist()
        # By type too, so that a label that only equals a class is judged by the general path.
        spellings = [*enumerate(self.classes), *enumerate(classes)]
        self._codes = {(type(label), label): code for code, label in spellings}
        self._label_types = {kind for kind, _ in self._codes}
        self._averages = not hasattr(model, "classes_")
        self._names = set(model.feature_names_in_)
        self._places = _places(model.feature_names_in_.tolist())
        rows, weights = model._store.rows, model._store.weights
        small = rows.size <= _MOST_VALUES  # and so worth the passes over them that follow
        self._numeric = model._table is None or (small and _is_numeric(model._table, rows))
        lacking = 0.0 if model._table is None else math.nan
        self._reader = Reader.of(self._places, model.n_features_in_, lacking)
        self._read = bind(scan.read, self._reader, None, 0)
        self._answer: Any = None
        if (
            small
            and self._numeric
            and (weights is None or weights.all())
            and (metric := _metric(model))
        ):
            self._prepare_scan(model, metric)

    def learn(self, model: "VotingNeighbors", x: Mapping[Any, Any], y: Any, name: Any) -> bool:
        """Store the example, whose id is `name`, and return True, or decline."""
        window, row = model.window, self._reader.row
        if not (window is None or (type(window) is int and window > 0)):
            return False
        if self._averages:
            target = y if type(y) in _REAL and abs(y) < 1e308 else None
        else:
            target = self._codes.get((type(y), y)) if type(y) in self._label_types else None
        if target is None or not (name is None or model._store.takes_id(name)):
            return False
        if self._numeric:
            if not self._read(id(x)):
                return False
        elif type(x) is dict and x.keys() <= self._names and model._table is not None:
            row = model._table.learn([x])[0]
        else:
            return False
        model._store.add_one(row, target, window, name)
        model.n_samples_seen_ += 1
        if window and not self._numeric:
            model._bound_words()
        return True

    def elect(self, model: Any, x: Mapping[Any, Any], proba: np.ndarray = _NONE) -> int:
        """The winner's code, with the shares written to `proba`; or -1 to decline."""
        factors = _NONE if model.class_weight is None else model._class_factors()[0]
        if factors is not _NONE and (factors is None or not factors.all()):
            return -1
        return self._answer(id(x), poll, factors, proba) if (poll := self._poll(model)) else -1

    def shares(self, model: Any, x: Mapping[Any, Any]) -> dict[Hashable, float]:
        """Each class's probability; or nothing, to decline."""
        proba = np.zeros(len(self.classes))
        if self.elect(model, x, proba) < 0:
            return {}
        return dict(zip(self.classes, proba.tolist(), strict=True))

    def average(self, model: "VotingNeighbors", x: Mapping[Any, Any]) -> float:
        """The mean of the neighbours' targets; or NaN, to decline."""
        return self._answer(id(x), poll) if (poll := self._poll(model)) else math.nan

    def _prepare_scan(self, model: "VotingNeighbors", metric: Metric) -> None:
        width, targets = model.n_features_in_, model._store.targets
        self._weights, self._cosine = metric.scaling(width)[0], metric.name == "cosine"
        state = State(
            self._reader,
            Ballots.of(len(self.classes)),
            formula(metric, width),
            COSINE_ZERO if self._cosine else -math.inf,
            metric.name == "minkowski" and width <= 2 * SCREEN,
        )
        poll = Poll(np.empty((1, 1)), np.empty((1, 1), targets.dtype), _NONE, _NONE, _NONE, 0, 0)
        variant: Any = type(state.formula), targets.dtype
        if self._averages:
            self._answer = bind(scan.average, state, variant, 0, poll)
        else:
            self._answer = bind(scan.elect, state, variant, 0, poll, _NONE, _NONE)

    def _poll(self, model: "VotingNeighbors") -> Poll | None:
        store, k, rule = model._store, model.n_neighbors, model.weights
        rows, sample_weights = store.rows, store.weights
        small = 0 < rows.size <= _MOST_VALUES and type(k) is int and 0 < k <= MOST_VOTERS // 4
        if not (self._answer and small and type(rule) is str and rule in POWERS):
            return None
        weights: Any = self._weights
        offset: Any = _NONE
        if model._table is not None or model.scale is not None:
            if model._table is not None and model.scale not in (None, "minmax"):
                return None
            scales, centres = _scaling(model)
            if scales is not None:
                weights = scales * weights if weights.size else scales
                offset = centres if self._cosine else _NONE
        sample_weights = _NONE if sample_weights is None else sample_weights
        return Poll(rows, store.targets, sample_weights, weights, offset, k, POWERS[rule])


def stream_of(model: "VotingNeighbors") -> Stream | None:
    """The model's shortcut, if it can have one."""
    if (cache := getattr(model, "_cache", None)) is None:
        return None
    if cache.stream is None:
        cache.stream = _can_stream(model) and Stream(model)
    return cache.stream or None


def _can_stream(model: "VotingNeighbors") -> bool:
    if model.outputs_2d_ or not hasattr(model, "feature_names_in_"):
        return False
    rows = model._store.held
    dense = isinstance(rows, np.ndarray) and rows.dtype == np.float64
    return dense and model.effective_metric_ != "precomputed"


def _is_numeric(table: TableEncoder, rows: Any) -> bool:
    return set(table.kinds) == {"number"} and not np.isnan(rows).any()


def _places(names: list[str]) -> dict[Any, int]:
    """Each key's column. A whole number names the column that spells it."""
    places: dict[Any, int] = {name: place for place, name in enumerate(names)}
    numbers = [name for name in names if name.isdecimal() and len(name) < 19]
    return places | {int(name): places[name] for name in numbers if str(int(name)) == name}


def _metric(model: "VotingNeighbors") -> Metric | None:
    """On numbers with no gaps, HEOM is Minkowski's distance in units of each column's range."""
    name, params = model.effective_metric_, model.effective_metric_params_
    if name == "heom":
        p = params.get("p") or 2
        return Metric("minkowski", p, model.feature_weights_) if p in (1, 2) else None
    return metrics.own_metric(name, params, model.n_features_in_, Scaling(model.feature_weights_))


def _scaling(model: "VotingNeighbors") -> Scaling:
    if model._table is None:
        return model._scaling()
    return scaling_of(model._summary(), "minmax", constant=0.0)
