"""Cells as text, spelled in one way."""

import unicodedata
from itertools import accumulate

import numpy as np
import polars as pl

_RESPELLED = r"[\u00a0\u0300-\u036f\u1160-\u11ff\u3099\u309a]"
"""A no-break space, or an accent or Korean letter that macOS stores apart from its base."""


def as_text(series: pl.Series) -> pl.Series:
    """Typed values as a person would write them: 1.0 is 1, and a list is its words."""
    if series.dtype == pl.String:
        return series
    if series.dtype == pl.List:
        return series.cast(pl.List(pl.String)).list.join(" ")
    if series.dtype.is_float():
        return series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return series.cast(pl.String)


def clean(cell: str) -> str:
    """A cell without stray spaces, and with its accents composed."""
    return unicodedata.normalize("NFC", cell.strip().replace("\u00a0", " "))


def tidy(columns: list[pl.Series]) -> list[pl.Series]:
    """`clean` for whole columns, in which a blank cell becomes null."""
    if not columns:
        return []
    cells = pl.concat(columns, rechunk=False)
    some = cells.gather(np.arange(0, len(cells), len(cells) // 1000 + 1))
    if 4 * some.n_unique() < len(some):  # categories: it is quicker to look at each once
        distinct = cells.unique().drop_nulls()
        if len(distinct) < 10_000 and all(
            cell and clean(cell) == cell for cell in distinct.to_list()
        ):
            return columns
    cells = cells.str.strip_chars()
    sizes = cells.str.len_bytes()
    if sizes.min() == 0:
        cells = cells.set((sizes == 0).fill_null(False), None)
    if len(rows := (sizes > cells.str.len_chars()).arg_true()):
        rows = rows.filter(cells[rows].str.contains(_RESPELLED))
        if len(rows):
            cells.scatter(rows, list(map(clean, cells[rows])))
    starts = accumulate(map(len, columns), initial=0)
    return [
        cells.slice(at, len(old)).alias(old.name) for at, old in zip(starts, columns, strict=False)
    ]


def nulls(length: int, dtype: pl.DataType | type[pl.DataType] = pl.String) -> pl.Series:
    return pl.Series(dtype=dtype).clear(length)
