from contextlib import nullcontext

import numpy as np
import pytest
from scipy import sparse

from setaccio.search import Index, Metric, pairwise, searcher
from setaccio.search.duplicates import find_copies
from setaccio.search.kdtree import KdTree
from setaccio.search.lists import Lists
from setaccio.search.peaks import Peaks
from setaccio.search.quantised import Flat, Quantised
from tests.search.cases import check_searcher, draw, forced


@pytest.mark.parametrize("shape", ["gaussian", "duplicates"])
def test_added_rows_are_found_before_and_after_a_rebuild(shape):
    rows, queries = draw(shape, 3000, 40)
    index = Index(rows[:1000], Metric())
    with forced(Flat):
        index.nearest(queries, 1)
    covers = set()
    for count in (1001, 1002, 1200, 3000):
        index.grow(rows[:count])
        check_searcher(index, queries, pairwise(queries, rows[:count], Metric()), k=30)
        covers.add(index._built.covers)
    assert min(covers) == 1000
    assert max(covers) > 1000


@pytest.mark.parametrize(
    ("engine", "storage", "metric"),
    [
        (Flat, np.asarray, {"p": 2}),
        (Flat, np.asarray, {"name": "cosine"}),
        (KdTree, np.asarray, {"p": 1}),
        (Lists, sparse.csr_array, {"p": 2}),
        (Peaks, sparse.csr_array, {"p": np.inf}),
    ],
)
def test_answers_follow_drifting_weights(engine, storage, metric):
    rows, queries = map(storage, draw("gaussian", 400, 6))
    random, weights, builds = np.random.default_rng(0), np.ones(6), []
    index = Index(rows[:300], Metric(**metric, weights=weights))
    for count in range(300, 400, 10):
        weights = weights * random.uniform(0.99, 1.01, 6) * (0.5 if count == 350 else 1)
        index.grow(rows[:count], now := Metric(**metric, weights=weights))
        with nullcontext() if index._built else forced(engine):
            check_searcher(index, queries, pairwise(queries, rows[:count], now), k=5)
        builds += [] if any(index._built is built for built in builds) else [index._built]
    assert len(builds) > 1


def test_one_query_builds_nothing_and_many_do():
    rows, queries = draw("gaussian", 20_000, 40)
    index = Index(rows, Metric())
    index.nearest(queries[:1], 3)
    assert index._built is None
    for query in queries:
        index.nearest(query[None], 3)
    assert index._built is not None


def test_a_batch_with_too_many_ties_is_split(monkeypatch):
    monkeypatch.setattr(searcher, "_FIRST_ROOM", 5)
    monkeypatch.setattr(searcher, "_ROOM", 50)
    rows, queries = draw("mostly zero", 300, 30)
    for engine in (None, Quantised):
        with forced(engine) if engine else monkeypatch.context():
            check_searcher(Index(rows, Metric()), queries, pairwise(queries, rows, Metric()), k=9)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_copies_link_exactly_the_identical_rows(storage):
    rows = draw("small integers", 500, 2)[0]
    copies = find_copies(storage(rows), threads=2)
    for row, values in enumerate(rows):
        same = np.flatnonzero((rows == values).all(axis=1))
        assert copies.first[row] == same[0]
        assert copies.next[row] == [*same[same > row], -1][0]


def test_queries_of_another_width_never_reach_a_kernel():
    rows, queries = draw("gaussian", 300, 40)
    with forced(Quantised), pytest.raises(ValueError, match="39 columns"):
        Index(rows, Metric()).nearest(queries[:, 1:], 1)
