"""What all Winnows share: scores, labels and probabilities."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from setaccio.learner import raise_winners
from setaccio.winnow import named
from setaccio.winnow.calibration import gain, log_odds
from setaccio.winnow.online import Examples, OnlineLearner
from setaccio.winnow.passes import Finish, score_rows
from setaccio.winnow.rows import Rows
from setaccio.winnow.shortcut import UNREADABLE


class Predictor(OnlineLearner):
    """The answers of a Winnow."""

    def _shown(self) -> slice:
        """The classes that have a row in ``coef_``: of two, only the second."""
        self._require_fitted()
        return slice(int(len(self.classes_) == 2 and not self.multilabel_), None)

    def _column_names(self, given: Sequence[Any] | None) -> Sequence[Any]:
        if given is None:
            has_names = self.table_.names or hasattr(self, "feature_names_in_")
            return list(self._names()) if has_names else range(self.n_features_in_)
        if len(given) < self.n_features_in_:
            raise ValueError(
                f"feature_names has {len(given)} names for {self.n_features_in_} features."
            )
        return given if isinstance(given, list | np.ndarray) else list(given)

    def _rows(self, examples: Examples) -> Rows:
        if isinstance(examples, Rows):
            return examples
        return named.encode(examples, self._names(), self.table_.n_features, binary=self._binary)

    def _scores(self, X: Any, finish: Finish = np.asarray) -> np.ndarray:
        self._require_fitted()
        return self._score_rows(self._rows(self._read(X, learning=False)[0]), finish)

    def _score_rows(self, rows: Rows, finish: Finish = np.asarray) -> np.ndarray:
        """The scores of the classes that are `_shown`, or what `finish` makes of them."""
        return score_rows(self._rule(), self.table_, rows, self._shown(), finish, self.n_jobs)

    def _winners(self, scores: np.ndarray) -> np.ndarray:
        if self._shown().start:
            return (scores[:, 0] > 0).astype(np.intp)
        return scores.argmax(axis=1)

    def _labels(self, scores: np.ndarray) -> np.ndarray:
        if self.multilabel_:
            return (scores > 0).astype(np.int64)
        return self.classes_[self._winners(scores)]

    def decision_function(self, X: Any) -> np.ndarray:
        """Each class's weighted sum less its threshold. With two, that of ``classes_[1]``."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Each row's label: of two classes, the second if its sum is above the threshold."""
        return self._scores(X, self._labels)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, calibrated on the rows as they arrived."""
        return self._scores(X, self._probabilities)

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        odds = log_odds(self._rule(), self.table_.model.totals, scores)
        if self.multilabel_:
            return expit(odds.clip(-30, 30, out=odds), out=odds)
        # One row a class: NumPy reduces a few long rows far sooner than many short ones.
        odds = np.vstack([-odds.T, odds.T]) if self._shown().start else odds.T.copy()
        odds -= odds.max(axis=0)
        tied = np.flatnonzero(np.count_nonzero(odds > -1e-12, axis=0) > 1)
        np.exp(odds, out=odds)
        proba = (odds / odds.sum(axis=0)).T
        if len(tied):
            proba[tied] = raise_winners(proba[tied], self._winners(scores[tied]))
        return proba

    def predict_one(self, x: Mapping[Any, Any]) -> Any:
        """The label of `x`, a dict from feature names to values. None before any example."""
        try:
            shortcut = self.table_.shortcut
            best = shortcut.answer(id(x), shortcut.scores)
        except AttributeError:
            best = UNREADABLE
        if best >= 0:
            return shortcut.labels[best]
        shortcut, best, _ = self._answer(x)
        return shortcut.labels[best] if best >= 0 else super().predict_one(x)

    def predict_proba_one(self, x: Mapping[Any, Any]) -> dict[Hashable, float]:
        """Each class's probability for the dict `x`. Empty before any example."""
        shortcut, best, scores = self._answer(x)
        if best < 0:
            return super().predict_proba_one(x)
        slope, top = gain(shortcut.rule, self.table_.model.totals), scores[best]
        odds = [math.exp(slope * (score - top)) for score in scores]
        share = 1 / sum(odds)
        proba = dict(zip(shortcut.labels, [own * share for own in odds], strict=True))
        if odds.count(1.0) > 1:
            proba[shortcut.labels[best]] = math.nextafter(share, 1)
        return proba

    def _answer(self, x: Mapping[Any, Any]) -> tuple[Any, int, list[float]]:
        """The shortcut, the best class's place or else a number below 0, and the scores."""
        shortcut = self._shortcut()
        if shortcut is None:
            self._dict_examples([x])
            return None, UNREADABLE, []
        scores = np.empty(len(shortcut.labels))
        best = shortcut.answer(id(x), scores)
        if best < 0:
            (flat,) = self._dict_examples([x])
            best = shortcut.answer(id(flat), scores)
        return shortcut, best, scores.tolist()
