"""From data as it is to answers that people can act on.

`survey` looks at the columns, `choice` makes a plan from that, and `trials` picks between plans.
A `Model` carries the plan out and keeps it: its `preparation`, its learner and its `cutoff`.
`evaluate` judges models. Names load on first use, as evaluation imports much of scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from setaccio.workflow.answers import Answers
    from setaccio.workflow.chunks import fit_source
    from setaccio.workflow.cutoff import Cutoff, negatives_needed
    from setaccio.workflow.evaluation import evaluate
    from setaccio.workflow.model import Model
    from setaccio.workflow.results import Evaluation, Result

_HOMES = {
    "Answers": "answers",
    "Cutoff": "cutoff",
    "Evaluation": "results",
    "Model": "model",
    "Result": "results",
    "evaluate": "evaluation",
    "fit_source": "chunks",
    "negatives_needed": "cutoff",
}
__all__ = [
    "Answers",
    "Cutoff",
    "Evaluation",
    "Model",
    "Result",
    "evaluate",
    "fit_source",
    "negatives_needed",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
