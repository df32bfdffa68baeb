import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_wine, make_blobs
from sklearn.metrics import get_scorer
from sklearn.utils.estimator_checks import check_estimator

import setaccio
from setaccio.neighbors import (
    KNeighborsClassifier,
    KNeighborsClassifierCV,
    KNeighborsRegressor,
    KNeighborsRegressorCV,
)

PLAIN = {"metric": "manhattan", "scale": None, "feature_weights": None}


def tied_rows(n_classes, count=40):
    """Small whole numbers, so that many rows are copies or tie."""
    random = np.random.default_rng(n_classes)
    X = random.integers(4, size=(count, 3)).astype(float)
    return X, (X[:, 0] + random.integers(2, size=count)).astype(int) % n_classes


def left_out(model, method, X, y, weights):
    """Fit without each row in turn, and ask for that row."""
    answers = []
    for row in range(len(X)):
        rest = np.arange(len(X)) != row
        answers.append(getattr(model.fit(X[rest], y[rest], weights[rest]), method)(X[[row]])[0])
    return np.array(answers)


@pytest.mark.parametrize(
    ("scoring", "n_classes"),
    [
        ("accuracy", 3),
        ("balanced_accuracy", 3),
        ("neg_brier_score", 2),
        ("neg_brier_score", 3),
        ("f1_macro", 3),
        ("average_precision", 2),
    ],
)
def test_scores_are_those_of_fitting_without_each_row(scoring, n_classes):
    X, y = tied_rows(n_classes)
    weights = np.arange(len(y)) % 3 + 1.0
    tuned = KNeighborsClassifierCV([7, 1, 50], scoring=scoring, **PLAIN).fit(X, y, weights)
    results, scorer = tuned.cv_results_, get_scorer(scoring)
    for params, score in zip(results["params"], results["mean_test_score"], strict=True):
        answers = left_out(KNeighborsClassifier(**params), "predict_proba", X, y, weights)
        if "brier" not in scoring and "precision" not in scoring:
            answers = answers.argmax(axis=1)
        elif n_classes == 2:
            answers = answers[:, 1]
        expected = scorer._sign * scorer._score_func(
            y, answers, sample_weight=weights, **scorer._kwargs
        )
        assert score == pytest.approx(expected, abs=1e-9)
    assert results["mean_test_score"][tuned.best_index_] == results["mean_test_score"].max()


@pytest.mark.parametrize("scoring", ["neg_mean_squared_error", "r2"])
def test_the_same_search_serves_regression(scoring):
    X, _ = tied_rows(2)
    y, weights = (
        X @ [1, 0.5, 0] + np.random.default_rng(0).random(len(X)),
        np.arange(len(X)) % 3 + 1.0,
    )
    tuned = KNeighborsRegressorCV([1, 4], scoring=scoring, **PLAIN).fit(X, y, weights)
    scorer = get_scorer(scoring)
    for params, score in zip(
        *map(tuned.cv_results_.get, ["params", "mean_test_score"]), strict=True
    ):
        answers = left_out(KNeighborsRegressor(**params), "predict", X, y, weights)
        expected = scorer._sign * scorer._score_func(y, answers, sample_weight=weights)
        assert score == pytest.approx(expected)


def words_table(random, count):
    words = {f"w{j}": random.integers(count // 3, size=count).astype(str) for j in range(6)}
    numbers = {f"n{j}": random.random(count) for j in range(20)}
    return pl.DataFrame({"id": np.arange(count).astype(str), **words, **numbers})


@pytest.mark.parametrize("params", [{}, {"metric": "hvdm"}, {"feature_weights": "winnow"}])
def test_random_labels_score_chance(params):
    """Value differences learned from a row's own label would score over 0.9 here."""
    random = np.random.default_rng(0)
    fits = [
        KNeighborsClassifierCV(**params).fit(words_table(random, 150), random.permutation(150) % 2)
        for _ in range(4)
    ]
    assert abs(np.mean([fit.best_score_ for fit in fits]) - 0.5) < 0.05
    assert abs(np.mean([fit.cv_results_["mean_test_score"] for fit in fits]) - 0.5) < 0.05


def test_a_raw_frame_goes_straight_in_and_best_params_reproduce_it(tmp_path):
    X, y = load_wine(return_X_y=True, as_frame=True)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.05).assign(
        name=[f"bottle {row}" for row in X.index],
        hue=pd.cut(X["hue"], 3).astype(str),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(X.index % 7, "D"),
        blank=None,
        same=True,
    )
    tuned = KNeighborsClassifierCV().fit(X[::2], y[::2], ids=X["name"][::2])
    assert tuned.score(X[1::2], y[1::2]) > 0.9
    assert tuned.named_feature_weights_["name"] == 0
    expected = KNeighborsClassifier(**tuned.best_params_).fit(X[::2], y[::2]).predict_proba(X)
    assert_array_equal(tuned.predict_proba(X[X.columns[::-1]]), expected)
    setaccio.save(tuned, tmp_path / "model")
    loaded = setaccio.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(X), expected)
    assert loaded.explain(X[:1])[0].neighbors[0].id == "bottle 0"
    assert len(pd.DataFrame(loaded.cv_results_)) == len(tuned.cv_results_["params"])


@pytest.mark.parametrize("floor", [-np.inf, 6])
def test_threads_and_storage_change_nothing(floor):
    X, y = make_blobs(300, 20, cluster_std=9, random_state=0)
    X[floor > X] = 0
    dense = KNeighborsClassifierCV(n_jobs=1, max_queries=100).fit(X, y)
    other = KNeighborsClassifierCV(max_queries=100).fit(sparse.csr_array(X), y)
    assert_array_equal(other.cv_results_["mean_test_score"], dense.cv_results_["mean_test_score"])
    assert_array_equal(other.predict(X + 1), dense.predict(X + 1))


def test_a_rare_class_is_not_tuned_by_accuracy():
    X, y = make_blobs([190, 10], random_state=0)
    assert KNeighborsClassifierCV().fit(X, y).scoring_ == "neg_brier_score"


@pytest.mark.parametrize("scoring", ["recall", "average_precision"])
@pytest.mark.parametrize("names", [["common", "rare"], ["usual", "rare"]])
def test_of_two_named_classes_the_rarer_is_scored(scoring, names):
    X, y = make_blobs([60, 12], cluster_std=6, random_state=0)
    fits = (
        KNeighborsClassifierCV(5, scoring=scoring, **PLAIN).fit(X, labels)
        for labels in (y, np.take(names, y))
    )
    assert_allclose(*(fit.cv_results_["mean_test_score"] for fit in fits))


def test_more_rows_keep_the_settings():
    X, y = load_wine(return_X_y=True)
    tuned = KNeighborsClassifierCV(feature_weights="winnow").partial_fit(
        X[:100], y[:100], [0, 1, 2]
    )
    params, weights = copy.deepcopy(tuned.best_params_), tuned.feature_weights_.copy()
    tuned.partial_fit(X[100:], y[100:]).forget([0]).correct(X[:1], [2])
    assert (tuned.best_params_, tuned.n_samples_seen_) == (params, 179)
    assert_array_equal(tuned.feature_weights_, weights)
    assert tuned.predict(X[[0, -1]]).tolist() == [2, 2]


def test_it_can_start_from_one_dict():
    tuned = KNeighborsClassifierCV()
    assert tuned.predict_one({"x": 1}) is None
    tuned.learn_one({"x": 0, "colour": "red"}, "a")
    tuned.learn_one({"x": 9, "colour": "blue"}, "b")
    assert tuned.predict_one({"x": 8, "colour": "blue"}) == "b"


@pytest.mark.parametrize(
    "params",
    [
        {"n_neighbors": []},
        {"n_neighbors": [0]},
        {"weights": "heavy"},
        {"metric": ["near"]},
        {"scale": "log"},
        {"feature_weights": [1, 2]},
        {"scoring": "luck"},
        {"max_queries": 0},
    ],
)
def test_bad_candidates_are_named_and_leave_the_model(params):
    X, y = tied_rows(2)
    tuned = KNeighborsClassifierCV().fit(X, y)
    before = tuned.predict_proba(X)
    with pytest.raises(ValueError, match=next(iter(params))):
        tuned.set_params(**params).fit(X, 1 - y)
    assert_array_equal(tuned.predict_proba(X), before)


@pytest.mark.parametrize("kind", [KNeighborsClassifierCV, KNeighborsRegressorCV])
def test_scikit_learns_checks(kind):
    names = [f"check_sample_weight_equivalence_on_{how}_data" for how in ("dense", "sparse")]
    expected = dict.fromkeys(names, "a sample weight is not a repeated row")
    model = kind([1, 5], weights="distance", scale="minmax", feature_weights=None)
    check_estimator(model, expected_failed_checks=expected, on_skip=None)
