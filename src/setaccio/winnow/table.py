"""The learned numbers of a Winnow, with room to grow."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from setaccio.compute.arrays import aligned_zeros
from setaccio.compute.jit import methods
from setaccio.storable import require, storable
from setaccio.winnow.rows import Block
from setaccio.winnow.scaling import RUN, Scales

MOST_CLASSES = 2**15
MOST_WEIGHTS = 2**32

_NARROW, _WIDE = 4, 8  # the lanes of a block, for few classes and for more
_SCALES = Scales._fields[:-1]  # those that are saved

TOTALS = np.dtype(
    [
        ("rows", "i8"),  # for `loop.weigh`
        ("weight", "f8"),  # of those rows
        ("classes", "i8"),  # that have some of it
        ("scaled", "i8"),  # for `scaling`: rows that were probed or scaled
        ("observed", "i8"),  # rows in the columns' statistics
        ("common", "i8"),  # columns
        ("crowded", "?"),
        ("sketch", "f8", 128),
        ("judged", "i8"),  # for `calibration`: rows
        ("sharpness", "f8"),
        ("offset", "f8"),
        ("curvature", "f8", 3),
    ],
    align=True,
)


class Tallies(NamedTuple):
    """By slot."""

    bias: np.ndarray
    effort: np.ndarray
    mistakes: np.ndarray
    class_weight: np.ndarray
    class_total: np.ndarray  # of sample weight
    met: np.ndarray  # 1 once `calibration` has had a row of the class


@methods
class Model(NamedTuple):
    """What kernels see. A class's *slot* is its block times the count of lanes, plus its lane."""

    lanes: tuple[int, ...]
    slots: np.ndarray  # of each class
    weights: np.ndarray  # [block, feature, lane]; the last `RUN` features are never learned
    exponents: np.ndarray  # the same, for the textbook rules
    tallies: Tallies
    totals: Any  # a record of `TOTALS`

    def block(self, number: int) -> Block:
        first, tallies = number * len(self.lanes), self.tallies
        weights, exponents = self.weights[number], self.exponents[number]
        return Block(self.lanes, weights, exponents, tallies.bias[first:], tallies.effort[first:])


@storable
class Table:
    """Weights by feature and class.

    Classes take slots in order of arrival. The slots left over, of which there is always one, are
    trained as a class that never occurs, so a new class starts as if it had always been known.
    The first `width` features are the columns of matrices. `names` numbers those of dicts, after
    the columns; it is empty until a dict comes.
    """

    def __init__(self, initial_weight: float) -> None:
        """A weight of 0 makes a table for Balanced Winnow; any other, one with exponents."""
        self.initial_weight = initial_weight
        self.width = 0
        self.names: dict[Hashable, int] = {}
        self.shortcut: Any = None  # kernels bound to these very arrays
        self._scales: Scales | None = None
        self._weights = np.empty((0, 0, 0), np.float64 if initial_weight else np.float32)
        self._exponents = np.empty((0, 0, 0), np.int32)
        tallies, totals = Tallies(*np.zeros((6, 0))), np.zeros(1, TOTALS)[0]
        self.model = Model((), np.zeros(0, "u4"), self._weights, self._exponents, tallies, totals)

    @property
    def n_features(self) -> int:
        return max(len(self.names), self.width)

    @property
    def is_numbered(self) -> bool:
        """Whether `names`, once filled, holds only the numbers of a matrix's columns."""
        return 0 in self.names and len(self.names) == self.width

    @property
    def room(self) -> int:
        """The features that fit. The next stands for every feature that was never learned."""
        return self._weights.shape[1] - RUN

    @property
    def scales(self) -> Scales:
        """Made on first use: most text needs none."""
        if self._scales is None:
            self._scales = Scales.blank(self.room + RUN)
        return self._scales

    @property
    def is_scaled(self) -> bool:
        return bool(self.model.totals["observed"])

    def grow(self, n_features: int, slots: np.ndarray | None = None) -> None:
        """Make room for `n_features`, and for classes in `slots`; old ones keep theirs."""
        if slots is None and n_features <= self.room:
            return
        old, kept, room = self.model, self.n_features, self.room
        slots = old.slots if slots is None else slots.astype(np.uint32)
        if len(slots) > MOST_CLASSES or (n_features + RUN) * (len(slots) + _WIDE) > MOST_WEIGHTS:
            raise ValueError(
                f"{n_features:,} features and {len(slots):,} classes are too many: Winnow holds "
                f"{MOST_CLASSES:,} classes and {MOST_WEIGHTS:,} weights at most."
            )
        lanes = _NARROW if len(slots) < _NARROW else _WIDE
        blocks = len(slots) // lanes + 1
        shape = _doubled(len(self._weights), blocks), _doubled(room, n_features) + RUN, lanes
        if shape != self._weights.shape:
            weights = aligned_zeros(shape, old.weights.dtype)
            exponents = np.zeros((shape[0], shape[1] * bool(self.initial_weight), lanes), np.int32)
            if self.initial_weight:
                weights[:] = self.initial_weight
            self._weights, self._exponents = weights, exponents
        tallies = aligned_zeros((6, blocks * lanes), np.float64)
        weights, exponents = self._weights[:blocks], self._exponents[:blocks]
        if len(old.weights):
            _extend(old.weights[:, :kept], weights[:, :kept])
            _extend(old.exponents[:, :kept], exponents[:, :kept])
            _extend(np.array([old.tallies]), tallies[np.newaxis])
        lane_numbers = tuple(range(lanes))
        self.model = Model(lane_numbers, slots, weights, exponents, Tallies(*tallies), old.totals)
        if self.room != room and (scales := self._scales) is not None:
            self._scales = Scales.blank(self.room + RUN)
            for source, target in zip(scales, self._scales, strict=True):
                target[:kept] = source[:kept]
        self.shortcut = None

    def add_classes(self, n_features: int, moved: np.ndarray, count: int) -> None:
        """Grow to `count` sorted classes, among which the old ones have the places `moved`."""
        slots = np.full(count, -1)
        slots[moved] = self.model.slots
        slots[slots < 0] = np.arange(len(moved), count)
        self.grow(n_features, slots)

    def widen(self, width: int) -> None:
        """Add columns, which are named by their numbers."""
        self.grow(width)
        if self.names:
            self.names.update((column, column) for column in range(self.width, width))
        self.width = width

    def by_class(self, array: np.ndarray, which: Any = slice(None)) -> np.ndarray:
        """A copy of `array`, [block, x, lane], as [class, x]."""
        blocks, lanes = np.divmod(self.model.slots[which], len(self.model.lanes))
        return array[blocks, :, lanes]

    def coefficients(self, classes: slice, features: Any = None) -> np.ndarray:
        """The weights of unscaled values, [class, feature]."""
        features = slice(self.n_features) if features is None else features
        factors = self.scales.factor[features] if self.is_scaled else np.ones(1)
        return self.by_class(self.model.weights[:, features], classes) * factors

    def centring(self, coefficients: np.ndarray) -> np.ndarray:
        """What the centres take from each slot's score, given [block, feature, lane]."""
        common = self.scales.common[: self.model.totals["common"]]
        return (self.scales.centre[common] @ coefficients[:, common]).ravel()

    def folded(self, *, second_only: bool = False) -> Model:
        """A model that scores unscaled rows: the scales are folded into its weights and biases.

        Where the second of two classes decides, a table of its lane alone is quicker to read.
        """
        model = self.model
        weights, bias = model.weights, model.tallies.bias
        if second_only:
            own = slice(model.slots[1], model.slots[1] + 1)
            weights, bias = weights[..., own].copy(), bias[own]
            model = model._replace(lanes=(0,), slots=np.zeros(2, np.uint32))
        if self.is_scaled:
            factors = self.scales.factor.repeat(len(model.lanes))  # a short broadcast is slow
            weights = weights * factors.reshape(weights.shape[1:])
            bias = bias - self.centring(weights)
        return model._replace(weights=weights, tallies=model.tallies._replace(bias=bias))

    def importances(self) -> np.ndarray:
        """How far each feature has moved from its first weight, for the class where it has most."""
        weights = self.model.weights[:, : self.n_features]
        if self.initial_weight:
            weights = np.where(weights > 0, self.model.exponents[:, : self.n_features], np.inf)
        return np.abs(weights).max(axis=0).max(axis=1)

    def drop(self, dropped: np.ndarray) -> None:
        """Forget the features in a mask. The columns of matrices keep their places."""
        count = self.n_features
        kept = np.flatnonzero(~dropped | (np.arange(count) < self.width))
        blank = np.r_[np.flatnonzero(dropped[: self.width]), len(kept) : count]
        arrays = [self.model.weights, *[self.model.exponents] * bool(self.initial_weight)]
        for array in [*arrays, *(own[np.newaxis] for own in self.scales[:-1])]:
            array[:, : len(kept)] = array[:, kept]
            array[:, blank] = array[:, -1:]
        if self.names:
            names = list(self.names)
            self.names = {names[old]: new for new, old in enumerate(kept.tolist())}
        self.shortcut = None
        self._list_common()

    def _list_common(self) -> None:
        common = np.flatnonzero(self.scales.is_common)
        self.scales.common[: len(common)], self.model.totals["common"] = common, len(common)

    def copy(self) -> "Table":
        twin, model, count = Table(self.initial_weight), self.model, self.n_features
        twin.grow(count, model.slots)
        twin.width, twin.names = self.width, self.names.copy()
        twin.model.weights[:, :count] = model.weights[:, :count]
        twin.model.exponents[:, :count] = model.exponents[:, :count]
        tallies = Tallies(*map(np.copy, model.tallies))
        twin.model = twin.model._replace(tallies=tallies, totals=np.array([model.totals])[0])
        if self.is_scaled:
            for source, target in zip(self.scales, twin.scales, strict=True):
                target[:count] = source[:count]
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """Arrays are [class, feature], with the spare class last, and omit untouched features."""
        model, count = self.model, self.n_features
        slots = np.r_[model.slots, len(model.slots)].astype(int)
        blocks, lanes = np.divmod(slots, len(model.lanes))
        weights = model.weights[blocks, :count, lanes]
        learned = weights.any(axis=0) | bool(self.initial_weight)
        scales = self.scales if self.is_scaled else Scales.blank(0)
        measured = np.flatnonzero(scales.nonzeros)
        return {
            "initial_weight": self.initial_weight,
            "width": self.width,
            "names": list(self.names) if len(self.names) > self.width else [],
            "learned": learned,
            "weights": weights if learned.all() else weights.compress(learned, axis=1),
            "exponents": model.exponents[blocks, :count, lanes],
            "tallies": {name: own[slots] for name, own in model.tallies._asdict().items()},
            "measured": measured,
            "scales": {name: getattr(scales, name)[measured] for name in _SCALES},
            "totals": {name: model.totals[name].tolist() for name in TOTALS.names or ()},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        learned, measured, initial = state["learned"], state["measured"], state["initial_weight"]
        count, classes = len(learned), len(state["weights"])
        require(isinstance(initial, float) and 0 <= initial < np.inf, "an initial weight")
        require(learned.dtype == bool and classes, "a mask, and a spare class")
        require(not initial or learned.all(), "every weight of a textbook Winnow")
        require(np.isin(measured, np.arange(count), kind="table").all(), "scales of its features")
        _require_array(learned, count)
        _require_array(state["weights"], classes, learned.sum())
        _require_array(state["exponents"], classes, count * bool(initial))
        Table.__init__(self, initial)
        self.grow(count, np.arange(classes - 1))
        self.width, self.names = state["width"], {name: i for i, name in enumerate(state["names"])}
        require(isinstance(self.width, int) and 0 <= self.width <= count, "a width")
        require(len(state["names"]) == len(self.names) in (0, count), "distinct names")
        require(self.n_features == count, "a weight for each feature")

        model, features = self.model, slice(count) if learned.all() else np.flatnonzero(learned)
        sources = np.minimum(np.arange(len(model.tallies.bias)), classes - 1)
        for block, own in enumerate(sources.reshape(len(model.weights), -1)):
            model.weights[block, features] = state["weights"][own].T
            model.exponents[block, :count] = state["exponents"][own].T
        for name, tally in model.tallies._asdict().items():
            tally[:] = _require_array(state["tallies"][name], classes)[sources]
        for name in TOTALS.names or ():
            model.totals[name] = _require_array(state["totals"][name], *TOTALS[name].shape)
        model.totals["common"] = 0
        if self.is_scaled:
            for name in _SCALES:
                own = _require_array(state["scales"][name], len(measured))
                getattr(self.scales, name)[measured] = own
            self._list_common()

    def check_state(self) -> None:
        totals = self.model.totals
        require(abs(totals["sharpness"]) < 10 and totals["observed"] >= 0, "totals in range")
        if self.is_scaled:
            require(
                min(self.scales.nonzeros.min(), self.scales.factor.min()) >= 0, "scales from 0 up"
            )


def _doubled(size: int, needed: int) -> int:
    return size if needed <= size else max(needed, 2 * size)


def _extend(old: np.ndarray, new: np.ndarray) -> None:
    """Copy [block, x, lane] into more blocks or lanes, which start as the spare class is now."""
    blocks, _, lanes = old.shape
    new[:blocks, :, :lanes] = old  # NumPy skips this when they are one array
    new[:blocks, :, lanes:] = new[blocks:] = old[-1, :, -1:]


def _require_array(value: Any, *shape: int) -> np.ndarray:
    require(np.shape(value) == shape and np.isfinite(value).all(), f"{shape} finite numbers")
    return np.asarray(value)
