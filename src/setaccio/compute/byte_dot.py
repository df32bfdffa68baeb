"""Dot products of bytes, four to each 32-bit lane: the one operation written for each processor.

A row's byte is unsigned and holds its value plus 128. A query's is signed. A product is summed in
*stretches* of `STRETCH` columns: start from `seed`, which cancels the 128s, call `add_products` for
each four columns, and `widen` the result to int32.

With VNNI the sums have 32 bits, and one stretch spans the row. Elsewhere a lane holds two 16-bit
sums, which is twice as fast as widening each product. Sums wrap, so each is exact if its true value
fits. That holds when rows have at most `MOST_COLUMNS` and both sides keep their `Limits`:

- AVX2 adds two products with saturation: 2 · 255 · 63 < 2¹⁵.
- By Cauchy and Schwarz a stretch's sum is at most the product of its lengths: 218 · 150 < 2¹⁵.
- The whole sum is at most 127 · 127 · 2¹⁶ < 2³¹.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from setaccio.compute import vector as v
from setaccio.compute.jit import inline
from setaccio.compute.processor import FEATURES, REGISTER_BITS
from setaccio.compute.vector_type import call_llvm, shuffle

WIDE = ("avx512vnni" if REGISTER_BITS == 512 else "avxvnni") in FEATURES
MOST_COLUMNS = 1 << 16
STRETCH = MOST_COLUMNS if WIDE else 32


class Limits(NamedTuple):
    peak: float  # of one value
    length: float  # of one stretch


ROW_LIMITS = Limits(127.0, math.inf if WIDE else 218.0)
QUERY_LIMITS = ROW_LIMITS if WIDE else Limits(63.0, 150.0)


def _by_register(builder: Any, name: str, bits: tuple[int, ...], *vectors: Any) -> Any:
    """Apply an x86 instruction to each register's worth of int32 `vectors`.

    `bits` has the lane widths that the instruction declares: its result's, then its operands'.
    """
    step, pieces = REGISTER_BITS // 32, []
    returns, *takes = (ir.VectorType(ir.IntType(width), REGISTER_BITS // width) for width in bits)
    for at in range(0, vectors[0].type.count, step):
        parts = [shuffle(builder, vector, vector, range(at, at + step)) for vector in vectors]
        result = call_llvm(builder, f"x86.{name}", returns, *map(builder.bitcast, parts, takes))
        pieces.append(builder.bitcast(result, parts[0].type))
    while len(pieces) > 1:
        halves = zip(pieces[::2], pieces[1::2], strict=True)
        pieces = [shuffle(builder, a, b, range(2 * a.type.count)) for a, b in halves]
    return pieces[0]


def _instruction(name: str, *bits: int) -> Any:
    """An intrinsic that takes a tuple of int32 vectors."""

    def typing(_: Any, vectors: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            parts = [builder.extract_value(values[0], i) for i in range(len(vectors))]
            return _by_register(builder, name, bits, *parts)

        return vectors[0](vectors), emit

    return intrinsic(typing)


@inline
def _portable_pairs(operands: Any) -> Any:
    rows, query = v.reinterpret(operands[0], np.int16), v.reinterpret(operands[1], np.int16)
    pairs = (rows & 255) * (query << 8 >> 8) + (rows >> 8 & 255) * (query >> 8)
    return v.reinterpret(pairs, np.int32)


@inline
def _portable_halves(operands: Any) -> Any:
    return (operands[0] << 16 >> 16) + (operands[0] >> 16)


_quads = _instruction(f"avx512.vpdpbusd.{REGISTER_BITS}", 32, 32, 32, 32)
_pairs, _halves = {
    512: (
        _instruction("avx512.pmaddubs.w.512", 16, 8, 8),
        _instruction("avx512.pmaddw.d.512", 32, 16, 16),
    ),
    256: (_instruction("avx2.pmadd.ub.sw", 16, 8, 8), _instruction("avx2.pmadd.wd", 32, 16, 16)),
    128: (_portable_pairs, _portable_halves),
}[REGISTER_BITS]


@inline
def add_products(sums: Any, rows: Any, query: Any) -> Any:
    """`sums` plus each lane's four products. All three are int32 vectors of whole registers."""
    if WIDE:
        return _quads((sums, rows, query))
    pairs = v.reinterpret(_pairs((rows, query)), np.int16)
    return v.reinterpret(v.reinterpret(sums, np.int16) + pairs, np.int32)


@inline
def widen(sums: Any) -> Any:
    """The int32 value of a stretch's sums."""
    if WIDE:
        return sums
    return _halves((sums, sums & 0 | 0x10001))


@inline
def seed(stretch: np.ndarray) -> int:
    """Where a stretch's sums start, from the query's bytes, padded with 0 to a multiple of 32."""
    low = high = v.splat(np.int32(0), 8)
    for at in range(0, stretch.size, 32):
        quads = v.reinterpret(v.load(stretch, at, 32), np.int32)
        low += (quads << 24 >> 24) + (quads << 16 >> 24)
        high += (quads << 8 >> 24) + (quads >> 24)
    if WIDE:
        return -128 * v.total(low + high)
    return (-128 * v.total(low)) & 0xFFFF | (-128 * v.total(high)) << 16
