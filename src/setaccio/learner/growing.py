"""Arrays that gain rows at the end and lose them at the front, at a constant amortised cost.

No row that a view has shown is ever overwritten. So a view stays valid for good, and a shallow
copy is a snapshot to go back to.
"""

import copy

import numpy as np
from scipy import sparse

from setaccio.compute.nonzeros import as_csr
from setaccio.learner.copying import copy_into
from setaccio.learner.rows import Rows

_LEAST_SPARE = 32  # rows


class Growing:
    """A dense array, held as ``buffer[start:stop]``. It takes over the array that it is given."""

    def __init__(self, array: np.ndarray) -> None:
        self.buffer, self.start, self.stop = array, 0, len(array)
        self.moves = 0  # to a new buffer

    def __len__(self) -> int:
        return self.stop - self.start

    def __copy__(self) -> "Growing":
        snapshot = object.__new__(type(self))
        snapshot.__dict__ = vars(self).copy()
        return snapshot

    @property
    def dtype(self) -> np.dtype:
        return self.buffer.dtype

    def view(self) -> np.ndarray:
        return self.buffer[self.start : self.stop]

    def extend(self, new: np.ndarray, threads: int = 1) -> None:
        """Append copies of the rows `new`, in a dtype that holds both them and the old ones."""
        dtype = np.promote_types(self.buffer.dtype, new.dtype)
        if self.stop + len(new) > len(self.buffer) or dtype != self.buffer.dtype:
            self._move(len(self) + len(new), dtype, threads)
        copy_into(self.buffer[self.stop : self.stop + len(new)], new, threads)
        self.stop += len(new)

    def stage(self, row: object) -> None:
        """Write one row, which fits the dtype, just past the end. Raising `stop` appends it."""
        if self.stop == len(self.buffer):
            self._move(len(self) + _LEAST_SPARE, self.dtype)
        self.buffer[self.stop] = row

    def drop_first(self, count: int) -> None:
        self.start += count

    def _move(self, needed: int, dtype: np.dtype, threads: int = 1) -> None:
        buffer = np.empty((needed + len(self) // 4, *self.buffer.shape[1:]), dtype)
        copy_into(buffer[: len(self)], self.view(), threads)
        self.buffer, self.start, self.stop = buffer, 0, len(self)
        self.moves += 1


class GrowingSparse:
    """The same for CSR rows."""

    def __init__(self, rows: sparse.csr_array) -> None:
        self._width = rows.shape[1]
        self._values, self._columns = Growing(rows.data), Growing(rows.indices)
        self._bounds = Growing(rows.indptr)
        self._view: sparse.csr_array | None = None  # kept, since SciPy is slow to make it

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __copy__(self) -> "GrowingSparse":
        snapshot = object.__new__(GrowingSparse)
        snapshot._width, snapshot._view = self._width, self._view
        for name in ("_values", "_columns", "_bounds"):
            setattr(snapshot, name, copy.copy(getattr(self, name)))
        return snapshot

    @property
    def moves(self) -> int:
        return self._values.moves + self._columns.moves

    def view(self) -> sparse.csr_array:
        if self._view is None:
            bounds, columns = self._bounds.view(), self._columns.view()
            index = np.int32 if max(len(columns), len(bounds), self._width) < 2**31 else np.int64
            starts = (bounds - bounds[0] if bounds[0] else bounds).astype(index, copy=False)
            parts = self._values.view(), columns.astype(index, copy=False), starts
            self._view = sparse.csr_array(parts, shape=(len(self), self._width))
        return self._view

    def widen(self, width: int) -> None:
        self._width, self._view = width, None

    def extend(self, new: Rows, threads: int = 1) -> None:
        rows, self._view = as_csr(new, threads) if isinstance(new, np.ndarray) else new, None
        self._values.extend(rows.data, threads)
        self._columns.extend(rows.indices, threads)
        ends = np.int64(self._bounds.view()[-1]) + rows.indptr[1:]
        self._bounds.extend(ends.astype(np.int32) if ends.max(initial=0) < 2**31 else ends)

    def drop_first(self, count: int) -> None:
        bounds, self._view = self._bounds.view(), None
        self._values.drop_first(int(bounds[count] - bounds[0]))
        self._columns.drop_first(int(bounds[count] - bounds[0]))
        self._bounds.drop_first(count)
