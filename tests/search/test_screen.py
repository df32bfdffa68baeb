import numpy as np
import pytest

from setaccio.search import Metric
from setaccio.search.direct import Direct
from tests.search.cases import SHAPES, check_engine, draw


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("count", "width"), [(7, 1), (203, 3), (202, 35)])
def test_the_screen_drops_no_neighbour(shape, count, width):
    rows, queries = draw(shape, count, width, queries=35)
    weights = np.random.default_rng(0).choice([0, 1e-3, 1, 7], width)
    check_engine(Direct, rows, queries, Metric(), k=5)
    check_engine(Direct, rows.astype(np.float32), queries[:3], Metric(weights=weights), k=5)


@pytest.mark.parametrize("weight", [None, 1e-60, 1e-44, 1e-38, 1e38, 1e60])
@pytest.mark.parametrize("unit", [1e-70, 1e-44, 1e-38, 1e-22, 1e19, 1e38, 1e70])
def test_the_screen_holds_at_the_edges_of_float32(unit, weight):
    rows, queries = draw("gaussian", 200, 4)
    metric = Metric(weights=weight and np.full(4, weight))
    check_engine(Direct, rows * unit, queries * unit, metric, k=5)
