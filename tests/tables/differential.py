"""Random tables against the references: ``python -m tests.tables.differential``."""

import time
from collections.abc import Iterator

import numpy as np
from scipy import sparse

import setaccio
from setaccio.search.mixed import MIXED, SCALES, MixedIndex
from tests.reference import mixed
from tests.reference import tree as eager
from tests.search.cases import check_searcher

SECONDS = 8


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
        matrix = index.pairwise(queries)
        np.testing.assert_allclose(matrix, mixed.distances(queries, *given), 1e-8, 1e-14)
        check_searcher(index, queries, matrix, random.integers(1, cut + 1))


def lazy_tree() -> None:
    for random in seeds("ID3, and sparse against dense"):
        table, nominal, labels = draw(random, 90)
        rows, cut = as_lists(table, nominal), len(table) - random.integers(1, min(len(table), 8))
        tree = setaccio.LazyTreeClassifier("entropy").fit(rows[:cut], labels[:cut])
        expected = eager.predict(rows[:cut], labels[:cut].tolist(), rows[cut - 1 :])
        assert tree.predict(rows[cut - 1 :]).tolist() == expected

        table, _, labels = draw(random, 3000)
        table = np.nan_to_num(table) * (random.random(table.shape) < random.random())
        tree = setaccio.LazyTreeClassifier(n_trees=random.integers(1, 4), random_state=0)
        dense = tree.fit(table[1::2], labels[1::2]).predict_proba(table)
        tree.fit(sparse.csr_array(table[1::2]), labels[1::2])
        np.testing.assert_array_equal(tree.predict_proba(table), dense)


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
    tuning()
