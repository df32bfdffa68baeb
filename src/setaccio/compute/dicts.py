"""Read a Python dict from a kernel, for methods that take one example a call.

In Python, copying a dict into arrays costs several times the arithmetic. These functions use
CPython's stable ABI. An object is passed as its ``id``, so the caller must keep it alive, and the
kernel must hold the GIL: compile it with `jit.locking_kernel`.
"""

import numpy as np
from numba import types

from setaccio.compute.jit import subroutine

UNKNOWN = 2**32 - 1

_ADDRESS = types.intp
size_of = types.ExternalFunction("PyDict_Size", types.intp(_ADDRESS))
_next = types.ExternalFunction("PyDict_Next", types.intc(*[_ADDRESS] * 4))
_get = types.ExternalFunction("PyDict_GetItemWithError", _ADDRESS(_ADDRESS, _ADDRESS))
_set = types.ExternalFunction("PyDict_SetItem", types.intc(*[_ADDRESS] * 3))
_new_int = types.ExternalFunction("PyLong_FromSsize_t", _ADDRESS(types.intp))
_as_int = types.ExternalFunction("PyLong_AsSsize_t", types.intp(_ADDRESS))
_as_float = types.ExternalFunction("PyFloat_AsDouble", types.float64(_ADDRESS))
_release = types.ExternalFunction("Py_DecRef", types.void(_ADDRESS))
_error = types.ExternalFunction("PyErr_Occurred", _ADDRESS())
_clear_error = types.ExternalFunction("PyErr_Clear", types.void())


@subroutine
def read_numbers(
    example: int, places: int, columns: np.ndarray, values: np.ndarray, keys: np.ndarray
) -> int:
    """Write each key and value of the dict `example`, and the key's int in the dict `places`.

    `columns` is uint32, and gets `UNKNOWN` for a key not in `places`. `keys` is intp, and two
    longer. Returns the count, or -1 if `example` is not a dict, is too long, or holds something
    that is not a number.
    """
    count = size_of(example)
    if not 0 <= count <= len(columns):
        _clear_error()
        return -1
    cursor, value, keys[-1] = keys[-1:].ctypes.data, keys[-2:].ctypes.data, 0
    previous, number = 0, 0.0
    for item in range(count):
        if not _next(example, cursor, keys[item:].ctypes.data, value):
            return -1
        if keys[-2] != previous:  # counts and flags are mostly one object
            previous, number = keys[-2], _as_float(keys[-2])
            if number == -1 and _error():
                break
        values[item] = number
    for item in range(0 if _error() else count):
        place = _get(places, keys[item])
        columns[item] = _as_int(place) if place else UNKNOWN
        if not place and _error():
            break
    if _error():
        _clear_error()
        return -1
    return count


@subroutine
def number_keys(places: int, columns: np.ndarray, keys: np.ndarray, first: int) -> bool:
    """Give each key that `read_numbers` left unknown its int in the dict `places`.

    A key that is not there either is entered, as `first` plus the dict's size. Returns False if
    that fails.
    """
    for item in range(len(columns)):
        if columns[item] != UNKNOWN:
            continue
        place = _get(places, keys[item])
        if place:
            columns[item] = _as_int(place)
            continue
        columns[item] = first + size_of(places)
        number = _new_int(columns[item])
        failed = _error() != 0 or _set(places, keys[item], number) < 0
        _release(number)
        if failed:
            _clear_error()
            return False
    return True
