"""One column of a frame, an array or a list, read into a kind and an array of numbers."""

import datetime as dt
import decimal
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

import narwhals as nw
import numpy as np
from scipy import sparse

Kind = Literal["number", "date", "boolean", "nominal", "empty"]
"""What a column holds. It is "empty" for as long as it has held only gaps."""

EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)

_KINDS_OF_TYPES: list[tuple[Any, Kind]] = [
    (bool | np.bool_, "boolean"),
    (str | bytes, "nominal"),
    (dt.date | np.datetime64, "date"),
    (numbers.Real | decimal.Decimal | dt.timedelta | dt.time, "number"),
]
_NOT_PLAIN = str, bytes, dt.date, dt.time, dt.timedelta, np.datetime64, np.timedelta64


class Column(NamedTuple):
    """NaN is a gap. Dates are seconds since 1970, and a nominal value is a place in `words`."""

    kind: Kind
    values: np.ndarray
    words: Sequence[str] = ()


def is_dicts(X: Any) -> bool:
    """Whether `X` is a list of dicts, judged by its first row."""
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)


def is_frame(X: Any) -> bool:
    return not isinstance(X, np.ndarray | list) and nw.dependencies.is_into_dataframe(X)


def is_mixed(X: Any) -> bool:
    """Whether `X` holds words, dates or times, which only a `TableEncoder` can turn into numbers.

    Numbers and booleans do not count, with or without gaps.
    """
    if sparse.issparse(X):
        return False
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        return any(
            dtype.is_temporal() or read_series(frame.get_column(name)).kind in ("nominal", "date")
            for name, dtype in frame.schema.items()
            if not dtype.is_numeric()
        )
    rows = [X] if isinstance(X, Mapping) else X
    if is_dicts(rows):
        values: Iterable[Any] = (value for row in rows for value in row.values())
    else:
        array = np.asarray(rows)
        if array.dtype != object:
            return array.dtype.kind in "SUTMm"
        values = array.flat
    return any(issubclass(cls, _NOT_PLAIN) for cls in set(map(type, values)))


def has_gaps(X: Any) -> bool:
    """Whether `X`, which is not mixed, holds a gap. A key that a dict lacks does not count."""
    if sparse.issparse(X):
        return False
    if is_frame(X):
        X = nw.from_native(X, eager_only=True).to_numpy()
    elif is_dicts(X):
        X = [value for row in X for value in row.values()]
    array = np.asarray(X)
    if np.ma.is_masked(X):
        return True
    if array.dtype == object:
        return any(map(_is_gap, array.flat))
    return array.dtype.kind == "f" and bool(np.isnan(array.min(initial=0)))


def word(value: Any) -> str:
    """A category's name. 2, 2.0 and "2" are one category, as a column's type may vary by batch."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def read_series(series: nw.Series[Any]) -> Column:
    """Read a frame's column. A categorical is nominal, even when its categories are numbers."""
    dtype = series.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _read_categories(series)
    if dtype.is_numeric() or dtype == nw.Boolean:
        array = series.to_numpy()
        if array.dtype.kind in "biuf":
            return read_array(array, series.name)
    if dtype in (nw.Datetime, nw.Date):
        return _column("date", series.dt.timestamp("us").to_numpy().astype(np.float64) / 1e6)
    if series.implementation.is_pandas_like() and hasattr(series.to_native().array, "to_timestamp"):
        return read_array(series.to_native().array.to_timestamp().to_numpy(), series.name)
    return read_objects(series.to_list(), series.name)


def read_array(array: np.ndarray, name: str) -> Column:
    """Read one column of a NumPy array."""
    match array.dtype.kind:
        case "b":
            return _column("boolean", array.astype(np.float64))
        case "i" | "u" | "f":
            return _column("number", array.astype(np.float64, copy=False))
        case "M":
            return _column("date", (array - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
        case "m":
            return _column("number", array / np.timedelta64(1, "s"))
    return read_objects(array.tolist(), name)


def read_objects(values: Sequence[Any], name: str) -> Column:
    """Read Python objects. None, NaN, NaT and pandas' NA are gaps."""
    types = set(map(type, values))
    if types <= {float, int, type(None)}:
        return _column("number", np.array(values, dtype=np.float64))
    if types <= {str, type(None)}:
        return _read_words(values)
    present = [None if _is_gap(value) else value for value in values]
    first_rows: dict[Kind | None, int] = {}
    for row, value in enumerate(present):
        if value is not None:
            first_rows.setdefault(_kind_of(value.__class__), row)
    kind = _common_kind(first_rows, present, name)
    if kind == "nominal":
        return _read_words([None if value is None else word(value) for value in present])
    return Column(kind, np.array([number(value) for value in present], dtype=np.float64))


def number(value: Any) -> float:
    """A gap, number, boolean, date, time or duration as a number. Dates with no zone are UTC."""
    match value:
        case None:
            return math.nan
        case dt.datetime():
            return (
                (value if value.tzinfo else value.replace(tzinfo=dt.UTC)) - EPOCH
            ).total_seconds()
        case dt.date():
            return (value - EPOCH.date()).total_seconds()
        case dt.time():
            return number(dt.datetime.combine(EPOCH.date(), value))
        case dt.timedelta():
            return value.total_seconds()
        case np.datetime64() | np.timedelta64():
            return float(read_array(np.array([value]), "").values[0])
    return float(value)


def _column(kind: Kind, values: np.ndarray, words: Sequence[str] = ()) -> Column:
    only_gaps = math.isnan(values[0]) and np.isnan(values).all()
    return Column("empty" if only_gaps else kind, values, words)


def _read_words(values: Sequence[str | None]) -> Column:
    words = [value for value in dict.fromkeys(values) if value is not None]
    places: dict[str | None, float] = {None: math.nan}
    places.update(zip(words, range(len(words)), strict=True))
    codes = np.fromiter(map(places.__getitem__, values), np.float64, len(values))
    return _column("nominal", codes, words)


def _read_categories(series: nw.Series[Any]) -> Column:
    """Let the frame's own library number the values, where that beats making Python strings."""
    if series.implementation.is_pandas_like():
        codes, distinct = series.to_native().array.factorize()
        words = [word(value) for value in distinct.tolist()]
        return _column("nominal", np.where(codes < 0, np.nan, codes), words)
    if series.implementation.is_polars() and len(series) > 2000:
        words = series.drop_nulls().unique(maintain_order=True).to_list()
        codes = series.cast(nw.Enum(words)).to_native().to_physical().to_numpy()
        return _column("nominal", codes.astype(np.float64), words)
    return _read_words([None if value is None else word(value) for value in series.to_list()])


def _is_gap(value: Any) -> bool:
    if value is None or type(value).__name__ == "NAType":
        return True
    return _kind_of(value.__class__) is not None and bool(value != value)


@cache
def _kind_of(cls: Any) -> Kind | None:
    return next((kind for types, kind in _KINDS_OF_TYPES if issubclass(cls, types)), None)


def _common_kind(first_rows: dict[Kind | None, int], values: Sequence[Any], name: str) -> Kind:
    if None in first_rows:
        row = first_rows[None]
        raise TypeError(
            f"column {name!r}, row {row}: each value of the argument must be a string, a number, "
            f"a boolean, a date or None, not {type(values[row]).__name__}"
        )
    if first_rows.keys() == {"boolean", "number"}:
        return "number"
    if len(first_rows) > 1:
        examples = " and ".join(f"{values[row]!r} (row {row})" for row in first_rows.values())
        raise ValueError(
            f"column {name!r} mixes kinds of value: {examples}. "
            "Write gaps as None, or make the whole column text"
        )
    return next(iter(first_rows), None) or "empty"
