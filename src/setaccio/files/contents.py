"""What every format is asked, and what it gives."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from setaccio.files.errors import DataError, show
from setaccio.files.schema import Column, Schema
from setaccio.files.source import Source
from setaccio.files.text import Text

ColumnSpec = str | int
"""A column's name, or its position from 1."""


@dataclass
class Request:
    """The user's options, as `Reader` explains them, and the notes that go back."""

    label: Sequence[ColumnSpec] | None = None
    id: ColumnSpec | None = None
    ignore: Sequence[ColumnSpec] = ()
    text: Sequence[ColumnSpec] = ()
    schema: Schema | None = None
    header: bool | None = None
    separator: str | None = None
    sheet: str | int | None = None
    day_first: bool | None = None
    whole: bool = False
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


class Block(NamedTuple):
    """Consecutive rows of a file."""

    cells: pl.DataFrame
    """Strings as typed, or columns that have a type already."""
    lines: np.ndarray
    """The line on which each row starts."""
    matrix: Any = None
    """The features, where the format holds them as an array or as CSR."""

    def take(self, rows: np.ndarray) -> "Block":
        matrix = None if self.matrix is None else self.matrix[rows]
        cells = self.cells[rows] if self.cells.width else self.cells
        return Block(cells, self.lines[rows], matrix)


def every_line(data: bytes) -> tuple[np.ndarray, np.ndarray]:
    places = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    return places, np.ones(len(places), bool)


@dataclass
class Lines:
    """The rows of a text file, of which any run can be parsed by itself."""

    source: Source
    parse: Callable[[Iterable[Text], list[str]], Iterable[Block]]
    after: int = 0
    """The lines before the first row."""
    line_ends: Callable[[bytes], tuple[np.ndarray, np.ndarray] | None] = every_line
    """Where the line feeds are, and which of them end a row; None if only parsing can tell."""

    def __call__(self, apart: list[str]) -> Iterable[Block]:
        return self.parse(self.source.blocks(self.after), apart)


@dataclass
class Contents:
    """An opened file."""

    names: list[str]
    blocks: Callable[[list[str]], Iterable[Block]]
    """One pass over the file, of at least one block. The columns named go to the cells; in any
    layout but a table, the others go to the matrix. In a table, the others may come as numbers."""
    layout: str = "table"
    unit: str = "line"
    headed: bool = True
    label: list[str] = field(default_factory=list)
    """The format's own label."""
    declared: dict[str, Column] = field(default_factory=dict)
    """The columns whose type the file states. Their cells are exact, with nulls for gaps."""
    decimal_mark: str = "."
    """The likelier one, for numbers that could have either."""
    between_labels: str = ""
    """What separates the labels in a cell, if it may hold several."""
    ragged: bool = False
    """Whether rows leave out the columns in which they have no value."""
    may_be_blank: bool = False
    """Whether they may leave out every one of a model's features, as a line of a stream may."""
    progress: Callable[[], float] = lambda: 1.0


def join(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    matrices = [block.matrix for block in blocks]
    matrix = None
    if isinstance(matrices[0], np.ndarray):
        matrix = np.concatenate(matrices)
    elif matrices[0] is not None:
        import scipy.sparse

        width = max(part.shape[1] for part in matrices)
        for part in matrices:
            part.resize(part.shape[0], width)
        matrix = scipy.sparse.vstack(matrices, format="csr")
    cells = pl.concat([block.cells for block in blocks], how="vertical_relaxed")
    return Block(cells, np.concatenate([block.lines for block in blocks]), matrix)


def numbered(width: int) -> list[str]:
    """Names for columns that have none."""
    return [f"column_{place}" for place in range(1, width + 1)]


def usable(name: str) -> str:
    """A column's name, with an underscore added if Polars would take it for a pattern."""
    return f"{name}_" if name in ("", "*") or (name[0], name[-1]) == ("^", "$") else name


def refuse(bad: pl.Series, cells: pl.Series, lines: np.ndarray, problem: str) -> None:
    """Raise for the first `bad` cell, if there is one. `problem` follows its value."""
    if bad.any():
        row = bad.arg_true()[0]
        raise DataError(f"{show(cells[row])} {problem}", int(lines[row]), cells.name or None)
