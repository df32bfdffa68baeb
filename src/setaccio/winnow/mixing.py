"""Combine Balanced Winnows that each learned a part of the data."""

import copy
from collections.abc import Sequence

import numpy as np

from setaccio.winnow.balanced import BalancedWinnow
from setaccio.winnow.scaling import rescale
from setaccio.winnow.table import TOTALS, Table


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
    for name in TOTALS.names or ():
        mean = np.mean([part.model.totals[name] for part in tables], axis=0)
        table.model.totals[name] = mean if TOTALS[name].base.kind == "f" else np.ceil(mean)
    table.model.totals["common"] = 0
    if table.is_scaled:
        _pool_scales(table, tables)
    _mix_weights(table, tables, None if start is None else start.table_)
    mixed.n_samples_seen_ = sum(model.n_samples_seen_ for model in models)
    if start is not None:
        mixed.n_samples_seen_ -= (len(models) - 1) * start.n_samples_seen_
    return mixed


def _pool_scales(table: Table, parts: list[Table]) -> None:
    counts, means, deviations = (
        np.array([getattr(part.scales, name)[: table.width] for part in parts])
        for name in ("nonzeros", "mean", "deviations")
    )
    scales, held = table.scales, slice(table.width)
    scales.nonzeros[held] = counts.mean(axis=0)
    scales.mean[held] = (counts * means).sum(axis=0) / counts.sum(axis=0).clip(1e-300)
    scales.deviations[held] = (deviations + counts * (means - scales.mean[held]) ** 2).mean(axis=0)
    rescale(scales, table.model.totals, np.arange(table.width, dtype=np.uint32))


def _mix_weights(table: Table, parts: list[Table], start: Table | None) -> None:
    """Mix in the units of the input, since each part has scaled its columns in its own way."""
    held, (blocks, _, lanes) = slice(table.width), table.model.weights.shape

    def slots_of(part: Table) -> np.ndarray:
        """The part's slot for each of `table`'s, which are in the order of the classes."""
        return np.r_[part.model.slots, len(part.model.slots) : blocks * lanes]

    def weights_of(part: Table) -> np.ndarray:
        weights, slots = part.model.weights[:, held], slots_of(part).reshape(blocks, lanes)
        if (np.diff(slots.ravel()) == 1).all():
            return weights
        return weights[slots // lanes, :, slots % lanes].transpose(0, 2, 1)

    def factors_of(part: Table) -> np.ndarray:
        return part.scales.factor[held, np.newaxis] if part.is_scaled else np.ones((1, 1))

    before = 0 if start is None else weights_of(start)
    total, voters = np.zeros((2, blocks, table.width, lanes))
    tallies = np.array([np.array(part.model.tallies)[:, slots_of(part)] for part in parts])
    for part, (bias, *_) in zip(parts, tallies, strict=True):
        weights = weights_of(part)
        changed, coefficients = weights != before, weights * factors_of(part)
        total += coefficients * changed
        voters += changed
        bias += table.centring(coefficients) - part.centring(coefficients)
    kept = 0 if start is None else before * factors_of(start)
    coefficients, factors = np.where(voters > 0, total / voters.clip(1), kept), factors_of(table)
    np.divide(coefficients, factors, out=table.model.weights[:, held], where=factors > 0)

    for tally, mean in zip(table.model.tallies, tallies.mean(axis=0), strict=True):
        tally[:] = mean
    earlier = 0 if start is None else start.model.tallies.mistakes[slots_of(start)]
    mistakes = table.model.tallies.mistakes
    mistakes[:] = earlier + np.rint(len(parts) * (mistakes - earlier))
