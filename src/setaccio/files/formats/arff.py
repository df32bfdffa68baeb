"""Weka's ARFF: dense rows, ``{index value, ...}`` rows, or both."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from setaccio.files.contents import Block, Contents, Request, refuse
from setaccio.files.errors import DataError
from setaccio.files.formats.arff_header import QUOTED, Header, find_labels, read_header, unquote
from setaccio.files.formats.lines import Tokens, split_lines
from setaccio.files.source import Source, Text

_WEIGHT = r",\s*\{[^{}'\"]*\}$"
_UNDECLARED = "is not among the attribute's declared values"
_BITS = ["0", "1"]
_CELLS = 2**22
"""Sparse rows that must become a table do so about this many cells at a time."""


def open_source(source: Source, request: Request) -> Contents:
    header = read_header(source)
    label = find_labels(header, source.given)
    first_row = next(
        (
            found[0]
            for text in _data(source, header)
            if (found := re.search(rb"(?m)^\s*+[^%]", text.data))
        ),
        b"",
    )
    is_sparse = first_row.endswith(b"{")

    def blocks(apart: list[str]) -> Iterator[Block]:
        for text in _data(source, header):
            rows, lines = _rows(text, request)
            yield from _parse(rows, lines, header, apart if is_sparse else list(header.columns))

    layout = "sparse" if is_sparse else "table"
    return Contents(list(header.columns), blocks, layout, label=label, declared=header.columns)


def _data(source: Source, header: Header) -> Iterator[Text]:
    for data, line, is_last in source.blocks():
        if line <= header.last_line:
            parts = data.split(b"\n", header.last_line + 1 - line)
            data, line = parts[-1], line + len(parts) - 1
        yield Text(data, line, is_last)


def _rows(text: Text, request: Request) -> tuple[pl.Series, np.ndarray]:
    """The rows, without comments and weights."""
    rows, lines = split_lines(text, comment="%")
    if b"%" in text.data:
        rows = rows.str.replace(rf"""^((?:{QUOTED}|[^%'"])*?)\s+%.*""", "$1")
    if b"{" in text.data and rows.str.contains(_WEIGHT).any():
        request.note("The weights of rows are not used.")
        rows = rows.str.replace(_WEIGHT, "").str.strip_chars_end()
    return rows, lines


def _parse(rows: pl.Series, lines: np.ndarray, header: Header, apart: list[str]) -> Iterator[Block]:
    wanted = set(apart)
    features = [name for name in header.columns if name not in wanted]
    if features and all(_is_numeric(name, header) for name in features):
        step = max(1, _CELLS // max(1, len(apart)))
    elif rows.str.starts_with("{").any():
        step, features = max(1, _CELLS // len(header.columns)), []
    else:
        yield Block(_table(_dense(rows, lines, header), lines, header), lines)
        return
    for start in range(0, max(1, len(rows)), step):
        part = slice(start, start + step)
        yield _sparse(rows[part], lines[part], header, features)


def _is_numeric(name: str, header: Header) -> bool:
    return header.columns[name].kind == "number" or header.choices.get(name) == _BITS


def _split(rows: pl.Series) -> pl.Series:
    """Each row's fields, with any quotes still on."""
    if not rows.str.contains_any(["'", '"']).any():
        return rows.str.split(",")
    return (rows + ",").str.extract_all(rf"(?:\s*(?:\d+\s+)?(?:{QUOTED})\s*|[^,]*),")


def _values(tokens: pl.Series) -> pl.Series:
    """Fields as they are meant. A bare question mark is a gap; a quoted one is a value."""
    tokens = tokens.str.strip_chars(" \t,")
    values = tokens.set((tokens == "?").fill_null(False), None)
    quoted = values.str.contains(r"""^['"]""").arg_true()
    if len(quoted):
        texts = values[quoted]
        distinct = texts.unique()
        values.scatter(quoted, texts.replace_strict(distinct, list(map(unquote, distinct))))
    return values


def _dense(rows: pl.Series, lines: np.ndarray, header: Header) -> pl.Series:
    """The values of whole rows, end to end."""
    names = list(header.columns)
    if len(names) > 1 and not rows.str.contains(",", literal=True).any():  # Weka takes tabs too
        rows = rows.str.extract_all(rf"{QUOTED}|\S+").list.join(",")
    tokens = Tokens(_split(rows.str.strip_suffix(",")), lines)
    if (is_ragged := tokens.counts != len(names)).any():
        row = int(is_ragged.argmax())
        found = int(tokens.counts[row])
        problem = f"the row has {found:,} values, and the header {len(names):,} attributes"
        raise DataError(
            problem, int(lines[row]), names[found] if found < len(names) else len(names) + 1
        )
    return _values(tokens.flat)


def _table(
    values: pl.Series, lines: np.ndarray, header: Header, names: list[str] | None = None
) -> pl.DataFrame:
    names = list(header.columns) if names is None else names
    columns = [
        values.gather_every(len(names), place).alias(name) for place, name in enumerate(names)
    ]
    for column in columns:
        if (choices := header.choices.get(column.name)) is not None:
            refuse(~column.is_in(choices), column, lines, _UNDECLARED)
    return pl.DataFrame(columns)


def _entries(
    rows: pl.Series, lines: np.ndarray, header: Header
) -> tuple[Tokens, np.ndarray, pl.Series]:
    """The index and value of each entry. A dense row among sparse ones has an entry for each."""
    width = len(header.columns)
    is_sparse = rows.str.starts_with("{")
    refuse(is_sparse & ~rows.str.ends_with("}"), rows.alias(""), lines, "has no closing brace")
    fields = _split(
        rows.str.strip_prefix("{").str.strip_suffix("}").str.strip_chars(" \t,").replace("", None)
    )
    if not is_sparse.all():
        dense = (~is_sparse).arg_true()
        _dense(rows[dense], lines[dense.to_numpy()], header)
        entry = pl.int_range(pl.len()).cast(pl.String) + " " + pl.element()
        fields = fields.zip_with(is_sparse, fields.list.eval(entry))
    tokens = Tokens(fields, lines)
    parts = tokens.flat.str.strip_chars_start().str.replace("\t", " ", literal=True)
    index, value = parts.str.splitn(" ", 2).struct.unnest()
    index = index.cast(pl.UInt32, strict=False)
    if (is_bad := (index >= width).fill_null(True) | value.is_null()).any():
        problem = f"is not an index from 0 to {width - 1:,} and a value"
        raise tokens.error(is_bad.arg_true()[0], problem)
    indices = index.to_numpy().astype(np.int32)
    tokens.check_rising(indices)
    return tokens, indices, _values(value)


def _sparse(rows: pl.Series, lines: np.ndarray, header: Header, features: list[str]) -> Block:
    """`features` as a matrix, and the other attributes as cells."""
    names = list(header.columns)
    tokens, indices, values = _entries(rows, lines, header)
    is_feature = np.isin(names, features) if features else np.zeros(len(names), bool)
    apart = [name for name, skip in zip(names, is_feature, strict=True) if not skip]
    places = np.where(is_feature, is_feature.cumsum(), (~is_feature).cumsum()) - 1
    in_matrix = is_feature[indices]
    entry_rows = np.repeat(np.arange(len(lines)), tokens.counts)

    entries = np.flatnonzero(~in_matrix)
    spots, given = (entry_rows[entries], places[indices[entries]]), values.gather(entries)
    if all(header.choices.get(name) == _BITS for name in apart) and given.is_in(_BITS).all(
        ignore_nulls=False
    ):
        bits = np.zeros((len(lines), len(apart)), np.uint8, order="F")
        bits[spots] = (given == "1").to_numpy()
        cells = pl.DataFrame(dict(zip(apart, bits.T, strict=True)))
    else:  # a cell is its entry's value, or else its attribute's default
        defaults = pl.Series([_default(name, header) for name in apart], dtype=pl.String)
        sources = np.tile(len(given) + np.arange(len(apart)), (len(lines), 1))
        sources[spots] = np.arange(len(given))
        cells = _table(pl.concat([given, defaults]).gather(sources.ravel()), lines, header, apart)
    if not features:
        return Block(cells, lines)

    parsed = values.cast(pl.Float64, strict=False)
    numbers = parsed.fill_null(np.nan).to_numpy()
    is_bit = np.array([name in header.choices for name in names])[indices]
    is_bad = np.where(is_bit, (numbers != 0) & (numbers != 1), ~np.isfinite(numbers))
    if (is_bad := is_bad & in_matrix & values.is_not_null().to_numpy()).any():
        place = int(is_bad.argmax())
        problem = _UNDECLARED if is_bit[place] else "is not a finite number"
        raise tokens.error(place, problem, names[indices[place]])
    matrix = tokens.matrix(
        np.where(in_matrix, numbers, 0), np.where(in_matrix, places[indices], 0), len(features)
    )
    return Block(cells, lines, matrix)


def _default(name: str, header: Header) -> str | None:
    """What a sparse row means by leaving an attribute out."""
    if header.columns[name].kind == "number":
        return "0"
    return next(iter(header.choices.get(name, ())), None)
