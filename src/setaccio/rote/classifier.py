"""Rote learning as an estimator."""

import copy
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from setaccio.features.table import is_dicts
from setaccio.learner import (
    Explanation,
    Rows,
    all_or_nothing,
    check_labels,
    raise_winners,
)
from setaccio.learner.tabular import TableClassifier
from setaccio.printing import printable
from setaccio.rote.exactness import LONG, refuse_rounded, tidy
from setaccio.rote.lookup import NONE, Lookup, Matches
from setaccio.storable import require, storable


@dataclass(frozen=True)
class RoteExplanation(Explanation):
    """The `ids` and class `counts` of the identical rows; or the fallback's own explanation."""

    ids: list[Any]
    counts: dict[Any, int]
    fallback: Explanation | None = None

    def __str__(self) -> str:
        if self.prediction is None:
            return "no answer: no stored row is identical"
        label = printable(self.prediction)
        if not self.ids:
            reasons = "" if self.fallback is None else f":\n{self.fallback}"
            return f"{label}, from the fallback, as no stored row is identical{reasons}"
        more = f" and {len(self.ids) - 10} more" if len(self.ids) > 10 else ""
        share = f"{self.counts[self.prediction]} of {len(self.ids)} identical rows"
        return f"{label}, as in {share} (ids {', '.join(map(printable, self.ids[:10]))}{more})"


@storable
class RoteClassifier(TableClassifier):
    """Answers a row only if it has stored an identical one, in constant time.

    Copies vote, and a tie goes to the first class. A gap matches only a gap. For any other row
    it abstains: ``predict`` gives None, in an array of objects, and every probability is 0.

    Parameters
    ----------
    fallback : classifier or None
        A learner to ask instead of abstaining. A clone, `fallback_`, learns the same rows,
        but for corrections.

    Examples
    --------
    >>> rote = RoteClassifier().fit([["red", 1], ["blue", 2]], ["stop", "go"])
    >>> rote.predict([["red", 1], ["red", 2]])
    array(['stop', None], dtype=object)
    >>> rote.coverage([["red", 1], ["red", 2]])
    0.5

    References
    ----------
    A. L. Samuel, "Some studies in machine learning using the game of checkers", IBM Journal of
    Research and Development 3, 1959.
    """

    fallback_: Any

    def __init__(self, fallback: Any = None) -> None:
        self.fallback = fallback

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, classes: Any = None, ids: Any = None) -> Self:
        """Store more rows. Classes may arrive at any time, or be announced in `classes`."""
        first = not self.__sklearn_is_fitted__()
        if first:
            self.fallback_ = None if self.fallback is None else clone(self.fallback)
        else:  # refuse bad rows before the fallback or the encoder learns from them
            if self.fallback_ is not None or not is_dicts(X):
                self._rows(X)
            if is_dicts(X):  # whose new keys the encoder would skip
                refuse_rounded(X)
        if self.fallback_ is not None:
            teach = self.fallback_.fit if first else self.fallback_.partial_fit
            counted = np.arange(len(check_labels(y))) + (0 if first else self.store_.next_id)
            named = {"ids": counted if ids is None else ids}
            teach(X, y, **(named if hasattr(self.fallback_, "forget") else {}))
        return super().partial_fit(X, y, classes, ids)

    @all_or_nothing
    def forget(self, ids: Any) -> Self:
        """Remove for good the rows that have these ids, from the fallback too."""
        super().forget(ids)
        if self.fallback_ is not None:
            if not hasattr(self.fallback_, "forget"):
                raise ValueError("The fallback cannot forget rows: fit again without them.")
            self.fallback_.forget(
                list(set(self.fallback_.ids_.tolist()).difference(self.ids_.tolist()))
            )
        return self

    @all_or_nothing
    def widen(self, n_features: int) -> Self:
        """Add columns that are 0 in every stored sparse row, in the fallback too."""
        super().widen(n_features)
        if hasattr(self.fallback_, "widen"):
            self.fallback_ = copy.copy(self.fallback_).widen(n_features)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class. If any is abstained on, the array holds objects, and None for it."""
        winners = self._find(self._queries(X)).winners
        if not len(self.classes_):  # every row is forgotten
            return np.full(len(winners), None)
        answers, unknown = self.classes_[winners], (winners == NONE).nonzero()[0]
        if len(unknown) and self.fallback_ is None:
            answers = answers.astype(object)
            answers[unknown] = None
        elif len(unknown):
            answers[unknown] = self.fallback_.predict(_take(X, unknown))
        return answers

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of the identical rows; the fallback's answer, or zeros, if none."""
        proba = self._proba(self._queries(X))
        unknown = np.flatnonzero(~proba.any(axis=1))
        if len(unknown) and self.fallback_ is not None:
            columns = self.classes_.searchsorted(self.fallback_.classes_)
            proba[np.ix_(unknown, columns)] = self.fallback_.predict_proba(_take(X, unknown))
        return proba

    def holds(self, X: Any) -> np.ndarray:
        """For each row, whether an identical one is stored."""
        return self._find(self._queries(X)).firsts != NONE

    def coverage(self, X: Any) -> float:
        """The share of the rows that are answered by rote."""
        return float(self.holds(X).mean())

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, with each abstention counted as wrong."""
        answers = self.predict(X)
        return float(np.average(answers == check_labels(y, len(answers)), weights=sample_weight))

    def explain(self, X: Any) -> list[RoteExplanation]:
        """The stored rows that each row is identical to."""
        answers, queries = self.predict(X).tolist(), self._queries(X)
        with self._derived() as lookup:
            firsts = lookup.find(queries).firsts
            known = set(firsts.tolist()) - {NONE}
            reasons = {first: self._recall(lookup.copies(first)) for first in known}
        unknown = np.flatnonzero(firsts == NONE)
        theirs: Iterator[Any] = itertools.repeat(None)
        if len(unknown) and hasattr(self.fallback_, "explain"):
            theirs = iter(self.fallback_.explain(_take(X, unknown)))
        return [
            RoteExplanation(answer, [], {}, next(theirs))
            if first == NONE
            else RoteExplanation(answer, *reasons[first])
            for answer, first in zip(answers, firsts, strict=True)
        ]

    def check_state(self) -> None:
        super().check_state()
        if self.__sklearn_is_fitted__() and self.fallback_ is not None:
            require(np.isin(self.fallback_.classes_, self.classes_).all(), "the fallback's classes")

    def _recall(self, rows: list[int]) -> tuple[list[Any], dict[Any, int]]:
        labels = self.classes_[np.sort(self.store_.targets[rows, 0])].tolist()
        return self.store_.ids_of(np.array(rows)).tolist(), dict(Counter(labels))

    def _derive(self, last: Lookup | None) -> Lookup:
        return last if last is not None and last.catch_up(self.store_) else Lookup(self.store_)

    def _find(self, queries: Rows, n_classes: int = 0) -> Matches:
        with self._derived() as lookup:
            return lookup.find(queries, n_classes)

    def _proba(self, queries: Rows) -> np.ndarray:
        _, winners, proba = self._find(queries, len(self.classes_))
        if (known := winners != NONE).any():
            proba[known] = raise_winners(proba[known], winners[known])
        return proba

    def _rows(self, X: Any, n_labels: int | None = None) -> Rows:
        rows = super()._rows(X, n_labels)
        if tidy(rows.ravel()) if isinstance(rows, np.ndarray) else (abs(rows.data) >= LONG).any():
            refuse_rounded(X)
        return rows


def _take(X: Any, places: np.ndarray) -> Any:
    return _safe_indexing(X.tocsr() if hasattr(X, "tocsr") else X, places)
