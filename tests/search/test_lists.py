import numpy as np
import pytest
from scipy import sparse

from setaccio.search import Index, Metric, pairwise
from setaccio.search.lists import Lists
from setaccio.search.peaks import Peaks
from tests.search.cases import SHAPES, check_engine, check_searcher, draw, forced

METRICS = [
    *(Metric(p=p) for p in (0.3, 1, 2, 3, np.inf)),
    *(Metric(name) for name in ("cosine", "jaccard", "hamming")),
]
each_metric = pytest.mark.parametrize("metric", METRICS, ids=lambda m: f"{m.name}-{m.p}")


def words(count, width, length, seed=0):
    """Rows and queries of signed counts, with columns as uneven as words. Some are empty."""
    random = np.random.default_rng(seed)
    lengths = random.integers(0, 2 * length, count + 27)
    columns = (width ** random.random(lengths.sum())).astype(np.int64) * 7919 % width
    cells = np.repeat(np.arange(count + 27), lengths).astype(np.int32), columns.astype(np.int32)
    values = random.choice([1.0, 1, 2, -1, 0, 0.3], len(columns))
    both = sparse.csr_array((values, cells), shape=(count + 27, width))
    return both[:count], both[count:]


def engine_for(metric):
    return Peaks if metric.p == np.inf else Lists


def check(rows, queries, metric, k):
    with forced(engine_for(metric)):
        check_searcher(Index(rows, metric), queries, pairwise(queries, rows, metric), k)


@each_metric
def test_awkward_data(metric):
    for seed, shape in enumerate(SHAPES):
        width = 2 + 5 * seed
        rows, queries = draw(shape, 300, width, queries=20, seed=seed)
        rows *= np.random.default_rng(seed).random(rows.shape) < np.geomspace(1, 0.01, width)
        check_engine(engine_for(metric), sparse.csr_array(rows), queries, metric, k=1 + 3 * seed)


@each_metric
@pytest.mark.parametrize(("width", "length"), [(300, 20), (3000, 2), (1 << 24, 2)])
def test_words(metric, width, length):
    rows, queries = words(2000, width, length)
    for k in (1, 40):
        check(rows, queries, metric, k)
    check(abs(rows), abs(queries), metric, 5)
    if width < 10_000:
        weights, offset = np.arange(width) % 3 * 0.7, np.linspace(-0.01, 0.02, width)
        check(rows[:400], queries, Metric(metric.name, metric.p, weights, offset), 5)


@each_metric
def test_extreme_magnitudes(metric):
    rows, queries = words(500, 60, 4)
    random = np.random.default_rng(0)
    for low, high in ((-310, -309), (295, 296), (-295, 295), (-25, 25)):
        scaled = rows.copy(), queries.copy()
        for part in scaled:
            part.data *= 10.0 ** random.integers(low, high, part.nnz)
        check(*scaled, metric, 4)
        weights = 10.0 ** random.integers(low, high, 60)
        check(rows, queries, Metric(metric.name, metric.p, weights, np.full(60, 0.3)), 4)


@pytest.mark.parametrize("p", [1, 2])
def test_a_column_far_from_zero(p):
    dated = [
        sparse.hstack([part, np.sin(np.arange(part.shape[0]))[:, None] + 2e9], format="csr")
        for part in words(500, 200, 3)
    ]
    dated[0][7, 200] = dated[1][3, 200] = 0
    check(*dated, Metric(p=p), 5)


@each_metric
def test_all_weights_are_zero(metric):
    check(*words(100, 30, 3), Metric(metric.name, metric.p, np.zeros(30)), 5)


def test_more_rows_than_16_bits_can_number():
    check(*words(70_000, 50_000, 3), Metric("cosine"), 10)


def test_dense_rows_that_are_mostly_zero():
    rows, queries = words(500, 200, 3)
    check_engine(Lists, rows.toarray(), queries, Metric("cosine"), k=5)
