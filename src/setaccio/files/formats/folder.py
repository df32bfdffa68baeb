"""A folder of texts, with a subfolder for each class."""

import os
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from setaccio.files import limits
from setaccio.files.contents import Block, Contents, Request
from setaccio.files.errors import DataError, show, show_all
from setaccio.files.schema import Column
from setaccio.files.source import BLOCK_BYTES
from setaccio.files.text import find_encoding, require_text, undecodable

MOST_BYTES = limits.LINE_BYTES
_HIDDEN = re.compile(r"(?<![^/])(\.+[^./]|(__MACOSX|Thumbs\.db|desktop\.ini)(?![^/]))")


def is_hidden(path: str) -> bool:
    """Whether a file is one that systems leave in folders."""
    return bool(_HIDDEN.search(path))


def open_folder(root: str, encoding: str | None, request: Request) -> Contents:
    def read(path: str) -> bytes:
        descriptor = os.open(f"{root}/{path}", os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:  # a file object would cost as much again
            return os.read(descriptor, min(os.fstat(descriptor).st_size, MOST_BYTES + 1))
        finally:
            os.close(descriptor)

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
    folders = {path: "".join(path.removeprefix("./").split("/")[-2:-1]) for path in paths}
    labelled = [path for path in paths if folders[path]]
    if request.schema is None and 0 < len(labelled) < len(paths):
        loose = [path for path in paths if not folders[path]]
        request.note(f"Files in no class's folder are left out: {show_all(loose)}.")
        paths = labelled
    names = ["id", "label", "text"] if labelled else ["id", "text"]

    done = 0

    def blocks(_: list[str]) -> Iterator[Block]:
        nonlocal done
        files, size = [], 0
        for done, path in enumerate(paths, 1):
            files.append(read(path))
            size += len(files[-1])
            if size >= BLOCK_BYTES or done == len(paths):
                start = done - len(files)
                ids = paths[start:done]
                labels = [_valid(folders[path]) or None for path in ids]
                cells: dict[str, list[Any]] = {
                    "id": list(map(_valid, ids)),
                    "label": labels,
                    "text": _texts(ids, files, encoding),
                }
                columns = [pl.Series(name, cells[name], pl.String) for name in names]
                yield Block(pl.DataFrame(columns), np.arange(start, done) + 1)
                files, size = [], 0

    declared = {name: Column(name, "string") for name in ("label", "text")}
    return Contents(
        names,
        blocks,
        unit="file",
        label=names[1:-1],
        declared=declared,
        progress=lambda: done / len(paths),
    )


def _valid(name: str) -> str:
    """A file's name need not be Unicode."""
    return name if name.isascii() else name.encode(errors="replace").decode()


def _texts(paths: list[str], files: list[bytes], encoding: str | None) -> list[str]:
    """Each file may have an encoding of its own, but one look at all mostly shows that none has."""
    if encoding is None and find_encoding(b"\n".join(files)) in ("ascii", "utf_8"):
        encoding = "utf_8"
    return [_text(path, data, encoding) for path, data in zip(paths, files, strict=True)]


def _text(path: str, data: bytes, encoding: str | None) -> str:
    try:
        if len(data) > MOST_BYTES:
            raise DataError(f"it is longer than the limit of {MOST_BYTES >> 20} MiB")
        encoding = encoding or find_encoding(data)
        try:
            text = data.decode(encoding).removeprefix("\ufeff").replace("\r\n", "\n")
        except UnicodeError:
            raise undecodable(encoding) from None
        require_text(text[:512].encode(errors="replace"))
        return text
    except DataError as error:
        raise DataError(f"{show(path)}: {error.problem}") from None
