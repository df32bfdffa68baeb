"""The tree as an engine."""

import numpy as np

from setaccio.compute.closure import Closure
from setaccio.compute.threads import paced, run, spans
from setaccio.search.embedding import Embedding
from setaccio.search.engine import Cost, Job, even_batches, narrow
from setaccio.search.kdtree.build import FAN, LEAF, build, locate
from setaccio.search.kdtree.descent import Path, norm, search
from setaccio.search.kept import Kept
from setaccio.search.metric import Metric, Rows
from setaccio.search.pairs import like
from setaccio.search.shortlist import Gauge, shortlist

_WIDEST = 64
_CHUNK = 4096


class KdTree:
    @staticmethod
    def cost(job: Job) -> Cost | None:
        count, width = job.rows.shape
        if job.metric.name not in ("minkowski", "cosine") or width > _WIDEST or count >= 1 << 31:
            return None
        return Cost(1e5 + count * 60, 1000 * 1.3**width)

    def __init__(self, rows: Rows, members: np.ndarray, metric: Metric, threads: int) -> None:
        self._rows, self._width = rows, rows.shape[1]
        self._embedding = Embedding(rows, members, metric)
        points = np.empty((len(members), self._width), np.float32)

        def embed(span: slice) -> None:
            points[span] = self._points(rows, members[span])

        run(embed, spans(len(members), _CHUNK), threads)
        self._tree, self._splits, order = build(points, threads)
        self._members = narrow(members[order])

        unit, cosine = self._embedding.reach
        self._norm, power, error = norm(2.0 if cosine else float(metric.p), self._width)
        self._gauge = Gauge(unit, power, 1 + error, 1e-320)
        if cosine:
            self._gauge = Gauge(2 * unit * unit, 1.0, 1 + 2 * error, 1e-20)
        self._widening = (1.03 + 2 * error) ** power

    def _points(self, rows: Rows, which: np.ndarray) -> np.ndarray:
        return self._embedding(rows, which).values[:, : self._width]

    def batches(self, queries: Rows, k: int, threads: int) -> list[np.ndarray]:
        batches = even_batches(queries.shape[0], self._width, k, threads, 2048)
        if queries.shape[0] < 64:
            return batches
        leaves = np.zeros(queries.shape[0], np.int64)
        steps = (len(self._tree.codes) - 1).bit_length()

        def place(batch: np.ndarray) -> None:
            span = slice(batch[0], batch[-1] + 1)
            points = self._points(like(self._rows, queries[span]), batch - batch[0])
            locate(self._splits, points.copy(), 1 << steps >> 1, leaves[span])

        run(place, batches, threads)
        order = np.argsort((leaves >> max(steps - 16, 0)).astype(np.uint16), kind="stable")
        return [order[batch] for batch in batches]

    def scan(self, queries: Rows, measure: Closure, kept: Kept) -> None:
        points = self._points(queries, np.arange(queries.shape[0])).copy()
        levels = len(self._tree.firsts)
        path = Path(
            np.empty(levels, np.int64),
            np.empty((levels, FAN), np.float32),
            np.empty(LEAF, np.float32),
        )
        listed = shortlist(kept, measure, self._rows, self._members, self._gauge, self._widening)
        for span in paced(len(points)):
            search(self._tree, self._norm, points, span, path, listed)
