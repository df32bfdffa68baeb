"""The methods that Winnow1, Winnow2 and BalancedWinnow share, but for learning in batches."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from setaccio.compute.threads import run
from setaccio.learner import all_or_nothing
from setaccio.winnow.calibration import decide, gain, normalize
from setaccio.winnow.correction import correct_rows
from setaccio.winnow.explanation import WinnowExplanation, explain_rows
from setaccio.winnow.loop import parts_to_score, score_rows
from setaccio.winnow.matrices import refuse_values, rows_to_score
from setaccio.winnow.named import Example, Named, Source, flatten, within
from setaccio.winnow.online import OnlineLearner
from setaccio.winnow.shortcut import UNREADABLE, Shortcut
from setaccio.winnow.tracing import Step, trace_rows

_WORTH_FOLDING = 1 << 14  # values


class Winnow(OnlineLearner):
    """A Winnow that answers, shows its weights and its steps, and takes corrections."""

    _demotion = "demote"

    @property
    def coef_(self) -> np.ndarray:
        """The weights, classes by features. With two classes, those of ``classes_[1]``."""
        shown = self._shown()
        return self.table_.coefficients(shown)

    @property
    def mistakes_(self) -> Any:
        """How often each class was wrongly given or missed. With two, those of ``classes_[1]``."""
        shown, model = self._shown(), self.table_.model
        counts = model.tallies.mistakes[model.slots[shown]].astype(np.int64)
        return counts if len(counts) > 1 else int(counts[0])

    @property
    def features_(self) -> list[Any]:
        """The name of each column of ``coef_``, or its number if it has none."""
        self._require_fitted()
        return list(self._feature_names(None))

    def _feature_names(self, given: Sequence[Any] | None) -> Sequence[Any]:
        """The name of each of the table's features."""
        table = self.table_
        if given is None:
            if table.n_features > table.width:
                return list(table.names)
            return list(getattr(self, "feature_names_in_", ())) or range(self.n_features_in_)
        if len(given) < self.n_features_in_:
            raise ValueError(
                f"feature_names has {len(given)} names for {self.n_features_in_} features."
            )
        return given if isinstance(given, list | np.ndarray) else list(given)

    def _scorer(self, source: Source) -> Callable[[slice], np.ndarray]:
        """What gives each class's score for some rows of `source`."""
        rule, table = self._rule(), self.table_
        if isinstance(source, Named):
            rows = within(table, source, source.rows)
            return lambda part: score_rows(rule, table, rows.take(part))
        folded = None
        if source.size > max(table.model.weights.size, _WORTH_FOLDING):
            folded = table.folded(second_only=bool(self._shown().start))
        distinct = self._binary or (table.is_scaled and not folded)

        def score(part: slice) -> np.ndarray:
            rows = rows_to_score(source, part, binary=self._binary, distinct=distinct)
            return score_rows(rule, table, within(table, source, rows), folded)

        return score

    def _decide(self, source: Source | None, scores: np.ndarray, gain: float = 0.0) -> np.ndarray:
        """Each row's class as a place, or its labels as bits. `decide` tells what a `gain` does."""
        if self.multilabel_:
            winners, finite = scores > 0, np.isfinite(scores).all()
        else:
            winners = np.empty(len(scores), np.intp)
            finite = decide(scores, winners, gain)
        if not (finite or isinstance(source, Named | None)):  # a bad value shows in its scores
            refuse_values(source, binary=False)
        return winners

    def _labels(self, winners: np.ndarray) -> np.ndarray:
        return winners.astype(np.int64) if self.multilabel_ else self.classes_[winners]

    def _answer(self, X: Any, finish: Callable[[Any, np.ndarray], np.ndarray]) -> np.ndarray:
        """What ``finish(source, scores)`` makes of the scores, in parts that threads share."""
        self._require_fitted()
        source = self._read(X, learning=False)
        scorer = self._scorer(source)
        shares = parts_to_score(self.table_, source.shape[0], source.size, self.n_jobs)
        answers = run(lambda part: finish(source, scorer(part)), *shares)
        return answers[0] if len(answers) == 1 else np.concatenate(answers)

    def decision_function(self, X: Any) -> np.ndarray:
        """Each class's weighted sum less its threshold. With two, that of ``classes_[1]``."""

        def shown(source: Any, scores: np.ndarray) -> np.ndarray:
            self._decide(source, scores)
            scores = scores[:, self._shown()]
            return scores[:, 0] if scores.shape[1] == 1 else scores

        return self._answer(X, shown)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's label: of two classes, the second if its sum is above the threshold."""
        return self._answer(X, lambda source, scores: self._labels(self._decide(source, scores)))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, calibrated on the rows as they arrived."""

        def chances(source: Any, scores: np.ndarray) -> np.ndarray:
            totals = self.table_.model.totals
            slope = gain(self._rule(), totals)
            self._decide(source, scores, slope)
            if self.multilabel_:
                return 1 / (1 + np.exp((-slope * scores - totals["offset"]).clip(-30, 30)))
            normalize(np.exp(scores, out=scores))
            return scores

        return self._answer(X, chances)

    def _shortcut(self) -> Shortcut | None:
        """The kernels for dicts, if they can serve this model."""
        if not self.__sklearn_is_fitted__() or self.multilabel_:
            return None
        if (table := self.table_).shortcut is None:
            self._names()
            table.shortcut = Shortcut(self._rule(), table, self.max_features, self.classes_)
        return table.shortcut

    def learn_one(self, x: Example, y: Any, w: float = 1.0) -> None:
        """Learn that the example `x`, a dict from feature names to values, has the label `y`.

        A string value is a feature of its own, and None is absent. Only BalancedWinnow takes a
        sample weight `w`.
        """
        try:
            shortcut = (table := self.table_).shortcut
            learn = shortcut.learn  # Python is slow to call an attribute that is no method
            count = learn(id(x), shortcut.slots[y], w)
        except (AttributeError, KeyError, TypeError):  # no shortcut, a new class, a row of labels
            count = UNREADABLE
        if count < 0:
            x = flatten(x, 0, binary=self._binary)
            count = self._learn_flat(x, y, w)
        if count < 0:
            self._learn(self._take_in([x], [y], None if w == 1 else [w]))
            return
        self.n_samples_seen_ += 1
        if not table.width:
            self.n_features_in_ = count

    def _learn_flat(self, x: Example, y: Any, weight: float) -> int:
        """Try the shortcut again, with room for new features."""
        if self.__sklearn_is_fitted__() and self.max_features is None:
            self.table_.grow(self.table_.n_features + len(x))
        shortcut = self._shortcut()
        if shortcut is None or not isinstance(y, Hashable) or y not in shortcut.slots:
            return UNREADABLE
        return shortcut.learn(id(x), shortcut.slots[y], weight)

    def predict_one(self, x: Example) -> Any:
        """The label of `x`, a dict from feature names to values. None before any example."""
        try:
            shortcut = self.table_.shortcut
            answer = shortcut.answer  # as in `learn_one`
            if (best := answer(id(x), shortcut.scores, 0.0)) >= 0:
                return shortcut.labels[best]
        except AttributeError:  # no shortcut
            pass
        x, shortcut = flatten(x, 0, binary=self._binary), self._shortcut()
        if shortcut and (best := shortcut.answer(id(x), shortcut.scores, 0.0)) >= 0:
            return shortcut.labels[best]
        return super().predict_one(x)

    def predict_proba_one(self, x: Example) -> dict[Hashable, float]:
        """Each class's probability for the dict `x`. Empty before any example."""
        if (shortcut := self._shortcut()) and (chances := shortcut.chances(x)):
            return chances
        x = flatten(x, 0, binary=self._binary)
        return (shortcut and shortcut.chances(x)) or super().predict_proba_one(x)

    def explain(
        self, X: Any, feature_names: Sequence[Any] | None = None
    ) -> list[WinnowExplanation]:
        """For each row, the features and weights behind its answer, the weightiest first.

        `feature_names` names the columns of a matrix, such as a vectorizer's words.
        """
        self._require_fitted()
        return explain_rows(self, self._read(X, learning=False), self._feature_names(feature_names))

    def trace(self, X: Any, y: Any, feature_names: Sequence[Any] | None = None) -> Iterator[Step]:
        """Learn as ``partial_fit`` does, one row for each step taken from the iterator returned.

        A step has the row's sums, its prediction, the updates, and the weights after them.
        `feature_names` names the columns of a matrix.
        """
        return trace_rows(self, self._take_in(X, y, whole=True), [(0, None)], feature_names)

    def trace_fit(
        self, X: Any, y: Any, feature_names: Sequence[Any] | None = None
    ) -> Iterator[Step]:
        """Like `trace`, but learn as ``fit`` does: afresh, and in passes."""
        lesson = self._start_over(X, y)
        return trace_rows(self, lesson, self._passes(len(lesson.targets.first)), feature_names)

    @all_or_nothing
    def correct(self, X: Any, y: Any, above: Any = None) -> Self:
        """Make the least update after which each row of `X` is predicted as `y`.

        Rows that are right already change no weight. With `above`, a number or one for each row,
        the true class's probability is also raised past it. Rows that cannot all be put right
        raise ValueError, and leave the model as it was.
        """
        if self.__sklearn_is_fitted__():
            self.table_ = self.table_.copy()
        correct_rows(self, self._take_in(X, y), above)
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
