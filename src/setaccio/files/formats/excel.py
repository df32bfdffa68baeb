"""Excel workbooks."""

import zipfile

import fastexcel
import numpy as np
import polars as pl

from setaccio.files.contents import Block, Contents, Request
from setaccio.files.errors import DataError, library_faults, show, show_all
from setaccio.files.formats import heading
from setaccio.files.source import Source

_SPARE_CELLS = 2**24


def open_source(source: Source, request: Request) -> Contents:
    with library_faults("an Excel workbook"):
        book = fastexcel.read_excel(source.unpack().read_bytes())
        sheet = _choose(book, request)
        top = sheet.to_polars().head(heading.SAMPLE_ROWS)
        rows = [[cell or "" for cell in row] for row in top.rows()]
        places = [place for place, row in enumerate(rows) if any(map(str.strip, row))]
        if not places:
            raise DataError(f"the sheet {show(sheet.name)} has nothing in its first rows")
        found = heading.find_heading([rows[place] for place in places], request)
        start = places[found.first - 1] + 1 if found.first else 0
        # Read again without the header, as numbers made into strings lose digits.
        cells = book.load_sheet(
            sheet.name, header_row=None, skip_rows=start, schema_sample_rows=None
        ).to_polars()
    cells.columns = found.names
    cells = cells.with_columns(pl.col(pl.Null).cast(pl.String))
    block = Block(cells, np.arange(start + 1, start + 1 + cells.height))
    unused = [name for name in found.unused if not cells[name].count()]
    blocks = list(heading.without_filler([block], found._replace(unused=unused), request))
    return Contents(
        blocks[0].cells.columns,
        lambda _: blocks,
        unit="row",
        headed=found.headed,
        spelled_labels=True,
    )


def _choose(book: fastexcel.ExcelReader, request: Request) -> fastexcel.ExcelSheet:
    """The sheet asked for, or else the first that is more than a few notes."""
    names = book.sheet_names
    if request.sheet is not None:
        wanted = str(request.sheet).casefold()
        names = [name for name in names if name.casefold() == wanted] or [
            name for place, name in enumerate(names, 1) if str(place) == wanted
        ]
        if not names:
            raise DataError(
                f"there is no sheet {show(request.sheet)}, only {show_all(book.sheet_names)}"
            )
    sheets = []
    for name in names:
        sheets.append(
            book.load_sheet(
                name, header_row=None, skip_rows=0, dtypes="string", n_rows=heading.SAMPLE_ROWS
            )
        )
        if sheets[-1].width > 1 and sheets[-1].height > 10 and sheets[-1].visible == "visible":
            break
    sheet = max(sheets, key=lambda sheet: (sheet.visible == "visible", sheet.width * sheet.height))
    if len(names) > 1:
        request.note(f"The sheet {show(sheet.name)} is read (--sheet names another).")
    return sheet


def check_extent(archive: zipfile.ZipFile) -> None:
    """Refuse a sheet that is nearly all empty: the parser would make room for every cell."""
    for member in archive.infolist():
        if member.filename.endswith(".xml"):
            xml = pl.Series([archive.read(member)]).cast(pl.String, strict=False)
            far = xml.str.extract_all(
                r"""r\s*=\s*["'](?i:[a-z]{2,}\d+|[a-z]\d{5,})["']"""
            ).explode()
            height = far.str.extract(r"(\d+)").cast(pl.Float64).max() or 0
            letters = far.str.extract(r"""["']([A-Za-z]+)""").drop_nulls().unique()
            width = max((_column_number(name) for name in letters), default=0)
            if max(26, width) * height > _SPARE_CELLS + member.file_size:
                raise DataError(
                    f"a sheet is nearly empty, but reaches row {height:,.0f} and column {width:,}: delete the stray cells"
                )


def _column_number(letters: str) -> int:
    return sum(
        (ord(letter) - 64) * 26**place for place, letter in enumerate(letters[:8].upper()[::-1])
    )
