"""Label cells to `y`, spelled as typed."""

import re
from collections.abc import Callable, Collection

import numpy as np
import polars as pl

from setaccio.files import spelling
from setaccio.files.categories import Speller
from setaccio.files.contents import refuse
from setaccio.files.words import as_text, clean, distinct, factorize

SEVERAL = "is several labels: the model takes one"
LEFT_OUT = "Labels that the training file did not have are left out."
_NUMBER = re.compile(r"\W*(?!0\d)\d[\d\WeE]*")  # not a code such as 007


def listed(cells: pl.Series, between: str) -> list[list[str]]:
    """The distinct lists of labels, in cells that are lists or have `between` between labels."""
    if cells.dtype == pl.List:
        return cells.cast(pl.List(pl.String)).list.drop_nulls().drop_nulls().unique().to_list()
    return [cell.split(between) for cell in distinct(cells) if cell]


def single(
    cells: pl.Series, lines: np.ndarray, gaps: Collection[str] | None, speller: Speller
) -> tuple[np.ndarray, np.ndarray]:
    """One label a row, and which rows have one. `gaps` is None where the cells are exact."""
    if cells.dtype == pl.List:
        refuse(cells.list.len() > 1, as_text(cells), lines, SEVERAL)
        cells = cells.list.first()
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
        y = (
            np.array(cells.to_list(), dtype=object)
            if cells.has_nulls()
            else cells.to_numpy().copy()
        )
        return y, cells.is_not_null().to_numpy()

    words, places = factorize(as_text(cells))
    if gaps is not None and _are_numbers({*map(clean, words), *speller.known} - {"", *gaps}):
        gaps = {*gaps, *spelling.GAPS}

    def spell(cell: str) -> str | None:
        if gaps is not None:
            cell = clean(cell)
            if not cell or (cell in gaps and cell not in speller.known):
                return None
        return speller.spell(cell)

    spelled = [*map(spell, words), None]
    if gaps is not None and len(spelled) < 1000:
        speller.point_out(set(filter(None, spelled)))
    has_label = np.array([label is not None for label in spelled])
    return np.array(spelled, dtype=object).take(places), has_label.take(places)


def _are_numbers(words: set[str]) -> bool:
    """Whether all are numbers but some word such as NA, which is then no class."""
    others = words.difference(spelling.GAPS)
    return 1 < len(others) < len(words) and all(map(_NUMBER.fullmatch, others))


def from_columns(cells: pl.DataFrame, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix of labels that have a column each. A row with a gap among them is unlabelled."""
    if all(dtype.is_numeric() for dtype in cells.dtypes):
        numbers = cells.to_numpy()
        if ((numbers == 0) | (numbers == 1)).all():
            return numbers.astype(np.uint8, order="C"), np.ones(len(lines), bool)
    y = np.zeros(cells.shape, np.uint8)
    has_label = np.ones(len(lines), bool)
    for place, column in enumerate(cells):
        text = as_text(column).str.strip_chars()
        values = spelling.booleans(text.str.strip_suffix(".0"))
        is_gap = text.is_in(["", *spelling.GAPS]).fill_null(True)
        refuse(values.is_null() & ~is_gap, text, lines, "is not 0 or 1, as one of many labels is")
        y[:, place] = values.fill_null(False).to_numpy()
        has_label &= ~is_gap.to_numpy()
    return y, has_label


def from_lists(
    cells: pl.Series, names: list[str], note: Callable[[str], None]
) -> tuple[np.ndarray, np.ndarray]:
    """The matrix of labels that each row lists. An empty list is no label; null is unlabelled."""
    lists = cells.cast(pl.List(pl.String))
    flat = lists.explode(empty_as_null=False, keep_nulls=False)
    rows = np.repeat(np.arange(len(lists)), lists.list.len().fill_null(0).to_numpy())
    places = flat.cast(pl.Enum(names), strict=False).to_physical()
    if places.has_nulls():
        note(LEFT_OUT)
    y = np.zeros((len(lists), len(names)), np.uint8)
    y[rows[places.is_not_null().to_numpy()], places.drop_nulls().to_numpy()] = 1
    return y, lists.is_not_null().to_numpy()
