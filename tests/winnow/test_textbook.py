import itertools
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from setaccio import Winnow1, Winnow2, mistake_bound
from tests.winnow import differential

WEKA = Path("/usr/share/java/weka.jar")
LECTURE = [[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]], [1, 0, 1]


@pytest.mark.parametrize(
    ("learner", "weights"), [(Winnow1, [2, 0, 0, 2]), (Winnow2, [2, 1, 0.5, 2])]
)
def test_the_worked_example(learner, weights):
    whole, by_row, by_dict = learner().partial_fit(*LECTURE), learner(), learner(threshold=2)
    for row, label in zip(*LECTURE, strict=True):
        by_row.partial_fit([row], [label])
        by_dict.learn_one(dict(enumerate(row)), label)
    for model in (whole, by_row, by_dict, learner(max_iter=1, shuffle=False).fit(*LECTURE)):
        assert (model.coef_.tolist(), model.mistakes_) == ([weights], 3)


@pytest.mark.parametrize("seed", range(12))
def test_each_class_follows_the_reference(seed):
    differential.check_textbook(seed)


def test_fit_stops_after_a_pass_without_a_mistake():
    X = np.random.default_rng(0).random((300, 20)) < 0.2
    assert Winnow1().fit(X, X[:, :3].any(axis=1)).n_iter_ == 2


def test_a_sum_at_the_threshold_predicts_0_and_the_least_excess_predicts_1():
    model = Winnow2(threshold=2, initial_weight=2).partial_fit([[1, 0]], [0], classes=[0, 1])
    assert (model.mistakes_, model.predict([[1, 0]])[0]) == (0, 0)
    model.partial_fit([[1, 1], [1, 0]] * 100, [0, 1] * 100)
    assert model.coef_.tolist() == [[2, 2.0**-99]]
    assert model.predict([[1, 0], [1, 1]]).tolist() == [0, 1]


def test_a_weight_comes_back_from_below_the_least_float():
    model = Winnow2(threshold=2, initial_weight=2)
    model.partial_fit([[1, 1], [1, 0]] * 1200, [0, 1] * 1200)
    assert model.predict([[0, 1]]) == 0
    assert model.partial_fit([[0, 1]] * 1300, [1] * 1300).predict([[0, 1]]) == 1


SETTINGS = [
    (n, k, alpha, threshold)
    for n, k, alpha in itertools.product([8, 100, 1000], [0, 1, 5], [1.25, 2, 5])
    for threshold in (None, 1 / alpha, n, 4 * n)
]


def test_winnow1_keeps_its_bound_on_random_rows():
    rng = np.random.default_rng(0)
    for n, k, alpha, threshold in SETTINGS:
        X = rng.random((400, n)) < rng.choice([0.02, 0.13, 0.4], (400, 1))
        model = Winnow1(alpha, threshold).partial_fit(X, X[:, :k].any(axis=1), [False, True])
        assert model.mistakes_ <= mistake_bound(n, k, alpha, threshold)


def cruellest_row(weights, k, threshold):
    """A row that is sure to be a mistake, and that spends as little irrelevant weight as it can."""
    order = k + np.argsort(weights[k:], kind="stable")
    sums = weights[order].cumsum()
    row = np.zeros(len(weights), bool)
    if len(sums) and sums[-1] > threshold * (1 + 1e-9):
        row[order[: sums.searchsorted(threshold * (1 + 1e-9), "right") + 1]] = True
        return row, False
    if k and weights[:k].min() <= threshold:
        row[weights[:k].argmin()] = True
        row[order[sums <= (threshold - weights[:k].min()) * (1 - 1e-9)]] = True
        return row, True
    return None, None


def test_winnow1_keeps_its_bound_against_an_adversary():
    closest = 0
    for n, k, alpha, threshold in SETTINGS:
        if n == 1000 and threshold == 1 / alpha:
            continue
        model = Winnow1(alpha, threshold).partial_fit(np.zeros((1, n)), [False], [False, True])
        bound = mistake_bound(n, k, alpha, threshold)
        for forced in itertools.count():
            row, label = cruellest_row(model.coef_[0], k, model.threshold_)
            assert forced == model.mistakes_ <= bound
            if row is None:
                break
            model.partial_fit([row], [label])
        closest = max(closest, forced / bound)
    assert closest > 0.75


def test_the_bound_and_what_it_refuses():
    assert mistake_bound(16, 2) == 2 * 2 * (3 + 1) + 2
    assert mistake_bound(100, 3, alpha=3, threshold=9) == pytest.approx(3 * 3 * 3 + 100 / 9)
    for bad in ({"alpha": 1}, {"threshold": 0.49}, {"k": 9}, {"alpha": np.nan}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            mistake_bound(**{"n": 8, "k": 1, **bad})


@pytest.mark.parametrize(("noise", "accuracy"), [(0, 0.99), (0.03, 0.9)])
def test_winnow2_learns_3_of_7(noise, accuracy):
    rng = np.random.default_rng(0)
    X = rng.random((12_000, 200)) < 0.3
    y = X[:, :7].sum(axis=1) >= 3
    model = Winnow2(alpha=1.1).partial_fit(X[2000:], y[2000:] ^ (rng.random(10_000) < noise))
    assert model.score(X[:2000], y[:2000]) > accuracy
    assert set(model.coef_[0].argsort()[-7:]) == set(range(7))


def test_negations_and_the_rule():
    X = pd.DataFrame(np.random.default_rng(0).random((800, 5)) < 0.5, columns=list("abcde"))
    y = np.where(X.a | ~X.d, "yes", "no")
    model = Winnow1(negations=True, max_iter=50).fit(X, y)
    assert model.score(X, y) == 1
    assert str(model) == "yes if a or not d, else no"
    assert model.features_ == list("abcde")
    assert Winnow1(negations=True).fit(X.to_numpy(), y).features_ == [0, 1, 2, 3, 4]
    assert model.coef_.shape == model.negated_coef_.shape == (1, 5)
    assert [model.predict_one(x) for x in ({"d": 1}, {"b": 1})] == ["no", "yes"]
    assert model.explain(X[y == "yes"][lambda rows: ~rows.a])[0].terms[0].feature == "not d"


def test_an_unfinished_rule_shows_its_sum():
    model = Winnow1().partial_fit(*LECTURE)
    assert model.rule(list("abcd")) == "1 if 2 a + 2 d > 2, else 0"


def test_dicts_need_a_threshold_unless_fit_fixed_the_width():
    model = Winnow2()
    with pytest.raises(ValueError, match="threshold"):
        model.learn_one({"a": 1}, 1)
    assert model.predict_one({"a": 1}) is None
    model.fit([{"a": 1, "b": 0}, {"sky": "blue"}], [1, 0]).learn_one({"new": 1}, 1)
    assert (model.threshold_, model.features_[-1]) == (1.5, "new")
    assert model.predict_one({"unseen": 1, "too": 1}) == 1  # each would start with a weight of 1


def test_the_trace_is_the_blackboard():
    model = Winnow1()
    assert "\n".join(map(str, model.trace(*LECTURE, feature_names="abcd"))).splitlines() == [
        "pass 1, example 1: label 1, predicted 0",
        "  1: sum 2 <= 2, promote; weights a=2 b=2 c=1 d=1",
        "pass 1, example 2: label 0, predicted 1",
        "  1: sum 3 > 2, eliminate; weights a=2 b=0 c=0 d=1",
        "pass 1, example 3: label 1, predicted 0",
        "  1: sum 1 <= 2, promote; weights a=2 b=0 c=0 d=2",
    ]
    assert model.n_samples_seen_ == 3


@pytest.mark.skipif(not WEKA.exists(), reason="needs Debian's weka")
@pytest.mark.parametrize("noise", [0, 0.1])
def test_winnow2_matches_weka_weight_for_weight(noise, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.random((500, 40)) < 0.3
    y = (X[:, :6].sum(axis=1) >= 2) ^ (rng.random(500) < noise)
    header = "".join(f"@attribute a{column} {{0,1}}\n" for column in range(41))
    file = tmp_path / "bits.arff"
    np.savetxt(file, np.c_[X, y], "%d", ",", header=f"@relation r\n{header}@data", comments="")
    options = ["-S", "-1", "-no-cv", "-t", file]
    command = ["java", "-cp", WEKA, "weka.classifiers.functions.Winnow", *options]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    model = Winnow2(threshold=40, initial_weight=2).partial_fit(X, y)
    assert model.coef_[0].tolist() == [float(w) for w in re.findall(r"(?m)^w\d+ (\S+)", output)]
    assert f"mistake count: {model.mistakes_}\n" in output
