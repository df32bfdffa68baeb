"""What all Winnows share: taking examples in, and learning them in passes or one by one."""

from collections.abc import Hashable, Iterator, Mapping
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags, check_random_state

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
from setaccio.winnow.arrays import MISTAKES, Targets
from setaccio.winnow.passes import learn_rows
from setaccio.winnow.rows import Rows
from setaccio.winnow.shortcut import UNREADABLE, Shortcut
from setaccio.winnow.table import Table

Examples = Rows | list[named.Example]


class Lesson(NamedTuple):
    examples: Examples
    targets: Targets


class OnlineLearner(Classifier):
    """A subclass supplies the table, the rule, and the reading of matrices."""

    _binary: ClassVar[bool]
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

    def _matrix_rows(self, X: Any, *, learning: bool) -> tuple[Rows, int]:
        """The rows of a matrix, and how many features they have."""
        raise NotImplementedError

    def _class_weights(self, classes: np.ndarray) -> np.ndarray:
        return np.ones(len(classes))

    def _dict_examples(self, dicts: Any) -> list[named.Example]:
        return [named.flatten(x, row, binary=self._binary) for row, x in enumerate(dicts)]

    def _read(self, X: Any, *, learning: bool) -> tuple[Examples, int]:
        """Check `X`. Also returns its count of features, which is 0 for dicts."""
        fitted = self.__sklearn_is_fitted__()
        dicts = named.as_dicts(X, by_name=fitted and not self.table_.width)
        if dicts is not None:
            return self._dict_examples(dicts), 0
        if fitted and not self.table_.width:
            raise ValueError("This model knows its features by name: pass dicts or a data frame.")
        return self._matrix_rows(X, learning=learning)

    def _names(self) -> dict[Any, int]:
        """The columns of named features. A matrix's are named by their numbers, if by nothing."""
        table = self.table_
        if table.width and not table.names:
            names = getattr(self, "feature_names_in_", range(table.width))
            return {name: column for column, name in enumerate(names)}
        return table.names

    @all_or_nothing
    def _take_in(
        self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None, *, whole: bool = False
    ) -> Lesson:
        """Check everything, and only then make room for new classes and columns."""
        fitted = self.__sklearn_is_fitted__()
        for name in ("max_iter", "max_features"):
            value = getattr(self, name)
            if not (value is None and name == "max_features") and not (
                isinstance(value, Integral) and int(value) > 0
            ):
                raise ValueError(f"{name} must be a whole number from 1 up, not {value!r}.")
        examples, width = self._read(X, learning=True)
        count = len(examples.first) if isinstance(examples, Rows) else len(examples)
        if self.max_features is not None and width > self.max_features:
            raise ValueError(
                f"X has {width} columns, more than max_features={self.max_features}. Only named "
                "features can be dropped: pass dicts, or cap the vectorizer."
            )
        if self._binary and sample_weight is not None:
            raise ValueError(f"{type(self).__name__} takes no sample weights.")
        weights = check_sample_weight(sample_weight, count, allow_all_zero=fitted)
        coding, starts = self._code(y, count, classes)
        class_weights = self._class_weights(coding.classes)
        if not fitted:
            known = width or (len(set().union(*examples)) if whole else None)
            self.table_, self.n_samples_seen_ = self._start(known), 0
            self.n_features_in_ = getattr(self, "n_features_in_", 0)
        table = self.table_
        if coding.moved is not None:
            table.add_classes(width, coding.moved, len(coding.classes))
            self.classes_ = coding.classes
        if width > table.width:
            table.widen(width)
        table.weigh_classes(class_weights)
        if not width and table.width and not table.names:
            table.names, table.shortcut = self._names(), None
        lanes = table.model.lanes[coding.codes]
        return Lesson(examples, Targets(starts[:-1], starts[1:], lanes, weights))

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

    def _learn(self, lesson: Lesson, order: Any = slice(None), number: int = 0) -> None:
        """Make pass `number` over the rows in `order`.

        Scores on rows met before flatter the model, so later passes calibrate only if there are
        too few weights to learn rows by heart.
        """
        (examples, targets), table = lesson, self.table_
        if not targets.weights[order].all():
            order = np.arange(len(targets.weights))[order]
            order = order[targets.weights[order] > 0]
        targets, plenty = targets.take(order), table.n_features * max(10, 3 * len(self.classes_))

        def learn(rows: Rows, part: slice) -> None:
            learn_rows(
                self._rule(),
                table,
                rows,
                targets.take(part),
                rate=1 - number / self.max_iter,
                calibrates=number == 0 or self.n_samples_seen_ > plenty,
                multilabel=self.multilabel_,
                n_jobs=self.n_jobs,
            )

        if isinstance(examples, Rows):
            learn(examples.take(order), slice(None))
        else:
            chosen = examples[order] if isinstance(order, slice) else [examples[i] for i in order]
            for part, held in named.admit_in_turn(table, chosen, self.max_features):
                learn(named.encode(held, table.names, 0, binary=self._binary), part)
            self._count_features()
        self.n_samples_seen_ += len(targets.weights) * (number == 0)

    def _count_features(self) -> None:
        if not self.table_.width:
            self.n_features_in_ = self.table_.n_features

    @all_or_nothing
    def _start_over(self, X: Any, y: Any, sample_weight: Any = None) -> Lesson:
        self._unlearn()
        return self._take_in(X, y, sample_weight, whole=True)

    def _passes(self, n_rows: int) -> Iterator[tuple[int, Any]]:
        """The number and order of each of ``fit``'s passes, until one has changed nothing."""
        random = check_random_state(self.random_state) if self.shuffle else None
        for number in range(self.max_iter):
            self.n_iter_, before = number + 1, self._progress()
            yield number, slice(None) if random is None else random.permutation(n_rows)
            if self._progress() == before:
                return

    @all_or_nothing
    def _fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        examples, targets = lesson = self._start_over(X, y, sample_weight)
        table = self.table_
        if isinstance(examples, list) and self.max_features is None:  # look the names up once
            ((_, held),) = named.admit_in_turn(table, examples, None)
            lesson = Lesson(named.encode(held, table.names, 0, binary=self._binary), targets)
            self._count_features()
        for number, order in self._passes(len(targets.first)):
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
        lesson = self._take_in(X, y, sample_weight, classes)
        order: Any = slice(None)
        if seed is not None:
            random = np.random.default_rng([seed, number, self.n_samples_seen_])
            order = random.permutation(len(lesson.targets.first))
        self._learn(lesson, order, number)
        return self

    def _progress(self) -> float:
        """A number that rises with every update."""
        return self.table_.tally(MISTAKES).sum()

    def _shortcut(self) -> Shortcut | None:
        """The kernels for dicts, if they can serve this model."""
        if not self.__sklearn_is_fitted__() or self.multilabel_:
            return None
        table = self.table_
        if table.shortcut is None:
            names, room = self._names(), len(table.model.scales) - 1
            limit = min(room, self.max_features or room) if names is table.names else 0
            table.shortcut = Shortcut(self._rule(), table.model, names, limit, self.classes_)
        return table.shortcut

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn that the example `x`, a dict from feature names to values, has the label `y`.

        A string value is a feature of its own, and None is absent. Only BalancedWinnow takes a
        sample weight `w`.
        """
        try:
            table = self.table_
            outcome = table.shortcut.learn(id(x), table.shortcut.lanes[y], w)
        except (AttributeError, KeyError, TypeError):  # no shortcut, a new class, a row of labels
            outcome = UNREADABLE
        if outcome < 0:
            (x,) = self._dict_examples([x])
            outcome = self._learn_flat(x, y, w)
        if outcome < 0:
            self._learn(self._take_in([x], [y], None if w == 1 else [w]))
            return
        self.n_samples_seen_ += 1
        if outcome and not table.width:
            self.n_features_in_ = outcome

    def _learn_flat(self, x: named.Example, y: Any, weight: float) -> int:
        shortcut = self._shortcut()
        if shortcut is None or not isinstance(y, Hashable) or y not in shortcut.lanes:
            return UNREADABLE
        return shortcut.learn(id(x), shortcut.lanes[y], weight)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as for any scikit-learn estimator."""
        super().set_params(**params)
        if self.__sklearn_is_fitted__():
            self.table_.weigh_classes(self._class_weights(self.classes_))
            self.table_.shortcut = None
        return self

    def check_state(self) -> None:
        if not any(name.endswith("_") for name in vars(self)):
            return
        table, classes = self.table_, self.classes_
        require(isinstance(table, Table), "a table")
        require(bool(table.initial_weight) == self._binary, "a table of this model's kind")
        require(isinstance(classes, np.ndarray), "an array of classes")
        require(classes.shape == table.model.lanes.shape and len(classes), "a lane for each class")
        require((classes[1:] > classes[:-1]).all(), "sorted classes")
        require(isinstance(self.n_samples_seen_, int), "a count of rows")
        require(isinstance(self.multilabel_, bool), "to be told whether rows have many labels")
        names = getattr(self, "feature_names_in_", None)
        require(names is None or np.shape(names) == (self.n_features_in_,), "a name a column")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
