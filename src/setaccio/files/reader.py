"""Read a data file: whole, in chunks, or in shuffled chunks."""

import codecs
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import islice
from typing import Any

from setaccio.files import formats
from setaccio.files.atomic import StrPath
from setaccio.files.buckets import CopiedPieces, Pieces, TextPieces, draw
from setaccio.files.builder import Builder
from setaccio.files.contents import Block, ColumnSpec, Lines, Request, join
from setaccio.files.dataset import Dataset
from setaccio.files.errors import located
from setaccio.files.schema import Schema

Columns = ColumnSpec | Sequence[ColumnSpec]


def read(path: StrPath, label: Columns | None = None, **options: Any) -> Dataset:
    """Read a data file, whose content tells its format.

    The formats are CSV and TSV, xlsx, Parquet, JSON Lines, ARFF, svmlight, fastText, ``.npy`` and
    ``.npz``, and a folder of texts with a subfolder for each class. Any may be compressed.

    Parameters
    ----------
    path
        A file, a folder, ``"-"`` for standard input, or one of scikit-learn's bundled sets, such
        as ``"sample:wine"``.
    label
        The label's column: its name, or its position from 1. A list gives several labels a row,
        and False none. By default it is the format's own, or a column called label, class,
        target or y.
    **options
        Those of `setaccio.files.Reader`.

    Returns
    -------
    Dataset
        With ``X``, ``y`` and ``ids``, and in ``notes`` each choice that was made.

    Raises
    ------
    DataError
        A ValueError that names the file, line and column.

    Examples
    --------
    >>> from setaccio import read
    >>> wine = read("sample:wine")
    >>> wine.X.shape, str(wine.y[0])
    ((178, 13), 'class_0')
    """
    return Reader(path, label, whole=True, **options).read()


def from_records(
    records: Sequence[Mapping[str, Any]],
    label: Columns | None = None,
    *,
    id: ColumnSpec | None = None,
    ignore: Columns = (),
    text: Columns = (),
    schema: Schema | None = None,
    classes: Iterable[Any] = (),
) -> Dataset:
    """Read dicts as if they were the lines of a JSON file. The options are `Reader`'s."""
    from setaccio.files.formats.records import open_records

    request = Request(_listed(label), id, _listed(ignore) or [], _listed(text) or [], schema)
    builder = Builder(open_records(records, request), request, classes, widen=False)
    return builder.build(join(list(builder.blocks())))


class Reader:
    """An open data file, which can be read many times.

    Parameters
    ----------
    path, label
        As for `read`. Here too a column is given by its name, or by its position from 1.
    id
        The column that names each row. By default, one called id.
    ignore
        Columns that are not features.
    text
        Columns to keep as strings, whatever they look like.
    schema
        The training file's schema. Columns then match by name in any order and keep their
        training types, and the label is optional.
    classes
        The model's classes. A label that differs from one only in case, in a final full stop or
        in the spelling of a number is read as that class.
    widen
        With a `schema`, whether to keep svmlight indices and listed labels that are new.
    header
        Whether the table's first row names its columns.
    separator
        The character between fields.
    encoding
        The text's encoding, by Python's name for it, if it is not Unicode or Windows-1252.
    sheet
        A workbook's sheet: its name, or its position from 1.
    day_first
        Whether 01/02/2024 is the first of February. Needed only if no date tells.
    whole
        Whether memory may hold the whole file, and plain numbers need not be kept as typed.
        Both make `read` quicker.

    Examples
    --------
    >>> from setaccio.files import Reader
    >>> [len(chunk) for chunk in Reader("sample:digits").chunks()]
    [1797]
    """

    def __init__(
        self,
        path: StrPath,
        label: Columns | None = None,
        *,
        id: ColumnSpec | None = None,
        ignore: Columns = (),
        text: Columns = (),
        schema: Schema | None = None,
        classes: Iterable[Any] = (),
        widen: bool = False,
        header: bool | None = None,
        separator: str | None = None,
        encoding: str | None = None,
        sheet: str | int | None = None,
        day_first: bool | None = None,
        whole: bool = False,
    ) -> None:
        self.name = "standard input" if os.fspath(path) == "-" else os.fspath(path)
        roles = _listed(label), id, _listed(ignore) or [], _listed(text) or []
        self._request = Request(*roles, schema, header, separator, sheet, day_first, whole)
        self.notes = self._request.notes
        with located(self.name):
            self._contents = formats.open_path(path, _codec(encoding), self._request)
        with self._located():
            self._builder = Builder(self._contents, self._request, classes, widen)
        self._progress: float | None = None

    @property
    def progress(self) -> float:
        """How far the present pass has come, from 0 to 1."""
        return self._contents.progress() if self._progress is None else self._progress

    @property
    def small(self) -> bool:
        """Whether the file is a single chunk."""
        return self._only_block is not None

    @cached_property
    def _only_block(self) -> Block | None:
        with self._located():
            first, *more = islice(self._builder.blocks(), 2)
        return None if more else first

    @property
    def schema(self) -> Schema:
        """The roles and types of the columns. Finding them can take a pass over the file."""
        if self._builder.schema is None and self.small:
            return self.read().schema
        if self._builder.schema is None:
            with self._located():
                for _ in self._surveyed():
                    if self._builder.is_settled:
                        break
                return self._builder.conclude()
        return self._builder.schema

    def place(self, line: int) -> str:
        """One of a dataset's ``lines``, for a message."""
        return f"{self.name}, {self._contents.unit} {line}"

    def read(self) -> Dataset:
        """The whole file."""
        with self._located():
            block = vars(self).get("_only_block") or join(list(self._builder.blocks()))
        [dataset] = self._datasets([block])
        return dataset

    def chunks(self) -> Iterator[Dataset]:
        """The rows in order, a few megabytes at a time."""
        if self.small:
            return iter([self.read()])
        self.schema  # noqa: B018 - every chunk has the types of the whole file
        self._progress = None
        return self._datasets(self._builder.blocks())

    def shuffled(self, seed: int = 0) -> Iterator[Dataset]:
        """The rows in random order, in chunks that are each a fair sample of the file.

        A file that is compressed, or is not text, is first copied to a temporary one.
        """

        def buckets() -> Iterator[Block]:
            for bucket, progress in draw(self._pieces, seed):
                self._progress = progress
                yield bucket

        return self._datasets(buckets())

    @cached_property
    def _pieces(self) -> Pieces:
        if isinstance(text := self._contents.blocks, Lines):
            self.schema  # noqa: B018 - every chunk has the types of the whole file
            if pieces := TextPieces.find(text, self._builder.apart):
                return pieces
        copied = CopiedPieces(self._surveyed())
        if self._builder.schema is None:
            self._builder.conclude()
        return copied

    def _surveyed(self) -> Iterator[Block]:
        for block in self._builder.blocks():
            if self._builder.schema is None and not self._builder.is_settled:
                self._builder.survey(block)
            yield block

    def _datasets(self, blocks: Iterable[Block]) -> Iterator[Dataset]:
        unlabelled = 0
        with self._located():
            for dataset in map(self._builder.build, blocks):
                unlabelled += 0 if dataset.y is None else int((~dataset.has_label).sum())
                yield dataset
        if unlabelled:
            rows = "1 row has" if unlabelled == 1 else f"{unlabelled:,} rows have"
            self._request.note(f"{rows} no label.")

    def _located(self) -> AbstractContextManager[None]:
        return located(self.name, self._contents.unit)


def _listed(columns: Columns | None) -> list[ColumnSpec] | None:
    if columns is None or columns is False:
        return None if columns is None else []
    return (
        list(columns)
        if isinstance(columns, Iterable) and not isinstance(columns, str)
        else [columns]
    )


def _codec(encoding: str | None) -> str | None:
    if encoding is None:
        return None
    try:
        "a".encode(encoding)  # refuses codecs that are not for text
        return codecs.lookup(encoding).name
    except LookupError:
        raise ValueError(f"there is no encoding called {encoding!r}") from None
