"""A file's way with numbers and dates, where one cell alone could be read in two."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from setaccio.files import spelling
from setaccio.files.contents import refuse
from setaccio.files.errors import show
from setaccio.files.schema import Column

_DAY_AND_MONTH = r"^\d\d?[-/.]\d\d?[-/.]"


class Conventions:
    """What the first cells that tell have shown holds for the rest of the file."""

    def __init__(
        self, likely_mark: str, day_first: bool | None, note: Callable[[str], None]
    ) -> None:
        self.mark = ""
        """The decimal mark, once a number with a comma has been seen."""
        self._likely_mark, self._day_first, self._note = likely_mark, day_first, note
        self._orders: dict[str, str] = {}

    def find_mark(self, odd: list[pl.Series], plain: Iterable[pl.Series]) -> None:
        """Settle 1,234 and 1.234 by all the columns of numbers. The `plain` ones have no comma."""
        with_commas = [text.name for text in odd if text.str.contains(",", literal=True).any()]
        if self.mark or not with_commas:
            return
        evidence = set(map(_better_mark, [*odd, *plain])) - {""}
        self.mark = "." if "." in evidence else "," if evidence else self._likely_mark
        if not evidence:
            meaning = "a decimal mark" if self.mark == "," else "a thousands mark"
            self._note(f"The comma in column {show(with_commas[0])} is read as {meaning}.")

    def numbers(self, text: pl.Series, column: Column, is_new: bool) -> tuple[Column, pl.Series]:
        """The reading that fits every cell, or else the most. A new column may bring a unit."""
        marks = ",." if self.mark == "," else ".,"
        partial = []
        for unit in dict.fromkeys([column.unit, _unit(text) if is_new else column.unit]):
            for mark in marks:
                partial.append(values := spelling.numbers(text, mark, unit))
                if values.null_count() == text.null_count():
                    if unit != column.unit:
                        self._note(f"Column {show(text.name)} is read as numbers of {show(unit)}.")
                    return replace(column, unit=unit), values
        return column, min(partial, key=pl.Series.null_count)

    def dates(self, text: pl.Series, column: Column, lines: np.ndarray) -> tuple[Column, pl.Series]:
        if text.name in self._orders or not text.str.contains(_DAY_AND_MONTH).any():
            return column, spelling.dates(text, self._orders.get(text.name, "dmy"))
        allowed = {None: ("dmy", "mdy"), True: ("dmy",), False: ("mdy",)}[self._day_first]
        readings = {order: spelling.dates(text, order) for order in allowed}
        most = max(values.count() for values in readings.values())
        orders = [order for order in allowed if readings[order].count() == most]
        if len(orders) > 1:
            differs = readings["dmy"] != readings["mdy"]
            if not differs.any():
                return column, readings["dmy"]
            dotted = "dmy" if text.str.contains(r"^\d\d?\.").any() else ""
            orders = [o for o in (*self._orders.values(), dotted, column.spelling) if o in orders]
            if not orders:
                advice = "could have the day or the month first: say --day-first or --month-first"
                refuse(differs, text, lines, advice)
        order = self._orders[text.name] = orders[0]
        first = "day" if order == "dmy" else "month"
        self._note(f"The dates in column {show(text.name)} are read with the {first} first.")
        return replace(column, spelling=order), readings[order]


def shows_its_order(dates: pl.Series) -> bool:
    """Whether some date has a day that cannot be a month."""
    return dates.str.contains(r"^(\d\d?[-/.])?(1[3-9]|[23]\d)[-/.]").any()


def _unit(text: pl.Series) -> str:
    first = text.filter(~text.is_in(spelling.GAPS)).head(1)
    return "".join(map(spelling.unit_of, first))


def _better_mark(text: pl.Series) -> str:
    """The decimal mark under which more cells are numbers, if either."""
    point, comma = (spelling.numbers(text, mark, _unit(text)).count() for mark in ".,")
    return "." if point > comma else "," if comma > point else ""
