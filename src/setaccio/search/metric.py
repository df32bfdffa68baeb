"""Which distance a search uses."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

Rows: TypeAlias = np.ndarray | sparse.csr_array | sparse.csr_matrix
"""A matrix of finite numbers: dense, or CSR with sorted indices and none repeated."""

NAMES = ("minkowski", "cosine", "jaccard", "hamming")


@dataclass(frozen=True, eq=False)
class Metric:
    """A distance, on columns that count as ``(x - offset) * weights``.

    Scaling is part of the metric so that no scaled copy of the rows is needed.

    Attributes
    ----------
    name
        One of `NAMES`.
    p
        Minkowski's exponent, above 0. Infinity gives Chebyshev's distance.
    weights
        One number of 0 or more for each column. Jaccard and Hamming count a column this many times.
    offset
        One number for each column. Only cosine heeds it.
    """

    name: str = "minkowski"
    p: float = 2.0
    weights: np.ndarray | None = None
    offset: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.name not in NAMES or not self.p > 0:
            raise ValueError(f"no metric is called {self.name!r} with p={self.p}")

    def scaling(self, width: int) -> tuple[np.ndarray, np.ndarray]:
        """The weights and the offset as kernels take them: float64, and empty when absent."""
        offset = self.offset if self.name == "cosine" else None
        return _per_column(self.weights, width), _per_column(offset, width)


_ABSENT = np.empty(0)


def _per_column(values: np.ndarray | None, width: int) -> np.ndarray:
    if values is None:
        return _ABSENT
    if np.shape(values) != (width,):
        raise ValueError(f"expected one value for each of {width} columns, not {np.shape(values)}")
    return np.require(values, np.float64, ["C", "W", "E"])
