"""The model file: a fixed header, JSON, and raw arrays. See docs/model-format.md."""

import os
import struct
from collections.abc import Iterator
from functools import partial
from io import BufferedReader
from typing import Any

import numpy as np
from xxhash import xxh3_128

from setaccio.files import state
from setaccio.files.atomic import StrPath, locked, replacing
from setaccio.files.errors import ModelError, summary
from setaccio.storable import require

FORMAT = 1
MAGIC = b"\x89setaccio\r\n\x1a"

MIGRATIONS: dict[int, state.Migration] = {}
"""For each older format, what turns its objects into those of the next."""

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
    >>> from setaccio import KNeighborsClassifier, load, save
    >>> model = KNeighborsClassifier(1).fit([[1], [9]], ["small", "large"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, pathlib.Path(folder, "sizes.model"))
    ...     load(pathlib.Path(folder, "sizes.model")).predict([[8]]).tolist()
    ['large']
    """
    if not _is_model(model):
        raise ModelError(f"cannot save a {type(model).__name__}: it is not a setaccio model")
    text, arrays = state.encode(model)
    header = _HEADER.pack(MAGIC, FORMAT, len(text), sum(map(len, arrays)))
    checksum = xxh3_128()
    with locked(path), replacing(path, "draft") as file:
        for part in (memoryview(header), memoryview(text), *(array.data for array in arrays)):
            for piece in _pieces(part):
                checksum.update(piece)
                file.write(piece)
        file.write(checksum.digest())


def load(path: StrPath) -> Any:
    """Read a model that `save` or the command line wrote. No code in the file is ever run.

    Parameters
    ----------
    path
        The file. One that is cut, altered, foreign or of a newer format raises `ModelError`.
    """
    with open(path, "rb") as file:
        header = file.read(_HEADER.size)
        size = os.fstat(file.fileno()).st_size
        version, text_bytes, array_bytes = _check_header(header, size, path)
        body = _Body(file, header, text_bytes + array_bytes)
        try:
            text = body.next_array(np.dtype(np.uint8), text_bytes).tobytes()
            model = state.decode(text, body.next_array, partial(_migrate, version))
            require(body.left == 0, "a use for every array")
            require(_is_model(model), "a model")
        except Exception as error:  # a forged file can put any value in any place
            body.verify(path)
            raise ModelError(f"{path} does not hold a valid model: {summary(error)}") from error
        body.verify(path)
    return model


class _Body:
    """What follows the header. It is read once, straight into arrays, and hashed on the way."""

    def __init__(self, file: BufferedReader, header: bytes, size: int) -> None:
        self._file, self._checksum, self.left = file, xxh3_128(header), size

    def next_array(self, dtype: np.dtype, count: int) -> np.ndarray:
        require(count * dtype.itemsize <= self.left, "arrays that fit in the file")
        array = np.empty(count, dtype)
        for piece in _pieces(array.view(np.uint8).data):
            self.left -= len(piece)
            self._checksum.update(piece[: self._file.readinto(piece)])
        return array

    def verify(self, path: StrPath) -> None:
        while self.left:
            self.next_array(np.dtype(np.uint8), min(self.left, _PIECE))
        if self._checksum.digest() != self._file.read():
            raise ModelError(f"{path} is damaged or was altered: its checksum does not match")


def _pieces(data: memoryview) -> Iterator[memoryview]:
    return (data[start : start + _PIECE] for start in range(0, len(data), _PIECE))


def _is_model(value: Any) -> bool:
    return hasattr(value, "check_state") or hasattr(value, "steps")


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


def _migrate(version: int, name: str, attributes: dict[str, Any]) -> str:
    for older in range(version, FORMAT):
        name = MIGRATIONS[older](name, attributes)
    return name
