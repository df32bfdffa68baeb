"""Cells to typed features: find each column's type, or hold it to the one that it has."""

import math
from collections import Counter

import numpy as np
import polars as pl

from setaccio.files import categories, spelling
from setaccio.files.contents import Contents, Request, refuse
from setaccio.files.conventions import Conventions, shows_its_order
from setaccio.files.errors import show
from setaccio.files.schema import Column
from setaccio.files.words import Words, as_text, each_column, nulls, sample, tidy

_SAMPLE = 40
_SLIPS = 0.05
"""Up to this share of words among numbers are slips of the hand, and not categories."""
_FEW_VALUES = 10
"""A column with no more distinct numbers may be codes, such as 0, 1, 2 and 3+."""
_VALUES = {"number": "a number", "date": "a date", "boolean": "true or false"}


class Typist:
    """Types the blocks of one file. The first block fixes the columns that are not `known`."""

    def __init__(self, known: dict[str, Column], contents: Contents, request: Request) -> None:
        self.columns = dict(known)
        self.gaps: set[str] = set()
        """The words that this file has used for a missing value."""
        self.filled: set[str] = set()
        """Columns that were known as empty, and have had a value since."""
        self.notes: list[str] = []
        self._contents, self._trained = contents, request.schema
        self._conventions = Conventions(contents.decimal_mark, request.day_first, self.notes.append)

    def convert(self, cells: list[pl.Series], lines: np.ndarray) -> pl.DataFrame:
        new = {column.name for column in cells} - self.columns.keys()
        typed = {c.name: values for c in cells if (values := self._native(c)) is not None}
        texts = {c.name: as_text(c) for c in cells if c.name not in typed}
        typed |= self._plain_numbers(list(texts.values()))
        plain = {name: texts.pop(name) for name in typed if name in texts}
        loose = [text for name, text in texts.items() if name not in self._contents.declared]
        tidied = {words.cells.name: words for words in each_column(tidy, loose)}
        texts |= {name: words.cells for name, words in tidied.items()}
        typed |= self._from_text(texts, plain, lines)
        for name, words in tidied.items():
            if typed[name].dtype == pl.String:
                typed[name] = self._spell(words, name in new)
        return pl.DataFrame([_finite(typed[column.name], lines) for column in cells])

    def _from_text(
        self, texts: dict[str, pl.Series], plain: dict[str, pl.Series], lines: np.ndarray
    ) -> dict[str, pl.Series]:
        """Parse `texts`, and the `plain` numbers again if the others show a decimal comma."""
        kinds = {name: self._likely_kind(text) for name, text in texts.items()}
        declared = self._contents.declared
        odd = [
            text for name, text in texts.items() if kinds[name] == "number" and name not in declared
        ]
        self._conventions.find_mark(odd, plain.values())
        if self._conventions.mark == ",":  # 12.000 looks plain, and is twelve thousand
            texts |= plain
            kinds |= dict.fromkeys(plain, "number")

        def must_wait(name: str) -> bool:
            """Other dates may settle the order of day and month."""
            return kinds[name] == "date" and not shows_its_order(texts[name])

        waiting = sorted(texts, key=must_wait)
        typed = {name: self._parse(texts[name], kinds[name], lines) for name in waiting}
        for name in plain:
            self.columns.setdefault(name, Column(name, "number"))
        return typed

    def _native(self, cells: pl.Series) -> pl.Series | None:
        """A column that has a type in its file, unless it is known by another."""
        dtype = cells.dtype
        if dtype.is_numeric():
            kind, values = "number", cells if dtype == pl.Float64 else cells.cast(pl.Float64)
        elif isinstance(dtype, pl.Date | pl.Datetime):
            kind, values = "date", cells.cast(pl.Datetime("us"))
        elif isinstance(dtype, pl.Boolean):
            kind, values = "boolean", cells
        else:
            return None
        column = self.columns.setdefault(cells.name, Column(cells.name, kind))
        return values if column.kind == kind else None

    def _plain_numbers(self, texts: list[pl.Series]) -> dict[str, pl.Series]:
        """The columns that hold nothing but numbers as programs write them, in one quick step."""

        def may_be(text: pl.Series) -> bool:
            if text.name in self.columns:
                return self.columns[text.name].kind == "number"
            return text.count() > 0 and not (text[0] or "")[:1].isalpha()

        texts = list(filter(may_be, texts))
        parsed = each_column(lambda text: text.cast(pl.Float64, strict=False), texts)
        pairs = zip(texts, parsed, strict=True)
        return {text.name: values for text, values in pairs if values.count() == text.count()}

    def _likely_kind(self, text: pl.Series) -> str:
        """The column's kind, if known, or else that of most cells in a sample."""
        if text.name in self.columns:
            return self.columns[text.name].kind
        counts = Counter(sample(text, _SAMPLE))
        cells = {cell: n for cell, n in counts.items() if cell and cell not in spelling.GAPS}
        if sum(cells.values()) < min(len(text), 4):
            cells = Counter(text.filter(~text.is_in(spelling.GAPS)).head(_SAMPLE))
        votes: dict[str, int] = {}
        for cell, count in cells.items():
            kind = spelling.looks_like(cell)
            votes[kind] = votes.get(kind, 0) + count
        is_empty = text.count() == 0 or len(text) > _SAMPLE  # a few rows of "none" say little
        return max(votes, key=votes.__getitem__, default="empty" if is_empty else "string")

    def _parse(self, text: pl.Series, kind: str, lines: np.ndarray) -> pl.Series:
        name, is_new = text.name, text.name not in self.columns
        column = self.columns.setdefault(name, Column(name, kind))
        if kind == "empty":
            if not is_new and not text.is_in(spelling.GAPS).all():
                self.filled.add(name)
            return nulls(len(text), pl.Float64).alias(name)
        if kind not in _VALUES:
            return text
        is_gap = text.is_in(spelling.GAPS).fill_null(False)
        filled = text.set(is_gap, None) if is_gap.any() else text
        declared = self._contents.declared.get(name)
        if declared and declared.kind == kind == "number":
            values = filled.cast(pl.Float64, strict=False)
        elif declared and declared.kind == kind == "date":
            values = spelling.declared_dates(filled, declared.spelling)
        elif kind == "number":
            column, values = self._conventions.numbers(filled, column, is_new)
        elif kind == "date":
            column, values = self._conventions.dates(filled, column, lines)
        else:
            values = spelling.booleans(filled)
        if values.count() < filled.count():
            misfits = values.is_null() & filled.is_not_null()
            if not is_new:
                refuse(misfits, text, lines, f"is not {_VALUES[kind]}, which this column takes")
            return self._as_words(text, values, misfits, kind, lines)
        self.columns[name] = column
        self.gaps.update(text.filter(is_gap).unique())
        return values

    def _as_words(
        self, text: pl.Series, values: pl.Series, misfits: pl.Series, kind: str, lines: np.ndarray
    ) -> pl.Series:
        """Keep as strings a column in which many cells are values, unless the rest are slips."""
        good, bad, value = values.count(), int(misfits.sum()), _VALUES[kind]
        if bad <= max(1, _SLIPS * good) and values.drop_nulls().n_unique() > _FEW_VALUES:
            advice = "Mend it, or name the column with --text or --ignore"
            refuse(misfits, text, lines, f"is not {value}, as {good:,} others are. {advice}")
        self.columns[text.name] = Column(text.name, "string")
        row = misfits.arg_true()[0]
        self.notes.append(
            f"Column {show(text.name)} is read as words, since {show(text[row])} "
            f"({self._contents.unit} {lines[row]}) is not {value}."
        )
        return text

    def _spell(self, words: Words, is_new: bool) -> pl.Series:
        """Among words, NA is a gap only if it is one among the training file's values."""
        words, gaps = words.without(["?", *(self._trained.gaps if self._trained else self.gaps)])
        self.gaps |= gaps
        column = self.columns[words.cells.name]
        if is_new:
            column.categories = categories.find(words)
        if column.categories:
            return categories.respell(words, column.categories, self.notes.append)
        return words.cells


def _finite(values: pl.Series, lines: np.ndarray) -> pl.Series:
    """NaN is a gap, and infinity an error."""
    if not values.dtype.is_float() or math.isfinite(values.sum()):
        return values
    refuse(values.is_infinite(), values, lines, "is not a finite number")
    return values.fill_nan(None)
