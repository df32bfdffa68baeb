"""Rows in coded blocks: how they are built, and how a batch of queries visits them."""

from itertools import pairwise
from typing import Any

import numpy as np

from setaccio.compute.arrays import frozen
from setaccio.compute.closure import Closure
from setaccio.compute.processor import TILE
from setaccio.compute.threads import checkpoint, run, scratch, spans
from setaccio.search.direct import STEP, pair_cost
from setaccio.search.embedding import Embedding, Points, Reach
from setaccio.search.kept import Kept
from setaccio.search.metric import Metric, Rows
from setaccio.search.quantised import grid
from setaccio.search.quantised.blocks import CENTRE, GROUP, Slots, empty_blocks, empty_slots
from setaccio.search.quantised.cells import Cells
from setaccio.search.quantised.keys import Keys, empty_keys, fill
from setaccio.search.quantised.projection import Projection
from setaccio.search.quantised.scaled import Scaled
from setaccio.search.quantised.scan import Batch, Space, scan

_BLOCK_ROWS, _BLOCK_VALUES = 8192, 1 << 20
_RUN_ROWS, RUN_BYTES = 8192, 1 << 18  # a run of codes stays in cache while queries pass over it
_CHUNK_VALUES = 1 << 17
_BATCH = 1536
_TURNS = 3


def coder_for(metric: Metric) -> Scaled | grid.Grid | None:
    """What codes rows for `metric`, if anything does."""
    if metric.name == "hamming" and metric.weights is None:
        return grid.Grid(grid.ByteSum(grid.Hamming(), 0.0))
    if metric.name == "cosine" or (metric.name, metric.p) == ("minkowski", 2):
        return Scaled()
    if metric.name != "minkowski":
        return None
    if metric.p > grid.MOST_P:
        return grid.Grid(grid.Chebyshev())
    if metric.p == 1:
        return grid.Grid(grid.ByteSum(grid.Manhattan(), 1.0))
    return grid.Grid(grid.Power(float(metric.p)))


class Coded:
    """`rows[members]`, mapped to points by `embed`, sorted into `cells` and coded."""

    def __init__(
        self,
        rows: Any,
        members: np.ndarray,
        metric: Metric,
        embed: Embedding | Projection,
        cells: Cells,
        threads: int,
    ) -> None:
        self.embed, self._cells = embed, cells
        homes, held = _assign(rows, members, embed, cells, threads)
        groups = _cut_into_blocks(homes, min(_BLOCK_ROWS, max(TILE, _BLOCK_VALUES // embed.padded)))
        sizes = np.array([len(group) for group in groups])
        homes = homes[[group[0] for group in groups]]
        blocks = empty_blocks(sizes, homes, embed.width, embed.padded, heads=bool(held))
        blocks.frames[:, CENTRE] = cells.centres[homes]
        coder = coder_for(metric)

        def encode(block: int) -> None:
            group, start = groups[block], blocks.starts[block]
            blocks.rows[start : start + len(group)] = which = members[group]
            if held:
                values = scratch("points", (len(group), embed.padded), np.float32)
                points = Points(held.values.take(group, 0, values, "clip"), held.errors[group])
            else:
                points = embed(rows, which, transient=True)
            fill(coder, points, blocks, block, empty_slots(1, embed.padded))

        run(encode, range(len(groups)), threads)
        reach = Reach(float(embed.width), False) if metric.name == "hamming" else embed.reach
        self._space = Space(coder, reach, blocks, _bytes_of(rows))
        largest = int(sizes.max())
        self._run = TILE * max(1, min(_RUN_ROWS, RUN_BYTES // embed.width, largest + TILE) // TILE)
        # One kernel call makes so many visits of a query to a block, were every row to survive.
        self._visits = int(2 * STEP / (largest * pair_cost(rows, metric)))
        self.batch_size = min(_BATCH, max(GROUP, self._visits))
        self._desks: list[tuple[Slots, Keys, np.ndarray]] = []  # scratch, kept for small batches

    def members(self) -> np.ndarray:
        blocks = self._space.blocks
        return blocks.rows[~np.isnan(blocks.norms)].astype(np.int64)

    def scan(self, queries: Rows, measure: Closure, kept: Kept) -> None:
        count = queries.shape[0]
        points = self.embed(queries, np.arange(count), transient=True)
        try:
            desk = self._desks.pop()
        except IndexError:
            desk = self._new_desk()
        slots = empty_slots(count, self.embed.padded) if count > GROUP else desk[0]
        batch = Batch(points, self._cells.turns(points.values), slots, *desk[1:])
        for span in spans(_TURNS * len(self._space.blocks.cells), self._visits // count):
            checkpoint()
            scan(self._space, batch, span.start, span.stop, measure, kept)
        if count <= GROUP:
            self._desks.append(desk)

    def _new_desk(self) -> tuple[Slots, Keys, np.ndarray]:
        survivors = np.empty((GROUP + 1, self._run + 2), np.int32)
        return empty_slots(GROUP, self.embed.padded), empty_keys(self._run), survivors


def _assign(
    rows: Rows, members: np.ndarray, embed: Embedding | Projection, cells: Cells, threads: int
) -> tuple[np.ndarray, Points | None]:
    """Each member's cell; and its point if that is projected, being small and dear to remake."""
    count, held = len(members), None
    if isinstance(embed, Projection):
        held = Points(np.empty((count, embed.padded), np.float32), np.empty(count, np.float32))
    homes = np.zeros(count, np.uint16)

    def assign(span: slice) -> None:
        points = embed(rows, members[span], transient=True)
        homes[span] = cells.homes(points.values)
        if held:
            held.values[span], held.errors[span] = points

    if held or len(cells.centres) > 1:
        run(assign, spans(count, min(2048, max(48, _CHUNK_VALUES // rows.shape[1]))), threads)
    return homes, held


def _cut_into_blocks(homes: np.ndarray, most: int) -> list[np.ndarray]:
    """Positions in `homes`, by cell, in groups of at most `most`.

    A cell's groups are interleaved, since rows that came sorted would lower a limit only slowly.
    """
    order, ends = homes.argsort(kind="stable"), np.bincount(homes).cumsum().tolist()
    groups = []
    for start, end in pairwise([0, *ends]):
        parts = [order[start:end][span] for span in spans(end - start, most)]
        groups += [parts[at] for at in sorted(range(len(parts)), key=lambda at: f"{at:b}"[::-1])]
    return groups


def _bytes_of(rows: Rows) -> np.ndarray:
    dense = isinstance(rows, np.ndarray)
    return frozen(rows.view(np.uint8) if dense else np.empty((rows.shape[0], 0), np.uint8))
