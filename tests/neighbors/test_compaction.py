import numpy as np
import pytest

from setaccio import KNeighborsClassifier, KNeighborsClassifierCV, condense, edit
from setaccio.learner import compaction

X = np.random.default_rng(0).integers(256, size=(200, 6)).astype(np.float32)
Y = X[:, 0] > X[:, 1]


@pytest.fixture
def always(monkeypatch):
    monkeypatch.setattr(compaction, "_WORTHWHILE", 0)
    monkeypatch.setattr(compaction, "_PROBE", 2)  # leaves the checking to the kernel


@pytest.mark.parametrize("odd", [0.5, 254.999, -1, 256, 1e30, 1e-30, np.nan])
def test_one_other_value_keeps_the_rows_as_they_are(always, odd):
    rows = X.copy()
    assert (compaction.as_bytes(rows, 2) == X).all()
    rows[-1, -1] = odd
    assert compaction.as_bytes(rows, 2) is None


def test_later_rows_lose_nothing(always):
    model = KNeighborsClassifier(1).fit(X, Y)
    assert model._store.rows.dtype == np.uint8
    model.partial_fit(X[:1] - 300.5, Y[:1])
    distances, rows = model.kneighbors(np.vstack([X[:1] - 300.5, X[:1]]))
    assert distances.ravel().tolist() == [0, 0]
    assert rows.ravel().tolist() == [200, 0]


@pytest.mark.parametrize(
    "answer",
    [
        lambda: KNeighborsClassifier(scale="robust").fit(X, Y).kneighbors(X + 0.5)[0],
        lambda: KNeighborsClassifier(metric="canberra").fit(X, Y).kneighbors()[0],
        lambda: KNeighborsClassifier(metric="mahalanobis").fit(X, Y).kneighbors()[0],
        lambda: KNeighborsClassifier(feature_weights="winnow").fit(X, Y).feature_weights_,
        lambda: KNeighborsClassifierCV(metric="manhattan").fit(X, Y).cv_results_["mean_test_score"],
        lambda: edit(X, Y),
        lambda: condense(X, Y),
    ],
)
def test_bytes_change_no_answer(answer, monkeypatch):
    expected = answer()
    monkeypatch.setattr(compaction, "_WORTHWHILE", 0)
    np.testing.assert_allclose(answer(), expected, rtol=1e-12)
