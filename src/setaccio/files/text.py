"""Bytes to lines of UTF-8."""

import codecs
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from setaccio.files.errors import DataError

# Look-alike code pages are left out: on a few accents they would win over Windows-1252 by chance.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "latin-1", "cp1251", "cp932", "gb18030", "cp949", "big5"),
)


class Text(NamedTuple):
    data: bytes
    """Whole lines, each ending in a line feed. Whoever parses them finds if they are not UTF-8."""
    line: int
    """The number of the first."""
    is_last: bool

    def decoded(self) -> str:
        try:
            return self.data.decode()
        except UnicodeError as error:
            raise _undecodable(error, "utf-8", self.data, self.line) from None


def count(data: bytes, byte: bytes) -> int:
    """``data.count(byte)``, several times faster."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(byte)))


class Encoding:
    """A file's encoding. Unless the user names it, the first piece with more than ASCII does."""

    def __init__(self, name: str | None, note: Callable[[str], None]) -> None:
        self.name, self._note = name, note

    def recoder(self) -> Callable[[bytes, int, bool], bytes]:
        """For one pass: from each piece, its line and whether it is the last, to its UTF-8."""
        decoder = None

        def recode(piece: bytes, line: int, is_last: bool) -> bytes:
            nonlocal decoder
            if self.name is None and not (piece.isascii() and b"\0" not in piece[:512]):
                self.name = self._detect(piece)
            if self.name in (None, "utf-8", "utf-8-sig"):
                return piece.removeprefix(codecs.BOM_UTF8) if line == 1 else piece
            decoder = decoder or codecs.getincrementaldecoder(self.name)()
            try:
                return decoder.decode(piece, is_last).encode()
            except UnicodeError as error:
                raise _undecodable(error, self.name, piece, line) from None

        return recode

    def _detect(self, piece: bytes) -> str:
        import chardet

        guesses = chardet.detect_all(
            piece,
            ignore_threshold=True,
            max_bytes=len(piece),
            include_encodings=_ENCODINGS,
            prefer_superset=True,
        )
        found = max(guesses, key=lambda g: (g["confidence"], g["encoding"] == "Windows-1252"))
        if found["encoding"] is None:
            raise DataError("this is not text, nor any other format that setaccio reads")
        name = codecs.lookup(found["encoding"]).name
        if not name.startswith("utf-8"):
            self._note(f"The text is read as {name} (--encoding names another).")
        return name


def _undecodable(error: UnicodeError, encoding: str, data: bytes, line: int) -> DataError:
    line += data.count(b"\n", 0, getattr(error, "start", 0))
    return DataError(f"the text is not {encoding}: name its encoding with --encoding", line)
