import dataclasses
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from setaccio.learner import (
    Classifier,
    Explanation,
    all_or_nothing,
    check_labels,
    check_rows,
    check_sample_weight,
    class_weights,
    encode_labels,
    raise_winners,
)
from setaccio.printing import printable


@pytest.mark.parametrize("dtype", [str, object])
def test_classes_grow_and_stay_sorted(dtype):
    first = encode_labels(check_labels(np.array(["m", "c", "m"], dtype)))
    assert (first.classes.tolist(), first.codes.tolist()) == (["c", "m"], [1, 0, 1])
    assert encode_labels(check_labels(["m"]), first.classes).moved is None
    classes, codes, moved = encode_labels(check_labels(["mm", "a", "c"]), first.classes)
    assert classes.tolist() == ["a", "c", "m", "mm"]
    assert (codes.tolist(), moved.tolist()) == ([3, 0, 1], [1, 2])
    with pytest.raises(ValueError, match="labels are numbers"):
        encode_labels(check_labels([1]), classes)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", 1], "int and str"),
        (["a", np.nan], "row 1"),
        (pd.Series(["a", None]), "row 1"),
        (pl.Series(["a", None]), "row 1"),
        (pl.Series([1, None]), "row 1"),
        ([0.5, 1], "continuous"),
        ([1, 2, 3], "X has 2 rows"),
        (None, "requires y"),
    ],
)
def test_bad_labels_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        check_labels(y, 2)


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, sparse.csc_array, pd.DataFrame])
def test_a_bad_value_is_placed(form):
    with pytest.raises(ValueError, match="NaN at row 1, column 2"):
        check_rows(form(np.array([[0, 1, 0], [2, 0, np.nan]])))
    assert check_rows(form(np.full((2, 2), 1e308))).shape == (2, 2)


def test_sparse_rows_become_canonical_in_a_copy():
    X = sparse.csr_array(([1.0, 0.0, 2.0, 3.0], [2, 1, 0, 2], [0, 4]), shape=(1, 3))
    X.has_canonical_format = True
    rows = check_rows(X)
    assert (rows.indices.tolist(), rows.data.tolist()) == ([0, 2], [2, 4])
    assert X.indices.tolist() == [2, 1, 0, 2]


@pytest.mark.parametrize(
    ("form", "part", "values"),
    [
        ("csr", "indices", [0, 1, 3]),
        ("csr", "indices", [0, -1, 2]),
        ("csr", "indptr", [0, 9, 2, 3]),
        ("csr", "indptr", [0, 9, 0, 0]),
        ("csc", "indices", [0, 1, 10**6]),
        ("coo", "col", [0, 1, 10**6]),
    ],
)
def test_a_broken_sparse_matrix_is_refused(form, part, values):
    X = sparse.eye_array(3, format=form)
    getattr(X, part)[:] = values
    with pytest.raises(ValueError, match="broken sparse"):
        check_rows(X)


def test_weights():
    with pytest.raises(ValueError, match="row 1"):
        check_sample_weight([1, -1], 2)
    classes, totals = np.array(["a", "b", "c"]), np.array([1.0, 4.0, 0.0])
    assert class_weights("balanced", classes, totals).tolist() == [2.5, 0.625, 1]
    assert class_weights({"b": 3, "z": 2}, classes, totals).tolist() == [1, 3, 1]


def test_a_tied_winner_becomes_the_argmax():
    proba = raise_winners(np.array([[0.5, 0.5], [0.25, 0.75]]), np.array([1, 1]))
    assert proba.tolist() == [[0.5, np.nextafter(0.5, 1)], [0.25, 0.75]]


class Counter(Classifier):
    @all_or_nothing
    def fit(self, X, y):
        self._unlearn()
        self.n_samples_seen_ = self._check_rows(X, reset=True).shape[0]
        self.classes_ = encode_labels(check_labels(y, self.n_samples_seen_)).classes
        return self


def test_a_failed_fit_changes_nothing():
    model = Counter().fit(pl.DataFrame({"a": [1, 2]}), [0, 1])
    with pytest.raises(ValueError, match="inconsistent"):
        model.fit([[1, 2, 3]], [0, 1])
    assert (model.n_samples_seen_, model.feature_names_in_.tolist()) == (2, ["a"])
    assert Counter().predict_one({}) is None


def test_explanations_become_json():
    @dataclasses.dataclass(frozen=True)
    class Reasons(Explanation):
        votes: dict

    reasons = Reasons(np.str_("a"), {np.int64(1): np.array([0.5, np.nan])})
    assert json.dumps(reasons.to_dict()) == '{"prediction": "a", "votes": {"1": [0.5, null]}}'
    assert printable("é\x1b[2J\n") == "é\\x1b[2J\\n"


@pytest.mark.parametrize("fill", [0.0, 1.0])
def test_a_frame_of_sparse_columns(fill):
    rows = check_rows(pd.DataFrame(np.eye(2)).astype(pd.SparseDtype(float, fill)))
    assert sparse.issparse(rows) == (fill == 0)
    assert (rows == np.eye(2)).all()


@pytest.mark.parametrize("dtype", [str, float, int, "u1", object])
@pytest.mark.parametrize("rare", [0, 7, 250])
def test_a_class_of_one_row_among_many_is_found(dtype, rare):
    labels = np.tile([3, 5], 2000)
    labels[1] = rare
    classes, codes, _ = encode_labels(labels := labels.astype(dtype))
    assert classes.tolist() == sorted(set(labels.tolist()))
    assert (classes[codes] == labels).all()
