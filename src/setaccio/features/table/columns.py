"""One column of an array or a list, read into a kind and an array of numbers."""

import datetime as dt
import decimal
import math
import numbers
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

Kind = Literal["number", "date", "boolean", "nominal", "empty"]
"""What a column holds. It is "empty" for as long as it has held only gaps."""

EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)

_KINDS_OF_TYPES: list[tuple[Any, Kind]] = [
    (bool | np.bool_, "boolean"),
    (str | bytes, "nominal"),
    (dt.date | np.datetime64, "date"),
    (numbers.Real | decimal.Decimal | dt.timedelta | dt.time, "number"),
]


class Column(NamedTuple):
    """NaN is a gap. Dates are seconds since 1970, and a nominal value is a place in `words`."""

    kind: Kind
    values: np.ndarray
    words: Sequence[str] = ()

    @staticmethod
    def of(kind: Kind, values: np.ndarray, words: Sequence[str] = ()) -> "Column":
        """A column of that kind, or an empty one if it holds only gaps."""
        only_gaps = math.isnan(values[0]) and np.isnan(values).all()
        return Column("empty" if only_gaps else kind, values, words)


def word(value: Any) -> str:
    """A category's name. 2, 2.0 and "2" are one category, as a column's type may vary by batch."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def read_array(array: np.ndarray, name: str) -> Column:
    """Read one column of a NumPy array."""
    match array.dtype.kind:
        case "b":
            return Column.of("boolean", array.astype(np.float64))
        case "i" | "u" | "f":
            return Column.of("number", array.astype(np.float64, copy=False))
        case "M":
            return Column.of("date", (array - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
        case "m":
            return Column.of("number", array / np.timedelta64(1, "s"))
    return read_objects(array.tolist(), name)


def read_objects(values: Sequence[Any], name: str) -> Column:
    """Read a column of Python objects."""
    try:
        return _read_objects(values, name)
    except OverflowError:
        raise ValueError(f"column {name!r} holds a number too large for float64") from None


def _read_objects(values: Sequence[Any], name: str) -> Column:
    types = set(map(type, values))
    if types <= {float, int, type(None)}:
        return Column.of("number", np.array(values, dtype=np.float64))
    if types <= {str, type(None)}:
        return _read_words(values)
    if types <= {bool, type(None)}:
        return Column.of("boolean", np.array(values, dtype=np.float64))
    present = [None if is_gap(value) else value for value in values]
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


def translate(codes: np.ndarray, meanings: Sequence[float]) -> np.ndarray:
    """What each of `codes` means. A gap stays a gap."""
    return np.array([*meanings, np.nan])[np.fmin(codes, len(meanings)).astype(np.intp)]


def _read_words(values: Sequence[str | None]) -> Column:
    words = [value for value in dict.fromkeys(values) if value is not None]
    places: dict[str | None, float] = {None: math.nan}
    places.update(zip(words, range(len(words)), strict=True))
    codes = np.fromiter(map(places.__getitem__, values), np.float64, len(values))
    return Column.of("nominal", codes, words)


def is_gap(value: Any) -> bool:
    """Whether `value` is None, NaN, NaT or pandas' NA."""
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
