"""Winnow1 and Winnow2 as Littlestone defined them, and the bound on their mistakes."""

import math
from collections.abc import Sequence
from functools import lru_cache
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from setaccio.printing import printable
from setaccio.storable import require, storable
from setaccio.winnow.base import Winnow
from setaccio.winnow.matrices import with_negations
from setaccio.winnow.named import Named, Source
from setaccio.winnow.rules import GRID, POWERS, Textbook
from setaccio.winnow.scaling import PROBED
from setaccio.winnow.shortcut import Shortcut
from setaccio.winnow.table import Table

_PARAMETERS = """Parameters
    ----------
    alpha : float, default=2
        The factor of an update, above 1.
    threshold : float or None, default=None
        θ; by default half the number of features. A stream of dicts has no such number, so it
        needs a threshold unless ``fit`` came first.
    initial_weight : float, default=1
        Every weight's first value.
    max_iter : int, default=10
        The most passes that ``fit`` makes. It stops after one without a mistake.
    shuffle : bool, default=True
        Whether ``fit`` shuffles the rows for each pass.
    random_state : int, RandomState or None, default=0
        The seed of the shuffles.
    negations : bool, default=False
        Also give each feature's negation a weight, and count it among the features.
    max_features : int or None, default=None
        The most named features to hold. When it is reached, those that moved least are dropped.
    n_jobs : int or None, default=None
        The threads to use; all cores by default. They never change the result.

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, n_features)
        The weights. With two classes, one row: that of ``classes_[1]``.
    negated_coef_ : ndarray of shape (n_classes, n_features)
        With `negations`, the weights of the negations.
    mistakes_ : int or ndarray of shape (n_classes,)
        Each class's mistakes. With two classes, those of ``classes_[1]``.
    threshold_ : float
        θ.

    References
    ----------
    N. Littlestone, "Learning quickly when irrelevant attributes abound: a new linear-threshold
    algorithm", Machine Learning 2, 1988."""


def mistake_bound(n: int, k: int, alpha: float = 2, threshold: float | None = None) -> float:
    """The most mistakes that Winnow1 makes on a monotone disjunction: αk(log_α θ + 1) + n/θ.

    Parameters
    ----------
    n : int
        The number of features; with ``negations=True``, twice that.
    k : int
        The number of them in the disjunction.
    alpha : float, default=2
        The factor of an update, above 1.
    threshold : float or None, default=None
        θ, at least 1/α; by default n/2.

    References
    ----------
    N. Littlestone, "Learning quickly when irrelevant attributes abound", 1988, Theorem 7.

    Examples
    --------
    >>> mistake_bound(1024, 3)
    62.0
    """
    _check_above("alpha", alpha, 1)
    if not (0 <= k <= n < math.inf and n >= 1):
        raise ValueError(f"The bound needs n >= 1 and 0 <= k <= n, not n={n} and k={k}.")
    threshold = n / 2 if threshold is None else threshold
    if not 1 / alpha <= threshold < math.inf:
        raise ValueError(f"The bound needs threshold >= 1/alpha = {1 / alpha:g}, not {threshold}.")
    return alpha * k * (math.log2(threshold) / math.log2(alpha) + 1) + n / threshold


def _check_above(name: str, value: Any, floor: float) -> float:
    if not (isinstance(value, Real) and floor < float(value) <= 1e100):
        raise ValueError(f"{name} must be a number above {floor}, not {value!r}.")
    return float(value)


@lru_cache
def _rule(alpha: float, threshold: float, initial_weight: float, eliminates: bool) -> Textbook:
    with np.errstate(over="ignore", under="ignore"):
        powers = initial_weight * alpha ** np.arange(-POWERS, POWERS + 1.0)
    grid = GRID * threshold
    return Textbook(alpha, threshold, eliminates, powers, grid, slope=2 / threshold)


class _TextbookWinnow(Winnow):
    _binary = True

    def __init__(
        self,
        alpha: float = 2,
        threshold: float | None = None,
        initial_weight: float = 1,
        *,
        max_iter: int = 10,
        shuffle: bool = True,
        random_state: Any = 0,
        negations: bool = False,
        max_features: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.threshold = threshold
        self.initial_weight = initial_weight
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.negations = negations
        self.max_features = max_features
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Learn afresh from the rows `X`, where any value above 0 counts as 1, and labels `y`."""
        return self._fit(X, y)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn each row once, in order. `classes` may name classes that are yet to come."""
        self._learn(self._take_in(X, y, classes=classes))
        return self

    # Offered once fitted. `check_estimator` feeds negative values to any estimator that has this
    # before it is fitted, even to one whose tags say that it refuses them.
    predict_proba = available_if(Winnow.__sklearn_is_fitted__)(Winnow.predict_proba)

    @property
    def coef_(self) -> np.ndarray:
        """The weights, classes by features. With two classes, those of ``classes_[1]``."""
        weights = super().coef_
        return weights[:, : self.n_features_in_] if self.negations_ else weights

    @property
    def negated_coef_(self) -> np.ndarray:
        """The weights of the negations."""
        weights = super().coef_
        if not self.negations_:
            raise AttributeError("negated_coef_ needs negations=True.")
        return weights[:, self.n_features_in_ :]

    @property
    def features_(self) -> list[Any]:
        """The name of each column of ``coef_``, or its number if it has none."""
        names = super().features_
        return names[: self.n_features_in_] if self.negations_ else names

    def _start(self, n_features: int | None) -> Table:
        threshold = self.threshold
        if threshold is None and not n_features:
            raise ValueError(
                "The threshold is half the number of features by default, and a stream of dicts "
                "has no such number. Pass threshold=, or call fit first."
            )
        threshold = (n_features or 0) / 2 if threshold is None else threshold
        self.threshold_ = _check_above("threshold", threshold, 0)
        self.alpha_, self.negations_ = _check_above("alpha", self.alpha, 1), bool(self.negations)
        table = Table(_check_above("initial_weight", self.initial_weight, 0))
        table.model.totals["scaled"] = PROBED  # bits are never scaled
        return table

    def _rule(self) -> Textbook:
        eliminates = self._demotion == "eliminate"
        return _rule(self.alpha_, self.threshold_, self.table_.initial_weight, eliminates)

    def _negates(self) -> bool:
        return self.negations_ if self.__sklearn_is_fitted__() else bool(self.negations)

    def _read(self, X: Any, *, learning: bool) -> Source:
        source = super()._read(X, learning=learning)
        if not self._negates():
            return source
        if isinstance(source, Named):
            if not self.__sklearn_is_fitted__():
                raise ValueError(
                    "negations=True needs every feature known: fit a numeric matrix first."
                )
            names = self.features_
            source = np.array([[float(x.get(name, 0)) for name in names] for x in source.examples])
        return with_negations(source)

    def _shortcut(self) -> Shortcut | None:
        return None if self._negates() else super()._shortcut()

    def _feature_names(self, given: Sequence[Any] | None) -> Sequence[Any]:
        names = super()._feature_names(given)
        if not self.negations_:
            return names
        names = list(names)[: self.n_features_in_]
        return [*names, *(f"not {_spell(name)}" for name in names)]

    def check_state(self) -> None:
        super().check_state()
        if self.__sklearn_is_fitted__():
            for name, floor in (("alpha_", 1), ("threshold_", 0)):
                require(isinstance(getattr(self, name), float), f"{name} as a float")
                _check_above(name, getattr(self, name), floor)
            require(isinstance(self.negations_, bool), "negations_ as a bool")
            totals = self.table_.model.totals
            require(not (totals["observed"] or totals["crowded"]), "unscaled features")
            require(totals["scaled"] == PROBED, "no probe of its rows")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.classifier_tags.poor_score = True
        return tags


def _spell(name: Any) -> str:
    return f"x{name}" if isinstance(name, int) else printable(name)


@storable
class Winnow1(_TextbookWinnow):
    __doc__ = f"""Learn a disjunction among many irrelevant features.

    It predicts 1 when the weights of the active features sum to more than θ. A missed positive
    multiplies those weights by α, and a false positive sets them to 0. It is made for data
    without noise, where `mistake_bound` holds. A fitted model prints as its rule.

    {_PARAMETERS}

    Examples
    --------
    >>> X, y = [[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]], [1, 0, 1]
    >>> Winnow1().partial_fit(X, y).coef_
    array([[2., 0., 0., 2.]])
    >>> print(Winnow1().fit(X, y))
    1 if x0 or x3, else 0
    """

    _demotion = "eliminate"

    def rule(self, feature_names: Sequence[Any] | None = None) -> str:
        """Exactly when each class's sum passes the threshold, in words.

        Features whose weight passes it alone are joined by "or". The others that survive come last,
        as a sum, if together they can. `feature_names` names the columns of a matrix.
        """
        shown, lines = self._shown(), []
        names = self._feature_names(feature_names)
        labels = [printable(label) for label in self.classes_.tolist()]
        for label, weights in zip(labels[shown], self.table_.coefficients(shown), strict=True):
            alone = weights > self.threshold_
            terms = [_spell(names[column]) for column in np.flatnonzero(alone).tolist()]
            if weights[~alone].sum() > self.threshold_:
                weak = np.flatnonzero(~alone & (weights > 0)).tolist()
                total = " + ".join(f"{weights[c]:g} {_spell(names[c])}" for c in weak)
                terms.append(f"{total} > {self.threshold_:g}")
            lines.append(f"{label} if {' or '.join(terms) or 'never'}")
        return f"{lines[0]}, else {labels[0]}" if shown.start else "\n".join(lines)

    def __str__(self) -> str:
        return self.rule() if self.__sklearn_is_fitted__() else repr(self)


@storable
class Winnow2(_TextbookWinnow):
    __doc__ = f"""Learn a linear threshold function of bits, such as "r of these k", despite noise.

    It predicts 1 when the weights of the active features sum to more than θ. A missed positive
    multiplies those weights by α, and a false positive divides them by α.

    {_PARAMETERS}

    Examples
    --------
    >>> model = Winnow2().partial_fit([[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]], [1, 0, 1])
    >>> model.coef_, model.mistakes_
    (array([[2. , 1. , 0.5, 2. ]]), 3)
    """
