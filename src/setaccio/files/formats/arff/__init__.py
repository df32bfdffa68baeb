"""Weka's ARFF: dense rows, ``{index value, ...}`` rows, or both."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from setaccio.files import limits
from setaccio.files.contents import Block, Contents, Lines, Request
from setaccio.files.formats.arff.header import QUOTED, Header, find_labels, read_header
from setaccio.files.formats.arff.rows import dense, sparse
from setaccio.files.formats.lines import split_lines
from setaccio.files.source import Source
from setaccio.files.text import Text

_WEIGHT = r",\s*\{[^{}'\"]*\}$"
_CELLS = 2**22
"""Sparse rows are spread into about this many cells at a time."""


def open_source(source: Source, request: Request) -> Contents:
    header = read_header(source)
    starts = (re.search(rb"(?m)^[ \t]*+[^%\s]", t.data) for t in source.blocks(header.last_line))
    is_sparse = next((start[0] for start in starts if start), b"").endswith(b"{")

    def parse(texts: Iterable[Text], apart: list[str]) -> Iterator[Block]:
        wanted = set(apart)
        features = [name for name in header.columns if name not in wanted]
        if not (is_sparse and all(map(header.is_numeric, features))):
            features = []
        for text in texts:
            rows, lines = _rows(text, request)
            limits.check_cells(len(rows) * (len(header.columns) - len(features)), len(text.data))
            yield from _parse(rows, lines, header, features)

    blocks = Lines(source, parse, header.last_line)
    layout, label = "sparse" if is_sparse else "table", find_labels(header, Path(source.given))
    return Contents(list(header.columns), blocks, layout, label=label, declared=header.columns)


def _rows(text: Text, request: Request) -> tuple[pl.Series, np.ndarray]:
    """The rows, without comments and weights."""
    rows, lines = split_lines(text, comment="%")
    if b"%" in text.data and rows.str.contains("%", literal=True).any():
        rows = rows.str.replace(rf"""^((?:{QUOTED}|[^%'"])*?)\s+%.*""", "$1")
    if b"{" in text.data and rows.str.contains(_WEIGHT).any():
        request.note("The weights of rows are not used.")
        rows = rows.str.replace(_WEIGHT, "").str.strip_chars_end()
    return rows, lines


def _parse(
    rows: pl.Series, lines: np.ndarray, header: Header, features: list[str]
) -> Iterator[Block]:
    if not (features or rows.str.starts_with("{").any()):
        yield dense(rows, lines, header)
        return
    step = max(1, _CELLS // max(1, len(header.columns) - len(features)))
    for start in range(0, max(1, len(rows)), step):
        part = slice(start, start + step)
        yield sparse(rows[part], lines[part], header, features)
