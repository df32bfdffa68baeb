"""fastText: ``__label__a [__label__b ...] text``."""

import polars as pl

from setaccio.files.contents import Block, Contents, Lines, Request
from setaccio.files.formats.lines import split_lines
from setaccio.files.schema import Column
from setaccio.files.source import Source
from setaccio.files.text import Text

_LABEL = r"(?:^|\s)__label__\S+"


def open_source(source: Source, request: Request) -> Contents:
    blocks = Lines(source, lambda texts, _: map(_parse, texts))
    declared = {"text": Column("text", "string")}
    return Contents(["label", "text"], blocks, label=["label"], declared=declared)


def _parse(text: Text) -> Block:
    rows, lines = split_lines(text)
    # Labels nearly always lead their line, and patterns tied to its start need not scan it.
    leading = r"^(?:__label__\S+\s*)+"
    tagged, words = rows.str.extract(leading, 0), rows.str.replace(leading, "")
    if words.str.contains("__label__", literal=True).any():
        tagged, words = rows, rows.str.replace_all(_LABEL, "").str.strip_chars_start()
    names = pl.element().str.strip_chars_start().str.strip_prefix("__label__")
    labels = tagged.str.extract_all(_LABEL).list.eval(names)
    labels = labels.set((labels.list.len() == 0).fill_null(False), None)
    return Block(pl.DataFrame({"label": labels, "text": words}), lines)
