"""Checks on a table's shape and values, and on its columns' agreement with training."""

import datetime as dt
import math
from typing import Any

import numpy as np

from setaccio.features.table.columns import Column, Kind, number, read_objects, translate, word

_PARSERS = {
    "number": float,
    "date": lambda text: number(dt.datetime.fromisoformat(text)),
    "boolean": lambda text: float(["false", "true"].index(text.lower())),
}


def as_matrix(X: Any) -> np.ndarray:
    try:
        array = np.asarray(X)
    except ValueError:
        raise ValueError("the rows of X differ in length") from None
    if array.dtype.kind in "SU" and not isinstance(X, np.ndarray):
        array = np.array(X, dtype=object)  # or NumPy would turn the numbers into text
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if np.ma.is_masked(X):
        array = X.astype(float if array.dtype.kind in "iuf" else object).filled(np.nan)
    if array.ndim == 0:
        raise ValueError(f"X must be a frame, an array or a list of rows, not {type(X).__name__}")
    if array.ndim != 2:
        raise ValueError(
            f"X must have rows and columns, and its shape is {array.shape}. Reshape your data: "
            "[x] is one row, and x.reshape(-1, 1) is one column"
        )
    require_values(array.shape)
    return array


def require_values(shape: tuple[int, ...]) -> None:
    for count, what in zip(shape, ("sample", "feature"), strict=True):
        if count == 0:
            raise ValueError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")


def finite(rows: np.ndarray, names: list[str]) -> np.ndarray:
    if np.isinf(rows).any():
        row, column = np.argwhere(np.isinf(rows))[0]
        raise ValueError(
            f"column {names[column]!r}, row {row} is infinity: give a number, or NaN for a gap"
        )
    return rows


def require_length(n_rows: int, n_labels: int | None) -> None:
    if n_labels not in (None, n_rows):
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, y has {n_labels}."
        )


def conform(column: Column, kind: Kind, name: str) -> Column:
    """Read a column as the kind that it had in training."""
    kinds = {kind, column.kind}
    if len(kinds) == 1 or "empty" in kinds or kinds == {"boolean", "number"}:
        return column
    if kind == "nominal" and column.kind != "date":
        cast = bool if column.kind == "boolean" else float
        texts = [None if math.isnan(value) else word(cast(value)) for value in column.values]
        return read_objects(texts, name)
    if column.kind != "nominal":
        raise ValueError(f"column {name!r} held {kind} values in training, not {column.kind}s")
    meanings = []
    for place, text in enumerate(column.words):
        try:
            meanings.append(_PARSERS[kind](text))
        except ValueError:
            row = np.argmax(column.values == place)
            raise ValueError(
                f"column {name!r} held {kind}s in training, but row {row} has {text!r}"
            ) from None
    return Column(kind, translate(column.values, meanings))
