"""A file's bytes: unpacked, and as blocks of whole lines."""

import contextlib
import os
import sys
import tempfile
import weakref
from collections.abc import Callable, Generator, Iterator
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from xopen import xopen

from setaccio.files import limits
from setaccio.files.atomic import StrPath
from setaccio.files.errors import DataError, library_faults
from setaccio.files.text import Encoding, Text, count

BLOCK_BYTES = 4 * 2**20
_SUSPECT_RATIO = 30

T = TypeVar("T")


class Source:
    """A file that can be read many times. A pipe is first copied to disk."""

    def __init__(self, path: StrPath, encoding: Encoding) -> None:
        self.given = self.path = Path(path)
        self.name = self.path.name.lower()
        self.encoding = encoding
        self.is_member = self._is_checked = False
        self.line_end = b""
        """A line feed; or a carriage return, in a file that has none of those."""
        self.progress = 0.0
        self._kept = contextlib.ExitStack()
        weakref.finalize(self, self._kept.close)
        if os.fspath(path) == "-":
            self._spool(sys.stdin.buffer.read)
        elif not self.path.is_file():
            with open(path, "rb") as pipe:
                self._spool(pipe.read)
        self._packed = self.path.stat().st_size

    def keep(self, resource: contextlib.AbstractContextManager[T]) -> T:
        """Close `resource` when this source is gone."""
        return self._kept.enter_context(resource)

    def enter(self, name: str, read: Callable[[int], bytes]) -> None:
        """Stand for the one member of this archive from now on."""
        self._spool(read)
        self.name, self.is_member = name.lower(), True

    def unpack(self) -> Path:
        """The path of the unpacked bytes, for those who seek in them."""
        with self.path.open("rb") as file:
            is_packed = file.read(len(self.magic)) != self.magic
        if is_packed:
            with self._open() as read:
                self._spool(read)
        return self.path

    def check_unpacked(self, size: int) -> None:
        limits.check_unpacked(size, self._packed)

    @cached_property
    def magic(self) -> bytes:
        """The first unpacked bytes."""
        with self._open() as read:
            return read(512)

    @property
    def head(self) -> bytes:
        """The first block of text."""
        return self._first.data

    def blocks(self, after: int = 0) -> Iterator[Text]:
        """The file's text, without its first `after` lines."""
        for data, line, is_last in [self._first] if self._first.is_last else self._blocks():
            if line <= after:
                *skipped, data = data.split(b"\n", after + 1 - line)
                line += len(skipped)
            yield Text(data, line, is_last)

    def with_line_feeds(self, data: bytes) -> bytes:
        """Whole lines, each made to end in a line feed alone."""
        if b"\r" in data:
            data = data.replace(b"\r\n" if self.line_end == b"\n" else b"\r", b"\n")
        return data + b"\n" if data and not data.endswith(b"\n") else data

    @cached_property
    def _first(self) -> Text:
        with contextlib.closing(self._blocks()) as blocks:
            return next(blocks)

    def _blocks(self) -> Generator[Text, None, None]:
        line, rest, is_last = 1, bytearray(), False
        recode = self.encoding.recoder()
        with self._open() as read:
            while not is_last:
                piece = read(BLOCK_BYTES)
                is_last = len(piece) < BLOCK_BYTES
                piece = recode(piece, line, is_last)
                if not self.line_end and (b"\n" in piece or b"\r" in piece[:-1]):
                    self.line_end = b"\n" if b"\n" in piece else b"\r"
                if len(rest) > limits.LINE_BYTES:
                    size = limits.LINE_BYTES >> 20
                    raise DataError(f"the line is longer than the limit of {size} MiB", line)
                cut = len(piece) if is_last else piece.rfind(self.line_end or b"\n") + 1
                if cut or is_last:
                    data = self.with_line_feeds(b"".join((rest, memoryview(piece)[:cut])))
                    yield Text(data, line, is_last)
                    line, rest = line + count(data, b"\n"), bytearray()
                rest += piece[cut:]

    @contextlib.contextmanager
    def _open(self) -> Iterator[Callable[[int], bytes]]:
        """A function that reads the next so many unpacked bytes."""
        size, total = self.path.stat().st_size, 0

        def read(wanted: int) -> bytes:
            nonlocal total
            with library_faults("a whole compressed file"):
                data: bytes = stream.read(wanted)
            total += len(data)
            self.check_unpacked(total)
            if total > max(2 * BLOCK_BYTES, _SUSPECT_RATIO * file.tell()):
                self._check_size()
            self.progress = file.tell() / max(size, 1)
            return data

        # Opened by descriptor, so that the content names the compression, and not the extension.
        with (
            self.path.open("rb") as named,
            open(named.fileno(), "rb", closefd=False) as file,
            xopen(file, "rb", threads=0) as stream,
        ):
            yield read

    def _check_size(self) -> None:
        """Unpack a suspect file once without parsing it, so that a bomb is refused quickly."""
        if not self._is_checked:
            self._is_checked = True
            with self._open() as read:
                while read(BLOCK_BYTES):
                    pass

    def _spool(self, read: Callable[[int], bytes]) -> None:
        """Stand for a copy of what `read` gives from now on."""
        with tempfile.NamedTemporaryFile(prefix="setaccio-", delete=False) as copy:
            self._kept.callback(os.unlink, copy.name)
            while piece := read(BLOCK_BYTES):
                copy.write(piece)
        self.path = Path(copy.name)
        vars(self).pop("magic", None)
