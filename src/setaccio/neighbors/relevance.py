"""Winnow's multiplicative update, for the weights of a distance's columns.

In each round some rows find their nearest *hits*, of their own class, and *misses*, of another. A
column that differs more toward the misses is promoted, and one that differs less is demoted: by a
factor of 2 for four standard errors, and never more. Hits and misses are from K. Kira and
L. Rendell, "A practical approach to feature selection", ICML 1992.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from setaccio.compute import vector as v
from setaccio.compute.jit import inline, kernel
from setaccio.compute.threads import checkpoint, run, spans, thread_count
from setaccio.learner import Rows
from setaccio.neighbors.finder import Finder
from setaccio.neighbors.metrics import MINKOWSKI
from setaccio.neighbors.votes import Voters, cast, elect
from setaccio.search.kept import Goal, Kept, keep, offer
from setaccio.search.mixed import MixedIndex
from setaccio.search.mixed.scan import BLOCK, LANES, Batch, Cells, Rule, load, measure, new_batch

ROUNDS = 10
ASKED = 384
"""The rows that look for neighbours in one round."""
NEAREST = 5
MOST_ROWS = 2000
MOST_COLUMNS = 4096
"""Of wider rows, only the columns that are most often not 0 are weighed. The rest keep 1."""

_SHARPNESS = 16
_SURE = 4  # standard errors
_CUTS = 1 / 8, 1 / 32  # of the highest weight
_CLEARLY = 0.02
_THREADED_TERMS = 1e7


def winnow_weights(
    rows: Rows,
    targets: np.ndarray,
    nominal: np.ndarray | None,
    metric: Any,
    scale: str | None,
    n_jobs: int | None,
) -> np.ndarray:
    """A factor for each scaled column. `nominal` is None unless the rows come from a table."""
    labels = classes_of(targets)
    if nominal is not None:
        index = MixedIndex(rows, nominal, metric, labels, scale=scale)
        return learn_weights(index, metric, labels, without_ids(rows, nominal), n_jobs)
    chosen = _sample(labels)
    sample, columns = rows[chosen], np.arange(rows.shape[1])
    if len(columns) > MOST_COLUMNS:
        uses = (sample != 0).sum(axis=0)
        columns = np.argsort(-uses, kind="stable")[
            : max(1, min(MOST_COLUMNS, np.count_nonzero(uses)))
        ]
    sample = sample[:, columns]
    sample = (sample.toarray() if sparse.issparse(sample) else sample).astype(np.float64)
    if metric == "jaccard":
        sample = (sample != 0).astype(np.float64)
    weights, ones = np.ones(rows.shape[1]), np.ones(len(columns))
    index = MixedIndex(sample, ones == 0, "heom", scale=scale)
    weights[columns] = learn_weights(index, "heom", labels[chosen], ones, n_jobs)
    if scale is None and metric in MINKOWSKI:  # they were learned for columns of range 1
        halves = np.ptp(sample / 2, axis=0)
        weights[columns] *= 0.5 / np.where(halves > 1e-300, halves, 0.5)
    return weights


def classes_of(targets: np.ndarray) -> np.ndarray:
    """Class codes as they are, and measurements by their quartile."""
    if targets.dtype.kind != "f":
        return targets.astype(np.int64)
    cuts = np.quantile(targets, [0.25, 0.5, 0.75], method="lower")
    return cuts.searchsorted(targets, "left") + cuts.searchsorted(targets, "right")


def without_ids(rows: np.ndarray, nominal: np.ndarray) -> np.ndarray:
    """Weights of 1, but 0 for each nominal column whose values are nearly all distinct."""
    weights = np.ones(len(nominal))
    for column in np.flatnonzero(nominal & (np.fmax.reduce(rows) >= 9)):
        values = rows[~np.isnan(rows[:, column]), column]
        weights[column] = len(np.unique(values)) <= 0.9 * len(values)
    return weights if weights.any() else weights + 1


def learn_weights(
    index: MixedIndex, metric: str, labels: np.ndarray, start: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Update the weights `start`, from the rows of `index` whose label is not negative."""
    chosen, columns, weights = _sample(labels), index.layout.order, start.copy()
    weights[index.layout.constant] = 0
    if not weights.any():
        return start
    sample = index.varied("hvdm" if metric == "hvdm" else "heom", labels, 1, None).only(chosen)
    labels = labels[chosen]
    threads = thread_count(n_jobs) if ASKED * len(chosen) * len(columns) > _THREADED_TERMS else 1
    live, random = weights[columns] > 0, np.random.default_rng(0)
    for _ in range(ROUNDS):
        checkpoint()
        asked = random.permutation(len(chosen))[:ASKED]
        terms = _mean_terms(
            sample.weighted(weights).rule, sample.layout.cells, labels, asked, threads
        )
        weights[columns[live]] *= _promotions(*terms.compress(live, axis=2))
    weights = _levelled(weights, sample, labels, threads) if len(chosen) > NEAREST else weights
    return weights / weights[columns[live]].mean()


def _levelled(
    weights: np.ndarray, sample: MixedIndex, labels: np.ndarray, threads: int
) -> np.ndarray:
    """`weights`; or 1 for the heavy columns and 0 for the rest, if that is clearly more accurate.

    Categories leave many rows tied for the last places, and all of those vote. The least difference
    between two weights would break such ties by chance.
    """
    asked = np.arange(min(ASKED, len(labels)))

    def accuracy(factors: np.ndarray) -> float:
        right = np.zeros(len(asked), bool)

        def count(places: np.ndarray, voters: Voters) -> None:
            winners = elect(voters, cast(voters, NEAREST), labels.max() + 1, shares=False)[1]
            right[places] = winners == labels[places]

        finder = Finder(sample.weighted(factors), labels.astype(np.int32)[:, None])
        finder.poll(sample.rows[asked], NEAREST, count, threads, leave_out=asked)
        return right.mean()

    best, to_beat = weights, accuracy(weights) + _CLEARLY
    for cut in _CUTS:
        level = 1.0 * (weights > cut * weights.max())
        if to_beat < 1 and (score := accuracy(level)) > to_beat:
            best, to_beat = level, score
    return best


def _sample(labels: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).permutation(np.flatnonzero(labels >= 0))[:MOST_ROWS]


def _promotions(hits: np.ndarray, misses: np.ndarray) -> np.ndarray | float:
    """Each column's factor, from each row's weighted differences toward its hits and misses."""
    near, far = hits.sum(axis=1), misses.sum(axis=1)
    if not (usable := near + far > 0).all():
        hits, misses, near, far = hits[usable], misses[usable], near[usable], far[usable]
    odds = np.exp(_SHARPNESS * (far - near) / (far + near))
    pull = odds / (1 + odds) ** 2 / (far + near)  # rows near a boundary count most
    if not (pull @ near > 0 and pull @ far > 0):
        return 1.0
    # Misses are farther in any case. Of that margin, a column must earn half to break even.
    leads = misses - hits * math.sqrt(pull @ far / (pull @ near))
    errors = np.sqrt(pull**2 @ leads**2)
    return 2 ** np.clip(pull @ leads / np.maximum(_SURE * errors, 1e-300), -1, 1)


def _mean_terms(
    rule: Rule, rows: Cells, labels: np.ndarray, asked: np.ndarray, threads: int
) -> np.ndarray:
    """(2, asked, columns): the mean terms toward hits, then misses. NaN where there are none."""
    means = np.zeros((len(asked), 2, len(rule.weights)))

    def compare(span: slice) -> None:
        queries = rows.take(asked[span])
        kept, own = keep(Goal(NEAREST), 2 * LANES, 0), np.empty(LANES, np.int64)
        _compare(rule, rows, labels, queries, asked[span], new_batch(rule), kept, own, means[span])

    run(compare, spans(len(asked), ASKED // threads), threads)
    return means.transpose(1, 0, 2)


@kernel
def _compare(
    rule: Rule,
    rows: Cells,
    labels: np.ndarray,
    queries: Cells,
    asked: np.ndarray,
    batch: Batch,
    kept: Kept,
    own: np.ndarray,
    means: np.ndarray,
) -> None:
    """Fill `means` for `queries`, which are the rows `asked`.

    `kept` holds each lane's hits and then each lane's misses, and `own` each lane's label.
    """
    for first in range(0, len(asked), LANES):
        load(rule, queries, first, batch)
        count = min(LANES, len(asked) - first)
        for place in range(2 * LANES):
            own[place % LANES] = labels[asked[first + place % LANES % count]]
            kept.limits[place] = np.inf if place % LANES < count else -1.0
            for rank in range(NEAREST):
                kept.distances[place, rank] = np.inf
        for start in range(0, len(labels), BLOCK):
            stop = min(start + BLOCK, len(labels))
            measure(rule, rows, start, stop, batch)
            for row in range(start, stop):
                hit = v.load(own, 0, LANES) == labels[row]
                limits = v.where(
                    hit, v.load(kept.limits, 0, LANES), v.load(kept.limits, LANES, LANES)
                )
                lanes = v.bits(v.load(batch.totals, (row - start) * LANES, LANES) < limits)
                while lanes:
                    lane = v.trailing_zeros(lanes)
                    lanes &= lanes - 1
                    if row != asked[first + lane]:
                        place = lane + LANES * (own[lane] != labels[row])
                        offer(kept, place, row, batch.totals[row - start, lane])
        for lane in range(count):
            for side in range(2):
                _average(rule, rows, batch, kept, lane + side * LANES, means[first + lane, side])


@inline
def _average(
    rule: Rule, rows: Cells, batch: Batch, kept: Kept, place: int, out: np.ndarray
) -> None:
    count, lane, n_nominal = 0, place % LANES, rows.codes.shape[1]
    for rank in range(NEAREST):
        if kept.distances[place, rank] < np.inf:
            count, row = count + 1, kept.rows[place, rank]
            for column in range(n_nominal):
                out[column] += batch.terms[rows.codes[row, column], lane]
            for column in range(rows.numbers.shape[1]):
                term = (
                    abs(batch.numbers[column, lane] - rows.numbers[row, column])
                    * rule.factors[column]
                )
                out[n_nominal + column] += term if term == term else rule.gap_terms[column]
    for column in range(len(out)):
        out[column] /= count
