"""Input that only nearest neighbours take: dicts of numbers, and precomputed distances."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from setaccio.learner import Rows, check_rows
from setaccio.learner.rows import place_of

_ALWAYS_DENSE = 64  # columns


def is_dicts(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)


def read_dicts(X: Sequence[Any], places: Mapping[str, int]) -> tuple[Rows, list[str]]:
    """Rows of float64 with the columns `places`, then the new names that are returned too.

    As in River, a key that a dict lacks is 0. Wide rows that are mostly zero come out sparse.
    """
    for row, x in enumerate(X):
        if not isinstance(x, Mapping):
            raise TypeError(f"Row {row} of X is not a dict, as row 0 is.")
    keys = list(chain.from_iterable(X))
    new: dict[str, int] = {}
    place = {
        key: places[name] if name in places else new.setdefault(name, len(places) + len(new))
        for key in dict.fromkeys(keys)
        for name in [str(key)]
    }
    starts = np.cumsum([0, *map(len, X)])
    given = list(chain.from_iterable(x.values() for x in X))
    values = _finite_numbers(given)
    if values is None:
        at = next(at for at, value in enumerate(given) if _finite_numbers([value]) is None)
        raise ValueError(
            f"Row {starts.searchsorted(at, 'right') - 1} of X has {given[at]!r} for {keys[at]!r}, "
            "where a finite number is needed. For words, dates and gaps, use metric='heom'."
        )
    shape = len(X), len(places) + len(new)
    if not shape[1]:
        raise ValueError("The first examples must have at least one feature.")
    columns = np.fromiter(map(place.__getitem__, keys), np.intp, len(keys))
    if shape[1] > _ALWAYS_DENSE and 4 * len(values) < shape[0] * shape[1]:
        return check_rows(sparse.csr_array((values, columns, starts), shape=shape)), list(new)
    rows = np.zeros(shape)
    rows[np.repeat(np.arange(len(X)), np.diff(starts)), columns] = values
    return rows, list(new)


def _finite_numbers(given: list[Any]) -> np.ndarray | None:
    if any(issubclass(kind, str | bytes) for kind in set(map(type, given))):
        return None
    try:
        values = np.fromiter(map(float, given), np.float64, len(given))
    except (TypeError, OverflowError):
        return None
    return values if np.isfinite(values).all() else None


def check_distances(X: Any) -> Rows:
    """A precomputed matrix. In a sparse one a stored 0 is a distance, and a blank is none."""
    if sparse.issparse(X) and X.format not in ("csr", "csc", "coo", "lil"):
        raise TypeError(
            f"Sparse matrix in {X.format!r} format is not supported due to its handling of "
            "explicit zeros. Build the graph as CSR."
        )
    matrix = check_rows(X, ordered=False)
    values = matrix.reshape(-1) if isinstance(matrix, np.ndarray) else matrix.data
    if values.size and values.min() < 0:
        raise ValueError(
            "Negative values in data passed to precomputed distance matrix, first at "
            f"{place_of(matrix, int((values < 0).argmax()))}. Pass distances, not similarities."
        )
    if sparse.issparse(matrix) and not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix
