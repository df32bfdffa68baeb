"""The learned numbers of a Winnow, with room to grow."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from setaccio.compute.arrays import aligned_zeros
from setaccio.storable import require, storable
from setaccio.winnow.arrays import (
    BIAS,
    CENTRE,
    CLASS_WEIGHT,
    COMMON,
    COUNT,
    FACTOR,
    LANES,
    OBSERVED,
    SHARPNESS,
    SLOT,
    TOTALS,
    Model,
)
from setaccio.winnow.calibration import MOST_SHARPNESS

MOST_CLASSES = 2**15
MOST_WEIGHTS = 2**32


@storable
class Table:
    """Weights by feature and class.

    Classes take lanes in order of arrival. The lanes left over, of which there is always one, are
    trained as a class that never occurs, so a new class starts as if it had always been known.
    The first `width` features are the columns of matrices; `names` numbers those of dicts.
    """

    def __init__(self, initial_weight: float) -> None:
        """A weight of 0 makes a table for Balanced Winnow; any other, one with exponents."""
        self.initial_weight = initial_weight
        self.width = 0
        self.names: dict[Hashable, int] = {}
        self.shortcut: Any = None  # kernels bound to these very arrays
        self._weights = np.empty((0, 0, LANES), np.float64 if initial_weight else np.float32)
        self._exponents = self.exponents = np.empty((0, 0, LANES), np.int32)
        empty = np.zeros((0, 6, LANES)), np.zeros((0, 6)), np.zeros(0, np.uint32)
        self.model = Model(self._weights, *empty, np.zeros(TOTALS), np.zeros(0, np.uint32))

    @property
    def n_features(self) -> int:
        return len(self.names) or self.width

    @staticmethod
    def _check_size(n_features: int, n_classes: int) -> None:
        if n_classes > MOST_CLASSES or (n_features + 1) * (n_classes + LANES) > MOST_WEIGHTS:
            raise ValueError(
                f"{n_features:,} features and {n_classes:,} classes are too many: Winnow holds "
                f"{MOST_CLASSES:,} classes and {MOST_WEIGHTS:,} weights at most."
            )

    def grow(self, n_features: int, lanes: np.ndarray | None = None) -> None:
        """Make room for `n_features`, and the classes in `lanes`, which keep their old lanes."""
        old = self.model
        if lanes is None and n_features < len(old.scales):
            return
        lanes = old.lanes if lanes is None else lanes.astype(np.uint32)
        self._check_size(n_features, len(lanes))
        used, blocks, kept = len(old.weights), len(lanes) // LANES + 1, self.n_features
        room, most_blocks = len(old.scales), len(self._weights)
        scales, common = old.scales, old.common
        if n_features >= room:
            room = max(n_features + 1, 2 * room)
            scales, common = np.zeros((room, 6)), np.zeros(room, np.uint32)
            if old.totals[OBSERVED]:
                scales[:kept], common[:kept] = old.scales[:kept], old.common[:kept]
        if blocks > most_blocks:
            most_blocks = max(blocks, 2 * most_blocks)
        if (most_blocks, room) != self._weights.shape[:2]:
            self._weights = aligned_zeros((most_blocks, room, LANES), old.weights.dtype)
            self._exponents = np.zeros((most_blocks, room * bool(self.initial_weight), LANES), "i4")
            if self.initial_weight:
                self._weights[:] = self.initial_weight
            self._weights[:used, :kept] = old.weights[:, :kept]
            self._exponents[:used, :kept] = self.exponents[:, :kept]
        tallies = np.zeros((blocks, 6, LANES))
        tallies[:used] = old.tallies
        for array in (self._weights[:blocks, :kept], self._exponents[:blocks, :kept], tallies):
            if used:
                array[used:] = array[used - 1, :, -1:]
        self.model = Model(self._weights[:blocks], tallies, scales, common, old.totals, lanes)
        self.exponents, self.shortcut = self._exponents[:blocks], None

    def add_classes(self, n_features: int, moved: np.ndarray, count: int) -> None:
        """Grow to `count` sorted classes, among which the old ones have the places `moved`."""
        lanes = np.full(count, -1)
        lanes[moved] = self.model.lanes
        lanes[lanes < 0] = np.arange(len(moved), count)
        self.grow(max(n_features, self.n_features), lanes)

    def widen(self, width: int) -> None:
        self.grow(width)
        self.width, self.names, self.shortcut = width, {}, None

    def weigh_classes(self, weights: np.ndarray) -> None:
        blocks, lanes = np.divmod(self.model.lanes, LANES)
        self.model.tallies[blocks, CLASS_WEIGHT, lanes] = weights

    def copy(self) -> "Table":
        twin, count = Table(self.initial_weight), self.n_features
        twin.grow(count, self.model.lanes)
        twin.width, twin.names = self.width, self.names.copy()
        twin.model.weights[:, :count] = self.model.weights[:, :count]
        twin.exponents[:, :count] = self.exponents[:, :count]
        twin.model.tallies[:], twin.model.totals[:] = self.model.tallies, self.model.totals
        if self.model.totals[OBSERVED]:
            twin.model.scales[:count] = self.model.scales[:count]
            twin.list_common()
        return twin

    def by_class(self, array: np.ndarray, which: Any = slice(None)) -> np.ndarray:
        """A copy of `array`, [block, x, lane], as [class, x]."""
        lanes = self.model.lanes[which]
        return array[lanes // LANES, :, lanes % LANES]

    def tally(self, field: int) -> np.ndarray:
        return self.model.tallies[:, field].ravel()[self.model.lanes]

    def factors(self, columns: np.ndarray | slice) -> np.ndarray:
        """What the values of `columns` are multiplied by before they meet their weights."""
        scales = self.model.scales
        if isinstance(columns, np.ndarray) and len(columns) > len(scales):
            return self.factors(slice(None)).take(columns)
        return np.where(scales[:, COUNT][columns] > 0, scales[:, FACTOR][columns], 1.0)

    def origin(self) -> tuple[np.ndarray, np.ndarray]:
        """The columns and scaled values of a row of zeros."""
        common = self.model.common[: int(self.model.totals[COMMON])]
        return common, -self.model.scales[common, CENTRE] * self.model.scales[common, FACTOR]

    def coefficients(self, classes: slice) -> np.ndarray:
        """The weights of unscaled values, [class, feature]."""
        held = slice(self.n_features)
        return self.by_class(self.model.weights[:, held], classes) * self.factors(held)

    def intercepts(self) -> np.ndarray:
        """The weighted sum of a row of zeros, [block, lane]."""
        common, values = self.origin()
        terms = self.model.weights[:, common] * values[:, np.newaxis]
        return self.model.tallies[:, BIAS] + terms.sum(axis=1)

    def importances(self) -> np.ndarray:
        """How far each feature has moved from its first weight, for the class where it has most."""
        weights = self.model.weights[:, : self.n_features]
        if self.initial_weight:
            weights = np.where(weights > 0, self.exponents[:, : self.n_features], np.inf)
        return np.abs(weights).max(axis=0).max(axis=1)

    def drop(self, dropped: np.ndarray) -> None:
        """Forget the features in a mask. The columns of matrices keep their places."""
        model, count = self.model, self.n_features
        order = np.flatnonzero(~dropped | (np.arange(count) < self.width))
        blank = np.r_[np.flatnonzero(dropped[: self.width]), len(order) : count]
        scales = model.scales[np.newaxis]
        for array, fill in ((model.weights, self.initial_weight), (self.exponents, 0), (scales, 0)):
            if array.size:
                array[:, : len(order)] = array[:, order]
                array[:, blank] = fill
        if self.names:
            names = list(self.names)
            self.names = {names[old]: new for new, old in enumerate(order.tolist())}
        self.shortcut = None
        self.list_common()

    def list_common(self) -> None:
        slots = self.model.scales[: self.n_features, SLOT]
        common = np.flatnonzero(slots)
        common = common[np.argsort(slots[common])]
        slots[common] = 1 + np.arange(len(common))
        self.model.common[: len(common)], self.model.totals[COMMON] = common, len(common)

    def __getstate__(self) -> dict[str, Any]:
        """Arrays are [class, feature], with the spare class last, and omit untouched features."""
        model, count = self.model, self.n_features
        blocks, lanes = np.divmod(np.r_[model.lanes, len(model.lanes)].astype(int), LANES)
        weights, scales = model.weights[blocks, :count, lanes], model.scales[:count]
        learned, measured = weights.any(axis=0) | bool(self.initial_weight), scales[:, COUNT] > 0
        return {
            "initial_weight": self.initial_weight,
            "width": self.width,
            "names": list(self.names),
            "learned": learned,
            "weights": weights if learned.all() else weights.compress(learned, axis=1),
            "exponents": self.exponents[blocks, :count, lanes],
            "measured": measured,
            "scales": scales[measured],
            "tallies": model.tallies[blocks, :, lanes],
            "totals": model.totals.copy(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        learned, measured, initial = state["learned"], state["measured"], state["initial_weight"]
        count, classes = len(learned), len(state["tallies"])
        require(isinstance(initial, float) and 0 <= initial < np.inf, "an initial weight")
        require(learned.dtype == measured.dtype == bool and classes, "masks, and a spare class")
        require(not initial or learned.all(), "every weight of a textbook Winnow")
        shapes = {
            "learned": (count,),
            "measured": (count,),
            "weights": (classes, learned.sum()),
            "exponents": (classes, count * bool(initial)),
            "scales": (measured.sum(), 6),
            "tallies": (classes, 6),
            "totals": (TOTALS,),
        }
        for name, shape in shapes.items():
            require(state[name].shape == shape, f"{name} of shape {shape}")
            require(np.isfinite(state[name]).all(), f"finite {name}")
        Table.__init__(self, initial)
        self.grow(count, np.arange(classes - 1))
        self.width, self.names = state["width"], {name: i for i, name in enumerate(state["names"])}
        require(isinstance(self.width, int) and 0 <= self.width <= count, "a width")
        require(
            self.n_features == count and len(self.names) == len(state["names"]), "distinct names"
        )
        model, columns = self.model, slice(count) if learned.all() else np.flatnonzero(learned)
        for block in range(len(model.weights)):
            sources = np.minimum(block * LANES + np.arange(LANES), classes - 1)
            model.weights[block, columns] = state["weights"][sources].T
            self.exponents[block, :count] = state["exponents"][sources].T
            model.tallies[block] = state["tallies"][sources].T
        model.scales[:count][measured], model.totals[:] = state["scales"], state["totals"]
        self.list_common()

    def check_state(self) -> None:
        require(abs(self.model.totals[SHARPNESS]) <= MOST_SHARPNESS, "a calibration in range")
        require((self.model.scales[: self.n_features, [COUNT, FACTOR]] >= 0).all(), "scales")
