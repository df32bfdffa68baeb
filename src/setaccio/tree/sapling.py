"""One tree as far as it has grown: its memory, and the sharing of its growth among threads."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from setaccio.compute.jit import kernel
from setaccio.compute.threads import checkpoint, run
from setaccio.tree.growth import grow, plant, settle, walk
from setaccio.tree.lines import Lines
from setaccio.tree.state import NODE, NODES, NONE, TEST, Training, Tree, Workspace, workspace
from setaccio.tree.survey import survey

_CELLS_A_CALL = 8e6  # tens of milliseconds
_THREADED_CELLS = 30_000  # in the nodes that wait, and so several times as many below them
_HEAVY_CELLS = 150_000  # from which one node repays sharing its columns
_TASKS_A_THREAD = 3
_MOST_BYTES, _MOST_BYTES_A_ROW = 1 << 26, 256


class Sapling:
    """A tree of `training`, from a bootstrap sample unless `seed` is `NONE`.

    Only a tree of all the rows may have several threads.
    Queries with gaps can ask for ever more nodes, so a tree that grows too large begins again.
    """

    def __init__(self, training: Training, seed: int, thorough: bool) -> None:
        self._training, self._seed, self.thorough = training, seed, thorough
        self._plant()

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
        if self._overgrown:
            self._plant()
        unanswered = np.arange(len(queries.starts) - 1)
        waiting, at = unanswered.copy(), np.zeros(len(unanswered), np.int64)
        while count := walk(self.tree, queries, waiting, at, len(self._training.columns)):
            waiting = waiting[:count]
            if self._overgrown and count < len(unanswered):
                ended = np.setdiff1d(unanswered, waiting, assume_unique=True)
                yield ended, at[ended]
                self._plant()
                unanswered, at[waiting] = waiting.copy(), 0
            checkpoint()
            self._grow(queries, waiting, at, threads)
        yield unanswered, at[unanswered]

    def _plant(self) -> None:
        training, shape = self._training, (1, len(self._training.class_sizes))
        members = np.empty(len(training.labels), np.uint32)
        arrays = np.empty(1, NODE), np.empty(0, TEST), members, np.empty(shape, np.int32)
        self.tree = Tree(*arrays, np.empty(shape), self.thorough)
        plant(self.tree, self._seed, len(training.n_log_n) - 1)
        self._rooms: list[np.ndarray] = []
        self.nbytes, self._overgrown = members.nbytes, False
        self.notes: dict[Any, Any] = {}
        """For those who read the nodes: it lasts as long as their numbers do."""

    def _grow(self, queries: Lines, waiting: np.ndarray, at: np.ndarray, threads: int) -> None:
        """Take some steps toward the ends of the `waiting` queries."""
        training, nodes, budget = self._training, self.tree.nodes, _CELLS_A_CALL
        tasks = [waiting]
        if threads > 1:
            # Nodes that are not split yet share no members, so threads can grow them side by side.
            fresh = waiting[nodes["drawn"][at[waiting]] == NONE]
            numbers, firsts, owners = np.unique(at[fresh], return_index=True, return_inverse=True)
            cells = (nodes["stop"][numbers] - nodes["start"][numbers]) * training.cells_a_row
            if cells.sum() > _THREADED_CELLS and cells.max() * threads < 1.3 * cells.sum():
                turns = np.argsort(np.argsort(-cells)) % (_TASKS_A_THREAD * threads)
                tasks = [fresh[turns[owners] == turn] for turn in range(turns.max() + 1)]
            elif (
                cells.max(initial=0) > _HEAVY_CELLS
                and nodes["test"][numbers[cells.argmax()]] == NONE
            ):
                return self._survey_together(numbers[cells.argmax()], threads)
            elif cells.sum() > _THREADED_CELLS and len(fresh) > 1:
                tasks, budget = [fresh[firsts[[cells.argmax()]]]], 1.0  # to make work for others
        self._make_room(len(tasks), len(waiting))

        def work(task: int) -> None:
            asked = tasks[task]
            starts = nodes[at[asked]] if len(asked) < 100 else nodes[:1]
            space = workspace(training, (starts["stop"] - starts["start"]).max(), training.columns)
            grow(training, self.tree, self._rooms[task], queries, asked, at, space, budget)

        run(work, range(len(tasks)), threads)

    def _survey_together(self, number: int, threads: int) -> None:
        """Share one node's columns among threads."""
        self._make_room(1, 1)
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
        _settle(training, self.tree, self._rooms[0], number, space)

    def _make_room(self, n_tasks: int, n_queries: int) -> None:
        """See that each task has a range of its own in each array, enough for a step at least."""
        training, arrays = self._training, list(self.tree[:3])
        n_rows, listed = len(training.labels), self.thorough * training.criterion.n_candidates
        likely = min(n_rows // 2, 32 * n_queries) // n_tasks + 8  # nodes
        needs = 2, 3 + listed, self.thorough * n_rows
        wishes = likely, min(likely * (1 + listed) // 2, 1 << 16), 0
        self._rooms += [np.zeros((3, 2), np.int64) for _ in range(n_tasks - len(self._rooms))]
        for kind, array in enumerate(arrays):
            length, step = (
                len(array),
                max(2 * needs[kind], wishes[kind], len(array) // (2 * n_tasks)),
            )
            for room in self._rooms[:n_tasks]:
                if room[kind, 1] - room[kind, 0] < needs[kind]:
                    room[kind], length = (length, length + step), length + step
            arrays[kind] = _lengthened(array, length)
        arrays += [_lengthened(array, len(arrays[NODES])) for array in self.tree[3:5]]
        self.tree = Tree._make([*arrays, self.thorough])
        self.nbytes = sum(array.nbytes for array in arrays)
        self._overgrown = self.nbytes > _MOST_BYTES + _MOST_BYTES_A_ROW * n_rows


def _lengthened(array: np.ndarray, length: int) -> np.ndarray:
    if length == len(array):
        return array
    longer = np.empty((length, *array.shape[1:]), array.dtype)
    longer[: len(array)].view(np.uint8)[:] = array.view(np.uint8)  # records copy slowly
    return longer


@kernel
def _survey(training: Training, members: np.ndarray, space: Workspace) -> int:
    return survey(training, members, NONE, 0, space)[0]


@kernel
def _settle(
    training: Training, tree: Tree, room: np.ndarray, number: int, space: Workspace
) -> None:
    settle(training, tree, room, number, space, len(space.candidates), len(training.columns))
