"""Weights of samples and of classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def check_sample_weight(weights: Any, n_rows: int, *, allow_all_zero: bool = False) -> np.ndarray:
    """A new float64 array with a finite weight of 0 or more for each row; None gives ones."""
    if weights is None:
        return np.ones(n_rows)
    weights = np.array(weights, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if not (good := np.isfinite(weights) & (weights >= 0)).all():
        row = good.argmin()
        raise ValueError(
            f"sample_weight must be finite and not negative, but is {weights[row]} at row {row}."
        )
    if not (allow_all_zero or weights.any()):
        raise ValueError("Every sample weight is zero, so there is nothing to learn from.")
    return weights


def class_weights(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Each class's weight, given the total sample weight that each has.

    `class_weight` is None, "balanced" (every class then weighs the same in all), or a dict, in
    which a class left out has weight 1. A dict may name classes that are yet to come.
    """
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        share = totals.sum() / max(1, np.count_nonzero(totals))
        return np.divide(share, totals, out=np.ones(len(classes)), where=totals > 0)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    if not all(0 <= weight < np.inf for weight in class_weight.values()):
        raise ValueError(f"class_weight must be finite and not negative: {class_weight!r}.")
    return np.array([class_weight.get(label, 1.0) for label in classes.tolist()], dtype=np.float64)
