"""The arrays that kernels share."""

from typing import NamedTuple

import numpy as np

LANES = 8
"""Classes are held in blocks of this many, and a block is scored with one vector."""

BIAS, MISTAKES, EFFORT, CLASS_WEIGHT, CLASS_TOTAL, MET = range(6)
"""What `Model.tallies` holds for each class."""

COUNT, MEAN, SQUARES, FACTOR, CENTRE, SLOT = range(6)
"""What `Model.scales` holds for each feature; see `scaling`."""

ROWS, WEIGHT, CLASSES, SCALED, OBSERVED, COMMON, JUDGED, SHARPNESS, OFFSET, CURVATURE = range(10)
CROWDED, SKETCH = CURVATURE + 3, CURVATURE + 4
TOTALS = SKETCH + 128
"""What `Model.totals` holds. The curvature takes three places, and the sketch 128."""


class Model(NamedTuple):
    weights: np.ndarray  # [block, feature, lane]; the last feature is never learned
    tallies: np.ndarray  # [block, 6, lane]
    scales: np.ndarray  # [feature, 6]
    common: np.ndarray  # the features that are centred; totals[COMMON] of them
    totals: np.ndarray
    lanes: np.ndarray  # the lane of each class, counted across blocks


class Targets(NamedTuple):
    """Row r belongs to the classes in ``lanes[first[r]:last[r]]``."""

    first: np.ndarray
    last: np.ndarray
    lanes: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Targets":
        return Targets(self.first[rows], self.last[rows], self.lanes, self.weights[rows])
