"""What a small sample says about a set of rows. Only speed depends on it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from setaccio.compute import vector as v
from setaccio.compute.arrays import spread
from setaccio.compute.jit import kernel
from setaccio.compute.nonzeros import as_csr
from setaccio.search.embedding import PADDING, Embedding
from setaccio.search.metric import Metric, Rows

_SAMPLE_ROWS = 256
_SAMPLE_VALUES = 1 << 17


def section(rows: Rows, span: slice | np.ndarray) -> Rows:
    """``rows[span]``, without copying the values of CSR if `span` is a slice."""
    if isinstance(rows, np.ndarray) or not (isinstance(span, slice) and sparse.issparse(rows)):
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


class Geometry(NamedTuple):
    dimension: float  # around a row: d, if twice the radius holds 2^d times more
    directions: float  # how many principal directions share the variance (the participation ratio)
    near: float  # the share of rows within three times the distance of a row's nearest
    crowded: float  # the share so near a row that 8 bits about one centre cannot part them


@kernel
def _squared_distances(points: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(points)):
        for j in range(i + 1):
            total = v.splat(np.float32(0), PADDING)
            for at in range(0, points.shape[1], PADDING):
                gap = v.load(points[i], at, PADDING) - v.load(points[j], at, PADDING)
                total += gap * gap
            out[i, j] = out[j, i] = v.total(total)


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
        size = min(_SAMPLE_ROWS, 8 + _SAMPLE_VALUES // values_per_row(self._rows))
        return self._rows if self._count <= size else self._rows[spread(self._count, size)]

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
        counts = np.unique(as_csr(self.sample).indices, return_counts=True)[1]
        size = self.sample.shape[0]
        return np.array([counts / size, counts * (counts - 1) / (size * max(size - 1, 1))])

    @cached_property
    def filled(self) -> float:
        """The values in a row that are not 0."""
        if not isinstance(self._rows, np.ndarray):
            return self._rows.nnz / self._rows.shape[0]
        return np.count_nonzero(self.sample) / len(self.sample)

    @cached_property
    def geometry(self) -> Geometry:
        some = np.arange(self.sample.shape[0])[::2]
        points = Embedding(self.sample, some, self._metric)(self.sample, some).values
        squares = np.empty((len(some), len(some)), np.float32)
        _squared_distances(points, squares)
        lengths = np.einsum("ij,ij->i", points, points) + 1e-20
        apart = squares > 0  # neither itself nor a copy
        if apart.sum(axis=1).min() < 8:
            return Geometry(1.0, 1.0, 1.0, 0.0)
        cosines = (lengths[:, None] + lengths - squares) / np.outer(*[(2 * lengths) ** 0.5] * 2)
        squares[~apart] = np.inf
        nearest = np.sort(squares)[:, :8]
        growth = np.sort(np.log(nearest[:, -1:] / nearest[:, :-1]).mean(axis=1))[len(some) // 2]
        return Geometry(
            dimension=2 / max(float(growth), 1e-3),
            directions=1 / max(float(np.mean(cosines[apart] ** 2)), 1e-6),
            near=np.count_nonzero(squares < 9 * nearest[:, :1]) / squares.size,
            crowded=np.count_nonzero(squares < 2e-3 * lengths[:, None]) / squares.size,
        )
