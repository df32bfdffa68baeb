"""Plant trees for a batch of queries, and share their nodes out among threads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from setaccio.compute.threads import run
from setaccio.tree.columns import Columns
from setaccio.tree.growth import CANDIDATE, NODE, UNDECIDED, Training, Tree, Workspace, grow
from setaccio.tree.tally import Tally

_CELLS_A_CALL = 8_000_000  # tens of milliseconds
# Oza and Russell's bootstrap: each row draws its own count, so new rows leave the old ones' alone.
_POISSON = np.repeat(np.arange(6, dtype=np.uint32), [94, 94, 47, 16, 4, 1])


class Shoot(NamedTuple):
    """A node that waits, with rows of its own, so that any thread can grow it."""

    tree: Tree
    rows: np.ndarray
    node: np.void


def plant(training: Training, queries: Columns, n_classes: int, seed: int | None) -> Shoot:
    """A tree's root. With a `seed`, its rows are a bootstrap sample."""
    n_rows = len(training.labels)
    copies = np.ones(n_rows, np.uint32)
    if seed is not None:
        drawn = _POISSON[np.frombuffer(np.random.default_rng(seed).bytes(n_rows), np.uint8)]
        copies = drawn if 0 < drawn.sum() < len(training.n_log_n) else copies
    rows = np.flatnonzero(copies != 0).astype(np.uint32)
    order = np.arange(queries.n_rows, dtype=np.uint32)
    class_sizes = np.bincount(training.labels, copies, n_classes)
    tree = Tree(copies, class_sizes, queries, order, np.zeros((queries.n_rows, n_classes)))
    node = np.array((0, len(rows), 0, len(order), seed or 0, UNDECIDED, 0, 0), NODE)[()]
    return Shoot(tree, rows, node)


def advance(training: Training, shoot: Shoot, budget: int) -> tuple[list[Shoot], Workspace]:
    """Grow a shoot until about `budget` cells are read, and return those that it leaves."""
    tree, rows, node = shoot
    n_classes, width = tree.shares.shape[1], len(training.forms)
    room = len(rows) + n_classes
    dense = len(training.ranks.columns.values) == len(tree.copies) * width
    tally = Tally(
        totals=np.empty(n_classes + 1, np.int64),
        tags=np.empty(len(rows), np.int64),
        members=np.zeros(0 if dense else len(tree.copies), np.int64),
        runs=np.empty((2, room + 1), np.int64),
        bins=np.empty(4 * room + 2048, np.int64),
    )
    counts, candidates = np.empty((4, n_classes), np.int64), np.empty(width + 1, CANDIDATE)
    space = Workspace(tally, counts, np.arange(width), candidates)
    stack = np.empty(node["queries_to"] - node["queries_from"] + 2, NODE)
    stack[0] = node
    stack[0]["rows_from"], stack[0]["rows_to"] = 0, len(rows)
    waiting = stack[: grow(training, tree, rows, stack, space, budget)].copy()
    return [Shoot(tree, rows[n["rows_from"] : n["rows_to"]].copy(), n) for n in waiting], space


def class_shares(training: Training, roots: Sequence[Shoot], threads: int) -> list[np.ndarray]:
    """Each tree's class probabilities for its queries."""
    shoots = list(roots)
    fair_share = sum(len(root.rows) for root in roots) * 1.3 / threads

    def step(shoot: Shoot) -> list[Shoot]:
        budget = _CELLS_A_CALL
        if len(shoot.rows) > fair_share:  # one node only, to make work for the other threads
            budget = len(shoot.rows) * (training.criterion.n_candidates + 1) + 1
        return advance(training, shoot, budget)[0]

    while shoots:
        shoots.sort(key=lambda shoot: -len(shoot.rows))
        shoots = [shoot for left in run(step, shoots, threads) for shoot in left]
    return [root.tree.shares[_inverse(root.tree.order)] for root in roots]


def _inverse(order: np.ndarray) -> np.ndarray:
    places = np.empty(len(order), np.intp)
    places[order] = np.arange(len(order))
    return places
