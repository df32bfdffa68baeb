import numpy as np
import pytest
from scipy import sparse

from setaccio.search import Metric
from setaccio.search.bits import Bits
from tests.search.cases import check_engine

each_metric = pytest.mark.parametrize(
    "metric", [Metric("jaccard"), Metric("hamming")], ids=["j", "h"]
)


def bits(count, width, density):
    """Rows and queries, from empty to twice as full as `density`."""
    random = np.random.default_rng(width)
    both = random.random((count + 12, width)) < density * 2 * random.random((count + 12, 1))
    both[count], both[count + 1], both[count + 2] = both[0], False, True
    return both[:count], both[count:]


@each_metric
@pytest.mark.parametrize(
    ("count", "width", "density", "k"),
    [
        (1, 1, 0.5, 1),
        (1024, 7, 0.5, 300),
        (1025, 64, 0.1, 1),
        (3300, 65, 0.5, 10),
        (2100, 700, 0.5, 7),
    ],
)
def test_bits(metric, count, width, density, k):
    rows, queries = bits(count, width, density)
    check_engine(Bits, rows, queries, metric, k)
    check_engine(Bits, sparse.csr_array(rows, dtype=float), sparse.csr_array(queries), metric, k)


@each_metric
def test_two_values_other_than_0_and_1(metric):
    rows, queries = (2.0 * part - 1 for part in bits(1500, 40, 0.4))
    queries[3:6, ::3] = 0
    check_engine(Bits, rows, sparse.csr_array(queries), metric, k=5)


@each_metric
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_a_third_value_that_no_sample_sees(metric, storage):
    rows, queries = (part.astype(float) for part in bits(3000, 30, 0.3))
    queries[3] = rows[1234] = 1
    check_engine(Bits, storage(rows), queries * np.arange(12)[:, None], metric, k=5)
    rows[1234, 5] = 2
    check_engine(Bits, storage(rows), queries, metric, k=5)
