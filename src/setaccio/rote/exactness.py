"""See that rows are equal bit for bit just when the user's values are equal."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import narwhals as nw
import numpy as np

from setaccio.compute.jit import kernel
from setaccio.features.table import is_frame

LONG = 2.0**53
"""From here on, float64 rounds some whole numbers."""


@kernel
def tidy(values: np.ndarray) -> bool:
    """Leave one kind of NaN and one of zero, and tell whether any value is `LONG`."""
    long = False
    for place in range(len(values)):
        value = values[place]
        values[place] = np.nan if np.isnan(value) else value + 0.0
        long |= abs(value) >= LONG
    return long


def refuse_rounded(X: Any) -> None:
    """Whole numbers that float64 rounds, such as hashes, would match their neighbours."""
    lines: Iterable[Any] = [X.tocsr().data] if hasattr(X, "tocsr") else X
    if is_frame(X):
        lines = nw.from_native(X, eager_only=True).iter_rows()
    for line in lines:
        for value in line.values() if isinstance(line, Mapping) else line:
            whole = not isinstance(value, float | str) and isinstance(value, numbers.Integral)
            if whole and int(float(value)) != int(value):
                raise ValueError(f"{value} is too long to match exactly: pass its column as text.")
