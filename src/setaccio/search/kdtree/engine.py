"""The tree as an engine."""

import math

import numpy as np

from setaccio.compute.closure import Closure
from setaccio.compute.threads import paced, run, spans
from setaccio.search.direct import pair_cost
from setaccio.search.embedding import Embedding
from setaccio.search.engine import Cost, Job, even_batches
from setaccio.search.kdtree.build import FAN, LEAF, build, crop, locate
from setaccio.search.kdtree.descent import Path, norm, search
from setaccio.search.kept import Kept
from setaccio.search.metric import Metric, Rows
from setaccio.search.pairs import like
from setaccio.search.shortlist import Gauge, shortlist

_WIDEST = 64
_SURVEYED = 8192  # rows
_CHUNK = 4096
_CACHED_BYTES = 1 << 20
_THREADED = 1 << 15  # points to embed, for each thread that pays


class KdTree:
    @staticmethod
    def cost(job: Job) -> Cost | None:
        count, width = job.rows.shape
        if job.metric.name not in ("minkowski", "cosine") or width > _WIDEST or count >= 1 << 31:
            return None
        p = job.metric.p if job.metric.name == "minkowski" else 2
        dimension: float = width
        if width > 4 and count > _SURVEYED:  # many clusters look like few dimensions from afar
            dimension = min(
                max(job.survey.geometry.dimension, job.survey.geometry.directions), width
            )
        wanted = math.exp((0.7 + 0.2 / max(p, 0.3)) * dimension) * math.sqrt((job.k + 1) / 9)
        leaves = 1 / (1 / wanted + LEAF / count)
        reading = leaves * (6 + 1.5 * width) * (1 if p in (1, 2, math.inf) else 2.5)
        keeping = (job.k + 1) * (30 + 2 * pair_cost(job.rows, job.metric))
        fixed = 1e5 if isinstance(job.rows, np.ndarray) else 3e5
        return Cost(fixed + count * (28 + 2 * width), 100 + reading + keeping)

    def __init__(self, rows: Rows, members: np.ndarray, metric: Metric, threads: int) -> None:
        self._rows, self._width = rows, rows.shape[1]
        self._embedding = Embedding(rows, members, metric)
        self._tree, self._splits = build(self._points(rows, members, threads), members, threads)
        unit, cosine = self._embedding.reach
        self._norm, power, error = norm(2.0 if cosine else float(metric.p), self._width)
        self._gauge = Gauge(unit, power, 1 + error, 1e-320)
        if cosine:
            self._gauge = Gauge(2 * unit * unit, 1.0, 1 + 2 * error, 1e-20)
        self._widening = (1.03 + 2 * error) ** power

    def _points(self, rows: Rows, which: np.ndarray, threads: int = 1) -> np.ndarray:
        points = np.empty((len(which), self._width), np.float32)

        def embed(span: slice) -> None:
            crop(self._embedding(rows, which[span]).values, points[span])

        run(embed, spans(len(which), _CHUNK), min(threads, 1 + len(which) // _THREADED))
        return points

    def batches(self, queries: Rows, k: int, threads: int) -> list[np.ndarray]:
        """In the order of their leaves, if the tree outgrows the cache and they share leaves."""
        batches = even_batches(queries.shape[0], self._width, k, threads, _CHUNK)
        if self._tree.codes.nbytes < _CACHED_BYTES or 16 * queries.shape[0] < len(self._tree.codes):
            return batches
        steps = (len(self._tree.codes) - 1).bit_length()

        def place(batch: np.ndarray) -> np.ndarray:
            part = like(self._rows, queries[batch[0] : batch[-1] + 1])
            leaves = np.zeros(len(batch), np.int64)
            locate(self._splits, self._points(part, batch - batch[0]), 1 << steps >> 1, leaves)
            return (leaves >> max(steps - 16, 0)).astype(np.uint16)

        places = run(place, batches, min(threads, 1 + queries.shape[0] // _THREADED))
        order = np.argsort(np.concatenate(places), kind="stable")
        return [order[batch[0] : batch[-1] + 1] for batch in batches]

    def scan(self, queries: Rows, measure: Closure, kept: Kept) -> None:
        points = self._points(queries, np.arange(queries.shape[0]))
        levels = len(self._tree.firsts)
        path = Path(np.empty(levels, np.int64), np.empty((levels, FAN), np.float32))
        listed = shortlist(kept, measure, self._rows, self._gauge, self._widening)
        for span in paced(len(points)):
            search(self._tree, self._norm, points, span, path, listed)
