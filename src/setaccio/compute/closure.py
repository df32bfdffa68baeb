"""A compiled function bound to its data, which a kernel calls without knowing either's type.

Numba compiles a kernel anew for each type of argument. Behind a `Closure`, each search engine is
compiled once instead of once for every metric, dtype and storage, at the price of an indirect call.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from setaccio.compute.jit import kernel, methods

_WORDS = 128  # the function's address, then its data


def _evaluate(target: Any, i: int, j: int) -> float:
    return target[0].distance(i, j)


def _words(context: Any, builder: Any, kind: Any, box: Any) -> tuple[Any, Any]:
    start = context.make_array(kind)(context, builder, box).data
    return start, builder.gep(start, [context.get_constant(types.int64, 1)])


@intrinsic
def _write(_: Any, box: Any, target: Any) -> Any:
    """Write `target`, and the address of its method ``distance(i, j) -> float``, into `box`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        layout = context.get_data_type(target)
        if context.get_abi_sizeof(layout) > 8 * (_WORDS - 1):
            raise TypeError(f"{target} is too large for a closure")
        typed = types.float64(types.CPointer(target), types.int64, types.int64)
        compiled = context.compile_subroutine(builder, _evaluate, typed)
        function = context.declare_function(builder.module, compiled.fndesc)
        address, data = _words(context, builder, box, values[0])
        builder.store(builder.ptrtoint(function, context.get_value_type(types.int64)), address)
        context.pack_value(builder, target, values[1], builder.bitcast(data, layout.as_pointer()))

    return types.none(box, target), emit


@intrinsic
def _call(_: Any, box: Any, i: Any, j: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, given = context.call_conv, (types.CPointer(box.dtype), types.int64, types.int64)
        address, data = _words(context, builder, box, values[0])
        kind = convention.get_function_type(types.float64, given)
        function = builder.inttoptr(builder.load(address), kind.as_pointer())
        function.args = [type("Argument", (), {"type": argument}) for argument in kind.args]
        status, result = convention.call_function(
            builder, function, types.float64, given, (data, *values[1:])
        )
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return result

    return types.float64(box, types.int64, types.int64), emit


@methods
class Closure(NamedTuple):
    box: np.ndarray

    def distance(self, i: int, j: int) -> float:
        return _call(self.box, i, j)


@kernel
def _bind(box: np.ndarray, target: Any) -> None:
    _write(box, target)


class Bound:
    """Hide `target`, a NamedTuple with ``distance(i, j)``, for the length of a ``with`` block.

    The closure points into `target`'s arrays, which the block keeps alive.
    """

    def __init__(self, target: Any) -> None:
        self._target = target

    def __enter__(self) -> Closure:
        box = np.empty(_WORDS, np.int64)
        _bind(box, self._target)
        return Closure(box)

    def __exit__(self, *_: object) -> None:
        del self._target
