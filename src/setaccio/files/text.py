"""Lines of UTF-8, and the encoding of the bytes that they come from."""

from typing import NamedTuple

import charset_normalizer
import numpy as np

from setaccio.files.errors import DataError

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


class Text(NamedTuple):
    data: bytes
    """Whole lines, each ending in a line feed. Whoever parses them finds if they are not UTF-8."""
    line: int
    """The number of the first."""
    is_last: bool

    def decoded(self) -> str:
        try:
            return self.data.decode()
        except UnicodeDecodeError as error:
            line = self.line + self.data.count(b"\n", 0, error.start)
            raise undecodable("utf-8", line) from None


def find_encoding(data: bytes) -> str:
    """The first of the usual encodings that fits.

    Guessing by the letters is turned off: a table has too few, and would often be misread.
    """
    found = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    return found[0].encoding


def require_text(data: bytes) -> None:
    if b"\0" in data[:512]:
        raise DataError(
            "this is not text, nor any other format that setaccio reads. "
            "If it is UTF-16, name its encoding with --encoding"
        )


def undecodable(encoding: str, line: int | None = None) -> DataError:
    return DataError(f"the text is not {encoding}: name its encoding with --encoding", line)


def count(data: bytes, byte: bytes) -> int:
    """``data.count(byte)``, several times faster."""
    codes, step = np.frombuffer(data, np.uint8), 2**18  # so that the mask stays in the cache
    starts = range(0, len(codes), step)
    return sum(int(np.count_nonzero(codes[at : at + step] == ord(byte))) for at in starts)
