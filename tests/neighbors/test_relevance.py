import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score

from setaccio import KNeighborsClassifier, KNeighborsRegressor
from setaccio.neighbors import relevance


@pytest.mark.parametrize(("scale", "loudness"), [("standard", 1), (None, 100)])
def test_ten_noise_columns_for_each_real_one_cost_under_two_points(scale, loudness):
    X, y = load_iris(return_X_y=True)
    noisy = np.hstack([X, np.random.default_rng(0).normal(0, loudness, (150, 40))])
    plain, weighted = (
        KNeighborsClassifier(scale=scale, feature_weights=w) for w in (None, "winnow")
    )
    clean = cross_val_score(plain, X, y).mean()
    assert cross_val_score(plain, noisy, y).mean() < clean - 0.1
    assert cross_val_score(weighted, noisy, y).mean() > clean - 0.02


@pytest.mark.parametrize("metric", ["gower", "heom", "hvdm"])
def test_it_finds_columns_that_matter_only_together(metric):
    random = np.random.default_rng(0)
    word, size, *noise = random.random((8, 300))
    columns = {
        "word": np.where(word > 0.5, "p", "q"),
        "size": np.where(noise[0] > 0.9, np.nan, size),
    }
    columns |= {
        "id": np.arange(300).astype(str),
        "same": np.ones(300),
        "n1": noise[1],
        "n2": noise[2],
    }
    columns["n3"] = np.where(noise[3] > 0.5, "p", "q")
    y = (word > 0.5) & (size > 0.3) if metric == "hvdm" else (word > 0.5) ^ (size > 0.5)
    model = KNeighborsClassifier(metric=metric, feature_weights="winnow").fit(
        pl.DataFrame(columns), y
    )
    weights = model.named_feature_weights_
    assert set(sorted(weights, key=weights.get)[-2:]) == {"word", "size"}
    assert weights["id"] == weights["same"] == 0


def test_measurements_weigh_columns_too():
    X = np.random.default_rng(0).random((200, 9))
    assert (
        KNeighborsRegressor(feature_weights="winnow").fit(X, X[:, 4]).feature_weights_.argmax() == 4
    )


def test_threads_and_storage_change_nothing(monkeypatch):
    X = np.random.default_rng(0).random((500, 9)).round() * np.arange(9)
    monkeypatch.setattr(relevance, "MOST_COLUMNS", 6)
    dense = KNeighborsClassifier(feature_weights="winnow").fit(X, X[:, 4] > 0)
    monkeypatch.setattr(relevance, "_THREADED_TERMS", 0)
    other = KNeighborsClassifier(feature_weights="winnow").fit(sparse.csr_array(X), X[:, 4] > 0)
    assert_array_equal(other.feature_weights_, dense.feature_weights_)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1, 2]], [0]),
        ([[1, 2], [3, 4]], [0, 0]),
        ([[1, 2], [3, 4]], [0, 1]),
        ([[0, 0]] * 4, [0, 1] * 2),
    ],
)
def test_with_nothing_to_learn_the_weights_are_equal(X, y):
    model = KNeighborsClassifier(feature_weights="winnow", scale="minmax").fit(X, y)
    assert model.feature_weights_.tolist() == [1, 1]


def finished_games():
    """The last boards of noughts and crosses, and whether the first player has won."""
    square = np.arange(9).reshape(3, 3)
    lines = [*square, *square.T, square.diagonal(), square[::-1].diagonal()]
    boards = np.indices([3] * 9).reshape(9, -1).T - 1
    first, second = ((boards[:, lines] == mark).all(axis=2).any(axis=1) for mark in (1, -1))
    over = np.where(second, ~first & (boards.sum(axis=1) == 0), first & (boards.sum(axis=1) == 1))
    return boards[over].astype(str), first[over]


def test_categories_that_vote_by_ties_get_equal_weights():
    """Unequal weights find the same columns, but break the ties and lose ten points."""
    X, y = finished_games()
    noise = np.random.default_rng(0).permuted(np.tile(X, 3), axis=0)
    model = KNeighborsClassifier(metric="heom", feature_weights="winnow")
    weights = model.fit(np.hstack([X, noise]), y).feature_weights_
    assert weights.tolist() == pytest.approx([4] * 9 + [0] * 27)
