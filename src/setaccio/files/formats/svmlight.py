"""svmlight and LIBSVM: ``label[,label...] [qid:n] index:value ... [# id]``."""

import numpy as np
import polars as pl

from setaccio.files import limits
from setaccio.files.contents import Block, Contents, Lines, Request
from setaccio.files.formats.lines import Tokens, split_lines
from setaccio.files.source import Source
from setaccio.files.text import Text


def open_source(source: Source, request: Request) -> Contents:
    spellings: dict[float, str] = {}
    blocks = Lines(source, lambda texts, _: (_parse(text, spellings) for text in texts))
    return Contents(["label", "id"], blocks, layout="indexed", label=["label"])


def _parse(text: Text, spellings: dict[float, str]) -> Block:
    rows, lines = split_lines(text, comment="#")
    rows, ids = rows.str.splitn("#", 2).struct.unnest()
    if b"\t" in text.data or b"  " in text.data:
        rows = rows.str.replace_all(r"\s\s+|\t", " ")
    labels = rows.str.extract(r"^([^ :]+)(?: |$)")
    pairs = rows.str.replace(r"^(?:[^ :]+(?: |$))?(?:qid:\d+(?: |$))?", "").str.strip_chars_end()
    tokens = Tokens(pairs.replace("", None).str.split(" "), lines, first_column=2)
    index, value = tokens.flat.str.splitn(":", 2).struct.unnest()
    index, value = index.cast(pl.UInt64, strict=False), value.cast(pl.Float64, strict=False)
    if index.has_nulls() or value.has_nulls():
        raise tokens.error((index.is_null() | value.is_null()).arg_true()[0], "is not index:number")
    indices, values = index.to_numpy(), value.to_numpy(writable=True)
    if not (finite := np.isfinite(values)).all():
        raise tokens.error(int(finite.argmin()), "is not a finite number")
    if (top := int(indices.max(initial=0))) > limits.SVMLIGHT_INDEX:
        problem = f"has an index above the limit of {limits.SVMLIGHT_INDEX:,}"
        raise tokens.error(int(indices.argmax()), problem)
    tokens.check_rising(indices)
    cells = pl.DataFrame({"label": _labels(labels, lines, spellings), "id": ids.str.strip_chars()})
    return Block(cells, lines, tokens.matrix(values, indices.astype(np.int32), top + 1))


def _labels(cells: pl.Series, lines: np.ndarray, spellings: dict[float, str]) -> pl.Series:
    """Each row's list of labels. They are numbers, so +1 and 1 both get the first spelling seen."""
    lists = cells.str.split(",").fill_null([])
    tokens = Tokens(lists, lines)
    distinct = tokens.flat.unique(maintain_order=True)
    numbers = distinct.cast(pl.Float64, strict=False)
    if (is_bad := ~numbers.is_finite().fill_null(False)).any():
        place = tokens.flat.index_of(distinct.filter(is_bad)[0])
        raise tokens.error(place or 0, "is not a number, as a label must be", "label")
    if max(len(spellings), len(distinct)) > limits.LABELS:  # measurements
        return lists
    first = [spellings.setdefault(*pair) for pair in zip(numbers, distinct, strict=True)]
    if first == distinct.to_list():
        return lists
    return lists.list.eval(pl.element().replace(distinct, first))
