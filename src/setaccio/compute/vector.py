"""Explicit SIMD for kernels, in portable LLVM: ``from setaccio.compute import vector as v``.

A count of lanes must be a constant. Offsets count elements from the start of a C-contiguous
array of any rank, and are checked only under ``NUMBA_BOUNDSCHECK=1``. `vector_type` has the
operators, and `byte_dot` the one operation that is written for each processor.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from setaccio.compute.vector_type import (
    Vector,
    call_llvm,
    common_type,
    operands,
    repeat,
    shuffle,
    suffix,
)

__all__ = ["trailing_zeros"]

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_with_constants = intrinsic(prefer_literal=True)


def _vector_of(dtype: Any, lanes: Any) -> Vector | None:
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    return Vector(types.unliteral(dtype), lanes.literal_value)


def address_of(context: Any, builder: Any, kind: Any, array: Any, offset: Any, count: Any) -> Any:
    """A pointer to `count` elements at `offset`."""
    if kind.layout != "C":
        raise TypeError(f"vectors need a C-contiguous array, not {kind}")
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        with builder.if_then(builder.icmp_signed(">", count, _I64(0))):
            for end in (offset, builder.sub(builder.add(offset, count), _I64(1))):
                cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.gep(array.data, [offset])


def _first_lanes(builder: Any, count: Any, lanes: int) -> tuple[Any, Any]:
    """`count` capped at `lanes`, and the mask of that many lanes."""
    count = call_llvm(builder, "smin.i64", _I64, count, _I64(lanes))
    numbers = ir.VectorType(_I32, lanes)(list(range(lanes)))
    bound = repeat(builder, builder.trunc(count, _I32), lanes)
    return count, builder.icmp_signed("<", numbers, bound)


@_with_constants
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """`lanes` elements of `array`, from `offset` on."""
    kind = _vector_of(array.dtype, lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(
            context, builder, array, values[0], values[1], _I64(lanes.literal_value)
        )
        pointer = context.get_value_type(kind).as_pointer()
        return builder.load(builder.bitcast(address, pointer), align=1)

    return kind and (kind(array, types.int64, lanes), emit)


@_with_constants
def load_first(_: Any, array: Any, offset: Any, count: Any, lanes: Any) -> Any:
    """Like `load`, but reads at most `count` elements and fills the other lanes with 0."""
    kind = _vector_of(array.dtype, lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        count, mask = _first_lanes(builder, values[2], lanes.literal_value)
        address = address_of(context, builder, array, values[0], values[1], count)
        zeros = context.get_value_type(kind)(None)
        name = f"masked.load.{suffix(zeros.type)}.p0"
        return call_llvm(builder, name, zeros.type, address, _I32(1), mask, zeros)

    return kind and (kind(array, types.int64, types.int64, lanes), emit)


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write `vector` at `offset`. It has the array's dtype."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = address_of(context, builder, array, values[0], values[1], _I64(vector.lanes))
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=1)

    return (types.none(array, types.int64, vector), emit) if array.dtype == vector.dtype else None


@intrinsic
def store_first(_: Any, array: Any, offset: Any, count: Any, vector: Any) -> Any:
    """Like `store`, but writes at most `count` elements."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        count, mask = _first_lanes(builder, values[2], vector.lanes)
        address = address_of(context, builder, array, values[0], values[1], count)
        name = f"masked.store.{suffix(values[3].type)}.p0"
        call_llvm(builder, name, ir.VoidType(), values[3], address, _I32(1), mask)

    typed = types.none(array, types.int64, types.int64, vector)
    return (typed, emit) if array.dtype == vector.dtype else None


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start fetching the cache line at `offset`, which may lie outside the array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = address_of(context, builder, array, values[0], values[1], _I64(0))
        address = builder.bitcast(address, cgutils.voidptr_t)
        call_llvm(builder, "prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return types.none(array, types.int64), emit


@_with_constants
def splat(_: Any, scalar: Any, lanes: Any) -> Any:
    """`scalar` in every lane."""
    kind = _vector_of(scalar, lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return repeat(builder, values[0], lanes.literal_value)

    return kind and (kind(kind.dtype, lanes), emit)


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Each lane's value as `dtype`, such as ``np.float32``. A float must fit an integer dtype."""
    kind = Vector(dtype.dtype, vector.lanes)
    growth = kind.dtype.bitwidth - getattr(vector.dtype, "bitwidth", 1)
    from_float = kind.pick("fpext" if growth > 0 else "fptrunc", "fptosi", "fptoui")
    if isinstance(kind.dtype, types.Float):
        method = vector.pick(from_float, "sitofp", "uitofp")
    else:
        method = vector.pick(from_float, *(("sext", "zext") if growth > 0 else ("trunc", "trunc")))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, method)(values[0], context.get_value_type(kind))

    return kind(vector, dtype), emit


@intrinsic
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits, read as lanes of `dtype`."""
    kind = Vector(dtype.dtype, vector.lanes * vector.dtype.bitwidth // dtype.dtype.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(kind))

    return kind(vector, dtype), emit


@intrinsic
def slide(_: Any, vector: Any) -> Any:
    """Each lane moved to the next higher one, and 0 in the first."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = [vector.lanes, *range(vector.lanes - 1)]
        return shuffle(builder, values[0], values[0].type(None), lanes)

    return vector(vector), emit


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """`chosen` where `mask` is set, and `other` elsewhere. One of them may be a scalar."""
    kind = common_type(chosen, other)
    if kind is None:
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choices = operands(context, builder, kind, (chosen, other), values[1:])
        return builder.select(values[0], *choices)

    return kind(mask, chosen, other), emit


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask of at most 64 lanes as an int64, with lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.lanes)), _I64)

    return types.int64(mask), emit


Emitter = Callable[..., Any]
"""Takes a builder, a `Vector` type and LLVM vectors of that type; gives an LLVM vector."""


def _llvm(floating: str, signed: str = "", unsigned: str = "") -> Emitter:
    def emit(builder: Any, kind: Vector, *vectors: Any) -> Any:
        name = f"{kind.pick(floating, signed, unsigned)}.{suffix(vectors[0].type)}"
        return call_llvm(builder, name, vectors[0].type, *vectors)

    return emit


def _select(relation: str) -> Emitter:
    def emit(builder: Any, kind: Vector, a: Any, b: Any) -> Any:
        compare = kind.pick(builder.fcmp_ordered, builder.icmp_signed, builder.icmp_unsigned)
        return builder.select(compare(relation, a, b), a, b)

    return emit


def _add(builder: Any, kind: Vector, a: Any, b: Any) -> Any:
    return kind.pick(builder.fadd, builder.add, builder.add)(a, b)


def _lanewise(operation: Emitter, *given: Any) -> Any:
    kind = common_type(*given)
    if kind is None:
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return operation(builder, kind, *operands(context, builder, kind, given, values))

    return kind(*given), emit


def _across(operation: Emitter, vector: Any) -> Any:
    """Fold halves together until one lane is left: the same order on every processor."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, lanes = values[0], vector.lanes
        while lanes := lanes // 2:
            low, high = (shuffle(builder, value, value, range(i, i + lanes)) for i in (0, lanes))
            value = operation(builder, vector, low, high)
        return builder.extract_element(value, _I32(0))

    return (vector.dtype(vector), emit) if vector.lanes.bit_count() == 1 else None


# For floats. `multiply_add` is a * b + c, fused where the processor can.
absolute = intrinsic(lambda _, a: _lanewise(_llvm("fabs"), a))
sqrt = intrinsic(lambda _, a: _lanewise(_llvm("sqrt"), a))
power = intrinsic(lambda _, a, b: _lanewise(_llvm("pow"), a, b))
multiply_add = intrinsic(lambda _, a, b, c: _lanewise(_llvm("fmuladd"), a, b, c))

# For integers.
popcount = intrinsic(lambda _, a: _lanewise(_llvm("", "ctpop", "ctpop"), a))
saturating_subtract = intrinsic(lambda _, a, b: _lanewise(_llvm("", "ssub.sat", "usub.sat"), a, b))

# Either gives `b` where a lane is NaN.
minimum = intrinsic(lambda _, a, b: _lanewise(_select("<"), a, b))
maximum = intrinsic(lambda _, a, b: _lanewise(_select(">"), a, b))

# From a vector whose lanes number a power of two to a scalar of their type.
total = intrinsic(lambda _, a: _across(_add, a))
smallest = intrinsic(lambda _, a: _across(_select("<"), a))
largest = intrinsic(lambda _, a: _across(_select(">"), a))
