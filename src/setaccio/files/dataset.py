"""What reading gives."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from setaccio.files.contents import Block
from setaccio.files.schema import Schema


@dataclass(eq=False, repr=False)
class Dataset:
    """The rows of a file, or of one chunk of it. Every row is here, with a label or without.

    Attributes
    ----------
    X
        The features: a Polars frame of numbers, strings, booleans and dates, with nulls for gaps;
        an array; or a CSR matrix.
    y
        The labels, or None if there is no label column. From text they are strings as typed, with
        None in an unlabelled row. With several labels a row, a matrix of 0 and 1 whose columns
        are `label_names`.
    ids
        Each row's id as a string, or None if the file has none.
    has_label
        For each row, whether it is labelled.
    cells
        The file's own columns as typed. Features that are held as a matrix are not among them,
        and `read` may have parsed those that are plain numbers.
    lines
        The line, or row, at which each row stands in the file.
    schema
        The columns' roles and types, by which to read later files.
    notes
        Each choice that was made in reading, as a sentence.
    """

    X: Any
    y: Any
    ids: np.ndarray | None
    has_label: np.ndarray
    cells: pl.DataFrame
    lines: np.ndarray
    schema: Schema
    notes: list[str] = field(default_factory=list)

    @property
    def feature_names(self) -> list[str]:
        return self.schema.feature_names

    @property
    def label_names(self) -> list[str]:
        return self.schema.label_names

    def __len__(self) -> int:
        return len(self.lines)

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} rows and {self.schema.width:,} features>"

    def take(self, rows: Any) -> "Dataset":
        """Some of the rows, by numbers, a mask or a slice."""
        rows = np.arange(len(self))[rows]
        cells, lines, X = Block(self.cells, self.lines, self.X).take(rows)
        y, ids = (None if values is None else values[rows] for values in (self.y, self.ids))
        return replace(
            self, X=X, y=y, ids=ids, has_label=self.has_label[rows], cells=cells, lines=lines
        )

    def labelled(self) -> "Dataset":
        """The rows that have a label."""
        if self.has_label.all():
            return self
        kept = self.take(self.has_label)
        if kept.y is not None and kept.y.dtype == object and len(kept):
            kept.y = kept.y if isinstance(kept.y[0], str) else np.array(kept.y.tolist())
        return kept
