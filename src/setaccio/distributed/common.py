"""Learn, from the shards' reports, what one model would have learned from all the rows."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from dask.delayed import delayed

from setaccio.compute.threads import spans
from setaccio.distributed.partitions import gather, stack
from setaccio.distributed.shard import Common, Report, Shard, extent_of
from setaccio.features import TableEncoder
from setaccio.learner import encode_labels
from setaccio.neighbors import metrics
from setaccio.neighbors.scaling import Scaling, merge, robust_scaling, scaling_of

_QUANTILE_VALUES = 1 << 25


def check_settings(model: Any) -> None:
    """Refuse what would learn from each partition alone, and so answer differently."""
    metric, params = model.metric, model.metric_params or {}
    if model.device != "cpu":
        raise ValueError("device='cuda' works on one machine, and not on Dask.")
    if isinstance(model.feature_weights, str):
        raise ValueError(
            "feature_weights='winnow' is learned on one machine: fit "
            "setaccio.KNeighborsClassifier to a sample, and pass its feature_weights_."
        )
    if metrics.learns(metric, params):
        raise ValueError(f"On Dask, metric={metric!r} needs its variances in metric_params.")
    if metric in ("precomputed", "hvdm") or model.scale == "rank":
        what = "scale='rank'" if model.scale == "rank" else f"metric={metric!r}"
        raise ValueError(f"{what} needs all the rows in one place, so it does not run on Dask.")


def agree(reports: Sequence[Report], shards: Sequence[Any], announced: list[Any]) -> Common:
    """The classes, scaling and categories of all the rows, with the `announced` sets of classes."""
    head = reports[0].head
    for report in reports:
        if _shape(report.head) != _shape(head):
            raise ValueError(
                "The partitions differ in their metric, columns or outputs: "
                f"{_shape(head)} and {_shape(report.head)}."
            )
    if not (n_present := sum(report.n_present for report in reports)):
        raise ValueError("Every sample weight is zero, so there is nothing to learn from.")
    by_shard = [report.head._all_classes() for report in reports if report.class_totals]
    classes = [all_classes(of_output) for of_output in zip(*by_shard, *announced, strict=True)]
    if head._table is not None:
        if head.scale not in (None, "minmax"):
            raise ValueError("On Dask, a table with words or gaps is scaled by 'minmax' only.")
        table = _joint_table([report.head._table for report in reports])
        extent = extent_of(np.vstack([r.extent for r in reports if r.extent is not None]))
        for column, words in enumerate(table.categories):
            if words and not np.isnan(extent[0, column]):
                extent[:, column] = 0, len(words) - 1
        return Common(classes, Scaling(), table, extent)
    scaling = Scaling()
    if head.scale is not None and metrics.heeds_scale(head.effective_metric_):
        if head.scale == "robust":
            scaling = _robust_scaling(shards, n_present, head.n_features_in_)
        else:
            summaries = [report.summary for report in reports if report.summary is not None]
            scaling = scaling_of(merge(summaries), head.scale)
    return Common(classes, scaling, None, None)


def all_classes(parts: Sequence[np.ndarray]) -> np.ndarray:
    """The sorted classes that any of `parts` has."""
    return reduce(lambda known, more: encode_labels(more, known).classes, parts)


def class_totals(reports: Sequence[Report], classes: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each output, the total sample weight of each class."""
    totals = [np.zeros(len(names)) for names in classes]
    for output, names in enumerate(classes):
        for report in reports:
            own = report.head._all_classes()[output]
            totals[output][names.searchsorted(own)] += report.class_totals[output]
    return totals


def _shape(model: Any) -> tuple[Any, ...]:
    names = list(getattr(model, "feature_names_in_", ())) or model.n_features_in_
    return str(model.effective_metric_).partition(" at 0x")[0], names, model._store.targets.shape[1]


def _joint_table(tables: Sequence[TableEncoder]) -> TableEncoder:
    joint = TableEncoder()
    state: dict[str, Any] = tables[0].__getstate__() | {"kinds": [], "categories": []}
    for column, name in enumerate(state["names"]):
        kinds = {table.kinds[column] for table in tables} - {"empty"}
        if len(kinds := kinds - {"boolean"} if "number" in kinds else kinds) > 1:
            raise ValueError(f"Column {name!r} differs among the partitions: {sorted(kinds)}.")
        words = (word for table in tables for word in table.categories[column])
        state["kinds"].append(next(iter(kinds), "empty"))
        state["categories"].append(list(dict.fromkeys(words)))
    joint.__setstate__(state)
    return joint


def _robust_scaling(shards: Sequence[Any], n_rows: int, width: int) -> Scaling:
    """Exact quartiles do not merge, so each few columns meet on one worker."""
    columns = [
        delayed(stack)([delayed(Shard.present_rows)(shard, part) for shard in shards])
        for part in spans(width, _QUANTILE_VALUES // n_rows)
    ]
    return Scaling(*map(np.concatenate, zip(*gather(robust_scaling, columns), strict=True)))
