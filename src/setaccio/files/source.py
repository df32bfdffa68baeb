"""A file's bytes: unpacked, and as blocks of whole UTF-8 lines."""

import codecs
import contextlib
import os
import sys
import tempfile
import weakref
from collections.abc import Callable, Generator, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
from xopen import xopen

from setaccio.files import limits
from setaccio.files.atomic import StrPath
from setaccio.files.errors import DataError, library_faults

BLOCK_BYTES = 4 * 2**20

T = TypeVar("T")

# Look-alike code pages are left out: on a few accents they would win over Windows-1252 by chance.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "latin-1", "cp1251", "cp932", "gb18030", "cp949", "big5"),
)


class Text(NamedTuple):
    data: bytes
    """Whole lines of UTF-8, each ending in a line feed."""
    line: int
    """The number of the first."""
    is_last: bool


def count(data: bytes, byte: bytes) -> int:
    """``data.count(byte)``, several times faster."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(byte)))


def for_polars(data: bytes) -> tuple[bytes, int]:
    """Text that Polars will not take for a compressed stream, and how many lines were added."""
    lead = int(data[:1] in b"x(\x1f\xef")
    return b"\n" * lead + data, lead


def to_utf8(document: bytes, encoding: str | None) -> bytes:
    decoder = _Decoder(encoding, lambda _: None)
    return decoder.checked(decoder.to_utf8(document, is_last=True, line=1), line=1)


def _detect(data: bytes) -> str:
    import chardet

    found = chardet.detect(
        data, max_bytes=len(data), include_encodings=_ENCODINGS, prefer_superset=True
    )
    if found["encoding"] is None:
        raise DataError("this is not text, nor any other format that setaccio reads")
    return codecs.lookup(found["encoding"]).name


class Source:
    """A file that can be read many times. A pipe is first copied to disk."""

    def __init__(self, path: StrPath, encoding: str | None, note: Callable[[str], None]) -> None:
        self.given = self.path = Path(path)
        self.name = self.path.name.lower()
        self.progress = 0.0
        self.is_member = False
        self.encoding, self._note = encoding, note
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

    def _spool(self, read: Callable[[int], bytes]) -> None:
        """Stand for a copy of what `read` gives from now on."""
        with tempfile.NamedTemporaryFile(prefix="setaccio-", delete=False) as copy:
            self._kept.callback(os.unlink, copy.name)
            while piece := read(BLOCK_BYTES):
                copy.write(piece)
        self.path = Path(copy.name)
        vars(self).pop("magic", None)

    def check_unpacked(self, size: int) -> None:
        limits.check_unpacked(size, self._packed)

    @contextlib.contextmanager
    def open(self) -> Iterator[Callable[[int], bytes]]:
        """A function that reads the next so many unpacked bytes."""
        size, total = self.path.stat().st_size, 0

        def read(wanted: int) -> bytes:
            nonlocal total
            with library_faults("a whole compressed file"):
                data: bytes = stream.read(wanted)
            total += len(data)
            self.check_unpacked(total)
            self.progress = file.tell() / max(size, 1)
            return data

        # Opened by descriptor, so that the content names the compression, and not the extension.
        with (
            self.path.open("rb") as named,
            open(named.fileno(), "rb", closefd=False) as file,
            xopen(file, "rb", threads=0) as stream,
        ):
            yield read

    @cached_property
    def magic(self) -> bytes:
        """The first unpacked bytes."""
        with self.open() as read:
            return read(512)

    def unpack(self) -> Path:
        """The path of an unpacked copy, for formats that seek."""
        with self.path.open("rb") as file:
            if file.read(512) == self.magic:
                return self.path
        with self.open() as read:
            self._spool(read)
        return self.path

    @cached_property
    def _first(self) -> Text:
        with contextlib.closing(self._blocks()) as blocks:
            return next(blocks)

    @property
    def head(self) -> bytes:
        """The first block."""
        return self._first.data

    def blocks(self, after: int = 0) -> Iterator[Text]:
        """The file's text, without its first `after` lines."""
        for data, line, is_last in [self._first] if self._first.is_last else self._blocks():
            while line <= after and data:
                *skipped, data = data.split(b"\n", after + 1 - line)
                line += len(skipped)
            yield Text(data, line, is_last)

    def _blocks(self) -> Generator[Text, None, None]:
        line, rest, end = 1, b"", b""
        decoder = _Decoder(self.encoding, self._note)
        with self.open() as read:
            is_last = False
            while not is_last:
                piece = read(BLOCK_BYTES)
                is_last = len(piece) < BLOCK_BYTES
                piece = decoder.to_utf8(piece, is_last, line)
                # A carriage return alone ends a line only in a file without line feeds.
                end = end or (b"\n" if b"\n" in piece else b"\r" if b"\r" in piece[:-1] else b"")
                cut = len(piece) if is_last else piece.rfind(end or b"\n") + 1
                if len(rest) > limits.LINE_BYTES:
                    size = limits.LINE_BYTES >> 20
                    raise DataError(f"the line is longer than the limit of {size} MiB", line)
                if not cut and not is_last:
                    rest += piece
                    continue
                data, rest = b"".join((rest, memoryview(piece)[:cut])), piece[cut:]
                if b"\r" in data:
                    data = data.replace(b"\r\n" if end == b"\n" else b"\r", b"\n")
                if data and not data.endswith(b"\n"):
                    data += b"\n"
                yield Text(decoder.checked(data, line), line, is_last)
                line += count(data, b"\n")


class _Decoder:
    """Turns a file's pieces into UTF-8. Only those with more than ASCII can tell the encoding."""

    def __init__(self, encoding: str | None, note: Callable[[str], None]) -> None:
        self._encoding, self._note = encoding, note
        self._decoder: codecs.IncrementalDecoder | None = None

    def to_utf8(self, piece: bytes, is_last: bool, line: int) -> bytes:
        if self._decoder is None:
            if not self._encoding and piece.isascii() and b"\0" not in piece[:512]:
                return piece
            self._encoding = self._encoding or _detect(piece)
            self._decoder = codecs.getincrementaldecoder(self._encoding)()
            if not self._encoding.startswith("utf-8"):
                self._note(f"The text is read as {self._encoding} (--encoding sets another).")
            elif line == 1:
                piece = piece.removeprefix(codecs.BOM_UTF8)
        if self._encoding == "utf-8":
            return piece
        with self._locating(piece, line):
            return self._decoder.decode(piece, is_last).encode()

    def checked(self, data: bytes, line: int) -> bytes:
        """Whole lines that should be UTF-8. Polars checks this ten times faster than Python."""
        if self._encoding == "utf-8":
            try:
                pl.Series([data]).cast(pl.String)
            except pl.exceptions.ComputeError:
                with self._locating(data, line):
                    data.decode()
        return data

    @contextlib.contextmanager
    def _locating(self, data: bytes, line: int) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            line += data.count(b"\n", 0, getattr(error, "start", 0))
            problem = f"the text is not {self._encoding}: name its encoding with --encoding"
            raise DataError(problem, line) from None
