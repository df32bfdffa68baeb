from collections import Counter

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from setaccio import KNeighborsClassifier, condense, edit
from setaccio.neighbors import likely_wrong_labels


def test_only_the_stray_row_goes():
    X, y = np.array([0, 1, 2, 3, 4, 5, 2.5, 20, 21, 22, 23])[:, None], [0] * 6 + [1] * 5
    assert edit(X, y).tolist() == [0, 1, 2, 3, 4, 5, 7, 8, 9, 10]
    assert likely_wrong_labels(X, y) == [(6, 1, 0, 1.0)]


@pytest.mark.parametrize("k", [1, 3, 4])
def test_edit_follows_wilsons_rule(k):
    X, y = make_blobs(200, cluster_std=3, random_state=k)
    votes = [Counter(y[line]) for line in cdist(X, X).argsort(axis=1)[:, 1 : k + 1]]
    expected = [row for row, vote in enumerate(votes) if vote[y[row]] == max(vote.values())]
    assert edit(X, y, k).tolist() == edit(sparse.csr_array(X), y, k).tolist() == expected
    assert sorted([*expected, *(s.row for s in likely_wrong_labels(X, y, k))]) == list(range(200))


@pytest.mark.parametrize("params", [{}, {"scale": "standard"}, {"metric": "gower"}])
@pytest.mark.parametrize("digits", [0, 6])
def test_the_condensed_rows_classify_the_rest(params, digits):
    X, y = make_blobs(600, cluster_std=1.5, random_state=2)
    X = X.round(digits)
    kept = condense(X, y, **params)
    rest = np.delete(np.arange(600), kept)
    assert len(kept) < 200
    assert KNeighborsClassifier(1, **params).fit(X[kept], y[kept]).score(X[rest], y[rest]) == 1


def test_one_row_is_kept():
    assert edit([["a"]], [1]).tolist() == condense([["a"]], [1]).tolist() == [0]
