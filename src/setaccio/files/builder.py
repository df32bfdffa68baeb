"""Blocks to datasets, under one schema."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from setaccio.files import categories, labels, limits, roles
from setaccio.files.contents import Block, Contents, Request, join, refuse
from setaccio.files.dataset import Dataset
from setaccio.files.errors import DataError, show
from setaccio.files.inference import Typist
from setaccio.files.schema import Column, Schema
from setaccio.files.words import as_text, nulls


class Builder:
    """Learns a file's schema from its blocks, unless one is given, and then builds datasets."""

    def __init__(
        self, contents: Contents, request: Request, classes: Iterable[Any], widen: bool
    ) -> None:
        self._contents, self._request = contents, request
        self._roles = roles.assign(contents, request)
        self._speller = categories.Speller(classes, "the labels", request.note)
        self._trained = request.schema
        self.schema = None if widen else request.schema
        self._typist = self._new_typist()
        self._witness: Block | None = None
        self._label_names: set[str] = set()
        self._is_multilabel = self._has_matrix = False
        self._columns_seen, self._has_index_zero = 0, False
        self.is_settled = False
        """Whether no further block can change the schema."""

    @property
    def apart(self) -> list[str]:
        """The columns that are wanted as they stand: not in a matrix, nor parsed as numbers."""
        names, features = self._contents.names, self._roles.features
        used = set(features)
        if self._contents.layout == "table":
            known = self._typist.columns
            used -= {name for name in known if known[name].kind != "number" or known[name].unit}
            return [name for name in names if name not in used]
        as_table = bool(self._roles.text) or (self._trained and self._trained.layout == "table")
        if as_table or features != [name for name in names if name in used]:
            return names
        return [name for name in names if name not in used]

    def blocks(self) -> Iterable[Block]:
        return self._contents.blocks(self.apart)

    def survey(self, block: Block) -> None:
        """Take account of one more block, for a file that is not read whole."""
        self._tally(block)
        if block.matrix is None and self._trained is None:
            self._retype(block)
        kinds = {column.kind for column in self._typist.columns.values()}
        is_typed = kinds <= {"string", "category"} or bool(self._contents.declared or self._trained)
        is_open = self._contents.layout == "indexed" or self._lists(block) is not None
        self.is_settled = (is_typed or block.matrix is not None) and not is_open

    def _retype(self, block: Block) -> None:
        """Keep the types if `block` fits them, or else find them anew with it as evidence."""
        if self._witness is not None:
            try:
                self._type(block)
                if not self._typist.filled:
                    return
            except DataError:
                pass  # if the evidence as a whole is at fault too, it is raised below
        self._witness = block if self._witness is None else join([self._witness, block])
        gaps, self._typist = self._typist.gaps, self._new_typist()
        self._typist.gaps |= gaps
        self._type(self._witness)

    def _tally(self, block: Block) -> None:
        self._has_matrix = block.matrix is not None
        if self._contents.layout == "indexed":
            self._columns_seen = max(self._columns_seen, block.matrix.shape[1])
            self._has_index_zero |= block.matrix.indices.min(initial=1) == 0
        if (lists := self._lists(block)) is not None:
            rows = labels.listed(lists, self._contents.between_labels)
            self._is_multilabel |= any(len(row) > 1 for row in rows)
            if len(self._label_names) <= limits.LABELS:
                self._label_names.update(*rows)

    def _lists(self, block: Block) -> pl.Series | None:
        """The label column, if a cell of it can list several labels."""
        if len(label := self._roles.label) != 1:
            return None
        cells = block.cells[label[0]]
        is_joined = self._contents.between_labels and label == self._contents.label
        return cells if is_joined or cells.dtype == pl.List else None

    def conclude(self) -> Schema:
        """Fix the schema from the blocks seen."""
        contents, chosen, trained = self._contents, self._roles, self._trained
        known = trained.label_names if trained else []
        if len(chosen.label) > 1:
            known = known or chosen.label
        elif known or (self._is_multilabel and not trained):
            known = known + sorted(self._label_names - set(known), key=_natural)
        if len(known) > limits.LABELS:
            raise DataError(f"there are more than the limit of {limits.LABELS:,} labels")
        first = trained.first_index if trained else int(not self._has_index_zero)
        width = max(self._columns_seen - first, trained.width if trained else len(chosen.features))
        if trained:
            self.schema = replace(trained, width=width, label_names=known)
            return self.schema
        typed = self._typist.columns
        self.schema = Schema(
            names=contents.names,
            headed=contents.headed,
            label=chosen.label,
            id=chosen.id,
            text=chosen.text,
            columns=[
                Column(name, "number") if self._has_matrix else typed[name]
                for name in chosen.features
            ],
            layout=contents.layout if self._has_matrix else "table",
            width=width,
            first_index=first,
            label_names=known,
            gaps=sorted(self._typist.gaps),
        )
        return self.schema

    def build(self, block: Block) -> Dataset:
        """The dataset of a block. Without a schema yet, the block is the whole file."""
        if self.schema is None:
            self._tally(block)
            self._typist = self._new_typist()
        X = self._type(block) if block.matrix is None else block.matrix
        schema = self.schema or self.conclude()
        for note in self._typist.notes:
            self._request.note(note)
        self._typist.notes.clear()
        for name in sorted(self._typist.filled):
            self._request.note(f"Column {show(name)} was empty in training, and is not used.")
        y, has_label = self._labels(block, schema)
        ids = None
        if self._roles.id and block.cells[self._roles.id].count():
            texts = as_text(block.cells[self._roles.id]).str.strip_chars().fill_null("")
            ids = texts.to_numpy().copy()
        X = self._lay_out(X, block, schema)
        return Dataset(X, y, ids, has_label, block.cells, block.lines, schema, self._request.notes)

    def _new_typist(self) -> Typist:
        features, declared = self._roles.features, self._contents.declared
        if self._trained:
            pairs = zip(features, self._trained.columns, strict=True)
            known = {name: replace(column, name=name) for name, column in pairs}
        else:
            known = {name: declared[name] for name in features if name in declared}
            known |= {name: Column(name, "string") for name in self._roles.text}
        return Typist(known, self._contents, self._request)

    def _type(self, block: Block) -> pl.DataFrame:
        held = {column.name: column for column in block.cells.get_columns()}
        cells = [
            held[name] if name in held else nulls(len(block.lines)).alias(name)
            for name in self._roles.features
        ]
        return self._typist.convert(cells, block.lines)

    def _lay_out(self, X: Any, block: Block, schema: Schema) -> Any:
        """`X` in the form that the training file gave."""
        if schema.layout == "indexed":
            return self._narrow(X, schema.first_index, schema.width)
        if isinstance(X, pl.DataFrame):
            if schema.layout == "table":
                X.columns = schema.feature_names
                return X
            X = X.to_numpy(order="c", writable=True)
        if schema.layout == "dense":
            return X if isinstance(X, np.ndarray) else X.toarray()
        import scipy.sparse

        return scipy.sparse.csr_matrix(X)

    def _narrow(self, matrix: Any, first: int, width: int) -> Any:
        """Columns `first` to ``first + width`` of a matrix whose columns are the file's indices."""
        if (
            matrix.indices.max(initial=0) < first + width
            and matrix.indices.min(initial=first) >= first
        ):
            parts = matrix.data, matrix.indices - first, matrix.indptr
            return type(matrix)(parts, shape=(matrix.shape[0], width))
        self._request.note(
            f"Features outside the training file's indices ({first} to {first + width - 1}) "
            "are left out."
        )
        matrix = matrix[:, first : first + width]
        matrix.resize(matrix.shape[0], width)
        return matrix

    def _labels(self, block: Block, schema: Schema) -> tuple[np.ndarray | None, np.ndarray]:
        label = self._roles.label
        if not label:
            return None, np.zeros(len(block.lines), bool)
        if len(label) > 1:
            return labels.from_columns(block.cells[label], block.lines)
        cells, between = block.cells[label[0]], self._contents.between_labels
        if schema.label_names:
            end = between or ","
            each = rf"[^{end}\s](?:[^{end}]*[^{end}\s])?"  # without the spaces around it
            lists = cells if cells.dtype == pl.List else as_text(cells).str.extract_all(each)
            return labels.from_lists(lists, schema.label_names, self._request.note)
        if between and self._trained and label == self._contents.label:
            refuse(cells.str.contains(between, literal=True), cells, block.lines, labels.SEVERAL)
        if cells.name in self._contents.declared:
            return labels.single(as_text(cells), block.lines, None, self._speller)
        gaps = {*schema.gaps, *self._typist.gaps}
        return labels.single(cells, block.lines, gaps, self._speller)


def _natural(name: str) -> tuple[int, str]:
    """A sort key that puts 2 before 10."""
    return (len(name), name) if name.isdecimal() else (2**31, name)
