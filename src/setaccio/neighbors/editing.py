"""Choose the rows worth keeping: Wilson's rule drops noise, and Hart's what is redundant."""

from typing import Any, NamedTuple

import numpy as np

from setaccio.neighbors.classifier import KNeighborsClassifier
from setaccio.neighbors.finder import Finder
from setaccio.neighbors.votes import Voters, elect
from setaccio.search import TIE

_GROWTH = 16  # the kept rows grow by at most one part in this many between searches


class Suspect(NamedTuple):
    """A row whose neighbours give `share` of their votes to `likelier`, and fewer to `label`."""

    row: int
    label: Any
    likelier: Any
    share: float


def likely_wrong_labels(X: Any, y: Any, n_neighbors: int = 3, **params: Any) -> list[Suspect]:
    """The rows that `edit`, which takes the same arguments, drops. The most outvoted come first.

    >>> likely_wrong_labels([[0], [1], [1.5], [2], [3]], list("aabaa"))
    [Suspect(row=2, label='b', likelier='a', share=1.0)]
    """
    model = _fitted(X, y, n_neighbors, params)
    rows, winners, shares = _outvoted(model)
    order = np.argsort(-shares, kind="stable")
    columns = rows, model.labels_[rows], model.classes_[winners], shares
    return list(map(Suspect, *(column[order].tolist() for column in columns)))


def edit(X: Any, y: Any, n_neighbors: int = 3, **params: Any) -> np.ndarray:
    """The numbers of the rows that their neighbours do not outvote. A tied vote keeps a row.

    Parameters
    ----------
    X, y
        The rows and their labels.
    n_neighbors
        How many other rows vote on each.
    **params
        Further parameters of `KNeighborsClassifier`, such as `metric` and `scale`.

    Examples
    --------
    >>> edit([[0], [1], [1.5], [2], [3]], list("aabaa"))
    array([0, 1, 3, 4])

    References
    ----------
    D. L. Wilson, "Asymptotic properties of nearest neighbor rules using edited data", IEEE
    Transactions on Systems, Man, and Cybernetics 2(3), 1972.
    """
    model = _fitted(X, y, n_neighbors, params)
    return np.delete(np.arange(model.n_samples_fit_), _outvoted(model)[0])


def condense(X: Any, y: Any, **params: Any) -> np.ndarray:
    """The numbers of a few rows from which one nearest neighbour classifies all the others.

    From one row of each class, it goes through the rest in a fixed shuffled order and keeps those
    that it gets wrong, until a whole pass keeps none. Noisy rows are always kept: `edit` first.

    Parameters
    ----------
    X, y
        The rows and their labels.
    **params
        Parameters of `KNeighborsClassifier`, such as `metric` and `scale`.

    Examples
    --------
    >>> len(condense([[0], [1], [2], [10], [11], [12]], list("aaabbb")))
    2

    References
    ----------
    P. Hart, "The condensed nearest neighbor rule", IEEE Transactions on Information Theory
    14(3), 1968.
    """
    model = _fitted(X, y, params.pop("n_neighbors", 1), params)
    rows, labels = model._store.rows, model._store.targets
    waiting = np.random.default_rng(0).permutation(len(labels))
    firsts = np.unique(labels[waiting], return_index=True)[1]
    kept, waiting = np.sort(waiting[firsts]), np.delete(waiting, firsts)
    finder, step, passed = None, 16, 0
    while passed < len(waiting):  # `waiting` is a ring; its last `passed` rows are right as yet
        finder = finder or Finder(model._index(kept), labels, None, kept)
        asked = waiting[: min(step, len(waiting) - passed)]
        winners = model._elect(rows[asked], finder, shares=False)[1]
        wrong = np.flatnonzero(winners != labels[asked])
        room = 1 + len(kept) // _GROWTH
        step = min(4 * step, max(16, len(asked) * room // (len(wrong) + 1)))
        done = wrong[room] if len(wrong) > room else len(asked)
        waiting = np.concatenate([waiting[done:], np.delete(asked[:done], wrong[:room])])
        passed += done
        if len(wrong):
            kept, finder, passed = np.union1d(kept, asked[wrong[:room]]), None, 0
    return kept


def _fitted(X: Any, y: Any, k: int, params: dict[str, Any]) -> KNeighborsClassifier:
    if "window" in params or np.shape(y)[1:] not in ((), (1,)):
        raise ValueError("Rows are chosen from all of X, with no window, by one label for each.")
    return KNeighborsClassifier(k, **params).fit(X, y)


def _outvoted(model: KNeighborsClassifier) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that lose their own vote, the classes that win it, and the winners' shares."""
    labels, factors = model._store.targets[:, 0], model._class_factors()[0]
    winners, shares, own = labels.copy(), np.zeros(len(labels)), np.zeros(len(labels))

    def count(rows: np.ndarray, voters: Voters, votes: np.ndarray) -> None:
        proba, winners[rows] = elect(voters, votes, len(model.classes_), 0, factors)
        shares[rows], own[rows] = proba.max(axis=1), proba[np.arange(len(rows)), labels[rows]]

    if len(labels) > 1:
        model._poll(*model._prepare_vote(None), count, leave_out=True)
    lost = np.flatnonzero(own < shares - TIE)
    return lost, winners[lost], shares[lost]
