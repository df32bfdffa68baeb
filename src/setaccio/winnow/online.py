"""How all Winnows check their examples, make room for them, and learn them in passes."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags, check_random_state

from setaccio.compute.threads import thread_count
from setaccio.features.table import has_only_numbers
from setaccio.learner import (
    Classifier,
    Coding,
    all_or_nothing,
    check_labels,
    check_sample_weight,
    encode_labels,
)
from setaccio.storable import require
from setaccio.winnow import named
from setaccio.winnow.loop import learn_rows
from setaccio.winnow.matrices import LARGEST, as_matrix, rows_to_learn
from setaccio.winnow.named import Named, Source
from setaccio.winnow.rows import Rows, Targets
from setaccio.winnow.table import Table


class Lesson(NamedTuple):
    rows: Rows
    targets: Targets
    capped: Named | None  # under `max_features`, dicts get their columns only as they are learned


class OnlineLearner(Classifier):
    """A subclass supplies the table and the rule."""

    _binary: ClassVar[bool]  # whether any value above 0 counts as 1
    max_iter: int
    shuffle: bool
    random_state: Any
    max_features: int | None
    n_jobs: int | None
    table_: Table
    multilabel_: bool
    n_features_in_: int

    def _start(self, n_features: int | None) -> Table:
        """Check the parameters and make a table. `n_features` is None for an open stream."""
        raise NotImplementedError

    def _rule(self) -> Any:
        raise NotImplementedError

    def _class_weights(self, classes: np.ndarray) -> np.ndarray:
        return np.ones(len(classes))

    def _shown(self) -> slice:
        """The classes that have a row in ``coef_``: of two, only the second."""
        self._require_fitted()
        return slice(int(len(self.classes_) == 2 and not self.multilabel_), None)

    def _check_width(self, X: Any, *, learning: bool) -> None:
        self._check_columns(X, reset=not self.__sklearn_is_fitted__())

    def _read(self, X: Any, *, learning: bool) -> Source:
        fitted = self.__sklearn_is_fitted__()
        by_name = fitted and not self.table_.width
        values = X.to_numpy() if not by_name and has_only_numbers(X) else X
        if (dicts := named.as_dicts(values, by_name)) is not None:
            source = named.read(dicts, self._names() if fitted else {}, binary=self._binary)
            if source.new and fitted and self.table_.is_numbered:
                named.refuse_names(source.examples, self.table_.width)
            if source.new and fitted and dicts is not X:
                named.refuse_changed_kinds(set(X.columns), self.table_.names, source.new)
            return source
        if by_name:
            raise ValueError("This model knows its features by name: pass dicts or a data frame.")
        matrix = as_matrix(values)
        self._check_width(X if hasattr(type(X), "columns") else matrix, learning=learning)
        return matrix

    def _names(self) -> named.Names:
        """The column of each feature. A matrix's are named by their numbers, if by nothing."""
        table = self.table_
        if table.width and not table.names:
            names = getattr(self, "feature_names_in_", range(table.width))
            table.names = {name: column for column, name in enumerate(names)}
        return table.names

    @all_or_nothing
    def _take_in(
        self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None, *, whole: bool = False
    ) -> Lesson:
        """Check everything, and only then make room for new classes and features."""
        fitted, cap = self.__sklearn_is_fitted__(), self.max_features
        _check_count("max_iter", self.max_iter)
        _check_count("max_features", 1 if cap is None else cap)
        if self.n_jobs is not None:
            thread_count(self.n_jobs)  # refuses a bad one before anything is learned
        source = self._read(X, learning=True)
        if isinstance(source, Named):
            rows, width, new = source.rows, 0, source.new
        else:
            rows = rows_to_learn(source, binary=self._binary, n_jobs=self.n_jobs)
            width, new = source.shape[1], {}
        if cap is not None and width > cap:
            raise ValueError(
                f"X has {width} columns, more than max_features={cap}. Only named features can be "
                "dropped: pass dicts, or cap the vectorizer."
            )
        if self._binary and sample_weight is not None:
            raise ValueError(f"{type(self).__name__} takes no sample weights.")
        weights = check_sample_weight(sample_weight, len(rows.first), allow_all_zero=fitted)
        if sample_weight is not None and weights.max() > LARGEST:
            raise ValueError(f"sample_weight is beyond {LARGEST:g} at row {weights.argmax()}.")
        coding, starts = self._code(y, len(weights), classes)
        class_weights = self._class_weights(coding.classes)

        if not fitted:
            self.table_ = self._start(width or (len(new) if whole else None))
            self.n_samples_seen_ = 0
        table, capped = self.table_, source if not width and cap is not None else None
        if coding.moved is not None:
            size = max(width, table.n_features + len(new) * (not capped))
            table.add_classes(size, coding.moved, len(coding.classes))
            self.classes_ = coding.classes
        if width > table.width:
            table.widen(width)
        if not capped:
            named.admit(table, new)
        self._count_features()
        table.model.tallies.class_weight[table.model.slots] = class_weights
        slots = table.model.slots[coding.codes]
        return Lesson(rows, Targets(starts[:-1], starts[1:], slots, weights), capped)

    def _code(self, y: Any, count: int, declared: Any) -> tuple[Coding, np.ndarray]:
        """The classes, the code of each label in `y`, and where each row's labels start."""
        known = getattr(self, "classes_", None)
        if getattr(self, "multilabel_", False) or sparse.issparse(y):
            raise ValueError("y must be 1-D here: this model takes one label for each row.")
        self.multilabel_, labels = False, check_labels(y, count)
        coding = encode_labels(labels, known)
        if declared is not None:
            classes = encode_labels(check_labels(declared), coding.classes).classes
            if len(classes) > len(coding.classes):
                moved = classes.searchsorted(classes[:0] if known is None else known)
                coding = Coding(classes, encode_labels(labels, classes).codes, moved)
        return coding, np.arange(count + 1)

    def _count_features(self) -> None:
        if not self.table_.width:
            self.n_features_in_ = self.table_.n_features

    def _runs(self, lesson: Lesson, order: np.ndarray | None) -> Iterator[tuple[Rows, Targets]]:
        """The rows in `order` that have weight, in runs to be learned before the next is drawn."""
        rows, targets, capped = lesson
        if capped or np.count_nonzero(targets.weights) < len(targets.weights):
            order = np.arange(len(targets.weights)) if order is None else order
            order = order[targets.weights[order] > 0]
        if order is None:
            yield rows, targets
        elif len(order) and not capped:
            yield rows.take(order), targets.take(order)
        elif len(order) and capped and self.max_features:
            examples = [capped.examples[row] for row in order]
            for run in named.admit_in_turn(self.table_, examples, self.max_features):
                self._count_features()
                own, order = order[: len(run)], order[len(run) :]
                yield named.read(run, self._names(), binary=self._binary).rows, targets.take(own)

    def _learn(self, lesson: Lesson, order: np.ndarray | None = None, number: int = 0) -> None:
        """Make pass `number` over the rows in `order`."""
        for rows, targets in self._runs(lesson, order):
            self._learn_run(rows, targets, number)

    def _learn_run(self, rows: Rows, targets: Targets, number: int) -> None:
        # Scores on rows met before flatter the model, unless they are too many to learn by heart.
        plenty = self.table_.n_features * max(10, 3 * len(self.classes_))
        learn_rows(
            self._rule(),
            self.table_,
            rows,
            targets,
            rate=1 - number / self.max_iter,
            calibrates=number == 0 or self.n_samples_seen_ > plenty,
            multilabel=self.multilabel_,
            n_jobs=self.n_jobs,
        )
        self.n_samples_seen_ += len(targets.weights) * (number == 0)

    @all_or_nothing
    def _start_over(self, X: Any, y: Any, sample_weight: Any = None) -> Lesson:
        self._unlearn()
        return self._take_in(X, y, sample_weight, whole=True)

    def _passes(self, n_rows: int) -> Iterator[tuple[int, np.ndarray | None]]:
        """The number and order of each of ``fit``'s passes, until one has changed nothing."""
        random = check_random_state(self.random_state) if self.shuffle else None
        for number in range(self.max_iter):
            self.n_iter_, before = number + 1, self._progress()
            yield number, None if random is None else random.permutation(n_rows)
            if self._progress() == before:
                return

    def _progress(self) -> float:
        """A number that rises with every update."""
        tallies, slots = self.table_.model.tallies, self.table_.model.slots[self._shown()]
        return (tallies.mistakes if self._binary else tallies.effort)[slots].sum()

    @all_or_nothing
    def _fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        lesson = self._start_over(X, y, sample_weight)
        for number, order in self._passes(len(lesson.targets.first)):
            self._learn(lesson, order, number)
        return self

    def fit_pass(
        self, X: Any, y: Any, number: int, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Make pass `number` of ``fit``, from 0 to ``max_iter - 1``, over one part of the data.

        This trains on more rows than memory holds: for each pass, give each part in turn.
        `classes` may name classes that the part lacks. Only BalancedWinnow takes `sample_weight`.
        """
        if number not in range(self.max_iter):
            raise ValueError(f"number must be from 0 to max_iter - 1, not {number!r}.")
        seed = check_random_state(self.random_state).randint(2**31) if self.shuffle else None
        lesson, order = self._take_in(X, y, sample_weight, classes), None
        if seed is not None:
            random = np.random.default_rng([seed, number, self.n_samples_seen_])
            order = random.permutation(len(lesson.targets.first))
        self._learn(lesson, order, number)
        return self

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as for any scikit-learn estimator."""
        super().set_params(**params)
        if self.__sklearn_is_fitted__():
            model, self.table_.shortcut = self.table_.model, None
            model.tallies.class_weight[model.slots] = self._class_weights(self.classes_)
        return self

    def check_state(self) -> None:
        if not any(name.endswith("_") for name in vars(self)):
            return
        table, classes = self.table_, self.classes_
        require(isinstance(table, Table), "a table")
        require(bool(table.initial_weight) == self._binary, "a table of this model's kind")
        require(isinstance(classes, np.ndarray), "an array of classes")
        require(classes.shape == table.model.slots.shape and len(classes), "a slot for each class")
        require((classes[1:] > classes[:-1]).all(), "sorted classes")
        require(isinstance(self.n_samples_seen_, int), "a count of rows")
        require(isinstance(self.multilabel_, bool), "to be told whether rows have many labels")
        names = getattr(self, "feature_names_in_", None)
        require(names is None or np.shape(names) == (self.n_features_in_,), "a name a column")
        require(names is None or len(set(names)) == len(names), "distinct names")
        width = self.n_features_in_ * (1 + bool(getattr(self, "negations_", False)))
        require(width == (table.width or table.n_features), "a weight for each feature")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _check_count(name: str, value: Any) -> None:
    if not (isinstance(value, int | Integral) and int(value) > 0):
        raise ValueError(f"{name} must be a whole number from 1 up, not {value!r}.")
