"""Add up the gains of a group of queries, and bound the rows from them."""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.jit import inline, kernel, subroutine
from setaccio.search.kept import Kept, offer
from setaccio.search.lists.postings import STRIPE, Postings
from setaccio.search.shortlist import FARTHEST, Shortlist

TILE = 16
"""Rows are bounded so many at a time."""

_UNDERFLOW = np.float32(1e-25)


class Layout(NamedTuple):
    """What is known of the rows, by place."""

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


class Scratch(NamedTuple):
    """The first two are all zeros between calls."""

    gains: np.ndarray  # (group, padded places)
    marked: np.ndarray  # (tiles,): a list has reached this tile
    tiles: np.ndarray  # (tiles,): those that are marked
    lanes: np.ndarray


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
        ahead = postings.starts[queries.terms[min(at + 4, queries.starts[query + 1] - 1)]]
        v.prefetch(postings.places, ahead)
        v.prefetch(postings.values, ahead)
        span = slice(postings.starts[term], postings.starts[term + 1])
        places, values = postings.places[span], postings.values[span]
        for i in range(places.size):
            total = rule.plus_gain(v.load(gains, places[i], 1), q, weight, v.load(values, i, 1))
            v.store(gains, places[i], total)
        read += places.size
    return read


@inline
def _mark(postings: Postings, queries: Queries, query: int, scratch: Scratch) -> int:
    """List the tiles that the query's lists reach. Returns how many."""
    count = 0
    for at in range(queries.middles[query], queries.starts[query + 1]):
        for i in range(postings.starts[queries.terms[at]], postings.starts[queries.terms[at] + 1]):
            tile = scratch.tiles[count] = postings.places[i] // TILE
            count += not scratch.marked[tile]
            scratch.marked[tile] = True
    return count


@inline
def _bounds(layout: Layout, queries: Queries, query: int, gains: np.ndarray, tile: int) -> Any:
    sizes, shrink = v.splat(queries.bases[query], TILE), np.float32(1) - queries.errors[query]
    for trait in range(len(layout.traits)):
        traits = v.load(layout.traits[trait], tile * TILE, TILE)
        sizes = v.multiply_add(traits, queries.factors[trait, query], sizes)
    bounds = v.maximum(sizes * shrink - v.load(gains, tile * TILE, TILE) - _UNDERFLOW, 0.0)
    if layout.ratio:
        bounds = (bounds + bounds) / (bounds + sizes + _UNDERFLOW)
    return v.minimum(bounds * shrink, FARTHEST)


@subroutine
def _offer_strangers(
    marked: np.ndarray, members: np.ndarray, empties: int, empty: bool, query: int, kept: Kept
) -> None:
    """Offer the rows of unmarked tiles: at 1, or at 0 if they and the query are `empty`."""
    for place in range(members.size):
        if not marked[place // TILE]:
            distance, row = 0.0 if empty and place < empties else 1.0, members[place]
            if distance > kept.limits[query]:
                return
            # Past the empty rows, numbers ascend: once a row loses a tie, so do all after it.
            only_k = kept.rows.size and not kept.ties and place >= empties
            if only_k and kept.limits[query] == 1 and row > kept.rows[query, 0]:
                return
            offer(kept, query, np.int64(row), distance)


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
    tiles = -(-shortlist.members.size // TILE)
    for first in range(span.start, span.stop, len(scratch.gains)):
        group = slice(first, min(first + len(scratch.gains), span.stop))
        for query in range(group.start, group.stop):
            _frequent_first(postings.slots, queries, query)
        if postings.dense.size:
            _add_dense(rule, postings.dense, queries, group, scratch.gains)
        for query in range(group.start, group.stop):
            gains = scratch.gains[query - first]
            read = _add_lists(rule, postings, queries, query, gains)
            few = layout.ordered and queries.starts[query] == queries.middles[query]
            few &= read < max(tiles // 2, shortlist.kept.rows.shape[1])
            marked = _mark(postings, queries, query, scratch) if few else 0

            shortlist.begin(query, 4 * queries.errors[query] * queries.bases[query])
            while True:
                for step in range(marked + tiles * (not (few and layout.similarity))):
                    tile = scratch.tiles[step] if step < marked else step - marked
                    bounds = _bounds(layout, queries, query, gains, tile)
                    if few and step >= marked:
                        if scratch.marked[tile]:
                            continue
                        if v.bits(bounds > shortlist.reach()) & 1:
                            break
                    shortlist.take(query, bounds, tile * TILE, scratch.lanes)
                if shortlist.settle(query):
                    break
            if few and layout.similarity:
                members, empty = shortlist.members, queries.empty[query]
                _offer_strangers(
                    scratch.marked, members, layout.empties, empty, query, shortlist.kept
                )

            for step in range(marked if few else tiles):
                tile = scratch.tiles[step] if few else step
                scratch.marked[tile] = False
                v.store(gains, tile * TILE, v.splat(np.float32(0), TILE))
