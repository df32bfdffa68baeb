"""Classifiers that learn from each new example at once and can say why they answered.

Names load on first use: scikit-learn and Numba take a second to import, which
``setaccio --help`` should not pay.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_EXPORTS = {
    "files": ("load", "read", "save"),
    "features": ("TextVectorizer",),
    "neighbors": (
        "KNeighborsClassifier",
        "KNeighborsClassifierCV",
        "KNeighborsRegressor",
        "KNeighborsRegressorCV",
        "KNeighborsTransformer",
        "NearestNeighbors",
        "condense",
        "edit",
        "likely_wrong_labels",
        "pairwise_distances",
    ),
    "rote": ("RoteClassifier",),
    "tree": ("LazyTreeClassifier",),
    "workflow": ("Model", "evaluate"),
    "winnow": ("BalancedWinnow", "Winnow1", "Winnow2", "mistake_bound"),
}
_HOMES = {name: home for home, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("distributed", "river"):
        return import_module(f"setaccio.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'setaccio' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"setaccio.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
