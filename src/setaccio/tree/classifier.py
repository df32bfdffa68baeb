"""The lazy tree as an estimator."""

import functools
import numbers
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from setaccio.learner import Rows, raise_winners
from setaccio.learner.tabular import TableClassifier
from setaccio.storable import require, storable
from setaccio.tree.explanation import Narrator, PathExplanation
from setaccio.tree.forest import Forest, Settings
from setaccio.tree.lines import as_lines

MAX_TREES = 100_000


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
        and in a single tree, small nodes and weak tests change the probabilities little.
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
    A. Agarwal, Y. S. Tan, O. Ronen, C. Singh and B. Yu, "Hierarchical shrinkage", ICML 2022.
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
        with self._derived() as forest:
            winners, surest, agreeing = self._poll(forest, queries)
            classes = self.classes_.tolist()
            narrator = Narrator(forest.training, self.encoder_, classes, self.store_, feature_names)
            paths: dict[int, Any] = {}
            for tree in set(surest.tolist()):
                places = np.flatnonzero(surest == tree)
                lines = as_lines(queries if self.n_trees == 1 else queries[places])
                found = narrator.paths(forest.sapling(tree, True), lines)
                paths.update(zip(places.tolist(), found, strict=True))
        explanations = []
        for row, (winner, agree) in enumerate(
            zip(winners.tolist(), agreeing.tolist(), strict=True)
        ):
            path, ids = paths[row]
            reasons = path.steps, dict(path.counts), list(ids), agree, self.n_trees
            explanations.append(PathExplanation(classes[winner], *reasons))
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
        if not (self.n_jobs is None or (isinstance(self.n_jobs, numbers.Integral) and self.n_jobs)):
            raise ValueError(f"n_jobs must be None or a whole number but 0, not {self.n_jobs!r}.")

    def _derive(self, last: Forest | None) -> Forest:
        self._check_parameters()
        ratio = self.criterion == "gain_ratio"
        settings = Settings(ratio, int(self.n_trees), self.seed_, self.n_jobs)
        given = self.store_, self.encoder_, len(self.classes_), settings
        if last is not None and last.catch_up(*given):
            return last
        # A model that has changed between queries is likely to do so again.
        return Forest(*given, room=0 if last is None else len(self.store_) // 4 + 16)

    def _proba(self, queries: Rows) -> np.ndarray:
        with self._derived() as forest:
            proba = functools.reduce(operator.iadd, forest.shares(queries))
        if self.n_trees > 1:
            proba /= self.n_trees
        return raise_winners(proba, proba.argmax(axis=1))

    def _poll(self, forest: Forest, queries: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each query's class, the tree that is surest of it, and how many trees agree."""
        total = functools.reduce(operator.iadd, forest.shares(queries, self.n_trees == 1))
        winners, best = (total / self.n_trees).argmax(axis=1), np.zeros(len(total))
        surest, agreeing = np.zeros(len(total), int), np.zeros(len(total), int)
        for tree, shares in enumerate(forest.shares(queries) if self.n_trees > 1 else [total]):
            own = shares[np.arange(len(winners)), winners]
            surest[own > best], best = tree, np.maximum(own, best)
            agreeing += own == shares.max(axis=1)
        return winners, surest, agreeing
