"""Winnow: linear classifiers that learn by multiplying their weights.

Each class is learned against the rest. `rules` has the three update rules and `loop` the one loop
that applies them. Before the loop, `scaling` turns input of any storage into a batch of sparse
rows; after it, `calibration` fits probabilities to the scores given before each update. `table`
owns the arrays. Every step takes the rows one at a time, so batch sizes never change a model.
"""

from setaccio.winnow.balanced import BalancedWinnow
from setaccio.winnow.mixing import mix
from setaccio.winnow.textbook import Winnow1, Winnow2, mistake_bound

__all__ = ["BalancedWinnow", "Winnow1", "Winnow2", "mistake_bound", "mix"]
