"""Answer, and then learn, each of many labelled texts that came together.

The result is that of ``answer`` and ``partial_fit`` on each in turn. But the text is read once and
all together, and each row then takes Winnow's compiled way for dicts.
"""

from typing import Any

import numpy as np

from setaccio.workflow import inputs
from setaccio.workflow.answers import Answers
from setaccio.workflow.model import Model


def suits(model: Model, y: list[np.ndarray]) -> bool:
    """Whether `take_turns` serves this fitted model and these rows' labels."""
    learner, preparation = model.learner_, model.preparation_
    return (
        (model.learner_name_, model.task_) == ("winnow", "classify")
        and bool(preparation.text)
        and preparation.columns == []
        and learner.max_features is None
        and {label.item() for label in y} <= set(model.classes_.tolist())
    )


def take_turns(model: Model, X: list[Any], y: list[np.ndarray]) -> Answers:
    """The answer that each of the dicts `X` got just before the model learned it."""
    learner, preparation = model.learner_, model.preparation_
    assert preparation.expansion is not None
    vectorizer = preparation.expansion.vectorizer
    assert vectorizer is not None
    rows = vectorizer.transform_in_turn(inputs.documents(X, preparation.text))
    learner.widen(max(len(vectorizer.vocabulary_), learner.n_features_in_))
    chances = []
    for (before, after), label in zip(rows, y, strict=True):
        chances.append(list(learner.predict_proba_one(before).values()))
        learner.learn_one(after, label.item())
    model._count(len(y))
    probabilities = np.array(chances)
    predictions, confidence = model._decide(probabilities)
    return Answers(predictions, probabilities, confidence, None, np.full(len(y), None))
