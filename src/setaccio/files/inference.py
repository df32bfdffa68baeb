"""Cells to typed features: find each column's type, or hold it to the training file's."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from setaccio.files import spelling
from setaccio.files.contents import Contents, Request, refuse
from setaccio.files.errors import show
from setaccio.files.schema import Column

_SAMPLE = 40
_SLIPS = 0.05
"""Up to this share of words among numbers are slips of the hand, and not categories."""
_FEW_VALUES = 10
"""A column with no more distinct numbers may be codes, such as 0, 1, 2 and 3+."""
_NAMES = {"number": "a number", "date": "a date", "boolean": "true or false"}


class Typist:
    """Types the blocks of one file. The first block fixes whatever `known` leaves open."""

    def __init__(self, known: dict[str, Column], contents: Contents, request: Request) -> None:
        self.columns = dict(known)
        self.gaps = set(request.schema.gaps if request.schema else ())
        self.gaps_seen: set[str] = set()
        self.notes: list[str] = []
        self._contents, self._request = contents, request
        self._mark = ""
        self._orders: dict[str, str] = {}  # of day and month, as this file has shown them

    def convert(self, cells: list[pl.Series], lines: np.ndarray) -> pl.DataFrame:
        exact = self._contents.declared
        typed: dict[str, pl.Series] = {}
        texts: dict[str, pl.Series] = {}
        for series in cells:
            native = self._native(series)
            if native is None:
                texts[series.name] = as_text(series)
            else:
                typed[series.name] = native
        plain = self._plain_numbers(texts)
        others = {name: text for name, text in texts.items() if name not in plain}
        others |= _tidy([text for name, text in others.items() if name not in exact])
        kinds = {name: self._likely_kind(text) for name, text in others.items()}
        odd = [text for name, text in others.items() if kinds[name] == "number"]
        mark = self._decimal_mark([*odd, *(texts[name] for name in plain)], odd)
        for name, values in plain.items():
            if mark == "," and name not in exact:  # 12.000 may be twelve thousand
                others[name], kinds[name] = texts[name], "number"
            else:
                typed[name] = values
                self.columns.setdefault(name, Column(name, "number"))
        # Dates that could be read in either order wait for the others, which may settle it.
        for name in sorted(others, key=lambda name: _is_ambiguous(others[name], kinds[name])):
            if kinds[name] in _NAMES:
                typed[name] = self._parse(others[name], kinds[name], mark, lines)
            else:
                self.columns.setdefault(name, Column(name, kinds[name]))
                typed[name] = others[name]
        if self._request.schema is None:
            self.gaps |= self.gaps_seen
        for name, values in typed.items():
            if self.columns[name].kind == "empty":
                typed[name] = pl.Series(name, dtype=pl.Float64).extend_constant(None, len(lines))
            elif values.dtype == pl.String and name not in exact:
                typed[name] = self._without_gaps(values)
        return _finite(pl.DataFrame([typed[series.name] for series in cells]), lines)

    def _native(self, series: pl.Series) -> pl.Series | None:
        """A column that has a type in its file, unless training knew it by another."""
        dtype = series.dtype
        if dtype == pl.String:
            return None
        if dtype.is_numeric():
            kind, values = "number", series.cast(pl.Float64)
        elif dtype in (pl.Date, pl.Datetime):
            kind, values = "date", series.cast(pl.Datetime("us"))
        elif dtype == pl.Boolean:
            kind, values = "boolean", series
        else:
            return None
        column = self.columns.setdefault(series.name, Column(series.name, kind))
        return values if column.kind == kind else None

    def _plain_numbers(self, texts: dict[str, pl.Series]) -> dict[str, pl.Series]:
        """The columns that hold nothing but numbers as programs write them, in one quick step."""
        candidates = [
            text
            for name, text in texts.items()
            if (self.columns[name].kind == "number" if name in self.columns else text.count())
        ]
        values = pl.DataFrame(candidates).cast(pl.Float64, strict=False)
        return {
            parsed.name: parsed
            for text, parsed in zip(candidates, values, strict=True)
            if parsed.null_count() == text.null_count()
        }

    def _likely_kind(self, text: pl.Series) -> str:
        if text.name in self.columns:
            return self.columns[text.name].kind
        sample = _sample(text)
        if not sample:
            sample = _sample(text.filter(~text.is_in(spelling.GAPS)))
        if not sample:
            return "empty" if text.count() == 0 else "string"
        return Counter(map(spelling.looks_like, sample)).most_common(1)[0][0]

    def _decimal_mark(self, texts: list[pl.Series], odd: list[pl.Series]) -> str:
        """The file's decimal mark, which decides 1,234 and 1.234. `odd` texts are not plain."""
        with_commas = [text for text in odd if text.str.contains(",", literal=True).any()]
        if with_commas and not self._mark:
            evidence = set(map(_better_mark, texts)) - {""}
            self._mark = (
                "." if "." in evidence else "," if evidence else self._contents.decimal_mark
            )
            if not evidence:
                meaning = "a decimal mark" if self._mark == "," else "a thousands mark"
                name = show(with_commas[0].name)
                self.notes.append(f"The comma in column {name} is read as {meaning}.")
        return self._mark or "."

    def _parse(self, text: pl.Series, kind: str, mark: str, lines: np.ndarray) -> pl.Series:
        name = text.name
        is_gap = text.is_in(spelling.GAPS).fill_null(False)
        filled = text.set(is_gap, None) if is_gap.any() else text
        column = self.columns.get(name) or Column(name, kind)
        if kind == "number":
            column, values = self._numbers(filled, column, mark)
        elif kind == "date":
            column, values = self._dates(filled, column, lines)
        else:
            values = spelling.booleans(filled)
        if values.null_count() > filled.null_count():
            misfits = values.is_null() & filled.is_not_null()
            if name in self.columns:
                refuse(misfits, text, lines, f"is not {_NAMES[kind]}, as this column holds")
            self._keep_as_words(text, values, misfits, kind, lines)
            return text
        self.columns[name] = column
        self.gaps_seen.update(text.filter(is_gap).unique())
        return values

    def _numbers(self, text: pl.Series, column: Column, mark: str) -> tuple[Column, pl.Series]:
        units = [column.unit]
        if text.name not in self.columns:
            units += filter(None, map(spelling.unit_of, _sample(text)[:1]))
        readings = []
        for unit in units:
            for spelled in (mark, "." if mark == "," else ","):
                values = spelling.numbers(text, spelled, unit)
                readings.append((replace(column, unit=unit), values))
                if values.null_count() == text.null_count():
                    if unit != column.unit:
                        self.notes.append(f"Column {show(text.name)} is numbers in {show(unit)}.")
                    return readings[-1]
        return min(readings[:2], key=lambda reading: reading[1].null_count())

    def _dates(
        self, text: pl.Series, column: Column, lines: np.ndarray
    ) -> tuple[Column, pl.Series]:
        declared = self._contents.declared.get(text.name)
        if order := self._orders.get(text.name) or (declared and declared.spelling):
            return column, spelling.dates(text, order)
        if not text.str.contains(_DAY_AND_MONTH).any():
            return column, spelling.dates(text, "dmy")
        day_first = self._request.day_first
        orders = ["dmy", "mdy"] if day_first is None else ["dmy" if day_first else "mdy"]
        readings = {order: spelling.dates(text, order) for order in orders}
        fewest = min(values.null_count() for values in readings.values())
        orders = [order for order in orders if readings[order].null_count() == fewest]
        if len(orders) > 1:
            differ = readings["dmy"] != readings["mdy"]
            if not differ.any():
                return column, readings["dmy"]
            dotted = "dmy" if "." in _sample(text)[0][:3] else ""
            hints = [*self._orders.values(), dotted, column.spelling]
            orders = [hint for hint in hints if hint in orders]
            if not orders:
                advice = "could have the day or the month first: say --day-first or --month-first"
                refuse(differ, text, lines, advice)
        self._orders[text.name] = orders[0]
        first = "day" if orders[0] == "dmy" else "month"
        self.notes.append(f"The dates in column {show(text.name)} have the {first} first.")
        return replace(column, spelling=orders[0]), readings[orders[0]]

    def _keep_as_words(
        self, text: pl.Series, values: pl.Series, misfits: pl.Series, kind: str, lines: np.ndarray
    ) -> None:
        """Make strings of a column in which many values have a type, unless the rest are slips."""
        good, bad = values.count(), int(misfits.sum())
        if bad <= max(1, _SLIPS * good) and values.n_unique() > _FEW_VALUES:
            advice = "Mend it, or name the column with --text or --ignore"
            refuse(misfits, text, lines, f"is not {_NAMES[kind]}, as {good:,} others are. {advice}")
        self.columns[text.name] = Column(text.name, "string")
        row = misfits.arg_true()[0]
        self.notes.append(
            f"Column {show(text.name)} is read as words, since {show(text[row])} "
            f"({self._contents.unit} {lines[row]}) is not {_NAMES[kind]}."
        )

    def _without_gaps(self, words: pl.Series) -> pl.Series:
        is_gap = words.is_in(["?", *self.gaps]).fill_null(False)
        if not is_gap.any():
            return words
        self.gaps_seen.update(words.filter(is_gap).unique())
        return words.set(is_gap, None)


_DAY_AND_MONTH = r"^\d\d?[-/.]\d\d?[-/.]"


def as_text(series: pl.Series) -> pl.Series:
    """Typed values as a person would write them: 1.0 is 1, and a list is its words."""
    if series.dtype == pl.String:
        return series
    if series.dtype == pl.List:
        return series.cast(pl.List(pl.String)).list.join(" ")
    if series.dtype.is_float():
        return series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return series.cast(pl.String)


def _tidy(texts: list[pl.Series]) -> dict[str, pl.Series]:
    return {text.name: text for text in tidy(pl.DataFrame(texts))}


def tidy(texts: pl.DataFrame) -> pl.DataFrame:
    """Drop stray spaces, and spell accents and spaces in one way. A blank cell becomes null."""
    if not texts.width:
        return texts
    every = pl.all()
    untidy = texts.select(
        every.str.contains(r"^\s|\s$|^$|[\u00a0\u0300-\u036f\u1160-\u11ff\u3099\u309a]").any()
    )
    names = [name for name, needed in zip(texts.columns, untidy.row(0), strict=True) if needed]
    cleaned = (
        every.str.strip_chars().str.replace_all("\u00a0", " ", literal=True).str.normalize("NFC")
    )
    return texts.with_columns(texts[names].select(cleaned.replace("", None))) if names else texts


def _sample(text: pl.Series) -> list[str]:
    """Some values from all over a column, without its gaps."""
    filled = text.drop_nulls()
    values = filled.gather_every(len(filled) // _SAMPLE + 1).to_list()
    return [value for value in values if value not in spelling.GAPS]


def _better_mark(text: pl.Series) -> str:
    """The decimal mark under which more cells are numbers, if either."""
    unit = "".join(map(spelling.unit_of, _sample(text)[:1]))
    point, comma = (spelling.numbers(text, mark, unit).count() for mark in ".,")
    return "." if point > comma else "," if comma > point else ""


def _is_ambiguous(text: pl.Series, kind: str) -> bool:
    return kind == "date" and not text.str.contains(r"^(\d\d?[-/.])?(1[3-9]|[23]\d)[-/.]").any()


def _finite(frame: pl.DataFrame, lines: np.ndarray) -> pl.DataFrame:
    """NaN is a gap, and infinity an error."""
    totals = frame.select(pl.col(pl.Float64).sum())
    for name, total in zip(totals.columns, totals.row(0) if totals.width else (), strict=True):
        if not np.isfinite(total):
            refuse(frame[name].is_infinite(), frame[name], lines, "is not a finite number")
            frame = frame.with_columns(frame[name].fill_nan(None))
    return frame
