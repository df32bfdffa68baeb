"""What ``device="cuda"`` does on a machine that has no GPU. These tests run everywhere."""

import pickle

import pytest

import setaccio
from setaccio import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    KNeighborsTransformer,
    NearestNeighbors,
)
from setaccio.compute import card

X, Y = [[0.0], [1.0], [9.0]], [0, 0, 1]


@pytest.fixture(autouse=True)
def nothing_installed(monkeypatch):
    monkeypatch.setattr(card, "find_spec", lambda name: None)


@pytest.mark.parametrize(
    "kind", [KNeighborsClassifier, KNeighborsRegressor, KNeighborsTransformer, NearestNeighbors]
)
def test_the_error_says_what_to_do(kind):
    model = kind(n_neighbors=1, device="cuda")
    with pytest.raises(RuntimeError, match=r"setaccio\[gpu\].*device='cpu'"):
        model.fit(X, Y)
    assert not hasattr(model, "n_samples_seen_")
    model.set_params(device="cpu").fit(X, Y).set_params(device="cuda")
    for queries in (X, None):
        with pytest.raises(RuntimeError, match="device='cuda' cannot be used"):
            model.kneighbors(queries)


def test_an_unknown_device_is_refused():
    with pytest.raises(ValueError, match="'device' parameter"):
        NearestNeighbors(device="gpu").fit(X)
    with pytest.raises(ValueError, match="'device' parameter"):
        NearestNeighbors().fit(X).set_params(device="gpu").kneighbors(X)


def test_a_model_saved_on_a_gpu_opens_on_the_cpu(tmp_path):
    model = KNeighborsClassifier(1).fit(X, Y).set_params(device="cuda")
    setaccio.save(model, tmp_path / "model")
    for load in (
        lambda: setaccio.load(tmp_path / "model"),
        lambda: pickle.loads(pickle.dumps(model)),
    ):
        with pytest.warns(UserWarning, match="now has device='cpu'"):
            opened = load()
        assert opened.device == "cpu"
        assert opened.predict([[8.0]]).tolist() == [1]
