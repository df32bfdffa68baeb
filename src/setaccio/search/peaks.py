"""Chebyshev's distance between sparse rows, from the largest values of each.

A maximum is no sum, so `lists` cannot serve. But it is nearly always reached at the row's largest
weighted value, its *peak*, or at one of the query's few largest.

Proof. The gaps in the query's leading columns are read exactly from those columns, and the peak is
itself a gap if the query lacks its column. The largest of these is a lower bound. Any other gap is
at most the larger of the peak and the query's next value, or their sum if signs can differ. Where
the bound is no less than that, it is the distance bit for bit, and the row is not measured. This
matters because most rows tie.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from setaccio.compute.closure import Closure
from setaccio.compute.jit import inline, kernel
from setaccio.compute.threads import paced, run, spans
from setaccio.search.direct import pair_cost
from setaccio.search.engine import Cost, Job, even_batches, narrow
from setaccio.search.kept import Kept, offer
from setaccio.search.lists.vocabulary import Vocabulary
from setaccio.search.metric import Metric, Rows
from setaccio.search.sparse_pairs import Csr
from setaccio.search.survey import values_per_row

_LEADING = 6
_PART_VALUES = 1 << 19


class _Ranked(NamedTuple):
    """Rows with their values in order of weighted size, as far as the first few."""

    starts: np.ndarray
    terms: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    sizes: np.ndarray


class _Part(NamedTuple):
    rows: np.ndarray
    columns: Csr  # for each term, places in `rows` and their values
    peaks: np.ndarray
    peak_slots: np.ndarray  # the low 16 bits of each peak's term
    signed: bool


@kernel
def _rank(rows: _Ranked, leading: int) -> None:
    """Move each row's `leading` largest values to its front, in order."""
    for row in range(rows.starts.size - 1):
        end = rows.starts[row + 1]
        for front in range(rows.starts[row], min(rows.starts[row] + leading, end)):
            best = front
            for at in range(front + 1, end):
                best = at if rows.sizes[at] > rows.sizes[best] else best
            rows.terms[front], rows.terms[best] = rows.terms[best], rows.terms[front]
            for line in (rows.values, rows.weights, rows.sizes):
                line[front], line[best] = line[best], line[front]


@inline
def _widen(columns: Csr, queries: _Ranked, at: int, line: np.ndarray, gaps: np.ndarray) -> None:
    """Raise each row's gap to its gap in the column of the queries' value `at`."""
    term, value, weight = queries.terms[at], queries.values[at], queries.weights[at]
    for place in range(line.size):
        line[place] = 0
    for entry in range(columns.starts[term], columns.starts[term + 1]):
        line[columns.columns[entry]] = columns.values[entry]
    for place in range(line.size):
        gap = abs((value - line[place]) * weight)
        gaps[place] = gap if gap > gaps[place] else gaps[place]


@kernel
def _scan(
    part: _Part,
    queries: _Ranked,
    signed: bool,
    span: slice,
    filled: np.ndarray,
    lines: np.ndarray,
    measure: Closure,
    kept: Kept,
) -> None:
    """`filled` starts and ends as 2¹⁶ zeros. `lines` is scratch of shape (2, rows)."""
    for query in range(span.start, span.stop):
        start, end, gaps = queries.starts[query], queries.starts[query + 1], lines[1]
        for at in range(start, end):
            filled[queries.terms[at] & 0xFFFF] = 1
        for place in range(gaps.size):
            gaps[place] = 0.0 if filled[part.peak_slots[place]] else part.peaks[place]
        for at in range(start, end):
            filled[queries.terms[at] & 0xFFFF] = 0
        for at in range(start, min(start + _LEADING, end)):
            _widen(part.columns, queries, at, lines[0], gaps)
        more = start + _LEADING < end
        following = queries.sizes[start + _LEADING] if more else 0.0
        for place in range(gaps.size):
            distance, peak, row = gaps[place], part.peaks[place], part.rows[place]
            if distance <= kept.limits[query]:
                both = (peak + following) * (1 + 1e-15) + 1e-323 if signed and more else 0.0
                if distance < max(peak, following, both):
                    distance = measure.distance(query, row)
                offer(kept, query, row, distance)


class Peaks:
    @staticmethod
    def cost(job: Job) -> Cost | None:
        if isinstance(job.rows, np.ndarray) or job.metric.name != "minkowski":
            return None
        if job.metric.p != math.inf:
            return None
        count, filled = job.rows.shape[0], values_per_row(job.rows)
        measured = 20 * (job.k + 1) + count * job.survey.shares[1].sum() / filled / 4
        query = 20 * filled + 3 * count + min(measured, count) * pair_cost(job.rows, job.metric)
        return Cost(4e5 + 20 * count * filled, query)

    def __init__(self, rows: Any, members: np.ndarray, metric: Metric, threads: int) -> None:
        self._weights = metric.scaling(rows.shape[1])[0]
        columns = np.array_split(rows.indices, 1 + rows.nnz // _PART_VALUES)
        self._vocabulary = Vocabulary(rows.shape[1], columns, threads)

        def index(span: slice) -> _Part:
            ranked = self._ranked(rows[members[span]], 1)
            filled, firsts = np.diff(ranked.starts) > 0, ranked.starts[:-1]
            peaks, slots = np.zeros(len(firsts)), np.zeros(len(firsts), np.uint16)
            peaks[filled], slots[filled] = (
                ranked.sizes[firsts[filled]],
                ranked.terms[firsts[filled]],
            )
            arrays = (
                ranked.values.astype(np.result_type(rows.dtype, np.float32)),
                ranked.terms,
                narrow(ranked.starts),
            )
            by_term = sparse.csr_array(arrays, (len(firsts), self._vocabulary.terms)).tocsc()
            places = by_term.indices.astype(np.uint16 if len(firsts) <= 1 << 16 else np.uint32)
            columns = Csr(by_term.indptr, places, by_term.data)
            return _Part(members[span], columns, peaks, slots, _signed(ranked))

        size = min(max(_PART_VALUES, 8 * self._vocabulary.terms), 1 << 23) // values_per_row(rows)
        self._parts = run(index, spans(len(members), size), threads)

    @np.errstate(over="ignore")
    def _ranked(self, rows: Any, leading: int) -> _Ranked:
        values, terms = rows.data.astype(np.float64), self._vocabulary(rows.indices).copy()
        weights = self._weights[rows.indices] if self._weights.size else np.ones(len(values))
        ranked = _Ranked(
            rows.indptr.astype(np.int64), terms, values, weights, abs(values * weights)
        )
        _rank(ranked, leading)
        return ranked

    def batches(self, queries: Rows, k: int, threads: int) -> list[np.ndarray]:
        return even_batches(queries.shape[0], 4 * values_per_row(queries), k, threads, 1024)

    def scan(self, queries: Rows, measure: Closure, kept: Kept) -> None:
        ranked, filled = self._ranked(queries, _LEADING + 1), np.zeros(1 << 16, np.uint8)
        for part in self._parts:
            lines, signed = np.empty((2, len(part.rows))), part.signed or _signed(ranked)
            for span in paced(queries.shape[0]):
                _scan(part, ranked, signed, span, filled, lines, measure, kept)


def _signed(rows: _Ranked) -> bool:
    return bool(rows.values.min(initial=0) < 0)
