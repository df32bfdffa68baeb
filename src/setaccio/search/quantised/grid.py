"""Codes for the other norms and for Hamming: rows and queries on one grid of 256 steps a block.

A point outside the grid is clamped to it, which moves no two points apart. Keys and errors count
steps. A step is at least 2⁻¹³ of each coordinate of the corner, so float32 rounding moves a
coordinate on the grid by under `_DRIFT` steps.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import byte_dot
from setaccio.compute import vector as v
from setaccio.compute.jit import inline, methods, subroutine
from setaccio.search.embedding import PADDING as LANES
from setaccio.search.embedding import TINY
from setaccio.search.quantised.blocks import (
    CENTRE,
    GAIN,
    HIGH,
    LOW,
    MARGIN,
    NORM,
    SCALE,
    SHAVE,
    SLACK,
    SPREAD,
    SUM_ERROR,
    Blocks,
    Slots,
    nearest_byte,
    outside,
)

_DRIFT = 2.0**-10
_ONES = 0x01010101


@subroutine
def _lay_grid(points: np.ndarray, frame: np.ndarray, peaks: np.ndarray) -> float:
    """Move the frame's centre to the corner of a grid that holds most points. Returns its step."""
    for i in range(len(points)):
        peak = v.splat(np.float32(0), LANES)
        for at in range(0, points.shape[1], LANES):
            x = v.load(points[i], at, LANES) - v.load(frame[CENTRE], at, LANES)
            peak = v.maximum(v.absolute(x), peak)
        peaks[i] = v.largest(peak)
    span = size = 0.0
    for column in range(points.shape[1]):
        span = max(span, frame[HIGH, column] - frame[LOW, column])
    while span > TINY:  # shrink it while nine points in ten would still fit
        left_out = 0
        for i in range(len(points)):
            left_out += peaks[i] > 0.4 * span
        if 10 * left_out > len(points):
            break
        span *= 0.8
    for column in range(points.shape[1]):
        corner = min(frame[CENTRE, column] - span / 2, frame[HIGH, column] - span)
        frame[CENTRE, column] = corner = max(corner, frame[LOW, column])
        size = max(size, abs(corner))
    return max(span / 255, size * 2.0**-13, TINY)


@subroutine
def _snap(
    point: np.ndarray, frame: np.ndarray, step: float, out: np.ndarray
) -> tuple[float, float]:
    """Code the nearest point of the block's box. Returns the sums of its codes and errors."""
    inverse = np.float32(1 / step)
    codes = errors = v.splat(np.float32(0), LANES)
    for at in range(0, point.size, LANES):
        x = v.minimum(v.load(point, at, LANES), v.load(frame[HIGH], at, LANES))
        x = v.minimum(v.maximum((x - v.load(frame[CENTRE], at, LANES)) * inverse, 0), 255)
        rounded, code = nearest_byte(x)
        v.store(out, at, v.convert(code, np.uint8))
        codes += rounded
        errors += v.absolute(x - rounded)
    return np.float64(v.total(codes)), v.total(errors) * (1 + SUM_ERROR) + _DRIFT * point.size


@inline
def _gaps(rows: Any, query: Any) -> Any:
    """The difference of each pair of bytes, less the one step that rounding can account for."""
    a, b = v.reinterpret(rows, np.uint8), v.reinterpret(query, np.uint8)
    return v.saturating_subtract(v.maximum(a, b) - v.minimum(a, b), 1)


@methods
class Manhattan(NamedTuple):
    """Σ|a − b| = Σa + Σb − 2 Σ min(a, b). Errors are each point's own sum."""

    p: float = 1.0

    def of(self, a: Any, b: Any) -> Any:
        return v.minimum(a, b)


@methods
class Hamming(NamedTuple):
    """Values with different codes differ."""

    p: float = 0.0

    def of(self, a: Any, b: Any) -> Any:
        return v.minimum(a ^ b, 1)


@methods
class ByteSum(NamedTuple):
    """The sum of one byte for each pair of codes."""

    term: Manhattan | Hamming
    p: float  # the term's own

    def add(self, sums: Any, rows: Any, query: Any) -> Any:
        terms = self.term.of(v.reinterpret(rows, np.uint8), v.reinterpret(query, np.uint8))
        return byte_dot.add_products(sums, v.reinterpret(terms, np.int32), sums & 0 | _ONES)

    def merge(self, total: Any, sums: Any) -> Any:
        return total + byte_dot.widen(sums)

    def score(self, total: Any) -> Any:
        return v.convert(total, np.float32)

    def lift(self, reach: float) -> float:
        return reach


@methods
class Chebyshev(NamedTuple):
    """The largest gap, which no norm is below."""

    p: float = math.inf

    def add(self, sums: Any, rows: Any, query: Any) -> Any:
        a, b = v.reinterpret(rows, np.uint8), v.reinterpret(query, np.uint8)
        return self.merge(sums, v.maximum(a, b) - v.minimum(a, b))

    def merge(self, total: Any, sums: Any) -> Any:
        peaks = v.maximum(v.reinterpret(total, np.uint8), v.reinterpret(sums, np.uint8))
        return v.reinterpret(peaks, np.int32)

    def score(self, total: Any) -> Any:
        total = self.merge(total, total >> 16)
        return v.convert(self.merge(total, total >> 8) & 255, np.float32)

    def lift(self, reach: float) -> float:
        return reach + 1 + 2 * _DRIFT


_ONE_BITS = 127.0 * 2**23


@methods
class Power(NamedTuple):
    """Σ (gap / 16)ᵖ for p up to `MOST_P`, by Mitchell's logarithm (1962).

    The bits of a float, less those of 1, are 2²³ times its log₂, or up to 0.09 less. Read
    backwards they give a power of 2 that is at most 6.2% too large.
    """

    p: float

    def add(self, sums: Any, rows: Any, query: Any) -> Any:
        gaps, total = v.reinterpret(_gaps(rows, query), np.int32), v.reinterpret(sums, np.float32)
        total += self.power(gaps & 0xFF, 4) + self.power(gaps & 0xFF00, 12)
        total += self.power(gaps & 0xFF0000, 20) + self.power(gaps >> 24 & 0xFF, 4)
        return v.reinterpret(total, np.int32)

    def power(self, gaps: Any, shift: int) -> Any:
        bits = v.convert(v.reinterpret(v.convert(gaps, np.float32), np.int32), np.float32)
        bits = v.multiply_add(bits, self.p, _ONE_BITS - self.p * (_ONE_BITS + shift * 2.0**23))
        return v.where(gaps != 0, v.reinterpret(v.convert(bits, np.int32), np.float32), 0)

    def merge(self, total: Any, sums: Any) -> Any:
        return v.reinterpret(
            v.reinterpret(total, np.float32) + v.reinterpret(sums, np.float32), np.int32
        )

    def score(self, total: Any) -> Any:
        return v.reinterpret(total, np.float32)

    def lift(self, reach: float) -> float:
        return (reach * (1 + 4 * _DRIFT) / 16) ** self.p * 1.07


MOST_P = 24


@methods
class Grid(NamedTuple):
    norm: ByteSum | Chebyshev | Power

    def frame(self, points: np.ndarray, blocks: Blocks, block: int) -> None:
        scratch = blocks.errors[blocks.starts[block] :]
        blocks.sizes[block, SPREAD] = _lay_grid(points, blocks.frames[block], scratch)

    def encode(
        self,
        point: np.ndarray,
        error: float,
        blocks: Blocks,
        block: int,
        place: int,
        out: np.ndarray,
    ) -> None:
        total, off = _snap(point, blocks.frames[block], blocks.sizes[block, SPREAD], out)
        additive = self.norm.p == 1
        blocks.norms[place], blocks.scales[place] = total * SHAVE * additive, 1
        blocks.errors[place] = off * additive

    def gap(self, point: np.ndarray, error: float, blocks: Blocks, block: int) -> float:
        sums = peaks = v.splat(np.float32(0), LANES)
        for at in range(0, point.size, LANES):
            gap = outside(point, blocks.frames[block], at)
            sums, peaks = sums + gap, v.maximum(gap, peaks)
        slack = error + blocks.sizes[block, SLACK]
        if self.norm.p == 0:
            return 0.0
        if self.norm.p <= 1:
            return v.total(sums) * (1 - SUM_ERROR) - slack * math.sqrt(point.size)
        return v.largest(peaks) * (1 - SUM_ERROR) - slack

    def prepare(
        self, point: np.ndarray, error: float, blocks: Blocks, block: int, slots: Slots, slot: int
    ) -> None:
        step, terms = blocks.sizes[block, SPREAD], slots.terms[slot]
        total, off = _snap(point, blocks.frames[block], step, slots.bytes[slot])
        terms[NORM], terms[SCALE], terms[MARGIN] = 0, 1, 0
        terms[GAIN] = 1 / step if self.norm.p else 1
        if self.norm.p == 1:  # the way to the box adds to every distance inside it
            terms[NORM], terms[SCALE] = total * SHAVE, -2
            terms[MARGIN] = off - max(self.gap(point, error, blocks, block), 0.0) / step

    def add(self, sums: Any, rows: Any, query: Any) -> Any:
        return self.norm.add(sums, rows, query)

    def merge(self, total: Any, sums: Any) -> Any:
        return self.norm.merge(total, sums)

    def score(self, total: Any) -> Any:
        return self.norm.score(total)

    def rising(self) -> bool:
        return self.norm.p > 0 and self.norm.p != 1

    def lift(self, reach: float) -> float:
        return self.norm.lift(reach)

    def bound(self, reach: float, errors: Any) -> Any:
        return errors + reach
