import pickle
from collections import Counter

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

import setaccio
from setaccio import LazyTreeClassifier, RoteClassifier


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pl.DataFrame])
def test_it_answers_as_a_dict_of_counters(container):
    random = np.random.default_rng(0)
    X, y = random.integers(3, size=(300, 4)), random.integers(3, size=300)
    rote, seen = RoteClassifier(), {}
    for start in range(0, 300, 60):
        rote.partial_fit(container(X[start : start + 60]), y[start : start + 60])
        for row, label in zip(X[start : start + 60], y[start : start + 60], strict=True):
            seen.setdefault(tuple(row), Counter())[label] += 1
        counts = [seen.get(tuple(row), {}) for row in X]
        expected = [max(sorted(count), key=count.get, default=None) for count in counts]
        assert rote.predict(container(X)).tolist() == expected
        assert [why.counts for why in rote.explain(container(X))] == counts
        assert rote.coverage(container(X)) == np.mean([bool(count) for count in counts])


def test_abstaining_is_no_class():
    rote = RoteClassifier().fit([[0.0, None], [1, 2]], [0, 1], ids=["p", "q"])
    queries = [[-0.0, -np.nan], [0, 0]]
    assert rote.predict(queries).tolist() == [0, None]
    assert rote.predict_proba(queries).tolist() == [[1, 0], [0, 0]]
    assert rote.score(queries, [0, 0]) == 0.5
    assert list(map(str, rote.explain(queries))) == [
        "0, as in 1 of 1 identical rows (ids p)",
        "no answer: no stored row is identical",
    ]
    assert rote.forget(["p", "q"]).predict(queries).tolist() == [None, None]
    assert rote.partial_fit([[0, 0]], [7]).predict(queries).tolist() == [None, 7]


def test_the_fallback_answers_the_rest_and_forgets_too(tmp_path):
    X = pl.DataFrame({"x": [0, 1, 8, 9], "who": ["a", "a", "a", "secret"]})
    rote = RoteClassifier(LazyTreeClassifier()).fit(X, list("llhh"), ids=list("pqrs"))
    queries = pl.DataFrame({"x": [1, 7], "who": ["a", "a"]})
    setaccio.save(rote, tmp_path / "rote")
    rote = setaccio.load(tmp_path / "rote")
    assert rote.predict(queries).tolist() == ["l", "h"]
    assert rote.predict_proba(queries).tolist() == [[0, 1], [1, 0]]
    assert "if x > 4.5 then h" in str(rote.explain(queries)[1])
    rote.correct(queries, ["l", "l"], ids=["t", "u"])
    assert b"secret" not in pickle.dumps(rote.forget(["s", "u"]))
    with pytest.raises(ValueError, match="fallback cannot forget"):
        RoteClassifier(LogisticRegression()).fit([[0], [1]], [0, 1]).forget([0])


def test_a_correction_adds_the_fewest_copies():
    rote = RoteClassifier().fit([[1]] * 10, ["a"] * 10).correct([[1], [2]], ["b", "c"])
    assert [why.counts for why in rote.explain([[1], [2]])] == [{"a": 10, "b": 11}, {"c": 1}]


@pytest.mark.parametrize("container", [list, np.array, sparse.csr_array, pl.DataFrame])
def test_long_whole_numbers_are_not_rounded_into_a_match(container):
    rote = RoteClassifier().fit(container([[2**60]]), ["a"])
    with pytest.raises(ValueError, match="pass its column as text"):
        rote.predict(container([[2**60 + 1]]))


def test_scikit_learns_checks():
    abstains = dict.fromkeys(["check_classifiers_one_label", "check_fit_idempotent"], "it abstains")
    check_estimator(RoteClassifier(), expected_failed_checks=abstains, on_skip=None)
    check_estimator(RoteClassifier(LazyTreeClassifier()), on_skip=None)


def test_a_refused_number_under_a_new_key_leaves_the_model_as_it_was():
    rote = RoteClassifier().fit([{"a": 1}], ["x"])
    before = pickle.dumps(rote)
    with pytest.raises(ValueError, match="pass its column as text"):
        rote.learn_one({"a": 2, "hash": 2**60 + 1}, "y")
    assert pickle.dumps(rote) == before


def test_rows_learned_one_by_one_are_all_found():
    rote = RoteClassifier()
    for x in range(200):
        assert rote.predict_one({"x": x}) is None
        rote.learn_one({"x": x}, x)
        assert rote.predict_one({"x": x // 2}) == x // 2


@pytest.mark.parametrize("value", [0, -1.0, "word", True])
def test_a_value_does_not_match_a_column_that_has_held_only_gaps(value):
    X, queries = [[1, None]], [[1, value], [1, None]]
    assert RoteClassifier().fit(X, ["a"]).predict(queries).tolist() == [None, "a"]
    for model in (LazyTreeClassifier(), setaccio.KNeighborsClassifier(metric="heom")):
        assert model.fit(X, ["a"]).holds(queries).tolist() == [False, True]
