"""What each parameter of the neighbour estimators may be."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from setaccio.neighbors.metrics import NAMES
from setaccio.neighbors.scaling import SCALES
from setaccio.neighbors.votes import POWERS

WHOLE = int, np.integer
_REAL = int, float, np.integer, np.floating


class Rule(NamedTuple):
    """A test of a value, and the same in words."""

    accepts: Callable[[Any], Any]
    words: str


def _one_of(names: Collection[str | None], other: Rule | None = None) -> Rule:
    def accepts(value: Any) -> bool:
        if value is None or isinstance(value, str):
            return value in names
        return other is not None and other.accepts(value)

    listed = ", ".join(sorted(map(repr, names)))
    return Rule(accepts, f"one of {listed}" + (f", or {other.words}" if other else ""))


def _or_none(accepts: Callable[[Any], Any], words: str) -> Rule:
    return Rule(lambda value: value is None or accepts(value), f"{words}, or None")


_COUNT = Rule(lambda n: isinstance(n, WHOLE) and 0 < n < 2**62, "a whole number from 1")
_ARRAY = Rule(lambda value: hasattr(value, "__len__") or hasattr(value, "__array__"), "an array")
_MEASURE = Rule(
    lambda metric: callable(metric) or hasattr(metric, "pairwise"), "a function or a DistanceMetric"
)

SEARCHING = {
    "n_neighbors": _or_none(*_COUNT),
    "algorithm": _one_of(("auto", "ball_tree", "kd_tree", "brute")),
    "leaf_size": _COUNT,
    "p": _or_none(lambda p: isinstance(p, _REAL) and p > 0, "a number above 0"),
    "metric": _one_of(NAMES, _MEASURE),
    "metric_params": _or_none(lambda params: isinstance(params, dict), "a dict"),
    "n_jobs": _or_none(lambda n: isinstance(n, WHOLE) and n != 0, "a whole number other than 0"),
    "scale": _one_of((None, *SCALES, "rank")),
    "feature_weights": _one_of((None,), _ARRAY),
    "window": _or_none(*_COUNT),
    "device": _one_of(("cpu", "cuda")),
}
WITHIN_RADIUS = SEARCHING | {
    "radius": _or_none(lambda radius: isinstance(radius, _REAL) and radius >= 0, "0 or more")
}
TRANSFORMING = SEARCHING | {"mode": _one_of(("distance", "connectivity"))}
VOTING = SEARCHING | {
    "weights": _one_of(POWERS, Rule(callable, "a function")),
    "feature_weights": _one_of((None, "winnow"), _ARRAY),
}
CLASSIFYING = VOTING | {
    "class_weight": _one_of(
        (None, "balanced"), Rule(lambda rule: isinstance(rule, dict | list), "a dict or a list")
    )
}


def check_parameters(model: Any, rules: dict[str, Rule]) -> None:
    """Raise ValueError for the first of `model`'s parameters that breaks its rule."""
    for name, (accepts, words) in rules.items():
        if not accepts(value := getattr(model, name)):
            raise ValueError(
                f"The {name!r} parameter of {type(model).__name__} must be {words}. "
                f"Got {value!r} instead."
            )
