"""The methods that Winnow1, Winnow2 and BalancedWinnow share."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from setaccio.learner import all_or_nothing
from setaccio.winnow.answers import Predictor
from setaccio.winnow.arrays import MISTAKES
from setaccio.winnow.correction import correct_rows
from setaccio.winnow.explanation import WinnowExplanation, explain_rows
from setaccio.winnow.tracing import Step, trace_rows


class Winnow(Predictor):
    """A Winnow that can show its weights and its steps, and take corrections."""

    _demotion = "demote"

    @property
    def coef_(self) -> np.ndarray:
        """The weights, classes by features. With two classes, those of ``classes_[1]``."""
        shown = self._shown()
        return self.table_.coefficients(shown)

    @property
    def mistakes_(self) -> Any:
        """How often each class was wrongly given or missed. With two, those of ``classes_[1]``."""
        shown = self._shown()
        counts = self.table_.tally(MISTAKES)[shown].astype(np.int64)
        return counts if len(counts) > 1 else int(counts[0])

    @property
    def features_(self) -> list[Any]:
        """The name of each column of ``coef_``, or its number if it has none."""
        self._require_fitted()
        return list(self._names())

    def explain(
        self, X: Any, feature_names: Sequence[Any] | None = None
    ) -> list[WinnowExplanation]:
        """For each row, the features and weights behind its answer, the weightiest first.

        `feature_names` names the columns of a matrix, such as a vectorizer's words.
        """
        return explain_rows(self, X, feature_names)

    def trace(self, X: Any, y: Any, feature_names: Sequence[Any] | None = None) -> Iterator[Step]:
        """Learn as ``partial_fit`` does, one row for each step taken from the iterator returned.

        A step has the row's sums, its prediction, the updates, and the weights after them.
        `feature_names` names the columns of a matrix.
        """
        lesson = self._take_in(X, y, whole=True)
        return trace_rows(self, lesson, [(0, slice(None))], feature_names, self._demotion)

    def trace_fit(
        self, X: Any, y: Any, feature_names: Sequence[Any] | None = None
    ) -> Iterator[Step]:
        """Like `trace`, but learn as ``fit`` does: afresh, and in passes."""
        lesson = self._start_over(X, y)
        passes = self._passes(len(lesson.targets.first))
        return trace_rows(self, lesson, passes, feature_names, self._demotion)

    @all_or_nothing
    def correct(self, X: Any, y: Any, above: Any = None) -> Self:
        """Make the least update after which each row of `X` is predicted as `y`.

        Rows that are right already change no weight. With `above`, a number or one for each row,
        the true class's probability is also raised past it. Rows that cannot all be put right
        raise ValueError, and leave the model as it was.
        """
        if self.__sklearn_is_fitted__():
            self.table_ = self.table_.copy()
        correct_rows(self, X, y, above)
        return self

    def prune(self, threshold: float = 0.01) -> Self:
        """Forget the features that never mattered: those that moved by `threshold` at most.

        That is a share of the margin in BalancedWinnow, and a count of updates in Winnow1 and
        Winnow2. A named feature is dropped. A matrix's column goes back to its first weight.
        """
        self._require_fitted()
        self.table_.drop(self.table_.importances() <= threshold)
        self._count_features()
        return self
