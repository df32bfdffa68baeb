"""One tree as far as it has grown: its answers, and the sharing of its growth among threads."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from setaccio.compute.jit import kernel
from setaccio.compute.threads import checkpoint, run
from setaccio.tree.arena import Arena
from setaccio.tree.growth import Effort, grow, settle, walk
from setaccio.tree.lines import Lines
from setaccio.tree.state import NONE, Training, Tree, Workspace, workspace
from setaccio.tree.survey import survey

_CELLS_A_CALL = 8e6  # tens of milliseconds
_THREADED_CELLS = 60_000  # in the nodes that wait, and so several times as many below them
_HEAVY_CELLS = 300_000  # from which one node repays sharing its columns
_TASKS_A_THREAD = 3
_SPLIT_A_CALL = 3e5  # rows, by the tests that queries with gaps take
_MOST_BYTES, _MOST_BYTES_A_ROW = 1 << 27, 256


class Sapling:
    """A tree of `training`, from a bootstrap sample unless `seed` is `NONE`.

    Only a tree that tries every column may have several threads. Queries with gaps can ask for ever
    more nodes, so a tree that grows too large begins again.
    """

    def __init__(self, training: Training, seed: int, thorough: bool) -> None:
        self._training, self._seed, self.thorough = training, seed, thorough
        self._plant()

    @property
    def tree(self) -> Tree:
        return self._arena.tree

    def answer(self, queries: Lines, threads: int) -> np.ndarray:
        """Each query's class shares."""
        parts = [
            (asked, self.tree.shares.take(ends, 0)) for asked, ends in self.ends(queries, threads)
        ]
        if len(parts) == 1:
            return parts[0][1]
        asked, shares = map(np.concatenate, zip(*parts, strict=True))
        return shares[asked.argsort()]

    def ends(self, queries: Lines, threads: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some queries and the nodes where they end, which last until the next are asked for."""
        if self._overgrown():
            self._plant()
        unanswered = np.arange(len(queries.starts) - 1)
        waiting, at = unanswered.copy(), np.zeros(len(unanswered), np.int64)
        while count := walk(self.tree, queries, waiting, at, len(self._training.columns)):
            waiting = waiting[:count]
            if self._overgrown() and count < len(unanswered):
                ended = np.setdiff1d(unanswered, waiting, assume_unique=True)
                yield ended, at[ended]
                self._plant()
                unanswered, at[waiting] = waiting.copy(), 0
            checkpoint()
            self._grow(queries, waiting, at, threads)
            self.nbytes = self._arena.bytes_used()
        yield unanswered, at[unanswered]

    def _overgrown(self) -> bool:
        return self.nbytes > _MOST_BYTES + _MOST_BYTES_A_ROW * len(self._training.labels)

    def _plant(self) -> None:
        self._arena, self.nbytes = Arena(self._training, self._seed, self.thorough), 0
        self.notes: dict[Any, Any] = {}
        """For those who read the nodes: it lasts as long as their numbers do."""

    def _grow(self, queries: Lines, waiting: np.ndarray, at: np.ndarray, threads: int) -> None:
        """Take some steps toward the ends of the `waiting` queries."""
        training, nodes = self._training, self.tree.nodes
        if self.thorough:  # the newest nodes first, so that little is half done at a new beginning
            waiting = waiting[(-at[waiting]).argsort(kind="stable")]
        tasks, effort = [waiting], Effort(_CELLS_A_CALL)
        rooms = self._arena.rooms(_TASKS_A_THREAD * threads if threads > 1 else 1, len(waiting))
        if threads > 1:
            tasks, effort = self._share(waiting, at, rooms[0], threads)

        def work(task: int) -> None:
            asked = tasks[task]
            largest = _sizes(nodes, at[asked]).max() if len(asked) < 100 else len(training.labels)
            space = workspace(training, largest, training.columns)
            grow(training, self.tree, rooms[task], queries, asked, at, space, effort)

        run(work, range(len(tasks)), threads)

    def _share(
        self, waiting: np.ndarray, at: np.ndarray, room: np.ndarray, threads: int
    ) -> tuple[list[np.ndarray], Effort]:
        """Groups of queries that threads can take down side by side, or one that will make some.

        Only nodes that have not been surveyed are sure to have no members in common.
        """
        nodes, cells_a_row = self.tree.nodes, self._training.cells_a_row
        fresh = waiting[nodes["drawn"][at[waiting]] == NONE]
        numbers, owners = np.unique(at[fresh], return_inverse=True)
        cells = _sizes(nodes, numbers) * cells_a_row
        if cells.sum() <= _THREADED_CELLS:
            if len(fresh):
                return [fresh], Effort(_CELLS_A_CALL)
            return [waiting], Effort(_SPLIT_A_CALL, surveys=False)
        if cells.max() * threads < 1.3 * cells.sum():
            turns = (-cells).argsort().argsort() % (_TASKS_A_THREAD * threads)
            tasks = [fresh[turns[owners] == turn] for turn in range(turns.max() + 1)]
            return tasks, Effort(_CELLS_A_CALL)
        largest = numbers[cells.argmax()]
        if cells.max() > _HEAVY_CELLS and nodes["test"][largest] == NONE:
            self._survey_together(largest, room, threads)
            return [], Effort(0.0)
        return [fresh[at[fresh] == largest]], Effort(1.0 if len(fresh) > 1 else _CELLS_A_CALL)

    def _survey_together(self, number: int, room: np.ndarray, threads: int) -> None:
        """Share one node's columns among threads."""
        training, node = self._training, self.tree.nodes[number]
        members = self.tree.members[node["start"] : node["stop"]]

        def work(first: int) -> tuple[Workspace, np.ndarray]:
            space = workspace(training, len(members), training.columns[first::threads])
            tests = space.candidates[: _survey(training, members, space)]
            return space, tests if self.thorough or not len(tests) else tests[
                [tests["score"].argmax()]
            ]

        spaces, found = zip(*run(work, range(threads), threads), strict=True)
        tests = np.concatenate(found)
        space = spaces[0]._replace(candidates=tests[tests["column"].argsort()])
        _settle(training, self.tree, room, number, space)


def _sizes(nodes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    return nodes["stop"][numbers] - nodes["start"][numbers]


@kernel
def _survey(training: Training, members: np.ndarray, space: Workspace) -> int:
    return survey(training, members, NONE, 0, space)[0]


@kernel
def _settle(
    training: Training, tree: Tree, room: np.ndarray, number: int, space: Workspace
) -> None:
    settle(training, tree, room, number, space, len(space.candidates), len(training.columns))
