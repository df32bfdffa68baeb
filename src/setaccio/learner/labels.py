"""Labels, and classes that grow and stay sorted."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import column_or_1d

_FAMILIES = dict.fromkeys("biuf", "numbers") | dict.fromkeys("UT", "strings")
_FEW = 100  # labels, which are sooner looked up one by one than grouped


class Coding(NamedTuple):
    classes: np.ndarray
    """All classes, old and new, sorted."""
    codes: np.ndarray
    """Each label's place in `classes`, as int32."""
    moved: np.ndarray | None
    """Each old class's place in `classes`; None if no class is new."""


def check_labels(y: Any, n_rows: int | None = None) -> np.ndarray:
    """`y` as a 1-D array of one kind of discrete label, with none missing, one for each row."""
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    labels = np.asarray(np.where(y.mask, None, y) if np.ma.is_masked(y) else y)
    if labels.dtype.kind in "US" and isinstance(y, list | tuple):
        _narrow(np.array(y, dtype=object).ravel())  # NumPy has spelled out any numbers and NaN
    if labels.ndim != 1:
        labels = column_or_1d(labels, warn=True)
    if n_rows is not None and len(labels) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, y has {len(labels)}."
        )
    if labels.dtype.kind == "O":
        labels = _narrow(labels)
    if labels.dtype.kind in "fmM" and not (finite := np.isfinite(labels)).all():
        raise ValueError(f"y contains NaN or infinity at row {finite.argmin()}. Drop such rows.")
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported: labels must be discrete.")
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise ValueError(
            "Unknown label type: continuous. A classifier needs discrete labels: "
            "use a regressor, or pass the labels as strings."
        )
    return labels


def _narrow(labels: np.ndarray) -> np.ndarray:
    """An object array of strings as it is; one of numbers, with their own dtype."""
    values = labels.tolist()
    types = set(map(type, values))
    if all(issubclass(kind, str) for kind in types) or types == {bytes}:
        return labels
    if all(issubclass(kind, int | float | np.number | np.bool_) for kind in types):
        return np.array(values)
    for row, value in enumerate(values):
        if value is None or (str(value) in ("nan", "<NA>", "NaT") and not isinstance(value, str)):
            raise ValueError(f"y has no label ({value}) at row {row}. Drop such rows.")
    names = " and ".join(sorted(kind.__name__ for kind in types))
    raise ValueError(f"Unknown label type: y holds {names}. Use all strings or all numbers.")


def encode_labels(labels: np.ndarray, known: np.ndarray | None = None) -> Coding:
    """Merge checked `labels` into the sorted classes `known`, and number them."""
    if known is not None and len(labels) < _FEW and known.dtype == labels.dtype != object:
        codes = known.searchsorted(labels)
        if len(known) and known.take(codes, mode="clip").tolist() == labels.tolist():
            return Coding(known, codes.astype(np.int32), None)
    distinct, codes = _distinct(labels)
    if known is None or not len(known):
        return Coding(distinct, codes, np.empty(0, np.int32))
    if len(distinct) and _family(known) != _family(distinct):
        raise ValueError(
            f"The labels are {_family(distinct)}, but the model's classes are {_family(known)}."
        )
    classes, moved = known, None
    places = known.searchsorted(distinct)
    if (known.take(places, mode="clip") != distinct).any():
        classes = np.union1d(known, distinct)
        given = {*known.tolist(), *distinct.tolist()}
        if classes.dtype.kind == "f" and given != set(classes.tolist()):
            raise ValueError(
                f"Labels of {distinct.dtype} and classes of {known.dtype} cannot be joined "
                "without rounding some. Give all labels one dtype."
            )
        moved = classes.searchsorted(known).astype(np.int32)
        places = classes.searchsorted(distinct)
    return Coding(classes, places.astype(np.int32)[codes], moved)


def _distinct(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels, sorted, and each label's place among them."""
    if labels.dtype.kind in "biu":
        numbers = labels.astype(np.intp, copy=False)
        if 0 <= np.bitwise_or.reduce(numbers) < 4096:
            present = np.bincount(numbers).astype(bool)
            codes = (present.cumsum(dtype=np.int32) - 1).take(numbers)
            return present.nonzero()[0].astype(labels.dtype), codes
    if labels.dtype.kind != "O":  # a sample mostly has every class, and spares sorting the rest
        distinct = np.unique(labels[:: 1 + len(labels) // 256])
        codes = distinct.searchsorted(labels)
        if (missed := distinct.take(codes, mode="clip") != labels).any():
            distinct = np.union1d(distinct, labels[missed])
            codes = distinct.searchsorted(labels)
        return distinct, codes.astype(np.int32)
    values = labels.tolist()  # hashing objects is far quicker than comparing them
    places = {value: place for place, value in enumerate(sorted(set(values)))}
    codes = np.fromiter(map(places.__getitem__, values), np.int32, len(values))
    return np.array(list(places), dtype=labels.dtype), codes


def _family(labels: np.ndarray) -> str:
    kind = (np.asarray(labels[0]) if labels.dtype.kind == "O" else labels).dtype.kind
    return _FAMILIES.get(kind, "bytes" if kind == "S" else "times")
