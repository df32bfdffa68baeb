"""The simplest lazy learner: answer what has been seen before, and nothing else."""

import copy
import itertools
import numbers
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from setaccio.features.table import is_frame
from setaccio.learner import (
    Explanation,
    Rows,
    all_or_nothing,
    check_labels,
    printable,
    raise_winners,
)
from setaccio.learner.growing import Growing
from setaccio.learner.store import Store, spellings
from setaccio.learner.tabular import TableClassifier
from setaccio.storable import require, storable

UNKNOWN = -1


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


class _Memory:
    """A hash table from a row's bytes to the first row that has them, with its copies' labels."""

    def __init__(self, lineage: object) -> None:
        self.lineage, self.lock = lineage, threading.Lock()
        self.table: dict[bytes, int] = {}
        self.firsts = Growing(np.empty(0, np.intp))  # for each row
        self.agreeing = Growing(np.empty(0, np.intp))  # for a first row: copies with its label
        self.dissenting: defaultdict[int, Counter[int]] = defaultdict(Counter)

    def catch_up(self, store: Store) -> None:
        start, labels = len(self.firsts), store.targets[:, 0]
        found = map(self.table.setdefault, spellings(store.rows[start:]), itertools.count(start))
        firsts = np.fromiter(found, np.intp, len(store) - start)
        self.agreeing.extend(np.zeros_like(firsts))
        agree = labels[firsts] == labels[start:]
        np.add.at(self.agreeing.view(), firsts[agree], 1)
        for first, label in zip(
            firsts[~agree].tolist(), labels[start:][~agree].tolist(), strict=True
        ):
            self.dissenting[first][label] += 1
        self.firsts.extend(firsts)

    def find(self, queries: Rows) -> np.ndarray:
        found = map(self.table.get, spellings(queries), itertools.repeat(UNKNOWN))
        return np.fromiter(found, np.intp, queries.shape[0])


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
        elif self.fallback_ is not None:
            self._rows(X)  # refuse bad rows before the fallback learns from them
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
        proba = self._proba(self._queries(X))
        if not len(self.classes_):  # every row is forgotten
            return np.full(len(proba), None)
        answers, unknown = self.classes_[proba.argmax(axis=1)], np.flatnonzero(~proba.any(axis=1))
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
        queries = self._queries(X)
        return self._memory().find(queries) != UNKNOWN

    def coverage(self, X: Any) -> float:
        """The share of the rows that are answered by rote."""
        return float(self.holds(X).mean())

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, with each abstention counted as wrong."""
        answers = self.predict(X)
        return float(np.average(answers == check_labels(y, len(answers)), weights=sample_weight))

    def explain(self, X: Any) -> list[RoteExplanation]:
        """The stored rows that each row is identical to."""
        answers, memory = self.predict(X).tolist(), self._memory()
        firsts, stored = memory.find(self._queries(X)), memory.firsts.view()
        copies = defaultdict(list)
        for row in np.flatnonzero(np.isin(stored, firsts)).tolist():
            copies[stored[row]].append(row)
        reasons = {first: self._recall(rows) for first, rows in copies.items()}
        unknown = np.flatnonzero(firsts == UNKNOWN)
        theirs: Iterator[Any] = itertools.repeat(None)
        if len(unknown) and hasattr(self.fallback_, "explain"):
            theirs = iter(self.fallback_.explain(_take(X, unknown)))
        return [
            RoteExplanation(answer, [], {}, next(theirs))
            if first == UNKNOWN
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

    def _memory(self) -> _Memory:
        memory = self._cache.get("memory")
        if (
            memory is None
            or memory.lineage is not self.store_.lineage
            or len(memory.firsts) > len(self.store_)
        ):
            memory = self._cache["memory"] = _Memory(self.store_.lineage)
        with memory.lock:
            if len(memory.firsts) < len(self.store_):
                try:
                    memory.catch_up(self.store_)
                except BaseException:  # Ctrl-C would leave it half counted
                    memory.lineage = None
                    raise
        return memory

    def _proba(self, queries: Rows) -> np.ndarray:
        memory = self._memory()
        firsts = memory.find(queries)
        known = np.flatnonzero(firsts != UNKNOWN)
        proba, firsts = np.zeros((len(firsts), len(self.classes_))), firsts[known]
        if not len(known):
            return proba
        counts = np.zeros((len(known), len(self.classes_)))
        counts[np.arange(len(known)), self.store_.targets[firsts, 0]] = memory.agreeing.view()[
            firsts
        ]
        for place, first in enumerate(firsts.tolist() if memory.dissenting else ()):
            for label, count in memory.dissenting.get(first, {}).items():
                counts[place, label] = count
        proba[known] = raise_winners(
            counts / counts.sum(axis=1, keepdims=True), counts.argmax(axis=1)
        )
        return proba

    def _rows(self, X: Any, n_labels: int | None = None) -> Rows:
        if self.encoder_ is not None and n_labels is not None and self.__sklearn_is_fitted__():
            self._rows(X)  # so that a refusal comes before the encoder learns
        rows = super()._rows(X, n_labels)
        values = rows if isinstance(rows, np.ndarray) else rows.data
        if (np.abs(values) >= 2.0**53).any():
            _refuse_rounded(X)
        return rows


def _refuse_rounded(X: Any) -> None:
    """Whole numbers that float64 rounds, such as hashes, would match their neighbours."""
    lines: Iterable[Any] = [X.data] if hasattr(X, "nnz") else X
    if is_frame(X):
        lines = nw.from_native(X, eager_only=True).iter_rows()
    for line in lines:
        for value in line.values() if isinstance(line, Mapping) else line:
            if isinstance(value, numbers.Integral) and int(float(value)) != int(value):
                raise ValueError(f"{value} is too long to match exactly: pass its column as text.")


def _take(X: Any, places: np.ndarray) -> Any:
    return _safe_indexing(X.tocsr() if hasattr(X, "tocsr") else X, places)
