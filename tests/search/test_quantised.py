import numpy as np
import pytest
from scipy import sparse

from setaccio.search import Index, Metric, pairwise
from setaccio.search.kept import Goal, keep
from setaccio.search.pairs import measuring
from setaccio.search.quantised import Flat, Projected, Quantised, coded, engines, pilot, projection
from tests.search.cases import SHAPES, check_engine, check_searcher, draw, forced

METRICS = {
    **{f"p={p}": Metric(p=p) for p in (0.5, 1, 2, 3, 24, np.inf)},
    "cosine": Metric("cosine"),
    "hamming": Metric("hamming"),
}


@pytest.fixture(autouse=True)
def many_cells_and_blocks(monkeypatch):
    monkeypatch.setattr(engines, "_CELL_ROWS", 100)
    monkeypatch.setattr(coded, "_BLOCK_ROWS", 200)
    monkeypatch.setattr(coded, "_RUN_ROWS", 128)


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_awkward_data(metric):
    for seed, shape in enumerate(SHAPES):
        rows, queries = draw(shape, 601 + seed, [1, 7, 33, 70][seed % 4], seed=seed)
        check_engine(Quantised, rows, queries, metric, k=[1, 5, 40][seed % 3])


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_weights_and_offsets(metric):
    random = np.random.default_rng(0)
    rows, queries = draw("uneven columns", 400, 20)
    weights = random.integers(3, size=20) / rows.std(axis=0)
    if metric.name != "hamming":
        metric = Metric(metric.name, metric.p, weights, offset=rows[0])
    check_engine(Quantised, rows, queries, metric, k=4)


@pytest.mark.parametrize("name", ["p=1", "p=2", "p=3", "cosine"])
@pytest.mark.parametrize("factor", [5e-324, 1e-300, 1e-30, 1e30, 1e300])
def test_extreme_sizes(name, factor):
    rows, queries = (part * factor for part in draw("gaussian", 300, 9))
    rows[:5] = np.geomspace(1e-300, 1e300, 5)[:, None]
    metric = METRICS[name]
    with forced(Quantised):
        check_searcher(Index(rows, metric), queries, pairwise(queries, rows, metric), k=3)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "u2", "i4", "i8", "u8", "f2", ">f4", "g"])
def test_every_dtype(dtype):
    rows, queries = (np.abs(part * 9).astype(dtype) for part in draw("gaussian", 200, 19))
    check_engine(Quantised, np.asfortranarray(rows), queries, METRICS["p=1"], k=3)


@pytest.mark.parametrize("deviations", [2.5, 0, -1])
@pytest.mark.parametrize("name", ["p=1", "cosine"])
def test_a_guessed_limit_loses_no_row_however_bad(deviations, name, monkeypatch):
    monkeypatch.setattr(pilot, "_DEVIATIONS", deviations)
    for seed, shape in enumerate(SHAPES):
        check_engine(Flat, *draw(shape, 1000, 9, seed=seed), METRICS[name], k=100)


def test_sparse_rows():
    rows, queries = map(sparse.csr_array, draw("small integers", 300, 12))
    check_engine(Quantised, rows, queries, METRICS["p=2"], k=3)


@pytest.mark.parametrize("count", [1, 2, 63, 64, 65, 257])
def test_k_from_one_to_all_rows(count):
    rows, queries = draw("gaussian", count, 5)
    for k in {1, (count + 1) // 2, count}:
        check_engine(Quantised, rows, queries, METRICS["p=2"], k)


@pytest.mark.parametrize("name", ["minkowski", "cosine"])
def test_projection_keeps_every_neighbour(name, monkeypatch):
    def project(embedding, sample, *costs):  # also where the trial would advise against it
        sample = np.resize(sample, (500, sample.shape[1]))
        return projection.Projection(embedding, projection._principal_directions(sample, 64, 1))

    monkeypatch.setattr(projection, "best_projection", project)
    for seed, shape in enumerate(SHAPES):
        rows, queries = draw(shape, 500, 131, seed=seed)
        check_engine(Projected, rows, queries, Metric(name), k=5)


@pytest.mark.parametrize(("shape", "width"), [("low rank", 64), ("gaussian", 256)])
def test_the_trial_projects_only_where_it_prunes(shape, width):
    rows = draw(shape, 1000, 256)[0]
    assert Projected(rows, np.arange(1000), Metric(), 2)._coded.embed.width == width


@pytest.mark.parametrize("shape", ["gaussian", "outliers", "offset", "sorted", "low rank"])
@pytest.mark.parametrize("name", ["p=1", "p=2", "cosine"])
def test_the_filter_rules_out_most_rows(shape, name):
    """A measure that finds every row at distance 0 makes `kept` count the survivors."""
    rows, queries = draw(shape, 2000, 24)
    metric = METRICS[name]
    kept = keep(Goal(0), len(queries), room=rows.size * len(queries))
    kept.limits[:] = np.sort(pairwise(queries, rows, metric))[:, 5]
    engine = Quantised(rows, np.arange(2000), metric, 1)
    with measuring(queries * 0, rows * 0, metric) as everything_at_zero:
        engine.scan(queries, everything_at_zero, kept)
    assert 6 <= kept.used[0] / len(queries) < 200
