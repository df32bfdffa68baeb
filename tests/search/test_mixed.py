import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from setaccio.search.mixed import MixedIndex
from setaccio.search.mixed import index as mixed
from tests.reference import mixed as reference
from tests.search.cases import check_searcher

NOMINAL = np.array([0, 1, 0, 1, 0, 0, 1, 0], bool)


def draw(seed, count, gaps):
    """Fractions, categories, whole numbers, an offset, a constant, an id and an empty column."""
    random = np.random.default_rng(seed)
    table = random.integers(4, size=(count + 35, 8)).astype(float)
    table[:, 0], table[:, 4] = random.standard_cauchy(len(table)), table[:, 4] / 8 + 1e12
    table[:, 5], table[:, 6], table[:count, 7] = 3, np.arange(len(table)), nan
    table[random.random(table.shape) < gaps] = nan
    table[count : count + 3, 1], table[-1], table[-2] = -1, nan, table[0]
    return table[:count], table[count:], random.integers(3, size=count)


@pytest.mark.parametrize(
    ("name", "p", "scale"),
    [
        ("gower", None, None),
        ("heom", None, None),
        ("hvdm", None, None),
        ("gower", None, "standard"),
        ("heom", 1, "rank"),
        ("hvdm", 1, "robust"),
    ],
)
@pytest.mark.parametrize(("count", "gaps"), [(1, 0), (33, 0), (41, 0.1), (20, 0.7)])
def test_distances_and_searches_follow_the_definitions(name, p, scale, count, gaps):
    rows, queries, labels = draw(count, count, gaps)
    weights = None if p is None and gaps < 0.5 else np.arange(8.0)[::-1] % 7
    given = rows, NOMINAL, name, labels, p, scale, weights
    index = MixedIndex(*given)
    matrix = index.pairwise(queries)
    assert_allclose(matrix, reference.distances(queries, *given), rtol=1e-9, atol=1e-15)
    check_searcher(index, queries, matrix, min(count, 4))


@pytest.mark.parametrize("name", mixed.MIXED)
@pytest.mark.parametrize("columns", [[1, 3], [2, 4], [1, 2, 3]])
def test_threads_copies_and_steps_change_nothing(name, columns, monkeypatch):
    rows, queries, labels = draw(0, 900, 0.05)
    rows, queries = rows.take(columns, axis=1), queries.take(columns, axis=1)
    index = MixedIndex(rows, NOMINAL[columns], name, labels)
    matrix = index.pairwise(queries)
    for constant, value in {"_MANY_PAIRS": 0, "THREADED": 0, "STEP": 500}.items():
        monkeypatch.setattr(mixed, constant, value)
    check_searcher(index, queries, matrix, 50)
    assert_array_equal(index.pairwise(queries), matrix)


@pytest.mark.parametrize("name", mixed.MIXED)
def test_many_plain_numbers_get_the_same_neighbours_from_other_engines(name, monkeypatch):
    rows, queries = np.split(np.random.default_rng(0).random((60, 3)), [50])
    given = rows, np.zeros(3, bool), name, None, None, None, np.array([1, 2, 0.5])
    expected = MixedIndex(*given)
    monkeypatch.setattr(mixed, "_MANY_NUMBERS", 0)
    for asked in (queries, queries * [1, nan, 1]):
        assert_allclose(MixedIndex(*given).nearest(asked, 4), expected.nearest(asked, 4))


def test_gowers_distance_by_hand():
    index = MixedIndex(np.array([[0, 0], [1, 10], [nan, 5]]), np.array([True, False]), "gower")
    assert_allclose(index.pairwise(np.array([[1, 2], [1, nan]])), [[0.6, 0.4, 0.3], [1, 0, 1]])


@pytest.mark.parametrize("size", [1.7e308, 1e-310])
@pytest.mark.parametrize("scale", mixed.SCALES)
def test_the_unit_of_a_column_does_not_matter(size, scale):
    rows = np.array([[-1.0], [0], [0.5], [1]])
    plain, scaled = (
        MixedIndex(rows * unit, NOMINAL[:1], "heom", scale=scale) for unit in (1, size)
    )
    assert_allclose(scaled.pairwise(rows * size), plain.pairwise(rows))
    assert np.isfinite(scaled.pairwise(np.array([[1.7e308]]))).all()


@pytest.mark.parametrize("scale", mixed.SCALES)
@pytest.mark.parametrize("name", mixed.MIXED)
@pytest.mark.parametrize("width", [6, 8])
def test_growing_equals_building_at_once(name, scale, width):
    rows, queries, labels = draw(0, 80, 0.1)
    rows, queries, nominal = rows[:, :width].copy(), queries[:, :width], NOMINAL[:width]
    labels[60], rows[70, -1] = 3, 5
    index = MixedIndex(rows[:1], nominal, name, labels[:1], scale=scale)
    for count in [*range(2, 76), 80]:
        index = index.grown(rows[:count], nominal, labels[:count])
        built = MixedIndex(rows[:count], nominal, name, labels[:count], scale=scale)
        assert_array_equal(index.pairwise(queries), built.pairwise(queries))
