"""What holds for all three Winnows."""

import copy
import json
import pickle
from decimal import Decimal
from functools import partial
from types import MappingProxyType

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import setaccio
from setaccio import BalancedWinnow, Winnow1, Winnow2
from setaccio.winnow import loop
from tests.winnow.differential import as_dicts

LEARNERS = [
    partial(Winnow1, threshold=6),
    partial(Winnow2, threshold=6),
    BalancedWinnow,
    partial(BalancedWinnow, class_weight="balanced"),
]
every_learner = pytest.mark.parametrize("learner", LEARNERS)
noise_proof = pytest.mark.parametrize("learner", [partial(Winnow2, 1.5, 10), BalancedWinnow])


def stream(count=700, width=25, n_classes=10, seed=0):
    """Columns of every density and scale, and classes that arrive late and out of order."""
    rng = np.random.default_rng(seed)
    X = rng.lognormal(size=(count, width)) * 10.0 ** rng.integers(-2, 3, width)
    X *= rng.random((count, width)) < rng.random(width)
    y = ((X > 0) @ rng.normal(size=(width, n_classes))).argmax(axis=1)
    y = np.minimum(y, np.arange(count) // 20)
    return X, np.array(list("qwertyuiop"))[y]


def assert_same(model, other, X):
    assert model.n_samples_seen_ == other.n_samples_seen_
    np.testing.assert_array_equal(model.mistakes_, other.mistakes_)
    np.testing.assert_array_equal(model.coef_, other.coef_)
    np.testing.assert_array_equal(model.predict_proba(X), other.predict_proba(X))


@every_learner
@pytest.mark.parametrize("seed", range(3))
def test_batches_storage_and_saving_change_nothing(learner, seed, tmp_path):
    X, y = stream(seed=seed, n_classes=(2, 8, 10)[seed])
    rng, model = np.random.default_rng(seed), learner().partial_fit(X[:1], y[:1])
    for rows in np.split(np.arange(1, len(X)), np.unique(rng.integers(1, len(X) - 1, 25))):
        match rng.integers(5):
            case 0:
                model.partial_fit(sparse.csc_matrix(X[rows]), y[rows].tolist())
            case 1:
                model.partial_fit(as_dicts(X[rows]), y[rows])
            case 2:
                for x, label in zip(as_dicts(X[rows]), y[rows], strict=True):
                    model.predict_one(x)
                    model.learn_one(x, label)
            case 3:
                setaccio.save(model.partial_fit(X[rows], y[rows]), tmp_path / "model")
                model = setaccio.load(tmp_path / "model")
            case 4:
                model = pickle.loads(pickle.dumps(model.partial_fit(X[rows], y[rows])))
    assert_same(model, learner().partial_fit(X, y), X)
    assert_same(model, learner(max_iter=1, shuffle=False).fit(sparse.csr_array(X), y), X)


@every_learner
def test_threads_chunks_and_tracing_change_nothing(learner, monkeypatch):
    X, y = stream(150)
    plain, traced = learner(max_iter=3).fit(X, y), learner(max_iter=3)
    steps = list(traced.trace_fit(X, y))
    assert (len(steps), steps[-1].pass_number) == (450, 3)
    assert_same(plain, traced, X)
    scores = plain.decision_function(sparse.csr_array(X))
    for name, size in {"_BATCH": 16, "_TASK": 100, "_SCORES": 999, "_WORTH_A_THREAD": 0}.items():
        monkeypatch.setattr(loop, name, size)
    assert_same(plain, learner(max_iter=3, n_jobs=2).fit(X, y), X)
    np.testing.assert_array_equal(plain.decision_function(sparse.csr_array(X)), scores)


@every_learner
def test_unsorted_and_repeated_indices_mean_what_scipy_says(learner):
    X, y = stream(100)
    backwards = sparse.csr_array(X[:, ::-1])
    unsorted = sparse.csr_array((backwards.data, 24 - backwards.indices, backwards.indptr), X.shape)
    halves = unsorted.data.repeat(2) / 2, unsorted.indices.repeat(2), 2 * unsorted.indptr
    for matrix in (unsorted, sparse.csr_array(halves, X.shape)):
        model = learner().fit(matrix, y)
        np.testing.assert_allclose(model.coef_, learner().fit(X, y).coef_, rtol=1e-5, atol=1e-9)
        assert (model.predict(matrix) == model.predict(X)).all()


@every_learner
@pytest.mark.parametrize("n_classes", [2, 10])
def test_every_way_to_ask_gives_one_answer(learner, n_classes):
    X, y = stream(200, n_classes=n_classes)
    model = learner().fit(X, y)
    saved, labels, proba = pickle.dumps(model), model.predict(X), model.predict_proba(X)
    assert (model.classes_[proba.argmax(axis=1)] == labels).all()
    assert (model.predict(sparse.coo_array(X)) == labels).all()
    for x, label, chances, why in zip(as_dicts(X), labels, proba, model.explain(X), strict=True):
        assert model.predict_one(x) == why.prediction == label
        assert list(model.predict_proba_one(x).values()) == pytest.approx(chances, abs=1e-8)
        (own,) = why.sums
        assert own.bias + sum(t.contribution for t in own.terms) == pytest.approx(
            own.score, abs=1e-8
        )
    assert json.loads(json.dumps(why.to_dict()))["prediction"] == label
    assert pickle.dumps(model) == saved


@every_learner
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_with_words_are_matched_by_name(learner, frame):
    X = frame({"sky": ["sun", "rain", None, "sun"] * 9, "wind\x1b": [1, 1, 0, 0] * 9})
    model = learner().fit(X, ["go", "stay", "stay", "go"] * 9)
    assert model.predict(X[["wind\x1b", "sky"]]).tolist()[:2] == ["go", "stay"]
    assert model.predict_one({"sky": "sun", "wind\x1b": 1}) == "go"
    assert "sky=sun" in str(model.explain(X)[0])
    assert "\x1b" not in str(model.explain(X)[0])


@every_learner
@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1, np.nan]], ["new"], "NaN at row 0, column 1"),
        (np.array([[1, np.inf]]), ["new"], "infinity"),
        (sparse.csr_array([[np.inf, 0]]), ["new"], "infinity"),
        (np.ones((1, 3)), ["new"], "3 features"),
        (np.ones((0, 2)), [], "0 sample"),
        ([[1, 0]], [1], "labels are numbers"),
        ([[1, 0]], ["a", "new"], "1 rows"),
        ([{"x": 1}, {"z": np.nan}], ["new", "a"], "'z' of row 1"),
        ([{"x": 1, "z": [1]}], ["a"], "'z' of row 0 is list"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(learner, X, y, message):
    model = learner().fit([[1, 0], [0, 1]], ["a", "b"])
    saved = pickle.dumps(model)
    for method in (model.partial_fit, model.correct, model.trace):
        with pytest.raises(ValueError, match=message):
            method(X, y)
    for bad in ({"z": np.inf}, {"z": 1j}, [1, 0], None):
        for method in (model.predict_one, model.predict_proba_one, partial(model.learn_one, y="a")):
            with pytest.raises(ValueError, match=r"'z'|dict"):
                method(bad)
    with pytest.raises(ValueError, match="NaN"):
        model.fit([[np.nan]], [1])
    with pytest.raises(ValueError, match="n_jobs"):
        copy.copy(model).set_params(n_jobs=0).partial_fit([[1, 0]], ["new"])
    with pytest.raises(ValueError, match="NaN"):
        model.predict(np.array([[0, np.nan]]))
    assert pickle.dumps(model) == saved


@every_learner
@pytest.mark.parametrize(("part", "values"), [("indices", [0, 7]), ("indptr", [0, 9, 2])])
def test_a_broken_matrix_is_refused(learner, part, values):
    X = sparse.csr_array(np.eye(2))
    getattr(X, part)[:] = values
    with pytest.raises(ValueError, match="broken"):
        learner().fit(X, [0, 1])


def test_what_only_some_refuse():
    with pytest.raises(ValueError, match=r"Negative values.*row 1, column 0"):
        Winnow2().fit([[1], [-1]], [0, 1])
    with pytest.raises(ValueError, match="beyond"):
        BalancedWinnow().fit([[1], [1e200]], [0, 1])
    with pytest.raises(ValueError, match="too many"):
        Winnow2().fit(sparse.csr_array((2, 2**30)), [0, 1])


def test_a_column_number_never_wraps_around():
    far = sparse.csr_array(([1.0], [2**32 + 1], [0, 1]), (1, 2**33))
    with pytest.raises(ValueError, match="too many"):
        BalancedWinnow().fit(np.eye(2), [0, 1]).predict(far)


@pytest.mark.filterwarnings("error")
@every_learner
def test_any_mapping_and_any_kind_of_number(learner):
    model = learner().fit(np.eye(4), [0, 1, 0, 1])
    odd = MappingProxyType({0: np.float32(2), 1: Decimal(3), 2: np.True_, 3: None})
    assert model.decision_function([odd]) == model.decision_function([[2, 3, 1, 0]])
    for bad in (Decimal("NaN"), 10**400):
        with pytest.raises(ValueError, match="Feature 0 of row 0"):
            model.predict_one({0: bad})


@every_learner
def test_terms_read_as_a_list_does(learner):
    X, y = stream(50)
    why = learner().fit(X, y).explain(X)[7]
    terms = list(why.terms)
    assert [abs(t.contribution) for t in terms] == pytest.approx(
        sorted((abs(t.contribution) for t in terms), reverse=True)
    )
    assert {t.feature: t.value for t in terms if t.value}.keys() == set(X[7].nonzero()[0])
    for key in (0, -1, slice(2), slice(0), slice(None, None, -1), slice(-99, None, -1)):
        assert why.terms[key] == terms[key]
    assert pickle.loads(pickle.dumps(why)) == why
    assert len(pickle.dumps(why)) < 3000


@every_learner
def test_rows_with_nothing_in_them(learner):
    empty = sparse.csr_array((2, 5))
    model = learner().fit(empty, [0, 1]).partial_fit([{}], [1])
    assert [why.prediction for why in model.explain(empty)] == model.predict([{}, {}]).tolist()
    assert model.explain(empty)[0].terms == []


@noise_proof
def test_ten_million_noisy_updates_then_drift(learner):
    rng, model = np.random.default_rng(0), learner()
    X = sparse.csr_array(rng.random((500_000, 8)) < 0.4, dtype=np.float32)
    y = rng.random(500_000) < 0.5
    for _ in range(20):
        model.partial_fit(X, y)
    assert model.n_samples_seen_ == 10_000_000
    assert 0 < np.abs(model.coef_).min() <= np.abs(model.coef_).max() < 100
    for column in (0, 1):
        y = X[:20_000, [column]].toarray().ravel() > 0
        assert model.partial_fit(X[:20_000], y).score(X[:20_000], y) > 0.99


@noise_proof
def test_a_capped_stream_keeps_what_matters(learner):
    rng = np.random.default_rng(0)
    y = (rng.random(2000) < 0.5).tolist()
    X = [{"cue" if label else "other": 1, f"a{i}": 1, f"b{i}": 1} for i, label in enumerate(y)]
    model = learner(max_features=50)
    for x, label in zip(X, y, strict=True):
        model.learn_one(x, label)
        assert model.n_features_in_ <= 50
    assert model.score(X, y) == 1
    assert model.table_.room <= 2 * len(X)
    assert_same(model, learner(max_features=50).partial_fit(X, y), X)
    model.learn_one(dict.fromkeys(range(80), 1), True)
    assert model.n_features_in_ == 50


@noise_proof
def test_prune(learner):
    y = [i % 2 for i in range(400)]
    X = [{"cue" if label else "other": 1, f"once{i}": 1} for i, label in enumerate(y)]
    model = learner().partial_fit(X, y)
    before = model.decision_function(X)
    assert 1 < model.prune().n_features_in_ < 200
    np.testing.assert_allclose(model.decision_function(X), before, atol=0.011)
    model.learn_one({"later": 1}, 1)
    assert model.features_[-1] == "later"
    wide = learner().fit(np.eye(4), [0, 1, 0, 1]).prune(np.inf)
    assert np.ptp(wide.coef_) == 0
    assert wide.coef_.shape == (1, 4)


@noise_proof
@pytest.mark.parametrize("n_classes", [2, 10])
def test_corrections_hold_and_are_slight(learner, n_classes):
    X, y = stream(n_classes=n_classes)
    model = learner().fit(X[:500], y[:500])
    right = model.predict(X) == y
    weights = model.coef_
    assert (model.correct(X[right], y[right]).coef_ == weights).all()
    wrong = np.flatnonzero(~right)[:5]
    assert (model.correct(X[wrong], y[wrong]).predict(X[wrong]) == y[wrong]).all()
    if learner is BalancedWinnow:
        assert model.predict_proba(X[wrong]).max(axis=1).min() < 0.65
    assert model.correct(X[:1], y[:1], above=0.95).predict_proba(X[:1]).max() > 0.95
    novel = {0: 0, "novel": 1}
    assert model.correct([novel], ["zebra"]).predict_one(novel) == "zebra"
    saved = pickle.dumps(model)
    with pytest.raises(ValueError, match="No update"):
        model.correct(X[[0, 0]], ["newer", "q"])
    assert pickle.dumps(model) == saved


@every_learner
@pytest.mark.parametrize(
    ("name", "forge"),
    [
        ("width", lambda width: width + 1),
        ("weights", lambda weights: weights[:, 1:]),
        ("tallies", lambda tallies: tallies | {"bias": tallies["bias"][1:]}),
        ("totals", lambda totals: totals | {"sharpness": np.nan}),
        ("measured", lambda _: np.array([25])),
        ("names", lambda names: ["twice"] * 25),
    ],
)
def test_a_forged_table_is_refused(learner, name, forge):
    table = learner().fit(*stream(50)).table_
    state = table.__getstate__()

    def load():
        table.__setstate__({**state, name: forge(state[name])})
        table.check_state()

    with pytest.raises(ValueError, match="expected"):
        load()


@every_learner
def test_input_read_in_parts_gives_the_same_answers_and_errors(learner, monkeypatch):
    X, y = stream(120)
    plain = learner().partial_fit(X, y)
    scores = plain.decision_function(X)
    monkeypatch.setattr(loop, "_BATCH", 200)
    monkeypatch.setattr(loop, "_WORTH_A_THREAD", 0)
    rows = sparse.csr_array(X)
    repeated = rows.copy()  # the last value, in two halves
    repeated.data = np.r_[rows.data[:-1], [rows.data[-1] / 2] * 2]
    repeated.indices = np.r_[rows.indices, rows.indices[-1:]]
    repeated.indptr[-1] += 1
    for matrix in (X, rows, repeated):
        np.testing.assert_allclose(learner().partial_fit(matrix, y).coef_, plain.coef_, 1e-5, 1e-9)
    np.testing.assert_array_equal(plain.decision_function(X), scores)
    rows.indices[-1], X[110, 3] = 99, np.nan
    with pytest.raises(ValueError, match="broken sparse"):
        learner().fit(rows, y)
    for call in (lambda: learner().fit(X, y), lambda: plain.predict(X)):
        with pytest.raises(ValueError, match="NaN at row 110, column 3"):
            call()
