"""The model file: a fixed header, JSON, and raw arrays. See docs/model-format.md."""

import mmap
import os
import struct
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from xxhash import xxh3_128

from setaccio.files import state
from setaccio.files.atomic import StrPath, locked, replacing
from setaccio.files.errors import ModelError, summary
from setaccio.storable import require

FORMAT = 1
MAGIC = b"\x89setaccio\r\n\x1a"

MIGRATIONS: dict[int, Callable[[str, dict[str, Any]], None]] = {}
"""For each older format, what changes a class's attributes, in place, to those of the next."""

_HEADER = struct.Struct("<12sIQQ")  # magic, format, bytes of JSON, bytes of arrays
_CHECKSUM_BYTES = 16
_PIECE = 2**20  # hashed while it is in the processor's cache


def save(model: Any, path: StrPath) -> None:
    """Write a model to a file that holds data only.

    The file is replaced in one step: after a kill or a full disk, the old model is whole. The same
    model always gives the same bytes.

    Parameters
    ----------
    model
        Any setaccio estimator, fitted or not, or a scikit-learn ``Pipeline`` of them. One that
        holds a function, such as a callable metric, raises `ModelError`.
    path
        Where to write it.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from setaccio import load, read, save
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(read("sample:iris").schema, pathlib.Path(folder, "iris.model"))
    ...     load(pathlib.Path(folder, "iris.model")).label
    ['target']
    """
    if not (hasattr(model, "check_state") or hasattr(model, "steps")):
        raise ModelError(f"cannot save a {type(model).__name__}: it is not a setaccio model")
    text, arrays = state.encode(model)
    header = _HEADER.pack(MAGIC, FORMAT, len(text), sum(map(len, arrays)))
    checksum = xxh3_128()
    with locked(path), replacing(path, "draft") as file:
        for part in (memoryview(header), memoryview(text), *(array.data for array in arrays)):
            for start in range(0, len(part), _PIECE):
                checksum.update(part[start : start + _PIECE])
                file.write(part[start : start + _PIECE])
        file.write(checksum.digest())


def load(path: StrPath) -> Any:
    """Read a model that `save` or the command line wrote. No code in the file is ever run.

    Parameters
    ----------
    path
        The file. One that is cut, altered, foreign or of a newer format raises `ModelError`.
    """
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        version, text_bytes, array_bytes = _check_header(file.read(_HEADER.size), size, path)
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            checksum = xxh3_128(memoryview(mapped)[:-_CHECKSUM_BYTES]).digest()
            if checksum != mapped[-_CHECKSUM_BYTES:]:
                raise ModelError(f"{path} is damaged or was altered: its checksum does not match")

        def next_array(dtype: np.dtype, count: int) -> np.ndarray:
            nonlocal array_bytes
            array_bytes -= count * dtype.itemsize
            require(array_bytes >= 0, "arrays that fit in the file")
            array = np.empty(count, dtype)
            require(file.readinto(array.view(np.uint8).data) == array.nbytes, "a whole array")
            return array

        try:
            model = state.decode(file.read(text_bytes), next_array, partial(_migrate, version))
            require(array_bytes == 0, "a use for every array")
            require(hasattr(model, "check_state") or hasattr(model, "steps"), "a model")
        except Exception as error:  # a forged file can put any value in any place
            raise ModelError(f"{path} does not hold a valid model: {summary(error)}") from error
    return model


def _check_header(header: bytes, size: int, path: StrPath) -> tuple[int, int, int]:
    if not header or not header.startswith(MAGIC[: len(header)]):
        raise ModelError(f"{path} is not a setaccio model")
    if len(header) < _HEADER.size:
        raise ModelError(f"{path} is cut short")
    _, version, text_bytes, array_bytes = _HEADER.unpack(header)
    if version > FORMAT:
        raise ModelError(
            f"{path} has model format {version}, which is newer than this setaccio's "
            f"({FORMAT}): upgrade setaccio"
        )
    expected = _HEADER.size + text_bytes + array_bytes + _CHECKSUM_BYTES
    if size != expected:
        fault = "cut short" if size < expected else "damaged"
        raise ModelError(f"{path} is {fault}: it has {size:,} bytes, and should have {expected:,}")
    if version < 1:
        raise ModelError(f"{path} is damaged: there is no model format {version}")
    return version, text_bytes, array_bytes


def _migrate(version: int, name: str, attributes: dict[str, Any]) -> None:
    for older in range(version, FORMAT):
        MIGRATIONS[older](name, attributes)
