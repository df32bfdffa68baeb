"""Combine Balanced Winnows that each learned a part of the data."""

import copy
from collections.abc import Sequence

import numpy as np

from setaccio.winnow.arrays import (
    BIAS,
    CENTRE,
    COMMON,
    COUNT,
    LANES,
    MEAN,
    MISTAKES,
    OBSERVED,
    SQUARES,
)
from setaccio.winnow.balanced import BalancedWinnow
from setaccio.winnow.scaling import rescale
from setaccio.winnow.table import Table


def mix(models: Sequence[BalancedWinnow], start: BalancedWinnow | None = None) -> BalancedWinnow:
    """One model from `models`, each a copy of `start` that then made a pass over its own part.

    Each weight takes the mean of the changes made to it. Parts that left it alone have no say, so
    a word that only one part holds is learned at full speed. Each part should hold the classes
    in about the proportions of the whole.

    Parameters
    ----------
    models : sequence of BalancedWinnow
        Fitted on matrices of one width, with the same classes: pass ``classes=`` to each.
    start : BalancedWinnow or None, default=None
        The model that they all began as; None for an unfitted one.

    References
    ----------
    R. McDonald, K. Hall and G. Mann, "Distributed training strategies for the structured
    perceptron", 2010.

    Examples
    --------
    >>> parts = [([[1, 0]], ["a"]), ([[0, 1]], ["b"])]
    >>> models = [BalancedWinnow().fit_pass(X, y, 0, classes=["a", "b"]) for X, y in parts]
    >>> mix(models).predict([[1, 0], [0, 1]]).tolist()
    ['a', 'b']
    """
    start = start if start is not None and start.__sklearn_is_fitted__() else None
    for model in (*models, models[0] if start is None else start):
        model._require_fitted()
        if not model.table_.width == model.table_.n_features == models[0].table_.width:
            raise ValueError("Only models fitted on matrices of one width can be mixed.")
        if not np.array_equal(model.classes_, models[0].classes_):
            raise ValueError("Models to be mixed need the same classes: pass classes= to each.")

    mixed, tables = copy.copy(models[0]), [model.table_ for model in models]
    table = mixed.table_ = Table(0.0)
    table.grow(tables[0].width, np.arange(len(mixed.classes_)))
    table.width = tables[0].width
    table.model.totals[:] = np.mean([part.model.totals for part in tables], axis=0)
    table.model.totals[COMMON] = 0
    if table.model.totals[OBSERVED]:
        _pool_scales(table, tables)
    _mix_weights(table, tables, None if start is None else start.table_)
    mixed.n_samples_seen_ = sum(model.n_samples_seen_ for model in models)
    if start is not None:
        mixed.n_samples_seen_ -= (len(models) - 1) * start.n_samples_seen_
    return mixed


def _pool_scales(table: Table, parts: list[Table]) -> None:
    held = slice(table.width)
    counts, means, squares = (
        np.array([part.model.scales[held, field] for part in parts])
        for field in (COUNT, MEAN, SQUARES)
    )
    scales = table.model.scales[held]
    scales[:, COUNT] = counts.mean(axis=0)
    scales[:, MEAN] = (counts * means).sum(axis=0) / counts.sum(axis=0).clip(1e-300)
    scales[:, SQUARES] = (squares + counts * (means - scales[:, MEAN]) ** 2).mean(axis=0)
    rescale(table.model, np.arange(table.width, dtype=np.uint32))


def _mix_weights(table: Table, parts: list[Table], start: Table | None) -> None:
    """Mix in the units of the input, since each part has scaled its columns in its own way."""
    held, n_classes = slice(table.width), len(table.model.lanes)
    common, _ = table.origin()
    centres = table.model.scales[common, CENTRE]

    def spread(part: Table, array: np.ndarray) -> np.ndarray:
        """`array` with its lanes in the order of the classes, as they are in `table`."""
        if (part.model.lanes == table.model.lanes).all():
            return array
        lanes = np.r_[part.model.lanes, n_classes : len(array) * LANES].reshape(-1, LANES)
        return array[lanes // LANES, :, lanes % LANES].transpose(0, 2, 1)

    def weights_of(part: Table) -> np.ndarray:
        return spread(part, part.model.weights[:, held])

    before = 0 if start is None else weights_of(start)
    total, voters = np.zeros((2, *table.model.weights[:, held].shape))
    tallies = np.array([spread(part, part.model.tallies) for part in parts])
    for part, tally in zip(parts, tallies, strict=True):
        weights, factors = weights_of(part), part.factors(held)[:, np.newaxis]
        changed = weights != before
        total += (weights * changed) * factors
        voters += changed
        own, origin = part.origin()
        tally[:, BIAS] += origin @ weights[:, own] + centres @ (
            weights[:, common] * factors[common]
        )
    kept = 0 if start is None else before * start.factors(held)[:, np.newaxis]
    factors = table.factors(held)[:, np.newaxis]
    coefficients = np.where(voters > 0, total / voters.clip(1), kept)
    np.divide(coefficients, factors, out=table.model.weights[:, held], where=factors > 0)

    table.model.tallies[:] = tallies.mean(axis=0)
    earlier = 0 if start is None else spread(start, start.model.tallies)[:, MISTAKES]
    table.model.tallies[:, MISTAKES] = earlier + (tallies[:, :, MISTAKES] - earlier).sum(axis=0)
