import itertools

import pytest
from river import datasets, ensemble, evaluate, metrics, preprocessing

import setaccio
from setaccio.river import wrap


@pytest.mark.parametrize(
    ("name", "options", "accuracy"),
    [
        ("BalancedWinnow", {}, 0.8),
        ("Winnow1", {"threshold": 4}, 0.4),
        ("Winnow2", {"threshold": 4}, 0.5),
        ("KNeighborsClassifier", {}, 0.8),
        ("KNeighborsClassifierCV", {}, 0.7),
        ("LazyTreeClassifier", {}, 0.75),
        ("RoteClassifier", {}, 0.0),
    ],
)
def test_progressive_validation(name, options, accuracy):
    model = getattr(setaccio, name)(**options)
    stream = itertools.islice(datasets.Phishing(), 200)
    scores = evaluate.progressive_val_score(
        stream, wrap(model), metrics.Accuracy() + metrics.LogLoss()
    )
    assert scores[0].get() > accuracy
    assert model.n_samples_seen_ == 200


def test_pipelines_and_ensembles_get_fresh_copies():
    model = wrap(setaccio.BalancedWinnow(max_features=20))
    bagged = preprocessing.StandardScaler() | ensemble.BaggingClassifier(model, 3, seed=0)
    assert evaluate.progressive_val_score(datasets.Phishing(), bagged, metrics.ROCAUC()).get() > 0.9
    assert model.predict_one({}) is None
    model.learn_one({"a": 1}, "x")
    assert model.clone().predict_one({}) is None
    assert model.clone(include_attributes=True).predict_one({}) == "x"
    assert model.clone().model.max_features == 20
