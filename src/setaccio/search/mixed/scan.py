"""Exact float64 distances on mixed columns, for `LANES` queries at a time.

The queries lie across a vector's lanes. Each category then has a vector of its terms against all
of them, so a nominal column costs one load and one addition, whatever its rule.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.arrays import aligned
from setaccio.compute.jit import inline, kernel, subroutine
from setaccio.search.kept import Kept, offer

LANES = 32
BLOCK = 32
"""Rows measured between looks at the limits."""

_ROUNDING = 1 + 1e-12


class Cells(NamedTuple):
    """Rows or queries, with their nominal columns apart from their numeric ones."""

    codes: np.ndarray
    """uint32. The categories of all columns are numbered together: see `Rule.firsts`."""
    numbers: np.ndarray
    """float64, NaN for a gap."""
    gapped: np.ndarray
    """Whether each row has any gap."""

    def take(self, rows: Any) -> "Cells":
        return Cells(self.codes[rows], self.numbers[rows], self.gapped[rows])


class Rule(NamedTuple):
    """A distance. Arrays over all columns list the nominal ones first."""

    firsts: np.ndarray
    """Each nominal column's first code, which is for a gap; then the number of codes."""
    profiles: np.ndarray
    """(codes, classes) Two categories differ as their profiles do; with no classes, by 1."""
    weights: np.ndarray
    factors: np.ndarray
    """For each numeric column, its weight over its spread."""
    gap_terms: np.ndarray
    """For each numeric column, what a gap adds."""
    squared: bool
    averaged: bool
    """Gower's way: skip gaps, and divide by the weights of the other columns."""


class Batch(NamedTuple):
    """Working memory. `load` fills the first four."""

    terms: np.ndarray
    """(codes, LANES)"""
    numbers: np.ndarray
    """(numeric columns, LANES)"""
    counted: np.ndarray
    """(columns + 1, LANES) The weight of each column that a query has; last, their sum."""
    gapped: np.ndarray
    """(LANES,) 1 if a query lacks a number."""
    bounds: np.ndarray
    """(LANES,) A total above its bound may be left incomplete."""
    totals: np.ndarray
    """(BLOCK, LANES)"""


def new_batch(rule: Rule) -> Batch:
    codes, numbers = len(rule.profiles), len(rule.profiles) + len(rule.factors)
    lines = aligned((numbers + len(rule.weights) + 3 + BLOCK, LANES), np.float64)
    counted, gapped, bounds = lines[numbers : -BLOCK - 2], lines[-BLOCK - 2], lines[-BLOCK - 1]
    return Batch(lines[:codes], lines[codes:numbers], counted, gapped, bounds, lines[-BLOCK:])


@subroutine
def load(rule: Rule, queries: Cells, first: int, batch: Batch) -> None:
    """Put the queries from `first` on into the lanes. The last query fills any spare ones."""
    n_nominal, width = queries.codes.shape[1], len(rule.weights)
    for lane in range(LANES):
        query, total, gapped = min(first + lane, len(queries.gapped) - 1), 0.0, False
        for column in range(width):
            if column < n_nominal:
                present = queries.codes[query, column] != rule.firsts[column]
            else:
                value = queries.numbers[query, column - n_nominal]
                batch.numbers[column - n_nominal, lane], present = value, value == value
                gapped |= not present
            batch.counted[column, lane] = rule.weights[column] * present
            total += rule.weights[column] * present
        batch.counted[width, lane], batch.gapped[lane], batch.bounds[lane] = total, gapped, np.inf
    for column in range(n_nominal):
        _load_terms(rule, queries, first, column, batch)


@inline
def _load_terms(rule: Rule, queries: Cells, first: int, column: int, batch: Batch) -> None:
    gap, stop, weight = rule.firsts[column], rule.firsts[column + 1], rule.weights[column]
    weight *= weight if rule.squared else 1.0
    for lane in range(LANES):
        batch.totals[0, lane] = queries.codes[min(first + lane, len(queries.gapped) - 1), column]
    own, unlike = v.load(batch.totals, 0, LANES), v.splat(1.0 * (not rule.profiles.shape[1]), LANES)
    for code in range(gap, stop):
        v.store(batch.terms, code * LANES, v.where(own == code, 0.0, unlike))
    for label in range(rule.profiles.shape[1]):
        for lane in range(LANES):
            batch.totals[1, lane] = rule.profiles[int(batch.totals[0, lane]), label]
        for code in range(gap, stop):
            change = v.load(batch.totals, LANES, LANES) - rule.profiles[code, label]
            term = v.load(batch.terms, code * LANES, LANES) + change * change
            v.store(batch.terms, code * LANES, term)
    for code in range(gap, stop):
        term = v.load(batch.terms, code * LANES, LANES)
        if rule.profiles.shape[1] and not rule.squared:
            term = v.sqrt(term)
        term = v.where((own == gap) | (v.splat(code, LANES) == gap), 1.0 - rule.averaged, term)
        v.store(batch.terms, code * LANES, term * weight)


@inline
def _add_size(total: Any, lanes: np.ndarray, column: int, value: float, factor: float) -> Any:
    return v.multiply_add(v.absolute(v.load(lanes, column * LANES, LANES) - value), factor, total)


@inline
def _add_square(total: Any, lanes: np.ndarray, column: int, value: float, factor: float) -> Any:
    change = (v.load(lanes, column * LANES, LANES) - value) * factor
    return v.multiply_add(change, change, total)


@subroutine
def measure(rule: Rule, rows: Cells, start: int, stop: int, batch: Batch) -> int:
    """Sum the terms of at most `BLOCK` rows into `totals`; return a bit for each within a bound."""
    bounds, near = v.load(batch.bounds, 0, LANES), 0
    complete = not v.bits(v.load(batch.gapped, 0, LANES) != 0)
    for row in range(start, stop):
        total, codes, numbers = v.splat(0.0, LANES), rows.codes[row], rows.numbers[row]
        for column in range(len(codes)):
            total = total + v.load(batch.terms, codes[column] * LANES, LANES)
        if len(codes) and not v.bits(total <= bounds):
            continue
        clean, lanes, factors = complete and not rows.gapped[row], batch.numbers, rule.factors
        if clean and rule.squared:  # the choices are made outside these loops, which are the cost
            for column in range(len(numbers)):
                total = _add_square(total, lanes, column, numbers[column], factors[column])
        elif clean:
            for column in range(len(numbers)):
                total = _add_size(total, lanes, column, numbers[column], factors[column])
        else:
            for column in range(len(numbers)):
                given = total, lanes, column, numbers[column], factors[column]
                added = _add_square(*given) if rule.squared else _add_size(*given)
                total = v.where(added == added, added, total + rule.gap_terms[column])
        v.store(batch.totals, (row - start) * LANES, total)
        near |= (v.bits(total <= bounds) != 0) << (row - start)
    return near


@inline
def distance(rule: Rule, rows: Cells, row: int, batch: Batch, lane: int, total: float) -> float:
    if not rule.averaged:
        return math.sqrt(total) if rule.squared else total
    counted, n_nominal = batch.counted[-1, lane], rows.codes.shape[1]
    if rows.gapped[row]:
        counted = 0.0
        for column in range(n_nominal):
            present = rows.codes[row, column] != rule.firsts[column]
            counted += batch.counted[column, lane] * present
        for column in range(rows.numbers.shape[1]):
            present = not np.isnan(rows.numbers[row, column])
            counted += batch.counted[n_nominal + column, lane] * present
    return total / counted if counted else 1.0


@kernel
def scan(
    rule: Rule, rows: Cells, numbers: np.ndarray, queries: Cells, batch: Batch, kept: Kept
) -> None:
    """Offer `kept` the rows, under their `numbers`."""
    for first in range(0, len(kept.limits), LANES):
        load(rule, queries, first, batch)
        for start in range(0, len(numbers), BLOCK):
            for lane in range(LANES):
                limit = kept.limits[first + lane] if first + lane < len(kept.limits) else -1.0
                stretch = abs(limit) if rule.squared else 1.0
                if (
                    rule.averaged
                ):  # a pair's weights sum to no more than the query's, which may be 0
                    stretch = max(batch.counted[-1, lane], 1e-300)
                batch.bounds[lane] = limit * stretch * _ROUNDING
            near = measure(rule, rows, start, min(start + BLOCK, len(numbers)), batch)
            while near:
                place = v.trailing_zeros(near)
                near &= near - 1
                totals, row = batch.totals[place], start + place
                lanes = v.bits(v.load(totals, 0, LANES) <= v.load(batch.bounds, 0, LANES))
                while lanes:
                    lane = v.trailing_zeros(lanes)
                    lanes &= lanes - 1
                    found = distance(rule, rows, row, batch, lane, totals[lane])
                    offer(kept, first + lane, numbers[row], found)


@kernel
def fill(rule: Rule, rows: Cells, queries: Cells, batch: Batch, out: np.ndarray) -> None:
    """Write every distance into `out`, of shape (queries, rows)."""
    for first in range(0, len(out), LANES):
        load(rule, queries, first, batch)
        for start in range(0, out.shape[1], BLOCK):
            stop = min(start + BLOCK, out.shape[1])
            measure(rule, rows, start, stop, batch)
            for lane in range(min(LANES, len(out) - first)):
                for row in range(start, stop):
                    total = batch.totals[row - start, lane]
                    out[first + lane, row] = distance(rule, rows, row, batch, lane, total)
