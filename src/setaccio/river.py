"""Any setaccio classifier as a River classifier. This needs ``setaccio[river]``."""

import copy
from typing import Any

from river import base
from sklearn.base import clone

from setaccio.learner import Classifier


class RiverClassifier(base.Classifier):
    """What `wrap` returns. The wrapped classifier is `model`."""

    def __init__(self, model: Classifier) -> None:
        self.model = model

    def learn_one(self, x: dict[Any, Any], y: Any, **options: Any) -> None:
        self.model.learn_one(x, y, **options)

    def predict_one(self, x: dict[Any, Any], **_: Any) -> Any:
        return self.model.predict_one(x)

    def predict_proba_one(self, x: dict[Any, Any], **_: Any) -> dict[Any, float]:
        return self.model.predict_proba_one(x)

    def clone(self, new_params: Any = None, include_attributes: bool = False) -> "RiverClassifier":
        """A copy that has learned nothing, unless `include_attributes`."""
        model = copy.deepcopy(self.model) if include_attributes else clone(self.model)
        return RiverClassifier(**{"model": model, **(new_params or {})})

    @property
    def _multiclass(self) -> bool:
        return True


def wrap(model: Classifier) -> RiverClassifier:
    """`model` as a River classifier, for River's pipelines, ensembles and evaluation.

    Parameters
    ----------
    model : classifier
        Any setaccio classifier, fitted or not. It is not copied: it learns what the wrapper does.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> from setaccio import BalancedWinnow
    >>> model = wrap(BalancedWinnow())
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get() > 0.85
    True
    """
    if not all(hasattr(model, name) for name in ("learn_one", "predict_one", "predict_proba_one")):
        raise TypeError(f"wrap takes a setaccio classifier, not {type(model).__name__}.")
    return RiverClassifier(model)
