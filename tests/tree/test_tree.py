import copy
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, load_wine
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import setaccio
from setaccio import LazyTreeClassifier
from setaccio.tree import forest, ranks, sapling
from tests.reference import gain_ratio
from tests.reference import tree as reference

KINDS = [{}, {"criterion": "entropy"}, {"n_trees": 5, "random_state": 0}]


def random_table(seed, n_rows, kinds, gaps=0.0):
    """Words ("w"), small whole numbers ("i") and fractions ("f"), with labels that lean on them."""
    random = np.random.default_rng(seed)
    codes = random.integers(0, random.integers(2, 6, len(kinds)), (n_rows, len(kinds)))
    labels = (codes[:, 0] + codes[:, -1] * (random.random(n_rows) < 0.7)) % 3
    spell = {"w": "v{}".format, "i": float, "f": lambda code: code + random.integers(64) / 16}
    rows = [
        [
            None if random.random() < gaps else spell[k](code)
            for k, code in zip(kinds, row, strict=True)
        ]
        for row in codes
    ]
    return rows, labels.tolist()


@pytest.mark.parametrize("kinds", ["wwwww", "iiff", "wfiw"])
@pytest.mark.parametrize("gaps", [0, 0.15])
@pytest.mark.parametrize("seed", range(4))
def test_entropy_predicts_what_eager_id3_does(seed, gaps, kinds):
    rows, labels = random_table(seed, 40 + 25 * seed + 60, kinds, gaps)
    tree = LazyTreeClassifier("entropy").fit(rows[60:], labels[60:])
    expected = reference.predict(rows[60:], labels[60:], rows[:80])
    assert tree.predict(rows[:80]).tolist() == expected
    assert [max(sorted(e.counts), key=e.counts.get) for e in tree.explain(rows[:80])] == expected


@pytest.mark.parametrize("kinds", ["wwww", "wfi", "wi" * 12])
@pytest.mark.parametrize("gaps", [0, 0.15])
def test_gain_ratio_gives_the_probabilities_of_its_definition(gaps, kinds):
    rows, labels = random_table(7, 100 if len(kinds) < 9 else 40, kinds, gaps)
    expected = [gain_ratio.probabilities(rows[15:], labels[15:], row) for row in rows[:20]]
    tree = LazyTreeClassifier().fit(rows[15:], labels[15:])
    assert_allclose(tree.predict_proba(rows[:20]), expected, atol=1e-7)


@pytest.mark.parametrize("name", ["weather.nominal", "contact-lenses"])
def test_the_textbook_tables(shared_data, name):
    data = setaccio.read(shared_data / "tables" / f"{name}.arff")
    rows, labels = data.X.rows(), data.y.tolist()
    for out in range(len(rows)):
        rest, known = rows[:out] + rows[out + 1 :], labels[:out] + labels[out + 1 :]
        tree = LazyTreeClassifier("entropy").fit(rest, known)
        assert tree.predict(rows).tolist() == reference.predict(rest, known, rows)


def test_quinlans_gains():
    columns = {"outlook": "ssorrrossrsoor", "heat": "hhhmcccmcmmmhm"}
    columns |= {"humidity": "hhhhnnnhnnnhnh", "wind": "ftfffttfffttft"}
    X = pd.DataFrame({name: list(values) for name, values in columns.items()})
    why = LazyTreeClassifier("entropy").fit(X, list("nnyyynynyyyyyn")).explain(X[:1])[0]
    gains = {candidate.column: round(candidate.gain, 3) for candidate in why.steps[0].candidates}
    assert gains == {"outlook": 0.247, "humidity": 0.152, "wind": 0.048, "heat": 0.029}
    assert str(why) == "if outlook = s and humidity = h then n (n: 3)"
    assert "humidity: gain 0.971" in why.gains()
    assert json.loads(json.dumps(why.to_dict()))["ids"] == [0, 1, 7]


@pytest.mark.parametrize("params", KINDS)
def test_rules_hold_and_never_test_a_gap(params):
    rows, labels = random_table(1, 300, "wfiw", gaps=0.2)
    tree = LazyTreeClassifier(**params).fit(rows[50:], labels[50:])
    holds = {"=": str.__eq__, "≠": str.__ne__, "≤": float.__le__, ">": float.__gt__}
    holds["is"] = lambda value, _: value is not None
    for row, why, answer in zip(rows, tree.explain(rows), tree.predict(rows), strict=True):
        assert why.prediction == answer
        for passer in [row, *(rows[50 + i] for i in why.ids)]:
            assert all(holds[s.relation](passer[int(s.column[1:])], s.value) for s in why.steps)


@pytest.mark.parametrize("params", KINDS)
def test_batches_threads_and_growth_change_nothing(params, monkeypatch):
    rows, labels = random_table(2, 400, "wfiwff", gaps=0.1)
    expected = LazyTreeClassifier(**params).fit(rows[40:], labels[40:]).predict_proba(rows[:40])
    monkeypatch.setattr(forest, "_THREADED_CELLS", 0)
    limits = {"_THREADED_CELLS": 0, "_CELLS_A_CALL": 300.0, "_HEAVY_CELLS": 900, "_MOST_BYTES": 0}
    for name, value in (limits | {"_MOST_BYTES_A_ROW": 40}).items():
        monkeypatch.setattr(sapling, name, value)
    tree = LazyTreeClassifier(**params)
    for start in range(40, 400, 90):
        tree.partial_fit(rows[start : start + 90], labels[start : start + 90]).predict(rows[:1])
    assert_array_equal(tree.predict_proba(rows[:40]), expected)
    assert_array_equal([tree.predict_proba([row])[0] for row in rows[:40]], expected)
    assert_array_equal(pickle.loads(pickle.dumps(tree)).predict_proba(rows[:40]), expected)


@pytest.mark.parametrize("params", KINDS)
def test_each_new_row_counts_as_if_it_had_been_fitted(params):
    rows, labels = random_table(8, 70, "wfif", gaps=0.1)
    for row in rows[:30]:
        row[3] = 1.5
    rows[50][0], labels[60] = "a first word", -1
    tree = LazyTreeClassifier(**params)
    for count in range(1, 71):
        tree.partial_fit(rows[count - 1 : count], labels[count - 1 : count])
        fresh = LazyTreeClassifier(**params).fit(rows[:count], labels[:count])
        assert_array_equal(tree.predict_proba(rows), fresh.predict_proba(rows))


@pytest.mark.parametrize("params", KINDS)
def test_earlier_calls_and_other_threads_change_no_answer(params):
    rows, labels = random_table(9, 300, "wfif")
    rows[20:40] = [[None, *row[1:]] for row in rows[20:40]]
    tree = LazyTreeClassifier(**params).fit(rows[40:], labels[40:])
    expected = pickle.loads(pickle.dumps(tree)).explain(rows[:40])
    tree.explain(rows[:1], feature_names="abcd")[0].ids.clear()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda row: tree.explain([row])[0], rows[:40])) == expected


def test_values_that_differ_only_in_their_last_bits_are_put_in_order():
    X = 1 + np.random.default_rng(0).permutation(500)[:, None] * 2.0**-52
    y = X[:, 0] > 1 + 123 * 2.0**-52
    assert len(LazyTreeClassifier().fit(X, y).explain(X[:1])[0].steps) == 1


def test_a_rule_leaves_out_the_tests_that_later_ones_imply():
    X = np.arange(8)[:, None]
    why = LazyTreeClassifier("entropy").fit(X, list("aaaabbcd")).explain([[6]])[0]
    assert [str(step) for step in why.steps] == ["x0 > 3.5", "x0 > 5.5", "x0 ≤ 6.5"]
    assert str(why) == "if x0 > 5.5 and x0 ≤ 6.5 then c (c: 1)"


def test_shallow_copies_learn_apart():
    tree = LazyTreeClassifier().fit([{"x": x} for x in range(20)], [0] * 20)
    twin = copy.copy(tree.partial_fit([{"x": 20}], [1]))
    tree.learn_one({"x": 30}, 0)
    twin.learn_one({"x": 40}, 1)
    twin.learn_one({"new": "word"}, 1)
    assert tree.holds([{"x": 30}, {"x": 40}]).tolist() == [True, False]


def test_the_order_of_rows_changes_nothing():
    rows, labels = random_table(3, 120, "wwww")
    forward = LazyTreeClassifier().fit(rows[60:], labels[60:])
    backward = LazyTreeClassifier().fit(rows[:59:-1], labels[:59:-1])
    assert_array_equal(forward.predict_proba(rows), backward.predict_proba(rows))


@pytest.mark.parametrize("thin", [0, 1])
@pytest.mark.parametrize("params", KINDS)
def test_sparse_rows_answer_as_dense_ones(params, thin, monkeypatch):
    monkeypatch.setattr(ranks, "_THIN", thin)
    X, y = load_digits(return_X_y=True)
    X = np.where(X > 0, X - 4.5 + np.random.default_rng(0).random(X.shape) * (np.arange(64) % 2), 0)
    expected = LazyTreeClassifier(**params).fit(X[200:], y[200:]).predict_proba(X[:200])
    tree = LazyTreeClassifier(**params).fit(sparse.csr_array(X[200:]), y[200:])
    assert_array_equal(tree.predict_proba(sparse.csr_array(X[:200])), expected)
    assert_array_equal(tree.predict_proba(X[:200]), expected)


def test_a_vocabulary_can_grow():
    tree = LazyTreeClassifier().fit(sparse.eye_array(2), ["ham", "spam"]).widen(3)
    tree.partial_fit(sparse.csr_array([[0, 0, 1]]), ["eggs"])
    why = tree.explain(np.eye(3), feature_names=["hello", "free", "fried"])
    assert [each.prediction for each in why] == ["ham", "spam", "eggs"]
    assert str(why[0]) == "if hello > 0.5 then ham (ham: 1)"


def test_an_id_column_does_not_fool_it():
    X, y = load_wine(return_X_y=True, as_frame=True)
    named = X.assign(name=[f"bottle {row}" for row in range(len(X))])[["name", *X]]
    assert cross_val_score(LazyTreeClassifier(), named, y).mean() > 0.85
    assert cross_val_score(LazyTreeClassifier("entropy"), named, y).mean() < 0.5


@pytest.mark.parametrize(
    "values",
    [(-1.7e308, 1.7e308), (1.0, np.nextafter(1, 2)), (0, 5e-324), (2.0**60, 2.0**60 + 256)],
)
def test_extreme_neighbours_are_told_apart(values):
    X = np.array(values * 200)[:, None]
    assert LazyTreeClassifier().fit(X, [0, 1] * 200).predict(X[:2]).tolist() == [0, 1]


def test_one_row_teaches_a_new_class_and_column():
    tree = LazyTreeClassifier()
    assert tree.predict_one({"x": 1}) is None
    for x in range(40):
        tree.learn_one({"x": x}, "bc"[x > 20])
    tree.learn_one({"x": 10.5, "new": "word"}, "a")
    assert [tree.predict_one({"x": x}) for x in (3, 10.5, 30)] == ["b", "a", "c"]
    assert tree.n_samples_seen_ == 41


@pytest.mark.parametrize("params", KINDS)
def test_the_keys_of_dicts_tell_classes_apart(params):
    examples = [{"a": 1, "b": 1}, {"c": 1, "d": 1}, {"e": 1, "f": "yes"}]
    tree = LazyTreeClassifier(**params).fit(examples * 30, list("xyz") * 30)
    assert tree.predict([*examples, {"d": 2, "g": 1}]).tolist() == list("xyzy")
    assert str(tree.explain([{"d": 2}])[0]).startswith("if d is present then y")


def test_forgetting_equals_never_having_seen():
    rows, labels = random_table(4, 80, "wfw")
    rows[0][0], labels[0] = "secret", -1
    tree = LazyTreeClassifier().fit(rows, labels, ids=[f"r{row}" for row in range(80)])
    tree.forget([f"r{row}" for row in range(30)]).check_state()
    fresh = LazyTreeClassifier().fit(rows[30:], labels[30:])
    assert_array_equal(tree.predict_proba(rows), fresh.predict_proba(rows))
    assert b"secret" not in pickle.dumps(tree)
    with pytest.raises(ValueError, match="No stored row has the id 'r0'"):
        tree.forget("r0")


@pytest.mark.parametrize("params", KINDS)
def test_corrections_hold(params):
    rows, labels = random_table(5, 200, "ffw")
    tree = LazyTreeClassifier(**params).fit(rows, labels)
    wanted = (tree.predict(rows[:8]) + 1) % 3
    tree.correct(rows[:8], wanted, above=0.7)
    assert (tree.predict_proba(rows[:8])[np.arange(8), wanted] > 0.7).all()
    size = len(tree.store_)
    assert len(tree.correct(rows[:8], wanted).store_) == size


def test_a_saved_tree_loads_and_a_forged_one_is_refused(tmp_path):
    rows, labels = random_table(6, 50, "wf", gaps=0.1)
    tree = LazyTreeClassifier(n_trees=3).fit(rows, labels)
    setaccio.save(tree, tmp_path / "tree")
    assert_array_equal(
        setaccio.load(tmp_path / "tree").predict_proba(rows), tree.predict_proba(rows)
    )
    tree.store_.targets[0] = 3
    setaccio.save(tree, tmp_path / "tree")
    with pytest.raises(ValueError, match="known classes"):
        setaccio.load(tmp_path / "tree")


def test_failures_leave_the_model_as_it_was():
    tree = LazyTreeClassifier().fit([{"a": "x"}, {"a": "y"}], [0, 1])
    before = pickle.dumps(tree)
    for attempt in (
        lambda: tree.partial_fit([{"a": "z", "b": 1}], [0, 1]),
        lambda: tree.partial_fit([{"a": "z", "b": 1}], ["label"]),
        lambda: tree.fit([[np.inf]], [0]),
        lambda: LazyTreeClassifier(n_jobs="all").fit([[0]], [0]),
        lambda: tree.correct([{"a": "z"}, {"a": "z"}], [0, 1]),
    ):
        with pytest.raises(ValueError, match=r"\w"):
            attempt()
        assert pickle.dumps(tree) == before


@pytest.mark.parametrize("params", KINDS[::2])
def test_scikit_learns_checks(params):
    check_estimator(LazyTreeClassifier(**params), on_skip=None)
