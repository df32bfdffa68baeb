import numpy as np
import pytest
from scipy import sparse

from setaccio.search import Index, Metric, pairwise
from setaccio.search.kdtree import KdTree
from tests.search.cases import SHAPES, check_engine, check_searcher, draw, forced

METRICS = [*(Metric(p=p) for p in (0.3, 1, 2, 3.5, np.inf)), Metric("cosine")]
each_metric = pytest.mark.parametrize("metric", METRICS, ids=lambda m: f"{m.name}-{m.p}")


@each_metric
def test_awkward_data(metric):
    for seed, shape in enumerate(SHAPES):
        width = (1, 2, 3, 5, 8, 19)[(seed + METRICS.index(metric)) % 6]
        rows, queries = draw(shape, 700 + 31 * seed, width, seed=seed)
        check_engine(KdTree, rows, queries, metric, k=1 + 3 * seed)
        weights, offset = np.arange(1.0, width + 1) % 3, np.linspace(-1, 1, width)
        check_engine(KdTree, rows, queries, Metric(metric.name, metric.p, weights, offset), k=3)


@each_metric
def test_extreme_magnitudes(metric):
    rows, queries = draw("gaussian", 600, 3)
    sizes = 10.0 ** np.random.default_rng(0).integers(-300, 300, size=(600, 1))
    for factor in (1e-310, 1e300, sizes, np.array([1e-200, 1, 1e200])):
        some = queries * (factor[:27] if factor is sizes else factor)
        with forced(KdTree):
            check_searcher(
                Index(rows * factor, metric), some, pairwise(some, rows * factor, metric), 5
            )


@pytest.mark.parametrize("count", [1, 31, 32, 33, 512, 513, 8193, 70_000])
def test_every_shape_of_tree(count):
    rows, queries = draw("gaussian", count, 2, queries=70)
    check_engine(KdTree, rows, queries, Metric(), k=min(count, 17))


@pytest.mark.parametrize("p", [0.01, 40, 1e6])
def test_extreme_exponents(p):
    rows, queries = draw("gaussian", 600, 4)
    with forced(KdTree):
        check_searcher(Index(rows, Metric(p=p)), queries, pairwise(queries, rows, Metric(p=p)), 4)


def test_more_neighbours_or_ties_than_a_shortlist_holds():
    rows, queries = draw("gaussian", 5000, 3, queries=3)
    check_engine(KdTree, rows, queries, Metric(), k=4500)
    rows[:, 1:] /= 100
    rows[:, 0] = np.sign(rows[:, 0]) * 50
    check_engine(KdTree, rows, queries / 100, Metric(p=np.inf), k=2)


def test_queries_taken_in_the_order_of_their_leaves(monkeypatch):
    monkeypatch.setattr("setaccio.search.kdtree.engine._CACHED_BYTES", 0)
    monkeypatch.setattr("setaccio.search.kdtree.engine._CHUNK", 50)
    check_engine(KdTree, *draw("clusters", 1300, 3, queries=120), Metric(), k=3)


def test_other_storage():
    rows, queries = draw("small integers", 900, 6)
    check_engine(KdTree, rows.astype(np.float32), sparse.csr_array(queries), Metric(), k=5)
    check_engine(KdTree, sparse.csr_array(rows), queries, Metric(), k=5)
