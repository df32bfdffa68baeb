import numpy as np
import pytest

from setaccio.search import Metric
from setaccio.search.quantised import Projected, Quantised, engines
from tests.search.cases import SHAPES, check_engine, draw

METRICS = {
    **{f"p={p}": Metric(p=p) for p in (0.5, 1, 2, 3, 24, np.inf)},
    "cosine": Metric("cosine"),
    "hamming": Metric("hamming"),
}


@pytest.fixture(autouse=True)
def many_cells_and_blocks(monkeypatch):
    for name, rows in {"_CELL_ROWS": 100, "_BLOCK_ROWS": 200, "_RUN_ROWS": 128}.items():
        monkeypatch.setattr(engines, name, rows)


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_awkward_data(metric):
    for seed, shape in enumerate(SHAPES):
        rows, queries = draw(shape, 601 + seed, [1, 7, 33, 70][seed % 4], seed=seed)
        check_engine(Quantised, rows, queries, metric, k=[1, 5, 40][seed % 3])


@pytest.mark.parametrize("name", ["minkowski", "cosine"])
def test_projection_on_awkward_data(name):
    for seed, shape in enumerate(SHAPES):
        rows, queries = draw(shape, 700, 131, seed=seed)
        check_engine(Projected, rows, queries, Metric(name), k=5)
