"""JSON Lines as examples for a model."""

import json
import math
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from scipy import sparse

from setaccio import files
from setaccio.cli.data import is_open
from setaccio.cli.options import Columns
from setaccio.files.labels import LEFT_OUT
from setaccio.files.limits import LINE_BYTES
from setaccio.files.roles import LABEL_NAMES, Finder, fold
from setaccio.workflow import Model, inputs

_NEW_LABEL = "one of these labels is new to the model: add it with `setaccio learn` or `train`"


class Example(NamedTuple):
    """One row, its label if it has one, and its id: each as a collection of one."""

    X: Any
    y: np.ndarray | None
    ids: list[Any] | None


def arrivals(source: BinaryIO) -> Iterator[list[bytes]]:
    """The whole lines that have come, as soon as there is one. An overlong line is cut short."""
    pieces: list[bytes] = []
    while block := source.read1(1 << 16):  # type: ignore[attr-defined]
        first, *lines = block.split(b"\n")
        if sum(map(len, pieces)) <= LINE_BYTES:
            pieces.append(first)
        if lines:
            yield [b"".join(pieces), *lines[:-1]]
            pieces = [lines[-1]]
    if any(pieces):
        yield [b"".join(pieces)]


def parse(line: bytes) -> dict[str, Any]:
    if len(line) > LINE_BYTES:
        raise ValueError(f"the line is longer than the limit of {LINE_BYTES >> 20} MiB")
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"this is not JSON: {getattr(error, 'msg', error)}") from None
    if not isinstance(record, dict):
        raise ValueError("a line must be a JSON object, in braces")
    return record


def examples(records: list[dict[str, Any]], model: Model, columns: Columns) -> list[Example]:
    """Type the records as the model's training file was typed."""
    schema = getattr(model, "schema_", None)
    if schema is not None and schema.layout != "indexed":
        records = _respelled(records, model, columns)
    if schema is None or is_open(model):
        return [_open_example(record, model, columns) for record in records]
    label = [name for name in columns.label or () if any(name in record for record in records)]
    if schema.layout == "indexed":
        return [_indexed_example(record, schema, label or None, columns) for record in records]
    data = files.from_records(
        records,
        label or None,
        id=columns.id if any(columns.id in record for record in records) else None,
        schema=schema,
        classes=model.classes_.tolist() if model.task_ == "classify" else (),
    )
    if LEFT_OUT in data.notes:
        raise ValueError(_NEW_LABEL)
    ids = [None] * len(data) if data.ids is None else data.ids.tolist()
    return [
        Example(
            X,
            np.array(data.y[row : row + 1].tolist()) if labelled else None,
            [name] if name else None,
        )
        for row, (X, labelled, name) in enumerate(
            zip(inputs.one_by_one(data.X), data.has_label, ids, strict=True)
        )
    ]


def _respelled(records: list[dict[str, Any]], model: Model, columns: Columns) -> list[Any]:
    """The records with the model's spelling of each key, whatever other lines came with them."""
    schema, names = model.schema_, {}
    finder = Finder([*schema.names, *model.preparation_.text, *(columns.label or ())])
    for key in set().union(*records):
        name = finder.find(key)
        # An open model may have a feature that is called like a label.
        if name is None and fold(key) in LABEL_NAMES and not (is_open(model) or columns.label):
            name = schema.label[0] if len(schema.label) == 1 else None
        if name not in (None, key):
            names[key] = name
    if not names:
        return records
    return [
        {key if names.get(key) in x else names.get(key, key): value for key, value in x.items()}
        for x in records
    ]


def stacked(examples: list[Example]) -> Any:
    """The rows of all the examples."""
    rows = [example.X for example in examples]
    if isinstance(rows[0], list):
        return [x for (x,) in rows]
    if isinstance(rows[0], np.ndarray):
        return np.vstack(rows)
    width = max(row.shape[1] for row in rows)
    return sparse.vstack(
        [sparse.csr_array((r.data, r.indices, r.indptr), (1, width)) for r in rows]
    )


def first_schema(record: dict[str, Any], columns: Columns) -> files.Schema:
    """What a model that starts from `record` must remember: its label's and its id's keys."""
    label = [_label_key(record, columns.label)]
    names = [*label, *filter(None, [columns.id]), *(columns.ignore or ())]
    return files.Schema(names, True, label, columns.id, [], [], "table", 0, 1, [], [])


def _label_key(record: dict[str, Any], given: list[str] | None) -> str:
    if given and len(given) > 1:
        raise ValueError("a model of several labels a row must first be trained from a file")
    usual = (key for name in LABEL_NAMES for key in record if key.casefold() == name)
    return given[0] if given else next(usual, "label")


def _open_example(record: dict[str, Any], model: Model, columns: Columns) -> Example:
    """Any key may be a feature, and values keep their JSON types."""
    schema, x = getattr(model, "schema_", None), dict(record)
    label = x.pop(_label_key(x, columns.label or (schema and schema.label)), None)
    name = x.pop(columns.id or (schema and schema.id) or "id", None)
    for key in [*(columns.ignore or ()), *(schema.names if schema else ())]:
        x.pop(key, None)
    if isinstance(label, dict | list) or isinstance(name, dict | list):
        raise ValueError("a label or an id must be a string or a number")
    y = None if label in (None, "") else np.array([label])
    gaps = dict.fromkeys(model.preparation_.text if schema else ())
    return Example([gaps | dict(_flat(x))], y, None if name is None else [name])


def _indexed_example(
    record: dict[str, Any], schema: files.Schema, label: list[str] | None, columns: Columns
) -> Example:
    """For a model of svmlight rows, the keys are the indices: ``{"3": 1, "17": 0.5}``."""
    x = dict(record)
    answer, name = x.pop(_label_key(x, label), None), x.pop(columns.id or "id", None)
    first, most = schema.first_index, files.limits.SVMLIGHT_INDEX
    for key, value in x.items():
        if not (key.isdecimal() and first <= int(key) <= most and type(value) in (int, float)):
            raise ValueError(
                f"the model takes numbers by their svmlight index, not {key!r}: {value!r}"
            )
    places = [int(key) - first for key in x]
    shape = 1, max(schema.width, max(places, default=0) + 1)
    X = sparse.csr_array((list(map(float, x.values())), places, [0, len(x)]), shape=shape)
    y = None if answer is None else np.array([answer])
    if schema.label_names and answer is not None:
        listed = answer if isinstance(answer, list) else [answer]
        y = np.isin(schema.label_names, names := list({*map(str, listed)}))[None]
        if y.sum() < len(names):
            raise ValueError(_NEW_LABEL)
    return Example(X, y, None if name is None else [str(name)])


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Name nested values as the reader does: ``name.field``, and ``name_1`` in a list."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            yield from _flat({f"{key}_{at}": item for at, item in enumerate(value, 1)}, prefix)
        elif isinstance(value, float) and math.isinf(value):
            raise ValueError(f"{key!r} is infinite")
        elif value is not None and value == value:
            yield prefix + key, value
