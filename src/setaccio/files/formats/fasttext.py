"""fastText: ``__label__a [__label__b ...] text``."""

from collections.abc import Iterator

import polars as pl

from setaccio.files.contents import Block, Contents, Request
from setaccio.files.formats.lines import split_lines
from setaccio.files.schema import Column
from setaccio.files.source import Source

_LABEL = r"(?:^|\s)__label__\S+"


def open_source(source: Source, request: Request) -> Contents:
    def blocks(_: list[str]) -> Iterator[Block]:
        for text in source.blocks():
            rows, lines = split_lines(text)
            row = pl.first()
            names = pl.element().str.strip_chars_start().str.strip_prefix("__label__")
            labels = row.str.extract_all(_LABEL).list.eval(names)
            cells = rows.to_frame().select(
                label=pl.when(labels.list.len() > 0).then(labels),
                text=row.str.replace_all(_LABEL, "").str.strip_chars_start(),
            )
            yield Block(cells, lines)

    declared = {"text": Column("text", "string")}
    return Contents(["label", "text"], blocks, label=["label"], declared=declared)
