"""The GPU's engine against the CPU's distances, bit for bit."""

import numpy as np
import pytest

from setaccio.compute.card import to_card, to_host
from setaccio.search import Index, Metric, pairwise
from tests.gpu.differential import METRICS, check, compare, cramped
from tests.search.cases import SHAPES, draw

pytestmark = pytest.mark.usefixtures("torch")


@pytest.fixture(params=METRICS)
def metric(request):
    return Metric(*METRICS[request.param])


@pytest.mark.parametrize("shape", SHAPES)
def test_awkward_data(shape, metric):
    check(*draw(shape, 6000, 37), metric, 10)


@pytest.mark.parametrize(
    ("count", "width", "queries", "k"),
    [(1, 1, 1, 1), (129, 1, 130, 129), (128, 32, 128, 1), (3000, 784, 3, 200), (9, 20_000, 3, 2)],
)
def test_sizes_at_the_edges_of_tiles(count, width, queries, k, metric):
    check(*draw("gaussian", count, width, queries), metric, k)


@pytest.mark.parametrize("size", [1e-320, 1e-200, 1e-141, 1e-70, 1e75, 1e150, 1e300])
def test_huge_and_tiny_values(size, metric):
    rows, queries = draw("gaussian", 700, 37)
    rows[5] = queries[5] = 0
    check(rows * size, queries * size, metric, 3)


def test_a_gap_beyond_float64_in_a_column_of_no_weight(metric):
    rows, queries = draw("gaussian", 300, 37)
    rows[::2, 0], queries[:, 0] = 1.7e308, -1.7e308
    check(rows, queries, Metric(metric.name, metric.p, np.arange(37.0)), 3)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16, np.int64, np.uint64, np.float32])
def test_dtypes(dtype):
    rows, queries = draw("mostly zero" if dtype is bool else "heavy tails", 500, 37)
    check(np.abs(rows).clip(0, 255).astype(dtype), queries, Metric(), 5)


@pytest.mark.parametrize("shape", ["gaussian", "duplicates", "constant", "sorted", "mostly zero"])
@pytest.mark.parametrize("place", [to_card, np.asarray])
def test_rows_pass_through_a_small_card_in_chunks(shape, place, metric):
    with cramped(300_000):
        check(*draw(shape, 3000, 37), metric, 7, place)


def test_copies_are_measured_once():
    rows, queries = draw("duplicates", 5000, 37)
    listed = []
    index = Index(to_card(rows), Metric(), gpu=True)
    index.tied(queries, 3, lambda _, found, copies: listed.extend(np.diff(found.starts)))
    assert max(listed) <= 4  # of about 125 copies


@pytest.mark.parametrize("width", [32, 4096])
@pytest.mark.parametrize("p", [1, 2])
def test_the_bound_holds_when_every_rounding_errs_one_way(p, width):
    """Values just under half a step above a float16 all round down, and so do their products."""
    from setaccio.search.cuda import scan
    from setaccio.search.cuda.codes import Coder

    random, metric = np.random.default_rng(0), Metric("minkowski", p)
    steps = random.integers(4, size=(200, width)) + random.choice([0.499, 0.501], (200, 1))
    rows = 1 + steps * 2.0**-10
    coder = Coder(np.array([[-1.0], [0], [1]]).repeat(width, axis=1), metric)  # centred on 0
    codes = coder.encode(to_card(rows), to_card(np.arange(200)))
    matrix = pairwise(rows, rows, metric)
    for limits in (np.zeros(200), np.median(matrix, axis=1)):
        marked = np.zeros(matrix.shape, bool)
        for pairs in scan.survivors(codes, coder.bars(codes, to_card(limits)), codes, p, 1 << 20):
            marked[tuple(map(to_host, pairs))] = True
        assert marked[matrix <= limits[:, None]].all()


def test_few_rows_are_measured(metric, monkeypatch):
    from setaccio.search.cuda import exact

    counts, between = [], exact.between
    monkeypatch.setattr(exact, "between", lambda *a: counts.append(len(a[1])) or between(*a))
    rows, queries = draw("gaussian", 20_000, 37)
    Index(rows + 1000, metric, gpu=True).nearest(queries + 1000, 10)
    assert 10 <= sum(counts) / len(queries) < 100


@pytest.mark.parametrize("seed", range(10))
def test_random_searches(seed):
    compare(seed)
