"""Inverted lists as an engine."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from setaccio.compute.arrays import aligned_zeros
from setaccio.compute.closure import Closure
from setaccio.compute.nonzeros import as_csr
from setaccio.compute.threads import paced, run, spans
from setaccio.search.direct import pair_cost
from setaccio.search.engine import Cost, Job, even_batches, narrow
from setaccio.search.kept import Kept
from setaccio.search.lists.postings import FREQUENT, STRIPE, Chunk, invert
from setaccio.search.lists.scan import TILE, Layout, Queries, Reached, Scratch, search
from setaccio.search.lists.terms import form
from setaccio.search.lists.vocabulary import Vocabulary
from setaccio.search.metric import Metric, Rows
from setaccio.search.shortlist import shortlist
from setaccio.search.survey import Survey, section, values_per_row

_CHUNK_VALUES = 1 << 16
_CACHED_GAINS = 1 << 19
_GROUP = 32


class Lists:
    @staticmethod
    def cost(job: Job) -> Cost | None:
        (count, width), metric = job.rows.shape, job.metric
        if (metric.name == "minkowski" and metric.p == math.inf) or count >= 1 << 31:
            return None
        dense, filled = isinstance(job.rows, np.ndarray), job.survey.filled
        if dense and 8 * filled > width * max(job.rows.dtype.itemsize / 2, 1):
            return None  # the lists would outweigh the rows
        shares, both = job.survey.shares
        reading = 0.4 * count * np.where(shares > FREQUENT, 2 * FREQUENT * shares, both).sum()
        bounding = min(0.15 * count, 20 * reading)
        slower = 1 if metric.name != "minkowski" or metric.p in (1, 2) else 10
        per_row = 30 + 10 * filled + 0.7 * width * dense
        keeping = (job.k + 2) * (100 + 2 * pair_cost(job.rows, metric))
        return Cost(3e5 + count * per_row, 500 + per_row + slower * reading + bounding + keeping)

    @np.errstate(all="ignore")
    def __init__(self, rows: Rows, members: np.ndarray, metric: Metric, threads: int) -> None:
        self._rows, self._form = rows, form(metric, Survey(rows, metric))
        whole = len(members) == rows.shape[0]
        places = np.empty(len(members), np.uint32)

        @np.errstate(all="ignore")
        def encode(span: slice) -> tuple[Chunk, np.ndarray, np.ndarray]:
            part = section(rows, span) if whole else rows[members[span]]
            part = self._form.shifted(as_csr(part))
            terms, starts = self._form(part), part.indptr.astype(np.int64)
            chunk = Chunk(starts, part.indices, _single(terms.values), places[span])
            return chunk, _single(terms.traits), terms.sizes

        steps = spans(len(members), _CHUNK_VALUES // values_per_row(rows))
        parts, traits, sizes = zip(*run(encode, steps, threads), strict=True)
        self._vocabulary = terms = Vocabulary(rows.shape[1], [c.terms for c in parts], threads)
        chunks = run(lambda chunk: chunk._replace(terms=terms(chunk.terms)), parts, threads)
        del parts

        size = np.concatenate(sizes)
        order = np.argsort(size, kind="stable" if self._form.similarity else None)
        places[order] = np.arange(len(order))
        self._postings = invert(
            chunks, terms.terms, _bytes(rows) * 19 // 20 - 24 * len(order), threads
        )
        by_place = aligned_zeros((len(traits[0]), len(self._postings.dense) * STRIPE), np.float32)
        by_place[:, : len(order)] = np.concatenate(traits, axis=1)[:, order]
        kind = self._form.ordered, self._form.similarity, self._form.ratio
        self._layout = Layout(
            narrow(members[order]), by_place, int(np.count_nonzero(size == 0)), *kind
        )
        self._idle: deque[Scratch] = deque()

    def batches(self, queries: Rows, k: int, threads: int) -> list[np.ndarray]:
        return even_batches(queries.shape[0], 16 * values_per_row(queries), k, threads, 2048)

    @np.errstate(all="ignore")
    def scan(self, queries: Rows, measure: Closure, kept: Kept) -> None:
        part = self._form.shifted(as_csr(queries))
        terms, starts = self._form(part), part.indptr.astype(np.int64)
        errors = np.minimum((np.diff(starts) + 16) * 2.0**-22 + self._form.error, 1)
        batch = Queries(
            starts=starts,
            middles=np.empty(len(errors), np.int64),
            terms=self._vocabulary(part.indices).copy(),
            values=_single(terms.values),
            weights=_single(terms.weights),
            factors=_single(terms.factors),
            bases=_single(terms.bases),
            errors=_single(errors),
            empty=terms.sizes == 0,
        )
        listed = shortlist(kept, measure, self._rows, self._form.gauge, 1.0001)
        places = self._layout.traits.shape[1]
        group = min(_CACHED_GAINS // places, _GROUP, len(errors)) * bool(self._postings.dense.size)
        with self._scratch(group) as scratch:
            for span in paced(len(errors)):
                search(self._form.rule, self._postings, self._layout, batch, span, scratch, listed)

    @contextmanager
    def _scratch(self, group: int) -> Iterator[Scratch]:
        """Scratch for lone queries is kept between calls: zeroing it could cost more than they."""
        idle, places = self._idle if group <= 1 else deque(), self._layout.traits.shape[1]
        try:
            scratch = idle.pop()
        except IndexError:
            room = places // 8 + 4 * TILE
            numbers, values = np.empty((2, room), np.int32), np.empty((2, room), np.float32)
            reached = Reached(numbers[0], numbers[1], values[0], values[1:])
            scratch = Scratch(aligned_zeros((max(group, 1), places), np.float32), reached)
        yield scratch
        idle.append(scratch)  # not after an exception, which may have left gains in it


def _single(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32)


def _bytes(rows: Any) -> int:
    """The memory that an index of `rows` may take."""
    if isinstance(rows, np.ndarray):
        return max(rows.nbytes // 2, rows.size)
    return int(rows.data.nbytes + rows.indices.nbytes + rows.indptr.nbytes)
