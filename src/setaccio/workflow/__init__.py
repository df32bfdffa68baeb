"""From data as it is to answers that people can act on.

`survey` looks at the columns, `choice` makes a plan from that, and `trials` picks between plans.
A `Model` carries the plan out and keeps it: its `preparation`, its learner and its `cutoff`.
`evaluate` judges models. Names load on first use, as evaluation imports much of scikit-learn.
"""

from typing import TYPE_CHECKING

from setaccio.lazy import exporter

if TYPE_CHECKING:
    from setaccio.workflow.answers import Answers
    from setaccio.workflow.chunks import fit_source
    from setaccio.workflow.cutoff import Cutoff, negatives_needed
    from setaccio.workflow.evaluation import evaluate
    from setaccio.workflow.model import Model
    from setaccio.workflow.results import Evaluation, Result

_EXPORTS = {
    "answers": ("Answers",),
    "chunks": ("fit_source",),
    "cutoff": ("Cutoff", "negatives_needed"),
    "evaluation": ("evaluate",),
    "model": ("Model",),
    "results": ("Evaluation", "Result"),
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
__getattr__ = exporter(__name__, _EXPORTS)
