"""Steps that formats of one row a line have in common."""

from typing import Any

import numpy as np
import polars as pl

from setaccio.files.errors import DataError, show
from setaccio.files.text import Text


def split_lines(text: Text, comment: str = "") -> tuple[pl.Series, np.ndarray]:
    """The stripped lines that are neither blank nor comments, and their numbers."""
    try:
        whole = pl.Series([text.data]).cast(pl.String)
    except pl.exceptions.ComputeError:
        text.decoded()  # names the line that is not UTF-8
        raise
    lines = whole.str.split("\n")[0].str.strip_chars()
    is_kept = lines != ""
    if comment and comment.encode() in text.data:
        is_kept &= ~lines.str.starts_with(comment)
    return lines.filter(is_kept), np.flatnonzero(is_kept.to_numpy()) + text.line


class Tokens:
    """The tokens of many rows, end to end."""

    def __init__(self, lists: pl.Series, lines: np.ndarray, first_column: int = 1) -> None:
        self.lines, self._first_column = lines, first_column
        self.counts = lists.list.len().fill_null(0).to_numpy().astype(np.int64)
        self.starts = np.concatenate(([0], self.counts.cumsum()))
        self.flat = lists.explode(empty_as_null=False, keep_nulls=False)

    def error(self, place: int, problem: str, column: str | int | None = None) -> DataError:
        """An error about the token at `place`. `problem` follows its text."""
        row = int(self.starts.searchsorted(place, side="right")) - 1
        column = column or int(place - self.starts[row]) + self._first_column
        return DataError(f"{show(self.flat[int(place)])} {problem}", int(self.lines[row]), column)

    def check_rising(self, indices: np.ndarray) -> None:
        """Refuse an index that is not above the one before it in its row."""
        falls = np.zeros(len(indices) + 1, bool)
        falls[1:-1] = indices[1:] <= indices[:-1]
        falls[self.starts] = False
        if falls.any():
            raise self.error(int(falls.argmax()), "is out of order: a row's indices must rise")

    def matrix(self, values: np.ndarray, indices: np.ndarray, width: int) -> Any:
        import scipy.sparse

        matrix = scipy.sparse.csr_matrix((values, indices, self.starts), (len(self.lines), width))
        matrix.eliminate_zeros()
        return matrix
