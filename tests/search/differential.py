"""A long, seeded comparison of each engine with a full matrix of distances.

    python -m tests.search.differential CASES [ENGINE]...

Run it also with ``NUMBA_BOUNDSCHECK=1``, and with ``NUMBA_CPU_NAME=generic NUMBA_CPU_FEATURES=``.
"""

import sys

import numpy as np
from scipy import sparse

from setaccio.search import Index, Metric, pairwise
from setaccio.search.planner import Bits, Direct, Flat, KdTree, Lists, Peaks, Projected, Quantised
from tests.search.cases import SHAPES, check_searcher, draw, forced

FINITE = [("minkowski", p) for p in (0.05, 0.5, 1, 1, 2, 2, 2.5, 7, 60, 500)]
CHEBYSHEV, COSINE = [("minkowski", np.inf)], [("cosine", 2)] * 3
JACCARD, HAMMING = [("jaccard", 2)] * 3, [("hamming", 2)] * 3

ENGINES = {  # the least and most columns, and the metrics
    Direct: (1, 100, [("minkowski", 2)] * 3 + COSINE),
    KdTree: (1, 40, FINITE + CHEBYSHEV + COSINE),
    Lists: (1, 300, FINITE + COSINE + JACCARD + HAMMING),
    Peaks: (1, 300, CHEBYSHEV),
    Bits: (1, 300, JACCARD + HAMMING),
    Flat: (1, 300, FINITE + CHEBYSHEV + COSINE + HAMMING),
    Quantised: (1, 300, FINITE + CHEBYSHEV + COSINE + HAMMING),
    Projected: (128, 300, [("minkowski", 2), ("cosine", 2)]),
}


def case(engine, seed):
    """Rows, queries, a metric and k."""
    random, (least, most, metrics) = np.random.default_rng(seed), ENGINES[engine]
    name, p = metrics[random.integers(len(metrics))]
    count = int((30_000 if engine in (Flat, Quantised) else 5000) ** random.random() ** 0.5)
    width = int(least * (most / least) ** random.random())
    parts = draw(random.choice(list(SHAPES)), count, width, 24, seed)
    if engine is Bits and random.random() < 0.7:
        parts = [np.where(part > parts[0].mean(), 1.0, -(seed % 2)) for part in parts]
    if engine in (Lists, Peaks, Bits) or random.random() < 0.2:
        filled = random.random(width) ** random.choice([0.1, 3, 30]) * random.choice([1, 0.02])
        parts = [part * (random.random(part.shape) < filled) for part in parts]
    if random.random() < 0.3:
        powers = random.uniform(-1, 1, random.choice([1, width])) ** random.choice([1, 3, 5])
        sizes = 10.0 ** (powers * random.choice([10, 200]))
        parts = [part * sizes for part in parts]
    rows, queries = parts
    weights = offset = None
    if (engine is Lists or name in ("minkowski", "cosine")) and random.random() < 0.4:
        weights = 10.0 ** random.uniform(-3, 3, width) * (random.random(width) < 0.8)
        offset = rows[0] if random.random() < 0.5 else rows.mean(axis=0)
    if engine in (Lists, Peaks) or (engine is Bits and random.random() < 0.5):
        rows = sparse.csr_array(rows)
    k = int(min(count, 1500 ** random.random() ** 2))
    return rows, queries, Metric(name, p, weights, offset), k


def compare(engine, seed):
    rows, queries, metric, k = case(engine, seed)
    matrix = pairwise(queries, rows, metric)
    try:
        quicker = pairwise(queries, rows, metric, products=True)
        np.testing.assert_allclose(quicker, matrix, rtol=1e-11)
        if np.isfinite(matrix).all():  # a search refuses distances beyond float64
            with forced(engine):
                check_searcher(Index(rows, metric), queries, matrix, k)
    except Exception as error:
        error.add_note(f"{engine.__name__}, seed {seed}")
        raise


if __name__ == "__main__":
    cases, *names = sys.argv[1:]
    for engine in ENGINES:
        if engine.__name__ in names or not names:
            for seed in range(int(cases)):
                compare(engine, seed)
            print(f"{engine.__name__}: {cases} cases agree", flush=True)
