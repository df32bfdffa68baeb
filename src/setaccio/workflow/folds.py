"""Split rows for cross-validation, always in the same way."""

import numpy as np


def make_folds(y: np.ndarray, n_folds: int, stratify: bool) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows to train on and to test on in each fold: shuffled, and stratified where possible.

    These are the folds of scikit-learn's ``StratifiedKFold`` or ``KFold`` with ``shuffle=True`` and
    ``random_state=0``. Importing those would double the time of a small command.
    """
    if not 2 <= n_folds <= len(y):
        raise ValueError(
            f"{len(y)} labelled rows cannot be cut into {n_folds} folds: "
            "there must be at least 2 folds, and a row for each."
        )
    random, dealt = np.random.RandomState(0), np.arange(len(y)) % n_folds
    folds, classes = np.empty(len(y), int), _rows_by_class(y) if stratify else []
    if max(map(len, classes), default=0) < n_folds:
        folds[random.permutation(len(y))] = np.sort(dealt)
    else:
        for rows in classes:
            folds[rows], dealt = random.permutation(np.sort(dealt[: len(rows)])), dealt[len(rows) :]
    return [(np.flatnonzero(folds != n), np.flatnonzero(folds == n)) for n in range(n_folds)]


def _rows_by_class(y: np.ndarray) -> list[list[int]]:
    """Classes are in the order in which they first appear."""
    rows: dict[object, list[int]] = {}
    for row, label in enumerate(y.tolist()):
        rows.setdefault(label, []).append(row)
    return list(rows.values())
