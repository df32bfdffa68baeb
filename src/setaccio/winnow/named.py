"""Examples as dicts: features that have names, and may appear at any time."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from setaccio.compute.arrays import frozen
from setaccio.compute.dicts import number_keys, read_numbers
from setaccio.compute.jit import inline, locking_kernel
from setaccio.features.table import is_dicts, is_frame, is_mixed
from setaccio.winnow.matrices import LARGEST, Matrix
from setaccio.winnow.rows import Rows
from setaccio.winnow.table import Table

Example = Mapping[Any, Any]
Names = dict[Hashable, int]

_NUMBERS: tuple[Any, ...] = float, int, np.bool_, Real, Decimal
_FIRST_ROOM = 4000  # growing a table costs as much as learning a hundred dicts


class Named(NamedTuple):
    examples: Sequence[Example]  # of checked numbers alone
    rows: Rows
    new: Names  # the features that the model lacks, numbered after its own

    @property
    def shape(self) -> tuple[int]:
        return (len(self.examples),)

    @property
    def size(self) -> int:
        return len(self.rows.values)


Source = Matrix | Named


def as_dicts(X: Any, by_name: bool) -> Sequence[Example] | None:
    """`X` if it is a list of dicts, or a frame's rows if it holds words or is wanted `by_name`."""
    if isinstance(X, list | tuple):
        return X if is_dicts(X) else None
    if not (hasattr(type(X), "columns") and is_frame(X) and (by_name or is_mixed(X))):
        return None
    frame = nw.from_native(X, eager_only=True)
    if frame.is_empty():
        raise ValueError("X has no rows.")
    # A gap among words is no word; one among numbers is left to be refused.
    words = [name for name, kind in frame.schema.items() if not kind.is_numeric()]
    rows = frame.rows(named=True)
    for name in frame.columns:
        for row in frame[name].is_null().arg_true().to_list() if frame[name].null_count() else ():
            rows[row][name] = None if name in words else np.nan
    return rows


def read(examples: Sequence[Example], names: Names, *, binary: bool) -> Named:
    """Check `examples`, and number their features by `names`, which is left as it is."""
    with suppress(TypeError):  # something that has no length
        if (named := _read_numbers(examples, names, binary)) is not None:
            return named
    flat = [flatten(x, row, binary=binary) for row, x in enumerate(examples)]
    if (named := _read_numbers(flat, names, binary)) is None:
        raise ValueError("The names of some features cannot be compared with each other.")
    return named


def flatten(x: Example, row: int, *, binary: bool) -> dict[Hashable, float]:
    """Checked numbers alone: the word in ``{"sky": "blue"}`` becomes ``{"sky=blue": 1}``."""
    if not hasattr(x, "items"):
        raise ValueError(f"Row {row} is {type(x).__name__}, not a dict of features.")
    example: dict[Hashable, float] = {}
    lowest = 0 if binary else -LARGEST
    for name, value in x.items():
        if isinstance(value, str):
            example[f"{name}={value}"] = 1.0
        elif isinstance(value, _NUMBERS):
            if not lowest <= (value if isinstance(value, int) else float(value)) <= LARGEST:
                raise ValueError(
                    f"Feature {name!r} of row {row} is {value}; values must be from {lowest:g} to "
                    f"{LARGEST:g}, not NaN or infinity. Leave a missing value out."
                )
            example[name] = float(value)
        elif value is not None:
            raise ValueError(
                f"Feature {name!r} of row {row} is {type(value).__name__}; "
                "Winnow takes numbers and strings."
            )
    return example


def refuse_names(examples: Sequence[Example], width: int) -> None:
    """Raise for a dict of names alone, to which a model of numbered columns has no answer."""
    for x in examples:
        if x and all(isinstance(key, str) for key in x):
            raise ValueError(
                "The model was trained without column names, so it has no column "
                f"{next(iter(x))!r}: use the keys 0 to {width - 1}, or train on named columns."
            )


def refuse_changed_kinds(columns: set[Hashable], known: Names, new: Names) -> None:
    """Raise if a frame's column has turned from numbers to text or back, and so lost its weight."""
    for numbers, words, was in ((known, new, "numbers"), (new, known, "text")):
        numeric = columns & numbers.keys()
        for word in words.keys() - columns if numeric else ():
            if isinstance(word, str) and (column := word.partition("=")[0]) in numeric:
                raise ValueError(
                    f"Column {column!r} held {was} in training, but not now. Convert it to {was}."
                )


def _read_numbers(examples: Sequence[Example], names: Names, binary: bool) -> Named | None:
    """None unless all are dicts of numbers in range."""
    lengths, new = np.fromiter(map(len, examples), np.int64, len(examples)), Names()
    starts, ids = np.append(0, lengths.cumsum()), np.fromiter(map(id, examples), np.intp)
    columns, values = np.empty(starts[-1], np.uint32), np.empty(starts[-1])
    keys = np.empty(lengths.max() + 2, np.intp)
    if not _read_dicts(ids, id(names), id(new), len(names), binary, starts, columns, values, keys):
        return None
    rows = Rows.of(starts, columns, values.astype(np.uint8) if binary else values, in_scale=binary)
    return Named(examples, rows, new)


@locking_kernel
def _read_dicts(
    ids: np.ndarray,
    names: int,
    new: int,
    count: int,
    binary: bool,
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    keys: np.ndarray,
) -> bool:
    """Write the dicts as CSR. Keys not among the `count` `names` are numbered in the dict `new`."""
    for row in range(len(ids)):
        own = slice(starts[row], starts[row + 1])
        length = read_dict(ids[row], names, binary, columns[own], values[own], keys)
        if length != own.stop - own.start or not number_keys(new, columns[own], keys, count):
            return False
    return True


@inline
def read_dict(
    example: int, names: int, binary: bool, columns: np.ndarray, values: np.ndarray, keys: Any
) -> int:
    """`read_numbers`, which also gives -1 for a value out of range. Makes bits if `binary`."""
    count, sound = read_numbers(example, names, columns, values, keys), True
    for place in range(count):
        sound &= (values[place] >= (0 if binary else -LARGEST)) & (values[place] <= LARGEST)
        values[place] = values[place] > 0 if binary else values[place]
    return count if sound else -1


def within(table: Table, source: Source, rows: Rows) -> Rows:
    """`rows` of `source`, with the features that were never learned all in one blank column."""
    if isinstance(source, Named):
        known, is_wider = table.n_features, bool(source.new)
    else:
        known, is_wider = table.width, source.shape[1] > table.width
    if not is_wider:
        return rows
    columns = np.where(rows.columns < known, rows.columns, np.uint32(table.room))
    return rows._replace(columns=frozen(columns))


def admit(table: Table, new: Names) -> None:
    """Add the features that `read` found to be `new`."""
    if new:
        table.grow(max(table.n_features + len(new), _FIRST_ROOM))
        table.names.update(new)


def admit_within(table: Table, x: Example, cap: int) -> Example:
    """Add the features of `x`, and return those that fit. At the `cap`, a quarter first go."""
    new = [name for name in x if name not in table.names]
    if table.n_features + len(new) > cap:
        importances = table.importances()
        importances[: table.width] = np.inf
        importances[[table.names[name] for name in x if name in table.names]] = np.inf
        surplus = table.n_features + len(new) - cap * 3 // 4
        dropped = np.zeros(table.n_features, bool)
        dropped[np.argsort(importances, kind="stable")[:surplus]] = True
        table.drop(dropped & np.isfinite(importances))
    fitting = zip(new, range(table.n_features, cap), strict=False)
    admit(table, dict(fitting))
    return x if table.n_features < cap else {n: v for n, v in x.items() if n in table.names}


def admit_in_turn(table: Table, examples: Sequence[Example], cap: int) -> Iterator[list[Example]]:
    """Admit the features of `examples`, yielding each run that must be learned before a drop."""
    held: list[Example] = []
    for example in examples:
        if held and table.n_features + len(example) > cap:
            yield held
            held = []
        held.append(admit_within(table, example, cap))
    yield held
