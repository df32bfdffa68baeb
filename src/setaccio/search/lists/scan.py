"""Add up the gains of a group of queries, and bound the rows from them."""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.jit import inline, kernel, subroutine
from setaccio.search.kept import Kept, offer
from setaccio.search.lists.postings import STRIPE, Postings
from setaccio.search.shortlist import FARTHEST, Shortlist

TILE = 32
"""Rows are bounded so many at a time."""

_AHEAD = 6  # terms
_UNDERFLOW = np.float32(1e-25)
_MARK = np.float32(-np.inf)  # no gain is: values are clamped


class Layout(NamedTuple):
    """What is known of the rows, by place."""

    rows: np.ndarray
    traits: np.ndarray  # (traits, padded places)
    empties: int  # for a similarity, so many rows at the start are empty
    ordered: bool  # these three are as in `Form`
    similarity: bool
    ratio: bool


class Queries(NamedTuple):
    starts: np.ndarray
    middles: np.ndarray  # a query's frequent terms come first, as slots, and end here
    terms: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    factors: np.ndarray  # (traits, queries)
    bases: np.ndarray
    errors: np.ndarray  # the ε of each
    empty: np.ndarray


class Reached(NamedTuple):
    """Room for the rows that a query with short lists reaches."""

    places: np.ndarray
    rows: np.ndarray
    gains: np.ndarray
    traits: np.ndarray  # (1, room)


class Scratch(NamedTuple):
    gains: np.ndarray  # (group, padded places): all zeros between calls
    reached: Reached


@inline
def _frequent_first(slots: np.ndarray, queries: Queries, query: int) -> None:
    terms, values, weights = queries.terms, queries.values, queries.weights
    middle = queries.starts[query]
    for at in range(middle, queries.starts[query + 1]):
        slot = slots[terms[at]]
        if slot >= 0:
            terms[at] = terms[middle]
            terms[middle] = slot
            values[at], values[middle] = values[middle], values[at]
            weights[at], weights[middle] = weights[middle], weights[at]
            middle += 1
    queries.middles[query] = middle


@inline
def _add_dense(rule: Any, dense: np.ndarray, queries: Queries, group: Any, gains: Any) -> None:
    """Each stripe is read from memory once for the whole group."""
    for stripe in range(len(dense)):
        for query in range(group.start, group.stop):
            if queries.starts[query] < queries.middles[query]:
                total = v.splat(np.float32(0), STRIPE)
                for at in range(queries.starts[query], queries.middles[query]):
                    x = v.load(dense[stripe], queries.terms[at] * STRIPE, STRIPE)
                    total = rule.plus_gain(total, queries.values[at], queries.weights[at], x)
                v.store(gains[query - group.start], stripe * STRIPE, total)


@inline
def _add_lists(rule: Any, postings: Postings, queries: Queries, query: int, gains: Any) -> int:
    """Returns the number of postings read."""
    read = 0
    for at in range(queries.middles[query], queries.starts[query + 1]):
        term, q, weight = queries.terms[at], queries.values[at], queries.weights[at]
        ahead = queries.terms[min(at + _AHEAD, queries.terms.size - 1)]
        v.prefetch(postings.entries, postings.starts[ahead])
        v.prefetch(postings.starts, queries.terms[min(at + 2 * _AHEAD, queries.terms.size - 1)])
        entries = postings.entries[postings.starts[term] : postings.starts[term + 1]]
        for i in range(entries.size):
            place, x = entries[i].place, v.splat(entries[i].value, 1)
            v.store(gains, place, rule.plus_gain(v.load(gains, place, 1), q, weight, x))
        read += entries.size
    return read


@inline
def _gather(
    postings: Postings, layout: Layout, queries: Queries, query: int, gains: Any, out: Reached
) -> Any:
    """Copy out the row of each of the query's postings, and mark its gain. Returns how many.

    A row that comes again is copied with the mark, and so is never within reach.
    """
    count, one = np.uint64(0), np.uint64(1)
    for term in queries.terms[queries.middles[query] : queries.starts[query + 1]]:
        entries = postings.entries[postings.starts[term] : postings.starts[term + 1]]
        for i in range(entries.size):
            place = out.places[count] = entries[i].place
            out.gains[count], gains[place] = gains[place], _MARK
            out.rows[count], out.traits[0, count] = layout.rows[place], layout.traits[0, place]
            count += one
    return np.int64(count)


@inline
def _bounds(queries: Queries, query: int, gains: Any, traits: Any, at: int, ratio: bool) -> Any:
    """Infinite for marked rows."""
    sizes, shrink = v.splat(queries.bases[query], TILE), np.float32(1) - queries.errors[query]
    for trait in range(len(traits)):
        sizes += v.load(traits[trait], at, TILE) * queries.factors[trait, query]
    gain = v.load(gains, at, TILE)
    bounds = v.maximum(sizes * shrink - gain - _UNDERFLOW, 0.0)
    if ratio:
        bounds = (bounds + bounds) / (bounds + sizes + _UNDERFLOW)
    return v.where(gain == _MARK, np.inf, v.minimum(bounds * shrink, FARTHEST))


@subroutine
def _offer_strangers(
    gains: np.ndarray, layout: Layout, empty: bool, query: int, kept: Kept
) -> None:
    """Offer the unmarked rows: at 1, or at 0 if both they and the query are `empty`."""
    for place in range(layout.rows.size):
        distance, row = 0.0 if empty and place < layout.empties else 1.0, layout.rows[place]
        if distance > kept.limits[query]:
            return
        # Past the empty rows, numbers ascend: once a row loses a tie, so do all after it.
        only_k = kept.rows.size and not kept.ties and place >= layout.empties
        if only_k and kept.limits[query] == 1 and row > kept.rows[query, 0]:
            return
        if gains[place] != _MARK:
            offer(kept, query, row, distance)


@inline
def _answer(
    postings: Postings,
    layout: Layout,
    queries: Queries,
    query: int,
    read: int,
    gains: np.ndarray,
    reached: Reached,
    shortlist: Shortlist,
) -> None:
    """Bound and offer the rows from their `gains`, and set those back to 0.

    If few postings were `read`, their rows go first. The rest then have no gain, so they are in
    order of distance.
    """
    few = layout.ordered and queries.starts[query] == queries.middles[query]
    few &= read + TILE < reached.rows.size
    count = _gather(postings, layout, queries, query, gains, reached) if few else 0
    shortlist.begin(query, 4 * queries.errors[query] * queries.bases[query])
    while True:
        for rest in range(2 - (few and layout.similarity)):
            rows = layout.rows if rest else reached.rows[:count]
            own, traits = (gains, layout.traits) if rest else (reached.gains, reached.traits)
            for at in range(0, rows.size, TILE):
                bounds = _bounds(queries, query, own, traits, at, layout.ratio)
                if few and rest and shortlist.reach() < v.smallest(bounds) < np.inf:
                    break
                shortlist.take(query, bounds, rows[at:])
        if shortlist.settle(query):
            break
    if few and layout.similarity:
        _offer_strangers(gains, layout, queries.empty[query], query, shortlist.kept)
    for at in range(count):
        gains[np.uint32(reached.places[at])] = 0
    for at in range(0 if few else gains.size):
        gains[at] = 0


@kernel
def search(
    rule: Any,
    postings: Postings,
    layout: Layout,
    queries: Queries,
    span: slice,
    scratch: Scratch,
    shortlist: Shortlist,
) -> None:
    """Search for the queries in `span`, whose terms are reordered."""
    for first in range(span.start, span.stop, len(scratch.gains)):
        group = slice(first, min(first + len(scratch.gains), span.stop))
        for query in range(group.start, group.stop):
            _frequent_first(postings.slots, queries, query)
        if postings.dense.size:
            _add_dense(rule, postings.dense, queries, group, scratch.gains)
        for query in range(group.start, group.stop):
            gains = scratch.gains[query - first]
            read = _add_lists(rule, postings, queries, query, gains)
            _answer(postings, layout, queries, query, read, gains, scratch.reached, shortlist)
