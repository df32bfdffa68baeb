import numpy as np
import pytest
from scipy import sparse

from setaccio.compute.threads import paced
from setaccio.search import Metric
from setaccio.search.engine import Job
from setaccio.search.planner import cheapest
from setaccio.search.survey import Survey


def gaussian(count, width):
    return np.random.default_rng(0).standard_normal((count, width))


def clusters(count):
    """From afar they seem to have few dimensions, and a tree is 80 times slower on them."""
    homes = np.random.default_rng(1).integers(count, size=50_000)
    return gaussian(count, 32)[homes] + gaussian(50_000, 32) / 100


def scattered(width, filled):
    return sparse.random_array((5000, width), density=filled / width, format="csr", rng=0)


@pytest.mark.parametrize(
    ("rows", "metric", "queries", "expected"),
    [
        (lambda: gaussian(150, 4), Metric(), 30, "Direct"),
        (lambda: gaussian(50_000, 3), Metric(), 1, "Direct"),
        (lambda: gaussian(50_000, 3), Metric(p=1.5), 10_000, "KdTree"),
        (lambda: gaussian(50_000, 3) @ gaussian(3, 20), Metric(), 10_000, "KdTree"),
        (lambda: gaussian(50_000, 20), Metric(weights=np.arange(20) < 3), 10_000, "KdTree"),
        (lambda: gaussian(50_000, 200), Metric(), 10_000, "Flat"),
        (lambda: gaussian(50_000, 10) @ gaussian(10, 300), Metric(), 10_000, "Projected"),
        (lambda: clusters(5), Metric(), 10_000, "Quantised"),
        (lambda: clusters(30), Metric(), 10_000, "Quantised"),
        (lambda: clusters(100), Metric(), 10_000, "Quantised"),
        (lambda: gaussian(5000, 200) > 0, Metric("hamming"), 1000, "Bits"),
        (lambda: scattered(1000, 30), Metric("jaccard"), 1000, "Bits"),
        (lambda: scattered(1 << 24, 30), Metric("jaccard"), 1000, "Lists"),
        (lambda: scattered(1000, 30), Metric("hamming"), 1000, "Lists"),
        (lambda: scattered(1000, 5).toarray(), Metric("cosine"), 10_000, "Lists"),
        (lambda: scattered(1000, 30), Metric(p=np.inf), 1000, "Peaks"),
        (lambda: scattered(3, 3), Metric(), 1000, "KdTree"),
    ],
)
def test_clear_cases_get_their_engine(rows, metric, queries, expected):
    rows = rows()
    job = Job(rows, metric, 10, queries, Survey(rows, metric))
    assert cheapest(job, queries)[0].__name__ == expected


def test_wide_sparse_rows_are_never_made_dense_to_plan():
    rows = scattered(50_000, 30)
    job = Job(rows, Metric("cosine"), 10, 1000, Survey(rows, Metric("cosine")))
    cheapest(job, 1000)
    assert "geometry" not in vars(job.survey)


@pytest.mark.parametrize("count", [0, 1, 8, 9, 100_000])
def test_paced_steps_cover_each_number_once(count):
    assert [at for span in paced(count) for at in range(span.start, span.stop)] == [*range(count)]
