"""What all estimators share, once: checked input, growing classes, and the methods on dicts."""

from setaccio.learner.base import (
    Classifier,
    CorrectionError,
    Learner,
    all_or_nothing,
    batch_of,
    raise_winners,
)
from setaccio.learner.explanation import Explanation
from setaccio.learner.labels import Coding, check_labels, encode_labels
from setaccio.learner.rows import Rows, check_rows, refuse_non_finite
from setaccio.learner.weights import check_sample_weight, class_weights

__all__ = [
    "Classifier",
    "Coding",
    "CorrectionError",
    "Explanation",
    "Learner",
    "Rows",
    "all_or_nothing",
    "batch_of",
    "check_labels",
    "check_rows",
    "check_sample_weight",
    "class_weights",
    "encode_labels",
    "raise_winners",
    "refuse_non_finite",
]
