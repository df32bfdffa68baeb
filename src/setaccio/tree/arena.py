"""A tree's arrays. Kernels cannot allocate, so each task is given *room* in them beforehand."""

import numpy as np

from setaccio.tree.growth import plant
from setaccio.tree.state import NODE, NODES, TEST, Training, Tree

_FIRST_BYTES = 1 << 24


class Arena:
    """Holds a `tree` of only a root, whose arrays it lengthens on demand."""

    def __init__(self, training: Training, seed: int, thorough: bool) -> None:
        n_rows, n_classes = len(training.labels), len(training.class_sizes)
        arrays = np.empty(1, NODE), np.empty(0, TEST), np.empty(n_rows, np.uint32)
        by_class = np.empty((1, n_classes), np.int32), np.empty((1, n_classes))
        self.tree = Tree(*arrays, *by_class, thorough)
        plant(self.tree, seed, len(training.n_log_n) - 1)
        self._listed = thorough * training.criterion.n_candidates
        self._needs = 2, 3 + self._listed, thorough * n_rows  # for one step of `grow`
        self._sizes = NODE.itemsize + 12 * n_classes, TEST.itemsize, 4
        self._n_rows, self._ends = n_rows, [len(array) for array in arrays]
        self._rooms: list[np.ndarray] = []

    def bytes_used(self) -> int:
        free = sum(room[:, 1] - room[:, 0] for room in self._rooms)
        return int(np.subtract(self._ends, free) @ self._sizes)

    def rooms(self, n_tasks: int, n_queries: int) -> list[np.ndarray]:
        """For each task, a range of its own in each array, enough for a step at least."""
        self._rooms += [np.zeros((3, 2), np.int64) for _ in range(n_tasks - len(self._rooms))]
        rooms, arrays = self._rooms[:n_tasks], list(self.tree[:3])
        a_node = self._sizes[NODES] + self._listed * TEST.itemsize
        likely = min(self._n_rows // 2, 32 * n_queries, _FIRST_BYTES // a_node) // n_tasks + 8
        wishes = likely, likely * (1 + self._listed) // 2, 16 * likely * self.tree.thorough
        for kind, end in enumerate(self._ends):
            step = max(2 * self._needs[kind], wishes[kind], end // (4 * n_tasks))
            for room in rooms:
                if room[kind, 1] - room[kind, 0] < self._needs[kind]:
                    room[kind], end = (end, end + step), end + step
            if end > len(arrays[kind]):
                arrays[kind] = _lengthened(arrays[kind], max(end * 3 // 2, 2 * len(arrays[kind])))
            self._ends[kind] = end
        arrays += [_lengthened(array, len(arrays[NODES])) for array in self.tree[3:5]]
        self.tree = Tree._make([*arrays, self.tree.thorough])
        return rooms


def _lengthened(array: np.ndarray, length: int) -> np.ndarray:
    if length == len(array):
        return array
    longer = np.empty((length, *array.shape[1:]), array.dtype)
    longer[: len(array)].view(np.uint8)[:] = array.view(np.uint8)  # records copy slowly
    return longer
