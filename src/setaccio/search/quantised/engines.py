"""Build a quantised index, and search it."""

import math
from typing import Any

import numpy as np

from setaccio.compute import byte_dot
from setaccio.compute.closure import Closure
from setaccio.compute.matrix import aligned
from setaccio.compute.processor import REGISTER_BITS, TILE
from setaccio.compute.threads import checkpoint, run, spans
from setaccio.search.direct import STEP, pair_cost
from setaccio.search.embedding import Embedding, Points, Reach
from setaccio.search.engine import Cost, Job, even_batches
from setaccio.search.kept import Kept
from setaccio.search.metric import Metric, Rows
from setaccio.search.quantised import grid, projection
from setaccio.search.quantised.blocks import CENTRE, GROUP, empty_blocks, empty_slots
from setaccio.search.quantised.cells import SAMPLE_PER_CELL, Cells
from setaccio.search.quantised.scaled import Scaled
from setaccio.search.quantised.scan import Batch, Space, fill, scan
from setaccio.search.survey import values_per_row

_CELL_ROWS, _MOST_CELLS = 1024, 256
_BLOCK_ROWS, _BLOCK_VALUES = 4096, 1 << 21
_RUN_ROWS, _RUN_BYTES = 1024, 1 << 18  # a run of codes stays in cache while queries pass over it
_CHUNK_VALUES = 1 << 17
_BATCH = 1536
_MOST_SPARSITY = 8  # columns for each stored value; beyond it the codes outgrow sparse rows

_BYTE_COST = 1.2 / REGISTER_BITS * (1 if byte_dot.WIDE else 2.4)  # nanoseconds for one product
_RELATIVE_COST = {grid.Manhattan: 1.3, grid.Hamming: 1.6, grid.Chebyshev: 2.2, grid.Power: 18}


def _coder(metric: Metric) -> Any:
    """What codes rows for `metric`, if anything does."""
    if metric.name == "hamming" and metric.weights is None:
        return grid.Grid(grid.Hamming())
    if metric.name == "cosine" or (metric.name, metric.p) == ("minkowski", 2):
        return Scaled()
    if metric.name != "minkowski":
        return None
    if metric.p > grid.MOST_P:
        return grid.Grid(grid.Chebyshev())
    return grid.Grid(grid.Manhattan() if metric.p == 1 else grid.Power(float(metric.p)))


def _cell_count(rows: int) -> int:
    return max(1, min(rows // _CELL_ROWS, _MOST_CELLS))


def _survivor_cost(rows: np.ndarray, metric: Metric) -> float:
    return 30 + 1.5 * pair_cost(rows, metric)


def _cost(job: Job, width: int) -> Cost | None:
    """The cost when `width` coordinates of each row are scanned."""
    (count, columns), coder = job.rows.shape, _coder(job.metric)
    if coder is None or columns > _MOST_SPARSITY * values_per_row(job.rows):
        return None
    if columns > byte_dot.MOST_COLUMNS or count >= 1 << 31:
        return None
    per_byte = _BYTE_COST * _RELATIVE_COST.get(type(coder[0]), 1)
    if job.queries < GROUP:  # then memory sets the pace
        per_byte = max(per_byte, 0.015)
    survivors = min(count, (job.k + 2) * (1.5 + math.log1p(count / (job.k + 1)) / 2))
    build = 3e5 + count * (60 + columns * (0.5 + 0.01 * _cell_count(count)))
    scanning = count * (0.08 + width * per_byte)
    return Cost(build, 500 + columns + scanning + survivors * _survivor_cost(job.rows, job.metric))


class Quantised:
    @staticmethod
    def cost(job: Job) -> Cost | None:
        return _cost(job, job.rows.shape[1])

    def __init__(self, rows: Any, members: np.ndarray, metric: Metric, threads: int) -> None:
        self._embed = embed = self._embedding(rows, members, metric, threads)
        self._cells = Cells(np.zeros((1, embed.padded), np.float32))
        if (count := _cell_count(len(members))) > 1:
            sample = embed(rows, _sample(members, SAMPLE_PER_CELL * count))
            self._cells = Cells.fit(sample.values, count)

        # Projected points are small and dear, so they are kept. Others are made again.
        held = None
        if isinstance(embed, projection.Projection):
            held = Points(
                np.empty((len(members), embed.padded), np.float32),
                np.empty(len(members), np.float32),
            )
        homes = np.zeros(len(members), np.uint16)

        def assign(span: slice) -> None:
            points = embed(rows, members[span])
            homes[span] = self._cells.homes(points.values)
            if held:
                held.values[span], held.errors[span] = points

        if held or count > 1:
            run(
                assign,
                spans(len(members), min(2048, max(48, _CHUNK_VALUES // rows.shape[1]))),
                threads,
            )
        groups = _cut_into_blocks(homes, min(_BLOCK_ROWS, max(TILE, _BLOCK_VALUES // embed.padded)))
        cells = homes[[group[0] for group in groups]]
        blocks = empty_blocks(
            np.array([len(group) for group in groups]), cells, embed.width, embed.padded, bool(held)
        )
        blocks.frames[:, CENTRE] = self._cells.centres[cells]
        coder = _coder(metric)

        def encode(block: int) -> None:
            group, start = groups[block], blocks.starts[block]
            blocks.rows[start : start + len(group)] = which = members[group]
            points = Points(held.values[group], held.errors[group]) if held else embed(rows, which)
            fill(coder, points, blocks, block, empty_slots(1, embed.padded))

        run(encode, range(len(groups)), threads)
        reach = Reach(float(embed.width), False) if metric.name == "hamming" else embed.reach
        dense = isinstance(rows, np.ndarray)
        memory = rows.view(np.uint8) if dense else np.empty((rows.shape[0], 0), np.uint8)
        memory.flags.writeable = False  # one type, whether or not the rows are
        self._space = Space(coder, reach, blocks, memory)
        self._run = TILE * max(
            1, min(_RUN_ROWS, _RUN_BYTES // embed.width, max(map(len, groups)) + TILE) // TILE
        )
        self._worst_visit = max(map(len, groups)) * pair_cost(rows, metric)

    def _embedding(
        self, rows: np.ndarray, members: np.ndarray, metric: Metric, threads: int
    ) -> Embedding | projection.Projection:
        return Embedding(rows, members, metric)

    def batches(self, queries: Rows, k: int, threads: int) -> list[np.ndarray]:
        most = min(_BATCH, max(GROUP, int(2 * STEP / self._worst_visit)))
        return even_batches(queries.shape[0], queries.shape[1], k, threads, most)

    def scan(self, queries: Any, measure: Closure, kept: Kept) -> None:
        count = queries.shape[0]
        points = self._embed(queries, np.arange(count))
        batch = Batch(
            points,
            self._cells.turns(points.values),
            empty_slots(count, self._embed.padded),
            aligned((GROUP, self._run), np.float32),
            np.empty((GROUP, self._run + 1), np.int32),
        )
        visits = 3 * len(self._space.blocks.cells)
        for span in spans(visits, int(2 * STEP / (count * self._worst_visit))):
            checkpoint()
            scan(self._space, batch, span.start, span.stop, measure, kept)


class Projected(Quantised):
    """`Quantised` for Euclid and cosine on wide rows, after a trial of projections."""

    @staticmethod
    def cost(job: Job) -> Cost | None:
        count, columns = job.rows.shape
        width = min(columns // 2, 192)
        cost = _cost(job, width)
        if (
            cost is None
            or not isinstance(_coder(job.metric), Scaled)
            or width < projection.WIDTHS[0]
        ):
            return None
        trial = 3e6 + 30 * columns**2
        return Cost(cost.build + 4 * trial + 0.01 * count * columns * width, cost.query)

    def _embedding(
        self, rows: np.ndarray, members: np.ndarray, metric: Metric, threads: int
    ) -> Embedding | projection.Projection:
        embed = Embedding(rows, members, metric)
        sample = embed(rows, _sample(members, projection.SAMPLE)).values
        return projection.best_projection(
            embed, sample, len(members), _BYTE_COST, _survivor_cost(rows, metric), threads
        )


def _sample(members: np.ndarray, count: int) -> np.ndarray:
    return np.random.default_rng(0).choice(members, min(count, len(members)), replace=False)


def _cut_into_blocks(homes: np.ndarray, most: int) -> list[np.ndarray]:
    """Positions in `homes`, by cell, in groups of at most `most`."""
    cells = np.split(np.argsort(homes, kind="stable"), np.cumsum(np.bincount(homes))[:-1])
    return [cell[span] for cell in cells for span in spans(len(cell), most)]
