"""The classes that a model file may hold.

A file names classes only through this table, so loading one can build nothing else. A class's
state is what ``__getstate__`` returns: None, booleans, numbers, strings, bytes, NumPy arrays and
scalars, CSR matrices, lists, tuples, dicts, and other storable objects. The names of classes and
of their attributes are part of the file format: changing one needs a migration.
"""

from typing import Protocol, TypeVar


class Storable(Protocol):
    def check_state(self) -> None:
        """Raise ValueError unless the attributes fit together.

        Runs on every loaded object, whose file may be forged. Kernels check no bounds, so this
        must verify each dtype, shape and index that they rely on.
        """


S = TypeVar("S", bound=Storable)

CLASSES: dict[str, type[Storable]] = {}


def storable(cls: type[S]) -> type[S]:
    """Let model files hold instances of the decorated class."""
    if CLASSES.setdefault(cls.__name__, cls).__module__ != cls.__module__:
        raise TypeError(f"two storable classes are called {cls.__name__}")
    return cls


def require(condition: object, what: str) -> None:
    """State one thing that ``check_state`` needs to be true."""
    if not condition:
        raise ValueError(f"expected {what}")
