"""A training set that grows, slides and forgets, and the methods on dicts."""

import copy
import gc
import json
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

import setaccio
from setaccio import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from setaccio.neighbors import scaling


def test_added_rows_and_new_classes_count_at_once():
    model = KNeighborsClassifier(1).fit([[0.0]], ["m"])
    assert model.partial_fit([[9.0]], ["z"]).predict([[8.0]])[0] == "z"
    model.partial_fit([[5.0]], ["a"], classes=["q"])
    assert model.classes_.tolist() == ["a", "m", "q", "z"]
    assert model.predict([[0.0], [5], [9]]).tolist() == ["m", "a", "z"]
    assert model.n_samples_seen_ == 3


def test_classes_outgrow_a_byte_and_rows_their_dtype():
    model = KNeighborsClassifier(1).fit(np.arange(200, dtype=np.uint8)[:, None], np.arange(200))
    model.partial_fit(-np.arange(1, 201)[:, None] - 0.25, -np.arange(1, 201))
    assert model.predict([[-200.25], [199], [-0.7]]).tolist() == [-200, 199, -1]


def test_forgotten_rows_leave_the_answers_and_the_file(tmp_path):
    model = KNeighborsClassifier(1)
    model.fit([[0.0], [1234.5], [9]], ["a", "private", "b"], ids=["ann", "secret", "cy"])
    with pytest.raises(ValueError, match="'nobody'"):
        model.forget(["ann", "nobody"])
    assert model.predict([[1000.0]])[0] == "private"
    assert model.forget("secret").predict([[1000.0]])[0] == "b"
    assert model.ids_.tolist() == ["ann", "cy"]
    setaccio.save(model, tmp_path / "model")
    for saved in (pickle.dumps(model), (tmp_path / "model").read_bytes()):
        for trace in (b"secret", "private".encode("utf-32-le"), np.float64(1234.5).tobytes()):
            assert trace not in saved
    model = setaccio.load(tmp_path / "model").forget(["ann", "cy"])
    assert model.predict_one({"x0": 1.0}) is None
    with pytest.raises(ValueError, match="no row"):
        model.predict([[0.0]])
    assert model.partial_fit([[3.0]], ["c"]).predict([[0.0]])[0] == "c"


def test_explain_lists_every_tied_voter():
    model = KNeighborsClassifier(2).fit([[0.0], [2], [-2], [5]], list("abcd"), ids=[7, 8, 9, 10])
    (why,) = model.explain([[0.0]])
    assert [n[:4] for n in why.neighbors] == [
        (7, "a", 0, 0.5),
        (8, "b", 2, 0.25),
        (9, "c", 2, 0.25),
    ]
    assert json.loads(json.dumps(why.to_dict()))["votes"] == {"a": 0.5, "b": 0.25, "c": 0.25}


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_model_knows_its_own_rows(form):
    model = NearestNeighbors(metric="nan_euclidean").fit(form(np.float32([[0, 1], [np.nan, 2]])))
    assert model.holds([[-0.0, 1], [-np.nan, 2], [0, 2]]).tolist() == [True, True, False]
    model = NearestNeighbors().fit([{"u": 1}])
    assert model.holds([{"u": 1, "v": 0}, {"u": 1, "v": 1}]).tolist() == [True, False]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_rows_that_outgrow_their_buffer_let_it_go(form):
    model = NearestNeighbors().fit(form(np.ones((100, 2))))
    model.kneighbors()
    index = weakref.ref(model._finder().index)
    model.partial_fit([[2.0, 2]])
    gc.collect()
    assert index() is None
    index = model._finder().index
    assert model.partial_fit([[3.0, 3]])._finder().index is index


def test_a_shallow_copy_grows_and_widens_on_its_own():
    model = NearestNeighbors(n_neighbors=1).fit(sparse.csr_array(np.eye(40, 2)))
    model.partial_fit([[5.0, 5]])
    twin = copy.copy(model).widen(3).partial_fit([[7.0, 7, 7]])
    model.partial_fit([[8.0, 8]])
    assert twin.kneighbors([[7.0, 7, 7]])[0] == 0
    assert model.kneighbors([[8.0, 8]])[0] == 0


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"window": 20, "weights": "distance", "scale": "standard"},
        {"metric": "cosine", "class_weight": "balanced", "scale": "minmax"},
        {"metric": "heom", "weights": "distance", "window": 5, "feature_weights": [1, 2, 3]},
    ],
)
def test_dicts_one_at_a_time_answer_as_arrays_do(settings):
    rng = np.random.default_rng(0)
    rows, labels = rng.integers(0, 4, (120, 3)) / 1, rng.choice(list("abc"), 120).tolist()
    labels[70] = "A"
    model = KNeighborsClassifier(4, **settings)
    assert model.predict_one({"u": 1}) is None
    assert model.predict_proba_one({"u": 1}) == {}
    for seen, (row, label) in enumerate(zip(rows, labels, strict=True)):
        x = {name: row["uvw".index(name)] for name in rng.permutation(list("uvw")).tolist()}
        x = x if seen else dict(sorted(x.items()))
        if seen % 9 == 8:
            row[row == 0] = np.nan if settings.get("metric") == "heom" else 0
            x = {name: value for name, value in x.items() if value}
        if seen:
            fresh = clone(model).fit(rows[:seen], labels[:seen])
            proba = model.predict_proba_one(x)
            assert_allclose(list(proba.values()), fresh.predict_proba([row])[0], atol=1e-12)
            assert model.predict_one(x) == fresh.predict([row])[0] == max(proba, key=proba.get)
        model.learn_one(x, label)
    assert model.n_samples_seen_ == 120


def test_dicts_may_bring_new_features_and_become_sparse():
    model = KNeighborsClassifier(1, metric="jaccard")
    for topic in range(100):
        model.learn_one({f"word {topic}": 1, f"word {topic + 1}": 1}, topic, id=f"text {topic}")
    assert sparse.issparse(model._store.rows)
    (why,) = model.explain([{"word 3": 1, "word 4": 1, "unheard of": 1}])
    assert why.neighbors[0][:3] == ("text 3", 3, pytest.approx(1 / 3))
    assert model.n_features_in_ == 101


@pytest.mark.parametrize("kind", [KNeighborsClassifier, KNeighborsRegressor])
@pytest.mark.parametrize(("words", "window"), [(False, 30), (True, 30), (True, None)])
def test_a_stream_answers_as_a_fresh_fit_does(kind, words, window):
    rng = np.random.default_rng(0)
    X = [{0: u, "v": v} for u, v in rng.integers(0, 9, (80, 2)).tolist()]
    if words:
        X = [{"word": f"w{x[0]}", "v": x["v"] or None} for x in X]
    y = rng.integers(0, 3, 80).tolist()
    model = kind(3, weights="distance", window=window, scale="minmax").fit(X[:5], y[:5], [2] * 5)
    for seen in range(5, 80):
        fresh = clone(model).fit(X[:seen], y[:seen], [2] * 5 + [1] * (seen - 5))
        assert model.predict_one(X[seen]) == pytest.approx(fresh.predict([X[seen]])[0])
        model.learn_one(X[seen], y[seen])
    assert model.ids_.tolist() == list(range(80 - (window or 80), 80))


def test_ids_one_at_a_time_are_those_of_batches():
    names = [None, None, 7, None, 3, -1, 2**70, None, "a", "b", 20, None, 2.5, 1.0, None]
    one, batches = KNeighborsClassifier(), KNeighborsClassifier()
    for name in names:
        one.learn_one({"u": 1.0}, "c", id=name)
        batches.partial_fit([{"u": 1.0}], ["c"], ids=None if name is None else [name])
    assert one.ids_.tolist() == batches.ids_.tolist()
    assert one.ids_[[1, 3, 7, 11, 14]].tolist() == [1, 8, 9, 21, 22]


def test_a_dict_tied_with_very_many_rows_counts_them_all():
    model = KNeighborsClassifier(1).fit([{"u": 0}] * 1000, [0] * 400 + [1] * 600)
    assert model.predict_proba_one({"u": 1}) == {0: 0.4, 1: 0.6}


@pytest.mark.parametrize("scale", ["standard", "minmax"])
def test_scaling_that_follows_the_rows_equals_that_of_one_fit(scale):
    rng = np.random.default_rng(0)
    rows, labels = rng.lognormal(sigma=3, size=(5000, 2)), rng.integers(0, 3, 5000)
    model = KNeighborsClassifier(scale=scale, class_weight="balanced")
    for stop in np.sort([*rng.integers(9, 5000, 30), 2048, 5000]):
        seen = slice(getattr(model, "n_samples_seen_", 0), stop)
        model.partial_fit(rows[seen], labels[seen], sample_weight=rows[seen, 0])
        fresh = clone(model).fit(rows[:stop], labels[:stop], rows[:stop, 0])
        assert_array_equal(model.kneighbors(rows[:50] + 1), fresh.kneighbors(rows[:50] + 1))
        assert_array_equal(model.predict_proba(rows[:50]), fresh.predict_proba(rows[:50]))


@pytest.mark.parametrize(
    "update",
    [
        lambda m: m.fit([[np.nan, 0]], ["a"]),
        lambda m: m.fit([[0, 1, 2]], ["a", "b"]),
        lambda m: m.partial_fit([{"u": 1, "v": np.inf}], ["a"]),
        lambda m: m.partial_fit([{"u": 1, "new": 2}], [7]),
        lambda m: m.partial_fit([{"u": 1}], ["A"], sample_weight=[-1]),
        lambda m: m.partial_fit([{"u": 1}], ["A"], sample_weight=[1e308]),
        lambda m: m.partial_fit([{"u": 1}], ["A"], ids=[None]),
        lambda m: m.partial_fit(pd.DataFrame({"u": [1], "w": [1]}), ["a"]),
        lambda m: m.learn_one({"u": 1, "v": "2"}, "a"),
        lambda m: m.learn_one({"u": 1, "v": None}, "a"),
        lambda m: m.learn_one({"u": 1, "v": np.nan}, "a"),
        lambda m: m.learn_one({"u": 1, "v": 1}, None),
        lambda m: m.learn_one({"u": 1, "v": 1}, ["a", "b"]),
        lambda m: m.correct([{"u": 5, "v": 5}] * 2, ["A", "b"]),
    ],
)
def test_bad_input_leaves_the_model_as_it_was(update):
    X = [{"u": 0, "v": 0}, {"u": 1, "v": 1}, {"u": 9, "v": 9}]
    model = KNeighborsClassifier(1).fit(X, ["a", "b", "c"])
    saved, expected = pickle.dumps(model), model.explain(X)
    with pytest.raises(ValueError, match=r"\w"):
        update(model)
    assert pickle.dumps(model) == saved
    assert model.explain(X) == expected


def test_a_bad_window_set_after_fit_drops_no_row():
    model = KNeighborsClassifier().fit([{0: 1.0}, {0: 2.0}], ["a", "b"])
    model.learn_one({0: 3.0}, "a")
    with pytest.raises(ValueError, match="window"):
        model.set_params(window=0).learn_one({0: 4.0}, "a")
    assert model.n_samples_fit_ == 3


def test_a_masked_target_and_a_lone_dict_are_refused():
    with pytest.raises(ValueError, match="y contains NaN"):
        KNeighborsRegressor().fit([[0], [1]], np.ma.array([1, 2], mask=[0, 1]))
    with pytest.raises(TypeError, match="list of dicts"):
        NearestNeighbors().fit({"u": 1})


def test_a_gap_is_refused_with_the_way_out():
    with pytest.raises(ValueError, match=r"NaN at row 1, column 0.*heom"):
        NearestNeighbors().fit([[0.0], [np.nan]])


@pytest.mark.parametrize("rule", ["uniform", "distance"])
@pytest.mark.parametrize(("above", "class_weight"), [(None, "balanced"), (0.9, {0: 3})])
def test_corrections_hold_and_can_be_taken_back(rule, above, class_weight):
    rng = np.random.default_rng(0)
    rows, labels = rng.random((200, 2)), rng.integers(0, 3, 200)
    rows[:30], labels[:30] = rows[0], 0
    X, y = np.vstack([rows[:1], rng.random((40, 2))]), np.r_[1, rng.integers(0, 4, 40)]
    model = KNeighborsClassifier(weights=rule, class_weight=class_weight).fit(rows, labels)
    before = model.predict_proba(X)
    model.correct(X, y, above, ids=["fix"] * len(y))
    assert_array_equal(model.predict(X), y)
    assert (model.predict_proba(X)[np.arange(len(y)), y] > (above or 0)).all()
    assert_array_equal(model.forget("fix").predict_proba(X), before)


def test_a_correction_stores_no_more_than_it_must():
    model = KNeighborsClassifier(5).fit(np.arange(10.0)[:, None], ["a"] * 10)
    assert model.correct([[2.2]], ["a"]).n_samples_fit_ == 10
    assert model.correct([[2.2]], ["b"]).n_samples_fit_ == 13
    assert KNeighborsClassifier().correct([[0.0], [1], [2]], list("aab")).predict([[2.0]])[0] == "b"


@pytest.mark.parametrize(
    ("scale", "scaler"),
    [("standard", StandardScaler), ("minmax", MinMaxScaler), ("robust", RobustScaler)],
)
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_scaling_is_scikit_learns_at_any_magnitude(scale, scaler, form, monkeypatch):
    monkeypatch.setattr(scaling, "_BLOCK_VALUES", 500)
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3301, 7)) * (rng.random((3301, 7)) < [1, 1, 1, 0.6, 0.3, 0.05, 0])
    rows[:, 0], rows[:, 1] = 0.1, rows[:, 1] + 1e6
    expected = scaler().fit_transform(rows)
    weights, offset = NearestNeighbors(scale=scale).fit(form(rows))._scaling()
    assert_allclose((rows - offset) * weights, expected, atol=1e-8)
    for size in (1e-300, 1e307):
        weights, offset = NearestNeighbors(scale=scale).fit(form(rows[:, 2:4] * size))._scaling()
        assert_allclose((rows[:, 2:4] * size - offset) * weights, expected[:, 2:4], atol=1e-8)


def test_gower_on_colours_and_sizes():
    model = KNeighborsClassifier(1, metric="gower").fit([["red", 0], ["blue", 10]], ["a", "b"])
    assert_allclose(model.kneighbors([["blue", 2]], 2), [[[0.4, 0.6]], [[1, 0]]])
    assert model.predict([["blue", 2]])[0] == "b"


def test_a_table_takes_new_words_and_keys_and_forgets_words():
    model = KNeighborsClassifier(1).fit(
        pd.DataFrame({"who": ["ann", "bo"], "age": [5, 50]}), [0, 1]
    )
    assert model.effective_metric_ == "heom"
    model.learn_one({"who": "secret", "age": None, "town": "Rome"}, 2, id="new")
    assert model.feature_names_in_.tolist() == ["who", "age", "town"]
    assert model.predict_one({"who": "secret", "town": "Rome"}) == 2
    assert model.correct([{"who": "bo"}], [0], ids=["fix"]).predict_one({"who": "bo"}) == 0
    assert b"secret" not in pickle.dumps(model.forget("new"))
    assert model.predict_one({"who": "bo", "age": 49}) == 1


def test_a_window_bounds_the_words_that_a_table_holds():
    model = KNeighborsClassifier(1, window=3)
    for number in range(50):
        model.learn_one({"word": f"w{number}"}, number)
    assert len(model._table.categories[0]) <= 6
    assert model.predict_one({"word": "w47"}) == 47


def test_numbers_under_a_table_metric_can_be_widened():
    model = KNeighborsClassifier(1, metric="heom").fit([[0.0], [1]], ["a", "b"]).widen(2)
    assert model.partial_fit([[1.0, 1]], ["c"]).predict([[1, 0], [1, 1]]).tolist() == ["b", "c"]
