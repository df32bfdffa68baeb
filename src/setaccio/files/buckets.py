"""Shuffle a file that is larger than memory, even one that is sorted by class.

The file is cut into small pieces. A bucket is made of pieces from evenly all over it, so it is a
fair sample, and is as large as a block whatever the file's size. The pieces of a text file are read
where they lie; those of any other file are first copied to disk.
"""

import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import numpy as np

from setaccio.files import source
from setaccio.files.contents import Block, Lines, join
from setaccio.files.errors import DataError
from setaccio.files.text import Text

_GOLDEN = (5**0.5 - 1) / 2


class Pieces(Protocol):
    in_bucket: int

    def __len__(self) -> int: ...

    def load(self, numbers: np.ndarray) -> Iterable[Block]:
        """The rows of some pieces, whose numbers rise."""


def draw(pieces: Pieces, seed: int) -> Iterator[tuple[Block, float]]:
    """Every row once, in an order that depends on `seed` alone, and the share drawn so far."""
    random = np.random.default_rng(seed)
    # Steps of the golden ratio spread every run of pieces evenly, whatever its length.
    steps = (random.random() + _GOLDEN * np.arange(len(pieces))) % 1
    buckets = np.array_split(steps.argsort().argsort(), -(-len(pieces) // pieces.in_bucket))
    for done, numbers in enumerate(buckets, 1):
        bucket = join(list(pieces.load(np.sort(numbers))))
        yield bucket.take(random.permutation(len(bucket.lines))), done / len(buckets)


class CopiedPieces:
    """Samples of each block, in a file that has no name and so cannot be left behind."""

    in_bucket = 32

    def __init__(self, blocks: Iterable[Block]) -> None:
        self._file = tempfile.TemporaryFile(prefix="setaccio-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts: list[int] = []
        random = np.random.default_rng(0)
        for block in blocks:
            rows = random.permutation(len(block.lines))
            for piece in np.array_split(rows, max(1, min(self.in_bucket, len(rows)))):
                self._starts.append(self._file.tell())
                pickle.dump(block.take(piece), self._file, pickle.HIGHEST_PROTOCOL)

    def __len__(self) -> int:
        return len(self._starts)

    def load(self, numbers: np.ndarray) -> Iterator[Block]:
        for number in numbers:
            self._file.seek(self._starts[number])
            yield pickle.load(self._file)  # written above, by this process


class TextPieces:
    """Runs of whole rows in a text file."""

    in_bucket = 128

    def __init__(self, text: Lines, apart: list[str], cuts: np.ndarray) -> None:
        self._text, self._apart = text, apart
        self._starts, self._lines = cuts

    @classmethod
    def find(cls, text: Lines, apart: list[str]) -> "TextPieces | None":
        """The pieces, unless it takes more than line feeds and quotes to tell where rows start."""
        if text.source.line_end != b"\n":
            return None
        cuts: list[Any] = []
        start, line = 0, text.after + 1
        with text.source.unpack().open("rb") as file:
            for _ in range(text.after):
                start += len(file.readline())
            while data := file.read(source.BLOCK_BYTES):
                is_last = len(data) < source.BLOCK_BYTES
                found = text.line_ends(data + b"\n" if is_last else data)
                if found is None or not len(last_lines := np.flatnonzero(found[1])):
                    return None
                ends = found[0][last_lines] + 1
                chosen = np.flatnonzero(np.diff(ends * cls.in_bucket // source.BLOCK_BYTES))
                cuts += [[[start], [line]], [start + ends[chosen], line + last_lines[chosen] + 1]]
                start += len(data) if is_last else int(ends[-1])
                line += int(last_lines[-1]) + 1
                file.seek(start)
        return cls(text, apart, np.hstack([*cuts, [[start], [line]]])) if cuts else None

    def __len__(self) -> int:
        return len(self._starts) - 1

    def load(self, numbers: np.ndarray) -> Iterator[Block]:
        origin, starts, ends = self._text.source, self._starts[numbers], self._starts[numbers + 1]
        with open(origin.path, "rb", buffering=0) as file:
            parts = []
            for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
                file.seek(start)
                parts.append(file.read(end - start))
        # The parser counts the lines of the bucket, from 1. These turn them into the file's.
        heights = self._lines[numbers + 1] - self._lines[numbers]
        firsts = heights.cumsum() - heights + 1
        shifts = self._lines[numbers] - firsts
        try:
            data = origin.with_line_feeds(b"".join(parts))
            text = Text(data, 1, is_last=numbers[-1] == len(self) - 1)
            for block in self._text.parse([text], self._apart):
                pieces = firsts.searchsorted(block.lines, side="right") - 1
                yield block._replace(lines=block.lines + shifts[pieces])
        except DataError as error:
            if error.line is not None:
                error.line += int(shifts[firsts.searchsorted(error.line, side="right") - 1])
            raise
