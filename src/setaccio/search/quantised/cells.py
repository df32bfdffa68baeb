"""Rough k-means cells. They give each block a near centre, and each query a place to start.

Nothing here needs to be accurate: a poor cell costs time, and never an answer.
"""

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.jit import inline, kernel
from setaccio.compute.matrix import dots, panels
from setaccio.compute.processor import TILE

MOST_CELLS = 256
_NUMBERS = np.arange(TILE, dtype=np.int32)
_ROUNDS = 3
SAMPLE_PER_CELL = 24
_SECOND_TURN = 3  # cells


@inline
def _nearest(products: np.ndarray, halves: np.ndarray) -> int:
    """The cell with the least half square less product. Its number rides in the low bits."""
    least = v.splat(np.float32(np.inf), TILE)
    for at in range(0, products.size, TILE):
        scores = v.reinterpret(v.load(products, at, TILE) + v.load(halves, at, TILE), np.int32)
        scores = (scores & -MOST_CELLS) | (v.load(_NUMBERS, 0, TILE) + at)
        least = v.minimum(v.reinterpret(scores, np.float32), least)
    return v.total(v.reinterpret(v.splat(v.smallest(least), 1), np.int32)) & MOST_CELLS - 1


@kernel
def _find_homes(products: np.ndarray, halves: np.ndarray, homes: np.ndarray) -> None:
    for point in range(homes.size):
        homes[point] = _nearest(products[point], halves)


@kernel
def _find_turns(products: np.ndarray, halves: np.ndarray, turns: np.ndarray) -> None:
    for point in range(len(products)):
        for cell in range(len(turns)):
            turns[cell, point] = 2
        for rank in range(min(1 + _SECOND_TURN, len(turns))):
            cell = _nearest(products[point], halves)
            products[point, cell], turns[cell, point] = np.nan, rank > 0


class Cells:
    def __init__(self, centres: np.ndarray) -> None:
        self.centres = centres
        self._packed = panels(-centres)
        self._halves = np.full(len(self._packed) * TILE, np.nan, np.float32)
        self._halves[: len(centres)] = np.einsum("ij,ij->i", centres, centres) / 2

    @classmethod
    def fit(cls, sample: np.ndarray, count: int) -> "Cells":
        """Lloyd's algorithm, from the first `count` of the well-mixed points `sample`."""
        cells = cls(sample[:count].copy())
        for _ in range(_ROUNDS):
            homes = cells.homes(sample)
            order = np.argsort(homes)
            _, starts, sizes = np.unique(homes[order], return_index=True, return_counts=True)
            cells = cls(np.add.reduceat(sample[order], starts) / sizes[:, None].astype(np.float32))
        return cells

    def homes(self, points: np.ndarray) -> np.ndarray:
        """The nearest cell to each point."""
        homes = np.zeros(len(points), np.uint16)
        if len(self.centres) > 1:
            _find_homes(dots(points, self._packed), self._halves, homes)
        return homes

    def turns(self, points: np.ndarray) -> np.ndarray:
        """(cells, points): 0 for a point's nearest cell, 1 for the next few, and 2 for the rest."""
        turns = np.zeros((len(self.centres), len(points)), np.uint8)
        if len(self.centres) > 1:
            _find_turns(dots(points, self._packed), self._halves, turns)
        return turns
