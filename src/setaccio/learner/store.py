"""The training rows, raw and in their own dtype, with what is known of each."""

import copy
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from setaccio.compute.threads import spans
from setaccio.learner.compaction import as_bytes
from setaccio.learner.growing import Growing, GrowingSparse
from setaccio.learner.rows import Rows, check_rows
from setaccio.storable import require, storable

_PARTS = ("rows", "targets", "weights", "ids")


def check_ids(ids: Any, n_rows: int | None = None) -> np.ndarray:
    """`ids` as an array of int64, or else of Python strings and numbers."""
    array = np.asarray(ids)
    if array.dtype.kind not in "iu" or (array.dtype == np.uint64 and (array >> 63).any()):
        array = np.array(ids, dtype=object)  # NumPy would spell out numbers among strings
    if array.ndim != 1 or n_rows not in (None, len(array)):
        raise ValueError(f"ids must hold one id for each row, but its shape is {array.shape}.")
    if array.dtype != object:
        return array.astype(np.int64)
    values = [value.item() if isinstance(value, np.generic) else value for value in array]
    for row, value in enumerate(values):
        if not isinstance(value, str | int | float) or value != value:
            raise ValueError(f"An id must be a string or a number, but is {value!r} at row {row}.")
    return np.array(values, dtype=object)


@storable
class Store:
    """Rows with their targets (rows x outputs), sample weights and ids, oldest first.

    A row that comes with no id gets the next whole number above all ids so far. Weights and ids
    take no memory until they differ from 1 and from consecutive numbers.

    `lineage` is replaced by every change other than appending rows in place. An index of the
    rows must go then, lest it keep an old buffer alive.
    """

    _rows: Any
    _targets: Growing
    _weights: Growing | None
    _ids: Growing | None
    next_id: int

    def __init__(self, like: Rows, targets_like: np.ndarray) -> None:
        """An empty store for rows and targets such as these."""
        self.__setstate__({"_rows": like[:0].copy(), "_targets": targets_like[:0].copy()})

    def __len__(self) -> int:
        return len(self._targets)

    @property
    def rows(self) -> Rows:
        return self._rows.view()

    @property
    def targets(self) -> np.ndarray:
        return self._targets.view()

    @property
    def weights(self) -> np.ndarray | None:
        """None while every weight is 1."""
        return None if self._weights is None else self._weights.view()

    @property
    def ids(self) -> np.ndarray:
        return self.ids_of(np.arange(len(self)))

    def ids_of(self, rows: np.ndarray) -> np.ndarray:
        return rows + (self.next_id - len(self)) if self._ids is None else self._ids.view()[rows]

    def holds(self, rows: Any) -> np.ndarray:
        """Whether each of `rows` is identical to a stored row. A gap equals a gap."""
        held = self.rows
        if sparse.issparse(held) != sparse.issparse(rows):
            rows = sparse.csr_array(rows) if sparse.issparse(held) else rows.toarray()
        wanted = list(spellings(rows))
        found = set(wanted).intersection(spellings(held))
        return np.array([spelling in found for spelling in wanted])

    def snapshot(self) -> "Store":
        """A store to change in this one's stead, at no cost. Only one of the two may then grow."""
        twin = object.__new__(Store)
        vars(twin).update(vars(self))
        for name in _PARTS:
            setattr(twin, f"_{name}", copy.copy(getattr(self, f"_{name}")))
        return twin

    def add(
        self,
        rows: Rows,
        targets: np.ndarray,
        weights: np.ndarray | None = None,
        ids: np.ndarray | None = None,
        window: int | None = None,
        threads: int = 1,
        compact: bool = False,
    ) -> None:
        """Append copies of checked rows, as wide as the old ones. Keep only the newest `window`.

        With `compact`, the first rows are held as bytes if that loses nothing.
        """
        count = rows.shape[0]
        weights = np.ones(count) if weights is None else weights
        kept: Any = slice(None)
        if window is not None and (count > window or not weights.all()):
            kept = np.flatnonzero(weights)[-window:]  # an absent row takes no place in a window
            rows = rows[kept]
        if self._weights is None and (weights != 1).any():
            self._weights = Growing(np.ones(len(self)))
        if self._ids is None and (ids is not None or rows.shape[0] < count):
            self._ids = Growing(self.ids)
        if ids is None:
            if self._ids is not None:
                self._ids.extend((self.next_id + np.arange(count))[kept])
            self.next_id += count
        elif self._ids is not None:
            self._ids.extend(ids[kept])
            self.next_id = max(self.next_id, _highest_whole(ids) + 1)
        if self._weights is not None:
            self._weights.extend(weights[kept])
        if isinstance(self._rows, Growing) and not isinstance(rows, np.ndarray):
            rows = rows.toarray()
        moves = self._rows.moves
        if compact and not len(self) and (small := as_bytes(rows, threads)) is not None:
            self.replace(rows=small)
        else:
            self._rows.extend(rows, threads)
        self._targets.extend(targets[kept])
        if self._rows.moves != moves:
            self.lineage = object()
        if window is not None:
            self._slide(window)

    def add_one(self, row: Any, target: float, window: int | None) -> None:
        """Append a row of weight 1 to dense rows of float64, with a target that fits its dtype."""
        if self._rows.append(row):
            self.lineage = object()
        self._targets.append(target)
        if self._weights is not None:
            self._weights.append(1.0)
        if self._ids is not None:
            self._ids.append(self.next_id)
        self.next_id += 1
        if window is not None:
            self._slide(window)

    def keep(self, rows: np.ndarray) -> None:
        """Keep only these rows, in new arrays."""
        parts = {name: getattr(self, name) for name in _PARTS}
        self.replace(**{name: part[rows] for name, part in parts.items() if part is not None})

    def replace(self, **parts: Any) -> None:
        """Take over new arrays for any of rows, targets, weights and ids."""
        for name, array in parts.items():
            grower = GrowingSparse if sparse.issparse(array) else Growing
            setattr(self, f"_{name}", None if array is None else grower(array))
        self.lineage = object()

    def widen(self, width: int, fill: float = 0) -> None:
        """Add columns, in which the stored rows hold `fill`. Sparse rows always hold 0."""
        if isinstance(self._rows, GrowingSparse):
            self._rows.width, self.lineage = width, object()
        else:
            padding = (0, 0), (0, width - self.rows.shape[1])
            self.replace(rows=np.pad(self.rows, padding, constant_values=fill))

    def _slide(self, window: int) -> None:
        if (excess := self._targets.stop - self._targets.start - window) > 0:
            for part in (self._rows, self._targets, self._weights, self._ids):
                if part is not None:
                    part.drop_first(excess)
            self.lineage = object()

    def __getstate__(self) -> dict[str, Any]:
        parts = {f"_{name}": getattr(self, f"_{name}") for name in _PARTS}
        views = {name: None if part is None else part.view() for name, part in parts.items()}
        return views | {"next_id": self.next_id}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.next_id = state.get("next_id", 0)
        self.replace(**{name: state.get(f"_{name}") for name in _PARTS})

    def check_state(self) -> None:
        """The model checks the rows' values, and the targets', which only it can judge."""
        rows, weights = self.rows, self.weights
        require(rows.ndim == 2 and self.targets.ndim == 2, "rows and targets as matrices")
        require(rows.shape[0] == len(self), "a target for each row")
        require(type(self.next_id) is int and 0 <= self.next_id < 3 << 61, "a next id")
        if len(self):
            checked = check_rows(rows, allow_nan=True, ordered=False)
            require(checked.dtype == rows.dtype, "rows in a dtype that kernels take")
        if isinstance(rows, np.ndarray):
            require(rows.flags.c_contiguous, "contiguous rows")
        if weights is not None:
            require(weights.shape == (len(self),) and weights.dtype == float, "a weight a row")
            require((np.isfinite(weights) & (weights >= 0)).all(), "weights of 0 or more")
        if self._ids is not None:
            require(check_ids(self.ids, len(self._ids)).shape == (len(self),), "an id a row")
            require(self._ids.dtype in (np.int64, object), "ids of int64 or objects")


def spellings(rows: Rows) -> Iterator[bytes]:
    """Bytes that are the same for equal rows."""
    for part in spans(rows.shape[0], 1000):
        block = rows[part].astype(np.float64)
        values = block if isinstance(block, np.ndarray) else block.data
        values = np.where(np.isnan(values), np.nan, values + 0.0)  # one NaN, and one zero
        if isinstance(block, np.ndarray):
            yield from np.ascontiguousarray(values).view(f"V{8 * rows.shape[1]}").ravel().tolist()
        else:
            entries = np.column_stack([block.indices, values]).tobytes()
            yield from (entries[16 * a : 16 * b] for a, b in pairwise(block.indptr.tolist()))


def _highest_whole(ids: np.ndarray) -> int:
    """The highest id that a later automatic one could equal, or -1."""
    if ids.dtype != object:
        return int(ids.max(initial=-1, where=ids < 2**62))
    return int(
        max((i for i in ids.tolist() if not isinstance(i, str) and 0 <= i < 2**62), default=-1)
    )
