"""The engine that searches on a GPU.

For each block of rows, a pilot scans a sample and measures k rows that look near: the farthest of
them is a limit that must hold. One scan of the block then marks every row that may be within it.
These are measured, and those that can be among the k nearest or their ties are offered to `Kept`.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from setaccio.compute.card import on_card, room, to_card, to_host, wait
from setaccio.compute.jit import kernel
from setaccio.compute.threads import spans
from setaccio.search.cuda import exact, scan
from setaccio.search.cuda.codes import Coder, Codes
from setaccio.search.engine import Cost, Job
from setaccio.search.kept import Kept, offer
from setaccio.search.metric import Metric
from setaccio.search.pairs import native

_SURVIVOR_COST = 500  # in pairs scanned. A sample of m rows in n leaves about k n / m survivors.
_MOST_QUERIES, _MOST_NEIGHBORS = 1 << 16, 1 << 22  # in a batch


class _Block(NamedTuple):
    """Consecutive rows on the card."""

    start: int
    rows: torch.Tensor
    members: torch.Tensor  # counted from `start`
    codes: Codes


class Cuda:
    """Rows and queries may each be on the host or on the card."""

    @staticmethod
    def cost(job: Job) -> Cost:
        values = math.prod(job.rows.shape)
        return Cost(1e6 + values * (0.003 if on_card(job.rows) else 0.1), values * 1e-5)

    def __init__(self, rows: Any, members: np.ndarray, metric: Metric, threads: int) -> None:
        self._rows, self._members, self._coder = rows, members, Coder(rows, metric)
        # A block takes up to half of the free memory. A scan's words, and the pairs made of
        # them, take under a sixteenth, even if no row is ruled out.
        free = room()
        self._words = max(free >> 9, 1 << 10)
        row_bytes = 64 + 2 * self._coder.padded + (0 if on_card(rows) else rows[0].nbytes)
        self._spans = spans(len(rows), free // 2 // row_bytes)
        self._resident = list(self._blocks()) if len(self._spans) == 1 else None
        wait()  # for callers on other streams

    def batches(self, queries: Any, k: int, threads: int) -> list[np.ndarray]:
        """Batches are large, since each may have to bring all the rows to the card."""
        most = min(_MOST_QUERIES, _MOST_NEIGHBORS // (k + 1), 4 * self._words // queries.shape[1])
        return [np.arange(span.start, span.stop) for span in spans(queries.shape[0], most)]

    def scan(self, queries: Any, measure: object, kept: Kept) -> None:
        """As for any engine, except that the queries are as the caller gave them."""
        with torch.cuda.device(self._coder.table.device):
            if not on_card(queries):
                queries = native(queries if isinstance(queries, np.ndarray) else queries.toarray())
            queries, k = to_card(queries), kept.rows.shape[1]
            for block in self._resident or self._blocks():
                sample = self._sample(block, k)
                words = max(len(block.members) // 32, 64 * k, 1)  # for each query
                for span in spans(len(queries), self._words // words):
                    if kept.limits[0] < 0:  # out of room
                        return
                    self._search(queries[span], span, block, sample, kept)
                del block, sample  # before the next one is made

    def _blocks(self) -> Iterator[_Block]:
        for span in self._spans:
            first, last = self._members.searchsorted([span.start, span.stop])
            if first < last:
                yield self._block(span, self._members[first:last])

    def _block(self, span: slice, members: np.ndarray) -> _Block:
        rows = to_card(self._rows[span])
        if len(members) == len(rows):
            places = torch.arange(len(rows), device=rows.device)
        else:
            places = to_card(members - span.start)
        return _Block(span.start, rows, places, self._coder.encode(rows, places))

    def _sample(self, block: _Block, k: int) -> _Block | None:
        """At least `k` of the block's members, or None if it has too few or `k` is 0."""
        count = len(block.members)
        if not 0 < k <= count:
            return None
        # Steps near the golden ratio spread evenly, and part rows that were stored together.
        step = next(s for s in itertools.count(int(0.618 * count)) if math.gcd(s, count) == 1)
        size = min(count, math.isqrt(_SURVIVOR_COST * k * count))
        members = block.members[torch.arange(size, device=block.rows.device) * step % count]
        return block._replace(members=members, codes=self._coder.encode(block.rows, members))

    def _search(
        self, queries: torch.Tensor, span: slice, block: _Block, sample: _Block | None, kept: Kept
    ) -> None:
        """Search one block for the `queries`, which are those in `span` of the batch."""
        coder, k = self._coder, kept.rows.shape[1]
        everyone = torch.arange(len(queries), device=queries.device)
        codes, limits = coder.encode(queries, everyone), to_card(kept.limits[span])
        if sample:
            near = sample.members[
                scan.likely_nearest(codes, len(queries), sample.codes, k, coder.power)
            ]
            asked = everyone.repeat_interleave(k)
            farthest = exact.between(queries, asked, block.rows, near.view(-1), coder)
            # The reach is wider than a tie.
            limits = limits.fmin(farthest.view(-1, k).amax(dim=1).clamp(min=kept.radius))

        bars = coder.bars(codes, limits)
        for asked, places in scan.survivors(
            codes, bars, block.codes, coder.power, self._words // 4
        ):
            found = block.members[places]
            distances = exact.between(queries, asked, block.rows, found, coder)
            best = _contenders(asked, distances, k, kept.radius)
            pairs = asked[best] + span.start, found[best] + block.start, distances[best]
            _offer_all(kept, *map(to_host, pairs))


def _contenders(asked: torch.Tensor, distances: torch.Tensor, k: int, radius: float) -> Any:
    """The places of the pairs within `radius`, or not clearly beyond their query's `k`-th.

    `asked` is sorted. A key is the query's number and then the distance's first 35 bits, whose
    step is far above `TIE`. If a query has fewer than k pairs, its bar is above all its keys.
    """
    if not k:
        return (distances <= radius).nonzero()[:, 0]
    keys, order = (asked << 35 | distances.abs().view(torch.int64) >> 28).sort()
    bars = keys[(torch.searchsorted(asked, asked) + (k - 1)).clamp(max=len(keys) - 1)] + 1
    return order[(keys <= bars) | (distances[order] <= radius)]


@kernel
def _offer_all(kept: Kept, asked: np.ndarray, found: np.ndarray, distances: np.ndarray) -> None:
    for pair in range(asked.size):
        offer(kept, asked[pair], found[pair], distances[pair])
