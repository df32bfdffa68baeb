"""Damaged data files of every format."""

import gzip
import io
import random
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse

from setaccio.files import DataError, Reader, read, source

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
    "a,b,c,label\n1,2.5,x,p\n-3,4e2,y,q\n5,.6,x,p\n",
    "a;b;c\n12.000;x;7\n1.500;y;8\n",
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


def _gist(data: Any) -> str:
    X = data.X.rows() if isinstance(data.X, pl.DataFrame) else data.X.shape
    return repr((X, data.y, data.ids, data.lines, data.schema, sorted(data.notes)))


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
            assert _gist(read(path, **options)) == _gist(whole), "plain numbers are read alike"
            for chunks in (Reader(path, **options).chunks(), Reader(path, **options).shuffled()):
                assert sorted(line for c in chunks for line in c.lines) == whole.lines.tolist()
        except DataError as error:
            if not (str(error).startswith(str(path)) and str(error).isprintable()):
                raise

    return case
