"""What the mixed distances learn from the stored rows: spreads, ranks and categories."""

import numpy as np

from setaccio.search.mixed.scan import Cells

_FARTHEST = 1e140  # spreads from the stored values, so that a sum of squares stays finite


class Layout:
    """Splits rows like `rows` into `Cells`. Columns with only gaps are left out.

    `scale` makes a numeric column's spread, which counts as much as a change of category: the
    range ("minmax"), 4 standard deviations ("standard"), 3 interquartile ranges ("robust"), or
    all the rows, when a value is replaced by the share of them below it ("rank").
    """

    def __init__(self, rows: np.ndarray, nominal: np.ndarray, scale: str) -> None:
        low, high = np.fmin.reduce(rows), np.fmax.reduce(rows)
        self.constant = ~(low < high)
        self.nominal = np.flatnonzero(nominal & (low == low))
        self.numeric = np.flatnonzero(~nominal & (low == low))
        self.order = np.concatenate([self.nominal, self.numeric])
        # A column's codes: one for a gap, one for a category never seen, then its categories.
        self.firsts = np.concatenate([[0], np.cumsum(high[self.nominal] + 3)]).astype(np.int64)
        low, high = low[self.numeric], high[self.numeric]
        # A power of two scales exactly, and leaves no difference to overflow.
        self._units = np.ldexp(1.0, np.minimum(-np.frexp(np.maximum(-low, high))[1], 1000))
        numbers, ranges = (
            rows[:, self.numeric] * self._units,
            high * self._units - low * self._units,
        )
        self._ranks = [_ranks(column) for column in numbers.T] if scale == "rank" else []
        spreads = _spreads(numbers, ranges, scale)
        self.factors = np.divide(1, spreads, out=np.zeros(len(spreads)), where=ranges > 0)
        self._reach = _FARTHEST / np.maximum(self.factors, 1)

    def split(self, rows: np.ndarray) -> Cells:
        codes, sizes = rows.take(self.nominal, axis=1), np.diff(self.firsts)
        gaps = np.isnan(codes)
        codes[(codes < 0) | (codes > sizes - 3)] = -1
        codes[gaps] = -2
        with np.errstate(over="ignore"):
            numbers = rows.take(self.numeric, axis=1) * self._units
        np.clip(numbers, -self._reach, self._reach, out=numbers)
        for column, (values, shares) in zip(numbers.T, self._ranks, strict=False):
            column[:] = np.where(np.isnan(column), np.nan, np.interp(column, values, shares))
        gapped = gaps.any(axis=1) | np.isnan(numbers).any(axis=1)
        return Cells((codes + (self.firsts[:-1] + 2)).astype(np.uint32), numbers, gapped)

    def profiles(self, codes: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """P(class | category) for each code; 0 for one that no labelled row has."""
        known, n_classes = labels >= 0, max(1, int(labels.max()) + 1)
        pairs = codes[known].astype(np.int64) * n_classes + labels[known, None]
        counts = np.bincount(pairs.ravel(), minlength=self.firsts[-1] * n_classes).reshape(
            -1, n_classes
        )
        return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


def _ranks(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    return values, (counts.cumsum() - counts / 2) / counts.sum()


def _spreads(numbers: np.ndarray, ranges: np.ndarray, scale: str) -> np.ndarray:
    if scale == "rank" or not len(ranges):
        return np.ones(len(ranges))
    if scale == "standard":
        return 4 * np.nanstd(numbers - np.fmin.reduce(numbers), axis=0)
    if scale == "robust":
        low, high = np.nanquantile(numbers, [0.25, 0.75], axis=0)
        return np.where(high - low > ranges / _FARTHEST, 3 * (high - low), ranges)
    return ranges
