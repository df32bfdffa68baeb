"""CSV, TSV and their kin.

Polars reads a block that keeps to RFC 4180. It pads short rows, and its result for stray quotes is
undefined, so any other block goes to the `csv` module, which can also name the faulty line.
"""

import contextlib
import csv
import re
from collections.abc import Collection, Iterable, Iterator

import numpy as np
import polars as pl

from setaccio.files import limits
from setaccio.files.contents import Block, Contents, Lines, Request, every_line
from setaccio.files.errors import DataError, show
from setaccio.files.formats import dialect, heading
from setaccio.files.formats.filler import without_filler
from setaccio.files.source import Source
from setaccio.files.text import Text, count

_NUMBERS = re.compile(r"[-+.\n]*+[0-9][-+.0-9eE\n]*+")


def open_source(source: Source, request: Request) -> Contents:
    separator, rows = dialect.sniff(source.head.data, request)
    if not rows:
        raise DataError("the file has only empty rows")
    found = heading.find_heading([row for _, row in rows], request)
    skipped = rows[found.first - 1][0] if found.first else int(source.head.data.startswith(b"sep="))
    parser = _Parser(separator, found.names)

    def parse(texts: Iterable[Text], _: list[str]) -> Iterator[Block]:
        return (without_filler(*parsed, found, request) for parsed in parser.parse(texts))

    def with_numbers(apart: list[str]) -> Iterable[Block]:
        """A file that is read whole is read faster if Polars parses its numbers at once."""
        if numbers := _plain_numbers([row for _, row in rows[found.first :]], found.names, apart):
            with contextlib.suppress(_NotPlain):
                parsed = _Parser(separator, found.names, numbers).parse(source.blocks(skipped))
                return [without_filler(*each, found, request) for each in parsed]
        return lines(apart)

    names = [name for name in found.names if name not in found.unused]
    lines = Lines(source, parse, skipped, parser.line_ends)
    blocks, mark = with_numbers if request.whole else lines, "," if separator == ";" else "."
    return Contents(names, blocks, headed=found.headed, decimal_mark=mark)


def _plain_numbers(rows: list[heading.Row], names: list[str], apart: list[str]) -> set[str]:
    """The features whose first cells are numbers as programs write them."""
    columns = zip(*(row for row in rows[:10] if len(row) == len(names)), strict=True)
    pairs = zip(names, columns, strict=False)
    return {name for name, cells in pairs if _NUMBERS.fullmatch("\n".join(cells))} - set(apart)


class _NotPlain(Exception):
    """The columns that were taken for numbers need a closer look."""


class _Parser:
    def __init__(self, separator: str, names: list[str], numbers: Collection[str] = ()) -> None:
        self._separator, self._has_numbers = separator, bool(numbers)
        self._schema = {name: pl.Float64() if name in numbers else pl.String() for name in names}
        self._quoted = True

    def line_ends(self, data: bytes) -> tuple[np.ndarray, np.ndarray] | None:
        if self._quoted and b'"' in data:
            return dialect.outside_quotes(data, self._separator, "\n")
        return every_line(data)

    def parse(self, texts: Iterable[Text]) -> Iterator[tuple[Block, bool]]:
        """Each block, and whether it ends the file."""
        rest, opened = b"", 0  # a row whose quote is still open at the end of a block, and its line
        for data, line, is_last in texts:
            if len(rest) > limits.LINE_BYTES:
                break
            if rest and not is_last and b'"' not in data:
                rest += data
                continue
            text = Text(rest + data, opened if rest else line, is_last)
            self._quoted = self._quoted and not self._has_bare_quotes(text)
            block, rest = self._parse_quickly(text) or self._parse_slowly(text)
            if rest:
                opened = text.line + count(text.data, b"\n") - count(rest, b"\n")
            yield block, is_last
        if rest:
            raise DataError("a quote opens here, and never closes", opened)

    def _has_bare_quotes(self, text: Text) -> bool:
        if self._separator == dialect.WHOLE_LINE and text.is_last and count(text.data, b'"') % 2:
            return True
        return dialect.has_bare_quotes(text.data, self._separator)

    def _parse_quickly(self, text: Text) -> tuple[Block, bytes] | None:
        data, rest, separator = text.data, b"", self._separator
        if text.is_last and data.endswith(b"\n\n"):
            data = data.rstrip(b"\n") + b"\n"
        if separator == " " and any(odd in b"\n" + data for odd in (b"  ", b"\n ", b" \n")):
            return None
        if len(self._schema) > 8 and count(data, b"\n") * len(self._schema) > 4 * len(data):
            return None  # Polars would make a wide row of each blank line
        starts = None  # of rows, in lines, where a row can span several
        if has_quotes := self._quoted and b'"' in data:
            found = dialect.outside_quotes(data, separator, "\n")
            if found is None or not found[1].any() or (text.is_last and not found[1][-1]):
                return None
            last_lines = np.flatnonzero(found[1])
            end = found[0][last_lines[-1]] + 1
            data, rest, starts = data[:end], data[end:], np.append(0, last_lines[:-1] + 1)
        # Polars would unpack bytes that start like a compressed stream, and drop a byte-order mark.
        lead = int(data[:1] in b"x(\x1f\xef")
        data = b"\n" * lead + data
        try:
            cells = pl.read_csv(
                data,
                has_header=False,
                skip_lines=lead,
                separator=separator,
                quote_char='"' if has_quotes else None,
                schema=self._schema,
            )
        except pl.exceptions.PolarsError:
            return None
        if self._has_numbers and (has_quotes or (separator != "," and b"," in data)):
            commas = pl.col(pl.String).str.contains(r"^\W*[\d.'’ ]*,\d|^\W*\d+,\s*$").any()
            if any(column.any() for column in cells.select(commas)):
                return None  # a decimal comma would make twelve thousand of 12.000
        if cells.to_series(-1).has_nulls():  # as it would if a row were short
            found = dialect.outside_quotes(data, separator, separator) if has_quotes else None
            separators = found[1].sum() if found else count(data, separator.encode())
            if separators != cells.height * (cells.width - 1):
                return None
        lines = text.line + (np.arange(cells.height) if starts is None else starts)
        return Block(cells, lines), rest

    def _parse_slowly(self, text: Text) -> tuple[Block, bytes]:
        if self._has_numbers:
            raise _NotPlain
        reader = dialect.csv_reader(text.decoded(), self._separator, self._quoted, strict=True)
        rows, lines, done, rest, width = [], [], 0, b"", len(self._schema)
        try:
            for row in reader:
                if len(row) >= width and not any(map(str.strip, row[width:])):
                    rows.append(row[:width])
                    lines.append(text.line + done)
                elif any(map(str.strip, row)):
                    raise self._ragged(row, text.line + done)
                done = reader.line_num
        except csv.Error as error:
            if text.is_last or "end of data" not in str(error):
                problem = 'a quoted field is not closed, or has a lone " inside: write that as ""'
                raise DataError(problem, text.line + done) from None
            rest = text.data.split(b"\n", done)[-1]
        cells = pl.DataFrame(rows, self._schema, orient="row").select(pl.all().replace("", None))
        return Block(cells, np.array(lines, np.int64)), rest

    def _ragged(self, row: heading.Row, line: int) -> DataError:
        names, between = list(self._schema), dialect.SEPARATORS.get(self._separator, "separators")
        problem = (
            f"the table has {len(names):,} fields between {between}, and this row {len(row):,}"
        )
        if len(row) > len(names):
            return DataError(f"{problem}. Quote any text that holds one", line, len(names) + 1)
        return DataError(f"{problem}. It starts with {show(row[0])}", line, names[len(row)])
