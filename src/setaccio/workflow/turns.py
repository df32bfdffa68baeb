"""Answer, and then learn, each of many labelled texts that came together.

The result is that of ``answer`` and ``partial_fit`` on each in turn. But the text is read once and
all together, and each row then takes Winnow's compiled way for dicts.
"""

from typing import Any

import numpy as np
from scipy import sparse

from setaccio.workflow import inputs
from setaccio.workflow.answers import Answers
from setaccio.workflow.model import Model

_FEWEST = 4
_WORDS_A_ROW = 4000  # Winnow indexes this many columns for dicts in the time that a row saves


def suits(model: Model, y: list[np.ndarray]) -> bool:
    """Whether `take_turns` serves this fitted model and these rows' labels, and saves time."""
    learner, preparation = model.learner_, model.preparation_
    return (
        (model.learner_name_, model.task_) == ("winnow", "classify")
        and bool(preparation.text)
        and preparation.columns == []
        and learner.max_features is None
        and len(y) >= _FEWEST + learner.n_features_in_ // _WORDS_A_ROW
        and {label.item() for label in y} <= set(model.classes_.tolist())
    )


def take_turns(model: Model, X: list[Any], y: list[np.ndarray]) -> Answers:
    """The answer that each of the dicts `X` got just before the model learned it."""
    learner, preparation = model.learner_, model.preparation_
    assert preparation.expansion is not None
    vectorizer = preparation.expansion.vectorizer
    assert vectorizer is not None
    rows = vectorizer.transform_in_turn(inputs.documents(X, preparation.text))
    width = max(len(vectorizer.vocabulary_), learner.n_features_in_)
    # A row of no weight teaches nothing, and makes room for the new words.
    blank = sparse.csr_array((1, width), dtype=np.float32)
    learner.partial_fit(blank, model.classes_[:1], sample_weight=0)
    chances = []
    for (before, after), label in zip(rows, y, strict=True):
        chances.append(list(learner.predict_proba_one(before).values()))
        learner.learn_one(after, label.item())
    model._count(len(y))
    probabilities = np.array(chances)
    predictions, confidence = model._decide(probabilities)
    return Answers(predictions, probabilities, confidence, None, np.full(len(y), None))
