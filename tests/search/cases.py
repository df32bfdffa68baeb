"""Awkward data, and the check that every engine must pass on it."""

from unittest import mock

import numpy as np

from setaccio.search import Index, index, pairwise
from setaccio.search.engine import Cost
from tests.reference import search as reference


def _outliers(random, count, width):
    rows = random.normal(size=(count, width))
    rows[random.integers(count, size=3)] *= [[10], [1e3], [1e9]]
    return rows


def _clusters(random, count, width):
    centres = random.normal(size=(7, width)) * 100
    return centres[random.integers(7, size=count)] + random.normal(size=(count, width)) * 0.01


def _low_rank(random, count, width):
    rows = random.normal(size=(count, 5)) @ random.normal(size=(5, width))
    return rows + random.normal(size=(count, width)) * 0.01


def _far_queries(random, count, width):
    rows = random.normal(size=(count, width))
    rows[-20:] *= np.geomspace(1, 1e7, 20)[-count:, None]
    return rows


SHAPES = {
    "gaussian": lambda random, *shape: random.normal(size=shape),
    "outliers": _outliers,
    "heavy tails": lambda random, *shape: random.standard_cauchy(size=shape),
    "offset": lambda random, *shape: random.normal(size=shape) + 1e9,
    "duplicates": lambda random, n, d: random.normal(size=(40, d))[random.integers(40, size=n)],
    "sorted": lambda random, *shape: np.sort(random.normal(size=shape), axis=0),
    "clusters": _clusters,
    "low rank": _low_rank,
    "far queries": _far_queries,
    "uneven columns": lambda random, n, d: random.normal(size=(n, d)) * np.geomspace(1e-6, 1e6, d),
    "small integers": lambda random, *shape: random.integers(-2, 3, size=shape).astype(float),
    "mostly zero": lambda random, *shape: (random.random(shape) < 0.05).astype(float),
    "constant": lambda random, *shape: np.full(shape, 3.0),
}


def draw(shape, count, width, queries=27, seed=0):
    """Rows and queries of one of `SHAPES`. The first query is a stored row."""
    both = SHAPES[shape](np.random.default_rng(seed), count + queries, width)
    both[count] = both[0]
    return both[:count], both[count:]


def forced(engine):
    """Within this context, a new `Index` builds `engine` however small the job."""
    return mock.patch.multiple(index, cheapest=lambda *_: (engine, Cost(0, 0)), _TRIVIAL=-1)


def _dense(matrix):
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def check_engine(engine, rows, queries, metric, k):
    """Exact distances must match the reference, and the engine must match them bit for bit."""
    matrix = pairwise(queries, rows, metric)
    naive = reference.distances(
        _dense(queries), _dense(rows), metric.name, metric.p, metric.weights, metric.offset
    )
    np.testing.assert_allclose(matrix, naive, rtol=1e-9, atol=1e-15 * (metric.name == "cosine"))
    with forced(engine):
        check_searcher(Index(rows, metric), queries, matrix, k)


def check_searcher(searcher, queries, matrix, k):
    """All three kinds of query must agree with a full matrix of distances."""
    expected = reference.nearest(matrix, k)
    for count in (len(matrix), 1):
        distances, rows = searcher.nearest(queries[:count], k)
        np.testing.assert_array_equal(rows, expected[1][:count])
        np.testing.assert_array_equal(distances, expected[0][:count])

    radius = np.sort(expected[0][:, -1])[len(matrix) // 2]
    found = searcher.within(queries, radius)
    for line, rows in zip(matrix, np.split(found.rows, found.starts[1:-1]), strict=True):
        order = np.argsort(line, kind="stable")
        np.testing.assert_array_equal(rows, order[line[order] <= radius])

    seen = []

    def consume(positions, found, copies):
        seen.extend(positions)
        for at, rows in zip(positions, np.split(found.rows, found.starts[1:-1]), strict=True):
            assert len(set(rows)) == len(rows)
            assert (np.diff(np.maximum(matrix[at, rows], searcher.zero)) >= 0).all()
            listed = np.sort(rows) if copies is None else np.flatnonzero(np.isin(copies, rows))
            np.testing.assert_array_equal(listed, reference.tied(matrix[at], k, searcher.zero))

    searcher.tied(queries, k, consume)
    assert sorted(seen) == list(range(len(matrix)))
