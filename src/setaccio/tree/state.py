"""The arrays that travel together while a tree grows."""

from typing import NamedTuple

import numpy as np

from setaccio.tree.lines import Lines
from setaccio.tree.ranks import Ranks

NONE = -1

THRESHOLD, ONE_VALUE, EVERY_VALUE = 0, 1, 2
"""The forms of test: x ≤ t; x = v; and a branch for each value of x."""

ROW_BITS = 24
"""A tree's *members* are 32 bits: a row's number in so many, and above them its copies."""

NODE = np.dtype(
    [
        ("test", np.int32),  # the best, from which the others are linked
        ("drawn", np.int32),  # how many columns have been tried; `NONE` before any survey
        ("parent", np.int32),
        ("via", np.int32),  # the parent's test that leads here
        ("start", np.int64),  # the range of its members
        ("stop", np.int64),
        ("seed", np.int64),
        ("trust", np.float64),  # the part of its shares that comes from its own rows
    ]
)

TEST = np.dtype(
    [
        ("column", np.int32),
        ("child", np.int32),  # for the values from `least` to `most`; the next node is for others
        ("least", np.float64),
        ("most", np.float64),
        ("low", np.int32),  # ranks, as `gain.Test` has them
        ("high", np.int32),
        ("next", np.int32),  # another test of the same node
        ("drawn", np.int32),  # the node's, once this was tried: an earlier draw is preferred
        ("gain", np.float64),  # in bits
        ("score", np.float64),
    ]
)


class Criterion(NamedTuple):
    ratio: bool
    """Score a test by its gain, less the bits that name it, over the entropy of its branches."""
    naming: float
    """The part of those bits that names its column."""
    shrinkage: float
    """A test of no merit, at a node of so many rows, changes the class shares by half."""
    n_candidates: int
    """How many columns to try at a node; fewer than all are drawn at random."""


class Training(NamedTuple):
    """What all the trees of a model read."""

    ranks: Ranks
    labels: np.ndarray
    class_sizes: np.ndarray
    columns: np.ndarray
    """Those that vary."""
    forms: np.ndarray
    alphabet: Lines
    """Each category's place in its column by name, so that the order of rows breaks no tie."""
    n_log_n: np.ndarray
    criterion: Criterion
    cells_a_row: float


class Tree(NamedTuple):
    """As much of a tree as has grown. The root is node 0."""

    nodes: np.ndarray
    tests: np.ndarray
    members: np.ndarray
    """A node's best test sorts its range in place. Any other test copies it."""
    counts: np.ndarray
    """(nodes, classes) The rows in each class."""
    shares: np.ndarray
    """(nodes, classes) The answer for a query that ends there."""
    thorough: bool
    """Whether nodes list every test tried, as explanations and queries with gaps need."""


NODES, TESTS, MEMBERS = range(3)
"""The lines of a tree's *room*, (3, 2): the start and end of a free range in each such array."""


class Workspace(NamedTuple):
    """One thread's memory, for nodes of up to m of the n rows, c classes and d columns."""

    counts: np.ndarray
    """(5, c + 1) The node's rows by class, and room to count them again."""
    tags: np.ndarray
    """(m,) A run of rank 0 for each member. Classes are renumbered, to skip those absent."""
    runs: np.ndarray
    """(2, m + 2) The runs of one column, and room to sort them."""
    bins: np.ndarray
    """(4 m + 2048,)"""
    row_tags: np.ndarray
    """(n,) For sparse rows only: `tags` by row number, and 0 outside the node."""
    row_ranks: np.ndarray
    """(n,) For sparse rows only: one column, spread out."""
    used: np.ndarray
    """(d + 1,) Whether the node's rows have each sparse column; last, whether that is known."""
    deck: np.ndarray
    """The columns to try, in order between nodes."""
    candidates: np.ndarray
    """(d + 1,) The tests just tried."""


def workspace(training: Training, n_members: int, columns: np.ndarray) -> Workspace:
    n_sparse = len(training.labels) if len(training.ranks.zeros) else 0
    return Workspace(
        np.zeros((5, len(training.class_sizes) + 1), np.int64),
        np.empty(n_members, np.int64),
        np.empty((2, n_members + 2), np.int64),
        np.empty(4 * n_members + 2048, np.int64),
        np.zeros(n_sparse, np.int64),
        np.empty(n_sparse, np.uint32),
        np.zeros(len(training.ranks.zeros) + 1, bool),
        columns.copy(),
        np.empty(len(columns) + 1, TEST),
    )
