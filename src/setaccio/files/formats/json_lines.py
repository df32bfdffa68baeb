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
from setaccio.files.text import Text

_DECODER = json.JSONDecoder(
    parse_float=records.Number, parse_int=records.Number, parse_constant=records.Number
)
_KEY_END = r'"[ \t\r]*:[ \t\r]*'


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

    return records.unite(parsed, "line")


def _flat(text: Text, rows: pl.Series, lines: np.ndarray, request: Request) -> pl.DataFrame | None:
    """Let Polars read rows that have nothing nested, and no key that the first one lacks."""
    if not len(rows) or not rows.str.starts_with("{").all():
        return None
    keys = list(_decode(rows[0], int(lines[0])))
    if not keys or any(usable(key) != key or not key.isprintable() for key in keys):
        return None
    # Polars would respell a label of 1.0 as 1.
    labels = label_names(request)
    named = [k for n, k in enumerate(keys, 1) if {fold(k), str(n)} & labels]
    fractions = [rf"{pl.escape_regex(key)}{_KEY_END}-?[0-9]+[.eE]" for key in named]
    if (
        len(keys) * len(rows) > len(text.data)
        or rows.str.contains("|".join([rf"{_KEY_END}[\[{{]", *fractions])).any()
    ):
        return None
    try:
        cells = pl.read_ndjson(text.data, schema=dict.fromkeys(keys, pl.String))
    except pl.exceptions.PolarsError:
        return None
    unread = int(rows.str.count_matches(_KEY_END).sum()) - sum(map(pl.Series.count, cells))
    if unread:
        unread -= int(rows.str.count_matches(f"{_KEY_END}null").sum())
    return None if unread or cells.height != len(rows) else cells


def _decode(text: str, line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        problem = f"this is not JSON: {error.msg.lower()}"
        raise DataError(problem, line + error.lineno - 1, error.colno) from None
    except RecursionError:
        raise DataError("the JSON is nested too deeply", line) from None
