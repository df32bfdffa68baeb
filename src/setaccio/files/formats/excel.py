"""Excel workbooks. Unless a feature is all numbers, its cells become a CSV export's strings."""

import zipfile
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from setaccio.files import limits
from setaccio.files.contents import Block, Contents, Request
from setaccio.files.errors import DataError, library_faults, show, show_all
from setaccio.files.formats import heading
from setaccio.files.formats.filler import without_filler
from setaccio.files.source import Source
from setaccio.files.words import as_text

_CELL = r"""r\s*=\s*["'](?i-u:[a-z]{2,}\d+|[a-z]\d{5,})["']"""
_FAR_CELL = r"""r\s*=\s*["'](?i-u:[a-z]{3,}\d+|[a-z]+([4-9]\d{4}|\d{6,}))["']"""
"""Short of these, a sheet has fewer cells than the limit."""


def open_source(source: Source, request: Request) -> Contents:
    with library_faults("an Excel workbook"), source.unpack().open("rb") as file:
        sheet = _choose(CalamineWorkbook.from_filelike(file), request)
        rows = sheet.to_python()
    top = [list(map(_text, row)) for row in rows[: heading.SAMPLE_ROWS]]
    places = [place for place, row in enumerate(top) if any(map(str.strip, row))]
    if not places:
        raise DataError(f"the sheet {show(sheet.name)} is empty")
    found = heading.find_heading([top[place] for place in places], request)
    start = places[found.first - 1] + 1 if found.first else 0
    columns = zip(*rows[start:], strict=True) if rows[start:] else [()] * len(found.names)
    cells = pl.DataFrame(dict(zip(found.names, map(_column, columns), strict=True)))
    block = Block(cells, np.arange(start, len(rows)) + (sheet.start or (0, 0))[0] + 1)
    found = found._replace(unused=[name for name in found.unused if not cells[name].count()])
    block = without_filler(block, True, found, request)

    def blocks(apart: list[str]) -> list[Block]:
        wanted = set(apart)
        columns = [as_text(column) if column.name in wanted else column for column in block.cells]
        return [Block(pl.DataFrame(columns), block.lines)]

    return Contents(block.cells.columns, blocks, unit="row", headed=found.headed)


def _text(value: Any) -> str:
    return str(value).removesuffix(".0") if type(value) is float else str(value)


def _column(values: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, values))
    if kinds == {float, str} and all(type(value) is float or not value for value in values):
        kinds, values = {float}, [None if value == "" else value for value in values]
    if kinds == {float}:
        numbers = pl.Series(values, dtype=pl.Float64)
        whole = numbers.cast(pl.Int64, strict=False)
        return whole if whole.cast(pl.Float64).equals(numbers) else numbers
    texts = pl.Series(values if kinds == {str} else list(map(_text, values)), dtype=pl.String)
    return texts.replace("", None) if texts.min() == "" else texts


def _choose(book: CalamineWorkbook, request: Request) -> CalamineSheet:
    """The sheet asked for, or else the first that is more than a few notes."""
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    if request.sheet is not None:
        by_name = {name.casefold(): name for name in book.sheet_names}
        by_place = {str(place): name for place, name in enumerate(book.sheet_names, 1)}
        if name := (by_place | by_name).get(str(request.sheet).casefold()):
            return load(name)
        raise DataError(
            f"there is no sheet {show(request.sheet)}, only {show_all(book.sheet_names)}"
        )
    names = [
        about.name
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    sheets = []
    for sheet in map(load, names):
        sheets.append(sheet)
        if sheet.width > 1 and sheet.height > 10:
            break
    chosen = max(sheets, key=lambda sheet: sheet.width * sheet.height)
    if len(names) > 1:
        request.note(f"The sheet {show(chosen.name)} is read (--sheet names another).")
    return chosen


def check_extent(archive: zipfile.ZipFile) -> None:
    """Refuse a sheet that is nearly all empty: the parser would make room for every cell."""
    parts = [archive.read(name) for name in archive.namelist() if name.endswith(".xml")]
    texts = pl.Series(parts, dtype=pl.Binary).cast(pl.String)
    for xml in texts.filter(texts.str.contains(_FAR_CELL)):
        cells = pl.Series([xml]).str.extract_all(_CELL).explode()
        height = cells.str.extract(r"(\d+)").cast(pl.Float64).to_numpy().max()
        width = max(map(_column_number, cells.str.extract(r"""["']([A-Za-z]+)""").unique()))
        if max(26, width) * height > limits.SPARE_CELLS + len(xml):
            raise DataError(
                f"a sheet is nearly empty, but reaches row {height:,.0f} and column {width:,}: "
                "delete the stray cells"
            )


def _column_number(letters: str) -> int:
    return sum(
        (ord(letter) - 64) * 26**place for place, letter in enumerate(letters[:8].upper()[::-1])
    )
