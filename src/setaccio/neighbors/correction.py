"""The least update after which a neighbours classifier answers some rows rightly.

A wrong row is stored, once more in each round, until its copies outvote its other neighbours.
Copies crowd out the neighbours only close to the row, where one heavy vote would sway every query
that had it among its k. Only stored rows identical to it cannot be crowded out: a copy gets the
weight that outvotes those.
"""

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from setaccio.learner import CorrectionError
from setaccio.neighbors.cache import Cache
from setaccio.neighbors.memory import Batch
from setaccio.neighbors.votes import Voters

if TYPE_CHECKING:
    from setaccio.neighbors.classifier import KNeighborsClassifier

_SPARE_ROUNDS = 20  # for scaling and balanced weights, which move as rows are added


def correct(model: "KNeighborsClassifier", X: Any, y: Any, above: Any, ids: Any) -> None:
    """Do `KNeighborsClassifier.correct`. After an error, the caller restores the attributes."""
    if fitted := model.__sklearn_is_fitted__():
        # The index moves to a new cache, so that a restored model never sees rows taken back.
        abandoned, model._cache = model._cache, Cache()
        model._cache.search, abandoned.search = abandoned.search, None
        model._table = copy.deepcopy(model._table)
    else:
        model.partial_fit(X, y, ids=ids)
    model._refuse_precomputed("correct")
    rows, targets, _, ids = model._admit(X, y, None, ids, first=False)
    if ids is None:
        ids = np.arange(len(targets)) + (model._store.next_id if fitted else 0)
    model.n_samples_seen_ += len(targets) * fitted
    above = np.broadcast_to(np.asarray(0.0 if above is None else above, float), len(targets))
    if not (above < 1).all():
        raise ValueError("above must be less than 1, for no probability exceeds that.")
    for output, code in model._absent_classes():
        if (targets[:, output] == code).any():
            raise ValueError("A class whose class_weight is 0 can never be predicted.")
    if not len(model._store):
        model._add(Batch(rows, targets, None, ids))

    k, everyone = model._check_k(), np.arange(len(targets))
    for done in range(2 * k + _SPARE_ROUNDS):
        shares, winners = model._elect(rows, model._finder())
        wrong = (winners != targets).any(axis=1)
        for table, codes in zip(shares, targets.T, strict=True):
            wrong |= table[everyone, codes] <= above
        if not (wrong := np.flatnonzero(wrong)).size:
            return
        voters = model._finder().voters(rows[wrong], k, model.n_jobs)
        # A row with gaps may be far from its own copy, but no other row is nearer.
        reach = voters.distances[voters.starts[:-1]][voters.owners()] if done else 0.0
        twins = voters.distances <= reach
        weights = _outvoting(model, voters, twins, targets[wrong], above[wrong])
        model._add(Batch(rows[wrong], targets[wrong], weights, ids[wrong]))
    raise CorrectionError(
        f"Row {wrong[0]} cannot be put right: an identical row has another label and cannot be "
        "outvoted, or the window is too small to hold the copies.",
        wrong[0],
    )


def _outvoting(
    model: "KNeighborsClassifier",
    voters: Voters,
    twins: np.ndarray,
    targets: np.ndarray,
    above: np.ndarray,
) -> np.ndarray:
    """The least whole weight with which one more copy of each row wins among its `twins`."""
    weights, everyone, owners = np.ones(len(targets)), np.arange(len(targets)), voters.owners()
    for output, factors in enumerate(model._class_factors()):
        codes, n_classes = targets[:, output], len(model._all_classes()[output])
        factors = np.ones(n_classes) if factors is None else factors
        totals = np.zeros((len(targets), n_classes))
        np.add.at(totals, (owners, voters.targets[:, output]), voters.weights * twins)
        totals *= factors
        own = totals[everyone, codes]
        totals[everyone, codes] = 0
        goal = np.maximum(totals.max(axis=1), totals.sum(axis=1) * above / (1 - above))
        weights = np.maximum(weights, np.floor((goal * (1 + 1e-8) - own) / factors[codes]) + 1)
    return weights
