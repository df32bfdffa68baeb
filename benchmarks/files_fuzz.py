"""Feed damaged files to the readers, and forged ones to the loader, under caps on memory and time.

``python -m benchmarks.files_fuzz readers|models SEED SECONDS`` runs one batch. A fault is any
exception but the documented ones, a slow case or a crash; its file is kept.
"""

import faulthandler
import gzip
import io
import json
import math
import random
import resource
import struct
import subprocess
import sys
import tarfile
import tempfile
import time
import traceback
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse
from xxhash import xxh3_128

from benchmarks.harness import DERIVED, workload
from setaccio.files import DataError, ModelError, Reader, load, save, source

MEMORY_BYTES = 6 * 2**30
SLOW_SECONDS = 5

_TOKENS = [
    *(bytes([byte]) for byte in b"\"',;:\t\n\r {}[]%#?\\-.0*^$\0\xff"),
    *(
        b"\n\n",
        b"NA",
        b"nan",
        b"1e999",
        b"99999999999",
        b"33554432",
        b"null",
        b"\xc3\xa9",
        b"label",
    ),
    *(b"@data\n", b"@attribute q real\n", b"__label__", b"01/02/2024", b"1,5", b"true", b"qid:"),
]
_TEXTS = [
    'id,a,b,d,label\n1,1.5,"x, y",2024-01-31,p\n2,NA,"q""\n",2024-02-01,q\n3,4,z,,p\n',
    "A title\n\nn;t;class\n1,5;true;a\n2,25;false;b\n1.234,5;true;a\nTotal;;\n",
    'ham\tsome "text\nspam\t"more\nham\twords\n',
    "1 2 3\n4 5 6\n7 8 9\n",
    "@relation 'r -C 1'\n@attribute c {a,'b c'}\n@attribute n real\n@attribute s string\n"
    "@attribute d date 'yyyy-MM-dd'\n@data\na,1,'x\\'y',2024-01-31\n{0 'b c', 1 2}\n?,?,?,?\n",
    "@relation '-C -2'\n@attribute n real\n@attribute a {0,1}\n@attribute b {0,1}\n@data\n"
    "{0 2.5,1 1}\n{}\n1,0,1\n",
    "+1 1:2 3:4.5 # one\n-1 qid:2 2:1\n1,2 4:1\n",
    "__label__a some text\n__label__a __label__b more\n",
    '{"a": 1, "t": "x", "label": "p"}\n{"a": 2.5, "t": null, "label": "q"}\n',
    '{"v": [1, 2], "o": {"k": true}, "label": ["p", "q"]}\n{"v": [3, 4], "label": "p"}\n',
    '[{"a": 1, "label": 2},\n {"b": "x"}]',
]


def _seeds() -> list[bytes]:
    def written(write: Callable[[io.BytesIO], object]) -> bytes:
        write(buffer := io.BytesIO())
        return buffer.getvalue()

    def tar(buffer: io.BytesIO) -> None:
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for name in ("a/1", "b/2"):
                (member := tarfile.TarInfo(name)).size = 4
                archive.addfile(member, io.BytesIO(b"text"))

    table = pl.DataFrame({"n": [1.5, None], "t": ["x", "y"], "label": [1, 2]})
    writers = [
        table.with_columns(v=[1, 2]).write_parquet,
        table.write_excel,
        lambda buffer: np.save(buffer, np.eye(3)),
        lambda buffer: np.savez(buffer, X=np.eye(3), y=["a", "b", "a"]),
        lambda buffer: scipy.sparse.save_npz(buffer, scipy.sparse.eye(3, format="csr")),
        tar,
    ]
    texts = [text.encode() for text in _TEXTS]
    return [
        *texts,
        *texts,
        gzip.compress(texts[0]),
        _TEXTS[0].encode("utf-16"),
        *map(written, writers),
    ]


def _mutated(data: bytes, chance: random.Random) -> bytes:
    if (
        data.startswith(b"PK") and chance.random() < 0.8
    ):  # inside a zip, or its checksums would tell
        with (
            zipfile.ZipFile(io.BytesIO(data)) as old,
            zipfile.ZipFile(out := io.BytesIO(), "w") as new,
        ):
            chosen = chance.choice([n for n in old.namelist() if ".npy" in n or "/sh" in n])
            for name in old.namelist():
                new.writestr(
                    name, _mutated(old.read(name), chance) if name == chosen else old.read(name)
                )
        return out.getvalue()
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(data) + 1)
        end = start + chance.choice((0, 0, 1, 1, 3, 20))
        new = chance.choice(
            (b"", chance.choice(_TOKENS), chance.choice(_TOKENS), data[start:end] * 3)
        )
        new = (
            chance.randbytes(len(data[start:end]))
            if b"\0" in data and chance.random() < 0.7
            else new
        )
        data = data[:start] + new + data[end:]
    return data


def reader_cases(folder: Path) -> Callable[[random.Random, Path], None]:
    seeds = _seeds()
    source.BLOCK_BYTES = 256
    schemas = []
    for seed in seeds:
        (folder / "seed").write_bytes(seed)
        schemas.append(Reader(folder / "seed").schema)

    def case(chance: random.Random, path: Path) -> None:
        number = chance.randrange(len(seeds))
        seed = seeds[number]
        if b"\0" not in seed and chance.random() < 0.3:
            seed += seed.splitlines(keepends=True)[-1] * 30
        path.write_bytes(_mutated(seed, chance))
        options: dict[str, Any] = chance.choice(
            [{}, {}, {"label": 1}, {"schema": schemas[number]}, {"schema": chance.choice(schemas)}]
        )
        try:
            whole = Reader(path, **options).read()
            assert whole.X.shape[0] == len(whole)
            for chunks in (Reader(path, **options).chunks(), Reader(path, **options).shuffled()):
                assert sorted(line for c in chunks for line in c.lines) == whole.lines.tolist()
        except DataError as error:
            assert str(error).startswith(str(path)) and str(error).isprintable()

    return case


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
        try:
            save(model := kind.fit(), folder / "seed")
            kind.answers(model)
        except Exception as e:
            print("SKIP", name, repr(e)[:150])
            continue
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
            except ValueError:  # as for any parameter that makes no sense
                pass
            except Exception as error:
                error.add_note(f"{name}: {attribute} = {' '.join(repr(value).split())[-50:]}")
                raise

    return case


def main(kind: str, seed: int, seconds: float) -> int:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    faulthandler.enable()
    warnings.simplefilter("ignore")
    (kept := DERIVED / "faults").mkdir(parents=True, exist_ok=True)
    faults: set[str] = set()
    with tempfile.TemporaryDirectory() as folder:
        case = {"readers": reader_cases, "models": model_cases}[kind](Path(folder))
        path, deadline, count = kept / f"{kind}-{seed}-last", time.process_time() + seconds, 0
        while (start := time.process_time()) < deadline:
            count += 1
            faulthandler.dump_traceback_later(6 * SLOW_SECONDS, exit=True)
            try:
                case(random.Random(f"{seed} {count}"), path)
                assert time.process_time() - start < SLOW_SECONDS, "slow"
            except BaseException as error:
                ours = [
                    f
                    for f in traceback.extract_tb(error.__traceback__)
                    if "setaccio" in f.filename or "fuzz" in f.filename
                ]
                if (place := f"{Path(ours[-1].filename).name}:{ours[-1].lineno}") not in faults:
                    faults.add(place)
                    print(
                        path.rename(kept / f"{kind}-{seed}-{count}").name,
                        place,
                        repr(error)[:90],
                        *getattr(error, "__notes__", ()),
                    )
        faulthandler.cancel_dump_traceback_later()
    print(f"{kind}, seed {seed}: {count:,} cases, {len(faults)} kinds of fault")
    return bool(faults)


@workload
def damaged_files() -> None:
    for kind in ("readers", "models"):
        subprocess.run([sys.executable, "-m", "benchmarks.files_fuzz", kind, "0", "20"], check=True)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3])))
