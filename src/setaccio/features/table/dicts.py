"""The columns of a list of dicts. A key that a dict lacks is a gap."""

import contextlib
import struct
from collections.abc import Mapping, Sequence
from itertools import starmap
from operator import itemgetter
from typing import Any

import numpy as np

from setaccio.features.table.columns import Column, read_objects


def is_dicts(X: Any) -> bool:
    """Whether `X` is a list of dicts, judged by its first row."""
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)


def dict_keys(X: Sequence[Any]) -> list[Any]:
    """The keys, in the order in which they first appear."""
    if not all(issubclass(cls, Mapping) for cls in set(map(type, X))):
        place = next(place for place, x in enumerate(X) if not isinstance(x, Mapping))
        raise TypeError(f"row {place} of X is not a dict, as row 0 is")
    keys: dict[Any, Any] = {}
    for x in X:
        keys.update(x)
    return list(keys)


def read_dicts(X: Sequence[Mapping[str, Any]], names: list[str]) -> list[Column]:
    """The columns called `names`."""
    numbers = _read_numbers(X, [name for name in names if type(X[0].get(name)) in (float, int)])
    return [
        Column.of("number", numbers[name])
        if name in numbers
        else read_objects([x.get(name) for x in X], name)
        for name in names
    ]


def _read_numbers(X: Sequence[Mapping[str, Any]], names: list[str]) -> dict[str, np.ndarray]:
    """Several columns in one pass over the rows; none, unless each row has a number for each."""
    if len(names) > 1 and set(map(type, X)) == {dict}:  # a defaultdict would invent values
        with contextlib.suppress(KeyError, OverflowError, struct.error):
            rows = starmap(struct.Struct(f"{len(names)}d").pack, map(itemgetter(*names), X))
            columns = np.frombuffer(b"".join(rows)).reshape(len(X), -1).T
            return dict(zip(names, columns, strict=True))
    return {}
