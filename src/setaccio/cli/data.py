"""Open data files for training and for a model, and load and save models."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from setaccio import files
from setaccio.cli.options import Columns, Dialect
from setaccio.cli.terminal import say
from setaccio.files.categories import Speller
from setaccio.files.roles import Finder
from setaccio.workflow import Model
from setaccio.workflow.description import listed


def load_model(path: Path) -> Model:
    """The model in a file. A bare learner, saved from Python, is wrapped."""
    loaded = files.load(path)
    if not hasattr(loaded, "n_samples_seen_"):
        raise ValueError(
            f"{path} holds a {type(loaded).__name__} that the command line cannot use: "
            "save a fitted learner, or a setaccio.Model."
        )
    return loaded if isinstance(loaded, Model) else Model.around(loaded)


def save_model(model: Model, path: Path) -> None:
    """Save the model. A wrapper has made no choices, and its learner goes back as it came."""
    bare = not model.choices_ and model.cutoff_ is None
    files.save(model.learner_ if bare else model, path)


def open_training(
    path: str, columns: Columns, dialect: Dialect, models: Sequence[Model], use: list[str] | None
) -> files.Reader:
    """Open a labelled file, say what its label is, and give the models their columns' roles."""
    roles: dict[str, Any] = {role: given for role, given in asdict(columns).items() if given}
    reader = files.Reader(path, **roles, **asdict(dialect))
    schema = reader.schema
    if not schema.label:
        raise ValueError(_ask_for_label(reader))
    say(f"Label{'s' * (len(schema.label) > 1)}: {listed(schema.label)}.")
    named = list(map(Finder(schema.names).require, use or ()))
    for model in models:
        model.set_params(text=schema.text, use=named)
        model.schema_ = schema
    return reader


def _ask_for_label(reader: files.Reader) -> str:
    """Likely labels have few values, and stand at either end."""
    cells, names = next(reader.chunks()).cells, reader.schema.names
    values = {column.name: column.drop_nulls().unique(maintain_order=True) for column in cells}
    likely = [name for name, seen in values.items() if 2 <= len(seen) <= max(2, len(cells) ** 0.5)]
    likely.sort(key=lambda name: (name not in (*names[:2], names[-1]), len(values[name])))
    offers = [f"{name!r} ({listed(values[name].cast(str).to_list(), 3)})" for name in likely[:6]]
    return (
        f"{reader.name}: which column is the label? Give its name, or its position from 1, with "
        f"--label. " + (f"Likely: {'; '.join(offers)}." if offers else f"Columns: {listed(names)}.")
    )


def settle_schema(model: Model) -> None:
    """Later files need not have the columns that were set aside, and one of those names rows."""
    schema = without_columns(model.schema_, model.preparation_.aside)
    model.schema_ = replace(schema, id=schema.id or model.id_column_)


def without_columns(schema: files.Schema, names: Sequence[str]) -> files.Schema:
    """The schema of a later file that need not have these columns."""
    kept = [column for column in schema.columns if column.name not in names]
    return replace(schema, columns=kept, width=len(kept)) if names else schema


def is_open(model: Model) -> bool:
    """Whether the model has no fixed columns: it began in a stream, or was saved from Python."""
    return model.schema_ is None or not model.schema_.width


class Queries:
    """A file read as a model's training file was. Notes on it are told as they arise."""

    def __init__(
        self, path: str, model: Model, columns: Columns, dialect: Dialect, labelled: bool = False
    ) -> None:
        self._told = 0
        options: dict[str, Any] = asdict(dialect)
        options |= {"id": columns.id, "ignore": columns.ignore or ()}
        if model.task_ == "classify":
            options["classes"] = model.classes_.tolist()
        label, schema = columns.label or None, model.schema_
        if is_open(model):
            options["text"] = columns.text or ()
            if schema is not None and label is None:
                label = schema.label if labelled else []
        elif set(columns.text or ()) <= {*schema.text, *model.preparation_.text}:
            options |= {"schema": schema, "widen": schema.layout == "indexed" or labelled}
        else:
            raise ValueError("--text cannot change a column's type after training.")
        self.reader = files.Reader(path, label, **options)

    def __iter__(self) -> Iterator[files.Dataset]:
        return self.chunks()

    def chunks(self, shuffled: bool = False) -> Iterator[files.Dataset]:
        for chunk in self.reader.shuffled() if shuffled else self.reader.chunks():
            self._tell()
            if len(chunk):
                yield chunk
        self._tell()

    def labelled(self) -> files.Dataset:
        """All the rows that have a label."""
        data = self.reader.read()
        self._tell()
        return require_labels(data, self.reader.name)

    def _tell(self) -> None:
        say(*self.reader.notes[self._told :])
        self._told = len(self.reader.notes)


def require_labels(data: files.Dataset, name: str) -> files.Dataset:
    """The rows that have a label, of which there must be one."""
    if not data.has_label.any():
        raise ValueError(f"{name} has no labelled row. If its label has another name, use --label.")
    return data.labelled()


def rows_for(model: Model, data: files.Dataset) -> Any:
    """The features of `data`, in the form that the model was trained on."""
    if not (is_open(model) and hasattr(data.X, "columns")):
        return data.X
    schema = model.schema_
    if schema is None and model.preparation_.columns:
        return data.X
    if schema is None and not _goes_by_name(model, data.X.columns):
        return data.X.to_numpy()
    rows = data.X.drop(schema.names if schema else (), strict=False).iter_rows(named=True)
    return [{key: value for key, value in x.items() if value is not None} for x in rows]


def _goes_by_name(model: Model, columns: list[str]) -> bool:
    """Whether a model from Python learned dicts or text. An array's columns are x0, x1 and on."""
    learner = model.learner_
    names = model.feature_names() or getattr(learner, "features_", None)
    return bool(model.preparation_.text) or any(
        name in columns or not re.match(r"x\d+(=|$)", name)
        for name in names or getattr(learner, "feature_names_in_", ())
        if isinstance(name, str)
    )


def as_classes(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Labels as `classes` has them, since one format has the number 1 where another has "+1"."""
    known = classes.tolist()
    if y.ndim == 2 or set(known).issuperset(y.tolist()):
        return y
    if isinstance(known[0], str):
        spell = Speller(known, "the labels", lambda _: None).spell
        texts = (x if isinstance(x, str) else str(x).removesuffix(".0") for x in y.tolist())
        return np.array(list(map(spell, texts)), dtype=object)
    if not isinstance(y[0], str):
        return y
    by_text = {str(name): name for name in known}
    try:
        return np.array([by_text[label] if label in by_text else int(label) for label in y])
    except ValueError:
        raise ValueError(f"The labels are words, but the model's are {listed(known, 3)}.") from None


def examples_for(model: Model, data: files.Dataset) -> tuple[Any, np.ndarray]:
    """The rows and labels of `data`, which must all have one, as the model takes them."""
    y = as_classes(data.y, model.classes_) if model.task_ == "classify" else data.y
    return rows_for(model, data), y


def numbered(chunks: Any, row: int | None) -> Iterator[tuple[int, files.Dataset]]:
    """Each chunk with the number of its first row, from 1; or only the row that is asked for."""
    first = 1
    for chunk in chunks:
        if row is None:
            yield first, chunk
        elif row < first + len(chunk):
            yield row, chunk.take([row - first])
            return
        first += len(chunk)
    if row is not None:
        raise ValueError(f"There is no row {row}: the data has {first - 1:,}.")
