"""The training rows, raw and in their own dtype, with what is known of each."""

import copy
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from setaccio.compute.card import on_card, to_card, to_host
from setaccio.compute.nonzeros import as_csr
from setaccio.compute.threads import spans
from setaccio.learner.growing import Growing, GrowingSparse
from setaccio.learner.on_card import GrowingOnCard, fit_together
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
        # A mask is no list of ids, though True would be taken for the id 1.
        if isinstance(value, bool) or not isinstance(value, str | int | float) or value != value:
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

    def __init__(self, like: Rows, targets_like: np.ndarray) -> None:
        """An empty store for rows and targets such as these."""
        self._rows: Any = _growing(_none_of(like))
        self._targets = Growing(_none_of(targets_like))
        self._weights: Growing | None = None
        self._ids: Growing | None = None
        self.next_id, self.lineage = 0, object()

    def __len__(self) -> int:
        return self._targets.stop - self._targets.start

    @property
    def rows(self) -> Rows:
        """The rows on the host: a copy, if they are held on the GPU."""
        return to_host(self._rows.view())

    @property
    def held(self) -> Any:
        """The rows where they are held: a tensor, if that is the GPU."""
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
            rows = as_csr(rows) if sparse.issparse(held) else rows.toarray()
        wanted = list(spellings(rows))
        found = set(wanted).intersection(spellings(held))
        return np.array([spelling in found for spelling in wanted])

    def snapshot(self) -> "Store":
        """A store to change in this one's stead, at no cost. Only one of the two may then grow."""
        twin = object.__new__(Store)
        twin.__dict__ = vars(self).copy()
        for name in ("_rows", "_targets", "_weights", "_ids"):
            if (part := getattr(self, name)) is not None:
                setattr(twin, name, copy.copy(part))
        return twin

    def add(
        self,
        rows: Rows,
        targets: np.ndarray,
        weights: np.ndarray | None = None,
        ids: np.ndarray | None = None,
        window: int | None = None,
        threads: int = 1,
        own: bool = False,
        gpu: bool = False,
    ) -> None:
        """Append copies of checked rows, as wide as the old ones. Keep only the newest `window`.

        With `own`, nobody else will change `rows` and `targets`, so the first need no copy. With
        `gpu`, dense rows are held on the card for as long as they fit.
        """
        count = rows.shape[0]
        weights = None if weights is None or (weights == 1).all() else weights
        if window is not None and (count > window or not (weights is None or weights.all())):
            # An absent row takes no place in a window.
            kept = (np.arange(count) if weights is None else np.flatnonzero(weights))[-window:]
            rows, targets = rows[kept], targets[kept]
            weights = None if weights is None else weights[kept]
            self._add_ids(ids, count, kept)
        elif ids is not None or self._ids is not None:
            self._add_ids(ids, count, slice(None))
        else:
            self.next_id += count
        if weights is not None and self._weights is None:
            self._weights = Growing(np.ones(len(self)))
        if self._weights is not None:
            self._weights.extend(np.ones(len(targets)) if weights is None else weights)
        if own and not len(self):
            self._rows, self._targets, self.lineage = _growing(rows), Growing(targets), object()
        else:
            self._extend(rows, targets, threads, gpu)
        if window is not None:
            self._slide(window)

    def takes_id(self, name: Any) -> bool:
        """Whether `add_one` can hold the id `name` as the ids are now held."""
        if self._ids is None:
            return False
        if type(name) is int:
            return abs(name) < 2**62
        return type(name) is str and self._ids.dtype == object

    def add_one(self, row: Any, target: float, window: int | None, name: Any = None) -> None:
        """Append a row of weight 1 to dense rows of float64, with a target that fits its dtype."""
        name = self.next_id if name is None else name
        next_id = self.next_id if type(name) is str or name < self.next_id else name + 1
        rows, targets, weights, ids = self._rows, self._targets, self._weights, self._ids
        moves = rows.moves
        rows.stage(row)
        targets.stage(target)
        if weights is not None:
            weights.stage(1.0)
        if ids is not None:
            ids.stage(name)
        excess = 0 if window is None else max(0, targets.stop - targets.start + 1 - window)
        if excess or rows.moves != moves:
            self.lineage = object()
        # Python hears Ctrl-C only at calls and loops, so it cannot leave these out of step.
        rows.start, rows.stop = rows.start + excess, rows.stop + 1
        targets.start, targets.stop = targets.start + excess, targets.stop + 1
        if weights is not None:
            weights.start, weights.stop = weights.start + excess, weights.stop + 1
        if ids is not None:
            ids.start, ids.stop = ids.start + excess, ids.stop + 1
        self.next_id = next_id

    def forget(self, ids: Any) -> None:
        """Drop every row that has one of `ids`, or the one id. An unknown id is an error."""
        several = isinstance(ids, Iterable) and not isinstance(ids, str | bytes)
        unwanted = check_ids(ids if isinstance(ids, np.ndarray) else [*ids] if several else [ids])
        held = self.ids if self._ids is None else self._ids.view()
        if held.dtype == object or unwanted.dtype == object:
            gone = np.fromiter(map(set(unwanted.tolist()).__contains__, held.tolist()), bool)
        else:
            gone = np.isin(held, unwanted)
        found = set(held[gone].tolist())
        for name in unwanted.tolist():
            if name not in found:
                raise ValueError(f"No stored row has the id {name!r}.")
        self.keep((~gone).nonzero()[0])

    def keep(self, rows: np.ndarray) -> None:
        """Keep only the rows of these numbers, in new arrays."""
        held, weights = self.held, self.weights
        self.replace(
            rows=held.take(rows, axis=0) if isinstance(held, np.ndarray) else held[rows],
            targets=self.targets.take(rows, axis=0),
            weights=None if weights is None else weights[rows],
            ids=self.ids_of(rows),
        )

    def replace(self, **parts: Any) -> None:
        """Take over new arrays for any of rows, targets, weights and ids."""
        for name, array in parts.items():
            setattr(self, f"_{name}", None if array is None else _growing(array))
        self.lineage = object()

    def widen(self, width: int, fill: float = 0) -> None:
        """Add columns, in which the stored rows hold `fill`. Sparse rows always hold 0."""
        if isinstance(self._rows, GrowingSparse):
            self._rows.widen(width)
            self.lineage = object()
        else:
            padding = (0, 0), (0, width - self.rows.shape[1])
            self.replace(rows=np.pad(self.rows, padding, constant_values=fill))

    def _add_ids(self, ids: np.ndarray | None, count: int, kept: Any) -> None:
        """Append the `kept` of `count` ids. No later automatic id will equal any of them."""
        if self._ids is None:
            self._ids = Growing(self.ids)
        if ids is None:
            ids, self.next_id = self.next_id + np.arange(count), self.next_id + count
        else:
            self.next_id = max(self.next_id, _highest_whole(ids) + 1)
        self._ids.extend(ids[kept])

    def _extend(self, rows: Rows, targets: np.ndarray, threads: int, gpu: bool) -> None:
        if isinstance(self._rows, Growing) and isinstance(rows, sparse.csr_array):
            rows = rows.toarray()
        gpu = gpu and isinstance(self._rows, Growing) and fit_together(self.held, rows)
        if gpu != isinstance(self._rows, GrowingOnCard):
            self.replace(rows=to_card(self.held) if gpu else self.rows)
        moves = self._rows.moves
        self._rows.extend(rows if gpu else to_host(rows), threads)
        self._targets.extend(targets)
        if self._rows.moves != moves:
            self.lineage = object()

    def _slide(self, window: int) -> None:
        if (excess := self._targets.stop - self._targets.start - window) > 0:
            for part in (self._rows, self._targets, self._weights, self._ids):
                if part is not None:
                    part.drop_first(excess)
            self.lineage = object()

    def __getstate__(self) -> dict[str, Any]:
        parts = {f"_{name}": getattr(self, f"_{name}") for name in _PARTS}
        views = {
            name: None if part is None else to_host(part.view()) for name, part in parts.items()
        }
        return views | {"next_id": self.next_id}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.next_id = state["next_id"]
        self.replace(**{name: state[f"_{name}"] for name in _PARTS})

    def check_state(self) -> None:
        """The model checks the rows' values, and the targets', which only it can judge."""
        rows, weights = self.rows, self.weights
        require(rows.ndim == 2 and self.targets.ndim == 2, "rows and targets as matrices")
        require(rows.shape[0] == len(self), "a target for each row")
        require(type(self.next_id) is int and 0 <= self.next_id < 3 << 61, "a next id")
        if len(self):
            checked = check_rows(rows, ordered=False, finite=False)
            require(checked.dtype == rows.dtype, "rows in a dtype that kernels take")
        if isinstance(rows, np.ndarray):
            require(rows.flags.c_contiguous, "contiguous rows")
        if weights is not None:
            require(weights.shape == (len(self),) and weights.dtype == float, "a weight a row")
            require((np.isfinite(weights) & (weights >= 0)).all(), "weights of 0 or more")
        if self._ids is not None:
            require(check_ids(self.ids, len(self._ids)).shape == (len(self),), "an id a row")
            require(self._ids.dtype in (np.int64, object), "ids of int64 or objects")


def _growing(array: Any) -> Growing | GrowingSparse:
    if on_card(array):
        return GrowingOnCard(array)
    dense = isinstance(array, np.ndarray) or not sparse.issparse(array)
    return Growing(array) if dense else GrowingSparse(array)


def _none_of(rows: Rows) -> Rows:
    if isinstance(rows, np.ndarray) or on_card(rows):
        return to_host(rows[:0]).copy()
    return sparse.csr_array((0, rows.shape[1]), dtype=rows.dtype)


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
