"""Records and lists in a cell, as Parquet and JSON have them, to plain columns."""

import numpy as np
import polars as pl

from setaccio.files import limits
from setaccio.files.contents import Request, refuse, usable
from setaccio.files.errors import DataError
from setaccio.files.roles import LABEL_NAMES, fold


def label_names(request: Request) -> set[str]:
    """What the label may be called, folded, before the columns are known."""
    names = request.label or (request.schema and request.schema.label) or LABEL_NAMES
    return {fold(str(name)) for name in names}


def flatten(cells: pl.DataFrame, lines: np.ndarray, request: Request) -> pl.DataFrame:
    """A record's fields become ``name.field``, and a vector's numbers ``name_1`` and so on.

    A list of labels or of words stays a list.
    """
    cells.columns = list(map(usable, cells.columns))
    if not any(dtype.is_nested() for dtype in cells.dtypes):
        return cells
    kept = label_names(request)
    columns, waiting = [], cells.get_columns()[::-1]
    while waiting:
        column = waiting.pop()
        if isinstance(column.dtype, pl.Array):
            column = column.arr.to_list()
        if isinstance(column.dtype, pl.Struct):
            fields = column.struct.unnest().get_columns()
            waiting += [
                field.alias(usable(f"{column.name}.{field.name}")) for field in fields[::-1]
            ]
        elif not isinstance(column.dtype, pl.List):
            columns.append(column)
        elif column.dtype.inner.is_nested():
            raise DataError("lists of lists or of records are not supported", None, column.name)
        elif column.dtype.inner.is_numeric() and fold(column.name) not in kept:
            columns += _spread(column, lines)
        else:
            columns.append(column.cast(pl.List(pl.String)))
        limits.check_columns(len(columns))
    return pl.DataFrame(columns)


def _spread(vectors: pl.Series, lines: np.ndarray) -> list[pl.Series]:
    lengths = vectors.list.len()
    width = lengths.drop_nulls()[0] if lengths.count() else 0
    limits.check_columns(width)
    refuse(lengths != width, lengths, lines, f"numbers are in the list, and {width:,} in the first")
    if not width:
        return []
    names = [f"{vectors.name}_{place}" for place in range(1, width + 1)]
    return vectors.list.to_array(width).arr.to_struct(names).struct.unnest().get_columns()
