"""Examples as dicts: features that have names, and may appear at any time."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import chain, filterfalse, repeat
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np

from setaccio.features import is_mixed
from setaccio.features.table import is_dicts, is_frame
from setaccio.learner.rows import has_only_numbers
from setaccio.winnow.matrices import LARGEST
from setaccio.winnow.rows import Rows, make_rows
from setaccio.winnow.table import Table

Example = dict[Hashable, float]

_NUMBERS: tuple[Any, ...] = float, int, np.bool_, Real, Decimal
_FIRST_ROOM = 4000  # growing a table costs as much as learning a hundred dicts


def as_dicts(X: Any, by_name: bool) -> Sequence[Mapping[Any, Any]] | None:
    """`X` if it is a list of dicts, or a frame's rows if it holds words or is wanted `by_name`."""
    if isinstance(X, list | tuple):
        return X if is_dicts(X) else None
    if not hasattr(X, "columns"):
        return None
    if not (is_frame(X) and (by_name or (not has_only_numbers(X) and is_mixed(X)))):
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


def flatten(x: Mapping[Any, Any], row: int, *, binary: bool) -> Example:
    """Checked numbers alone: the word in ``{"sky": "blue"}`` becomes ``{"sky=blue": 1}``."""
    if not isinstance(x, dict) and not isinstance(x, Mapping):
        raise ValueError(f"Row {row} is {type(x).__name__}, not a dict of features.")
    example: Example = {}
    lowest = 0 if binary else -LARGEST
    for name, value in x.items():
        if isinstance(value, str):
            example[f"{name}={value}"] = 1.0
        elif isinstance(value, _NUMBERS):
            if not lowest <= value <= LARGEST:
                raise ValueError(
                    f"Feature {name!r} of row {row} is {value}; values must be from {lowest:g} to "
                    f"{LARGEST:g}, not NaN or infinity. Leave a missing value out."
                )
            example[name] = float(value > 0 if binary else value)
        elif value is not None:
            raise ValueError(
                f"Feature {name!r} of row {row} is {type(value).__name__}; "
                "Winnow takes numbers and strings."
            )
    return example


def admit(table: Table, x: Mapping[Any, Any], cap: int | None) -> None:
    """Number the new features of `x`. At the `cap`, first drop the quarter that matter least."""
    new = list(filterfalse(table.names.__contains__, x))
    if cap is not None and table.n_features + len(new) > cap:
        importances = table.importances()
        importances[: table.width] = np.inf
        importances[[table.names[name] for name in x if name in table.names]] = np.inf
        surplus = table.n_features + len(new) - cap * 3 // 4
        dropped = np.zeros(table.n_features, bool)
        dropped[np.argsort(importances, kind="stable")[:surplus]] = True
        table.drop(dropped & np.isfinite(importances))
        new = new[: max(0, cap - table.n_features)]
    count = table.n_features
    table.grow(max(count + len(new), _FIRST_ROOM if new else 0))
    table.names.update(zip(new, range(count, count + len(new)), strict=True))


def encode(
    examples: Sequence[Example], names: Mapping[Hashable, int], unknown: int, *, binary: bool
) -> Rows:
    """`examples` as rows, with the features not in `names` in the column `unknown`."""
    starts = np.cumsum([0, *map(len, examples)])
    columns = np.fromiter(map(names.get, chain(*examples), repeat(unknown)), np.uint32)
    values = np.fromiter(chain(*map(dict.values, examples)), np.float64)
    present = values != 0
    starts = np.r_[0, present.cumsum()][starts]
    return make_rows(
        starts, columns[present], values[present].astype("f4" if binary else "f8"), ready=binary
    )


def admit_in_turn(
    table: Table, examples: Sequence[Example], cap: int | None
) -> Iterator[tuple[slice, list[Example]]]:
    """Admit the features of `examples`, yielding each run to be learned before a drop."""
    start = 0
    held: list[Example] = []
    for row, example in enumerate(examples):
        full = cap is not None and table.n_features + len(example) > cap
        if full and held:
            yield slice(start, row), held
            start, held = row, []
        admit(table, example, cap)
        held.append({n: x for n, x in example.items() if n in table.names} if full else example)
    yield slice(start, len(examples)), held
