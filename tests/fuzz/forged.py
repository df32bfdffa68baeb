"""Forged model files, with checksums that hold, for `files_fuzz`."""

import io
import json
import math
import random
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128

from setaccio.files import ModelError, load, save

_VALUES = [None, True, -1, 0, 1, 2, 7, 10**6, 2**40, 2**70, 0.5, -1e300, float("nan"), "", "a", []]
_DTYPES = ["|b1", "|u1", "<i2", "<i4", "<i8", "<u8", "<f2", "<f4", "<f8", "<U1"]


def _unpacked(file: bytes) -> Any:
    """A model's JSON, with each array in its place."""
    end = 32 + int.from_bytes(file[16:24], "little")
    arrays = io.BytesIO(file[end:])

    def inline(node: dict[str, Any]) -> Any:
        if "array" not in node:
            return node
        dtype, shape = np.dtype(node["array"][0]), node["array"][1]
        return np.frombuffer(arrays.read(dtype.itemsize * math.prod(shape)), dtype).reshape(shape)

    return json.loads(file[32:end], object_hook=inline)


def _packed(tree: Any, header: bytes) -> bytes:
    arrays = io.BytesIO()

    def name(array: np.ndarray) -> Any:
        arrays.write(array.tobytes())
        return {"array": [array.dtype.str, array.shape]}

    text = json.dumps(tree, default=name).encode()
    body = header[:16] + struct.pack("<QQ", len(text), arrays.tell()) + text + arrays.getvalue()
    return body + xxh3_128(body).digest()


def _places(node: Any, name: str) -> Iterator[tuple[Any, Any, str]]:
    """Each container and key that holds a value, and the attribute that it is in."""
    if isinstance(node, dict) and "object" in node:
        _, owner, names, values = node["object"]
        for key, attribute in enumerate(names):
            yield values, key, f"{owner}.{attribute}"
            yield from _places(values[key], f"{owner}.{attribute}")
    elif isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(min(len(node), 4)):
            yield node, key, name
            yield from _places(node[key], name)


def _forged(value: Any, chance: random.Random) -> Any:
    if isinstance(value, np.ndarray) and value.size and value.ndim and chance.random() < 0.9:
        spiked = value.astype(
            value.dtype
            if value.dtype.kind in "iuf"
            else "|u1"
            if value.dtype == bool
            else value.dtype
        )
        spike = np.array(chance.choice([-1, -(2**30), 0, 2, 99, 2**30, 2**62, np.nan, np.inf]))
        spiked.flat[chance.randrange(value.size)] = spike.astype(spiked.dtype)
        numeric = value if value.dtype.kind in "biuf" else np.zeros(value.shape)
        shapes = value[:-1], value[..., :-1], value[:0], value.T, value.ravel(), value[None]
        retyped = numeric.astype(chance.choice(_DTYPES))
        return chance.choice(
            [spiked] * 6 + [*shapes, np.concatenate([value, value]), retyped, retyped]
        )
    if isinstance(value, list) and value and chance.random() < 0.7:
        return chance.choice([value[:-1], value + value[-1:], value[::-1]])
    return chance.choice([*_VALUES, np.arange(3), np.eye(2)])


def model_cases(folder: Path) -> Callable[[random.Random, Path], None]:
    from tests.files.saved.kinds import KINDS

    files = {}
    for name, kind in KINDS.items():
        save(model := kind.fit(), folder / "seed")
        kind.answers(model)  # compiles the kernels before any case is timed
        files[name] = (folder / "seed").read_bytes()

    def case(chance: random.Random, path: Path) -> None:
        name = chance.choice(list(files))
        kind, tree = KINDS[name], _unpacked(files[name])
        places = list(_places(tree, ""))
        holder, key, attribute = chance.choice(
            places + [p for p in places if isinstance(p[0][p[1]], np.ndarray)] * 4
        )
        holder[key] = value = _forged(holder[key], chance)
        path.write_bytes(_packed(tree, files[name]))
        try:
            model = load(path)
        except ModelError:
            return
        uses = [kind.answers, lambda model: save(model, folder / "again")]
        if hasattr(model, "explain"):
            uses.append(lambda model: str(model.explain(kind.X[18:])[0]))
        if hasattr(model, "partial_fit"):
            uses += [lambda model: model.partial_fit(kind.X[18:], kind.y[18:]), kind.answers]
        for use in uses:
            try:
                use(model)
            except (TypeError, ValueError):  # as for any parameter that makes no sense
                pass
            except Exception as error:
                error.add_note(f"{name}: {attribute} = {' '.join(repr(value).split())[-50:]}")
                raise

    return case
