"""Call a kernel again and again on the same arrays, for the price of a pointer.

Numba inspects and unpacks each array argument at every call, which for a tuple of twenty costs
more than a small kernel's work. `bind` unpacks them once, into memory that the kernel reads back
with `fetch`.
"""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, cast

import numpy as np
from numba import typeof, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from setaccio.compute.jit import kernel

_COMPILED: dict[tuple[Any, Hashable], tuple[Any, Any, int]] = {}


def bind(function: Any, state: Any, variant: Hashable, *examples: Any) -> Callable[..., Any]:
    """A kernel of ``(kind, address, *rest)`` as a function of `rest`, typed as `examples` are.

    In the kernel, ``fetch(kind, address)`` is `state`. Finding its Numba type is slow, and is done
    once for each `variant`: states of one variant must have the same types throughout.
    """
    if (function, variant) not in _COMPILED:
        kind = typeof(state)
        entry = function.compile((types.TypeRef(kind), types.intp, *map(typeof, examples)))
        context = cpu_target.target_context
        size = context.get_abi_sizeof(context.get_value_type(kind))
        _COMPILED[function, variant] = entry, cast(Any, _stash).compile((kind, types.intp)), size
    entry, stash, size = _COMPILED[function, variant]
    memory = np.empty(size // 8 + 1, np.uint64)
    stash(state, memory.ctypes.data)
    return partial(entry, (state, memory), memory.ctypes.data)  # as `kind`, which keeps both alive


@intrinsic
def fetch(_: Any, kind: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.inttoptr(values[1], pointer))

    return kind.instance_type(kind, address), emit


@intrinsic
def _store(_: Any, state: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[0], builder.inttoptr(values[1], values[0].type.as_pointer()))

    return types.none(state, address), emit


@kernel
def _stash(state: Any, address: int) -> None:
    _store(state, address)
