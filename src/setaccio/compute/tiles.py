"""Read and write several lines of a table as one vector, called a tile.

A table is a C-contiguous [line, lane] array of 1, 4 or 8 lanes. Kernels must know that width when
they compile, so it is given as the length of a tuple, `lanes`. A tile has up to 8 lines and 32
values, so that a narrow table fills wide registers as well.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from setaccio.compute.vector import address_of
from setaccio.compute.vector_type import Vector, call_llvm, shuffle

_I64 = ir.IntType(64)


def _height(lanes: Any) -> int:
    return min(8, 32 // lanes.count)


def _tile(dtype: Any, lanes: Any) -> Vector:
    return Vector(dtype, _height(lanes) * lanes.count)


def _constant(lanes: Any, number: int) -> Any:
    return types.literal(number)(lanes), lambda *_: _I64(number)


width = intrinsic(lambda _, lanes: _constant(lanes, lanes.count))
"""``len(lanes)``, as the constant that `vector.load` needs."""

height = intrinsic(lambda _, lanes: _constant(lanes, _height(lanes)))
"""The lines in a tile, likewise."""

size = intrinsic(lambda _, lanes: _constant(lanes, _height(lanes) * lanes.count))
"""The values in a tile, likewise."""


def _lines(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """A pointer to each line of a tile. Past `count`, the last line is repeated."""
    (table, numbers, start, count), lanes = values[:4], kinds[4].count
    line = ir.VectorType(context.get_value_type(kinds[0].dtype), lanes)
    pointers = []
    for step in range(_height(kinds[4])):
        place = call_llvm(builder, "smin.i64", _I64, _I64(step), builder.sub(count, _I64(1)))
        number = address_of(context, builder, kinds[1], numbers, builder.add(start, place), _I64(1))
        offset = builder.mul(builder.zext(builder.load(number), _I64), _I64(lanes))
        address = address_of(context, builder, kinds[0], table, offset, _I64(lanes))
        pointers.append(builder.bitcast(address, line.as_pointer()))
    return pointers


@intrinsic
def gather(_: Any, table: Any, numbers: Any, start: Any, count: Any, lanes: Any) -> Any:
    """The lines ``numbers[start : start + count]``, which are unsigned and at least one."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = _lines(context, builder, signature.args, values)
        parts = [builder.load(pointer, align=1) for pointer in pointers]
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [shuffle(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
        return parts[0]

    return _tile(table.dtype, lanes)(table, numbers, types.int64, types.int64, lanes), emit


@intrinsic
def scatter(_: Any, table: Any, numbers: Any, start: Any, count: Any, lanes: Any, tile: Any) -> Any:
    """Undo `gather`. Lines are written last first, so those past `count` are overwritten."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = _lines(context, builder, signature.args, values)
        for step, pointer in reversed(list(enumerate(pointers))):
            own = range(step * lanes.count, (step + 1) * lanes.count)
            builder.store(shuffle(builder, values[5], values[5], own), pointer, align=1)

    return types.none(table, numbers, types.int64, types.int64, lanes, tile), emit


def _spread(vector: Any, lanes: Any, source: Callable[[int], int]) -> Any:
    kind = _tile(vector.dtype, lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return shuffle(builder, values[0], values[0], [*map(source, range(kind.lanes))])

    return kind(vector, lanes), emit


by_line = intrinsic(lambda _, vector, lanes: _spread(vector, lanes, lambda i: i // lanes.count))
"""A tile from one value for each of its lines."""

by_lane = intrinsic(lambda _, vector, lanes: _spread(vector, lanes, lambda i: i % lanes.count))
"""A tile from one value for each of its lanes."""


@intrinsic
def total(_: Any, tile: Any, lanes: Any) -> Any:
    """The sum of the lines of a tile of floats."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        while (half := sums.type.count // 2) >= lanes.count:
            low, high = (shuffle(builder, sums, sums, range(i, i + half)) for i in (0, half))
            sums = builder.fadd(low, high)
        return sums

    return Vector(tile.dtype, lanes.count)(tile, lanes), emit
