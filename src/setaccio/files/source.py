"""A file's bytes: unpacked, and as blocks of whole lines of UTF-8."""

import codecs
import contextlib
import os
import stat
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import IO, TypeVar

from xopen import xopen

from setaccio.files import limits
from setaccio.files.atomic import StrPath
from setaccio.files.errors import DataError, library_faults
from setaccio.files.text import Text, count, find_encoding, undecodable

BLOCK_BYTES = 4 * 2**20
_OPENING_BYTES = 2**16
_SUSPECT_RATIO = 30

T = TypeVar("T")


class Source:
    """A file that can be read many times. A pipe, or text that is not UTF-8, is first copied."""

    def __init__(self, path: StrPath, encoding: str | None, note: Callable[[str], None]) -> None:
        self.given = self.path = os.fspath(path)
        self.name = os.path.basename(self.path).lower()
        self.encoding, self._note = encoding, note
        self.is_member = self._is_checked = self._is_packed = False
        self.line_end = b""
        """A line feed; or a carriage return, in a file that has none of those."""
        self.progress = 0.0
        if self.path == "-":
            self._spool(_pieces_of(sys.stdin.buffer))
        elif not stat.S_ISREG(os.stat(self.path).st_mode):
            with open(self.path, "rb") as pipe:
                self._spool(_pieces_of(pipe))
        self._packed = os.path.getsize(self.path)

    def keep(self, resource: contextlib.AbstractContextManager[T]) -> T:
        """Close `resource` when this source is gone."""
        return self._kept.enter_context(resource)

    def enter(self, name: str, member: IO[bytes]) -> None:
        """Stand for the one member of this archive from now on."""
        self._spool(_pieces_of(member))
        self.name, self.is_member = name.lower(), True

    def unpack(self) -> Path:
        """The path of the unpacked bytes, for those who seek in them."""
        if self.opening and self._is_packed:
            self._spool(self._pieces(BLOCK_BYTES))
        return Path(self.path)

    def check_unpacked(self, size: int) -> None:
        limits.check_unpacked(size, self._packed)

    @cached_property
    def opening(self) -> bytes:
        """The first unpacked bytes."""
        return next(self._pieces(_OPENING_BYTES))

    @cached_property
    def head(self) -> Text:
        """The first block of text."""
        is_short = len(self.opening) < min(_OPENING_BYTES, BLOCK_BYTES)
        pieces = iter([self.opening]) if is_short else self._pieces(BLOCK_BYTES)
        first = next(pieces)
        whole_lines = first if len(first) < BLOCK_BYTES else first.rpartition(b"\n")[0]
        encoding = codecs.lookup(self.encoding or find_encoding(whole_lines)).name
        pieces = chain([first], pieces)
        if encoding not in ("ascii", "utf-8"):
            self._recode(pieces, encoding)
            pieces = self._pieces(BLOCK_BYTES)
        return next(self._whole_lines(pieces))

    def blocks(self, after: int = 0) -> Iterator[Text]:
        """The file's text, without its first `after` lines."""
        texts = [self.head] if self.head.is_last else self._whole_lines(self._pieces(BLOCK_BYTES))
        for data, line, is_last in texts:
            if line <= after:
                *skipped, data = data.split(b"\n", after + 1 - line)
                line += len(skipped)
            yield Text(data, line, is_last)

    def with_line_feeds(self, data: bytes) -> bytes:
        """Whole lines, each made to end in a line feed alone, and without a byte-order mark."""
        data = data.removeprefix(codecs.BOM_UTF8)
        if b"\r" in data:
            data = data.replace(b"\r\n" if self.line_end == b"\n" else b"\r", b"\n")
        return data + b"\n" if data and not data.endswith(b"\n") else data

    def _whole_lines(self, pieces: Iterable[bytes]) -> Iterator[Text]:
        line, rest = 1, bytearray()
        for piece in pieces:
            is_last = len(piece) < BLOCK_BYTES
            if not self.line_end and (b"\n" in piece or b"\r" in piece[:-1]):
                self.line_end = b"\n" if b"\n" in piece else b"\r"
            if len(rest) > limits.LINE_BYTES:
                size = limits.LINE_BYTES >> 20
                raise DataError(f"the line is longer than the limit of {size} MiB", line)
            if is_last:
                yield Text(self.with_line_feeds(bytes(rest) + piece), line, True)
                return
            if cut := piece.rfind(self.line_end or b"\n") + 1:
                data = self.with_line_feeds(b"".join((rest, memoryview(piece)[:cut])))
                yield Text(data, line, False)
                line, rest = line + count(data, b"\n"), bytearray()
            rest += piece[cut:]

    def _recode(self, pieces: Iterable[bytes], encoding: str) -> None:
        if self.encoding is None:
            self._note(f"The text is read as {encoding} (--encoding names another).")
        try:
            self._spool(text.encode() for text in codecs.iterdecode(pieces, encoding))
        except UnicodeError:
            raise undecodable(encoding) from None

    def _pieces(self, size: int) -> Iterator[bytes]:
        """The unpacked bytes, `size` at a time. The last piece, and no other, is shorter."""
        # Opened by descriptor, so that the content names the compression, and not the extension.
        with (
            open(self.path, "rb", buffering=0) as named,
            open(named.fileno(), "rb", closefd=False) as file,
            xopen(file, "rb", threads=0) as stream,
        ):
            self._is_packed = stream is not file
            stored, total = os.fstat(file.fileno()).st_size, 0
            while True:
                with library_faults("a whole compressed file"):
                    piece = stream.read(size if self._is_packed else min(size, stored - total))
                self.check_unpacked(total := total + len(piece))
                if total > max(2 * BLOCK_BYTES, _SUSPECT_RATIO * file.tell()):
                    self._check_size()
                self.progress = file.tell() / max(stored, 1)
                yield piece
                if len(piece) < size:
                    return

    def _check_size(self) -> None:
        """Unpack a suspect file once without parsing it, so that a bomb is refused quickly."""
        if not self._is_checked:
            self._is_checked = True
            for _ in self._pieces(BLOCK_BYTES):
                pass

    @cached_property
    def _kept(self) -> contextlib.ExitStack:
        weakref.finalize(self, (stack := contextlib.ExitStack()).close)
        return stack

    def _spool(self, pieces: Iterable[bytes]) -> None:
        """Stand for a copy of `pieces` from now on."""
        with tempfile.NamedTemporaryFile(prefix="setaccio-", delete=False) as copy:
            self._kept.callback(os.unlink, copy.name)
            copy.writelines(pieces)
        self.path = copy.name
        vars(self).pop("opening", None)


def _pieces_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, BLOCK_BYTES), b"")
