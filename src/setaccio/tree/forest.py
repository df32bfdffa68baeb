"""Plant trees for a batch of queries, and share their nodes out among threads."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from setaccio.compute.threads import run
from setaccio.tree.columns import Columns
from setaccio.tree.growth import grow
from setaccio.tree.state import CANDIDATE, NODE, UNDECIDED, Training, Tree, Workspace
from setaccio.tree.tally import Tally

_NONE = np.empty(0, CANDIDATE)
_HEAVY_CELLS = 400_000  # from which one node repays starting threads
_CELLS_A_CALL = 8_000_000  # tens of milliseconds
# Oza and Russell's bootstrap: each row draws its own count, so new rows leave the old ones' alone.
_POISSON = np.repeat(np.arange(6, dtype=np.uint32), [94, 94, 47, 16, 4, 1])


class Shoot(NamedTuple):
    """A node that waits, with rows of its own, so that any thread can grow it."""

    tree: Tree
    rows: np.ndarray
    node: Any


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


def advance(
    training: Training,
    shoot: Shoot,
    budget: int,
    columns: range | None = None,
    surveyed: np.ndarray = _NONE,
) -> tuple[list[Shoot], Workspace]:
    """Grow a shoot until about `budget` cells are read, and return those that it leaves.

    A budget of 1 takes one step, which may try only some `columns`, beside tests `surveyed` before.
    """
    tree, rows, node = shoot
    n_classes, width = tree.shares.shape[1], len(training.forms)
    room = len(rows) + n_classes
    dense = training.ranks.by_rank is training.ranks.columns
    tally = Tally(
        totals=np.empty(n_classes + 1, np.int64),
        tags=np.empty(len(rows), np.int64),
        members=np.zeros(0 if dense else len(tree.copies), np.int64),
        used=np.zeros(width + 1, np.uint8),
        runs=np.empty((2, room + 1), np.int64),
        bins=np.empty(4 * room + 2048, np.int64),
    )
    counts, candidates = np.empty((4, n_classes), np.int64), np.empty(width + 1, CANDIDATE)
    tally.used[-1], candidates[: len(surveyed)] = 1, surveyed
    deck = (
        np.arange(width)
        if columns is None
        else np.arange(columns.start, columns.stop, columns.step)
    )
    space = Workspace(tally, counts, deck, candidates, len(surveyed))
    stack = np.empty(node["queries_to"] - node["queries_from"] + 2, NODE)
    stack[0] = node
    stack[0]["rows_from"], stack[0]["rows_to"] = 0, len(rows)
    waiting = stack[: grow(training, tree, rows, stack, space, budget)].copy()
    return [Shoot(tree, rows[n["rows_from"] : n["rows_to"]].copy(), n) for n in waiting], space


def tried(space: Workspace) -> np.ndarray:
    """The candidates of the node that was last decided."""
    columns = space.candidates["column"][: space.surveyed + len(space.deck) + 1]
    return space.candidates[: np.argmax(columns == UNDECIDED)]


def class_shares(training: Training, roots: Sequence[Shoot], threads: int) -> list[np.ndarray]:
    """Each tree's class probabilities for its queries."""
    shoots, gaps = list(roots), bool(np.isnan(roots[0].tree.queries.values).any())
    while shoots:
        shoots.sort(key=lambda shoot: -len(shoot.rows))
        largest, heavy = shoots[0], [shoot for shoot in shoots if _is_heavy(training, shoot)]
        if _outweighs(largest, heavy, threads) and largest.node["column"] == UNDECIDED:
            shoots[:1] = _decide_together(training, largest, threads, gaps)
        elif _outweighs(largest, heavy, threads) or _outweighs(largest, roots, threads):
            shoots[:1] = advance(training, largest, 1)[0]  # to make work for the other threads
        else:
            grown = run(lambda shoot: advance(training, shoot, _CELLS_A_CALL)[0], shoots, threads)
            shoots = [shoot for left in grown for shoot in left]
    return [root.tree.shares[_inverse(root.tree.order)] for root in roots]


def _outweighs(shoot: Shoot, others: Sequence[Shoot], threads: int) -> bool:
    """Whether `shoot` has well over one thread's share of the rows of `others`."""
    return threads > 1 and len(shoot.rows) * threads > 1.3 * sum(len(o.rows) for o in others) > 0


def _is_heavy(training: Training, shoot: Shoot) -> bool:
    width, cells = len(training.forms), len(training.ranks.columns.values)
    cost = cells * len(shoot.rows) / len(training.labels) + 20 * min(width, 20 * len(shoot.rows))
    return training.criterion.n_candidates == width and cost > _HEAVY_CELLS


def _decide_together(training: Training, shoot: Shoot, threads: int, gaps: bool) -> list[Shoot]:
    """Share one node's columns among threads, each with a stand-in for the queries.

    Only if the queries have `gaps` can any test but the best be taken.
    """
    node = shoot.node.copy()
    node["queries_from"], node["queries_to"] = 0, 1

    def survey(first: int) -> np.ndarray:
        tree = shoot.tree._replace(order=np.zeros(1, np.uint32), shares=shoot.tree.shares[:1] * 0)
        tests = tried(
            advance(
                training,
                Shoot(tree, shoot.rows, node),
                1,
                range(first, len(training.forms), threads),
            )[1]
        )
        return tests if gaps or not len(tests) else tests[[tests["score"].argmax()]]

    surveyed = np.concatenate(run(survey, range(threads), threads))
    surveyed["taken"] = False
    return advance(training, shoot, 1, range(0), surveyed[surveyed["column"].argsort()])[0]


def _inverse(order: np.ndarray) -> np.ndarray:
    places = np.empty(len(order), np.intp)
    places[order] = np.arange(len(order))
    return places
