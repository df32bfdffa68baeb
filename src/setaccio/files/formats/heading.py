"""Where the table is in a sheet that a person laid out: titles, header, empty rows, totals."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from setaccio.files import limits, spelling
from setaccio.files.contents import Block, Request, numbered
from setaccio.files.labels import clean
from setaccio.files.roles import LABEL_NAMES, fold

SAMPLE_ROWS = 200
_MOST_TITLES = 30
_USUAL_NAMES = {*LABEL_NAMES, "text", "id", "name", "message", "category"}
_TOTAL = re.compile(r"(grand )?(totals?|totale|sum|summe|gesamt):?", re.IGNORECASE)

Row = list[str]


class Heading(NamedTuple):
    first: int
    """Where the data starts among the rows."""
    names: list[str]
    headed: bool
    unused: list[str]
    """Columns with neither a name nor, so far, a value."""


def commonest_width(rows: list[Row]) -> tuple[int, int]:
    """The usual number of fields, and how many rows have it. The first to appear wins a tie."""
    widths = Counter(map(len, rows))
    return max(widths.items(), key=lambda pair: (pair[1], pair[0] > 1))


def find_heading(rows: list[Row], request: Request) -> Heading:
    """Make out the first rows of a table, of which none is empty."""
    width = commonest_width(rows)[0]
    limits.check_columns(width)
    body = [row for row in rows if len(row) == width]
    used = [any(row[place].strip() for row in body) for place in range(width)]
    titles = 0
    while titles < min(_MOST_TITLES, len(rows) - 1) and _is_sparse(rows, titles, width, sum(used)):
        titles += 1
    header = [clean(cell) for cell in rows[titles]]
    below = [row for row in rows[titles + 1 :] if len(row) == width]
    if len(header) == width - 1:  # R leaves out the name of its row names
        header = ["", *header] if used[-1] else [*header, ""]
    headed = request.header
    if headed is None:
        headed = len(header) == width and _is_header(header, below, request)
    if not headed or len(header) != width:
        titles = next(
            n
            for n, row in enumerate(rows)
            if n == titles or len(row) in (width, width - 1) or _filled(row) > 1
        )
        header, headed = [""] * width, False
        if request.header is None and request.schema is None:
            request.note(
                "The first row is read as data, and not as names (--header says otherwise)."
            )
    if titles:
        request.note(
            f"{titles} row{'s' * (titles > 1)} above the table {'are' if titles > 1 else 'is'} skipped."
        )
    names = _distinct(header, request)
    unused = [
        name
        for name, cell, is_used in zip(names, header, used, strict=True)
        if not (cell or is_used)
    ]
    return Heading(titles + headed, names, headed, unused if len(unused) < width else [])


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_sparse(rows: list[Row], number: int, width: int, used: int) -> bool:
    """Whether a row has too little in it to be the header: a title, or names of groups."""
    row, following = rows[number], rows[number + 1]
    filled = _filled(row)
    if len(row) != width:
        return filled < width - 1 or filled == 1 or _is_all_names(following, used)
    has_gaps = filled < used - (not row[0].strip() and used > 2)
    repeats = len({cell for cell in row if cell.strip()}) < filled and _is_all_words(row)
    later = rows[number + 1 : number + _MOST_TITLES]
    if filled <= 2 < used - 1 or filled == 1 < used - 1:
        return any(_is_all_names(other, used) for other in later)
    return (has_gaps or repeats) and _is_all_names(following, used) and not _is_all_words(rows[-1])


def _is_all_words(row: Row) -> bool:
    return all(spelling.looks_like(cell.strip()) == "string" for cell in row)


def _is_all_names(row: Row, used: int) -> bool:
    names = {cell.strip() for cell in row} - {"", *spelling.GAPS}
    return (
        len(names) >= max(used - (not row[0].strip()), 2)
        and max(map(len, names)) < 80
        and _is_all_words(row)
    )


def _is_header(first: Row, below: list[Row], request: Request) -> bool:
    asked = [*(request.label or ()), request.id, *request.ignore, *request.text]
    wanted = {fold(name) for name in asked if isinstance(name, str) and not name.isdecimal()}
    schema = request.schema
    if schema and schema.headed:
        matches = set(map(fold, schema.names)) & set(map(fold, first))
        if 2 * len(matches) > len(first) or any(_is_all_words([name]) for name in matches):
            return True
    if wanted & set(map(fold, first)) or _counts_up(first):
        return True
    kinds = [column.kind for column in schema.columns] if schema else []
    has_values = False
    for place, cell in enumerate(first):
        if cell and cell not in spelling.GAPS:
            if spelling.looks_like(cell) != "string":
                has_values = True
            elif _holds_values([row[place].strip() for row in below[:20]]):
                return True
    words = [place for place, cell in enumerate(first) if cell]
    if any(
        clean(row[place]) == first[place]
        for place in words
        for row in below
        if not has_values or fold(first[place]) in _USUAL_NAMES
    ):
        return False
    if _USUAL_NAMES & set(map(fold, first)):
        return True
    is_prose = max(map(len, first)) > 80 or (len(first) <= 2 and first[-1].count(" ") > 3)
    return not (has_values or is_prose or (schema and set(kinds) <= {"string", "category"}))


def _holds_values(cells: list[str]) -> bool:
    """Whether a column's cells are numbers, dates or booleans, but for the odd slip."""
    kinds = [spelling.looks_like(cell) for cell in cells if cell and cell not in spelling.GAPS]
    return kinds.count("string") <= (len(kinds) + 2) // 5 < len(kinds) - kinds.count("string")


def _counts_up(row: Row) -> bool:
    """Whether the names are 0, 1, 2 as pandas writes them, or years."""
    numbers = [int(cell) for cell in row if re.fullmatch("[0-9]{1,6}", cell)]
    is_run = len(numbers) >= 3 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return is_run and (len(numbers) >= 8 or numbers[0] > 1900)


def _distinct(header: Row, request: Request) -> list[str]:
    names: dict[str, None] = {}
    for place, (cell, number) in enumerate(zip(header, numbered(len(header)), strict=True), 1):
        name = cell or number
        while name in names:
            name = f"{name}_{place}"
            request.note("Columns of the same name have their positions added to it.")
        names[name] = None
    return list(names)


def without_filler(blocks: Iterable[Block], heading: Heading, request: Request) -> Iterator[Block]:
    """Blocks less their empty rows, their unused columns and a final row of totals."""
    held = None
    for block in blocks:
        block = _without_empty_rows(block, request)
        for name in heading.unused:
            if block.cells[name].str.contains(r"\S").any():
                request.note(
                    f"Column {heading.names.index(name) + 1} has no name, and is left out."
                )
        block = block._replace(cells=block.cells.drop(heading.unused)) if heading.unused else block
        if held is None or len(block.lines):
            if held is not None and len(held.lines):
                yield held
            held = block
    assert held is not None
    if len(held.lines) > 1 and _is_total(held.cells):
        request.note("The last row holds totals, and is skipped.")
        held = held.take(np.arange(len(held.lines) - 1))
    yield held


def _without_empty_rows(block: Block, request: Request) -> Block:
    is_empty = None
    for column in block.cells:
        if column.dtype == pl.String:
            is_blank = ~column.str.contains(r"\S").fill_null(False)
        else:
            is_blank = column.is_null()
        is_empty = is_blank if is_empty is None else is_empty & is_blank
        if not is_empty.any():
            return block
    assert is_empty is not None
    request.note("Empty rows are skipped.")
    return block.take((~is_empty).arg_true().to_numpy())


def _is_total(cells: pl.DataFrame) -> bool:
    last = {
        name: str(cell).strip()
        for name, cell in cells.row(-1, named=True).items()
        if cell is not None
    }
    filled = [(name, cell) for name, cell in last.items() if cell]
    if len(filled) < 2 or not _TOTAL.fullmatch(filled[0][1]):
        return False
    if any(spelling.looks_like(cell) != "number" for _, cell in filled[1:]):
        return False
    columns = (cells[name].cast(pl.Float64, strict=False).to_numpy() for name, _ in filled[1:])
    return len(filled) < cells.width or any(
        np.isclose(np.nansum(values[:-1]), values[-1]) for values in columns
    )
