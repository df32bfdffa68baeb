"""What a small sample says about a set of rows. Only speed depends on it."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from setaccio.search.embedding import Embedding
from setaccio.search.metric import Metric, Rows

_SAMPLE_ROWS = 256
_SAMPLE_VALUES = 1 << 17


def nonzeros(rows: Rows) -> Any:
    """`rows` as CSR. For dense rows this is several times faster than SciPy's conversion."""
    if not isinstance(rows, np.ndarray):
        return rows
    cells = np.flatnonzero(rows != 0)
    starts = np.searchsorted(cells, np.arange(len(rows) + 1) * rows.shape[1])
    return sparse.csr_array((rows.ravel()[cells], cells % rows.shape[1], starts), shape=rows.shape)


def section(rows: Rows, span: slice) -> Rows:
    """``rows[span]``, without copying the values of CSR."""
    if isinstance(rows, np.ndarray):
        return rows[span]
    if span == slice(0, rows.shape[0]):
        return rows
    part = sparse.csr_array((span.stop - span.start, rows.shape[1]), dtype=rows.dtype)
    starts = rows.indptr[span.start : span.stop + 1]
    cells = slice(starts[0], starts[-1])
    part.data, part.indices, part.indptr = rows.data[cells], rows.indices[cells], starts - starts[0]
    return part


def values_per_row(rows: Rows) -> int:
    return rows.shape[1] if isinstance(rows, np.ndarray) else 1 + rows.nnz // max(1, rows.shape[0])


def _values(rows: Rows) -> np.ndarray:
    return rows if isinstance(rows, np.ndarray) else rows.data


class Survey:
    """Each fact is worked out when it is first asked for."""

    def __init__(self, rows: Rows, metric: Metric) -> None:
        self._rows, self._count, self._metric = rows, rows.shape[0], metric

    def grown(self, rows: Rows) -> "Survey":
        """The survey of more rows: this one, until they have doubled."""
        self._rows = rows
        return self if rows.shape[0] < 2 * self._count else Survey(rows, self._metric)

    @cached_property
    def sample(self) -> Rows:
        size = min(self._count, _SAMPLE_ROWS, 8 + _SAMPLE_VALUES // values_per_row(self._rows))
        # Steps of the golden ratio spread evenly, and fall in with no period of the rows.
        places = np.arange(size) * 0.6180339887 % 1 * self._count
        return self._rows[np.unique(places.astype(np.int64))]

    @cached_property
    def levels(self) -> tuple[float, float] | None:
        """The two values that the rows seem to be made of, if so. In CSR the first is 0."""
        dense = isinstance(self.sample, np.ndarray)
        values = _values(self.sample)
        on = values.max() if values.size else 1
        off = values.min() if dense else 0
        if (
            max(abs(float(on)), abs(float(off))) < 2**53
            and ((values == on) | (values == off)).all()
        ):
            return off, on
        return None

    @cached_property
    def shares(self) -> np.ndarray:
        """For each column seen, the share of rows that fill it, and the chance that two both do."""
        counts = np.unique(nonzeros(self.sample).indices, return_counts=True)[1]
        size = self.sample.shape[0]
        return np.array([counts / size, counts * (counts - 1) / (size * max(size - 1, 1))])

    @cached_property
    def filled(self) -> float:
        """The values in a row that are not 0."""
        return np.count_nonzero(_values(self.sample)) / self.sample.shape[0]

    @cached_property
    def dimension(self) -> float:
        """How many dimensions the rows really span: d, if twice the radius holds 2^d times more."""
        some = np.arange(self.sample.shape[0])[::2]
        points = Embedding(self.sample, some, self._metric)(self.sample, some).values
        squares = np.einsum("ij,ij->i", points, points, dtype=np.float64)
        gaps = squares[:, None] + squares - 2 * np.einsum("ik,jk->ij", *[points.astype(float)] * 2)
        gaps[gaps <= 1e-9 * squares] = np.inf  # itself, and its copies
        nearest = np.sort(gaps)[:, :8]
        if nearest.shape[1] < 8 or not np.isfinite(nearest).all():
            return 1.0
        return 1 / max(np.log(nearest[:, -1:] / nearest[:, :-1]).mean() / 2, 1e-3)
