"""From the columns of sparse rows to terms, of which there are no more than stored values."""

import numpy as np

from setaccio.compute.arrays import frozen
from setaccio.compute.jit import kernel
from setaccio.compute.threads import run
from setaccio.search.engine import narrow


@kernel
def _look_up(
    known: np.ndarray, directory: np.ndarray, shift: int, columns: np.ndarray, terms: np.ndarray
) -> None:
    for at in range(columns.size):
        column = columns[at]
        low, high = directory[column >> shift], directory[(column >> shift) + 1]
        while high - low > 1:
            middle = (low + high) >> 1
            low, high = (low, middle) if column < known[middle] else (middle, high)
        terms[at] = low if low < high and known[low] == column else known.size


class Vocabulary:
    """Numbers the columns in use, so that memory does not grow with the width of the rows."""

    def __init__(self, width: int, chunks: list[np.ndarray], threads: int) -> None:
        """`chunks` hold the column of each stored value."""
        self.terms, self._known = width, None
        if 4 * width > sum(map(len, chunks)) + (1 << 14):
            parts = run(_distinct, chunks, threads)
            while len(parts) > 1:
                groups = [parts[at : at + 4] for at in range(0, len(parts), 4)]
                parts = run(lambda group: _distinct(np.concatenate(group)), groups, threads)
            self._known = known = parts[0]
            self.terms = len(known) + 1  # the last stands for every other column
            self._shift = (width // self.terms).bit_length()
            counts = np.bincount((known >> self._shift) + 1, minlength=(width >> self._shift) + 2)
            self._directory = narrow(np.cumsum(counts))

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        """The columns' terms, read-only: they may be the same array."""
        kind = np.int32 if self.terms < 1 << 31 else np.int64
        if self._known is None:
            return frozen(columns.astype(kind, copy=False))
        terms = np.empty(len(columns), kind)
        _look_up(self._known, self._directory, self._shift, columns, terms)
        return frozen(terms)


def _distinct(columns: np.ndarray) -> np.ndarray:
    ordered = np.sort(columns)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]
