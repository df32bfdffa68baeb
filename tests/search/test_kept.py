import numpy as np
import pytest

from setaccio.search import Index, Metric, pairwise
from tests.search.cases import check_searcher, draw


@pytest.mark.parametrize("shape", ["gaussian", "heavy tails", "small integers", "constant"])
@pytest.mark.parametrize("k", [1, 15, 16, 17, 32, 33, 128, 129, 700])
def test_rows_are_kept_in_order_on_each_side_of_every_size_of_vector_and_heap(shape, k):
    rows, queries = draw(shape, 700, 5, queries=4)
    check_searcher(Index(rows, Metric()), queries, pairwise(queries, rows, Metric()), k)
    assert (np.diff(Index(rows, Metric()).within(queries[:1], np.inf).distances) >= 0).all()
