"""CSV that a spreadsheet will not run."""

from typing import BinaryIO

import polars as pl

_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_NUMBER = r"^\s*([+-]|[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?)\s*$"


def write_csv(frame: pl.DataFrame, file: BinaryIO, header: bool = True) -> None:
    """Write `frame` as UTF-8, with a quote mark before each text that would start a formula.

    A plain number such as ``+1``, or a sign alone, is left as it is.
    """
    if header:
        names = pl.DataFrame({"name": frame.columns}).select(_defused(pl.col("name")))
        file.write(names.transpose().write_csv(include_header=False).encode())
    columns = []
    for place, dtype in enumerate(frame.dtypes):
        column = pl.nth(place)
        if dtype == pl.List:
            column = column.cast(pl.List(pl.String)).list.join(",")
        if not (dtype.is_numeric() or dtype.is_temporal()):
            column = _defused(column.cast(pl.String))
        columns.append(column.alias(str(place)))
    file.write(frame.select(columns).write_csv(include_header=False).encode())


def _defused(text: pl.Expr) -> pl.Expr:
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return pl.when(risky).then("'" + text).otherwise(text)
