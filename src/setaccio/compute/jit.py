"""The one compile decorator.

Every option is set on every function, because a callee otherwise inherits its first caller's.
Arithmetic is IEEE: no fast-math, and division by zero gives infinity or NaN. A kernel that wants
a reordered sum says so with `setaccio.compute.vector`.
"""

from collections.abc import Callable
from functools import cache
from inspect import isfunction
from typing import Any, TypeVar, cast

from numba import extending, njit, types
from numba.core.typing import templates

from setaccio.compute.cache import KernelCache
from setaccio.compute.pipeline import Pipeline

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)

_OPTIONS = {
    "fastmath": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "pipeline_class": Pipeline,
}
_INTERNAL = {**_OPTIONS, "_nrt": False, "no_cpython_wrapper": True}
_INLINED = {**_INTERNAL, "forceinline": True}


def _entry_point(function: F, *, nogil: bool) -> F:
    dispatcher = njit(nogil=nogil, _nrt=False, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(F, dispatcher)


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    It cannot allocate or return arrays: the caller passes them in. In exchange no references
    are counted, so slices and tuples of arrays cost nothing.
    """
    return _entry_point(function, nogil=True)


def locking_kernel(function: F) -> F:
    """Like `kernel`, for a short function that keeps the GIL so as to read Python objects."""
    return _entry_point(function, nogil=False)


def subroutine(function: F) -> F:
    """Compile a function that only kernels call. It cannot allocate."""
    dispatcher = njit(**_INTERNAL)(function)
    resolve = dispatcher.get_call_template
    # Numba would compile it again for each constant that it is given.
    dispatcher.get_call_template = lambda given, named: resolve(
        [*map(types.unliteral, given)], named
    )
    return cast(F, dispatcher)


def inline(function: F) -> F:
    """Like `subroutine`, and always inlined, so that vectors stay in registers."""
    return cast(F, njit(**_INLINED)(function))


_METHODS: dict[tuple[type, str], Any] = {}


def methods(cls: C) -> C:
    """Let kernels call the public methods of a NamedTuple, with positional arguments.

    They are `inline`. A kernel is compiled for each class that it is given, so classes with
    methods of the same names are interchangeable at no cost, whereas a function passed as an
    argument would never hit the disk cache. Numba needs the tuple to have a field.
    """
    for name, member in vars(cls).items():
        if isfunction(member) and not name.startswith("_"):
            _METHODS[cls, name] = inline(member)
    return cls


@templates.infer_getattr
class _Methods(templates.AttributeTemplate):
    key = types.BaseNamedTuple

    def generic_resolve(self, owner: Any, name: str) -> Any:
        method = _METHODS.get((owner.instance_class, name))
        return method and types.BoundFunction(_call_template(method), owner)


@cache
def _call_template(method: Any) -> type:
    """Teach Numba to type and to emit ``owner.method(...)`` as ``method(owner, ...)``."""
    callee = types.Dispatcher(method)

    class Call(templates.AbstractTemplate):
        key = (types.BaseNamedTuple, method.py_func.__qualname__, id(method))

        def generic(self, given: Any, keywords: Any) -> Any:
            given = self.this, *map(types.unliteral, given)
            return callee.get_call_type(self.context, given, keywords).as_method()

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_function(callee, signature)(builder, values)

    extending.lower_builtin(Call.key, types.VarArg(types.Any))(emit)
    return Call
