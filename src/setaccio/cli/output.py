"""Answers as CSV."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from setaccio import files

_NOT_CSV = ".xlsx", ".xls", ".parquet", ".json", ".jsonl", ".tsv", ".gz", ".zip"


def check_output(path: Path | None, *inputs: Any, csv: bool = False) -> None:
    """Refuse, before any work, a path that cannot be written or that holds an input."""
    if path is not None:
        files.refuse_overwrite(path, *(source for source in inputs if source is not None))
        if path.is_dir() or not path.resolve().parent.is_dir():
            raise ValueError(f"Cannot write {path}: give a file's name, in a folder that exists.")
        if csv and path.suffix.lower() in _NOT_CSV:
            raise ValueError(f"The output is CSV, so call it {path.with_suffix('.csv')}.")


@contextmanager
def csv_writer(path: Path | None) -> Iterator[Callable[[pl.DataFrame], None]]:
    """A function that appends rows to standard output, or to a file that appears when whole."""
    on_terminal, started = path is None and sys.stdout.isatty(), False
    with nullcontext(sys.stdout.buffer) if path is None else files.replacing(path) as file:

        def write(frame: pl.DataFrame) -> None:
            nonlocal started
            if on_terminal:
                frame = frame.with_columns(pl.col(pl.String).str.replace_all(r"\p{C}", "�"))
                frame = frame.rename(lambda name: name if name.isprintable() else ascii(name))
            files.write_csv(frame, file, header=not started)
            started = True

        yield write


def spelled(labels: np.ndarray, names: Sequence[Any] = ()) -> pl.Series:
    """Labels as a column; each row of a matrix as its labels' `names`, between commas."""
    if labels.ndim == 2:
        texts = np.array([str(name) for name in names], dtype=object)
        return pl.Series([",".join(texts[np.flatnonzero(row)]) for row in labels], dtype=pl.String)
    if labels.dtype.kind in "iuf":
        return pl.Series(labels)
    values = labels.tolist()
    if not set(map(type, values)) <= {str, type(None)}:
        values = [None if label is None else str(label) for label in values]
    return pl.Series(values, dtype=pl.String)


def probability_columns(probabilities: np.ndarray, names: Sequence[Any]) -> dict[str, np.ndarray]:
    return {f"probability_{name}": probabilities[:, place] for place, name in enumerate(names)}


def beside(cells: pl.DataFrame, added: Mapping[str, Any]) -> pl.DataFrame:
    """The file's own columns, and then ours. One of theirs that has the name of ours gives way."""
    taken, columns = {*cells.columns, *added}, {}
    for column in cells:
        name = column.name
        while column.name in added and name in taken:
            name = f"input_{name}"
        columns[name] = column
    return pl.DataFrame(columns | dict(added))
