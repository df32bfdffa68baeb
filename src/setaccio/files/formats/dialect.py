"""Which character separates a text file's fields, and whether its quotes are quoting."""

import csv
import io
import re
from itertools import islice
from typing import Any

import numpy as np

from setaccio.files import limits
from setaccio.files.contents import Request
from setaccio.files.errors import DataError, show
from setaccio.files.formats.heading import SAMPLE_ROWS, Row, commonest_width, is_known_name
from setaccio.files.text import Text

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
"""In order of preference: a comma or a space may well be part of a value."""
WHOLE_LINE = "\x1f"
"""Stands for the separator of a file that has one column."""

_SAMPLE_BYTES = 2**16


def sniff(head: bytes, request: Request) -> tuple[str, list[tuple[int, Row]]]:
    """The separator, and the first rows that are not empty, each with the line on which it ends."""
    end = 0
    for _ in range(8):  # a few rows, however long they are
        end = head.find(b"\n", end) + 1 or len(head)
    sample = Text(head[: max(end, head.rfind(b"\n", 0, _SAMPLE_BYTES) + 1)], 1, False).decoded()
    separator = request.separator
    if told := re.match(r'"?sep=(.)"?\n', sample):  # a line that Excel heeds
        sample, separator = sample[told.end() - 1 :], separator or told[1]
    if separator is None:
        return _most_regular(sample, request)
    separator = "\t" if separator in ("\\t", "tab") else separator
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise DataError(f"{show(separator)} cannot be the separator: give one ASCII character")
    return separator, _first_rows(sample, separator)


def _most_regular(sample: str, request: Request) -> tuple[str, list[tuple[int, Row]]]:
    best, best_share = None, 0.0
    for separator in SEPARATORS:
        if separator not in sample or best_share > (0.5 if separator == " " else 0.99):
            continue
        numbered = _first_rows(sample, separator)
        rows = [row for _, row in numbered]
        width, agreeing = commonest_width(rows) if rows else (0, 0)
        share = agreeing / len(rows) if width > 1 else 0.0
        if share > best_share and _is_plausible(separator, share, rows, sample, request):
            best, best_share = (separator, numbered), share
    return best or (WHOLE_LINE, _first_rows(sample, WHOLE_LINE))


def _is_plausible(
    separator: str, share: float, rows: list[Row], sample: str, request: Request
) -> bool:
    """Whether the character separates fields, and is not the punctuation of one column of text."""
    if separator == " ":
        numbers = sum(bool(re.fullmatch(r"[-+.,\deE]+", cell)) for cell in rows[-1])
        return share > 0.9 and 2 * numbers >= len(rows[-1]) and not _wants_one_text(request)
    if share > 0.5 and not _wants_one_text(request):
        return True
    if any(is_known_name(cell, request) for row in rows[:5] if len(row) > 1 for cell in row):
        return True
    is_prose = separator != "\t" and f"{separator} " in re.sub(r'"[^"]*"', "", sample)
    return not is_prose and (share > 0.5 or len(rows[0]) > 1)


def _wants_one_text(request: Request) -> bool:
    return bool(request.schema and [c.kind for c in request.schema.columns] == ["string"])


def _first_rows(sample: str, separator: str) -> list[tuple[int, Row]]:
    reader = csv_reader(sample, separator, not has_bare_quotes(sample.encode(), separator), False)
    rows = ((reader.line_num, row) for row in reader if any(map(str.strip, row)))
    return list(islice(rows, SAMPLE_ROWS))


def csv_reader(text: str, separator: str, quoted: bool, strict: bool) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LINE_BYTES))
    lines: Any = io.StringIO(text.replace("\r", " "))
    return csv.reader(
        map(str.strip, lines) if separator == " " else lines,
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=quoted or separator == " ",
        strict=strict,
    )


def outside_quotes(
    data: bytes, separator: str, character: str
) -> tuple[np.ndarray, np.ndarray] | None:
    """The places of `character`, and which are not in quotes. None if a quote breaks RFC 4180.

    `data` starts a row. Its quotes open and close by turns: a doubled one closes and opens again.
    """
    text = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(text == ord('"'))
    is_edge = np.zeros(256, bool)
    is_edge[list(b'"\r\n' + separator.encode())] = True
    beside = np.concatenate((quotes[::2] - 1, quotes[1::2] + 1))
    if not is_edge[text.take(beside, mode="clip")].all():
        return None
    places = np.flatnonzero(text == ord(character))
    return places, quotes.searchsorted(places) % 2 == 0


def has_bare_quotes(data: bytes, separator: str) -> bool:
    """Whether quotes are part of the text, as they often are between tabs."""
    if separator not in ("\t", WHOLE_LINE) or b'"' not in data:
        return False
    found = outside_quotes(data, separator, "\n")
    if found is None or found[1].all():
        return found is None
    # Two stray quotes can pair up, but then each line is a whole row without them.
    widths = {line.count(separator.encode()) for line in data.split(b"\n") if line}
    return len(widths) == 1 and widths != {0}
