"""The one compile decorator.

Every option is set on every function, because a callee otherwise inherits its first caller's.
Arithmetic is IEEE: no fast-math, and division by zero gives infinity or NaN. A kernel that wants
a reordered sum says so with `setaccio.compute.vector`.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import extending, njit

from setaccio.compute.cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"fastmath": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL = {**_OPTIONS, "_nrt": False, "no_cpython_wrapper": True}


def _entry_point(function: F, *, allocates: bool) -> F:
    dispatcher = njit(nogil=True, _nrt=allocates, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(F, dispatcher)


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    It cannot allocate or return arrays: the caller passes them in. In exchange no references
    are counted, so slices and tuples of arrays cost nothing.
    """
    return _entry_point(function, allocates=False)


def allocating_kernel(function: F) -> F:
    """Like `kernel`, for a function that makes arrays. Slower to compile and to call."""
    return _entry_point(function, allocates=True)


def subroutine(function: F) -> F:
    """Compile a function that only kernels call. It cannot allocate."""
    return cast(F, njit(**_INTERNAL)(function))


def inline(function: F) -> F:
    """Like `subroutine`, and always inlined, so that vectors stay in registers."""
    return cast(F, njit(forceinline=True, **_INTERNAL)(function))


def overload(stub: Callable[..., Any]) -> Callable[[F], F]:
    """Implement `stub` in kernels by a function from argument types to an inlined body.

    This is how a kernel varies with a rule or a metric: a function passed as an argument would
    never hit the disk cache.
    """
    return cast(
        Callable[[F], F],
        extending.overload(stub, jit_options={**_INTERNAL, "forceinline": True}, strict=False),
    )
