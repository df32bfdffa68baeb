"""What people leave in a sheet besides its rows: empty rows and columns, and a row of totals."""

import re

import numpy as np
import polars as pl

from setaccio.files.contents import Block, Request
from setaccio.files.formats.heading import Heading
from setaccio.files.spelling import looks_like

_TOTAL = re.compile(r"(grand )?(totals?|totale|sum|summe|gesamt):?", re.IGNORECASE)


def without_filler(block: Block, is_last: bool, heading: Heading, request: Request) -> Block:
    """A block, less its filler. Each kind that is dropped gets a note."""
    block = _without_empty_rows(_without_columns(block, heading, request), request)
    if is_last and len(block.lines) and _ends_in_totals(block.cells):
        request.note("The last row holds totals, and is skipped.")
        return block.take(np.arange(len(block.lines) - 1))
    return block


def _without_columns(block: Block, heading: Heading, request: Request) -> Block:
    if not heading.unused:
        return block
    for name in heading.unused:
        if block.cells[name].str.contains(r"\S").any():
            place = heading.names.index(name) + 1
            request.note(f"Column {place} is left out: it has no name, and starts empty.")
    return block._replace(cells=block.cells.drop(heading.unused))


def _without_empty_rows(block: Block, request: Request) -> Block:
    if any(map(_is_full, block.cells)):
        return block
    is_filled = None
    for column in block.cells:
        has_text = column.str.contains(r"\S") if column.dtype == pl.String else column.is_not_null()
        has_text = has_text.fill_null(False) if column.has_nulls() else has_text
        is_filled = has_text if is_filled is None else is_filled | has_text
        if is_filled.all():
            return block
    assert is_filled is not None
    request.note("Empty rows are skipped.")
    return block.take(is_filled.arg_true().to_numpy())


def _is_full(column: pl.Series) -> bool:
    """Whether a quick look shows that no cell is blank."""
    if column.has_nulls() or column.is_empty():
        return column.is_empty()
    return column.dtype != pl.String or (str(column.min()) >= "!" and str(column.max()) < "\x80")


def _ends_in_totals(cells: pl.DataFrame) -> bool:
    """Whether the last row is such a word and numbers, and has gaps or does add up."""
    last = {name: "" if v is None else str(v) for name, v in cells.row(-1, named=True).items()}
    filled = [name for name, cell in last.items() if cell and cell.strip()]
    if len(filled) < 2 or not _TOTAL.fullmatch(last[filled[0]].strip()):
        return False
    if any(looks_like(last[name].strip()) != "number" for name in filled[1:]):
        return False
    columns = (cells[name].cast(pl.Float64, strict=False).to_numpy() for name in filled[1:])
    adds_up = any(np.isclose(np.nansum(values[:-1]), values[-1]) for values in columns)
    return adds_up or len(filled) < cells.width
