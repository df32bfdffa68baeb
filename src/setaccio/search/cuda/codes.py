"""Rows as float16 codes, and the proof that a scan of them loses no neighbour.

A row's *point* p is that of `Embedding`, with a tighter clamp and a gain that suit float16. So no
two points are farther apart than the *reach* of their rows' distance. Its *code* p̂ is p rounded,
which moves a coordinate by at most 2⁻¹¹ |pᵢ| + 2⁻¹⁴, even on a card that flushes tiny values to 0.
Over d columns, in either norm,

    ‖p̂ − p‖ ≤ 2⁻¹¹ m(p),   where   m(p) = ‖p‖ + ‖(⅛, …, ⅛)‖.

Tensor cores multiply float16 exactly, and add in float32, but may truncate. We allow each of 2d
additions, in any order, to lose 2⁻²² of the sum of the terms' sizes: twice what truncation can.
Let S be the sum that the scan computes, and c = 2⁻¹⁰ + (d + 16) 2⁻²¹.

- Euclid and cosine. S is p̂·q̂, and |S − p·q| ≤ c m(p) m(q) ≤ c (m(p)² + m(q)²) / 2. So
  ‖p − q‖² ≥ b(p) + b(q) − 2S, with the *bias* b(p) = ‖p‖² − c m(p)².
- Manhattan. S is ‖p̂ − q̂‖, so ‖p − q‖ ≥ b(p) + b(q) + S, with b(p) = −c m(p).

The 16 in c covers second-order terms, and the few float32 roundings of the comparison itself. A
row is ruled out only if the right side is above the reach of the query's limit. No sum overflows:
codes are below 2¹⁶, and so is d.
"""

from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl

from setaccio.compute.card import to_card, to_host
from setaccio.search.embedding import Embedding
from setaccio.search.metric import Metric

TILE = tl.constexpr(128)
"""Codes are stored, and compared, in tiles of so many rows."""
STEP = tl.constexpr(32)
"""Kernels take so many columns at a time. `Embedding` pads to a multiple of it."""

_GAIN, _CLAMP = tl.constexpr(32.0), tl.constexpr(2000.0)
_ABSENT = tl.constexpr(3e38)  # the bias of a place with no row
_HIGHEST_BAR = 1e38
_ROWS = tl.constexpr(32)  # for each program


class Codes(NamedTuple):
    values: torch.Tensor  # (tiles, padded width, TILE) float16
    biases: torch.Tensor  # (tiles * TILE,) float32


@triton.jit
def _clamp(x: tl.tensor, size: tl.constexpr) -> tl.tensor:
    size = tl.full([], size, tl.float64)
    return tl.minimum(tl.maximum(x, -size), size)


@triton.jit
def weighed(
    lines: tl.tensor, columns: tl.tensor, width: int, table: tl.tensor, scaled: tl.constexpr
) -> tl.tensor:
    """Some `columns` of the rows that start at `lines`, in float64, and 0 beyond the `width`.

    If `scaled`, they are less the offset and times the weights in `Coder.table`.
    """
    x = tl.load(lines[:, None] + columns, columns < width, 0).to(tl.float64)
    return (x - tl.load(table + 4 * columns)) * tl.load(table + 4 * columns + 1) if scaled else x


@triton.jit(do_not_specialize=["count"])
def _encode(
    rows: tl.tensor,
    which: tl.tensor,
    count: int,
    width: int,
    table: tl.tensor,
    values: tl.tensor,
    biases: tl.tensor,
    power: tl.constexpr,
    cosine: tl.constexpr,
) -> None:
    """Write the `Codes` of ``rows[which]``, of which there are `count`."""
    first = tl.program_id(0).to(tl.int64) * _ROWS
    places = first + tl.arange(0, _ROWS)
    lines = rows + tl.load(which + places, places < count, 0) * width
    step, padded = tl.arange(0, STEP)[None, :], tl.cdiv(width, STEP) * STEP
    zeros = tl.zeros((_ROWS, STEP), tl.float64)
    if cosine:  # in units of the largest value first, lest a square leave float64's range
        least, peaks, squares = tl.full([], 1e-300, tl.float64), zeros, zeros
        for at in range(0, width, STEP):
            peaks = tl.maximum(peaks, tl.abs(weighed(lines, at + step, width, table, True)))
        unit = 1 / tl.maximum(tl.max(peaks, 1), least)[:, None]
        for at in range(0, width, STEP):
            x = weighed(lines, at + step, width, table, True) * unit
            squares += x * x
        inverse = 1 / tl.maximum(tl.sqrt(tl.sum(squares, 1)), least)[:, None]

    out = values + first // TILE * TILE * padded + first % TILE + tl.arange(0, _ROWS)[:, None]
    sums = zeros
    for at in range(0, width, STEP):
        columns = at + step
        x = weighed(lines, columns, width, table, cosine)
        if cosine:
            x = x * unit * inverse
        x = _clamp(x - tl.load(table + 4 * columns + 2), 1e308)
        x = _clamp(x * tl.load(table + 4 * columns + 3), _CLAMP) * _GAIN
        tl.store(out + columns * TILE, x.to(tl.float32).to(tl.float16))
        sums += x * x if power == 2 else tl.abs(x)

    total, d = tl.sum(sums, 1), tl.cast(padded, tl.float64)
    c = 2.0**-10 + (d + 16) * 2.0**-21
    if power == 2:
        m = tl.sqrt(total) + tl.sqrt(d) / 8
        bias = total - c * m * m
    else:
        bias = -c * (total + d / 8)
    tl.store(biases + places, tl.where(places < count, bias.to(tl.float32), _ABSENT))


class Coder:
    """Makes `Codes`, with a centre and a unit that suit `rows`."""

    def __init__(self, rows: np.ndarray | torch.Tensor, metric: Metric) -> None:
        sample = np.ascontiguousarray(to_host(rows[:: -(-len(rows) // 31)]))
        embedding = Embedding(sample, np.arange(len(sample)), metric)
        how = embedding.map
        self.metric, self.cosine, self.padded = metric, how.cosine, embedding.padded
        self.power = 2 if self.cosine else int(metric.p)
        self.table = to_card(np.column_stack([how.offset, how.weights, how.centre, how.factors]))
        self._unit = embedding.reach.unit

    def encode(self, rows: torch.Tensor, which: torch.Tensor) -> Codes:
        tiles = triton.cdiv(len(which), TILE.value)
        codes = Codes(
            rows.new_empty((tiles, self.padded, TILE.value), dtype=torch.float16),
            rows.new_empty(tiles * TILE.value, dtype=torch.float32),
        )
        _encode[(len(codes.biases) // _ROWS.value,)](
            rows, which, len(which), rows.shape[1], self.table, *codes, self.power, self.cosine
        )
        return codes

    def bars(self, queries: Codes, limits: torch.Tensor) -> torch.Tensor:
        """For each query, what a row's bias plus its share of S must exceed to be ruled out."""
        if self.cosine:  # the chord between unit rows, which float64 makes a little too long
            limits = (2 * limits).sqrt() + 1e-11
        reach = (limits + 1e-320) * (self._unit * _GAIN.value * (1 + 1e-5))
        return (reach**self.power - queries.biases[: len(limits)]).clamp(max=_HIGHEST_BAR).float()
