"""The arrays that kernels share."""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute.jit import methods

LANES = 8
"""Classes are held in blocks of this many, and a block is scored with one vector."""

BIAS, MISTAKES, EFFORT, CLASS_WEIGHT, CLASS_TOTAL, MET = range(6)
"""What `Model.tallies` holds for each class."""

COUNT, MEAN, SQUARES, FACTOR, CENTRE, SLOT = range(6)
"""What `Model.scales` holds for each feature; see `scaling`."""

ROWS, WEIGHT, CLASSES, OBSERVED, COMMON, JUDGED, SHARPNESS, OFFSET, CURVATURE = range(9)
"""What `Model.totals` holds. The curvature takes three places."""
TOTALS = CURVATURE + 3


class Model(NamedTuple):
    weights: np.ndarray  # [block, feature, lane]; the last feature is never learned
    tallies: np.ndarray  # [block, 6, lane]
    scales: np.ndarray  # [feature, 6]
    common: np.ndarray  # the features that are centred; totals[COMMON] of them
    totals: np.ndarray
    lanes: np.ndarray  # the lane of each class, counted across blocks


@methods
class Rows(NamedTuple):
    """Row r has ``values[first[r]:last[r]]``. Dense rows all share their `columns`."""

    first: np.ndarray
    last: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    dense: bool

    def row(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        first, last = self.first[row], self.last[row]
        start = 0 if self.dense else first
        return self.columns[start : start + last - first], self.values[first:last]


class Targets(NamedTuple):
    """Row r belongs to the classes in ``lanes[first[r]:last[r]]``."""

    first: np.ndarray
    last: np.ndarray
    lanes: np.ndarray
    weights: np.ndarray


class Batch(NamedTuple):
    """Rows ready to be learned, as CSR."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray  # float32
    squares: np.ndarray  # each row's squared length
    weights: np.ndarray  # each row's weight; about 1 on average
    scores: np.ndarray  # [block, row, lane], each written before its row is learned

    @classmethod
    def empty(cls, rows: int, values: int, blocks: int) -> "Batch":
        sparse = np.zeros(rows + 1, np.int64), np.empty(values, np.uint32), np.empty(values, "f4")
        return cls(*sparse, *np.empty((2, rows), "f4"), np.empty((blocks, rows, LANES)))


def take(parts: Any, chosen: np.ndarray | slice) -> Any:
    """The chosen rows of `Rows` or `Targets`. No values are copied."""
    fields = {"first", "last", "weights"}.intersection(parts._fields)
    return parts._replace(**{name: getattr(parts, name)[chosen] for name in fields})
