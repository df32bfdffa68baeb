"""Estimators with ``device="cuda"``, against the same ones on the CPU."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import setaccio
from setaccio import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    KNeighborsTransformer,
    NearestNeighbors,
)
from setaccio.compute.card import on_card, to_card
from tests.neighbors import differential

pytestmark = pytest.mark.usefixtures("torch")

X, QUERIES = np.split(np.random.default_rng(0).normal(size=(640, 37)).astype(np.float32), [600])
Y = np.arange(600) % 3


def twins(model):
    return clone(model).set_params(device="cuda"), model


def assert_same_neighbors(gpu, cpu, queries=QUERIES):
    np.testing.assert_array_equal(gpu.kneighbors(queries), cpu.kneighbors(queries))


@pytest.fixture(params=["torch", "cupy"])
def put(request):
    """A function that copies an array to the card, as an array of one library."""
    library = pytest.importorskip(request.param)
    return library.array if request.param == "cupy" else lambda array: library.tensor(array).cuda()


@pytest.mark.parametrize("seed", range(30))
def test_votes_ties_weights_scaling_and_windows_follow_the_reference(seed, monkeypatch):
    for kind in (KNeighborsClassifier, KNeighborsRegressor):
        monkeypatch.setattr(
            differential, kind.__name__, lambda *a, kind=kind, **k: kind(*a, device="cuda", **k)
        )
    differential.check(seed)


def test_scikit_learn_accepts_it():
    check_estimator(NearestNeighbors(device="cuda"), on_skip=None)


def test_arrays_on_the_card_stay_there(put, torch, monkeypatch):
    gpu, cpu = twins(KNeighborsClassifier())
    rows = np.random.default_rng(1).normal(size=(3000, 400)).astype(np.float32)
    labels, fetched, fetch = np.arange(3000) % 3, [], torch.Tensor.cpu
    monkeypatch.setattr(torch.Tensor, "cpu", lambda t: fetched.append(t.nbytes) or fetch(t))
    gpu.fit(put(rows[:2000]), put(labels[:2000])).partial_fit(put(rows[2000:]), labels[2000:])
    answers = gpu.predict_proba(put(rows[:200]))
    assert 0 < sum(fetched) < rows.nbytes / 20
    assert on_card(gpu._store.held)
    np.testing.assert_array_equal(answers, cpu.fit(rows, labels).predict_proba(rows[:200]))


def test_the_model_owns_its_rows(put):
    gpu, cpu = twins(NearestNeighbors())
    gpu.fit(rows := put(X))
    rows[:] = 0
    assert_same_neighbors(gpu, cpu.fit(X))


def test_views_and_half_precision(put):
    gpu, cpu = twins(NearestNeighbors())
    halves = X.astype(np.float16)
    gpu.fit(put(halves.T.copy()).T[1::2])
    np.testing.assert_array_equal(
        gpu.kneighbors(put(X)[3:9]), cpu.fit(halves[1::2]).kneighbors(X[3:9])
    )


def test_a_view_that_runs_backwards():
    gpu, cpu = twins(NearestNeighbors())
    assert_same_neighbors(gpu.fit(pytest.importorskip("cupy").array(X)[::-1]), cpu.fit(X[::-1]))


def test_a_tensor_that_needs_gradients(torch):
    gpu, cpu = twins(NearestNeighbors())
    rows = to_card(X).bfloat16().requires_grad_()
    assert_same_neighbors(gpu.fit(rows), cpu.fit(rows.detach().float().cpu().numpy()))


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        sparse.csr_array,
        lambda rows: np.broadcast_to(rows, rows.shape),  # read-only
        lambda rows: rows.astype(">f8"),
        lambda rows: pd.DataFrame(rows).add_prefix("c"),
        lambda rows: pd.DataFrame(rows).add_prefix("c").to_dict("records"),
    ],
)
def test_inputs_on_the_host(form):
    gpu, cpu = (
        model.fit(form(X[:99]), Y[:99]).partial_fit(form(X[99:]), Y[99:])
        for model in twins(KNeighborsRegressor(weights="distance"))
    )
    np.testing.assert_array_equal(gpu.predict(form(QUERIES)), cpu.predict(form(QUERIES)))


def test_sparse_and_dense_meet():
    gpu, cpu = twins(NearestNeighbors())
    assert_same_neighbors(gpu.fit(X), cpu.fit(X), sparse.csr_array(QUERIES))
    gpu, cpu = (model.fit(sparse.csr_array(X)) for model in (gpu, cpu))
    assert_same_neighbors(gpu.partial_fit(to_card(X + 1)), cpu.partial_fit(X + 1))


@pytest.mark.parametrize(
    "settings",
    [
        {"device": "cpu"},
        {"metric": "chebyshev"},
        {"metric": "sqeuclidean"},
        {"metric": "gower"},
        {"metric": "cosine", "scale": "standard"},
        {"p": 1, "metric_params": {"w": np.arange(37)}},
    ],
)
def test_any_settings_take_arrays_on_the_card(settings):
    gpu = NearestNeighbors(device="cuda").set_params(**settings).fit(to_card(X))
    expected = NearestNeighbors(**settings).fit(X).kneighbors(QUERIES)
    np.testing.assert_array_equal(gpu.kneighbors(to_card(QUERIES)), expected)


def test_every_kind_of_change_and_question():
    gpu, cpu = twins(KNeighborsClassifier(3))
    for model, place in ((gpu, to_card), (cpu, np.asarray)):
        model.fit(place((X * 2**25).astype(np.int32) | 1), Y).predict(QUERIES)
        model.partial_fit(place(X[:50]), Y[:50]).forget(range(0, 600, 7))
        model.correct(place(QUERIES[:2]), [7, 8]).learn_one(dict(enumerate(X[51])), 2)
    assert on_card(gpu._store.held)
    np.testing.assert_array_equal(gpu._store.rows, cpu._store.rows)
    assert_same_neighbors(gpu, cpu, None)
    assert list(map(str, gpu.explain(to_card(QUERIES)))) == list(map(str, cpu.explain(QUERIES)))
    assert gpu.holds(to_card(X[49:51])).tolist() == [True, False]
    assert gpu.predict_one(dict(enumerate(QUERIES[1]))) == 8


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_scaling_catches_up_with_new_rows(metric):
    gpu, cpu = twins(NearestNeighbors(metric=metric, scale="standard"))
    for part in np.split(X, [590, 594, 595]):
        assert_same_neighbors(gpu.partial_fit(part), cpu.partial_fit(part))


def test_graphs():
    gpu, cpu = twins(KNeighborsTransformer())
    assert (gpu.fit_transform(to_card(X)) != cpu.fit_transform(X)).nnz == 0
    gpu, cpu = (
        model.fit(X).radius_neighbors_graph() for model in twins(NearestNeighbors(radius=7))
    )
    assert gpu.nnz
    assert (gpu != cpu).nnz == 0


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.where(np.arange(600)[:, None] == 7, np.nan, X), "NaN at row 7, column 0"),
        (np.where(np.arange(37) == 3, np.inf, X), "infinity at row 0, column 3"),
        (X[0], "Expected 2D array"),
        (X[:0], "0 sample"),
        (X[:, :5], "5 features"),
        (X * 1j, "Complex"),
    ],
)
def test_bad_rows_get_the_usual_errors(bad, message, put):
    model = NearestNeighbors(device="cuda").fit(X)
    for method in (model.partial_fit, model.kneighbors):
        for rows in (bad, put(bad)):
            with pytest.raises(ValueError, match=message):
                method(rows)
    assert_same_neighbors(model, NearestNeighbors().fit(X))


def test_rows_that_outgrow_the_card_move_to_the_host():
    gpu, cpu = twins(NearestNeighbors())
    with mock.patch("setaccio.learner.on_card.room", return_value=X.nbytes):
        assert on_card(gpu.fit(X[:100])._store.held)
        assert not on_card(gpu.partial_fit(to_card(X[100:400])).partial_fit(X[400:])._store.held)
        assert_same_neighbors(gpu, cpu.fit(X))
        assert not on_card(gpu.fit(to_card(X))._store.held)
        assert_same_neighbors(gpu, cpu, X)


def test_a_model_moves_between_devices(tmp_path):
    gpu, cpu = (model.fit(X, Y) for model in twins(KNeighborsClassifier()))
    assert_same_neighbors(pickle.loads(pickle.dumps(gpu)), cpu)
    for model, other in ((gpu, "cpu"), (cpu, "cuda")):
        setaccio.save(model, tmp_path / "model")
        opened = setaccio.load(tmp_path / "model")
        assert opened.device == model.device
        assert_same_neighbors(opened, cpu)
        assert_same_neighbors(opened.set_params(device=other), cpu)
    assert_same_neighbors(gpu.set_params(device="cpu").partial_fit(X, Y), cpu.partial_fit(X, Y))
    assert not on_card(gpu._store.held)


def test_threads_on_streams_of_their_own(torch):
    gpu, cpu = (model.fit(X) for model in twins(NearestNeighbors()))

    def ask(shift):
        with torch.cuda.stream(torch.cuda.Stream()):
            assert_same_neighbors(gpu, cpu, QUERIES + shift)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(ask, range(12)))
