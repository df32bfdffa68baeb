"""The columns of a data frame.

Narwhals reads any library's, at some 50 µs a column. So the usual columns of pandas and Polars,
plain numbers and words, are read directly.
"""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np

from setaccio.features.table.columns import Column, read_array, read_objects, word

_FEW_WORDS = 1000  # up to which Python numbers them sooner than Polars does


def is_frame(X: Any) -> bool:
    return not isinstance(X, np.ndarray | list) and nw.dependencies.is_into_dataframe(X)


def has_only_numbers(X: Any) -> bool:
    """Whether `X` is a pandas or Polars frame of plain floats and integers. This is quick."""
    return hasattr(X, "columns") and all(map(_is_number, set(getattr(X, "dtypes", [None]))))


def beyond_numbers(X: Any) -> list[int]:
    """The places of a frame's columns that may hold more than plain floats and integers."""
    dtypes = X.dtypes if hasattr(X, "dtypes") else _wrapped(X).schema.values()
    return [place for place, dtype in enumerate(dtypes) if not _is_number(dtype)]


def frame_names(X: Any) -> list[str]:
    """The names of the columns, as text."""
    if nw.dependencies.is_pandas_dataframe(X):
        return list(map(str, X.columns.tolist()))
    return (X if nw.dependencies.is_polars_dataframe(X) else _wrapped(X)).columns


def read_frame(X: Any, places: Sequence[int]) -> list[Column]:
    """The columns at `places`. A categorical is nominal, even when its categories are numbers."""
    if nw.dependencies.is_pandas_dataframe(X):
        return _read_pandas(X, places)
    if nw.dependencies.is_polars_dataframe(X):
        series = X.get_columns()
        return [_read_polars(series[place]) for place in places]
    frame = _wrapped(X)
    return [_read_series(frame[:, place]) for place in places]


def _wrapped(X: Any) -> nw.DataFrame[Any]:
    return nw.from_native(X, eager_only=True)


def _is_number(dtype: Any) -> bool:
    if isinstance(dtype, np.dtype):
        return dtype.kind in "iuf"
    return hasattr(dtype, "is_integer") and (dtype.is_float() or dtype.is_integer())


def _read_pandas(X: Any, places: Sequence[int]) -> list[Column]:
    dtypes = X.dtypes.tolist()
    plain = [place for place in places if _is_number(dtypes[place])]
    numbers = {}
    if plain:
        block = X if plain == list(range(len(dtypes))) else X.take(plain, axis=1)
        numbers = dict(zip(plain, block.to_numpy(np.float64).T, strict=True))
    return [
        Column.of("number", numbers[place])
        if place in numbers
        else _read_pandas_series(X.iloc[:, place])
        for place in places
    ]


def _read_pandas_series(series: Any) -> Column:
    if series.dtype.name in ("str", "string", "category"):
        codes, distinct = series.array.factorize()
        words = list(map(word, distinct.tolist()))
        return Column.of("nominal", np.where(codes < 0, np.nan, codes), words)
    if hasattr(series.array, "to_timestamp"):
        return read_array(series.array.to_timestamp().to_numpy(), series.name)
    if isinstance(series.dtype, np.dtype):
        return read_array(series.to_numpy(), series.name)
    return _read_series(nw.from_native(series, series_only=True))


def _read_polars(series: Any) -> Column:
    polars, dtype = nw.dependencies.get_polars(), series.dtype
    if _is_number(dtype) and dtype not in (polars.Int128, polars.UInt128):
        return read_array(series.to_numpy(), series.name)
    if not isinstance(dtype, polars.String | polars.Categorical | polars.Enum):
        return _read_series(nw.from_native(series, series_only=True))
    if len(series) <= _FEW_WORDS:
        return read_objects(series.to_list(), series.name)
    words = series.drop_nulls().unique(maintain_order=True).to_list()
    codes = series.cast(polars.Enum(words)).to_physical().to_numpy()
    return Column.of("nominal", codes.astype(np.float64), words)


def _read_series(series: nw.Series[Any]) -> Column:
    dtype = series.dtype
    if dtype in (nw.Datetime, nw.Date):
        return Column.of("date", series.dt.timestamp("us").to_numpy().astype(np.float64) / 1e6)
    if (dtype.is_numeric() or dtype == nw.Boolean) and dtype not in (nw.Int128, nw.UInt128):
        array = series.to_numpy()
        if array.dtype != object:  # as it is for some columns with gaps
            return read_array(array, series.name)
    values = series.to_list()
    if dtype in (nw.Categorical, nw.Enum):
        values = [None if value is None else word(value) for value in values]
    return read_objects(values, series.name)
