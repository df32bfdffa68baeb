"""Each metric as sizes less gains.

The bound of a pair is made from ``base + factors · traits``, where the row has the traits and the
query the rest. Most metrics have one trait, the row's size, and the query's size for a base.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from setaccio.compute import vector as v
from setaccio.compute.jit import methods
from setaccio.compute.nonzeros import as_csr
from setaccio.compute.power import ROUGHNESS, rough_power
from setaccio.search.engine import narrow
from setaccio.search.metric import Metric
from setaccio.search.shortlist import Gauge
from setaccio.search.survey import Survey


@methods
class _Product(NamedTuple):
    p: float = 2.0

    def plus_gain(self, total: Any, q: float, weight: float, x: Any) -> Any:
        return v.multiply_add(x, weight, total)


@methods
class _Overlap(NamedTuple):
    p: float = 1.0

    def plus_gain(self, total: Any, q: float, weight: float, x: Any) -> Any:
        return total + (v.absolute(x) - v.absolute(x - q) + weight)


@methods
class _Power(NamedTuple):
    p: float

    def plus_gain(self, total: Any, q: float, weight: float, x: Any) -> Any:
        alone, apart = rough_power(v.absolute(x), self.p), rough_power(v.absolute(x - q), self.p)
        return total + (alone - apart + weight)


@methods
class _Match(NamedTuple):
    p: float = 0.0

    def plus_gain(self, total: Any, q: float, weight: float, x: Any) -> Any:
        once = v.where(x != 0, x * 0 + weight, 0.0)
        return total + once + v.where(x == q, once, 0.0)


class Terms(NamedTuple):
    """Rows or queries in the form of their metric."""

    values: np.ndarray  # for each stored value
    weights: np.ndarray  # for each: what a query's term brings to the gain, beside its value
    traits: np.ndarray  # (traits, rows)
    factors: np.ndarray  # (traits, rows)
    bases: np.ndarray  # (rows,)
    sizes: np.ndarray  # (rows,): rows that share nothing with a query grow no nearer in this order


def _each_row(fold: np.ufunc, values: np.ndarray, rows: Any) -> np.ndarray:
    """Fold the `values` of each row; 0 for a row without any."""
    out, filled = np.zeros(rows.shape[0]), rows.indptr[1:] > rows.indptr[:-1]
    out[filled] = fold.reduceat(values, rows.indptr[:-1][filled])
    return out


def _additive(values: np.ndarray, weights: np.ndarray, sizes: np.ndarray) -> Terms:
    return Terms(values, weights, sizes[None], np.ones((1, len(sizes))), sizes, sizes)


def _far_from_zero(sample: Any) -> tuple[np.ndarray, np.ndarray]:
    """The columns whose values mostly lie much nearer each other than 0, and their medians."""
    columns, counts = np.unique(sample.indices, return_counts=True)
    columns = columns[4 * counts > 3 * sample.shape[0]]
    values = np.zeros((sample.shape[0], len(columns)))
    chosen = np.isin(sample.indices, columns)
    cells = sample.tocoo().row[chosen], np.searchsorted(columns, sample.indices[chosen])
    values[cells] = sample.data[chosen]
    low, median, high = np.sort(values, axis=0)[np.arange(1, 4) * len(values) // 4]
    far = (np.abs(median) > 4 * (high - low)) & (np.abs(median) < 1e290)  # so none overflows
    return columns[far], median[far]


class Form:
    """Makes `Terms` of CSR rows."""

    rule: Any = _Product()
    gauge = Gauge(1.0, 1.0, 1.0, 0.0)
    error = 0.0  # beyond that of float32 sums
    ordered = True  # `Terms.sizes` keeps its promise
    similarity = False  # `sizes` is 0 for an empty row, and rows with no common column are 1 apart
    ratio = False  # the distance is 2 d / (d + sizes), where d is sizes less gains

    def __init__(self, metric: Metric, survey: Survey) -> None:
        self._weights = None if metric.weights is None else np.asarray(metric.weights, np.float64)

    def shifted(self, rows: Any) -> Any:
        """`rows` with the same distances, ready to be made `Terms`."""
        return rows

    def _weighted(self, values: np.ndarray, rows: Any) -> np.ndarray:
        values = values.astype(np.float64)
        if self._weights is not None:
            values *= self._weights[rows.indices]
        return values

    def __call__(self, rows: Any) -> Terms:
        raise NotImplementedError


class _Minkowski(Form):
    def __init__(self, metric: Metric, survey: Survey) -> None:
        super().__init__(metric, survey)
        self._p = p = float(metric.p)
        self.rule = _Overlap() if p == 1 else _Product() if p == 2 else _Power(p)
        self.error = 4 * 2 ** (-22 * min(p, 1)) + (p not in (1, 2)) * 4 * ROUGHNESS * (1 + p)
        sample = as_csr(survey.sample)
        self._columns, self._medians = _far_from_zero(sample)
        sample = self.shifted(sample)
        peaks = _each_row(np.maximum, np.abs(self._weighted(sample.data, sample)), sample)
        typical = np.median(peaks[peaks > 0]) if peaks.any() else 1.0
        unit = 2.0 ** -math.frexp(min(max(typical, 1e-300), 1e300))[1]
        self.gauge = Gauge(unit, p, math.exp(min(2.0**-20 * (1 + p), 700)), 1e-320)
        self._clamp = 2.0 ** (80 / max(p, 1) - 1)
        self._underflow = 3 * 2.0 ** (-125 * p)  # what it can take from one gain

    def shifted(self, rows: Any) -> Any:
        """A column such as a date would make sizes, and their rounding, dwarf the distances."""
        if not len(self._columns):
            return rows
        count, starts = rows.shape[0], np.arange(rows.shape[0] + 1) * len(self._columns)
        arrays = np.tile(self._medians, count), np.tile(self._columns, count), narrow(starts)
        return rows - sparse.csr_array(arrays, rows.shape)

    def __call__(self, rows: Any) -> Terms:
        values = self._weighted(rows.data, rows)
        values *= self.gauge.unit
        np.clip(values, -self._clamp, self._clamp, out=values)
        powers = np.abs(values) ** self._p
        weights = 2 * values if self._p == 2 else powers
        terms = _additive(values, weights, _each_row(np.add, powers, rows))
        return terms._replace(bases=terms.sizes - self._underflow * np.diff(rows.indptr))


class _Hamming(Form):
    rule = _Match()

    def __init__(self, metric: Metric, survey: Survey) -> None:
        super().__init__(metric, survey)
        total = survey.sample.shape[1] if self._weights is None else self._weights.sum()
        self._unit = 1 / max(total, 1e-300)
        self.gauge = Gauge(total * self._unit, 1.0, 1.0, 1e-320)

    def __call__(self, rows: Any) -> Terms:
        """Equal values stay equal, and none becomes 0."""
        data = rows.data.astype(np.float64)
        weights = self._weighted(data != 0, rows) * self._unit
        values = np.sign(data) * np.clip(np.abs(data), 1e-30, 1e30)
        return _additive(values, weights, _each_row(np.add, weights, rows))


class _Jaccard(Form):
    similarity = ratio = True

    def __init__(self, metric: Metric, survey: Survey) -> None:
        super().__init__(metric, survey)
        self._unit = 1.0 if self._weights is None else 1 / max(self._weights.max(), 1e-300)

    def __call__(self, rows: Any) -> Terms:
        filled = rows.data != 0
        weights = self._weighted(filled, rows)
        sizes = _each_row(np.add, weights, rows)
        terms = _additive(filled, 2 * self._unit * weights, self._unit * sizes)
        return terms._replace(sizes=np.sign(sizes))


class _Cosine(Form):
    """1 less the product of unit rows. From an empty query, the distance is the row's trait."""

    similarity = True

    def __call__(self, rows: Any) -> Terms:
        values, lengths = self._weighted(rows.data, rows), np.diff(rows.indptr)
        squares = _each_row(np.add, values * values, rows)
        if not ((squares[lengths > 0] > 1e-200) & (squares[lengths > 0] < 1e200)).all():
            peaks = _each_row(np.maximum, np.abs(values), rows)
            values /= np.repeat(np.where(peaks > 0, peaks, 1), lengths)
            squares = _each_row(np.add, values * values, rows)
        filled = (squares != 0).astype(np.float64)
        values *= np.repeat(filled / np.sqrt(squares + (1 - filled)), lengths)
        return Terms(values, values, filled[None], 1 - filled[None], filled, filled)


class _CentredCosine(Form):
    """With an offset, a row counts as x + c, where x is sparse and c is the same for all.

    The product of two, over their lengths, is the sparse one plus two terms that each have one
    factor from the row and one from the query. A third allows for rounding, which grows as x and c
    cancel; where they cancel altogether, the bound is 0.
    """

    ordered = False

    def __init__(self, metric: Metric, survey: Survey) -> None:
        super().__init__(metric, survey)
        centre = -np.asarray(metric.offset, np.float64)
        centre *= 1 if self._weights is None else self._weights
        self._unit = 1 / max(np.abs(centre).max(), 1e-300)
        self._centre = centre * self._unit
        self._square = self._centre @ self._centre

    def __call__(self, rows: Any) -> Terms:
        values = self._weighted(rows.data, rows) * self._unit
        own = _each_row(np.add, values * values, rows)
        mixed = _each_row(np.add, values * self._centre[rows.indices], rows)
        square = own + 2 * mixed + self._square
        growth = (np.sqrt(own) + math.sqrt(self._square)) / np.sqrt(square)
        trusted = (growth < 1e3) & (square > 1e-200)
        inverse = np.where(trusted, square**-0.5, 0)
        values = np.nan_to_num(values * np.repeat(inverse, np.diff(rows.indptr)))
        growth, mixed = np.where(trusted, growth, 1e15), np.where(trusted, mixed, 0)
        length = max(math.sqrt(self._square), 1e-300)
        traits = [mixed * inverse / length, inverse * length, growth]
        rounding = (np.diff(rows.indptr) + 16) * 2.0**-21
        factors = [traits[1], traits[0] + traits[1], growth * rounding]
        ones = np.ones(len(own))
        return Terms(values, values, np.array(traits), -np.array(factors), ones, ones)


def form(metric: Metric, survey: Survey) -> Form:
    """The form of `metric`, scaled to suit the rows of `survey`. Chebyshev's has none."""
    if metric.name == "cosine" and metric.offset is not None and np.any(metric.offset):
        return _CentredCosine(metric, survey)
    forms = {"minkowski": _Minkowski, "hamming": _Hamming, "jaccard": _Jaccard, "cosine": _Cosine}
    return forms[metric.name](metric, survey)
