import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.model_selection import cross_val_score

import setaccio
from setaccio.workflow import Model
from setaccio.workflow.expansion import Expansion
from setaccio.workflow.survey import survey
from setaccio.workflow.targets import check_targets, find_task
from tests.workflow.made import blobs, customers, mail


def bits(count, seed=0, width=128):
    random = np.random.default_rng(seed)
    labels = random.integers(0, 2, count)
    rows = random.random((count, width)) < 0.05
    rows[:, :8] |= (np.arange(8) // 4 == labels[:, None]) & (random.random((count, 8)) < 0.9)
    return sparse.csr_array(rows.astype(float)), labels


@pytest.mark.parametrize(
    ("make", "learner", "said"),
    [
        (mail, "winnow", "For text, chose winnow"),
        (customers, "knn", "Set aside as ids: 'CustomerId'"),
        (blobs, "knn", "For vectors"),
        (bits, "knn", "metric=jaccard"),
    ],
)
def test_auto_suits_the_data_and_says_so(make, learner, said):
    model = Model().fit(*make(400))
    assert model.learner_name_ == learner
    assert said in " ".join(model.choices_)
    assert model.score(*make(200, seed=1)) > 0.82


def test_text_and_ordinary_columns_work_together():
    def make(count, seed):
        texts, labels = mail(count, seed, spam_share=0.5, clarity=1)
        blocked = np.random.default_rng(seed + 9).random(count) < 0.3
        frame = pl.DataFrame({"body": texts, "sender": np.where(blocked, "blocked", "known")})
        return frame, np.where(blocked, "spam", labels)

    assert Model().fit(*make(600, 0)).score(*make(200, 1)) > 0.93  # either alone gives 0.85


def test_chatter_does_not_cost_a_table_its_accuracy():
    def make(count, seed):
        frame, labels = customers(count, seed)
        return frame.with_columns(notes=pl.Series(mail(count, seed + 5)[0])), labels

    model = Model().fit(*make(300, 0))
    assert model.preparation_.aside == ["CustomerId", "notes"]
    assert model.score(*make(200, 1)) > 0.9


@pytest.mark.parametrize("learner", ["auto", "winnow", "winnow2", "tree", "rote"])
def test_frames_and_dicts_give_one_answer(learner):
    frame, labels = customers(120)
    queries = pl.concat([frame[:10], customers(20, seed=1)[0]])
    expected = Model(learner).fit(frame, labels).predict_proba(queries)
    model = Model(learner).fit(frame.to_pandas(), pd.Series(labels))
    shuffled = queries.select("age", "usage", "plan")
    for rows in (shuffled, shuffled.to_pandas(), shuffled.to_dicts()):
        np.testing.assert_allclose(model.predict_proba(rows), expected)
    one_by_one = [model.predict_proba([x])[0] for x in shuffled.to_dicts()]
    np.testing.assert_allclose(one_by_one, expected)


def test_roles_of_columns():
    random, n = np.random.default_rng(0), 200
    table = pl.DataFrame(
        {
            "counter": random.permutation(n),
            "ticket": [f"T-{number}" for number in range(n)],
            "patient_id": random.integers(0, 150, n),
            "store_id": random.integers(0, 5, n),
            "income": random.choice(10**6, n, replace=False),
            "stage": random.choice(["first stage of it", "second stage of it"], n),
            "remark": mail(n)[0],
            "感想": [f"これは{number}番目の長い感想です" for number in range(n)],
        }
    )
    found = survey(table)
    assert found.ids == ["counter", "ticket", "patient_id"]
    assert found.ordinary == ["store_id", "income", "stage"]
    assert found.text == ["remark", "感想"]
    assert "counter" in survey(table, use=["counter"]).ordinary
    assert "stage" in survey(table, text=["stage"]).text
    assert survey(table[:8, ["counter", "income"]]).ids == []


def test_single_words_are_related_by_their_letters():
    stems = [f"{a}{b}{c}" for a in "bdgklm" for b in "aeiou" for c in "nrs"]
    names = [stem + ending for stem in stems for ending in ("etta", "owski")]
    model = Model().fit(names, ["it", "pl"] * len(stems))
    assert model.predict(["zuzetta", "zuzowski"]).tolist() == ["it", "pl"]


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        ([f"{number / 7:.2f}" for number in range(100)], "regress"),
        ([f"{number},5" for number in range(100)], "regress"),
        ([str(3000 + 25 * (number % 60)) for number in range(300)], "regress"),
        ([str(number % 100) for number in range(300)], "classify"),
        ([f"{number % 60 * 13:05}" for number in range(300)], "classify"),
        (["0.5", "1.0", "1.5"] * 30, "classify"),
        (["+1", "-1"] * 3, "classify"),
        (["nan", "inf", "1"] * 3, "classify"),
    ],
)
def test_measurements_are_told_from_classes(labels, task):
    assert find_task(np.array(labels, dtype=object)) == task


def test_measurements_get_regression_or_a_message():
    X = np.random.default_rng(0).uniform(size=(200, 2))
    assert np.abs(Model().fit(X, X.sum(axis=1)).predict([[0.5, 0.25]]) - 0.75) < 0.05
    with pytest.raises(ValueError, match="measurements"):
        Model("tree").fit(X, X.sum(axis=1))


def test_features_keep_their_places_as_categories_words_and_keys_arrive():
    expansion = Expansion("raw", setaccio.TextVectorizer(idf_power=0))
    batches = [
        ([{"colour": "red", "size": 2}], ["alpha"]),
        ([{"colour": "blue", "size": 3}, {"colour": "red", "shape": "round"}], ["beta", "alpha"]),
        ([{"colour": "green", "shape": "flat", "size": 5}], ["gamma"]),
    ]
    learned = [expansion.transform(*batch, learning=True) for batch in batches]
    names = expansion.names()
    named = [dict(zip(names[row.indices], row.data, strict=True)) for b in learned for row in b]
    assert named == [
        {"colour=red": 1, "size": 2, "alpha": 1},
        {"colour=blue": 1, "size": 3, "beta": 1},
        {"colour=red": 1, "shape=round": 1, "alpha": 1},
        {"colour=green": 1, "shape=flat": 1, "size": 5, "gamma": 1},
    ]
    expansion.check_state()


def test_numbers_are_standardised_by_all_batches():
    values = np.random.default_rng(0).normal(1e9, 3, (50, 1))
    expansion = Expansion("standard", None)
    for batch in np.split(values, [1, 20]):
        expansion.transform(batch, None, learning=True)
    expected = (values - values.mean()) / values.std()
    np.testing.assert_allclose(expansion.transform(values, None, False).toarray(), expected, 1e-4)


def test_a_new_sparse_column_counts_in_the_distance_and_changes_nothing():
    X, y = bits(100)
    model = Model("knn", {"metric": "jaccard"}).fit(X, y)
    query = sparse.hstack([X[[0]], [[1.0]]], format="csr")
    ones = X[[0]].nnz
    assert model.neighbors(query, 1).similarities.item() == pytest.approx(ones / (ones + 1))
    assert model.learner_.n_features_in_ == X.shape[1]
    assert Model("rote").fit(X, y).predict(query).tolist() == [None]


def test_a_gap_that_training_never_had_is_filled():
    X, y = blobs(90)
    model = Model("knn").fit(pl.DataFrame(X), y)
    query = {"column_0": None, "column_1": 6.0, "column_2": 0.0, "column_3": 0.0}
    assert model.predict(pl.DataFrame([query])).tolist() == model.predict([query]).tolist() == [1]


def test_each_kind_of_doubt():
    rows = pl.DataFrame({"x": [0.0, 1.0, 9.0, 10.0]})
    model = Model("knn", {"n_neighbors": 2}).fit(rows, list("aabb"))
    queries = pl.DataFrame({"x": [0.5, 5.0, 30.0, None]})
    answers = model.answer(queries, unsure_below=0.6, unsure_beyond=10)
    reasons = [None, "low probability", "far from all stored rows", "no usable field"]
    assert answers.doubts.tolist() == reasons
    assert answers.distances[:3].tolist() == [0.5, 4, 20]


@pytest.mark.parametrize("learner", ["knn", "tree", "winnow"])
def test_unseen_categories_are_no_usable_field(learner):
    model = Model(learner).fit(pl.DataFrame({"c": list("aabb"), "d": list("xyxy")}), [0, 0, 1, 1])
    answers = model.answer(pl.DataFrame({"c": ["new", "a", None], "d": [None, "new", None]}))
    assert answers.unsure.tolist() == [True, False, True]


def test_lazy_learners_know_rows_by_the_id_column_or_by_number():
    frame, labels = customers(60)
    model = Model("knn").fit(frame.drop("age"), labels)
    assert model.neighbors(frame[7], 1).ids.item() == str(frame["CustomerId"][7])
    X, y = blobs(30)
    model = Model("knn").fit(X[:20], y[:20]).partial_fit(X[20:], y[20:])
    assert model.neighbors(X[[0, 29]], 1).ids.ravel().tolist() == [1, 30]


def test_a_model_is_an_estimator_and_can_start_from_one_example():
    assert cross_val_score(Model("knn"), *blobs(60), cv=2).min() > 0.9
    model = Model()
    assert model.predict_one({"a": 1}) is None
    for x, y in [({"free": 1, "cash": 1}, "spam"), ({"lunch": 1}, "ham"), ({"memo": 1}, "work")]:
        model.learn_one(x, y)
    assert model.predict_one({"memo": 1, "new": 1}) == "work"


@pytest.mark.parametrize("learner", ["winnow", "knn"])
def test_refused_examples_leave_the_model_as_it_was(learner):
    texts, labels = mail(60)
    model = Model(learner).fit(texts, labels)
    before = model.predict_proba(texts)
    for X, y in [(["fresh words"], [3]), (["fresh words"], ["ham", "ham"]), (["fresh"], [None])]:
        with pytest.raises(ValueError, match="label"):
            model.partial_fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(texts), before)
    assert model.n_samples_seen_ == 60


@pytest.mark.parametrize("gap", [None, float("nan")])
def test_a_later_gap_of_either_kind_becomes_the_mean(gap):
    table = pl.DataFrame({"a": [0.0, 4.0, 11.0], "b": [1.5, 1.5, 1.5]})
    model = Model("knn", {"n_neighbors": 1}).fit(table, list("xyz"))
    assert model.predict(pl.DataFrame({"a": [gap, 10.0], "b": [1.5, 1.5]})).tolist() == ["y", "z"]


def test_labels_that_are_ids_are_refused():
    with pytest.raises(ValueError, match="40,000 classes, and the limit is 32,768"):
        Model().fit(np.zeros((40_000, 1)), [f"k{n}" for n in range(40_000)])


@pytest.mark.parametrize(
    "labels",
    ["950 1,200.5 12,000", "950 1.200,5 12.000", "$950 $1,200.50 $12,000", "950 1200,5 12e3"],
)
def test_measurements_are_read_as_people_write_them(labels):
    y = np.array(labels.split(), dtype=object)
    assert check_targets(y, "regress", 3).tolist() == [950, 1200.5, 12000]


def test_a_comma_that_could_mean_either_is_not_guessed():
    prices = [f"{price:,}" for price in range(900, 9000, 90)]
    with pytest.raises(ValueError, match="'1,080' could mark decimals or thousands"):
        Model().fit(np.zeros((90, 1)), prices)


def test_one_column_needs_no_list_and_any_float_is_a_limit(tmp_path):
    texts, labels = mail(100)
    model = Model(text="note", positive="spam", max_false_positives=np.float32(0.25))
    setaccio.save(model.fit(pl.DataFrame({"note": texts}), labels), tmp_path / "m")
    assert setaccio.load(tmp_path / "m").cutoff_.limit == 0.25


def test_bare_strings_stand_for_the_one_text_column():
    texts, labels = mail(100)
    frame = pl.DataFrame({"body": texts})
    model = Model().fit(frame, labels)
    assert np.array_equal(model.predict_proba(texts), model.predict_proba(frame))


def test_rows_with_none_of_the_columns_are_refused():
    frame, labels = customers(60)
    model = Model("tree").fit(frame, labels)
    for X in (frame.to_numpy(), frame.rename(str.upper).to_dicts(), ["gold"]):
        with pytest.raises(ValueError, match="none of the model's columns"):
            model.predict(X)
    with pytest.raises(TypeError, match="a label for each row"):
        model.fit(frame, "plan")


def test_repeated_phrases_are_text_and_a_year_is_no_id():
    frame = pl.DataFrame(
        {
            "year": range(1900, 2020),
            "subject": [f"refund order{n % 30}" for n in range(120)],
            "comment": ["not very good", "really great place"] * 60,
            "title": ["Mr", "Dr"] * 60,
        }
    )
    found = survey(frame)
    assert (found.ordinary, found.text) == (["year", "title"], ["subject", "comment"])


def test_amounts_as_labels():
    assert check_targets(["$1,200", "$950"], "regress", 2).tolist() == [1200, 950]
    assert check_targets(["1.200.000", "950.000"], "regress", 2).tolist() == [1200000, 950000]
    marks = np.arange(200) % 100
    assert "taken for classes" in Model("tree").fit(marks[:, None], marks).choices_[0]
