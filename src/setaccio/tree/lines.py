"""One form for a matrix's rows or columns, dense or sparse, so that kernels compile once."""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute.jit import inline
from setaccio.learner import Rows

NO_PLACES = np.empty(0, np.uint32)


class Lines(NamedTuple):
    """Line i has the entries ``starts[i]:starts[i + 1]``. Dense lines list no `places`."""

    starts: np.ndarray
    places: np.ndarray
    values: np.ndarray


def as_lines(rows: Rows) -> Lines:
    if isinstance(rows, np.ndarray):
        return Lines(np.arange(0, rows.size + 1, rows.shape[1]), NO_PLACES, rows.ravel())
    values = rows.data if rows.data.flags.writeable else rows.data.copy()
    return Lines(rows.indptr.astype(np.int64), rows.indices.astype(np.uint32), values)


@inline
def cell(lines: Lines, line: int, place: int, unstored: Any) -> Any:
    """The value at `place` of a line whose places ascend."""
    start = lines.starts[np.uint64(line)]
    if len(lines.places) < len(lines.values):
        return lines.values[np.uint64(start + place)]
    size = lines.starts[line + 1] - start
    while size > 1:  # a binary search with no branch to mispredict
        half = size >> 1
        start += half * (lines.places[np.uint64(start + half)] <= place)
        size -= half
    return lines.values[start] if size and lines.places[start] == place else unstored
