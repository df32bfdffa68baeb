"""Classification by the vote of the k nearest rows."""

from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np

from setaccio.learner import Rows, all_or_nothing, batch_of
from setaccio.neighbors.correction import correct
from setaccio.neighbors.explanation import NeighborsExplanation
from setaccio.neighbors.finder import Finder
from setaccio.neighbors.labelled import LabelledNeighbors
from setaccio.neighbors.stream import stream_of
from setaccio.neighbors.votes import Voters, elect
from setaccio.storable import storable


@storable
class KNeighborsClassifier(LabelledNeighbors):
    """Exact k nearest neighbours, with a training set that can grow, slide and forget.

    Rows tied at the k-th distance share the remaining votes. A tied vote goes to the class with
    the nearest member, and then to the first in ``classes_``. With fewer than k rows, all vote.

    Parameters
    ----------
    n_neighbors
        k, the number of votes.
    weights
        A vote counts 1 ("uniform"), 1/d ("distance"), 1/d² ("inverse_square"), or what a function
        returns for a matrix of distances. Under 1/d and 1/d², exact matches share the whole vote.
    algorithm, leaf_size
        Accepted as scikit-learn has them, and unused: the engine is chosen from the data, and
        every engine gives the same answer.
    p
        The exponent of Minkowski's distance: any number above 0.
    metric
        "minkowski", "euclidean", "manhattan", "chebyshev", "cosine", "jaccard" or "hamming";
        "gower", "heom" or "hvdm" for tables with words and gaps; "precomputed"; a function of two
        rows; or any other that scikit-learn takes. Given words or dates, a Minkowski metric
        becomes "heom" with the same p.
    metric_params
        Further arguments of the metric, such as Minkowski's ``w`` or Mahalanobis's ``VI``.
    n_jobs
        The most threads to use; all cores by default.
    scale
        Scale the columns by "standard", "minmax" or "robust", as scikit-learn's scalers would on
        all the rows held, or by "rank".
    feature_weights
        A factor for each scaled column, or "winnow" to learn them at ``fit``.
    window
        Keep only this many of the newest rows.
    class_weight
        A dict of factors for the classes' votes, or "balanced" to give every class the same total.
        With several outputs, a list may give one for each.
    device
        "cpu", or "cuda" to keep and search dense rows on a GPU, by the Euclidean, Manhattan or
        cosine distance. Other searches stay on the CPU. The answers are the same.

    Attributes
    ----------
    classes_
        The sorted classes; with several outputs, a list of them.
    ids_, labels_
        The id and the label of each row held, by the row numbers that ``kneighbors`` returns.
    feature_weights_
        The factors in use, or None.
    n_samples_fit_, n_samples_seen_
        How many rows are held, and how many have come.

    References
    ----------
    T. Cover and P. Hart, "Nearest neighbor pattern classification", IEEE Transactions on
    Information Theory 13(1), 1967.

    Examples
    --------
    >>> model = KNeighborsClassifier(3).fit([[0], [1], [9]], ["low", "low", "high"])
    >>> model.partial_fit([[8]], ["high"], ids=["new"]).predict([[7]]).tolist()
    ['high']
    >>> print(model.explain([[7]])[0])
    high (votes: high 0.667, low 0.333)
      id   label  distance   vote
      new  high          1  0.333
      2    high          2  0.333
      1    low           6  0.333
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        scale: str | None = None,
        feature_weights: Any = None,
        window: int | None = None,
        class_weight: Any = None,
        device: str = "cpu",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.scale = scale
        self.feature_weights = feature_weights
        self.window = window
        self.class_weight = class_weight
        self.device = device

    def fit(self, X: Any, y: Any, sample_weight: Any = None, ids: Any = None) -> Self:
        """Keep a copy of the rows `X` with their labels `y`, in place of any held before.

        A row's `sample_weight` scales its vote, and a row of weight 0 is absent. Its id, a string
        or a number, names it in `explain` and `forget`. Without `ids`, rows are numbered from 0.
        """
        return self._learn(X, y, sample_weight, ids, reset=True)

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, ids: Any = None
    ) -> Self:
        """Add rows, as `fit` takes them. Classes may be new; `classes` can name some in advance."""
        return self._learn(X, y, sample_weight, ids, reset=False, classes=classes)

    @all_or_nothing
    def correct(self, X: Any, y: Any, above: Any = None, ids: Any = None) -> Self:
        """Store the fewest copies of these rows after which each is predicted as `y`.

        With `above`, one number or one a row, its probability must also be above that. The copies
        of a row share its id, so `forget` takes the correction back.
        """
        correct(self, X, y, above, ids)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The winning class of each query. None asks for each stored row's, itself left out."""
        return self._decode(self._elect(*self._prepare_vote(X), X is None, shares=False)[1])

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the vote: queries x classes, or a list with one for each output."""
        shares = self._elect(*self._prepare_vote(X), X is None)[0]
        return shares if self.outputs_2d_ else shares[0]

    def explain(self, X: Any) -> list[NeighborsExplanation]:
        """For each query, every row that voted, with its id, label, distance and vote."""
        voters, votes = self._single_voters(X)
        factors = self._class_factors()
        winners = self._count(voters, votes, factors, shares=False)[1]
        weights = votes * voters.weights
        if not self.outputs_2d_ and factors[0] is not None:
            weights *= factors[0][voters.targets[:, 0]]
        neighbors = self._neighbors(voters, weights, self._decode(voters.targets))
        explanations = []
        for prediction, voted in zip(self._decode(winners).tolist(), neighbors, strict=True):
            totals = {} if self.outputs_2d_ else {prediction: 0.0}
            for neighbor in voted if totals else ():
                totals[neighbor.label] = totals.get(neighbor.label, 0.0) + neighbor.vote
            explanations.append(NeighborsExplanation(prediction, voted, totals))
        return explanations

    def learn_one(self, x: Mapping[Any, Any], y: Any, id: Any = None) -> None:
        """Add the example `x`, a dict from feature names to values, with its label and an `id`."""
        if not ((stream := stream_of(self)) and stream.learn(self, x, y, id)):
            self.partial_fit(batch_of(x), [y], ids=None if id is None else [id])

    def predict_one(self, x: Mapping[Any, Any]) -> Any:
        """The label of the dict `x`. None while the model holds no example."""
        if (stream := stream_of(self)) and (winner := stream.elect(self, x)) >= 0:
            return stream.classes[winner]
        return super().predict_one(x) if getattr(self, "n_samples_fit_", 0) else None

    def predict_proba_one(self, x: Mapping[Any, Any]) -> dict[Hashable, float]:
        """Each class's probability for the dict `x`. Empty while the model holds no example."""
        if (stream := stream_of(self)) and (shares := stream.shares(self, x)):
            return shares
        if getattr(self, "outputs_2d_", False):
            raise ValueError("With several outputs, use predict_proba([x]).")
        return super().predict_proba_one(x) if getattr(self, "n_samples_fit_", 0) else {}

    def _count(
        self, voters: Voters, votes: np.ndarray, factors: list[Any], shares: bool = True
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Each output's shares, and the winners' codes as queries x outputs."""
        results = [
            elect(voters, votes, len(classes), output, factors[output], shares=shares)
            for output, classes in enumerate(self._all_classes())
        ]
        return [proba for proba, _ in results], np.array([codes for _, codes in results]).T

    def _elect(
        self, queries: Rows, finder: Finder, leave_out: bool = False, shares: bool = True
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """`_count` for all the queries."""
        factors, count = self._class_factors(), queries.shape[0]
        tables = [np.empty((count, len(classes) * shares)) for classes in self._all_classes()]
        winners = np.empty((count, len(tables)), np.intp)

        def record(positions: np.ndarray, voters: Voters, votes: np.ndarray) -> None:
            parts, winners[positions] = self._count(voters, votes, factors, shares)
            for table, part in zip(tables, parts, strict=True):
                table[positions] = part

        self._poll(queries, finder, record, leave_out)
        return tables, winners
