"""The arrays that travel together while a tree grows."""

from typing import NamedTuple

import numpy as np

from setaccio.tree.columns import Columns, Ranks
from setaccio.tree.tally import Tally

UNDECIDED = -1

NODE = np.dtype(
    [
        (name, np.int64)
        for name in (
            "rows_from",
            "rows_to",
            "queries_from",
            "queries_to",
            "seed",
            "column",
            "low",
            "high",
        )
    ]
)
"""A range of a tree's rows and one of its queries. `column` is `UNDECIDED`, or else that of the
test that all these queries take, at the ranks `low` and `high`."""

CANDIDATE = np.dtype(
    [
        ("column", int),
        ("low", int),
        ("high", int),
        ("taken", int),
        ("gain", float),
        ("score", float),
    ]
)


class Criterion(NamedTuple):
    ratio: bool
    """Score a test by its gain, less the bits that name it, over the entropy of its branches."""
    smoothing: float
    """How many rows a parent's class shares count for in its children."""
    n_candidates: int
    """How many columns to try at a node; fewer than all are drawn at random."""


class Training(NamedTuple):
    ranks: Ranks
    labels: np.ndarray
    forms: np.ndarray
    n_log_n: np.ndarray
    criterion: Criterion


class Tree(NamedTuple):
    copies: np.ndarray
    """How many times each training row counts."""
    class_sizes: np.ndarray
    queries: Columns
    order: np.ndarray
    """Query numbers. Each waiting node owns a range of them."""
    shares: np.ndarray
    """Class probabilities in that order. A waiting node's first line holds its parent's."""


class Workspace(NamedTuple):
    tally: Tally
    counts: np.ndarray
    """(4, classes) The node's rows in each class; the classes' new numbers; two for the sweep."""
    deck: np.ndarray
    """Column numbers, in order between nodes."""
    candidates: np.ndarray
    """The tests tried at the last node, up to one whose column is `UNDECIDED`."""
    surveyed: int
    """How many of them were tried beforehand, on columns that `deck` lacks."""
