"""Keep scikit-learn from importing what no command uses, which is half of a small job's time.

Only the command line does this, since it owns its process.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_UNUSED = "numpy.f2py", "numpy.testing", "pandas", "scipy.special", "scipy.stats"


class _StandIn(ModuleType):
    """Satisfies ``import name``, and imports the real module when something in it is wanted."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        package, _, own_name = name.rpartition(".")
        self._places = [(sys.modules, name)]
        if package:
            self._places.append((vars(import_module(package)), own_name))
        for table, key in self._places:
            table[key] = self

    def withdraw(self) -> None:
        while self._places:
            table, key = self._places.pop()
            del table[key]

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__") and attribute not in ("__all__", "__path__"):  # only a look
            raise AttributeError(attribute)
        self.withdraw()
        return getattr(import_module(self.__name__), attribute)


def import_scikit_learn() -> None:
    if "sklearn" not in sys.modules:
        stand_ins = {name: _StandIn(name) for name in _UNUSED if name not in sys.modules}
        import_module("sklearn.base")
        if "pandas" in stand_ins:  # libraries look for its classes wherever it seems to be loaded
            stand_ins["pandas"].withdraw()
