"""A model as JSON and a list of arrays, and back.

None, booleans, numbers, strings and lists are themselves. Any other value is an object with one
key, its tag: ``{"tuple": [1, 2]}``. Decoding builds only what `_Decoder` lists.
"""

import datetime
import decimal
import json
import math
import pkgutil
import re
import sys
import uuid
from collections.abc import Callable, Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from setaccio.files.errors import ModelError, show
from setaccio.storable import CLASSES, require

_PLAIN = {type(None), bool, int, float, str}
_SEQUENCES: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_SPELLED: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "uuid": (uuid.UUID, str, uuid.UUID),
}
_DTYPE = re.compile(r"[<|](b1|[iu][1248]|f[248]|c8|c16|[SU][1-9]\d{0,6}|[Mm]8(\[\w+\])?)")
_HOMES = ["features", "files", "learner", "neighbors", "rote", "tree", "winnow", "workflow"]

ArrayReader = Callable[[np.dtype, int], np.ndarray]
Migration = Callable[[str, dict[str, Any]], str]
"""Changes a class's attributes in place, and gives its name, which may be a new one."""


def encode(model: Any) -> tuple[bytes, list[np.ndarray]]:
    """The model's JSON, and its arrays in the order in which the JSON names them."""
    encoder = _Encoder()
    tree = encoder.encode(model, type(model).__name__)
    return json.dumps(tree, separators=(",", ":")).encode(), encoder.arrays


def decode(text: bytes, next_array: ArrayReader, migrate: Migration) -> Any:
    """Undo `encode`. Each array is read once, so no two attributes can share memory."""
    return json.loads(text, object_pairs_hook=_Decoder(next_array, migrate).decode)


class _Encoder:
    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []

    def encode(self, value: Any, place: str) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if kind is bytes:
            return {"bytes": self._array(np.frombuffer(value, np.uint8), place)}
        if kind is list:
            plain = set(map(type, value)) <= _PLAIN
            return value if plain else [self.encode(item, place) for item in value]
        if kind is dict:
            return {"dict": self.encode([list(value), list(value.values())], place)}
        if kind in _SEQUENCES.values():
            items = list(value) if kind is tuple else sorted(value, key=repr)
            return {kind.__name__: self.encode(items, place)}
        if isinstance(value, np.ndarray):
            return self._array(value, place)
        if isinstance(value, np.generic):
            return {"scalar": self._array(np.asarray(value), place)}
        if CLASSES.get(kind.__name__) is kind:
            return self._object(value)
        for tag, (spelled, spell, _) in _SPELLED.items():
            if isinstance(value, spelled):
                return {tag: spell(value)}
        return self._foreign(value, place)

    def _array(self, array: np.ndarray, place: str) -> Any:
        if array.dtype.kind in "OT":
            return {"objects": [array.shape, self.encode(array.ravel().tolist(), place)]}
        dtype = array.dtype.newbyteorder("<")
        if not _DTYPE.fullmatch(dtype.str):
            raise ModelError(f"cannot save {place}: a model file holds no arrays of {dtype}")
        self.arrays.append(np.ascontiguousarray(array, dtype).reshape(-1).view(np.uint8))
        return {"array": [dtype.str, array.shape]}

    def _object(self, value: Any) -> Any:
        name, home = type(value).__name__, type(value).__module__.split(".")[1]
        state = value.__getstate__() or {}
        names = sorted(state)
        values = [self.encode(state[key], f"{name}.{key}") for key in names]
        return {"object": [home, name, names, values]}

    def _foreign(self, value: Any, place: str) -> Any:
        """The few classes of other libraries that a model may hold."""
        if _is(value, "scipy.sparse", "csr_array") or _is(value, "scipy.sparse", "csr_matrix"):
            parts = [value.data, value.indices, value.indptr, list(map(int, value.shape))]
            return {type(value).__name__: self.encode(parts, place)}
        if _is(value, "numpy.random", "RandomState"):
            return {"random_state": self.encode(list(value.get_state()), place)}
        if _is(value, "sklearn.pipeline", "Pipeline"):
            steps = [list(step) for step in value.steps if step[1] not in (None, "passthrough")]
            return {"pipeline": [self.encode(step, step[0]) for step in steps]}
        if _is(value, "pandas", "Series") or _is(value, "polars", "Series"):
            return self._array(value.to_numpy(), place)
        if callable(value):
            raise ModelError(
                f"cannot save {place}: it is a function, and a model file holds data only. "
                "Use a built-in choice, or pickle the model if you trust whoever sends it"
            )
        raise ModelError(f"cannot save {place}: a model file holds no {type(value).__name__}")


def _is(value: Any, module: str, name: str) -> bool:
    """Whether `value` is of that class, without importing its library."""
    return type(value) is getattr(sys.modules.get(module), name, None)


class _Decoder:
    def __init__(self, next_array: ArrayReader, migrate: Migration) -> None:
        self._next_array, self._migrate = next_array, migrate

    def decode(self, pairs: list[tuple[str, Any]]) -> Any:
        """Build one tagged value from parts that are built already."""
        [(tag, parts)] = pairs
        match tag:
            case "array":
                return self._array(*parts)
            case "object":
                return self._object(*parts)
            case "objects":
                shape, items = parts
                return np.fromiter(items, object, len(items)).reshape(shape)
            case "scalar":
                require(isinstance(parts, np.ndarray) and parts.ndim == 0, "one value")
                return parts[()]
            case "bytes":
                return parts.tobytes()
            case "dict":
                return dict(zip(*parts, strict=True))
            case "csr_array" | "csr_matrix":
                return _csr(tag, *parts)
            case "random_state":
                return _random_state(parts)
            case "pipeline":
                from sklearn.pipeline import Pipeline

                require(all(hasattr(step, "check_state") for _, step in parts), "a model a step")
                require(all(hasattr(step, "transform") for _, step in parts[:-1]), "transformers")
                return Pipeline([(name, step) for name, step in parts])
            case _ if tag in _SEQUENCES:
                return _SEQUENCES[tag](parts)
            case _ if tag in _SPELLED:
                return _SPELLED[tag][2](parts)
        raise ValueError(f"unknown kind of value {show(tag)}")

    def _array(self, dtype: str, shape: list[int]) -> np.ndarray:
        require(_DTYPE.fullmatch(dtype), "an array of plain values")
        require(len(shape) <= 8 and all(type(n) is int and n >= 0 for n in shape), "a shape")
        array = self._next_array(np.dtype(dtype), math.prod(shape))
        if array.dtype.kind in "bU":  # other bit patterns are undefined
            unit, top = (np.uint8, 1) if array.dtype.kind == "b" else (np.uint32, sys.maxunicode)
            require(array.view(unit).max(initial=0) <= top, "valid booleans and characters")
        return array.reshape(shape)

    def _object(self, home: str, name: str, names: list[str], values: list[Any]) -> Any:
        state = dict(zip(names, values, strict=True))
        cls = _find_class(home, name := self._migrate(name, state))
        for key in state:
            hidden = getattr(cls, key, None)  # a property cannot be hidden, but a method can
            if key.startswith("__") or (
                hasattr(hidden, "__get__") and type(hidden) is not property
            ):
                raise ValueError(f"expected no attribute {show(key)} in a {name}")
        built = cls.__new__(cls)
        getattr(built, "__setstate__", vars(built).update)(state)
        built.check_state()
        return built


def _find_class(home: str, name: str) -> Any:
    """Classes enter the table when their module is imported. `home` says where to look first."""
    for module in () if name in CLASSES else _modules(home):
        if name in CLASSES or (hasattr(module, name) and name in CLASSES):  # loads a lazy export
            break
    if name not in CLASSES:
        raise ValueError(f"this version of setaccio has no {show(name)}")
    return CLASSES[name]


def _modules(first: str) -> Iterator[ModuleType]:
    for home in sorted(_HOMES, key=lambda home: home != first):
        yield (package := import_module(f"setaccio.{home}"))
        for module in pkgutil.iter_modules(getattr(package, "__path__", [])):
            yield import_module(f"{package.__name__}.{module.name}")


def _csr(tag: str, data: Any, indices: Any, starts: Any, shape: list[int]) -> Any:
    import scipy.sparse

    require(indices.dtype.kind == starts.dtype.kind == "i", "whole numbers as sparse indices")
    require(starts[-1] == len(indices) and (starts[:-1] <= starts[1:]).all(), "rows in order")
    matrix = getattr(scipy.sparse, tag)((data, indices, starts), shape=tuple(shape))
    matrix.check_format(full_check=True)
    return matrix


def _random_state(state: list[Any]) -> Any:
    require(0 <= state[2] <= len(state[1]), "a position inside the random state")
    generator = np.random.RandomState()
    generator.set_state(tuple(state))
    return generator
