import numpy as np
import pytest
from scipy import sparse

from setaccio.search import Index, Metric, pairwise
from setaccio.search.direct import Direct
from tests.search.cases import SHAPES, check_engine, draw

METRICS = [
    *(Metric(p=p) for p in (0.5, 0.7, 1, 1.5, 2, 3, np.inf)),
    *(Metric(name) for name in ("cosine", "jaccard", "hamming")),
]


def name_of(metric):
    return f"{metric.name}-{metric.p}"


@pytest.mark.parametrize("metric", METRICS, ids=name_of)
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_every_metric_matches_its_definition(metric, storage):
    for seed, shape in enumerate(SHAPES):
        width = 1 + 3 * seed
        rows, queries = draw(shape, 50, width, queries=8, seed=seed)
        check_engine(Direct, storage(rows), queries, metric, k=1 + 4 * seed)
        weights, offset = np.arange(1.0, width + 1) % 3, np.linspace(-1, 1, width)
        scaled = Metric(metric.name, metric.p, weights, offset)
        check_engine(Direct, storage(rows), sparse.csr_array(queries), scaled, k=3)


@pytest.mark.parametrize("metric", METRICS[:8], ids=name_of)
@pytest.mark.parametrize("factor", [2.0**-1000, 2.0**-520, 2.0**520, 2.0**1000])
def test_nothing_overflows_or_underflows(metric, factor):
    rows, queries = draw("gaussian", 30, 5, queries=4)
    expected = pairwise(queries, rows, metric) * (1 if metric.name == "cosine" else factor)
    found = pairwise(queries * factor, rows * factor, metric)
    np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_a_high_power_does_not_overflow():
    distances, rows = Index(np.array([[90.0], [50.0]]), Metric(p=200)).nearest(np.zeros((1, 1)), 2)
    assert rows.tolist() == [[1, 0]]
    assert distances.tolist() == [[50, 90]]


def test_a_distance_beyond_float64_is_refused():
    index = Index(np.array([[1.5e308], [1e308]]), Metric())
    with pytest.raises(ValueError, match="too far away"):
        index.nearest(np.array([[-1e308]]), 1)


@pytest.mark.parametrize("name", ["cosine", "jaccard"])
def test_zero_rows(name):
    rows = np.array([[0.0, 0], [1, 2]])
    assert pairwise(rows, rows, Metric(name)).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("metric", [Metric(), Metric("cosine")], ids=name_of)
def test_sparse_rows_longer_than_are_lined_up_at_once(metric):
    rows, queries = draw("gaussian", 6, 2500, queries=6)
    for row, query, length in zip(
        rows, queries[::-1], (0, 1023, 1024, 1025, 2048, 2500), strict=True
    ):
        row[length:] = query[: 2500 - length] = 0
    weighted = Metric(metric.name, weights=np.linspace(0, 1, 2500))
    for each in (metric, weighted):
        check_engine(Direct, sparse.csr_array(rows), queries, each, k=2)
