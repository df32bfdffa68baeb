"""Where the table starts in a sheet that a person laid out, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from setaccio.files import limits
from setaccio.files.contents import Request, numbered, usable
from setaccio.files.roles import LABEL_NAMES, fold
from setaccio.files.spelling import GAPS, looks_like
from setaccio.files.words import clean

SAMPLE_ROWS = 100
_MOST_TITLES = 30
_LONGEST_NAME = 80
_TEXT_NAMES = "text", "message", "body", "subject", "comment", "description", "review", "content"
_USUAL_NAMES = {*LABEL_NAMES, *_TEXT_NAMES, "id", "name", "category"} - {"y"}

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
    return max(Counter(map(len, rows)).items(), key=lambda pair: (pair[1], pair[0] > 1))


def is_known_name(cell: str, request: Request) -> bool:
    named = request.schema.names if request.schema and request.schema.headed else ()
    return fold(cell) in _USUAL_NAMES or any(fold(cell) == fold(name) for name in named[:100])


def find_heading(rows: list[Row], request: Request) -> Heading:
    """Make out the first rows of a table, of which none is empty."""
    width = commonest_width(rows)[0]
    limits.check_columns(width)
    body = [row for row in rows if len(row) == width]
    used = [any(row[place].strip() for row in body) for place in range(width)]
    titles = 0
    while titles < min(_MOST_TITLES, len(rows) - 1) and _is_title(rows[titles:], width, sum(used)):
        titles += 1
    header = list(map(clean, rows[titles]))
    below = [row for row in rows[titles + 1 :] if len(row) == width]
    if len(header) == width - 1:  # R leaves out the name of its row names
        header = ["", *header] if used[-1] else [*header, ""]
    headed = len(header) == width and request.header is not False
    if not (headed := headed and (request.header or _is_header(header, below, request))):
        header = [""] * width
        # Without a header to end them, only rows of a single cell are surely titles.
        titles = next(n for n, row in enumerate(rows) if n == titles or any(row[1:]))
        if request.header is None and request.schema is None:
            request.note("The first row is read as data, not as names (--header says otherwise).")
    if titles:
        request.note(f"What stands above the table is skipped: {titles} row{'s' * (titles > 1)}.")
    if units := headed and _is_units(rows[titles + 1 :], width):
        request.note("The row below the header holds units, and is skipped.")
    names = _distinct(header, request)
    unused = [
        name for name, cell, use in zip(names, header, used, strict=True) if not (cell or use)
    ]
    return Heading(titles + headed + units, names, headed, unused if any(used) else [])


def _is_title(rows: list[Row], width: int, used: int) -> bool:
    """Whether the first row has too little in it to be the header: a title, or names of groups."""
    row, filled = rows[0], [cell for cell in rows[0] if cell.strip()]
    if len(row) != width:
        return len(filled) < max(2, width - 1) or _is_all_names(rows[1], used)
    is_phrase = used > 1 and filled == row[:1] and " " in filled[0].strip()
    if is_phrase and rows[5:] and not any(" " in later[0].strip() for later in rows[5:]):
        return True
    if len(filled) <= min(2, used - 1 - (not row[0].strip())):
        has_header = any(_is_all_names(later, used) for later in rows[1:_MOST_TITLES])
        return has_header and (used > 3 or len(filled) == 1)
    has_gaps = len(set(filled)) < used - (not row[0].strip()) and _is_all_words(filled)
    return has_gaps and _is_all_names(rows[1], used) and not _is_all_words(rows[-1])


def _is_all_words(cells: Iterable[str]) -> bool:
    return all(looks_like(cell.strip()) == "string" for cell in cells)


def _is_all_names(row: Row, used: int) -> bool:
    names = {cell.strip() for cell in row} - {"", *GAPS}
    is_full = len(names) >= max(used - (not row[0].strip()), 2)
    return is_full and max(map(len, names)) <= _LONGEST_NAME and _is_all_words(names)


def _is_header(first: Row, below: list[Row], request: Request) -> bool:
    schema, folded = request.schema, set(map(fold, first))
    if schema and schema.headed:
        matches = folded & set(map(fold, schema.names))
        if 2 * len(matches) > len(first) or any(_is_all_words([name]) for name in matches):
            return True
    asked = [*(request.label or ()), request.id, *request.ignore, *request.text]
    if folded & {fold(n) for n in asked if isinstance(n, str) and not n.isdecimal()}:
        return True
    filled = [place for place, cell in enumerate(first) if cell and cell not in GAPS]
    words = [place for place in filled if looks_like(first[place]) == "string"]
    if any(_holds_values(below, place) for place in words) or _counts_up(first):
        return True
    recurs = {place for place in words if any(row[place].strip() == first[place] for row in below)}
    if any(fold(first[place]) in _USUAL_NAMES for place in set(words) - recurs):
        return True
    is_prose = max(map(len, first)) > _LONGEST_NAME or (
        len(first) <= 2 and first[-1].count(" ") > 3
    )
    only_words = schema and all(c.kind in ("string", "category") for c in schema.columns)
    return not (len(words) < len(filled) or recurs or is_prose or only_words)


def _holds_values(rows: list[Row], place: int) -> bool:
    """Whether a column's cells are numbers, dates or booleans, but for the odd slip."""
    cells = [cell for row in rows[:20] if (cell := row[place].strip()) and cell not in GAPS]
    words = sum(looks_like(cell) == "string" for cell in cells)
    return words <= (len(cells) + 2) // 5 < len(cells) - words


def _counts_up(row: Row) -> bool:
    """Whether the names are 0, 1, 2 and so on, as pandas writes them, or years."""
    numbers = [int(cell) for cell in row if re.fullmatch("[0-9]{1,6}", cell)]
    is_run = len(numbers) >= 3 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return is_run and (len(numbers) >= 8 or numbers[0] > 1900)


def _is_units(rows: list[Row], width: int) -> bool:
    """Whether the first row has only short words, and those only above values."""
    if len(rows) < 3 or len(rows[0]) != width or width < 2:
        return False
    cells = {place: cell.strip() for place, cell in enumerate(rows[0]) if cell.strip()}
    below = [row for row in rows[1:] if len(row) == width]
    return not set(cells.values()) <= {*GAPS} - {"-"} and all(
        len(cell) <= 12 and _is_all_words([cell]) and _holds_values(below, place)
        for place, cell in cells.items()
    )


def _distinct(header: Row, request: Request) -> list[str]:
    names: dict[str, None] = {}
    for place, (cell, number) in enumerate(zip(header, numbered(len(header)), strict=True), 1):
        name = usable(cell or number)
        while name in names:
            name = f"{name}_{place}"
            request.note("A column whose name is taken has its position added to the name.")
        names[name] = None
    return list(names)
