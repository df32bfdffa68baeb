"""svmlight and LIBSVM: ``label[,label...] [qid:n] index:value ... [# id]``."""

import math
import re

import numpy as np
import polars as pl
import scipy.sparse

from setaccio.files import limits
from setaccio.files.contents import Block, Contents, Lines, Request
from setaccio.files.errors import DataError, show
from setaccio.files.formats.svmlight import scanning
from setaccio.files.source import Source
from setaccio.files.text import Text, count
from setaccio.files.words import nulls

_FAULTS = {
    scanning.NO_PAIR: "is not index:number",
    scanning.TOO_HIGH: f"has an index above the limit of {limits.SVMLIGHT_INDEX:,}",
    scanning.OUT_OF_ORDER: "is out of order: a row's indices must rise",
}


def open_source(source: Source, request: Request) -> Contents:
    spellings: dict[float, str] = {}
    blocks = Lines(source, lambda texts, _: (_parse(text, spellings) for text in texts))
    return Contents(["label", "id"], blocks, "indexed", label=["label"], between_labels=",")


def _parse(text: Text, spellings: dict[float, str]) -> Block:
    if not text.data.isascii():
        text.decoded()  # names the line that is not UTF-8
    height, entries = count(text.data, b"\n"), count(text.data, b":")
    found = scanning.Found(
        lines=np.empty(height, np.int64),
        starts=np.zeros(height + 1, np.int32),
        indices=np.empty(entries, np.int32),
        values=np.empty(entries),
        texts=np.empty((3, len(text.data)), np.uint8),
        lengths=np.zeros(3, np.int64),
    )
    fault, rows, at = scanning.scan(
        np.frombuffer(text.data, np.uint8), limits.SVMLIGHT_INDEX, found
    )
    if fault:
        raise _error(text, at, _FAULTS[fault])
    lines, starts = found.lines[:rows] + text.line, found.starts[: rows + 1]
    indices, values = found.indices[: starts[-1]], found.values[: starts[-1]]
    if found.lengths[scanning.SPELLED]:
        values[np.isnan(values)] = _numbers(_column(found, scanning.SPELLED), text)
    shape = rows, int(indices.max(initial=0)) + 1
    matrix = scipy.sparse.csr_matrix((values, indices, starts), shape)
    if not values.all():
        matrix.eliminate_zeros()
    labels = _respelled(_strings(found, scanning.LABELS), lines, spellings)
    has_ids = found.lengths[scanning.IDS] > rows
    ids = _column(found, scanning.IDS).str.strip_chars() if has_ids else nulls(rows)
    return Block(pl.DataFrame([labels, ids.alias("id")]), lines, matrix)


def _strings(found: scanning.Found, which: int) -> list[str]:
    return str(found.texts[which, : found.lengths[which]].data, "utf-8").split("\n")[:-1]


def _column(found: scanning.Found, which: int) -> pl.Series:
    if found.lengths[which] < 2**16:
        return pl.Series(_strings(found, which), dtype=pl.String)
    joined = pl.Series([found.texts[which, : found.lengths[which] - 1].tobytes()])
    return joined.cast(pl.String).str.split("\n")[0]


def _numbers(spelled: pl.Series, text: Text) -> np.ndarray:
    numbers = spelled.cast(pl.Float64, strict=False)
    values = numbers.to_numpy()
    if not (is_finite := np.isfinite(values)).all():
        bad = int(is_finite.argmin())
        pair = rb"(?m)^[^#\n]*?(?<!\S)(\d+:%b)(?![^\0- #])" % re.escape(spelled[bad].encode())
        place = found.start(1) if (found := re.search(pair, text.data)) else 0
        problem = _FAULTS[scanning.NO_PAIR] if numbers[bad] is None else "is not a finite number"
        raise _error(text, place, problem)
    return values


def _error(text: Text, at: int, problem: str) -> DataError:
    """An error about the token that starts at this byte."""
    before, token = text.data[:at], text.data[at : at + 99].decode(errors="ignore").split() or [""]
    column = len(before.rpartition(b"\n")[2].split()) + 1
    return DataError(f"{show(token[0])} {problem}", text.line + before.count(b"\n"), column)


def _respelled(cells: list[str], lines: np.ndarray, spellings: dict[float, str]) -> pl.Series:
    """Labels are numbers, so +1 and 1 both get the first spelling seen."""

    def spell(label: str, cell: str) -> str:
        try:
            number = float(label)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            problem = f"{show(label)} is not a number, as a label must be"
            raise DataError(problem, int(lines[cells.index(cell)]), "label")
        are_measurements = len(spellings) > limits.LABELS
        return label if are_measurements else spellings.setdefault(number, label)

    spelled = {
        cell: cell and ",".join([spell(label, cell) for label in cell.split(",")])
        for cell in dict.fromkeys(cells)
    }
    return pl.Series("label", list(map(spelled.__getitem__, cells)), pl.String)
