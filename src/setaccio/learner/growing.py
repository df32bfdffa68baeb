"""Arrays that gain rows at the end and lose them at the front, at a constant amortised cost.

No row that a view has shown is ever overwritten. So a view stays valid for good, and a shallow
copy is a snapshot to go back to.
"""

import copy

import numpy as np
from scipy import sparse

from setaccio.compute.threads import run, spans
from setaccio.learner.rows import Rows

_COPY_BYTES = 1 << 24


class Growing:
    """A dense array, held as ``buffer[start:stop]``. It takes over the array that it is given."""

    def __init__(self, array: np.ndarray) -> None:
        self.buffer, self.start, self.stop = array, 0, len(array)
        self.moves = 0  # to a new buffer

    def __len__(self) -> int:
        return self.stop - self.start

    @property
    def dtype(self) -> np.dtype:
        return self.buffer.dtype

    def view(self) -> np.ndarray:
        return self.buffer[self.start : self.stop]

    def extend(self, new: np.ndarray, threads: int = 1) -> None:
        """Append copies of the rows `new`, in a dtype that holds both them and the old ones."""
        dtype = np.promote_types(self.dtype, new.dtype)
        if self.stop + len(new) > len(self.buffer) or dtype != self.dtype:
            self._move(len(self) + len(new), dtype)
        room = self.buffer[self.stop : self.stop + len(new)]
        if new.nbytes <= _COPY_BYTES:
            room[:] = new
        else:  # most of the time goes to page faults, which threads share well
            parts = spans(len(new), _COPY_BYTES // new[:1].nbytes)
            run(lambda part: np.copyto(room[part], new[part]), parts, threads)
        self.stop += len(new)

    def append(self, row: object) -> bool:
        """Append one row that is known to fit the dtype. Returns whether the rows had to move."""
        if full := self.stop == len(self.buffer):
            self._move(len(self) + 1, self.dtype)
        self.buffer[self.stop] = row
        self.stop += 1
        return full

    def drop_first(self, count: int) -> None:
        self.start += count

    def _move(self, needed: int, dtype: np.dtype) -> None:
        buffer = np.empty((needed + len(self) // 4, *self.buffer.shape[1:]), dtype)
        buffer[: len(self)] = self.view()
        self.buffer, self.start, self.stop = buffer, 0, len(self)
        self.moves += 1


class GrowingSparse:
    """The same for CSR rows. Its `width` may be raised."""

    def __init__(self, rows: sparse.csr_array) -> None:
        self.width = rows.shape[1]
        self._values, self._columns = Growing(rows.data), Growing(rows.indices)
        self._bounds = Growing(rows.indptr.astype(np.int64))

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __copy__(self) -> "GrowingSparse":
        snapshot = object.__new__(GrowingSparse)
        vars(snapshot).update({name: copy.copy(part) for name, part in vars(self).items()})
        return snapshot

    @property
    def moves(self) -> int:
        return self._values.moves + self._columns.moves

    def view(self) -> sparse.csr_array:
        bounds, columns = self._bounds.view(), self._columns.view()
        index = np.int32 if max(len(columns), len(bounds), self.width) < 2**31 else np.int64
        starts = (bounds - bounds[0]).astype(index)
        parts = self._values.view(), columns.astype(index, copy=False), starts
        return sparse.csr_array(parts, shape=(len(self), self.width))

    def extend(self, new: Rows, threads: int = 1) -> None:
        rows = sparse.csr_array(new) if isinstance(new, np.ndarray) else new
        self._values.extend(rows.data, threads)
        self._columns.extend(rows.indices, threads)
        self._bounds.extend(self._bounds.view()[-1] + rows.indptr[1:])

    def drop_first(self, count: int) -> None:
        bounds = self._bounds.view()
        self._values.drop_first(int(bounds[count] - bounds[0]))
        self._columns.drop_first(int(bounds[count] - bounds[0]))
        self._bounds.drop_first(count)
