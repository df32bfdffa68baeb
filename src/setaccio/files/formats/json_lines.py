"""JSON Lines, or one JSON array of objects."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from setaccio.files import limits
from setaccio.files.contents import Block, Contents, Request, every_line, usable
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
    if re.match(rb"\s*\[", source.head.data):
        whole = Text(b"".join(text.data for text in source.blocks()), 1, is_last=True)
        rows = _decode(whole.decoded(), 1)
        block = records.table(rows, np.arange(1, len(rows) + 1), request)
        return records.unite(lambda: [block], "row")
    if request.whole and request.schema is None and (blocks := _with_numbers(source, request)):
        return records.unite(lambda: blocks, "line", keep=True)

    def parsed() -> Iterator[Block]:
        for text in source.blocks():
            if (block := _flat(text, dict.fromkeys(_first(text), pl.String), request)) is None:
                rows, lines = split_lines(text)
                block = records.table(list(map(_decode, rows, lines.tolist())), lines, request)
            yield block

    return records.unite(parsed, "line", keep=request.whole)


def _with_numbers(source: Source, request: Request) -> list[Block] | None:
    """A file that is read whole is read faster if Polars parses its numbers at once."""
    named = {
        *label_names(request),
        *(fold(str(name)) for name in ("id", request.id, *request.text)),
    }
    schema = {
        key: pl.Float64
        if type(value) is records.Number and named.isdisjoint((fold(key), str(place)))
        else pl.String
        for place, (key, value) in enumerate(_first(source.head).items(), 1)
    }
    blocks = []
    for text in source.blocks():
        if (block := _flat(text, schema, request)) is None:
            return None
        blocks.append(block)
    return blocks


def _first(text: Text) -> dict[str, Any]:
    """The first row, if it is one that Polars can read."""
    if not text.data.startswith(b"{"):
        return {}
    row = _decode(text._replace(data=text.data[: text.data.index(b"\n")]).decoded(), text.line)
    limits.check_columns(len(row), text.line)
    is_odd = any(usable(key) != key or not key.isprintable() for key in row)
    return {} if is_odd or {list, dict} & set(map(type, row.values())) else row


def _flat(text: Text, schema: dict[str, Any], request: Request) -> Block | None:
    """Let Polars read rows that have nothing nested, and no key that `schema` lacks."""
    if not schema or not (data := text.data):
        return None
    leads = np.frombuffer(data, np.uint8)[np.append(0, every_line(data)[0][:-1] + 1)]
    lines = np.flatnonzero(leads != ord("\n"))
    if (leads[lines] != ord("{")).any() or len(schema) * len(lines) > len(data):
        return None
    try:
        cells = pl.read_ndjson(data, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    if cells.height != len(lines) or _is_misread(cells, data, label_names(request)):
        return None
    return Block(cells, lines + text.line)


def _is_misread(cells: pl.DataFrame, data: bytes, labels: set[str]) -> bool:
    """Polars skips other keys, makes text of what is nested, and respells 1.0 as 1."""
    filled, faults = sum(map(pl.Series.count, cells)), []
    if has_other_colons := count(data, b":") != filled:
        faults.append(r'"[ \t\r]+:')  # would not be counted as a key below
    if b"[" in data or count(data, b"{") > cells.height:
        faults.append(r'":\s*[\[{]')
    for place, key in enumerate(cells.columns, 1):
        if {fold(key), str(place)} & labels and cells[key].cast(pl.Float64, strict=False).count():
            faults.append(rf'{pl.escape_regex(key)}"\s*:\s*-?[0-9]+[.eE]')
    if not faults:
        return False
    whole = pl.Series([data]).cast(pl.String).str
    if any(whole.contains(fault)[0] for fault in faults):
        return True
    return has_other_colons and (
        whole.count_matches('":', literal=True)[0] - whole.count_matches(r'":\s*null')[0] != filled
    )


def _decode(text: str, line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        problem = f"this is not JSON: {error.msg.lower()}"
        raise DataError(problem, line + error.lineno - 1, error.colno) from None
    except RecursionError:
        raise DataError("the JSON is nested too deeply", line) from None
