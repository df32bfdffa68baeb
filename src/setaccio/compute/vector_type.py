"""An LLVM vector as a Numba value, with Python's operators.

Operators work lane by lane, in the lanes' own type: integers wrap, and a scalar operand is cast to
that type and repeated. A comparison gives a mask, which is a vector of booleans.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model


class Vector(types.Type):
    """`lanes` values of one dtype. LLVM splits a vector of any length into native registers."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"{dtype}x{lanes}")

    def pick(self, floating: Any, signed: Any, unsigned: Any) -> Any:
        """The choice that suits the lanes' type."""
        if isinstance(self.dtype, types.Float):
            return floating
        return signed if getattr(self.dtype, "signed", False) else unsigned


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.lanes))


def shuffle(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    """The chosen lanes of two LLVM vectors laid end to end."""
    order = ir.VectorType(ir.IntType(32), len(lanes))(list(lanes))
    return builder.shuffle_vector(first, second, order)


def repeat(builder: Any, scalar: Any, lanes: int) -> Any:
    """An LLVM vector with `scalar` in every lane."""
    empty = ir.VectorType(scalar.type, 1)(ir.Undefined)
    single = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return shuffle(builder, single, empty, [0] * lanes)


def operands(context: Any, builder: Any, kind: Vector, given: Any, values: Any) -> list[Any]:
    """`values`, of types `given`, as vectors of type `kind`."""
    return [
        value
        if isinstance(source, Vector)
        else repeat(builder, context.cast(builder, value, source, kind.dtype), kind.lanes)
        for source, value in zip(given, values, strict=True)
    ]


def common_type(*given: Any) -> Vector | None:
    """The one vector type among operands that are otherwise scalars."""
    others = {kind for kind in given if not isinstance(kind, types.Number | types.Boolean)}
    kind = others.pop() if len(others) == 1 else None
    return kind if isinstance(kind, Vector) else None


def suffix(kind: Any) -> str:
    """An LLVM type as the names of overloaded intrinsics spell it."""
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{suffix(kind.element)}"
    return str(kind.intrinsic_name)


def call_llvm(builder: Any, name: str, returns: Any, *arguments: Any, **options: Any) -> Any:
    """Call the intrinsic ``llvm.<name>``."""
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, arguments, **options)


def _define(symbol: Callable[..., Any], methods: Sequence[str], relation: str = "") -> None:
    """Give vectors an operator, by the builder's methods for floats, signed and unsigned."""

    @infer_global(symbol)
    class Typing(AbstractTemplate):
        def generic(self, given: Any, _: Any) -> Any:
            kind = common_type(*given)
            return kind and (Vector(types.boolean, kind.lanes) if relation else kind)(*given)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = next(kind for kind in signature.args if isinstance(kind, Vector))
        method = getattr(builder, kind.pick(*methods))
        vectors = operands(context, builder, kind, signature.args, values)
        return method(relation, *vectors) if relation else method(*vectors)

    for pair in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(symbol, *pair)(emit)


for _name, _methods in {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "truediv": ("fdiv", "", ""),
    "and": ("", "and_", "and_"),
    "or": ("", "or_", "or_"),
    "xor": ("", "xor", "xor"),
    "lshift": ("", "shl", "shl"),
    "rshift": ("", "ashr", "lshr"),
}.items():
    _define(getattr(operator, f"__{_name}__"), _methods)
    _define(getattr(operator, f"__i{_name}__"), _methods)

for _name, _relation in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), ("fcmp_ordered", "icmp_signed", "icmp_unsigned"), _relation)
_define(operator.ne, ("fcmp_unordered", "icmp_signed", "icmp_unsigned"), "!=")
