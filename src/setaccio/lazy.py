"""Export a package's names without importing their modules until one is used."""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any


def exporter(package: str, exports: Mapping[str, Sequence[str]]) -> Callable[[str], Any]:
    """A ``__getattr__`` for `package`. `exports` lists the names that each of its modules gives."""
    homes = {name: home for home, names in exports.items() for name in names}

    def export(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(import_module(f"{package}.{homes[name]}"), name)
        setattr(sys.modules[package], name, value)
        return value

    return export
