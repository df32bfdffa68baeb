"""Split rows for cross-validation, always in the same way."""

import warnings

import numpy as np


def make_folds(y: np.ndarray, n_folds: int, stratify: bool) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows to train on and to test on in each fold: shuffled, and stratified where possible."""
    from sklearn.model_selection import KFold, StratifiedKFold

    if not 2 <= n_folds <= len(y):
        raise ValueError(
            f"{len(y)} labelled rows cannot be cut into {n_folds} folds: "
            "there must be at least 2 folds, and a row for each."
        )
    if stratify:
        y = np.unique(y, return_inverse=True)[1]
        stratify = np.bincount(y).max() >= n_folds
    splitter = (StratifiedKFold if stratify else KFold)(n_folds, shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # a tiny class is absent from some folds
        return list(splitter.split(np.empty(len(y)), y))
