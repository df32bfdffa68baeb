import numpy as np
import pytest
from scipy import sparse

from setaccio.search import Metric, pairwise
from tests.search.cases import SHAPES, draw

METRICS = pytest.mark.parametrize("metric", [Metric(), Metric("cosine")], ids=["euclid", "cosine"])
STORAGES = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])


@METRICS
@STORAGES
@pytest.mark.parametrize("shape", SHAPES)
def test_products_keep_the_digits_of_direct_distances(shape, storage, metric):
    for count, width in ((1, 1), (211, 3), (211, 70)):
        rows, queries = map(storage, draw(shape, count, width))
        for asked in (queries, rows):
            direct = pairwise(asked.copy(), rows, metric)
            np.testing.assert_allclose(pairwise(asked, rows, metric, products=True), direct, 2e-12)


@METRICS
@STORAGES
@pytest.mark.parametrize("unit", [1e-200, 1e-90, 1e90, 1e200])
def test_products_neither_overflow_nor_underflow(unit, storage, metric):
    rows = draw("gaussian", 40, 5)[0]
    expected = pairwise(rows, rows, metric) * (unit if metric.name == "minkowski" else 1)
    rows = storage(rows * unit)
    np.testing.assert_allclose(pairwise(rows, rows, metric, products=True), expected, 1e-9)


@METRICS
def test_products_of_whole_numbers_keep_every_tie(metric):
    rows, queries = draw("small integers", 100, 9)
    direct = pairwise(queries, rows, metric)
    np.testing.assert_array_equal(pairwise(queries, rows, metric, products=True), direct)


@pytest.mark.parametrize("metric", [Metric(), Metric(p=1)])
def test_mirrored_bands_fill_the_whole_matrix(metric):
    rows = draw("gaussian", 500, 70)[0]
    matrix = pairwise(rows, rows, metric, n_jobs=2, products=True)
    np.testing.assert_array_equal(matrix, matrix.T)
    np.testing.assert_allclose(matrix, pairwise(rows.copy(), rows, metric), 1e-12)


@METRICS
def test_products_take_queries_with_no_value_at_all(metric):
    rows, queries = sparse.csr_array([[1.0, 0], [0, 0]]), sparse.csr_array((1, 2))
    assert pairwise(queries, rows, metric, products=True).tolist() == [[1, 0]]
