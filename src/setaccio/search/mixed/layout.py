"""What the mixed distances learn from the stored rows: spreads, ranks and categories."""

import copy
from typing import NamedTuple

import numpy as np

from setaccio.compute.arrays import frozen
from setaccio.compute.jit import kernel
from setaccio.search.mixed.scan import Cells

_FARTHEST = 1e140  # spreads from the stored values, so that a sum of squares stays finite


class Columns(NamedTuple):
    """How a row becomes `Cells`. Columns with only gaps are left out."""

    nominal: np.ndarray
    numeric: np.ndarray
    firsts: np.ndarray
    """A nominal column's codes: one for a gap, one for a category never seen, then its own."""
    units: np.ndarray
    """For each numeric column, a power of two: it scales exactly, and no difference overflows."""


class Layout:
    """The stored `rows` as `cells`, with `room` for more, and a factor for each numeric column.

    `scale` makes a numeric column's spread, which counts as much as a change of category: the
    range ("minmax"), 4 standard deviations ("standard"), 3 interquartile ranges ("robust"), or
    all the rows, when a value is replaced by the share of them below it ("rank"). `extent` may
    give each column's low and high, as two rows.
    """

    def __init__(
        self,
        rows: np.ndarray,
        nominal: np.ndarray,
        scale: str,
        extent: np.ndarray | None = None,
        room: int = 0,
    ) -> None:
        self._nominal, self._scale = nominal, scale
        self._extent = _extent(rows if extent is None else extent)
        self.columns = _columns(self._extent, nominal)
        self.order = np.concatenate(self.columns[:2])
        self._space = self._new_cells(len(rows) + room)
        self._ranks: list[tuple[np.ndarray, np.ndarray]] = []
        self._moments = np.zeros((4, len(self.columns.numeric)))
        self._take_in(rows, 0)
        if scale == "rank":
            self._ranks = [_rank_in_place(column) for column in self.cells.numbers.T]

    @property
    def constant(self) -> np.ndarray:
        """Whether each column has at most one value."""
        return ~(self._extent[0] < self._extent[1])

    def grown(self, rows: np.ndarray, nominal: np.ndarray) -> "Layout":
        """The layout of `rows`, which begin with this one's. Mostly it reads only the new ones."""
        if self._scale in ("robust", "rank"):
            return Layout(rows, nominal, self._scale)
        start, twin = len(self.cells.gapped), copy.copy(self)
        twin._extent, twin._moments = _extent(rows[start:], self._extent), self._moments.copy()
        same = self._nominal.tobytes() == nominal.tobytes() and (
            twin._extent.tobytes() == self._extent.tobytes()
            or all(map(np.array_equal, _columns(twin._extent, nominal), self.columns))
        )
        if not same or len(rows) > len(self._space.gapped):
            return Layout(rows, nominal, self._scale, room=len(rows) // 4 + 16)
        twin._take_in(rows, start)
        return twin

    def split(self, queries: np.ndarray) -> Cells:
        cells = self._new_cells(len(queries))
        _split(frozen(queries), self.columns, self._reach, cells)
        for column, (values, shares) in zip(cells.numbers.T, self._ranks, strict=False):
            column[:] = np.where(np.isnan(column), np.nan, np.interp(column, values, shares))
        return cells

    def count_classes(self, labels: np.ndarray, start: int, counts: np.ndarray) -> None:
        """Add the rows from `start` on to `counts`, codes x classes, unless labelled below 0."""
        _count_classes(self.cells.codes[start:], labels[start:].astype(np.int64), counts)

    def _new_cells(self, count: int) -> Cells:
        codes = np.empty((count, len(self.columns.nominal)), np.uint32)
        return Cells(codes, np.empty((count, len(self.columns.numeric))), np.empty(count, bool))

    def _take_in(self, rows: np.ndarray, start: int) -> None:
        """Split the rows from `start` on, and bring the factors up to date."""
        self.cells, units = self._space.take(slice(len(rows))), self.columns.units
        new = self.cells.take(slice(start, None))
        _split(frozen(rows[start:]), self.columns, np.ones(len(units)), new)
        low, high = self._extent.take(self.columns.numeric, axis=1) * units
        spreads = ranges = high - low
        if self._scale == "standard":
            _add_moments(new.numbers, self._moments)
            spreads = 4 * np.sqrt(self._moments[3] / self._moments[0])
        elif self._scale == "robust" and len(units):
            low, high = np.nanquantile(self.cells.numbers, [0.25, 0.75], axis=0)
            spreads = np.where(high - low > ranges / _FARTHEST, 3 * (high - low), ranges)
        elif self._scale == "rank":
            spreads = np.ones(len(units))
        self.factors = np.divide(1, spreads, out=np.zeros(len(units)), where=ranges > 0)
        self._reach = _FARTHEST / np.maximum(self.factors, 1)


def _extent(rows: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
    """Each column's low and high. With only gaps, they are infinity and its negative."""
    none = np.array([[np.inf], [-np.inf]])
    extent = none.repeat(rows.shape[1], axis=1) if start is None else start.copy()
    _stretch(frozen(rows), extent[0], extent[1])
    return extent


def _columns(extent: np.ndarray, nominal: np.ndarray) -> Columns:
    low, high = extent
    filled = low <= high
    nominal, numeric = (filled & nominal).nonzero()[0], (filled & ~nominal).nonzero()[0]
    firsts = np.zeros(len(nominal) + 1, np.int64)
    firsts[1:] = (high[nominal] + 3).cumsum()
    exponents = np.frexp(np.maximum(-low, high)[numeric])[1]
    return Columns(nominal, numeric, firsts, np.ldexp(1.0, np.minimum(-exponents, 1000)))


def _rank_in_place(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Replace each value by the share of values below it. Return the distinct ones of each."""
    known = ~np.isnan(column)
    values, places, counts = np.unique(column[known], return_inverse=True, return_counts=True)
    shares = (counts.cumsum() - counts / 2) / len(places)
    column[known] = shares[places]
    return values, shares


@kernel
def _stretch(rows: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> None:
    for row in range(len(rows)):
        for column in range(len(lows)):
            value = rows[row, column]
            lows[column] = value if value < lows[column] else lows[column]
            highs[column] = value if value > highs[column] else highs[column]


@kernel
def _split(rows: np.ndarray, columns: Columns, reach: np.ndarray, out: Cells) -> None:
    """Fill `out`, with no number beyond its column's `reach`."""
    for row in range(len(rows)):
        gapped = False
        for at in range(len(columns.nominal)):
            code, first = rows[row, np.uint64(columns.nominal[at])], columns.firsts[at]
            known = (code >= 0) & (code < columns.firsts[at + 1] - first - 2)
            out.codes[row, at] = first + int(code + 2 if known else 1.0 * (code == code))
            gapped |= code != code
        for at in range(len(columns.numeric)):
            value = rows[row, np.uint64(columns.numeric[at])] * columns.units[at]
            value = reach[at] if value > reach[at] else value
            out.numbers[row, at] = -reach[at] if value < -reach[at] else value
            gapped |= value != value
        out.gapped[row] = gapped


@kernel
def _add_moments(numbers: np.ndarray, moments: np.ndarray) -> None:
    """Welford's update of each column's count, first value, mean from that, and sum of squares."""
    counts, origins, means, squares = moments[0], moments[1], moments[2], moments[3]
    for row in range(len(numbers)):
        for column in range(len(counts)):
            value = numbers[row, column]
            if value == value:
                origins[column] = origins[column] if counts[column] else value
                counts[column] += 1
                change = value - origins[column] - means[column]
                means[column] += change / counts[column]
                squares[column] += change * (value - origins[column] - means[column])


@kernel
def _count_classes(codes: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(codes)):
        for column in range(codes.shape[1] * (labels[row] >= 0)):
            counts[codes[row, column], labels[row]] += 1
