"""What an input holds, asked before it is read: does it need a `TableEncoder` at all?"""

import datetime as dt
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from setaccio.compute.card import on_card
from setaccio.features.table.columns import is_gap
from setaccio.features.table.dicts import is_dicts
from setaccio.features.table.frames import beyond_numbers, has_only_numbers, is_frame, read_frame

_NOT_PLAIN = str, bytes, dt.date, dt.time, dt.timedelta, np.datetime64, np.timedelta64


def is_mixed(X: Any) -> bool:
    """Whether `X` holds words, dates or times. Numbers, booleans and gaps do not count."""
    if sparse.issparse(X) or on_card(X) or has_only_numbers(X):
        return False
    if is_frame(X):
        columns = (read_frame(X, [place])[0] for place in beyond_numbers(X))
        return any(column.kind in ("nominal", "date") for column in columns) or any(
            dtype.is_temporal() for dtype in nw.from_native(X, eager_only=True).schema.values()
        )
    rows = [X] if isinstance(X, Mapping) else X
    if is_dicts(rows):
        values = chain.from_iterable(row.values() for row in rows)
        return _any_not_plain(rows[0].values()) or _any_not_plain(values)
    array = np.asarray(rows)
    return _any_not_plain(array.flat) if array.dtype == object else array.dtype.kind in "SUTMm"


def has_gaps(X: Any) -> bool:
    """Whether `X`, which is not mixed, holds a gap. A key that a dict lacks does not count."""
    if sparse.issparse(X):
        return False
    if is_frame(X):
        X = (X if has_only_numbers(X) else nw.from_native(X, eager_only=True)).to_numpy()
    elif is_dicts(X):
        X = [value for row in X for value in row.values()]
    array = np.asarray(X)
    if np.ma.is_masked(X):
        return True
    if array.dtype == object:
        return any(map(is_gap, array.flat))
    return array.dtype.kind == "f" and bool(np.isnan(array.min(initial=0)))


def _any_not_plain(values: Iterable[Any]) -> bool:
    return any(issubclass(cls, _NOT_PLAIN) for cls in set(map(type, values)))
