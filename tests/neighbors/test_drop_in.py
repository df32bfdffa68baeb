"""In place of scikit-learn's estimators."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neighbors as theirs
from sklearn.base import clone
from sklearn.cluster import DBSCAN
from sklearn.manifold import TSNE
from sklearn.metrics import DistanceMetric, pairwise
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import setaccio
from setaccio import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    KNeighborsTransformer,
    NearestNeighbors,
    pairwise_distances,
)

ESTIMATORS = [KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors, KNeighborsTransformer]
RNG = np.random.default_rng(0)
X, QUERIES, Y = RNG.random((80, 2)), RNG.random((15, 2)), RNG.integers(0, 3, (80, 3))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_check_estimator(kind):
    excuse = "a weight scales one vote, where a repeated row takes several of the k places"
    names = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    check_estimator(kind(), expected_failed_checks=dict.fromkeys(names, excuse))


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_parameter_of_scikit_learn_is_here_with_its_default(kind):
    assert getattr(theirs, kind.__name__)().get_params().items() <= kind().get_params().items()


@pytest.mark.parametrize(
    "settings",
    [
        {"metric": "l1"},
        {"metric": "sqeuclidean"},
        {"metric": "canberra"},
        {"metric": "haversine"},
        {"metric": "nan_euclidean"},
        {"metric": "seuclidean", "metric_params": {"V": np.array([1.0, 9.0])}},
        {"metric": "mahalanobis", "metric_params": {"VI": np.array([[2.0, 1], [1, 3]])}},
        {"metric": "minkowski", "metric_params": {"w": np.array([1.0, 9.0])}},
        {"metric": lambda a, b, c: np.abs(a - b).sum() ** c, "metric_params": {"c": 0.5}},
        {"metric": DistanceMetric.get_metric("braycurtis")},
    ],
)
def test_other_metrics_answer_as_in_scikit_learn(settings):
    ours = KNeighborsRegressor(weights="distance", **settings).fit(X, Y)
    peer = theirs.KNeighborsRegressor(weights="distance", algorithm="brute", **settings).fit(X, Y)
    for queries in (QUERIES, None):
        assert_allclose(ours.kneighbors(queries), peer.kneighbors(queries))
        assert_allclose(ours.predict(queries), peer.predict(queries))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"n_neighbors": 0}, "'n_neighbors' parameter of KNeighborsClassifier"),
        ({"n_neighbors": 2.0}, "whole number"),
        ({"weights": "nearest"}, "one of 'distance', 'inverse_square', 'uniform', None, or a func"),
        ({"weights": np.ones(3)}, "'weights'"),
        ({"p": np.nan}, "'p'"),
        ({"n_jobs": 0}, "'n_jobs'"),
        ({"metric": None}, "'metric'"),
        ({"feature_weights": 2}, "'feature_weights'"),
        ({"class_weight": "even"}, "'class_weight'"),
        ({"metric": "haversine"}, "2 dimensions"),
        ({"metric": "pyfunc"}, "func"),
        ({"metric": "mahalanobis", "metric_params": {"VI": np.eye(2)}}, "side 3"),
        ({"metric": "seuclidean", "metric_params": {"V": [1, -1, 1]}}, "negative"),
        ({"p": 3, "scale": "rank"}, "1 or 2"),
    ],
)
def test_bad_settings_are_refused_by_fit(settings, cause):
    with pytest.raises(ValueError, match=cause):
        KNeighborsClassifier(**settings).fit(Y, Y[:, 0])


def test_a_model_owns_the_arrays_of_its_metric():
    inverse = np.eye(2)
    model = NearestNeighbors(metric="mahalanobis", metric_params={"VI": inverse}).fit(X)
    inverse[0, 0] = 100
    assert_allclose(model.kneighbors(QUERIES), NearestNeighbors().fit(X).kneighbors(QUERIES))


def test_other_metrics_take_scaling_and_sparse_rows():
    model = NearestNeighbors(metric="canberra", scale="standard").fit(sparse.csr_array(X))
    rows, queries = ((points - X.mean(axis=0)) / X.std(axis=0) for points in (X, QUERIES))
    expected = np.sort(pairwise_distances(queries, rows, "canberra"))[:, :5]
    assert_allclose(model.kneighbors(QUERIES)[0], expected)


@pytest.mark.parametrize("metric", ["sqeuclidean", "seuclidean", "mahalanobis", "haversine"])
def test_metrics_that_run_as_euclidean_ones(metric):
    expected = pairwise.pairwise_distances(X, metric=metric)
    assert_allclose(pairwise_distances(X, metric=metric), expected, atol=1e-12)
    model = NearestNeighbors(metric=metric).fit(X)
    distances = model.kneighbors(X[7:8])[0][0]
    assert distances[0] == 0
    assert_array_equal(model.radius_neighbors(X[7:8], distances[-1], True, True)[0][0], distances)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_correlation_is_the_cosine_of_centred_rows(form):
    rows = np.vstack([RNG.random((30, 7)), np.full(7, 0.1)])
    expected = np.ones((31, 31)) - np.eye(31)  # a constant row is as an all-zero one
    expected[:30, :30] = pairwise.pairwise_distances(rows[:30], metric="correlation")
    model = NearestNeighbors(metric="correlation").fit(form(rows))
    assert_allclose(model.kneighbors(rows)[0], np.sort(expected)[:, :5], atol=1e-12)


@pytest.mark.parametrize("scale", [None, "standard"])
@pytest.mark.parametrize("metric", ["sqeuclidean", "mahalanobis", "haversine", "l1", "cosine"])
def test_an_index_that_has_grown_answers_as_a_new_one(metric, scale):
    model = NearestNeighbors(metric=metric, scale=scale)
    for stop in (10, 11, 12, 13, 80):
        model.partial_fit(X[getattr(model, "n_samples_fit_", 0) : stop])
        assert_array_equal(
            model.kneighbors(QUERIES), clone(model).fit(X[:stop]).kneighbors(QUERIES)
        )


def test_an_undefined_distance_comes_last():
    model = NearestNeighbors(n_neighbors=2, metric="nan_euclidean").fit([[np.nan, 1], [4, 4]])
    assert_array_equal(model.kneighbors([[4, np.nan]]), [[[0, np.nan]], [[1, 0]]])


@pytest.mark.parametrize("labels", [Y, Y > 0, np.array(list("abc"))[Y]])
def test_several_outputs(labels):
    ours = KNeighborsClassifier(weights="distance").fit(X[:2], labels[:2])
    ours.partial_fit(X[2:], labels[2:])
    peer = theirs.KNeighborsClassifier(weights="distance").fit(X, labels)
    assert_array_equal(ours.predict(QUERIES), peer.predict(QUERIES))
    assert_allclose(ours.predict_proba(QUERIES), peer.predict_proba(QUERIES))
    assert ours.explain(QUERIES)[0].prediction == peer.predict(QUERIES)[0].tolist()


@pytest.mark.parametrize("queries", [QUERIES, None])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
def test_radius_queries_and_graphs(queries, mode):
    ours, peer = NearestNeighbors(radius=0.2).fit(X), theirs.NearestNeighbors(radius=0.2).fit(X)
    for graph in ("kneighbors_graph", "radius_neighbors_graph"):
        a, b = (getattr(model, graph)(queries, mode=mode) for model in (ours, peer))
        assert type(a) is type(b)
        assert_allclose(a.toarray(), b.toarray())
    a, b = (model.radius_neighbors(queries, sort_results=True)[1] for model in (ours, peer))
    assert list(map(list, a)) == list(map(list, b))


def test_a_radius_for_each_query():
    found = NearestNeighbors().fit([[0.0], [1], [3]]).radius_neighbors([[3.0], [3]], [0, 2], False)
    assert list(map(list, found)) == [[2], [1, 2]]


def test_precomputed_distances_and_graphs():
    weights = np.arange(80) % 4
    expected = KNeighborsClassifier(3).fit(X, Y[:, 0], weights).predict_proba(QUERIES)
    model = KNeighborsClassifier(3, metric="precomputed")
    model.fit(pairwise_distances(X), Y[:, 0], weights)
    assert_array_equal(model.predict_proba(pairwise_distances(QUERIES, X)), expected)
    graph = KNeighborsTransformer(n_neighbors=20)
    model.fit(graph.fit_transform(X), Y[:, 0], weights)
    assert_array_equal(model.predict_proba(graph.transform(QUERIES)), expected)
    with pytest.raises(ValueError, match="Negative"):
        model.predict(-graph.transform(QUERIES))
    with pytest.raises(ValueError, match="partial_fit needs rows"):
        model.partial_fit(graph.transform(QUERIES), Y[:15, 0])


def test_the_graph_feeds_dbscan_and_tsne():
    graph = KNeighborsTransformer(n_neighbors=20)
    clusters = make_pipeline(graph, DBSCAN(0.1, metric="precomputed")).fit_predict(X)
    assert_array_equal(clusters, DBSCAN(0.1).fit_predict(X))
    tsne = TSNE(perplexity=5, max_iter=250, metric="precomputed", init="random", random_state=0)
    peer = make_pipeline(theirs.KNeighborsTransformer(n_neighbors=20), clone(tsne))
    assert_allclose(make_pipeline(graph, tsne).fit_transform(X), peer.fit_transform(X), atol=1e-4)


def test_grid_search_in_two_processes():
    grid = {"n_neighbors": [1, 3], "weights": ["uniform", "distance"]}
    scores = [
        GridSearchCV(model, grid, n_jobs=jobs).fit(X, Y[:, 0] > 0).cv_results_["mean_test_score"]
        for model, jobs in ((KNeighborsClassifier(), 2), (theirs.KNeighborsClassifier(), 1))
    ]
    assert_allclose(*scores)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_feature_names_are_kept_and_checked(frame):
    model = KNeighborsClassifier(1).fit(frame({"u": X[:, 0], "v": X[:, 1]}), Y[:, 0])
    assert model.feature_names_in_.tolist() == ["u", "v"]
    assert model.predict_one({"v": X[7, 1], "u": X[7, 0]}) == Y[7, 0]
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame({"u": X[:, 0], "w": X[:, 1]}))


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_saved_model_answers_and_learns_as_before(kind, form, tmp_path):
    model = kind(scale="standard", feature_weights=[1, 2], window=70).fit(form(X), Y)
    setaccio.save(model, tmp_path / "model")
    loaded = setaccio.load(tmp_path / "model")
    for twin in (model, loaded):
        twin.partial_fit(QUERIES, Y[:15])
    assert_array_equal(loaded.kneighbors(X), model.kneighbors(X))
    assert_array_equal(loaded.ids_, np.arange(25, 95))


@pytest.mark.parametrize(
    "forge",
    [
        lambda m: m._store.replace(targets=m._store.targets + 3),
        lambda m: m._store.replace(targets=m._store.targets.astype(np.int8) - 1),
        lambda m: m._store.replace(targets=m._store.targets[:-1]),
        lambda m: m._store.replace(rows=m._store.rows * np.nan),
        lambda m: m._store.replace(weights=np.ones(3)),
        lambda m: setattr(m, "feature_weights_", np.ones(1)),
        lambda m: setattr(m, "n_features_in_", 5),
        lambda m: setattr(m._store, "next_id", 2**63),
        lambda m: setattr(m, "feature_names_in_", np.array(["u"], object)),
        lambda m: setattr(m, "effective_metric_", "heom"),
    ],
)
def test_a_forged_model_is_refused(forge, tmp_path):
    model = KNeighborsClassifier().fit(X, Y[:, 0])
    forge(model)
    setaccio.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match="valid model"):
        setaccio.load(tmp_path / "model")
