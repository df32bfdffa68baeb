import numpy as np
import pytest
from scipy import sparse

from setaccio import KNeighborsClassifier, KNeighborsClassifierCV, NearestNeighbors, condense, edit
from setaccio.learner import copying

X = np.random.default_rng(0).integers(256, size=(200, 6)).astype(np.float32)
Y = X[:, 0] > X[:, 1]


@pytest.fixture
def always(monkeypatch):
    monkeypatch.setattr(copying, "_WORTHWHILE", 0)
    monkeypatch.setattr(copying, "_PROBE", 1)  # leaves the checking to the kernel


@pytest.mark.parametrize("odd", [0.5, 254.999, -1, 256, 1e30, 1e-30, np.nan])
def test_one_other_value_keeps_the_rows_as_they_are(always, odd):
    rows = X.copy()
    assert (copying.compact_copy(rows, 2) == X).all()
    rows[-1, -1] = odd
    assert copying.compact_copy(rows, 2) is None


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_later_rows_lose_nothing(always, form):
    model = KNeighborsClassifier(1).fit(form(X), Y)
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
        lambda: NearestNeighbors(scale="standard").fit(sparse.csr_array(X)).kneighbors()[0],
        lambda: edit(X, Y),
        lambda: condense(X, Y),
    ],
)
def test_bytes_change_no_answer(answer, monkeypatch):
    expected = answer()
    monkeypatch.setattr(copying, "_WORTHWHILE", 0)
    np.testing.assert_allclose(answer(), expected, rtol=1e-12)


@pytest.mark.parametrize("metric", ["jaccard", "hamming"])
@pytest.mark.parametrize("dtype", [bool, np.float32])
def test_mostly_zero_rows_go_sparse_and_change_no_answer(metric, dtype, monkeypatch):
    rng = np.random.default_rng(0)
    rows = (rng.integers(-2, 3, (300, 150)) * (rng.random((300, 150)) < 0.03)).astype(dtype)
    rows[7], later = 1, rng.integers(0, 3, (20, 150)) / 2

    def answers(is_sparse):
        model = NearestNeighbors(metric=metric).fit(rows).partial_fit(later)
        assert sparse.issparse(model._store.rows) == is_sparse
        assert model.holds(rows).all()
        return model.kneighbors(np.vstack([rows, later]))

    expected = answers(False)
    monkeypatch.setattr(copying, "_WORTHWHILE", 0)
    np.testing.assert_array_equal(answers(True), expected)


@pytest.mark.parametrize("metric", ["euclidean", "jaccard"])
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
@pytest.mark.parametrize("row", [0, 199])
def test_every_way_of_copying_refuses_what_is_not_finite(always, metric, bad, row, monkeypatch):
    monkeypatch.setattr(copying, "_STEP", 256)
    rows = np.zeros_like(X)
    rows[row, 5] = bad
    with pytest.raises(ValueError, match=f"at row {row}, column 5"):
        NearestNeighbors(metric=metric).fit(rows)
