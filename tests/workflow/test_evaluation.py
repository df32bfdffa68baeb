import json

import numpy as np
import pytest
from sklearn import metrics
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict

import setaccio
from setaccio.files import Reader, source
from setaccio.workflow import Model, evaluate, fit_source, insights
from setaccio.workflow.folds import make_folds
from tests.workflow.made import blobs, customers, mail


def noisy(count, classes, seed=0):
    random = np.random.default_rng(seed)
    y = np.array(classes)[random.integers(0, len(classes), count)]
    return random.normal(size=(count, 3)) + (y == classes[0])[:, None], y


@pytest.mark.parametrize("classes", [("active", "idle", "idle", "idle"), ("a", "b", "c")])
def test_scores_are_scikit_learns_on_the_same_folds(classes):
    X, y = noisy(200, classes)
    result = evaluate(X, y, ["knn"]).results[0]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    proba = cross_val_predict(
        setaccio.KNeighborsClassifier(), X, y, cv=folds, method="predict_proba"
    )
    names = np.unique(y)
    guesses, wanted = names[proba.argmax(axis=1)], y[:, None] == names
    if len(names) == 2:  # the rare class is the first
        wanted, proba = wanted[:, 0], proba[:, 0]
        assert result.score("f1") == pytest.approx(metrics.f1_score(y, guesses, pos_label="active"))
    assert result.predictions.tolist() == guesses.tolist()
    assert result.scores == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, guesses),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, guesses),
            "f1_macro": metrics.f1_score(y, guesses, average="macro"),
            "average_precision": metrics.average_precision_score(wanted, proba),
            "roc_auc": metrics.roc_auc_score(wanted, proba),
        }
    )
    assert result.score("matthews_corrcoef") == pytest.approx(metrics.matthews_corrcoef(y, guesses))
    np.testing.assert_array_equal(result.confusion(), metrics.confusion_matrix(y, guesses))
    precision, recall, _, _ = metrics.precision_recall_fscore_support(y, guesses, average=None)
    assert [entry["precision"] for entry in result.per_class()] == pytest.approx(precision)
    assert [entry["recall"] for entry in result.per_class()] == pytest.approx(recall)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("stratify", [True, False])
def test_the_folds_are_scikit_learns(stratify):
    random = np.random.default_rng(0)
    for _ in range(30):
        y, count = random.geometric(0.5, random.integers(40, 90)), int(random.integers(2, 8))
        splitter = (StratifiedKFold if stratify else KFold)(count, shuffle=True, random_state=0)
        np.testing.assert_equal(make_folds(y, count, stratify), list(splitter.split(y, y)))


def test_random_labels_score_chance():
    frame, _ = customers(400)
    labels = np.random.default_rng(1).choice(["a", "b"], 400)
    for result in evaluate(frame, labels, ["auto", "tree"], folds=3).results:
        assert 0.4 < result.scores["accuracy"] < 0.6


def test_a_rare_class_is_not_judged_by_accuracy():
    evaluation = evaluate(*noisy(400, ("active", *["idle"] * 15)), folds=2)
    assert evaluation.ranked_by == "average_precision"
    assert evaluation.best.model.learner_.scoring_ != "accuracy"
    assert evaluation.baseline.scores["accuracy"] > 0.9


def test_a_stream_predicts_each_row_before_it_learns_it():
    X, y = noisy(60, ("a", "b", "c"))
    evaluation = evaluate(X, y, ["knn"], stream=True)
    fresh = setaccio.KNeighborsClassifier()
    expected = [fresh.fit(X[:row], y[:row]).predict(X[[row]]).item() for row in range(1, 60)]
    assert evaluation.results[0].predictions.tolist() == [None, *expected]
    majority, previous = evaluation.baselines
    assert previous.predictions.tolist() == [None, *y[:-1]]
    so_far = [max("abc", key=list(y[:row]).count) for row in range(1, 60)]
    assert majority.predictions.tolist() == [None, *so_far]


def test_a_test_set_may_have_a_class_that_training_lacks():
    evaluation = evaluate(
        [[0], [1], [9]], list("aac"), ["rote"], test=([[0], [5], [9]], list("abc"))
    )
    found = json.loads(json.dumps(evaluation.to_dict(), allow_nan=False))["results"][0]
    assert (found["accuracy"], found["answered"]) == pytest.approx((2 / 3, 2 / 3))
    assert found["classes"][1] == {"class": "b", "rows": 1, "precision": None, "recall": 0}


def test_accuracy_against_the_share_answered_is_what_unsure_gives():
    (X, y), test = noisy(200, ("a", "b")), noisy(100, ("a", "b"), seed=1)
    result = evaluate(X, y, ["knn"], test=test).results[0]
    for point in result.when_unsure():
        answers = result.model.answer(test[0], unsure_below=point["below"])
        assert point["answered"] == np.mean(~answers.unsure)
        assert point["accuracy"] == np.mean((answers.predictions == test[1])[~answers.unsure])


def test_flipped_labels_are_the_suspects_and_the_telling_columns_matter():
    X, y = blobs(150)
    y[[10, 70]] = (y[[10, 70]] + 1) % 3
    assert sorted(evaluate(X, y, ["knn"]).best.suspects(2)) == [10, 70]
    model = Model("tree").fit(*customers(300))
    ranking = insights.importances(model, *customers(200, seed=1))[1]
    assert {name for name, _ in ranking[:2]} == {"plan", "usage"}


def test_accuracy_against_k_is_leave_one_out():
    X, y = noisy(80, ("a", "b", "c"))
    ks, accuracies = insights.accuracy_against_k(Model("knn").fit(X, y), X, y, most=6)
    expected = [np.mean(setaccio.KNeighborsClassifier(k).fit(X, y).predict(None) == y) for k in ks]
    assert accuracies.tolist() == expected


@pytest.mark.parametrize(
    "model", [Model(), Model("winnow2"), Model(positive="spam", max_false_positives=0.02)]
)
def test_a_large_file_sorted_by_class_is_learned_in_chunks(model, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 1 << 15)
    texts, labels = mail(2500, clarity=0.95)
    path = tmp_path / "sorted.csv"
    rows = sorted(zip(labels, texts, strict=True))
    path.write_text("label,text\n" + "".join(f"{label},{text}\n" for label, text in rows))
    reader = Reader(path)
    monkeypatch.setattr(Reader, "read", lambda _: pytest.fail("the file was read whole"))
    fit_source(model.set_params(params={"max_iter": 3}), reader)
    assert model.score(*mail(300, seed=1, clarity=0.95)) > 0.88
    held_out = (
        0 if model.cutoff_ is None else model.cutoff_.negatives + np.sum(labels == "spam") // 10
    )
    assert model.n_samples_seen_ == 2500 - held_out


def test_measurements_take_a_named_score():
    X = np.arange(40.0)[:, None]
    best = evaluate(X, X.ravel() ** 1.5, "knn").best
    assert best.score("neg_mean_absolute_error") == -best.scores["mean_absolute_error"]
