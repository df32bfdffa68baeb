"""The base classes of all estimators."""

from collections.abc import Callable, Hashable, Mapping
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from setaccio.learner.rows import Rows, check_rows

F = TypeVar("F", bound=Callable[..., Any])


class CorrectionError(ValueError):
    """``correct`` could not put the example number `row` right, and changed nothing."""

    def __init__(self, problem: str, row: int) -> None:
        super().__init__(problem, row)
        self.problem, self.row = problem, int(row)

    def __str__(self) -> str:
        return self.problem


def all_or_nothing(method: F) -> F:
    """Put the model's attributes back if `method` raises.

    This undoes assignments, not writes into arrays: make those after the last check.
    """

    @wraps(method)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = vars(self).copy()
        try:
            return method(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(F, guarded)


def batch_of(x: Any) -> list[Any]:
    """The one example `x` as a list. A pandas row becomes a dict, so that its names count."""
    return [x.to_dict() if hasattr(x, "to_dict") else x]


def raise_winners(proba: np.ndarray, winners: np.ndarray) -> np.ndarray:
    """Lift each row's winner just above any rival, in place, so that it is the only argmax."""
    rows = np.arange(len(proba))
    own = proba[rows, winners]
    proba[rows, winners] = -np.inf
    proba[rows, winners] = np.maximum(own, np.nextafter(proba.max(axis=1), np.inf))
    return proba


class Learner(BaseEstimator):
    """An estimator that counts its rows. It is fitted once it has ``n_samples_seen_``."""

    n_samples_seen_: int

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_samples_seen_")

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call fit first."
            )

    def _unlearn(self) -> None:
        """Drop the attributes whose names end in an underscore, as ``fit`` begins by doing."""
        self.__dict__ = {name: value for name, value in vars(self).items() if name[-1] != "_"}

    def _check_rows(self, X: Any, *, reset: bool, **options: bool) -> Rows:
        """`check_rows`, and `_check_columns`."""
        rows = check_rows(X, **options)
        self._check_columns(X if hasattr(type(X), "columns") else rows, reset=reset)
        return rows

    def _check_columns(self, X: Any, *, reset: bool) -> None:
        """Record (`reset`) or compare the number and names of a matrix's or frame's columns."""
        names, known = _column_names(X), getattr(self, "feature_names_in_", None)
        if not reset:
            expected = (
                getattr(self, "n_features_in_", None),
                [] if known is None else known.tolist(),
            )
            if (X.shape[1], names) != expected:  # scikit-learn words the warning or the error
                validate_data(self, X, reset=False, skip_check_array=True)
        elif set(map(type, names)) == {str} and len(set(names)) == len(names):
            self.n_features_in_, self.feature_names_in_ = len(names), np.array(names, object)
        elif names or known is not None:
            validate_data(self, X, reset=True, skip_check_array=True)
        else:
            self.n_features_in_ = X.shape[1]


def _column_names(X: Any) -> list[Any]:
    names = getattr(X, "columns", [])
    return names.tolist() if hasattr(names, "tolist") else list(names)


class Classifier(ClassifierMixin, Learner):
    """A learner with sorted ``classes_``, and River's methods.

    These rely on ``partial_fit``, ``predict`` and ``predict_proba`` taking a list of dicts.
    """

    classes_: np.ndarray

    def learn_one(self, x: Mapping[Any, Any], y: Any) -> None:
        """Learn that the example `x`, a dict from feature names to values, has the label `y`."""
        self.partial_fit(batch_of(x), [y])

    def predict_one(self, x: Mapping[Any, Any]) -> Any:
        """The label of `x`, a dict from feature names to values. None before any example."""
        return self.predict(batch_of(x)).tolist()[0] if self.__sklearn_is_fitted__() else None

    def predict_proba_one(self, x: Mapping[Any, Any]) -> dict[Hashable, float]:
        """Each class's probability for the dict `x`. Empty before any example."""
        if not self.__sklearn_is_fitted__():
            return {}
        proba = self.predict_proba(batch_of(x))[0]
        return dict(zip(self.classes_.tolist(), proba.tolist(), strict=True))
