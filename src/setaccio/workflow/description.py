"""The choices made for the user, in words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from setaccio.workflow.survey import Survey

_SHAPES = {
    "text": "text",
    "mixed": "a mixed table",
    "vectors": "vectors",
    "bits": "sparse bits",
    "sparse": "sparse rows",
}


def listed(names: Sequence[Any], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def describe(model: Any, found: Survey, y: np.ndarray) -> list[str]:
    """A sentence for each choice that a model has made about rows that look like `found`."""
    preparation, learner = model.preparation_, model.learner_
    columns = {
        "Set aside as ids": found.ids,
        "Set aside, as the other columns did better alone": preparation.aside[len(found.ids) :],
        "Read as text": preparation.text,
    }
    sentences = [f"{what}: {listed(names)}." for what, names in columns.items() if names]
    if model.task_ == "regress":
        sentences.insert(0, "The labels are measurements, so this is regression.")
    elif model.task is None and model.task_ == "classify" and _are_amounts(y):
        sentences.insert(0, "The labels are taken for classes. If not, set the task to regress.")
    shape = "text and ordinary columns" if found.text and found.ordinary else _SHAPES[found.shape]
    summary = describe_learner(model.learner_name_, learner)
    if hasattr(learner, "best_params_"):
        score = learner.scoring_.replace("neg_brier_score", "the Brier score")
        summary += f", tuned by leave-one-out on {score}"
    chosen = f"For {shape}, chose {summary}." if model.learner == "auto" else f"Using {summary}."
    return [*sentences, chosen]


def _are_amounts(y: np.ndarray) -> bool:
    """Whether the labels are numbers that run too high to be plainly the codes of classes."""
    try:
        return max(map(float, set(y.tolist()))) > 20
    except (TypeError, ValueError):
        return False


def describe_learner(name: str, learner: Any) -> str:
    """A learner's name, with the settings that it was given or has tuned."""
    defaults = type(learner)().get_params(deep=False)
    settings = {
        key: value
        for key, value in learner.get_params(deep=False).items()
        if repr(value) != repr(defaults[key]) and key != "scoring"
    }
    if name == "knn":
        settings = {"n_neighbors": learner.n_neighbors} | settings
        settings |= getattr(learner, "best_params_", {})
        settings |= settings.pop("metric_params", None) or {}
        if hasattr(learner, "effective_metric_"):
            settings["metric"] = learner.effective_metric_
        if isinstance(settings.get("feature_weights"), np.ndarray):
            del settings["feature_weights"]
    shown = [
        f"{'k' if key == 'n_neighbors' else key}={_show(value)}"
        for key, value in settings.items()
        if value is not None
    ]
    return f"{name} ({', '.join(shown)})" if shown else name


def _show(value: Any) -> str:
    if hasattr(value, "get_params"):
        return type(value).__name__
    return f"{value:g}" if isinstance(value, float) else " ".join(str(value).split())[:40]
