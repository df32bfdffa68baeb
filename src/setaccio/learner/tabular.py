"""The base of classifiers that store a table's rows and do their work when asked."""

import bisect
import contextlib
import copy
import threading
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from setaccio.features import TableEncoder
from setaccio.features.table.checks import require_length
from setaccio.learner.base import Classifier, CorrectionError, all_or_nothing
from setaccio.learner.labels import check_labels, encode_labels
from setaccio.learner.rows import Rows, check_rows
from setaccio.learner.store import Store, check_ids
from setaccio.storable import require

_MOST_COPIES = 1 << 16
_MOST_ROUNDS = 20


class _Lessons(NamedTuple):
    """Rows to correct, and the probabilities that their classes must pass."""

    rows: Rows
    codes: np.ndarray
    ids: np.ndarray
    floors: np.ndarray

    def take(self, places: Any) -> "_Lessons":
        return _Lessons(*(part[places] for part in self))


class _Cache:
    """What a model derives from its rows, for one thread at a time."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.derived: Any = None


class TableClassifier(Classifier):
    """Keeps float64 rows in `store_`. `encoder_` is None if the first rows were sparse.

    What a subclass derives from the rows, by `_derive`, is not saved.
    """

    encoder_: TableEncoder | None
    store_: Store
    _cache: _Cache

    @property
    def ids_(self) -> np.ndarray:
        """The id of each row held."""
        return self.store_.ids

    @all_or_nothing
    def fit(self, X: Any, y: Any, ids: Any = None) -> Self:
        """Store the rows `X` with their labels `y`, and `ids` for `explain` and `forget`."""
        self._unlearn()
        return self.partial_fit(X, y, ids=ids)

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, classes: Any = None, ids: Any = None) -> Self:
        """Store more rows. Classes may arrive at any time, or be announced in `classes`."""
        first = not self.__sklearn_is_fitted__()
        if first:
            self._begin()
            self.encoder_ = None if sparse.issparse(X) else TableEncoder()
        labels = check_labels(y)
        ids = None if ids is None else check_ids(ids, len(labels))
        known = announced = None if first else self.classes_
        if classes is not None:
            announced = encode_labels(check_labels(classes), known).classes
        merged = encode_labels(labels, announced)
        rows = self._rows(X, n_labels=len(labels))
        store = Store(rows, merged.codes[:, None]) if first else self.store_.snapshot()
        if known is not None and 0 < len(known) < len(merged.classes):
            store.replace(targets=encode_labels(known, merged.classes).codes[store.targets])
        if not first and rows.shape[1] > self.n_features_in_:
            store.widen(rows.shape[1], np.nan)
        store.add(rows, merged.codes[:, None], ids=ids, own=self.encoder_ is not None)
        if self.encoder_ and self.encoder_.named and (first or rows.shape[1] > self.n_features_in_):
            self.feature_names_in_ = np.array(self.encoder_.names, dtype=object)
        self.store_, self.classes_, self.n_features_in_ = store, merged.classes, rows.shape[1]
        self.n_samples_seen_ = len(labels) + (0 if first else self.n_samples_seen_)
        return self

    @all_or_nothing
    def forget(self, ids: Any) -> Self:
        """Remove for good the rows that have these ids, and any word or class only they had.

        A row that came with no id has its number, counted from 0.
        """
        self._require_fitted()
        before, self.store_ = self.store_.targets, self.store_.snapshot()
        self.store_.forget(ids)
        lost = np.setdiff1d(before, codes := self.store_.targets)
        self.classes_ = np.delete(self.classes_, lost)
        self.store_.replace(targets=(codes - lost.searchsorted(codes)).astype(np.int32))
        return self._drop_unused_words()

    @all_or_nothing
    def correct(self, X: Any, y: Any, above: Any = None, ids: Any = None) -> Self:
        """Store each row as many times as it takes to predict it right: not at all, if it is.

        With `above`, a number or one for each row, its class's probability must pass that too.
        """
        self._require_fitted()
        labels = check_labels(y)
        floors = np.broadcast_to(np.asarray(0 if above is None else above, float), labels.shape)
        if not ((floors >= 0) & (floors < 1)).all():
            raise ValueError("above must be a probability less than 1.")
        n_before, self.encoder_ = len(self.store_), copy.deepcopy(self.encoder_)
        self._cache = _Cache()
        whole = TableClassifier.partial_fit(self, X, labels, ids=ids).store_
        new = np.arange(n_before, len(whole))
        lessons = _Lessons(whole.rows[new], whole.targets[new], whole.ids_of(new), floors)
        self.store_ = whole.snapshot()
        self.store_.keep(np.arange(n_before))
        for _ in range(_MOST_ROUNDS):  # one correction can undo another
            if not len(wrong := np.flatnonzero(~self._knows(lessons))):
                return self._drop_unused_words()
            if not all(self._repeat(lessons.take([place])) for place in wrong):
                break
        raise CorrectionError(
            f"Rows {wrong.tolist()} cannot all be put right: do some contradict?", wrong[0]
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability for each of `classes_`."""
        return self._proba(self._queries(X))

    def predict(self, X: Any) -> np.ndarray:
        """Each row's most probable class."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    @all_or_nothing
    def widen(self, n_features: int) -> Self:
        """Add columns that are 0 in every stored sparse row, as when a vocabulary has grown."""
        self._require_fitted()
        if n_features == self.n_features_in_:
            return self
        if self.encoder_ is not None or n_features < self.n_features_in_:
            raise ValueError("Only a model of sparse rows can be widened, and none narrowed.")
        self.store_, self.n_features_in_ = self.store_.snapshot(), n_features
        self.store_.widen(n_features)
        return self

    def predict_one(self, x: Mapping[Any, Any]) -> Any:
        """The label of the dict `x`. None while the model holds no example."""
        return super().predict_one(x) if len(getattr(self, "store_", ())) else None

    def predict_proba_one(self, x: Mapping[Any, Any]) -> dict[Hashable, float]:
        """Each class's probability for the dict `x`. Empty while the model holds no example."""
        return super().predict_proba_one(x) if len(getattr(self, "store_", ())) else {}

    def holds(self, X: Any) -> np.ndarray:
        """Whether each row of `X` is identical to a stored row."""
        queries = self._queries(X)
        return self.store_.holds(queries)

    def check_state(self) -> None:
        if not self.__sklearn_is_fitted__():
            return
        require(isinstance(self.store_, Store), "stored rows")
        require(type(self.n_samples_seen_) is int, "a count of the rows seen")
        rows: Any = self.store_.rows
        codes = self.store_.targets
        require(rows.shape[1] == self.n_features_in_ and rows.dtype == np.float64, "whole rows")
        if self.encoder_ is None:
            require(sparse.issparse(rows), "sparse rows")
            require(not len(self.store_) or check_rows(rows).size == rows.nnz, "tidy sparse rows")
            require(rows.has_canonical_format, "sorted sparse rows")
        else:
            require(isinstance(self.encoder_, TableEncoder), "an encoder")
            self.encoder_.check_rows(rows)
        require(isinstance(self.classes_, np.ndarray) and self.classes_.ndim == 1, "classes")
        require(codes.shape[1] == 1 and codes.dtype == np.int32, "one class code a row")
        require(((codes >= 0) & (codes < len(self.classes_))).all(), "known classes")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __copy__(self) -> Self:
        """The two may each learn on, so they share no spare room and no encoder."""
        twin, state = object.__new__(type(self)), self.__getstate__()
        if self.__sklearn_is_fitted__():
            state.update(store_=copy.copy(self.store_), encoder_=copy.deepcopy(self.encoder_))
        twin.__setstate__(state)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_cache"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _cache=_Cache())

    def _begin(self) -> None:
        """Check the parameters, and prepare for the first rows."""
        self._cache = _Cache()

    def _proba(self, queries: Rows) -> np.ndarray:
        raise NotImplementedError

    def _derive(self, last: Any) -> Any:
        """What queries need of the rows as they are now: `last` brought up to date, or new."""
        raise NotImplementedError

    @contextlib.contextmanager
    def _derived(self) -> Iterator[Any]:
        """Lend what `_derive` gives. An exception may leave that half changed, so it goes."""
        cache = self._cache
        with cache.lock:
            last, cache.derived = cache.derived, None
            derived = self._derive(last)
            del last
            yield derived
            cache.derived = derived

    def _drop_unused_words(self) -> Self:
        if self.encoder_ is not None and any(self.encoder_.categories):
            self.encoder_ = copy.deepcopy(self.encoder_)
            self.store_.replace(rows=self.encoder_.keep_only(self.store_.rows))
        self._cache = _Cache()
        return self

    def _knows(self, lessons: _Lessons) -> np.ndarray:
        if not len(self.store_):
            return np.zeros(len(lessons.ids), bool)
        proba, wanted = self._proba(lessons.rows), lessons.codes[:, 0]
        own = proba[np.arange(len(proba)), wanted]
        return (proba.argmax(axis=1) == wanted) & (own > lessons.floors)

    def _repeat(self, lesson: _Lessons) -> bool:
        """Store the fewest copies of one row that teach it, if any number does."""
        base = self.store_

        def enough(count: int) -> bool:
            self.store_, copies = base.snapshot(), lesson.take(np.zeros(count, int))
            if count:
                self.store_.add(copies.rows, copies.codes, ids=copies.ids)
            return self._knows(lesson)[0]

        too_few, count = -1, 0
        while not enough(count):
            too_few, count = count, max(1, 2 * count)
            if count > max(_MOST_COPIES, 2 * len(base)):
                return False
        return count < 3 or enough(bisect.bisect(range(count), False, too_few + 1, key=enough))

    def _queries(self, X: Any) -> Rows:
        self._require_fitted()
        return self._rows(X)

    def _rows(self, X: Any, n_labels: int | None = None) -> Rows:
        """`X` as the stored rows are. With `n_labels`, the encoder learns from it."""
        if self.encoder_ is None:
            rows = self._check_rows(X, reset=not self.__sklearn_is_fitted__())
            require_length(rows.shape[0], n_labels)
            fits = sparse.issparse(rows) and rows.dtype == np.float64
            return rows if fits else sparse.csr_array(rows, dtype=np.float64)
        if sparse.issparse(X):
            X = sparse.csr_array(check_rows(X)).toarray()
        return self.encoder_.encode(X) if n_labels is None else self.encoder_.learn(X, n_labels)
