"""``setaccio info``"""

import json
from dataclasses import asdict
from typing import Any

from setaccio.cli.options import Json, ModelPath
from setaccio.cli.terminal import counted
from setaccio.printing import printable

_MOST_WEIGHTS = 32


def info(*, model_path: ModelPath, as_json: Json = False) -> None:
    """Describe a saved model."""
    from setaccio.cli.data import load_model
    from setaccio.workflow.description import describe_learner, listed

    model = load_model(model_path)
    facts = _facts(model)
    if as_json:
        print(json.dumps(facts, default=str))
        return
    lines = facts | {"learner": describe_learner(model.learner_name_, model.learner_)}
    if model.cutoff_ is not None:
        since = f"; {counted(model.unchecked_, 'example')} learned since" * (model.unchecked_ > 0)
        lines["cutoff"] = f"{model.cutoff_}{since}"
    if "weights" in facts:
        lines["weights"] = " ".join(
            f"{name}={value:.4g}" for name, value in facts["weights"].items()
        )
    lines["choices"] = " ".join(model.choices_)
    for name, value in lines.items():
        shown = listed(value, 20) if isinstance(value, list) else value
        if shown not in (None, ""):
            print(f"{name.replace('_', ' '):<12} {printable(shown)}")


def _facts(model: Any) -> dict[str, Any]:
    learner, preparation, schema = model.learner_, model.preparation_, model.schema_
    facts = {
        "learner": model.learner_name_,
        "task": model.task_,
        "label": schema and schema.label,
        "classes": None if model.task_ == "regress" else model.class_names(),
        "examples": model.n_samples_seen_,
        "stored_rows": getattr(learner, "n_samples_fit_", None),
        "features": learner.n_features_in_,
        "columns": preparation.columns,
        "text": preparation.text,
        "set_aside": preparation.aside,
        "id": schema and schema.id,
        "cutoff": model.cutoff_ and asdict(model.cutoff_) | {"learned_since": model.unchecked_},
        "choices": model.choices_,
    }
    if model.learner_name_ in ("winnow1", "winnow2"):
        facts["threshold"] = learner.threshold_
    if model.learner_name_ == "winnow1":
        facts["rule"] = "; ".join(learner.rule(model.feature_names()).splitlines())[:2000]
    weights = getattr(learner, "feature_weights_", None)
    if not model.is_lazy and len(learner.coef_) == 1:
        weights = learner.coef_[0]
    if weights is not None and len(weights) <= _MOST_WEIGHTS:
        facts["weights"] = dict(zip(model.column_names(), weights.tolist(), strict=False))
    return facts
