"""Shuffle a file that is larger than memory, even one that is sorted by class.

Each block is shuffled and written to disk in pieces. A bucket is made of pieces from evenly all
over the file, so it is a fair sample, and is about as large as a block whatever the file's size.
"""

import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator

import numpy as np

from setaccio.files.contents import Block, join

_PIECES = 32
"""In a block, and in a bucket."""
_GOLDEN = (5**0.5 - 1) / 2


class Buckets:
    """A shuffled copy of some blocks, in a file that has no name and so cannot be left behind."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self._file = tempfile.TemporaryFile(prefix="setaccio-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts: list[int] = []
        random = np.random.default_rng(0)
        for block in blocks:
            rows = random.permutation(len(block.lines))
            for piece in np.array_split(rows, max(1, min(_PIECES, len(rows)))):
                self._starts.append(self._file.tell())
                pickle.dump(block.take(piece), self._file, pickle.HIGHEST_PROTOCOL)
        self.count = -(-len(self._starts) // _PIECES)

    def draw(self, seed: int) -> Iterator[Block]:
        """Every row once, in an order that depends on `seed` alone."""
        random = np.random.default_rng(seed)
        # Steps of the golden ratio spread every run of pieces evenly, whatever its length.
        steps = (random.random() + _GOLDEN * np.arange(len(self._starts))) % 1
        for pieces in np.array_split(steps.argsort().argsort(), self.count):
            bucket = join([self._piece(piece) for piece in pieces])
            yield bucket.take(random.permutation(len(bucket.lines)))

    def _piece(self, number: int) -> Block:
        self._file.seek(self._starts[number])
        return pickle.load(self._file)  # written above, by this process
