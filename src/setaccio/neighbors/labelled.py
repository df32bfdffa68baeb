"""The classes of stored rows: how they are coded, weighed, added and dropped, for each output."""

from typing import Any

import numpy as np
from scipy import sparse

from setaccio.learner import Classifier, check_labels, class_weights, encode_labels
from setaccio.neighbors import parameters
from setaccio.neighbors.memory import Batch
from setaccio.neighbors.voting import VotingNeighbors
from setaccio.storable import require


class LabelledNeighbors(Classifier, VotingNeighbors):
    """An estimator whose targets are codes: each label's place among its output's classes."""

    _rules = parameters.CLASSIFYING

    @property
    def labels_(self) -> np.ndarray:
        """The label of each row held, by row number."""
        return self._decode(self._store.targets)

    def _all_classes(self) -> list[np.ndarray]:
        return list(self.classes_) if self.outputs_2d_ else [self.classes_]

    def _set_classes(self, classes: list[np.ndarray]) -> None:
        self.classes_: Any = classes if self.outputs_2d_ else classes[0]

    def _decode(self, codes: np.ndarray) -> np.ndarray:
        if not self.outputs_2d_:
            return self.classes_[codes[:, 0]]
        return np.column_stack([c[code] for c, code in zip(self.classes_, codes.T, strict=True)])

    def _encode_targets(self, y: Any, n_rows: int, first: bool, classes: Any = None) -> np.ndarray:
        y = y.toarray() if type(y) is not np.ndarray and sparse.issparse(y) else y
        table = np.asarray(y)
        several = table.ndim == 2 and table.shape[1] > 1
        self._match_outputs(table, several, first)
        columns = list(table.T) if several else [y]
        before: list[Any] = [None] * len(columns) if first else self._all_classes()
        announced = [None] * len(columns) if classes is None else classes if several else [classes]
        after, codes = [], []
        for column, known, more in zip(columns, before, announced, strict=True):
            if more is not None:
                known = encode_labels(check_labels(more), known).classes
            coding = encode_labels(check_labels(column, n_rows), known)
            after.append(coding.classes)
            codes.append(coding.codes)
        if not first and list(map(len, before)) != list(map(len, after)):
            self._store.replace(targets=self._codes_among(after))
        self._set_classes(after)
        return np.array(codes).T.astype(_code_type(after), order="C")

    def _codes_among(self, classes: list[np.ndarray]) -> np.ndarray:
        """The stored labels, numbered by other `classes` that hold them all."""
        moves = map(np.searchsorted, classes, self._all_classes())
        codes = [move[old] for move, old in zip(moves, self._store.targets.T, strict=True)]
        return np.column_stack(codes).astype(_code_type(classes))

    def _forget(self, ids: Any) -> None:
        """A class goes with its last row: its name may be what was to be forgotten."""
        before = self._classes_with_rows()
        super()._forget(ids)
        masks = zip(self._all_classes(), before, self._classes_with_rows(), strict=True)
        classes = [names[has | ~had] for names, had, has in masks]
        if sum(map(len, classes)) < sum(map(len, before)):
            self._store.replace(targets=self._codes_among(classes))
            self._set_classes(classes)

    def _classes_with_rows(self) -> list[np.ndarray]:
        outputs = zip(self._store.targets.T, self._all_classes(), strict=True)
        return [np.bincount(codes, minlength=len(names)) > 0 for codes, names in outputs]

    def _class_totals(self, output: int) -> np.ndarray:
        """Each class's total sample weight. Only rows that are new since the last call are read."""
        store, sums = self._store, self._cache.sums(self._store.lineage)
        done, totals = sums.get(output) or (0, np.zeros(len(self._all_classes()[output])))
        if done < len(store):
            totals, weights = totals.copy(), 1.0 if store.weights is None else store.weights[done:]
            np.add.at(totals, store.targets[done:, output], weights)
            sums[output] = len(store), totals
        return totals

    def _class_factors(self) -> list[np.ndarray | None]:
        """For each output, the weights of its classes."""
        classes, rules = self._all_classes(), self.class_weight
        if rules is None:
            return [None] * len(classes)
        if not isinstance(rules, list):
            rules = [rules] * len(classes)
        if len(rules) != len(classes):
            raise ValueError(f"class_weight has {len(rules)} entries for {len(classes)} outputs.")
        return [
            None if rule is None else class_weights(rule, classes[i], self._class_totals(i))
            for i, rule in enumerate(rules)
        ]

    def _absent_classes(self) -> tuple[Any, ...]:
        if self.class_weight is None or isinstance(self.class_weight, str):
            return ()
        factors = enumerate(self._class_factors())
        return tuple((i, c) for i, f in factors if f is not None for c in np.flatnonzero(f == 0))

    def _finish(self, batch: Batch) -> None:
        self._class_factors()  # refuses a bad class_weight now, not at the first query
        super()._finish(batch)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output
        return tags

    def check_state(self) -> None:
        super().check_state()
        if self.__sklearn_is_fitted__():
            targets, classes = self._store.targets, self._all_classes()
            require(targets.dtype.kind == "u" and targets.shape[1] == len(classes) > 0, "codes")
            for codes, names in zip(targets.T, classes, strict=True):
                require(isinstance(names, np.ndarray) and names.ndim == 1, "an array of classes")
                require((codes < len(names)).all(), "codes of known classes")


def _code_type(classes: list[np.ndarray]) -> np.dtype:
    return np.min_scalar_type(max(map(len, classes)))
