"""The rows that are left out in turn, and what scores them."""

from typing import NamedTuple, Protocol

import numpy as np

from setaccio.neighbors.votes import Voters


class Queries(NamedTuple):
    """Stored rows, each in one of two `halves`.

    The best of many scores flatters itself. So a candidate chosen on one half is reported by its
    score on the other.
    """

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    halves: np.ndarray


class Tally(Protocol):
    """Scores every k and vote rule from one list of neighbours."""

    def add(self, places: np.ndarray, voters: Voters) -> None:
        """Take the voters of the queries at `places`, from any thread."""

    def scores(self) -> np.ndarray:
        """(3, candidates, 2): for all and for each half, the score and what breaks its ties."""


def draw_queries(targets: np.ndarray, weights: np.ndarray | None, most: int) -> Queries:
    """At most `most` rows, spread evenly over the targets, as are the halves and the folds."""
    rows = np.random.default_rng(0).permutation(len(targets))
    rows = rows[np.argsort(targets[rows], kind="stable")]
    if len(rows) > most:
        rows = rows[np.arange(most) * len(rows) // most + len(rows) // most // 2]
    chosen = targets[rows] if targets.dtype.kind == "f" else targets[rows].astype(np.int64)
    weights = np.ones(len(rows)) if weights is None else weights[rows]
    return Queries(rows, chosen, weights, np.arange(len(rows)) % 2)
