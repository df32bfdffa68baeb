import numpy as np
import pytest
from scipy.stats import binom

from setaccio.workflow import Cutoff, Model, negatives_needed
from tests.workflow.made import customers, mail


@pytest.mark.parametrize("limit", [0.002, 0.01, 0.05, 0.3])
def test_the_rows_needed_are_the_fewest_that_bound_the_rate(limit):
    n = negatives_needed(limit)
    assert (1 - limit) ** n <= 0.05 < (1 - limit) ** (n - 1)
    Cutoff.from_scores(np.linspace(0, 1, n), np.zeros(n, bool), "spam", limit)
    with pytest.raises(ValueError, match=f"needs {n:,} held-out rows.*Label 1 more"):
        Cutoff.from_scores(np.zeros(n - 1), np.zeros(n - 1, bool), "spam", limit)


def test_the_cutoff_is_the_lowest_that_keeps_the_bound():
    n, limit = 3000, 0.01
    cutoff = Cutoff.from_scores(np.arange(n) / n, np.zeros(n, bool), "spam", limit)
    passed = cutoff.false_positives
    assert binom.cdf(passed, n, limit) <= 0.05 < binom.cdf(passed + 1, n, limit)


def test_the_true_rate_passes_the_limit_once_in_twenty():
    random, negatives = np.random.default_rng(0), np.zeros(1000, bool)
    thresholds = [
        Cutoff.from_scores(random.random(1000), negatives, 1, 0.05).threshold for _ in range(1000)
    ]
    assert 0.02 < np.mean(1 - np.array(thresholds) > 0.05) < 0.065  # the scores are uniform


def test_ties_at_the_threshold_are_negative():
    cutoff = Cutoff.from_scores(np.full(100, 0.6), np.zeros(100, bool), "b", 0.1)
    probabilities = np.array([[0.1, 0.6, 0.3], [0.3, 0.61, 0.09]])
    assert cutoff.decide(probabilities, np.array(list("abc"))).tolist() == [2, 1]


@pytest.mark.parametrize("learner", ["winnow", "knn"])
def test_a_limit_holds_on_new_rows(learner):
    train, (texts, labels) = mail(1000, clarity=0.75), mail(3000, seed=1, clarity=0.75)

    def false_positive_rate(model):
        return np.mean(model.fit(*train).predict(texts)[labels == "ham"] == "spam")

    params = {"n_neighbors": 7, "weights": "distance"} if learner == "knn" else {}
    limited = Model(learner, params, positive="SPAM", max_false_positives=0.02)
    assert 0 < false_positive_rate(limited) <= 0.02 < false_positive_rate(Model(learner, params))


@pytest.mark.parametrize("learner", ["winnow", "winnow2", "knn", "tree", "rote"])
def test_corrections_hold(learner):
    model = Model(learner).fit(*customers(80))
    X, y = customers(3, seed=3)
    y = np.where(y == "stays", "leaves", "stays")
    assert (model.correct(X[:1], y[:1]).predict(X[:1]) == y[:1]).all()


def test_corrections_pass_the_cutoff_and_the_check_sets_it_again():
    model = Model(positive="spam", max_false_positives=0.02).fit(*mail(800))
    texts, labels = mail(200, seed=1)
    missed = [t for t, wrong in zip(texts, model.predict(texts) != labels, strict=True) if wrong]
    wanted = labels[model.predict(texts) != labels]
    held_texts, held_labels = mail(600, seed=2)
    model.correct(missed[:5], wanted[:5], check=(held_texts, held_labels))
    assert (model.predict(missed[:5]) == wanted[:5]).all()
    assert model.cutoff_.negatives == np.sum(held_labels == "ham")
    assert np.mean(model.predict(held_texts)[held_labels == "ham"] == "spam") <= 0.02


def test_corrections_that_break_the_limit_are_refused_and_undone():
    model = Model(positive="spam", max_false_positives=0.02).fit(*mail(800))
    texts, labels = mail(300, seed=2)
    before, cutoff = model.predict_proba(texts), model.cutoff_
    poison = [text for text, label in zip(texts, labels, strict=True) if label == "ham"][:30]
    with pytest.raises(ValueError, match="limit"):
        model.correct(poison, ["spam"] * 30, check=(texts, labels))
    np.testing.assert_array_equal(model.predict_proba(texts), before)
    assert model.cutoff_ == cutoff


@pytest.mark.parametrize("mislabelled", [0, 2])
def test_the_limit_holds_on_the_training_rows_too(mislabelled):
    """A word of its own makes a learned text less sure than a new one, which lacks that word."""
    phrases = "win cash now", "see you at lunch", "free prize call", "notes from the meeting"
    texts = [f"{phrases[row % 4]} {row + 100}" for row in range(400)]
    labels = np.array(["spam", "ham"] * 200)
    labels[1 : 2 * mislabelled : 2] = "spam"
    model = Model(positive="spam", max_false_positives=0.05).fit(texts, labels)
    flagged = model.predict(texts) == "spam"
    assert flagged[labels == "ham"].mean() <= (0.05 if mislabelled else 0)
    assert flagged[::2].all()


@pytest.mark.parametrize(
    ("negative", "positive", "expected"),
    [(1e-6, 1 - 1e-6, 0.5), (0, 1, 0.5), (0.1, 0.5, 0.25), (0, 0.2, 0), (0.7, 0.9, 0.7)],
)
def test_a_cut_off_rises_toward_a_half_where_it_loses_no_recall(negative, positive, expected):
    scores = np.repeat([negative, positive], 100).astype(float)
    cutoff = Cutoff.from_scores(scores, scores > negative, "spam", 0.05)
    assert (cutoff.threshold, cutoff.recall) == (pytest.approx(expected), 1)
