"""Choose a learner, its settings and its preparation from what the data looks like."""

from collections.abc import Mapping
from dataclasses import replace
from inspect import signature
from typing import Any, NamedTuple

from scipy import sparse

import setaccio
from setaccio.workflow import inputs
from setaccio.workflow.expansion import Expansion, Numbers
from setaccio.workflow.preparation import Preparation
from setaccio.workflow.survey import Survey
from setaccio.workflow.targets import Task

LEARNERS = {
    "knn": "KNeighborsClassifier",
    "winnow": "BalancedWinnow",
    "winnow2": "Winnow2",
    "winnow1": "Winnow1",
    "tree": "LazyTreeClassifier",
    "rote": "RoteClassifier",
}
WINNOWS = "winnow", "winnow1", "winnow2"

_ABLE = {"classify": tuple(LEARNERS), "multilabel": ("winnow", "knn"), "regress": ("knn",)}
TABLE_METRICS = "gower", "heom", "hvdm"
_WIDEST_FINGERPRINT = 20_000  # wider rows of bits are bags of words


class Request(NamedTuple):
    """What is asked for. `tunes` is false when too few rows have come to tune on."""

    learner: str
    params: Mapping[str, Any]
    task: Task
    scoring: str | None
    tunes: bool


class Plan(NamedTuple):
    """A learner and a preparation that have learned nothing yet."""

    name: str
    learner: Any
    preparation: Preparation


def parameters(learner: str) -> set[str]:
    """The names of the parameters that a learner takes."""
    if learner not in LEARNERS:
        raise ValueError(f"There is no learner {learner!r}. Choose auto, {', '.join(LEARNERS)}.")
    return set(signature(getattr(setaccio, LEARNERS[learner])).parameters)


def name_of(learner: Any) -> str:
    """The short name of one of this library's learners."""
    kind = type(learner).__name__
    if kind.startswith(("KNeighborsClassifier", "KNeighborsRegressor")):
        return "knn"
    if names := [name for name, own in LEARNERS.items() if own == kind]:
        return names[0]
    raise ValueError(f"A {kind} is not a learner that predicts from a file's columns.")


def plans(request: Request, X: Any, found: Survey) -> list[Plan]:
    """The plans worth trying, the likeliest first. Only `auto` can have more than one."""
    name = _pick(request, X, found)
    options = [_plan(name, request, X, found)]
    undecided = request.learner == "auto" and not request.params and request.task == "classify"
    if undecided and request.tunes and found.text and found.ordinary:
        # The text may be chatter beside columns that no linear rule fits.
        plain = replace(found, shape="mixed", text=[], ids=found.ids + found.text)
        options.append(_plan("knn", request, X, plain))
    return options


def _pick(request: Request, X: Any, found: Survey) -> str:
    able, wanted = _ABLE[request.task], set(request.params)
    if request.learner != "auto":
        if unknown := wanted - parameters(request.learner):
            raise ValueError(f"{request.learner} has no parameter {min(unknown)!r}.")
        if request.task == "regress" and request.learner not in able:
            raise ValueError(
                f"The labels are measurements, which {request.learner} cannot predict. Use knn, "
                "or, if they are classes after all, set the task to classify."
            )
        if request.learner not in able:
            raise ValueError(f"{request.learner} takes one label a row: use winnow or knn.")
        return request.learner
    wordy = found.shape in ("text", "sparse") or (
        sparse.issparse(X) and X.shape[1] > _WIDEST_FINGERPRINT
    )
    for name in ["winnow"] * (wordy or request.task == "multilabel") + list(able):
        if name in able and wanted <= parameters(name):
            return name
    raise ValueError(f"No one learner for these labels takes {' and '.join(sorted(wanted))}.")


def _plan(name: str, request: Request, X: Any, found: Survey) -> Plan:
    params = dict(request.params)
    if name == "knn":
        learner = _neighbours(request, X, found)
    else:
        if isinstance(params.get("fallback"), str):
            params["fallback"] = _fallback(params["fallback"], request, X, found)
        learner = getattr(setaccio, LEARNERS[name])(**params)
    return Plan(name, learner, _preparation(name, params, X, found))


def _fallback(name: str, request: Request, X: Any, found: Survey) -> Any:
    if name not in ("knn", "tree"):
        raise ValueError(f"The fallback must be knn or tree, not {name!r}.")
    return _plan(name, request._replace(learner=name, params={}), X, found).learner


def _neighbours(request: Request, X: Any, found: Survey) -> Any:
    """Under `auto`, tune what is not given. Otherwise only fill in a metric that suits the rows."""
    params, automatic = dict(request.params), request.learner == "auto"
    if "p" in params:
        metric = params.setdefault("metric", "heom" if found.shape == "mixed" else "minkowski")
        if metric not in ("minkowski", "heom", "hvdm"):
            raise ValueError(f"p is the exponent of minkowski, heom and hvdm, and not of {metric}.")
    if found.shape in ("text", "sparse") or (automatic and found.shape == "bits"):
        params.setdefault("metric", "jaccard" if found.shape == "bits" else "cosine")
    name = "KNeighborsRegressor" if request.task == "regress" else "KNeighborsClassifier"
    if request.tunes and (automatic or request.scoring):
        tuner = getattr(setaccio, f"{name}CV")
        if request.task != "multilabel" and params.keys() <= signature(tuner).parameters.keys():
            return tuner(scoring=request.scoring, **params)
    if found.shape == "mixed" or (automatic and isinstance(X, list) and found.shape == "vectors"):
        params.setdefault("metric", "heom")  # a later dict may bring a gap or a word
    elif automatic and found.shape == "vectors":
        params.setdefault("scale", "minmax")
    if "p" in params and params["metric"] != "minkowski":
        params["metric_params"] = {"p": params.pop("p")}
    if automatic:
        params = {"n_neighbors": 10, "weights": "inverse_square"} | params
    return getattr(setaccio, name)(**params)


def _preparation(name: str, params: Mapping[str, Any], X: Any, found: Survey) -> Preparation:
    text = [] if name == "rote" else found.text
    numbers = _expansion(name, params, X, found) if name != "rote" else None
    expansion = None
    if numbers is not None:
        options: dict[str, Any] = {"char_ngram_range": (2, 4)} if found.terse else {}
        if name not in WINNOWS:  # a distance is better off with the usual weights
            options["idf_power"] = 1
        expansion = Expansion(numbers, setaccio.TextVectorizer(**options) if text else None)
    if inputs.is_matrix(X):
        bits = found.shape == "bits" and sparse.issparse(X)
        return Preparation(expansion=expansion, unit_rows=bits and name == "winnow")
    columns = found.ordinary + found.text if name == "rote" else found.ordinary
    if isinstance(X, list) and columns:  # later dicts may bring new keys
        return Preparation(None, text, found.ids, expansion)
    takes_gaps = name in ("tree", "rote") or params.get("metric") in TABLE_METRICS
    means = None if takes_gaps or expansion is not None else found.means
    return Preparation(columns, text, found.ids, expansion, means)


def _expansion(name: str, params: Mapping[str, Any], X: Any, found: Survey) -> Numbers | None:
    """How numbers enter the sparse rows, if the learner cannot take the table as it is."""
    mixed, metric = found.shape == "mixed", params.get("metric")
    if name in ("winnow1", "winnow2"):
        return "raw" if mixed or not inputs.is_matrix(X) else None
    if name == "winnow":
        return "filled" if found.text or (mixed and not isinstance(X, list)) else None
    if found.text:
        if metric in TABLE_METRICS:
            raise ValueError(
                f"The {metric} metric cannot compare the text in {found.text[0]!r}: "
                "use cosine, or leave that column out."
            )
        return "standard" if name == "knn" else "filled"
    return "filled" if mixed and name == "knn" and metric not in (None, *TABLE_METRICS) else None
