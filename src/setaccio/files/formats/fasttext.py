"""fastText: ``__label__a [__label__b ...] text``."""

import polars as pl

from setaccio.files.contents import Block, Contents, Lines, Request
from setaccio.files.formats.lines import split_lines
from setaccio.files.schema import Column
from setaccio.files.source import Source
from setaccio.files.text import Text
from setaccio.files.words import distinct, tidy

_TAG = "__label__"
_LABEL = rf"(?:^|\s){_TAG}\S+"


def open_source(source: Source, request: Request) -> Contents:
    blocks = Lines(source, lambda texts, _: map(_parse, texts))
    declared = {"text": Column("text", "string")}
    return Contents(
        ["label", "text"], blocks, label=["label"], declared=declared, between_labels=" "
    )


def _parse(text: Text) -> Block:
    rows, lines = split_lines(text)
    labels, words = rows.str.splitn(" ", 2).struct.unnest()
    # Nearly always, one label leads each line.
    leads = all(tag.startswith(_TAG) and tag.isprintable() for tag in distinct(labels))
    if not leads or words.has_nulls() or words.str.contains(_TAG, literal=True).any():
        names = pl.element().str.strip_chars_start().str.strip_prefix(_TAG)
        labels = rows.str.extract_all(_LABEL).list.eval(names).list.join(" ").replace("", None)
        words = rows.str.replace_all(_LABEL, "")
    else:
        labels = labels.str.strip_prefix(_TAG)
    return Block(pl.DataFrame({"label": labels, "text": tidy(words).cells}), lines)
