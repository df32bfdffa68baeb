"""Read a Python dict from a kernel, for methods that take one example a call.

In Python, copying a dict into arrays costs several times the arithmetic. These functions use
CPython's stable ABI. An object is passed as its ``id``, so the caller must keep it alive, and the
kernel must hold the GIL: compile it with `jit.locking_kernel`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import typeof, types

from setaccio.compute.jit import subroutine

_ADDRESS = types.intp
_size = types.ExternalFunction("PyDict_Size", types.intp(_ADDRESS))
_next = types.ExternalFunction("PyDict_Next", types.intc(*[_ADDRESS] * 4))
_get = types.ExternalFunction("PyDict_GetItem", _ADDRESS(_ADDRESS, _ADDRESS))
_as_int = types.ExternalFunction("PyLong_AsSsize_t", types.intp(_ADDRESS))
_as_float = types.ExternalFunction("PyFloat_AsDouble", types.float64(_ADDRESS))
_error = types.ExternalFunction("PyErr_Occurred", _ADDRESS())
_clear_error = types.ExternalFunction("PyErr_Clear", types.void())


def bind(kernel: Any, arguments: tuple[Any, ...], rest: tuple[Any, ...]) -> Callable[..., Any]:
    """`kernel` with its first `arguments` fixed, to be called with values of the types of `rest`.

    The call skips Numba's inspection of types, which is slow for tuples of arrays.
    """
    return partial(kernel.compile(tuple(map(typeof, arguments + rest))), *arguments)


@subroutine
def read_numbers(
    example: int, places: int, columns: np.ndarray, values: np.ndarray, cursor: np.ndarray
) -> int:
    """Write each value of the dict `example`, and its key's int in the dict `places` or else -1.

    `cursor` is scratch for 3 intp. Returns the count, or -1 if `example` is not a dict, holds
    something that is not a number, or is longer than `columns`.
    """
    count = _size(example)
    if not 0 <= count <= len(columns):
        _clear_error()
        return -1
    address, step = cursor.ctypes.data, cursor.itemsize
    cursor[0] = 0
    for item in range(count):
        if not _next(example, address, address + step, address + 2 * step):
            return -1
        place = _get(places, cursor[1])
        columns[item] = _as_int(place) if place else -1
        values[item] = _as_float(cursor[2])
        if values[item] == -1 and _error():
            _clear_error()
            return -1
    return count
