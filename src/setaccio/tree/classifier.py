"""The lazy tree as an estimator."""

import math
import numbers
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from setaccio.compute.threads import spans, thread_count
from setaccio.learner import Rows, raise_winners
from setaccio.learner.tabular import TableClassifier
from setaccio.storable import require, storable
from setaccio.tree.columns import by_column, rank
from setaccio.tree.explanation import PathExplanation, Vocabulary, trace
from setaccio.tree.forest import class_shares, plant
from setaccio.tree.gain import EVERY_VALUE, ONE_VALUE, THRESHOLD, n_log_n_table
from setaccio.tree.state import Criterion, Training
from setaccio.tree.tally import MAX_CLASSES, MAX_ROWS

MAX_TREES = 100_000
_SMOOTHING = 5.0
_THREADED_CELLS = 100_000
_CELLS_AT_ONCE = 1 << 21


@storable
class LazyTreeClassifier(TableClassifier):
    """A decision tree that stores its rows, and grows only the paths that queries take.

    It takes numbers, words, booleans, dates and gaps. It never tests a value that a query lacks,
    and a stored row with a gap goes down neither side of a test of it.

    Parameters
    ----------
    criterion : "gain_ratio" or "entropy", default "gain_ratio"
        "entropy" is Quinlan's ID3: plain information gain, and a branch for every category.
        "gain_ratio" resists id columns and noise. Its tests have two branches; it takes from a
        test's gain the bits needed to name it, and divides by the entropy of the branches' sizes;
        and a single tree's small nodes lean toward their parents' classes.
    n_trees : int, default 1
        With more than one, each tree has a bootstrap sample of the rows and tries √d of the d
        columns at a node, as in a random forest.
    random_state : int, RandomState or None
        Seeds those samples. It is read by ``fit``, so predictions repeat in any case.
    n_jobs : int or None
        The most threads to use; all cores by default.

    Examples
    --------
    >>> X = [{"sky": "sun", "wind": 3}, {"sky": "sun", "wind": 9}, {"sky": "rain", "wind": 2}]
    >>> tree = LazyTreeClassifier().fit(X, ["play", "stay", "stay"])
    >>> print(tree.explain([{"sky": "sun", "wind": 4}])[0])
    if sky ≠ rain and wind ≤ 6 then play (play: 1)

    References
    ----------
    J. R. Quinlan, "Induction of decision trees", Machine Learning 1, 1986.
    J. H. Friedman, R. Kohavi and Y. Yun, "Lazy decision trees", AAAI 1996.
    """

    def __init__(
        self,
        criterion: str = "gain_ratio",
        *,
        n_trees: int = 1,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.n_trees = n_trees
        self.random_state = random_state
        self.n_jobs = n_jobs

    def explain(self, X: Any, feature_names: Sequence[str] | None = None) -> list[PathExplanation]:
        """Each row's path, with the gain of every test tried on it.

        Of several trees, it shows the one that is surest of the prediction. `feature_names`
        names the columns, if the training rows did not.
        """
        queries = self._queries(X)
        if feature_names is not None and len(feature_names) != self.n_features_in_:
            raise ValueError(f"feature_names must name each of {self.n_features_in_} columns.")
        winners = self._proba(queries).argmax(axis=1)
        training, queries, threads = self._prepare(queries)
        best, surest = np.zeros(len(winners)), np.zeros(len(winners), int)
        agreeing = np.zeros(len(winners), int)
        for tree, shares in enumerate(self._shares(training, queries, threads)):
            own = shares[np.arange(len(winners)), winners]
            surest[own > best], best = tree, np.maximum(own, best)
            agreeing += own == shares.max(axis=1)
        vocabulary = Vocabulary(self.encoder_, self.classes_.tolist(), self.store_, feature_names)
        explanations: list[Any] = [None] * len(winners)
        for tree in np.unique(surest):
            places = np.flatnonzero(surest == tree)
            root = plant(training, by_column(queries[places]), len(self.classes_), self._seed(tree))
            for place, path in zip(places, trace(training, root, vocabulary), strict=True):
                label = vocabulary.classes[winners[place]]
                explanations[place] = PathExplanation(
                    label, *path, int(agreeing[place]), self.n_trees
                )
        return explanations

    def check_state(self) -> None:
        super().check_state()
        if self.__sklearn_is_fitted__():
            require(type(self.seed_) is int and 0 <= self.seed_ < 2**31, "a seed")

    def _begin(self) -> None:
        super()._begin()
        self._check_parameters()
        self.seed_ = int(check_random_state(self.random_state).randint(2**31 - 1))

    def _check_parameters(self) -> None:
        if self.criterion not in ("gain_ratio", "entropy"):
            raise ValueError(
                f"criterion must be 'gain_ratio' or 'entropy', not {self.criterion!r}."
            )
        if not isinstance(self.n_trees, numbers.Integral) or not 1 <= self.n_trees <= MAX_TREES:
            raise ValueError(f"n_trees must be from 1 to {MAX_TREES:,}, not {self.n_trees!r}.")

    def _seed(self, tree: int) -> int | None:
        return None if self.n_trees == 1 else (self.seed_ << 20) + int(tree)

    def _proba(self, queries: Rows) -> np.ndarray:
        each = self._shares(*self._prepare(queries))
        proba = next(each)
        for shares in each:
            proba += shares
        if self.n_trees > 1:
            proba /= self.n_trees
        return raise_winners(proba, proba.argmax(axis=1))

    def _shares(self, training: Training, queries: Rows, threads: int) -> Iterator[np.ndarray]:
        """Each tree's class probabilities."""
        columns, n_classes = by_column(queries), len(self.classes_)
        at_once = max(threads, _CELLS_AT_ONCE // (len(self.store_) + columns.n_rows * n_classes))
        for group in spans(self.n_trees, at_once):
            seeds = map(self._seed, range(group.start, group.stop))
            roots = [plant(training, columns, n_classes, seed) for seed in seeds]
            yield from class_shares(training, roots, threads)

    def _prepare(self, queries: Rows) -> tuple[Training, Rows, int]:
        """What the kernels read: the ranked rows, and the queries in the same terms."""
        self._check_parameters()
        rows, width = self.store_.rows, self.n_features_in_
        if not 0 < rows.shape[0] <= MAX_ROWS or len(self.classes_) > MAX_CLASSES:
            raise ValueError(
                f"A lazy tree needs 1 to {MAX_ROWS:,} rows and at most {MAX_CLASSES:,} classes, "
                f"and has {rows.shape[0]:,} and {len(self.classes_):,}."
            )
        threads = thread_count(self.n_jobs) if rows.size * self.n_trees > _THREADED_CELLS else 1
        state = self.store_.lineage, rows.shape[0], self.n_trees > 1
        cached = self._cache.get("ranks")
        if cached is None or cached[0] != state:
            table = n_log_n_table(rows.shape[0] if self.n_trees == 1 else 2 * rows.shape[0] + 64)
            cached = self._cache["ranks"] = state, rank(self._alphabetical(rows), threads), table
        ratio, single = self.criterion == "gain_ratio", self.n_trees == 1
        criterion = Criterion(
            ratio, _SMOOTHING * (ratio and single), width if single else math.isqrt(width)
        )
        forms = np.full(width, THRESHOLD)
        if self.encoder_ is not None:
            forms[np.equal(self.encoder_.kinds, "nominal")] = ONE_VALUE if ratio else EVERY_VALUE
        labels = self.store_.targets[:, 0].astype(np.uint32)
        return (
            Training(cached[1], labels, forms, cached[2], criterion),
            self._alphabetical(queries),
            threads,
        )

    def _alphabetical(self, rows: Rows) -> Rows:
        """Renumber categories by name, so that the order of the rows cannot break a tie."""
        if self.encoder_ is None or not any(self.encoder_.categories):
            return rows
        rows = rows.copy()
        for column, words in enumerate(self.encoder_.categories):
            if words:
                known = rows[:, column] >= 0
                places = np.argsort(sorted(range(len(words)), key=words.__getitem__))
                rows[known, column] = places[rows[known, column].astype(np.intp)]
        return rows
