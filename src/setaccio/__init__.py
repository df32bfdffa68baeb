"""Classifiers that learn from each new example at once and can say why they answered.

Names load on first use: scikit-learn and Numba take a second to import, which
``setaccio --help`` should not pay.
"""

from importlib import import_module
from typing import Any

from setaccio.lazy import exporter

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
__all__ = sorted(name for names in _EXPORTS.values() for name in names)
_export = exporter(__name__, _EXPORTS)


def __getattr__(name: str) -> Any:
    return import_module(f"setaccio.{name}") if name in ("distributed", "river") else _export(name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
