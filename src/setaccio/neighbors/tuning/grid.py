"""The candidates that a self-tuning model tries, and what it picks for those left to it."""

import itertools
from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from setaccio.learner import Rows
from setaccio.neighbors.metrics import MINKOWSKI, MIXED, heeds_scale
from setaccio.neighbors.relevance import without_ids

AUTO = "auto"
N_NEIGHBORS = (1, 2, 3, 5, 7, 10, 14, 20, 28, 40)
RULES = ("uniform", "distance", "inverse_square")

_WIDEST_TABLE = 100
_WIDEST_WEIGHED = 400  # thin rows; wider ones are words or fingerprints, too many to weigh
_LARGEST_TABLE = 400_000  # cells; from there, plain numbers have faster engines
_THIN = 0.3  # the share of values other than 0 below which rows are like sets of words


class Grid(NamedTuple):
    """Each setting needs a search. That search serves every k and every vote rule."""

    settings: list[dict[str, Any]]
    ks: list[int]
    rules: list[str]

    def candidates(self) -> list[dict[str, Any]]:
        return [
            {"n_neighbors": k, "weights": rule, **setting}
            for setting, k, rule in itertools.product(*self)
        ]


def make_grid(given: dict[str, Any], rows: Rows, nominal: np.ndarray | None, classes: bool) -> Grid:
    """Fill in each of the `given` parameters that is "auto".

    `nominal` is None for plain numbers. `classes` is whether the targets are.
    """
    chosen = {name: _as_list(name, value) for name, value in given.items() if not _is_auto(value)}
    ks = chosen.get("n_neighbors") or [k for k in N_NEIGHBORS if k < rows.shape[0]] or [5]
    if not all(isinstance(k, int | np.integer) and k > 0 for k in ks):
        raise ValueError(f"n_neighbors must be whole numbers above 0, not {ks}.")
    rules = chosen.get("weights", RULES)
    if not all(rule in RULES for rule in rules):
        raise ValueError(f"weights must be among {RULES}, not {rules}.")

    values = rows.data if sparse.issparse(rows) else rows
    thin = nominal is None and bool(np.count_nonzero(values) < _THIN * np.prod(rows.shape))
    metrics = _chosen_metrics(chosen) or _metrics(rows, nominal, classes, thin)
    mask = None if nominal is None else without_ids(rows, nominal)
    plain = None if mask is None or mask.all() else mask
    weighable = not thin or rows.shape[1] <= _WIDEST_WEIGHED
    settings = []
    for metric, p in metrics:
        exponent = {} if p is None else {"metric_params": {"p": p}} if metric in MIXED else {"p": p}
        # More candidates than these chose no better, and often worse: the best is partly luck.
        full = p == 1 or metric in ("manhattan", "gower") or (p is None and "metric" in chosen)
        learns = full and weighable and metric in (*MIXED, *MINKOWSKI)
        for place, scale in enumerate(chosen.get("scale") or _scales(metric, nominal, thin, full)):
            weights = [plain, "winnow"] if learns and place == 0 else [plain]
            settings += [
                {"metric": metric, **exponent, "scale": scale, "feature_weights": factors}
                for factors in chosen.get("feature_weights", weights)
            ]
    return Grid(settings, [int(k) for k in ks], list(rules))


def _scales(metric: Any, nominal: np.ndarray | None, thin: bool, full: bool) -> list[Any]:
    if metric in MIXED:
        return [None] if nominal is not None and nominal.all() else ["minmax", "rank"][: 1 + full]
    scalable = not thin and metric != "precomputed" and heeds_scale(metric)
    return ["standard", None] if scalable else [None]


def _chosen_metrics(chosen: dict[str, list[Any]]) -> list[tuple[Any, Any]]:
    """Each metric asked for, with each exponent that it takes. `p` alone is Minkowski's."""
    pairs = []
    for metric in chosen.get("metric", ["minkowski"] if "p" in chosen else []):
        usual = [2, 1] if metric == "minkowski" else [None]
        takes_p = metric in ("minkowski", "heom", "hvdm")
        pairs += [(metric, p) for p in (chosen.get("p", usual) if takes_p else [None])]
    return pairs


def _metrics(
    rows: Rows, nominal: np.ndarray | None, classes: bool, thin: bool
) -> list[tuple[Any, Any]]:
    small = rows.shape[1] <= _WIDEST_TABLE and np.prod(rows.shape) <= _LARGEST_TABLE
    if nominal is not None or (small and not thin):
        names = ["heom", "hvdm"] if classes and nominal is not None and nominal.any() else ["heom"]
        return list(itertools.product(names, [1, 2]))
    names = ["euclidean", "manhattan"] + ["cosine"] * (rows.shape[1] > 8)
    if thin:
        values = rows.data if sparse.issparse(rows) else rows[rows != 0]
        names = ["jaccard", "cosine"] if np.all(values == 1) else ["cosine", "euclidean"]
        names += ["manhattan"] * (rows.shape[1] <= _WIDEST_WEIGHED)
    return [(name, None) for name in names]


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == AUTO


def _as_list(name: str, value: Any) -> list[Any]:
    """One candidate may stand for a list of one."""
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [value]
    values = list(value)
    if not values:
        raise ValueError(f"{name} has no candidates: give at least one, or 'auto'.")
    one_array = name == "feature_weights" and all(isinstance(each, Real) for each in values)
    return [np.array(values)] if one_array else values
