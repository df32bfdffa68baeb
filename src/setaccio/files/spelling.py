"""Numbers and dates as people write them. A cell that is not one becomes null."""

import re

import polars as pl

from setaccio.files.errors import library_faults

GAPS = (
    *("?", "-", ".", "NA", "na", "N/A", "n/a", "N.A.", "n.a.", "NaN", "nan", "NAN", "NaT", "<NA>"),
    *("null", "NULL", "Null", "None", "none", "\\N", "missing"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
"""Words that stand for a missing value among numbers, dates and booleans."""

_NUMBER = re.compile(
    r"[-+−(]?(?P<before>[$€£¥₹] ?)?[-+−]?[.,]?\d[\d.,'’\s]*?(?:[eE][-+]?\d+)?[-)]?"
    r"(?P<after>\s?[%$€£¥₹]|\s?°\w?|\s[^\W\d][\w/]{0,7})?"
)
_DATE = re.compile(
    r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[-. ]+[A-Za-z]{3,9}[-., ]+\d{2,4}"
    r"|[A-Za-z]{3,9}\.? \d\d?,? \d{4})([T ].{4,30})?"
)
_TIMES = ("", " %H:%M:%S%.f", " %H:%M", " %H:%M:%S%.f%#z", " %H:%M%#z", " %I:%M:%S %p", " %I:%M %p")


def looks_like(cell: str) -> str:
    """The kind of value that one stripped cell seems to hold."""
    if len(cell) > 64:
        return "string"
    if _DATE.fullmatch(cell):
        return "date"
    if _NUMBER.fullmatch(cell):
        return "number"
    return "boolean" if cell.lower() in ("true", "false") else "string"


def unit_of(cell: str) -> str:
    match = _NUMBER.fullmatch(cell[:64])
    return (match["before"] or match["after"] or "").strip() if match else ""


def booleans(cells: pl.Series) -> pl.Series:
    meanings = {"true": True, "false": False, "1": True, "0": False}
    return cells.str.to_lowercase().replace_strict(meanings, default=None, return_dtype=pl.Boolean)


def numbers(cells: pl.Series, mark: str, unit: str = "") -> pl.Series:
    """Parse numbers with the decimal `mark`, and perhaps thousands marks, brackets and a unit."""
    simple = cells if mark == "." else cells.str.replace_many([",", "."], [".", ","])
    values = simple.cast(pl.Float64, strict=False)
    if values.null_count() == cells.null_count():
        return values
    rows = (values.is_null() & cells.is_not_null()).arg_true()
    text = simple[rows].str.replace(unit, "", literal=True) if unit else simple[rows]
    text = text.str.normalize("NFKC").str.strip_chars().str.replace("−", "-", literal=True)
    text = text.str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")
    grouped = text.str.contains(r"^[-+]?[1-9]\d{0,2}([, '’]\d{3})+(\.\d*)?$")
    text = text.str.replace_all("[, '’]", "").zip_with(grouped, text)
    return values.scatter(rows, text.cast(pl.Float64, strict=False))


def dates(cells: pl.Series, order: str) -> pl.Series:
    """Parse dates, in the `order` dmy or mdy where the year is last. Zones become UTC."""
    if cells.str.contains(r"^\d{4}-\d\d-\d\d$").all():
        return _parse(cells, "%Y-%m-%d")
    text = cells
    for pattern, year_first in _rewrites("$2-$1" if order == "dmy" else "$1-$2"):
        text = text.str.replace(pattern, year_first)
    text = text.set(~text.str.contains(r"^\d{4}-").fill_null(False), None)
    values = _parse(text, "%Y-%m-%d")
    for spelled in (f"%Y-{month}-%d{time}" for month in ("%m", "%b") for time in _TIMES):
        if values.null_count() > text.null_count():
            values = values.fill_null(_parse(text, spelled))
    return values


def declared_dates(cells: pl.Series, spelled: str) -> pl.Series:
    """Parse dates in a format of strftime."""
    zoned = cells.str.replace(r"(UTC|GMT|Z)$", "+0000") if spelled.endswith("z") else cells
    with library_faults("dates in the declared format"):
        return _parse(zoned, spelled)


def _rewrites(month_day: str) -> list[tuple[str, str]]:
    """Patterns that bring each spelling to year-month-day, a space, and the time."""
    short = r"^(\d\d?[-/]\d\d?[-/]|\d\d\.\d\d\.|\d\d?-[A-Za-z]{3}-)"
    return [
        (short + r"([0-6]\d)\b", "${1}20$2"),
        (short + r"([7-9]\d)\b", "${1}19$2"),
        (r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", f"$3-{month_day}"),
        (r"^(\d{4})[/.](\d\d?)[/.]", "$1-$2-"),
        (r"^(\d\d?)[-. ]+([A-Za-z]{3})[A-Za-z]*[-., ]+(\d{4})", "$3-$2-$1"),
        (r"^([A-Za-z]{3})[A-Za-z]*\.? (\d\d?),? (\d{4})", "$3-$1-$2"),
        (r"(\d)T(\d)", "$1 $2"),
        (r" ?(UTC|GMT)$", "Z"),
    ]


def _parse(text: pl.Series, spelled: str) -> pl.Series:
    values = text.str.to_datetime(spelled, time_unit="us", strict=False)
    return values.dt.replace_time_zone(None)
