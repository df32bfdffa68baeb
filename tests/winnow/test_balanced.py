import copy

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, make_multilabel_classification
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, recall_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import normalize

from setaccio import BalancedWinnow
from setaccio.winnow import mix
from tests.reference import winnow as reference
from tests.winnow import differential


def linear(count, width=10, noise=0.0, seed=0, cut=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, width))
    return X, X[:, :3].sum(axis=1) + noise * rng.normal(size=count) > cut


@pytest.mark.parametrize("n_classes", [2, 3, 8, 19])
def test_each_class_follows_the_reference(n_classes):
    rng = np.random.default_rng(n_classes)
    X = normalize(rng.normal(size=(200, 13)) * (rng.random((200, 13)) < 0.5))
    y = rng.integers(n_classes, size=200)
    for labels, settings in ((y, ()), (np.eye(n_classes)[y], (0.4, 0.4))):
        model = BalancedWinnow().partial_fit(X, labels)
        for place, label in enumerate(model.classes_[-len(model.coef_) :]):
            weights, bias = reference.balanced(X, y == label, *settings)
            np.testing.assert_allclose(model.coef_[place], weights, atol=1e-4)
            assert model.intercept_[place] == pytest.approx(bias, abs=1e-4)


@pytest.mark.parametrize(
    "storage", [np.asarray, np.asfortranarray, sparse.csr_array, np.ndarray.tolist, pd.DataFrame]
)
@pytest.mark.parametrize("n_classes", [10, 40])
def test_scores_are_linear_in_the_raw_columns(storage, n_classes):
    X, y = load_digits(return_X_y=True)
    X[:, 5] += 1000
    model = BalancedWinnow(max_iter=1).fit(X, np.arange(len(y)) % n_classes)
    X[::2, 5] = 0
    expected = X @ model.coef_.T + model.intercept_
    np.testing.assert_allclose(model.decision_function(storage(X)), expected, atol=1e-8)


@pytest.mark.parametrize(
    "distort",
    [
        lambda X: X * 1e-12,
        lambda X: X * 1e40,
        lambda X: X + 1e9,
        lambda X: X * np.logspace(-6, 6, 10),
        lambda X: np.abs(X + 5) * np.r_[[1e-5] * 3, [0.1] * 7],
        lambda X: np.c_[X, np.full(len(X), 1e6 + 0.1), np.arange(len(X)) * 1e3],
    ],
)
def test_units_do_not_matter(distort):
    X, y = linear(3000)
    X = distort(X)
    for model in (BalancedWinnow().fit, BalancedWinnow().partial_fit):
        assert model(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.96


@pytest.mark.parametrize("prepare", [np.asarray, normalize, sparse.csr_array])
def test_rows_that_all_point_one_way(prepare):
    rng = np.random.default_rng(0)
    y = rng.random(6000) < 0.25
    X = prepare((rng.random((6000, 20)) < 0.3 + 0.25 * y[:, np.newaxis]) * 1.0)
    best = LogisticRegression(C=100).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
    whole, pieces = BalancedWinnow().partial_fit(X[:2000], y[:2000]), BalancedWinnow()
    for start in range(0, 2000, 50):
        pieces.partial_fit(sparse.csr_array(X[start : start + 50]), y[start : start + 50])
    assert whole.coef_.tolist() == pieces.coef_.tolist()
    assert whole.score(X[2000:], y[2000:]) > best - 0.04
    assert BalancedWinnow().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > best - 0.01


def test_a_rare_column_in_wild_units_does_no_harm():
    X, y = linear(4000)
    X[:, 9] *= 1e8 * (np.arange(4000) % 50 == 7) * (np.arange(4000) > 1000)
    assert BalancedWinnow().partial_fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.96


@pytest.mark.parametrize(("load", "accuracy"), [(load_digits, 0.93), (load_breast_cancer, 0.94)])
def test_real_tables_sorted_by_class(load, accuracy):
    X, Z, y, z = train_test_split(*load(return_X_y=True), random_state=0)
    assert BalancedWinnow().fit(X[y.argsort()], np.sort(y)).score(Z, z) > accuracy


def test_a_class_of_two_percent():
    X, y = linear(12_000, noise=0.1, cut=3.55)
    assert 0.015 < y.mean() < 0.025
    assert f1_score(y[6000:], BalancedWinnow().fit(X[:6000], y[:6000]).predict(X[6000:])) > 0.8


def test_weights_shift_the_boundary():
    X, y = linear(6000, noise=1.5, cut=3.5)
    recall = lambda model: recall_score(y, model.predict(X))  # noqa: E731
    assert recall(BalancedWinnow().fit(X, y)) < 0.4
    assert recall(BalancedWinnow(class_weight="balanced").fit(X, y)) > 0.75
    assert recall(BalancedWinnow(class_weight={False: 0.07}).fit(X, y)) > 0.75
    assert recall(BalancedWinnow().fit(X, y, np.where(y, 15e-6, 1e-6))) > 0.75


def test_a_row_of_weight_0_is_absent():
    X, y = linear(100)
    kept = np.arange(100) % 3 > 0
    weighted = BalancedWinnow().partial_fit(X, y, sample_weight=kept)
    assert weighted.coef_.tolist() == BalancedWinnow().partial_fit(X[kept], y[kept]).coef_.tolist()


@pytest.mark.parametrize("noise", [0.3, 2])
def test_probabilities_are_calibrated(noise):
    X, y = linear(20_000, noise=noise)
    chance = BalancedWinnow().fit(X[:5000], y[:5000]).predict_proba(X[5000:])[:, 1]
    gaps = np.bincount((chance * 10).astype(int), chance - y[5000:])
    assert np.abs(gaps).sum() / len(chance) < 0.03


def test_many_labels():
    X, Y = make_multilabel_classification(1500, 60, n_classes=11, length=200, random_state=0)
    model = BalancedWinnow().fit(X[:1000], sparse.csr_array(Y[:1000]))
    assert f1_score(Y[1000:], model.predict(X[1000:]), average="micro") > 0.75
    assert model.predict_proba(X[1000:]).mean() == pytest.approx(Y.mean(), abs=0.03)
    assert model.coef_.tolist() == BalancedWinnow().fit(X[:1000], Y[:1000].tolist()).coef_.tolist()
    (explained,) = model.explain(X[:1])
    assert [own.label for own in explained.sums] == np.flatnonzero(explained.prediction).tolist()
    wrong = 1 - Y[:2]
    assert (model.correct(X[:2], wrong).predict(X[:2]) == wrong).all()
    with pytest.raises(ValueError, match="indicator"):
        model.partial_fit(X, 2 * Y)


def test_sparse_rows_grow_wider():
    X = sparse.csr_array(np.tril(np.random.default_rng(0).random((40, 40)) < 0.5) * 3.0)
    y, model = np.arange(40) % 3, BalancedWinnow()
    for end in (10, 20, 30, 40):
        if end > 10:
            known = model.decision_function(X[:, : end - 10])
            np.testing.assert_allclose(model.decision_function(X), known, atol=1e-9)
        model.partial_fit(X[end - 10 : end, :end], y[end - 10 : end])
    assert model.coef_.tolist() == BalancedWinnow().partial_fit(X, y).coef_.tolist()
    with pytest.raises(ValueError, match="expecting 40 features"):
        model.predict(X[:, :39])


def test_a_widened_model_takes_dicts_by_column_number():
    X, y = sparse.csr_array(np.tril(np.ones((6, 6)))), [0, 1] * 3
    model = BalancedWinnow().partial_fit(X[:2, :2], y[:2])
    for row in range(2, 6):
        model.widen(row + 1).learn_one(dict.fromkeys(range(row + 1), 1), y[row])
    assert model.coef_.tolist() == BalancedWinnow().partial_fit(X, y).coef_.tolist()
    with pytest.raises(ValueError, match="narrowed"):
        model.widen(5)
    with pytest.raises(ValueError, match="beyond"):
        model.partial_fit(X, y, sample_weight=1e308)


@pytest.mark.parametrize("seed", range(4))
def test_scaling_follows_the_reference(seed):
    differential.check_balanced(seed)


def test_irrelevant_features_cost_little():
    X = sparse.csr_array(np.random.default_rng(0).random((3000, 2000)) < 0.1)
    y = X[:, :7].sum(axis=1) > 0
    assert BalancedWinnow().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.97
    selector = SelectFromModel(BalancedWinnow(), max_features=7).fit(X, y)
    assert selector.get_support(indices=True).tolist() == list(range(7))


@pytest.mark.parametrize("ordered", [False, True])
def test_mixing_matches_one_machine(ordered):
    X, Z, y, z = train_test_split(*load_digits(return_X_y=True), random_state=0)
    X, Z = X * 1e3 + 1e6, Z * 1e3 + 1e6
    parts = np.array_split(y.argsort() if ordered else np.arange(len(y)), 4)
    model = BalancedWinnow()
    for number in range(model.max_iter):
        learned = [copy.deepcopy(model).fit_pass(X[p], y[p], number, range(10)) for p in parts]
        model = mix(learned, model)
    assert model.n_samples_seen_ == len(y)
    assert model.score(Z, z) > (0.85 if ordered else 0.93)
