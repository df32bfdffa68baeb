"""Dicts as rows of a table. A key that a row lacks is a gap.

Keys that differ only in letter case are one column, unless some row has both.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from setaccio.files import limits
from setaccio.files.contents import Block, Contents, Request, usable
from setaccio.files.errors import DataError, library_faults
from setaccio.files.formats.nested import flatten
from setaccio.files.words import nulls


class Number(str):
    """A JSON number, as it was typed."""


def open_records(records: Sequence[Mapping[str, Any]], request: Request) -> Contents:
    lines = np.arange(1, len(records) + 1)
    block = table(records, lines, request)
    return replace(unite(lambda: [block], "row"), may_be_blank=True)


def unite(parsed: Callable[[], Iterable[Block]], unit: str, keep: bool = False) -> Contents:
    """Any row may bring a new key, so the columns take a pass to find. It may `keep` the rows."""
    is_list: dict[str, bool] = {}
    kept: list[Block] = []
    apart: set[str] = set()  # keys, in lower case, of which some row has two spellings
    for number, block in enumerate(parsed()):
        kept = [*kept, block] if keep or not number else []
        for name, dtype in zip(block.cells.columns, block.cells.dtypes, strict=True):
            is_list[name] = is_list.get(name, False) or isinstance(dtype, pl.List)
        limits.check_columns(len(is_list))
        for key, names in _spellings(block.cells.columns).items():
            if np.any(sum(block.cells[name].is_not_null().to_numpy() for name in names) > 1):
                apart.add(key)
    alike = [
        names
        for key, names in _spellings(is_list).items()
        if key not in apart and not any(map(is_list.get, names))
    ]
    respelled = {name for names in alike for name in names[1:]}

    def blocks(_: list[str]) -> Iterator[Block]:
        for cells, lines, _ in kept or parsed():
            if cells.columns == list(is_list) and not any(is_list.values()) and not alike:
                yield Block(cells, lines)
                continue
            held = {column.name: column for column in cells}
            nothing = nulls(len(lines))
            columns = {name: held.get(name, nothing) for name in is_list}
            for name, column in columns.items():
                if is_list[name] and column.dtype != pl.List:
                    listed = column.cast(pl.String).reshape((len(lines), 1)).arr.to_list()
                    columns[name] = listed.set(column.is_null(), None)
            for first, *others in alike:
                for other in others:
                    columns[first] = columns[first].fill_null(columns.pop(other))
            yield Block(pl.DataFrame(columns), lines)

    names = [name for name in is_list if name not in respelled]
    return Contents(names, blocks, unit=unit, ragged=True)


def _spellings(names: Iterable[str]) -> dict[str, list[str]]:
    """The names that differ only in letter case, by their lower case."""
    found: dict[str, list[str]] = {}
    for name in names:
        found.setdefault(name.casefold(), []).append(name)
    return {key: own for key, own in found.items() if len(own) > 1}


def table(records: Sequence[Any], lines: np.ndarray, request: Request) -> Block:
    columns: dict[str, list[Any]] = {}
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise DataError("a row must be a JSON object, in braces", int(lines[row]))
        for name, value in _fields(record, "", int(lines[row])):
            if name not in columns:
                limits.check_columns(len(columns) + 1, int(lines[row]))
                limits.check_cells(len(columns) * len(records), 8 * len(records))
                columns[name] = [None] * len(records)
            columns[name][row] = value
    with library_faults("a table"):
        cells = pl.DataFrame([_column(usable(name), values) for name, values in columns.items()])
        return Block(flatten(cells, lines, request), lines)


def _fields(record: Mapping[Any, Any], prefix: str, line: int) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if type(value) is not dict:
            yield f"{prefix}{key}", value
        elif prefix.count(".") > 16:
            raise DataError("the JSON is nested too deeply", line)
        else:
            yield from _fields(value, f"{prefix}{key}.", line)


def _column(name: str, values: list[Any]) -> pl.Series:
    """Strings as typed; or lists, of numbers or of strings."""
    if list not in map(type, values):
        return pl.Series(name, list(map(_text, values)), pl.String)
    lists = [value if value is None or type(value) is list else [value] for value in values]
    kinds = {type(item) for items in lists for item in items or ()} - {type(None)}
    if kinds & {list, dict}:
        raise DataError("lists of lists or of records are not supported", None, name)
    texts = pl.Series(
        name, [items and list(map(_text, items)) for items in lists], pl.List(pl.String)
    )
    if not kinds or not kinds <= {Number, int, float}:
        return texts
    whole = texts.cast(pl.List(pl.Int64), strict=False)
    is_whole = whole.explode().null_count() == texts.explode().null_count()
    return whole if is_whole else texts.cast(pl.List(pl.Float64))


def _text(value: Any) -> str | None:
    if value is None or type(value) is str:
        return value
    return str(value).lower() if isinstance(value, bool) else str(value)
