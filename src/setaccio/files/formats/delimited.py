"""CSV, TSV and their kin.

Polars reads a block that keeps to RFC 4180. It pads short rows, and its result for stray quotes is
undefined, so any other block goes to the `csv` module, which can also name the faulty line.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from setaccio.files import limits
from setaccio.files.contents import Block, Contents, Request
from setaccio.files.errors import DataError, show
from setaccio.files.formats import heading
from setaccio.files.formats.heading import SAMPLE_ROWS, Row
from setaccio.files.source import Source, count

_SAMPLE_BYTES = 2**16
_WHOLE_LINE = "\x1f"
"""The separator of a file that has one column."""
_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_QUOTED = r'"[^"{0}]*(?:""[^"{0}]*)*'


def open_source(source: Source, request: Request) -> Contents:
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    sample, separator = _sample(source.head), request.separator
    if told := re.match(r'"?sep=(.)"?\n', sample):  # a line that Excel heeds
        sample, separator = sample[told.end() - 1 :], separator or told[1]
    separator = {"\\t": "\t", "tab": "\t"}.get(separator or "", separator)
    if separator is None:
        separator = _find_separator(sample, request)
    elif len(separator.encode()) != 1 or separator in '"\r\n':
        raise DataError(f"{show(separator)} cannot be the separator: give one ASCII character")
    rows = _first_rows(sample, separator)
    if not rows:
        raise DataError("the file has only empty rows")
    found = heading.find_heading([row for _, row in rows], request)
    skipped = rows[found.first - 1][0] if found.first else int(bool(told))

    def blocks(_: list[str]) -> Iterator[Block]:
        parser = _Parser(separator, found.names)
        return heading.without_filler(parser.blocks(source, skipped), found, request)

    names = [name for name in found.names if name not in found.unused]
    mark = "," if separator == ";" else "."
    return Contents(names, blocks, headed=found.headed, decimal_mark=mark)


def _sample(head: bytes) -> str:
    """The first lines: enough for a few rows, however long they are."""
    end = 0
    for _ in range(8):
        end = head.find(b"\n", end) + 1 or len(head)
    return head[: max(end, head.rfind(b"\n", 0, _SAMPLE_BYTES) + 1)].decode()


def _reader(text: str, separator: str, quoted: bool, strict: bool) -> "csv._reader":
    if separator == " ":
        text = re.sub(r"(?m)[ \t]+$", "", text)
    return csv.reader(
        io.StringIO(text),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=quoted or separator == " ",
        strict=strict,
    )


def _first_rows(sample: str, separator: str) -> list[tuple[int, Row]]:
    """The first rows that are not empty, each with the line on which it ends."""
    quoted = not (separator in ("\t", _WHOLE_LINE) and _has_bare_quotes(sample.encode(), separator))
    reader = _reader(sample.replace("\r", " "), separator, quoted, strict=False)
    rows = ((reader.line_num, row) for row in reader if any(map(str.strip, row)))
    return list(islice(rows, SAMPLE_ROWS))


def _find_separator(sample: str, request: Request) -> str:
    """The one that gives most rows the same width. A comma comes last, as it may be in numbers."""
    best, best_share = _WHOLE_LINE, 0.0
    first_line = sample.lstrip().partition("\n")[0]
    features = [column.kind for column in request.schema.columns] if request.schema else []
    for separator in _NAMES:
        if separator not in sample or (separator == " " and best_share > 0.5):
            continue
        rows = [row for _, row in _first_rows(sample, separator)]
        width, agreeing = heading.commonest_width(rows) if rows else (0, 0)
        share = agreeing / len(rows) if width > 1 else 0.0
        if separator == " " and not (share > 0.9 and _has_numbers(rows[-1])):
            continue
        if separator == "," and features == ["string"] and not _names_a_column(rows, request):
            share = share if share == 1 and len(rows) > 2 else 0.0
        if separator != " " and separator in first_line and width == 1 and features != ["string"]:
            share = 0.01 * (len(rows[0]) > 1 and len(first_line) < 40 and " " not in first_line)
        if share > best_share and (share > 0.5 or separator in first_line):
            best, best_share = separator, share
    return best


def _has_numbers(row: Row) -> bool:
    return 2 * sum(bool(re.fullmatch(r"[-+.,\deE]+", cell)) for cell in row) >= len(row)


def _names_a_column(rows: list[Row], request: Request) -> bool:
    from setaccio.files.roles import fold

    known = {*map(fold, request.schema.names if request.schema else ()), *heading._USUAL_NAMES}
    return any(fold(cell) in known for row in rows[:5] for cell in row)


def _matches(data: bytes, pattern: str) -> bool:
    return bool(pl.Series([data]).cast(pl.String).str.contains(pattern).item())


def _keeps_to_rfc(data: bytes, separator: str, within_lines: bool = False) -> bool:
    """Whether every quote opens, closes or is doubled. The last field may be left open."""
    quoted = _QUOTED.format(r"\n" * within_lines)
    ends = rf"\x{ord(separator):02x}\n"
    return _matches(data, rf'\A(?:(?:{quoted}"|[^"{ends}]*)[{ends}])*(?:{quoted})?\z')


def _has_bare_quotes(data: bytes, separator: str) -> bool:
    """Whether the quotes are part of the text, as they often are between tabs."""
    if b'"' not in data or _keeps_to_rfc(data, separator, within_lines=True):
        return False
    if not _keeps_to_rfc(data, separator):
        return True
    # Two stray quotes can pair up, but then each line is a whole row without them.
    widths = {line.count(separator.encode()) for line in data.split(b"\n") if line}
    return len(widths) == 1 and widths != {0}


class _Parser:
    """One pass over a file."""

    def __init__(self, separator: str, names: list[str]) -> None:
        self._separator, self._names = separator, names
        self._quoted = True

    def blocks(self, source: Source, skipped: int) -> Iterator[Block]:
        rest = b""  # a row whose quote is still open at the end of a block
        for data, line, is_last in source.blocks():
            if line <= skipped:
                data, line = data.split(b"\n", skipped + 1 - line)[-1], skipped + 1
            data, line = rest + data, line - count(rest, b"\n")
            block, rest = self._parse(data, line, is_last)
            if len(rest) > limits.LINE_BYTES:
                line += count(data, b"\n") - count(rest, b"\n")
                raise DataError("a quote opens here, and never closes", line)
            yield block

    def _parse(self, data: bytes, line: int, is_last: bool) -> tuple[Block, bytes]:
        separator = self._separator
        has_quotes = self._quoted and b'"' in data
        if has_quotes and separator in ("\t", _WHOLE_LINE):
            never_closes = is_last and count(data, b'"') % 2 == 1
            has_quotes = self._quoted = not (never_closes or _has_bare_quotes(data, separator))
        if has_quotes and not _keeps_to_rfc(data, separator):
            return self._parse_slowly(data, line, is_last)
        end = _last_row_end(data) if has_quotes and not is_last else len(data)
        block = self._parse_quickly(data[:end], line, has_quotes)
        return (block, data[end:]) if block else self._parse_slowly(data, line, is_last)

    def _parse_quickly(self, data: bytes, line: int, has_quotes: bool) -> Block | None:
        if data.endswith(b"\n\n"):
            data = data.rstrip(b"\n") + b"\n"
        if self._separator == " " and re.search(rb"  |\n | \n|\t", data):
            return None
        # Polars would unpack bytes that start like a compressed stream.
        lead = int(data[:1] in b"x(\x1f\xef")
        try:
            cells = pl.read_csv(
                b"\n" * lead + data,
                has_header=False,
                skip_lines=lead,
                separator=self._separator,
                quote_char='"' if has_quotes else None,
                schema=dict.fromkeys(self._names, pl.String),
            )
        except pl.exceptions.PolarsError:
            return None
        separators = count(data, self._separator.encode()) - cells.height * (cells.width - 1)
        if separators and has_quotes:
            separators -= int(_occurrences(cells, self._separator).sum())
        if separators:
            return None
        lines = np.arange(line, line + cells.height)
        if has_quotes and count(data, b"\n") != cells.height:
            lines[1:] += _occurrences(cells, "\n")[:-1].cumsum()
        return Block(cells, lines)

    def _parse_slowly(self, data: bytes, line: int, is_last: bool) -> tuple[Block, bytes]:
        reader = _reader(data.decode().replace("\r", " "), self._separator, self._quoted, True)
        rows, lines, done, rest, width = [], [], 0, b"", len(self._names)
        try:
            for row in reader:
                if len(row) > width and not any(map(str.strip, row[width:])):
                    del row[width:]
                if len(row) == width:
                    rows.append(row)
                    lines.append(line + done)
                elif any(map(str.strip, row)):
                    raise self._ragged(row, line + done)
                done = reader.line_num
        except csv.Error as error:
            if is_last or "end of data" not in str(error):
                problem = 'a quoted field is not closed, or has a lone " inside: write it as ""'
                raise DataError(problem, line + done) from None
            rest = data.split(b"\n", done)[-1]
        cells = pl.DataFrame(rows, dict.fromkeys(self._names, pl.String), orient="row")
        return Block(cells.select(pl.all().replace("", None)), np.array(lines, np.int64)), rest

    def _ragged(self, row: Row, line: int) -> DataError:
        width, between = len(self._names), _NAMES.get(self._separator, "separators")
        problem = f"the row has {len(row):,} field{'s' * (len(row) > 1)} between {between}, and the table {width:,}"
        if len(row) > width:
            return DataError(f"{problem}. Put quotes around a text that holds one", line, width + 1)
        return DataError(f"{problem}: it starts {show(row[0])}", line, self._names[len(row)])


def _last_row_end(data: bytes) -> int:
    """The end of the last line that has an even number of quotes before it."""
    end, is_open = len(data), count(data, b'"') % 2
    while is_open:
        start = data.rfind(b"\n", 0, data.rfind(b'"', 0, end)) + 1
        is_open ^= data.count(b'"', start, end) % 2
        end = start
    return end


def _occurrences(cells: pl.DataFrame, character: str) -> np.ndarray:
    """How often `character` occurs in each row."""
    counts = pl.sum_horizontal(pl.all().str.count_matches(character, literal=True))
    return cells.select(counts).to_series().cast(pl.Int64).to_numpy()
