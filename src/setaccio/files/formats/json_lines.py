"""JSON Lines, or one JSON array of objects."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from setaccio.files.contents import Block, Contents, Request, usable
from setaccio.files.errors import DataError
from setaccio.files.formats import records
from setaccio.files.formats.lines import split_lines
from setaccio.files.formats.nested import label_names
from setaccio.files.roles import fold
from setaccio.files.source import Source
from setaccio.files.text import Text, count

_DECODER = json.JSONDecoder(
    parse_float=records.Number, parse_int=records.Number, parse_constant=records.Number
)


def open_source(source: Source, request: Request) -> Contents:
    if re.match(rb"\s*\[", source.head):
        whole = Text(b"".join(text.data for text in source.blocks()), 1, is_last=True)
        rows = _decode(whole.decoded(), 1)
        block = records.table(rows, np.arange(1, len(rows) + 1), request)
        return records.unite(lambda: [block], "row")

    def parsed() -> Iterator[Block]:
        for text in source.blocks():
            rows, lines = split_lines(text)
            if (cells := _flat(text, rows, lines, request)) is not None:
                yield Block(cells, lines)
            else:
                yield records.table(list(map(_decode, rows, lines.tolist())), lines, request)

    return records.unite(parsed, "line", keep=request.whole)


def _flat(text: Text, rows: pl.Series, lines: np.ndarray, request: Request) -> pl.DataFrame | None:
    """Let Polars read rows that have nothing nested, and no key that the first one lacks."""
    if not len(rows) or not rows.str.starts_with("{").all():
        return None
    keys = list(_decode(rows[0], int(lines[0])))
    if not keys or any(usable(key) != key or not key.isprintable() for key in keys):
        return None
    data = text.data
    unfit = [r'"[ \t\r]+:']  # would not be counted as a key below
    if b"[" in data or count(data, b"{") > len(rows):
        unfit.append(r'":\s*[\[{]')
    labels = label_names(request)
    for place, key in enumerate(keys, 1):
        if {fold(key), str(place)} & labels:  # Polars would respell 1.0 as 1
            unfit.append(rf'{pl.escape_regex(key)}":\s*-?[0-9]+[.eE]')
    if len(keys) * len(rows) > len(data) or any(rows.str.contains(each).any() for each in unfit):
        return None
    try:
        cells = pl.read_ndjson(data, schema=dict.fromkeys(keys, pl.String))
    except pl.exceptions.PolarsError:
        return None
    codes = np.frombuffer(data, np.uint8)
    unread = np.count_nonzero((codes[:-1] == ord('"')) & (codes[1:] == ord(":")))
    if unread := unread - sum(map(pl.Series.count, cells)):
        unread -= int(rows.str.count_matches(r'":\s*null').sum())
    return None if unread or cells.height != len(rows) else cells


def _decode(text: str, line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        problem = f"this is not JSON: {error.msg.lower()}"
        raise DataError(problem, line + error.lineno - 1, error.colno) from None
    except RecursionError:
        raise DataError("the JSON is nested too deeply", line) from None
