"""What the classifier and the regressor share: neighbours that vote."""

from collections.abc import Callable
from itertools import pairwise, repeat
from typing import Any

import numpy as np

from setaccio.learner import Rows
from setaccio.neighbors import parameters
from setaccio.neighbors.base import NeighborsBase
from setaccio.neighbors.explanation import Neighbor
from setaccio.neighbors.finder import Finder
from setaccio.neighbors.memory import Batch
from setaccio.neighbors.votes import POWERS, Voters, cast


class VotingNeighbors(NeighborsBase):
    """An estimator whose rows have targets."""

    _rules = parameters.VOTING
    outputs_2d_: bool

    def voters(self, X: Any = None, n_neighbors: int | None = None) -> Voters:
        """Each query's `n_neighbors` nearest rows and their ties, for `setaccio.neighbors.votes`.

        With `X` as None the queries are the stored rows, and each is left out of its own vote.
        """
        queries, finder = self._prepare_vote(X)
        return finder.voters(queries, self._check_k(n_neighbors), self.n_jobs, X is None)

    def _prepare_vote(self, X: Any) -> tuple[Rows, Finder]:
        queries, finder = self._prepare(X)
        if X is None and len(finder) < 2:
            raise ValueError("With a single stored row, leaving it out leaves no neighbour.")
        if not callable(self.weights) and self.weights not in POWERS:
            self._validate_params()
        return queries, finder

    def _poll(
        self,
        queries: Rows,
        finder: Finder,
        count: Callable[[np.ndarray, Voters, np.ndarray], None],
        leave_out: bool = False,
    ) -> None:
        """Call ``count(positions, voters, votes)`` for each chunk of queries, from any thread."""
        k = self._check_k()

        def consume(positions: np.ndarray, voters: Voters) -> None:
            count(positions, voters, cast(voters, k, self.weights))

        finder.poll(queries, k, consume, self.n_jobs, leave_out)

    def _single_voters(self, X: Any) -> tuple[Voters, np.ndarray]:
        """The rows that hold a place, one to an entry, and their votes."""
        (queries, finder), k = self._prepare_vote(X), self._check_k()
        voters = finder.voters(queries, k, self.n_jobs, leave_out=X is None, singly=True)
        if len(voters.rows) > k * voters.n_queries:
            voters = voters.only(cast(voters, k) > 0)
        return voters, cast(voters, k, self.weights)

    def _neighbors(
        self, voters: Voters, weights: np.ndarray, labels: np.ndarray
    ) -> list[list[Neighbor]]:
        """Each query's `voters`, with `weights` turned into shares."""
        shares = weights / np.add.reduceat(weights, voters.starts[:-1])[voters.owners()]
        columns = self._ids_of(voters.rows), labels, voters.distances, shares, voters.rows
        fields = zip(*(column.tolist() for column in columns), strict=True)
        everyone: Any = list(map(tuple.__new__, repeat(Neighbor), fields))  # no call into Python
        return [everyone[start:stop] for start, stop in pairwise(voters.starts.tolist())]

    def _ids_of(self, rows: np.ndarray) -> np.ndarray:
        return self._store.ids_of(rows)

    def _match_outputs(self, y: np.ndarray, several: bool, first: bool) -> None:
        if first:
            self.outputs_2d_ = several
        elif (given := y.shape[1] if several else 1) != (held := self._store.targets.shape[1]):
            raise ValueError(f"y has {given} outputs, but the model has {held}.")

    def _finish(self, batch: Batch) -> None:
        super()._finish(batch)
        if isinstance(self.feature_weights, str):
            self.feature_weights_ = self._winnow_weights()

    def _winnow_weights(self) -> np.ndarray:
        from setaccio.neighbors.relevance import winnow_weights

        present = self._present()
        kept = slice(None) if present is None else present
        rows, targets = self._store.rows[kept], self._store.targets[kept]
        if targets.shape[1] > 1:
            raise ValueError("feature_weights='winnow' needs a single output: pass an array.")
        metric = self.effective_metric_
        nominal = None if self._table is None else self._table.nominal
        return winnow_weights(rows, targets[:, 0], nominal, metric, self.scale, self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = not isinstance(self.feature_weights, str)
        return tags
