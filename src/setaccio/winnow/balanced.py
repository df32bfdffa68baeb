"""Balanced Winnow, for real values, many classes and many labels."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from setaccio.learner import Coding, check_rows, class_weights
from setaccio.storable import storable
from setaccio.winnow.base import Winnow
from setaccio.winnow.loop import BALANCED
from setaccio.winnow.rules import GRID, Balanced
from setaccio.winnow.table import Table

_FEW_CLASSES = 32  # with more, a matrix product scores dense rows sooner
_ONE_LABEL = Balanced()
_MANY_LABELS = Balanced(lean=0.4, pace=0.4)  # most labels are rare: favour recall, and go slowly


@storable
class BalancedWinnow(Winnow):
    """A linear classifier that learns by multiplying, with the accuracy of a linear SVM.

    Each feature has a positive and a negative weight. When a row falls short of its margin, the
    one is multiplied up and the other down, to close a share of the gap that shrinks with
    experience. Columns are scaled as they are seen. Sparse rows may grow wider, and
    dicts may bring new features, at any time. `y` may be an indicator matrix, for many labels.

    Parameters
    ----------
    max_iter : int, default=10
        The most passes that ``fit`` makes, each with smaller steps than the last.
    shuffle : bool, default=True
        Whether ``fit`` shuffles the rows for each pass.
    random_state : int, RandomState or None, default=0
        The seed of the shuffles.
    class_weight : dict, "balanced" or None, default=None
        How much the rows of each class count. "balanced" follows the class counts so far.
    max_features : int or None, default=None
        The most named features to hold. When it is reached, the weakest quarter are dropped.
    n_jobs : int or None, default=None
        The threads to use; all cores by default. They never change the result.

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, n_features)
        Each positive weight less its negative one, in the units of the input. With two classes,
        one row: that of ``classes_[1]``.
    intercept_ : ndarray of shape (n_classes,)
        The score of a row of zeros.
    mistakes_ : int or ndarray of shape (n_classes,)
        How often each class's score had the wrong sign. With two classes, that of ``classes_[1]``.

    References
    ----------
    N. Littlestone, "Mistake bounds and logarithmic linear-threshold learning algorithms", 1989.

    I. Dagan, Y. Karov and D. Roth, "Mistake-driven learning in text categorization", 1997.

    Examples
    --------
    >>> model = BalancedWinnow()
    >>> model.learn_one({"free": 1, "prize": 1}, "spam")
    >>> model.learn_one({"lunch": 1, "today": 1}, "ham")
    >>> model.predict_one({"prize": 1, "inside": 1})
    'spam'
    """

    _binary = False

    def __init__(
        self,
        *,
        max_iter: int = 10,
        shuffle: bool = True,
        random_state: Any = 0,
        class_weight: Any = None,
        max_features: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.class_weight = class_weight
        self.max_features = max_features
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn afresh from the rows `X` and labels `y`. A row of `sample_weight` 0 is absent."""
        return self._fit(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn each row once, in order. `classes` may name classes that are yet to come."""
        self._learn(self._take_in(X, y, sample_weight, classes))
        return self

    def widen(self, n_features: int) -> Self:
        """Add columns that no row has had yet, as when a vocabulary has grown."""
        self._require_fitted()
        if n_features != self.n_features_in_:
            if n_features < self.n_features_in_ or not self._is_numbered():
                raise ValueError(
                    "Only a model of numbered columns can be widened, and none narrowed."
                )
            self.table_.widen(int(n_features))
            self.n_features_in_ = int(n_features)
        return self

    @property
    def intercept_(self) -> np.ndarray:
        """The score of a row of zeros, for each row of ``coef_``."""
        shown, model = self._shown(), self.table_.folded()
        return model.tallies.bias[model.slots[shown]]

    def _start(self, n_features: int | None) -> Table:
        return Table(0.0)

    def _rule(self) -> Balanced:
        return _MANY_LABELS if self.multilabel_ else _ONE_LABEL

    def _class_weights(self, classes: np.ndarray) -> np.ndarray:
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            return np.full(len(classes), BALANCED)
        return class_weights(self.class_weight, classes, np.ones(len(classes)))

    def _code(self, y: Any, count: int, declared: Any) -> tuple[Coding, np.ndarray]:
        known = len(getattr(self, "classes_", ()))
        if y is not None and not hasattr(y, "shape"):
            shape = np.shape(y[:1] if isinstance(y, list) else np.asarray(y))
        else:
            shape = getattr(y, "shape", ())
        if len(shape) != 2 or shape[1] == 1 or (known and not self.multilabel_):
            return super()._code(y, count, declared)
        try:
            marks = sparse.csr_array(check_rows(y))
        except ValueError:
            marks = None
        if marks is None or (marks.data != 1).any():
            raise ValueError("A 2-D y must be an indicator matrix: 1 for each label, 0 elsewhere.")
        if marks.shape[0] != count or shape[1] < known:
            raise ValueError(f"y has shape {marks.shape}, for {count} rows and {known} labels.")
        self.multilabel_, moved = True, np.arange(known) if shape[1] > known else None
        return Coding(np.arange(shape[1]), marks.indices, moved), marks.indptr.astype(np.int64)

    def _is_numbered(self) -> bool:
        table = self.table_
        return 0 < table.width == table.n_features and not hasattr(self, "feature_names_in_")

    def _check_width(self, X: Any, *, learning: bool) -> None:
        """Sparse rows may be wider than the model, which then grows if its columns are numbered."""
        if X.shape[1] > getattr(self, "n_features_in_", X.shape[1]) and sparse.issparse(X):
            if not learning:
                return
            if self._is_numbered():
                self.n_features_in_ = X.shape[1]
        super()._check_width(X, learning=learning)

    def _scorer(self, source: Any) -> Callable[[slice], np.ndarray]:
        if len(self.classes_) <= _FEW_CLASSES or not isinstance(source, np.ndarray):
            return super()._scorer(source)
        weights, intercepts = self.coef_[:, : source.shape[1]].T, self.intercept_

        @np.errstate(all="ignore")
        def multiply(part: slice) -> np.ndarray:
            return source[part] @ weights + intercepts + GRID - GRID

        return multiply

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
