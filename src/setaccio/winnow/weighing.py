"""How much each row counts."""

import numpy as np

from setaccio.compute.jit import kernel
from setaccio.winnow.arrays import (
    CLASS_TOTAL,
    CLASS_WEIGHT,
    CLASSES,
    LANES,
    ROWS,
    WEIGHT,
    Model,
    Targets,
)

BALANCED = -1.0
"""The class weight that stands for ``class_weight="balanced"``."""


@kernel
def weigh(model: Model, targets: Targets, weights: np.ndarray) -> None:
    """Write each row's sample weight over the mean so far, times the mean weight of its classes."""
    totals = model.totals
    for row in range(len(weights)):
        weight, own = targets.weights[row], 0.0
        totals[ROWS] += 1
        totals[WEIGHT] += weight
        lanes = targets.lanes[targets.first[row] : targets.last[row]]
        for lane in lanes:
            tally = model.tallies[lane // LANES, :, lane % LANES]
            totals[CLASSES] += tally[CLASS_TOTAL] == 0
            tally[CLASS_TOTAL] += weight / len(lanes)
            if tally[CLASS_WEIGHT] == BALANCED:
                own += totals[WEIGHT] / (totals[CLASSES] * tally[CLASS_TOTAL])
            else:
                own += tally[CLASS_WEIGHT]
        own = own if len(lanes) else 1.0
        weights[row] = weight * totals[ROWS] * own / (totals[WEIGHT] * max(1, len(lanes)))
