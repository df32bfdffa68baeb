"""Random tables against the references: ``python -m tests.tables.differential [seconds each]``."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

import setaccio
from setaccio.search.mixed import MIXED, SCALES, MixedIndex
from setaccio.tree import forest, sapling
from tests.reference import gain_ratio, mixed
from tests.reference import tree as eager
from tests.search.cases import check_searcher

SECONDS = float(sys.argv[1]) if len(sys.argv) > 1 else 8


def seeds(title: str) -> Iterator[np.random.Generator]:
    seed, end = 0, time.perf_counter() + SECONDS
    while seed < 10 or time.perf_counter() < end:
        yield np.random.default_rng(seed)
        seed += 1
    print(f"{title}: {seed} random tables agree")


def draw(random: np.random.Generator, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Values with ties and gaps, which columns are nominal, and labels."""
    count, width = random.integers(3, most), random.integers(1, 9)
    nominal = random.random(width) < random.random()
    table = random.integers(random.choice([1, 2, 5, 40, 999], width), size=(count, width)) * 1.0
    table[:, ~nominal] = table[:, ~nominal] * random.choice([1, -0.25]) + random.choice([0, 1e6])
    table[random.random(table.shape) < random.choice([0, 0, 0.1, 0.6])] = np.nan
    return table, nominal, random.integers(random.integers(1, 6), size=count)


def as_lists(table: np.ndarray, nominal: np.ndarray) -> list[list[object]]:
    return [
        [None if x != x else f"v{x}" if word else x for x, word in zip(row, nominal, strict=True)]
        for row in table.tolist()
    ]


def mixed_distances() -> None:
    for random in seeds("gower, heom and hvdm"):
        table, nominal, labels = draw(random, 90)
        cut, name = random.integers(1, len(table)), random.choice(list(MIXED))
        p = 1 if name == "gower" else random.integers(1, 3)
        weights = random.integers(4, size=len(nominal)) / 2
        given = table[:cut], nominal, name, labels[:cut], p, random.choice(SCALES), weights
        index, queries = MixedIndex(*given), table[cut - 1 :]
        if random.random() < 0.5:
            index = MixedIndex(table[:1], nominal, name, labels[:1], *given[4:])
            for count in range(1, cut + 1):
                index = index.grown(table[:count], nominal, labels[:count])
        matrix = index.pairwise(queries)
        np.testing.assert_allclose(matrix, mixed.distances(queries, *given), 1e-8, 1e-14)
        check_searcher(index, queries, matrix, random.integers(1, cut + 1))


def lazy_tree() -> None:
    for random in seeds("ID3 and gain ratio"):
        table, nominal, labels = draw(random, 70)
        rows, cut = as_lists(table, nominal), len(table) - random.integers(1, min(len(table), 6))
        given, queries = (rows[:cut], labels[:cut].tolist()), rows[cut - 1 :]
        tree = setaccio.LazyTreeClassifier("entropy").fit(*given)
        assert tree.predict(queries).tolist() == eager.predict(*given, queries)
        expected = [gain_ratio.probabilities(*given, query) for query in queries]
        proba = setaccio.LazyTreeClassifier().fit(*given).predict_proba(queries)
        np.testing.assert_allclose(proba, expected, atol=1e-7)


def tree_growth() -> None:
    """Storage, threads, limits on memory and rows added between queries change nothing."""
    forest._THREADED_CELLS = sapling._THREADED_CELLS = 0
    for random in seeds("trees, however they grow"):
        table, nominal, labels = draw(random, 1500)
        rows = queries = plain = as_lists(table, nominal)
        if random.random() < 0.5:
            plain = np.tile(np.nan_to_num(table), 4)
            plain *= random.random(plain.shape) < random.random(plain.shape[1]) ** 8
            rows = queries = sparse.csr_array(plain)
        params = {"criterion": random.choice(["entropy", "gain_ratio"]), "random_state": 0}
        params["n_trees"], count = random.choice([1, 1, 3]), len(labels) * 2 // 3
        sapling._MOST_BYTES, sapling._CELLS_A_CALL = 1 << 30, 1e9
        tree = setaccio.LazyTreeClassifier(**params, n_jobs=1).fit(plain[:count], labels[:count])
        expected, reasons = tree.predict_proba(plain), tree.explain(plain[-9:])
        sapling._MOST_BYTES, sapling._CELLS_A_CALL = random.choice([0, 1 << 30]), 5000.0
        sapling._HEAVY_CELLS = random.integers(3000)
        tree = setaccio.LazyTreeClassifier(**params)
        for start, stop in pairwise([0, *range(max(1, count - 5), count + 1)]):
            tree.partial_fit(rows[start:stop], labels[start:stop]).predict(queries[-1:])
        np.testing.assert_array_equal(tree.predict_proba(queries), expected)
        assert tree.explain(queries[-9:]) == reasons


def rote() -> None:
    for random in seeds("rote"):
        table, nominal, labels = draw(random, 300)
        rows, model, seen = as_lists(table, nominal), setaccio.RoteClassifier(), {}
        for part in np.array_split(np.arange(len(rows) - 1), min(len(rows) - 1, 9)):
            model.partial_fit([rows[row] for row in part], labels[part])
            for row in part:
                seen.setdefault(tuple(rows[row]), Counter())[labels[row]] += 1
            known = [row for row in rows if tuple(row) in seen]
            assert [why.counts for why in model.explain(known)] == [seen[tuple(x)] for x in known]
        counts = [seen.get(tuple(row), {}) for row in rows]
        expected = [max(sorted(count), key=count.get, default=None) for count in counts]
        assert model.predict(rows).tolist() == expected


def tuning() -> None:
    """A candidate that learns nothing from labels must score as the plain classifier does."""
    for random in seeds("leave-one-out"):
        table, nominal, labels = draw(random, 90)
        rows = as_lists(table, nominal)
        results = setaccio.KNeighborsClassifierCV(scoring="accuracy").fit(rows, labels).cv_results_
        for place in random.integers(len(results["params"]), size=5):
            params = results["params"][place]
            if params["metric"] != "hvdm" and not isinstance(params["feature_weights"], str):
                answers = setaccio.KNeighborsClassifier(**params).fit(rows, labels).predict(None)
                assert abs((answers == labels).mean() - results["mean_test_score"][place]) < 1e-9


if __name__ == "__main__":
    mixed_distances()
    lazy_tree()
    tree_growth()
    rote()
    tuning()
