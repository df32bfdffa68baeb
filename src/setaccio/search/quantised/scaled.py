"""Codes for Euclidean distance: each point less its block's centre, on a scale of its own.

So an outlier or a far query coarsens no code but its own. The key of a row is
‖q̂‖² + ‖x̂‖² − 2 q̂·x̂, with both norms shaved by more than float32 can lose in that sum.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import byte_dot
from setaccio.compute import vector as v
from setaccio.compute.byte_dot import QUERY_LIMITS, ROW_LIMITS, STRETCH, WIDE, Limits
from setaccio.compute.jit import inline, methods, subroutine
from setaccio.search.embedding import PADDING as LANES
from setaccio.search.embedding import ROUNDING, TINY
from setaccio.search.quantised.blocks import (
    CENTRE,
    GAIN,
    HEAD,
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

_HALF_DIAGONAL = 3.0  # rounding lengthens a stretch by at most √32 / 2


class _Coded(NamedTuple):
    scale: float
    norm: float  # the squared length of the decoded point
    head: float  # the same for its first coordinates
    error: float  # its distance from the true one


@subroutine
def _quantise(
    point: np.ndarray, centre: np.ndarray, limits: Limits, bias: int, out: np.ndarray
) -> _Coded:
    peaks = errors = v.splat(np.float32(0), LANES)
    longest = np.float32(0)
    for at in range(0, point.size, LANES):
        x = v.load(point, at, LANES) - v.load(centre, at, LANES)
        peaks = v.maximum(v.absolute(x), peaks)
        if not WIDE:
            longest = max(longest, v.total(x * x))
    scale = max(v.largest(peaks) / limits.peak, TINY)
    if not WIDE:
        scale = max(scale, math.sqrt(longest) / (limits.length - _HALF_DIAGONAL))
    scale, inverse = np.float32(scale), np.float32(1 / scale)
    squares = head = v.splat(np.int32(0), LANES)
    for at in range(0, point.size, LANES):
        x = v.load(point, at, LANES) - v.load(centre, at, LANES)
        rounded, code = nearest_byte(x * inverse)
        v.store(out, at, v.convert(code + bias, np.uint8))
        error = v.multiply_add(rounded, -scale, x)
        errors = v.multiply_add(error, error, errors)
        squares += code * code
        if not at:
            head = squares
    norm = np.float64(scale) * scale * v.total(squares)
    error = math.sqrt(v.total(errors)) * (1 + SUM_ERROR) + ROUNDING * math.sqrt(norm) + TINY
    return _Coded(np.float64(scale), norm, np.float64(scale) * scale * v.total(head), error)


@inline
def _squared_distance(a: np.ndarray, b: np.ndarray) -> float:
    sums = v.splat(0.0, LANES)
    for at in range(0, a.size, LANES):
        gap = v.convert(v.load(a, at, LANES) - v.load(b, at, LANES), np.float64)
        sums = v.multiply_add(gap, gap, sums)
    return v.total(sums)


@methods
class Scaled(NamedTuple):
    p: float = 2.0

    def frame(self, points: np.ndarray, blocks: Blocks, block: int) -> None:
        blocks.sizes[block, SPREAD] = 0

    def encode(
        self,
        point: np.ndarray,
        error: float,
        blocks: Blocks,
        block: int,
        place: int,
        out: np.ndarray,
    ) -> None:
        coded = _quantise(point, blocks.frames[block, CENTRE], ROW_LIMITS, 128, out)
        blocks.norms[place], blocks.scales[place] = coded.norm * SHAVE, coded.scale
        blocks.errors[place] = coded.error + error
        if blocks.heads.size:
            blocks.heads[place] = coded.head * SHAVE
        blocks.sizes[block, SPREAD] = max(blocks.sizes[block, SPREAD], math.sqrt(coded.norm))

    def gap(self, point: np.ndarray, error: float, blocks: Blocks, block: int) -> float:
        sums = v.splat(np.float32(0), LANES)
        for at in range(0, point.size, LANES):
            gap = outside(point, blocks.frames[block], at)
            sums = v.multiply_add(gap, gap, sums)
        return math.sqrt(v.total(sums)) * (1 - SUM_ERROR) - error - blocks.sizes[block, SLACK]

    def prepare(
        self, point: np.ndarray, error: float, blocks: Blocks, block: int, slots: Slots, slot: int
    ) -> None:
        centre, codes, terms = blocks.frames[block, CENTRE], slots.bytes[slot], slots.terms[slot]
        coded = _quantise(point, centre, QUERY_LIMITS, 0, codes)
        for stretch in range(slots.seeds.shape[1]):
            slots.seeds[slot, stretch] = byte_dot.seed(codes[stretch * STRETCH :][:STRETCH])
        norm, margin, radius = coded.norm * SHAVE, error + coded.error, blocks.sizes[block, SPREAD]
        terms[HEAD] = coded.head * SHAVE
        if 4 * radius * radius < norm:
            # A far query's error would swamp the block. But it moves q·x̂ by at most its length
            # times the block's radius, so keep ‖q‖² exact and allow only for that.
            norm = _squared_distance(point, centre) * SHAVE - 2 * coded.error * radius * (
                1 + SUM_ERROR
            )
            margin, terms[HEAD] = error + ROUNDING * math.sqrt(coded.norm), -math.inf
        terms[NORM], terms[SCALE], terms[GAIN], terms[MARGIN] = norm, -2 * coded.scale, 1, margin

    def add(self, sums: Any, rows: Any, query: Any) -> Any:
        return byte_dot.add_products(sums, rows, query)

    def merge(self, total: Any, sums: Any) -> Any:
        return total + byte_dot.widen(sums)

    def score(self, total: Any) -> Any:
        return v.convert(total, np.float32)

    def rising(self) -> bool:
        return False

    def lift(self, reach: float) -> float:
        return reach

    def bound(self, reach: float, errors: Any) -> Any:
        return (errors + reach) * (errors + reach)
