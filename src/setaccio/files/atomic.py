"""Writing that a kill, a full disk or a second writer cannot spoil."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]


@contextlib.contextmanager
def locked(path: StrPath) -> Iterator[None]:
    """Keep other processes and threads from saving to `path`. The holder may enter again.

    Load, change and save a model inside, and no other writer's examples are lost. Loading alone
    needs no lock.
    """
    from filelock import FileLock

    target = _target(path)
    with FileLock(target.with_name(f".{target.name}.lock"), is_singleton=True):
        yield


@contextlib.contextmanager
def replacing(path: StrPath, draft_tag: str | None = None) -> Iterator[BinaryIO]:
    """Write a draft that takes the place of `path` once it is whole and on disk.

    A writer that holds the lock gives a fixed `draft_tag`, and so clears a killed writer's draft.
    """
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe has no old content
        with open(path, "wb") as device:
            yield device
        return
    target = _target(path)
    draft = target.with_name(f".{target.name}.{draft_tag or secrets.token_hex(4)}.tmp")
    draft.unlink(missing_ok=True)
    try:
        with open(draft, "xb") as file:
            with contextlib.suppress(OSError):  # no old file, or a file system without modes
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def refuse_overwrite(output: StrPath, *inputs: StrPath) -> None:
    """Raise ValueError if writing to `output` would replace an input, or a file of its folder."""
    if not os.path.isfile(output):
        return
    places = [Path(output).resolve(), *Path(output).resolve().parents]
    for source in inputs:
        with contextlib.suppress(OSError):  # a sample, or a missing file
            status = os.fstat(0) if source == "-" else os.stat(source)
            if any(os.path.samestat(status, place.stat()) for place in places):
                raise ValueError(f"{output} is an input too: choose another output path")


def _target(path: StrPath) -> Path:
    """The file behind any links, so that every name for it shares one lock."""
    target = Path(path).resolve()
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder: give the name of a file")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    return target
