"""Input that every learner must read alike, or refuse."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import setaccio

X = pd.DataFrame(np.tile(np.eye(3), (4, 1)), columns=["a", "b", "c"])
Y = np.tile([0, 1, 2], 4)
LAZY = [
    setaccio.KNeighborsClassifier(1),
    setaccio.KNeighborsRegressor(1),
    setaccio.KNeighborsClassifierCV([1], metric="euclidean", scale=None, feature_weights=None),
    setaccio.LazyTreeClassifier(),
    setaccio.RoteClassifier(),
]
ALL = [*LAZY, setaccio.BalancedWinnow(), setaccio.Winnow2(threshold=0.5)]


@pytest.mark.parametrize("model", ALL, ids=type)
def test_a_pandas_row_is_read_by_name(model):
    model = clone(model)
    for (_, row), label in zip(X.iterrows(), Y, strict=True):
        model.learn_one(row, label)
    assert model.predict_one({"c": 0, "b": 0, "a": 1}) == 0
    backwards = X.iloc[0, ::-1]
    assert model.predict_one(backwards) == 0
    if hasattr(model, "predict_proba_one"):
        assert model.predict_proba_one(backwards) == model.predict_proba_one(dict(backwards))


@pytest.mark.parametrize("model", LAZY, ids=type)
@pytest.mark.parametrize("mask", [Y == 2, pd.Series(Y == 2), [True, False], True])
def test_forget_takes_no_mask_for_the_ids_0_and_1(model, mask):
    model = clone(model).fit(X, Y)
    with pytest.raises(
        ValueError, match=r"An id must be a string or a number, but is (True|False)"
    ):
        model.forget(mask)
    assert model.ids_.tolist() == list(range(12))


@pytest.mark.parametrize("model", ALL, ids=type)
def test_a_masked_label_is_missing(model):
    with pytest.raises(ValueError, match=r"no label|NaN"):
        clone(model).fit(X, np.ma.masked_equal(Y, 1))


@pytest.mark.parametrize(("dtype", "label"), [(np.uint64, -1), (np.int64, 1.0)])
def test_a_label_of_another_dtype_does_not_merge_classes(dtype, label):
    classes = (Y + 2**60).astype(dtype)
    model = setaccio.KNeighborsClassifier(1).fit(X, classes)
    with pytest.raises(ValueError, match="without rounding"):
        model.partial_fit(X[:1], [label])
    assert model.predict(X).tolist() == classes.tolist()


@pytest.mark.parametrize("model", ALL, ids=type)
def test_a_model_of_unnamed_columns_refuses_names(model):
    model, x = clone(model).fit(X.to_numpy(), Y), {"a": 1, "b": 0, "c": 0}
    calls = [model.predict_one, lambda x: model.predict([x]), lambda x: model.learn_one(x, 0)]
    if hasattr(model, "predict_proba_one"):
        calls.append(model.predict_proba_one)
    for call in calls:
        with pytest.raises(ValueError, match="without column names, so it has no column 'a'"):
            call(x)
    assert model.n_samples_seen_ == len(X)


@pytest.mark.parametrize("learner", [setaccio.BalancedWinnow, setaccio.Winnow2])
@pytest.mark.parametrize(("was", "now"), [(float, str), (str, float)])
def test_winnow_refuses_a_column_that_changed_its_kind(learner, was, now):
    model, changed = learner().fit(X.astype({"b": was}), Y), X.astype({"b": now})
    for call in (model.predict, lambda frame: model.partial_fit(frame, Y)):
        with pytest.raises(ValueError, match=r"Column 'b' held (numbers|text) in training"):
            call(changed)
    assert model.n_samples_seen_ == len(X)
