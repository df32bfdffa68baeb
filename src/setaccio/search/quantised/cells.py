"""Rough k-means cells. They give each block a near centre, and each query a place to start.

Nothing here needs to be accurate: a poor cell costs time, and never an answer.
"""

import numpy as np

from setaccio.compute.matrix import dots, panels

_ROUNDS = 3
SAMPLE_PER_CELL = 24
_SECOND_TURN = 3  # cells


class Cells:
    def __init__(self, centres: np.ndarray) -> None:
        self.centres = centres
        self._packed = panels(-centres)
        self._halves = np.einsum("ij,ij->i", centres, centres) / 2

    @classmethod
    def fit(cls, sample: np.ndarray, count: int) -> "Cells":
        """Lloyd's algorithm, from the first `count` of the shuffled points `sample`."""
        cells = cls(sample[:count].copy())
        for _ in range(_ROUNDS):
            homes = cells.homes(sample)
            order = np.argsort(homes)
            _, starts, sizes = np.unique(homes[order], return_index=True, return_counts=True)
            cells = cls(np.add.reduceat(sample[order], starts) / sizes[:, None].astype(np.float32))
        return cells

    def _scores(self, points: np.ndarray) -> np.ndarray:
        """(points, cells), in the order of their distances."""
        return dots(points, self._packed)[:, : len(self.centres)] + self._halves

    def homes(self, points: np.ndarray) -> np.ndarray:
        """The nearest cell to each point."""
        if len(self.centres) == 1:
            return np.zeros(len(points), np.uint16)
        return self._scores(points).argmin(axis=1).astype(np.uint16)

    def turns(self, points: np.ndarray) -> np.ndarray:
        """(cells, points): 0 for a point's nearest cell, 1 for the next few, and 2 for the rest."""
        if len(self.centres) == 1:
            return np.zeros((1, len(points)), np.uint8)
        scores = self._scores(points)
        ranked = np.sort(scores, axis=1)
        turns = (scores > ranked[:, :1]).view(np.uint8)
        turns += scores > ranked[:, min(_SECOND_TURN, len(self.centres) - 1), None]
        return np.ascontiguousarray(turns.T)
