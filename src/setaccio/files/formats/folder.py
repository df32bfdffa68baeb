"""A folder of texts, with a subfolder for each class."""

import os
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from setaccio.files import limits
from setaccio.files.contents import Block, Contents, Request
from setaccio.files.errors import DataError, show, show_all
from setaccio.files.schema import Column
from setaccio.files.source import BLOCK_BYTES
from setaccio.files.text import Encoding, Text

MOST_BYTES = limits.LINE_BYTES


def is_hidden(path: str) -> bool:
    """Whether a file is one that systems leave in folders."""
    return any(
        part in ("__MACOSX", "Thumbs.db", "desktop.ini") or (part[:1] == "." and part.strip("."))
        for part in path.split("/")
    )


def open_folder(root: str, encoding: str | None, request: Request) -> Contents:
    def read(path: str) -> bytes:
        with open(os.path.join(root, path), "rb", buffering=0) as file:
            return file.read(min(os.fstat(file.fileno()).st_size, MOST_BYTES + 1))

    return open_texts(list(_walk(root, "", set())), read, encoding, request)


def _walk(folder: str, prefix: str, visited: set[str]) -> Iterator[str]:
    """Each file's path below `folder`. Links are followed, but to no folder twice."""
    visited.add(os.path.realpath(folder))
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if is_hidden(entry.name):
            continue
        if entry.is_file():
            yield prefix + entry.name
        elif entry.is_dir() and os.path.realpath(entry) not in visited:
            yield from _walk(entry.path, f"{prefix}{entry.name}/", visited)


def open_texts(
    paths: list[str], read: Callable[[str], bytes], encoding: str | None, request: Request
) -> Contents:
    """A row for each file. Its label is the folder that it is in, and its id is its path."""
    if not paths:
        raise DataError("there are no files in it")
    paths = sorted(paths)
    folders = {path: path.removeprefix("./").split("/")[-2:-1] for path in paths}
    labelled = [path for path in paths if folders[path]]
    if request.schema is None and 0 < len(labelled) < len(paths):
        loose = [path for path in paths if not folders[path]]
        request.note(f"Files in no class's folder are left out: {show_all(loose)}.")
        paths = labelled
    names = ["id", "label", "text"] if labelled else ["id", "text"]

    done = 0

    def blocks(_: list[str]) -> Iterator[Block]:
        nonlocal done
        texts, size = [], 0
        for done, path in enumerate(paths, 1):
            texts.append(_text(path, read(path), encoding))
            size += len(texts[-1])
            if size >= BLOCK_BYTES or done == len(paths):
                start = done - len(texts)
                ids = [path.encode(errors="replace").decode() for path in paths[start:done]]
                cells = pl.DataFrame({"id": ids, "text": texts})
                label = pl.col("id").str.strip_prefix("./").str.extract(r"([^/]+)/[^/]+$")
                yield Block(cells.with_columns(label=label)[names], np.arange(start, done) + 1)
                texts, size = [], 0

    declared = {name: Column(name, "string") for name in ("label", "text")}
    return Contents(
        names,
        blocks,
        unit="file",
        label=names[1:-1],
        declared=declared,
        progress=lambda: done / len(paths),
    )


def _text(path: str, data: bytes, encoding: str | None) -> str:
    try:
        if len(data) > MOST_BYTES:
            raise DataError(f"it is longer than the limit of {MOST_BYTES >> 20} MiB")
        data = Encoding(encoding, lambda _: None).recoder()(data, 1, True)
        return Text(data, 1, True).decoded().replace("\r\n", "\n")
    except DataError as error:
        raise DataError(f"{show(path)}: {error.problem}") from None
