"""The rules that decide an answer, and the faults that other tools are known for."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from setaccio import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors, pairwise_distances
from setaccio.neighbors.finder import Finder
from setaccio.neighbors.metrics import precomputed_index
from setaccio.neighbors.votes import average, cast, elect
from setaccio.search import Neighbors
from tests.neighbors import differential


def fitted(examples, k, sample_weight=None, **settings):
    """A model of examples that are written "value:label value:label"."""
    values, labels = zip(*(example.split(":") for example in examples.split()), strict=True)
    rows = np.array(values, float)[:, None]
    return KNeighborsClassifier(k, **settings).fit(rows, list(labels), sample_weight)


@pytest.mark.parametrize("seed", range(60))
def test_random_models_answer_as_the_reference_does(seed):
    differential.check(seed)


@pytest.mark.parametrize("seed", range(6))
def test_random_streams_equal_the_reference(seed):
    differential.check_stream(seed, differential.METRICS[:1])


@pytest.mark.parametrize(
    ("examples", "query", "k", "settings", "winner", "proba"),
    [
        ("3:a 7:b", 5, 1, {}, "a", [1 / 2, 1 / 2]),
        ("7:b 3:a", 5, 1, {}, "a", [1 / 2, 1 / 2]),
        ("1:z 9:a", 2, 2, {}, "z", [1 / 2, 1 / 2]),
        ("4:a 4:b 4:b 5:a", 4, 4, {"weights": "inverse_square"}, "b", [1 / 3, 2 / 3]),
        ("0:a 1:b 2:b", 0, 5, {}, "b", [1 / 3, 2 / 3]),
        ("0:a 1:b 2:b", 1, 3, {"sample_weight": [5, 1, 1]}, "a", [5 / 7, 2 / 7]),
        ("0:a 1:b 2:b", 1, 3, {"class_weight": {"a": 5}}, "a", [5 / 7, 2 / 7]),
        ("0:a 1:b 2:b 9:b", 0, 3, {"class_weight": "balanced"}, "a", [3 / 5, 2 / 5]),
        ("0:a 1:b 2:c", 0, 1, {"sample_weight": [0, 1, 1]}, "b", [0, 1, 0]),
        ("0:a 1:b 2:c", 0, 1, {"class_weight": {"a": 0}}, "b", [0, 1, 0]),
        ("0:a 2:b 2:b 2:b -2:c", 0, 2, {}, "a", [1 / 2, 3 / 8, 1 / 8]),
        ("-1:b 1.0000000001:a", 0, 1, {}, "a", [1 / 2, 1 / 2]),
        ("-1:b 1.00000001:a", 0, 1, {}, "b", [0, 1]),
        ("1:b 2:a", 0, 2, {"sample_weight": [1, 1 + 1e-10]}, "b", [1 / 2, 1 / 2]),
        ("1e-200:a 2e-200:b", 0, 2, {"weights": "inverse_square"}, "a", [4 / 5, 1 / 5]),
        ("1e200:a 2e200:b", 0, 2, {"weights": "inverse_square"}, "a", [4 / 5, 1 / 5]),
        ("1:a 3:b -3:b", 0, 2, {"weights": lambda d: d}, "b", [1 / 4, 3 / 4]),
    ],
)
def test_votes(examples, query, k, settings, winner, proba):
    model = fitted(examples, k, **settings)
    assert model.predict([[query]])[0] == winner
    assert_allclose(model.predict_proba([[query]])[0], proba, atol=1e-9)
    assert model.classes_[model.predict_proba([[query]]).argmax()] == winner


def test_the_lectures_similarities():
    a, b = [[1, 1, 1, 0, 0, 1]], [[1, 0, 0, 1, 1, 1]]
    assert_allclose(1 - pairwise_distances(a, b, metric="cosine"), 1 / 2)
    assert_allclose(1 - pairwise_distances(a, b, metric="jaccard"), 2 / 6)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_distances_among_rows_are_those_between_two_copies(form):
    rows = form(np.random.default_rng(0).normal(size=(501, 3)))
    assert_array_equal(pairwise_distances(rows), pairwise_distances(rows, rows))


@pytest.mark.parametrize(
    "settings", [{"Y": np.ones((2, 2))}, {"Y": np.full((2, 3), np.nan)}, {"p": 0}, {"metric": "no"}]
)
def test_bad_input_gets_no_distances(settings):
    with pytest.raises(ValueError, match=r"columns|NaN|above 0|metric"):
        pairwise_distances(np.ones((2, 3)), **settings)


def test_float32_rows_far_from_the_origin_keep_their_distances():
    rows, queries = np.zeros((2, 8), np.float32), np.zeros((16_000, 8), np.float32)
    rows[:, 0], queries[:, 0] = (20_000, 20_003), 20_002
    distances, found = NearestNeighbors(n_neighbors=1).fit(rows).kneighbors(queries)
    assert (found == 1).all()
    assert (distances == 1).all()


def test_a_large_p_does_not_overflow():
    model = fitted("90:far 50:near", 1, p=200)
    assert model.predict([[0]])[0] == "near"
    assert model.kneighbors([[0]])[0] == 50


def test_jaccard_takes_sparse_sets():
    model = NearestNeighbors(n_neighbors=2, metric="jaccard")
    model.fit(sparse.csr_array([[1.0, 1, 0, 0], [0, 0, 1, 1]]))
    assert_allclose(model.kneighbors(sparse.csr_array([[1.0, 1, 1, 0]]))[0], [[1 / 3, 3 / 4]])


@pytest.mark.parametrize("metric", ["cosine", "jaccard"])
def test_zero_rows_are_alike_and_unlike_all_others(metric):
    assert pairwise_distances([[0.0, 0], [0, 0], [1, 2]], metric=metric)[0].tolist() == [0, 0, 1]


def test_parallel_rows_are_exact_matches_under_cosine():
    rows = np.array([[0.1, 0.3, 0.7]]) * [[1], [3], [7]]
    model = KNeighborsClassifier(1, metric="cosine", weights="distance").fit(rows, list("abb"))
    assert_allclose(model.predict_proba(rows), [[1 / 3, 2 / 3]] * 3)


def test_kneighbors_sorts_by_distance_and_then_row_and_refuses_too_many():
    model = fitted("1:a -1:a 0:a 1:a 0:a", 5)
    assert model.kneighbors([[0]])[1].tolist() == [[2, 4, 0, 1, 3]]
    assert model.kneighbors(n_neighbors=1)[1].tolist() == [[3], [2], [4], [0], [2]]
    with pytest.raises(ValueError, match="n_neighbors = 6, n_samples_fit = 5"):
        model.kneighbors([[0]], 6)
    with pytest.raises(ValueError, match="n_neighbors < n_samples_fit"):
        model.kneighbors()


def test_an_absent_row_keeps_its_number_and_is_never_found():
    model = fitted("0:a 1:b 3:c", 2, sample_weight=[0, 1, 1])
    assert model.kneighbors([[0]])[1].tolist() == [[1, 2]]


@pytest.mark.parametrize("scale", [None, "standard"])
def test_threads_batches_storage_and_order_change_no_prediction(scale):
    rng = np.random.default_rng(0)
    rows, queries = rng.integers(0, 2, (1000, 20)) / 1, rng.integers(0, 2, (100, 20)) / 1
    labels, order, columns = rng.integers(0, 3, 1000), rng.permutation(1000), rng.permutation(20)
    model = KNeighborsClassifier(scale=scale, n_jobs=1)
    expected = model.fit(rows, labels).predict_proba(queries)
    answers = [np.vstack([model.predict_proba(query[None]) for query in queries])]
    answers.append(model.set_params(n_jobs=2).predict_proba(queries))
    answers.append(model.fit(sparse.csr_array(rows), labels).predict_proba(queries))
    model.fit(rows[order][:, columns], labels[order])
    answers.append(model.predict_proba(queries[:, columns]))
    model.fit(rows[:1], labels[:1])
    for part in np.array_split(np.arange(1, 1000), 7):
        model.partial_fit(rows[part], labels[part]).predict(queries)
    for answer in [*answers, model.predict_proba(queries)]:
        assert_array_equal(answer, expected)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_model_owns_its_data_and_predicting_leaves_no_trace(form):
    rng = np.random.default_rng(0)
    rows, queries = form(rng.random((50, 3))), rng.random((20, 3))
    given = [rng.integers(0, 3, 50), rng.random(50), np.arange(50)]
    factors = np.ones(3)
    model = KNeighborsClassifier(scale="standard", feature_weights=factors).fit(rows, *given)
    saved = pickle.dumps(model)
    expected = model.explain(queries)
    assert pickle.dumps(model) == saved
    for array in (rows.data if sparse.issparse(rows) else rows, factors, *given):
        array[...] = 0
    model.ids_[:], model.labels_[:] = 0, 0
    assert model.explain(queries) == expected


def test_byte_queries_are_not_widened_all_at_once():
    rng = np.random.default_rng(0)
    queries = rng.integers(0, 256, (100_000, 256), np.uint8)
    model = KNeighborsClassifier(1).fit(queries[:10], np.arange(10))
    model.predict(queries[:50_000])
    tracemalloc.start()
    model.predict(queries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * queries.nbytes


def test_equal_targets_average_to_exactly_that_value():
    rows = np.random.default_rng(0).random((30, 2))
    model = KNeighborsRegressor(7, weights="distance").fit(rows, np.full(30, 0.1))
    assert (model.predict(rows + 0.01) == 0.1).all()


class Grouping:
    """An index that lists each group of identical rows once, as the real one does for big jobs."""

    def __init__(self, index, rows):
        self.index = index
        _, firsts, groups = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        self.copies = firsts[groups]

    def tied(self, queries, k, consume, n_jobs):
        def grouped(positions, found, _):
            kept = self.copies[found.rows] == found.rows
            starts = np.concatenate([[0], kept.cumsum()])[found.starts]
            firsts = Neighbors(starts, found.rows[kept], found.distances[kept])
            consume(positions, firsts, self.copies)

        self.index.tied(queries, k, grouped, n_jobs)


@pytest.mark.parametrize(("count", "leave_out"), [(3, False), (80, False), (80, True)])
def test_copies_vote_as_one_bloc_just_as_they_do_singly(count, leave_out):
    rng = np.random.default_rng(1)
    rows, weights = rng.integers(0, 5, (80, 2)) / 1, rng.integers(1, 4, 80) / 1
    plain, queries = precomputed_index(80, None), pairwise_distances(rows[:count], rows)
    grouping = Grouping(plain, rows)
    for targets in (rng.integers(0, 3, (80, 2), np.uint8), rng.normal(size=(80, 2))):
        results, sizes = [], []
        for searcher, singly in ((plain, False), (grouping, True), (grouping, False)):
            voters = Finder(searcher, targets, weights).voters(queries, 5, 1, leave_out, singly)
            votes = cast(voters, 5)
            averaged = targets.dtype == float
            results.append(average(voters, votes) if averaged else elect(voters, votes, 3, 1)[0])
            sizes.append(len(votes))
        assert_allclose(results[1:], [results[0]] * 2, atol=1e-12)
        assert sizes[0] == sizes[1] > sizes[2]
