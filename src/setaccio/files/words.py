"""Cells as text, spelled in one way.

A call of Polars costs as much as Python takes over hundreds of cells, and most columns of words
have few distinct ones. So those are found once, and then checked in Python.
"""

import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from setaccio.compute import threads

_RESPELLED = r"[\u00a0\u0300-\u036f\u1160-\u11ff\u3099\u309a]"
"""A no-break space, or an accent or Korean letter that macOS stores apart from its base."""
_SHORT = 256

T = TypeVar("T")


class Words(NamedTuple):
    cells: pl.Series
    few: set[str] | None
    """The distinct cells, unless they are many."""

    def without(self, gaps: Sequence[str]) -> tuple["Words", set[str]]:
        """These words with nulls for `gaps`, and the gaps that were among them."""
        cells, few = self
        found = {gap for gap in gaps if ((cells == gap).any() if few is None else gap in few)}
        if not found:
            return self, found
        return Words(cells.replace(list(found), None), few and few - found), found


def as_text(series: pl.Series) -> pl.Series:
    """Typed values as a person would write them: 1.0 is 1, and a list is its words."""
    if series.dtype == pl.String:
        return series
    if series.dtype == pl.List:
        return series.cast(pl.List(pl.String)).list.join(" ")
    if series.dtype.is_float():
        return series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return series.cast(pl.String)


def each_column(work: Callable[[pl.Series], T], columns: Sequence[pl.Series]) -> list[T]:
    is_much = len(columns) > 1 and len(columns[0]) > 2000
    return threads.run(work, columns, threads.thread_count() if is_much else 1)


def distinct(cells: pl.Series) -> list[str]:
    """The distinct strings, in the order in which they first appear."""
    some = cells if len(cells) <= _SHORT else cells.unique(maintain_order=True)
    return [cell for cell in dict.fromkeys(some.to_list()) if cell is not None]


def sample(cells: pl.Series, most: int) -> list[str | None]:
    """Cells from evenly all over a column."""
    step = len(cells) // most + 1
    if len(cells) <= _SHORT:
        return cells.to_list()[::step]
    return cells[np.arange(0, len(cells), step)].to_list()


def factorize(cells: pl.Series) -> tuple[list[str], np.ndarray]:
    """The distinct strings, and each cell's place among them. A null's is past the end."""
    words = distinct(cells)
    if len(cells) <= _SHORT:
        places = {word: place for place, word in enumerate([*words, None])}
        return words, np.fromiter(map(places.get, cells.to_list()), np.uint32)
    codes = cells.cast(pl.Enum(words)).to_physical().cast(pl.UInt32)
    return words, (codes.fill_null(len(words)) if codes.has_nulls() else codes).to_numpy()


def clean(cell: str) -> str:
    """A cell without stray spaces, and with its accents composed."""
    return unicodedata.normalize("NFC", cell.strip().replace("\u00a0", " "))


def tidy(cells: pl.Series) -> Words:
    """`clean` for a whole column, in which a blank cell becomes null."""
    if len(cells) <= _SHORT or 4 * cells.slice(0, _SHORT).n_unique() <= _SHORT + 4:
        spellings = {cell: clean(cell) or None for cell in distinct(cells)}
        if changes := {old: new for old, new in spellings.items() if old != new}:
            cells = cells.replace(list(changes), pl.Series(changes.values(), dtype=pl.String))
        return Words(cells, set(filter(None, spellings.values())))
    cells = cells.str.strip_chars()
    sizes = cells.str.len_bytes()
    if sizes.min() == 0:
        cells = cells.replace("", None)
    if len(rows := (sizes > cells.str.len_chars()).arg_true()):
        rows = rows.filter(cells[rows].str.contains(_RESPELLED))
        if len(rows):
            cells.scatter(rows, list(map(clean, cells[rows])))
    return Words(cells, None)


def nulls(length: int, dtype: pl.DataType | type[pl.DataType] = pl.String) -> pl.Series:
    return pl.Series([None], dtype=dtype).new_from_index(0, length)
