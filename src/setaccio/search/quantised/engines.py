"""Three quantised engines. Each costs more to build than the last, and less to ask."""

import math

import numpy as np

from setaccio.compute import byte_dot
from setaccio.compute.arrays import spread
from setaccio.compute.closure import Closure
from setaccio.compute.processor import REGISTER_BITS
from setaccio.search.direct import pair_cost
from setaccio.search.embedding import Embedding
from setaccio.search.engine import Cost, Job, even_batches
from setaccio.search.kept import Kept
from setaccio.search.metric import Metric, Rows
from setaccio.search.quantised import grid, pilot, projection
from setaccio.search.quantised.blocks import GROUP
from setaccio.search.quantised.cells import MOST_CELLS, SAMPLE_PER_CELL, Cells
from setaccio.search.quantised.coded import RUN_BYTES, Coded, coder_for
from setaccio.search.quantised.scaled import Scaled
from setaccio.search.survey import values_per_row

_CELL_ROWS, _LEAST_CELLS = 1024, 8
_MOST_SPARSITY = 8  # columns for each stored value; beyond it the codes outgrow sparse rows

_BYTE_COST = 1.5 / REGISTER_BITS * (1 if byte_dot.WIDE else 2.4)  # nanoseconds for one product
_RELATIVE_COST: dict[type, float] = {grid.ByteSum: 1.4, grid.Chebyshev: 1.5, grid.Power: 12}


def _survivor_cost(rows: Rows, metric: Metric) -> float:
    return 20 + (1.5 if isinstance(rows, np.ndarray) else 2) * pair_cost(rows, metric)


def _has_few_directions(job: Job) -> bool:
    return 8 * job.survey.geometry.directions < job.rows.shape[1]


def _sample(members: np.ndarray, count: int) -> np.ndarray:
    return members[spread(len(members), min(count, len(members)))]


class Flat:
    """One pass codes the rows in the order that they came."""

    @classmethod
    def cost(cls, job: Job) -> Cost | None:
        return cls._cost_at(job, job.rows.shape[1])

    @classmethod
    def _cost_at(cls, job: Job, width: int) -> Cost | None:
        """The cost when `width` coordinates of each row are scanned."""
        (count, columns), coder = job.rows.shape, coder_for(job.metric)
        if coder is None or columns > _MOST_SPARSITY * values_per_row(job.rows):
            return None
        if columns > byte_dot.MOST_COLUMNS or count >= 1 << 31:
            return None
        per_byte = _BYTE_COST * _RELATIVE_COST.get(type(coder[0]), 1)
        if job.queries < GROUP:  # then memory sets the pace
            per_byte = max(per_byte, 0.015)
        spreading = 0 if isinstance(job.rows, np.ndarray) else 100 + 3 * values_per_row(job.rows)
        build = (3e5 if spreading else 8e4) + count * (30 + spreading + 0.5 * columns)
        scan = count * (0.055 + width * per_byte)
        survivors = (job.k + 3) * (1 + math.log(1 + count * width / RUN_BYTES))
        if (cells := cls._cell_count(count)) > 1:
            build += 2e5 + count * (60 + spreading + 0.8 * columns + cells * (1 + 0.01 * columns))
            visited = min(
                job.survey.geometry.near + 3 / cells, 0.7 if _has_few_directions(job) else 1
            )
            scan = (scan + cells * (30 + 0.1 * width)) * visited
            survivors *= 2 if spreading else 0.8  # a sparse query is hashed again in each cell
        elif count >= _LEAST_CELLS * _CELL_ROWS:
            survivors += count * job.survey.geometry.crowded
        survivors = min(survivors, count)
        return Cost(build, 150 + columns + scan + survivors * _survivor_cost(job.rows, job.metric))

    @staticmethod
    def _cell_count(rows: int) -> int:
        return 1

    def __init__(self, rows: Rows, members: np.ndarray, metric: Metric, threads: int) -> None:
        self._rows, self._metric = rows, metric
        embed = self._embedding(members, threads)
        self._origin = cells = Cells(np.zeros((1, embed.padded), np.float32))
        if (count := self._cell_count(len(members))) > 1:
            cells = Cells.fit(embed(rows, _sample(members, SAMPLE_PER_CELL * count)).values, count)
        self._coded = Coded(rows, members, metric, embed, cells, threads)
        self._pilot: Coded | None = None

    def _embedding(self, members: np.ndarray, threads: int) -> Embedding | projection.Projection:
        return Embedding(self._rows, members, self._metric)

    def _make_pilot(self) -> Coded:
        members = self._coded.members()
        sample = _sample(members, 1 + len(members) // pilot.THINNING)
        return Coded(self._rows, sample, self._metric, self._coded.embed, self._origin, 1)

    def batches(self, queries: Rows, k: int, threads: int) -> list[np.ndarray]:
        return even_batches(queries.shape[0], queries.shape[1], k, threads, self._coded.batch_size)

    def scan(self, queries: Rows, measure: Closure, kept: Kept) -> None:
        k = kept.rows.shape[1]
        if k >= pilot.LEAST_K and 8 * k < self._rows.shape[0]:
            self._pilot = self._pilot or self._make_pilot()  # two threads may both, at no harm
            pilot.scan_with_pilot(self._coded, self._pilot, queries, measure, kept)
        else:
            self._coded.scan(queries, measure, kept)


class Quantised(Flat):
    """Rows are grouped in cells, so that codes are finer and a query can skip far blocks."""

    @classmethod
    def cost(cls, job: Job) -> Cost | None:
        return super().cost(job) if job.rows.shape[0] >= _LEAST_CELLS * _CELL_ROWS else None

    @staticmethod
    def _cell_count(rows: int) -> int:
        return max(1, min(rows // _CELL_ROWS, math.isqrt(rows // 16), MOST_CELLS))


class Projected(Quantised):
    """For Euclid and cosine on wide rows: they are projected first, if a trial shows it pays."""

    @classmethod
    def cost(cls, job: Job) -> Cost | None:
        count, columns = job.rows.shape
        width = min(columns // 2, 192)
        if width < projection.WIDTHS[0] or not isinstance(coder_for(job.metric), Scaled):
            return None
        cost = cls._cost_at(job, width) if count >= 2 * projection.SAMPLE else None
        if not cost or not _has_few_directions(job):
            return None
        trial = 2e6 + 80 * columns**2
        return Cost(cost.build + trial + 0.01 * count * columns * width, cost.query)

    def _embedding(self, members: np.ndarray, threads: int) -> Embedding | projection.Projection:
        embed = Embedding(self._rows, members, self._metric)
        sample = embed(self._rows, _sample(members, projection.SAMPLE)).values
        costs = _BYTE_COST, _survivor_cost(self._rows, self._metric)
        return projection.best_projection(embed, sample, len(members), *costs, threads)
