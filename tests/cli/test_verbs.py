import csv
import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import setaccio

LEARNERS = ["auto", "winnow", "winnow1", "winnow2", "knn", "tree", "rote"]


def column(path, name):
    return pl.read_csv(path, infer_schema=False)[name].to_list()


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(("first", "second"), [("table", "more"), ("mail", "new")])
def test_every_verb_works_with_every_learner(run, learner, first, second):
    assert run(f"train {first}.csv -o m --learner {learner}").err.startswith("Label: 'label'.")
    rows = run(f"predict m {second}.csv --proba").rows
    model, data = setaccio.load("m"), setaccio.read(f"{second}.csv")
    assert [row["prediction"] or None for row in rows] == model.predict(data.X).tolist()
    name = f"probability_{model.classes_[1]}"
    assert [float(row[name]) for row in rows] == model.predict_proba(data.X)[:, 1].tolist()
    explained = json.loads(run(f"explain m {second}.csv --row 3 --json").out)
    assert (explained["row"], explained["prediction"]) == (3, rows[2]["prediction"] or None)
    run(f"learn m {second}.csv")
    line = json.dumps(pl.read_csv(f"{second}.csv").row(0, named=True))
    expected = setaccio.load("m").predict(data.X[0]).item()
    assert json.loads(run("stream m", stdin=line).out)["prediction"] == expected
    seen = json.loads(run("info m --json").out)["examples"]
    assert seen == setaccio.load("m").n_samples_seen_ == model.n_samples_seen_ + len(data) + 1
    assert "examples" in run("info m").out
    if model.learner_name_ == "knn":
        assert float(run(f"neighbors m {second}.csv --row 2").rows[0]["distance"]) < 1.01


def test_the_main_job(run):
    (result,) = json.loads(run("evaluate sample:wine --json").out)["results"]
    assert (result["learner"], result["chosen"]) == ("auto", "knn")
    assert 0.93 < result["accuracy"] <= 1


@pytest.mark.parametrize(
    ("learner", "weights"), [("winnow1", [2, 0, 0, 2]), ("winnow2", [2, 1, 0.5, 2])]
)
def test_a_blackboard_example(run, learner, weights):
    options = f"--learner {learner} --alpha 2 --threshold 2 --passes 1 --no-shuffle --trace"
    steps = run(f"train board.csv -o m {options}").out.splitlines()
    assert "sum 2 <= 2, promote; weights a=2 b=2 c=1 d=1" in steps[1]
    assert steps[-1].endswith("a={:g} b={:g} c={:g} d={:g}".format(*weights))
    assert setaccio.load("m").coef_.tolist() == [weights]


def test_a_trace_changes_no_model_and_spoils_no_json(run):
    run("train mail.csv -o plain --passes 2")
    run("train mail.csv -o traced --passes 2 --trace")
    np.testing.assert_array_equal(*(setaccio.load(m).learner_.coef_ for m in ("plain", "traced")))
    out, err = run(
        "evaluate board.csv --test board.csv --learner knn --learner tree --trace --json"
    )
    assert len(json.loads(out)["results"]) == 2
    assert "distance" in err
    assert "gain" in err


def test_options_reach_the_learners_that_take_them(run):
    run("train board.csv -o m --learner knn -k 2 -p 3 --weights distance --scale minmax --window 9")
    wanted = {"n_neighbors": 2, "p": 3, "weights": "distance", "scale": "minmax", "window": 9}
    assert wanted.items() <= setaccio.load("m").learner_.get_params().items()
    run("train table.csv -o m -k 4 --score f1")
    tuned = setaccio.load("m").learner_
    assert (tuned.best_params_["n_neighbors"], tuned.scoring_) == (4, "f1")
    run("train table.csv -o m --learner knn --metric manhattan --scale standard")
    assert setaccio.load("m").learner_.effective_metric_ == "manhattan"
    said = run("evaluate table.csv --learner knn --learner tree -k 1 --trees 2 --folds 2").err
    assert "k=1" in said
    assert "n_trees=2" in said


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train table.csv -o m --learner tree -k 3", "-k has no meaning for tree. It is for knn"),
        ("train table.csv -o m --learner winnow --alpha 3", "It is for winnow2 and winnow1"),
        ("train table.csv -o m --learner knn --no-shuffle", "--no-shuffle has no meaning"),
        ("train table.csv -o m -k 3 --alpha 2", "--alpha and -k"),
        ("train table.csv -o m --learner forest", "There is no learner 'forest'"),
        ("train table.csv -o m --metric nearness", "nearness"),
        ("train table.csv -o m --metric cosine -p 3", "not of cosine"),
        ("train table.csv -o m --score best", "There is no score 'best'"),
        ("train table.csv -o m --learner tree --score f1", "nothing to tune"),
        ("train table.csv -o m --label usage --ignore label --learner tree", "measurements"),
        ("train table.csv -o m --ignore label", "Likely: 'plan' ("),
        ("train mail.csv -o m --max-false-positives 0.1", "needs --positive"),
        ("train mail.csv -o m --positive junk --max-false-positives 0.1", "are 'ham', 'spam'"),
        ("train mail.csv -o m --positive spam --max-false-positives 0.002", "needs 1,497"),
        ("train mail.csv -o m --positive spam --max-false-positives 5", "between 0 and 1"),
        ("train absent.csv -o m", "absent.csv: No such file"),
        ("train table.csv -o nowhere/m", "a folder that exists"),
        ("evaluate table.csv --folds 3 --stream", "Choose one"),
        ("evaluate board.csv", "3 labelled rows cannot be cut into 5 folds"),
        ("predict table.csv table.csv", "not a"),
        ("learn absent table.csv", "absent: No such file"),
    ],
)
def test_a_refusal_names_its_cause_and_saves_nothing(run, command, message):
    out, err = run(command, status=1)
    assert message in err.splitlines()[-1]
    assert not out
    assert not Path("m").exists()


def test_refusals_that_depend_on_the_model(run):
    run("train mail.csv -o m")
    assert "Only knn has neighbours" in run("neighbors m new.csv", status=1).err
    assert "Only knn has distances" in run("predict m new.csv --unsure-beyond 1", status=1).err
    assert "no row 41" in run("explain m new.csv --row 41", status=1).err
    assert "no column 'from'" in run("predict m new.csv --keep from", status=1).err
    assert "the model has none" in run("learn m new.csv --check held.csv", status=1).err


@pytest.mark.parametrize(
    "command",
    [
        "train table.csv -o ./table.csv",
        "predict m table.csv -o table.csv",
        "predict m table.csv -o m",
        "neighbors m table.csv -o link.csv",
        "evaluate more.csv --test table.csv --predictions table.csv",
        "evaluate table.csv --report table.csv",
    ],
)
def test_no_output_overwrites_an_input(run, command):
    run("train table.csv -o m --learner knn")
    Path("link.csv").symlink_to("table.csv")
    before = [Path(name).read_bytes() for name in ("table.csv", "m")]
    assert "is an input too" in run(command, status=1).err
    assert [Path(name).read_bytes() for name in ("table.csv", "m")] == before


def test_labels_and_kept_columns_come_back_as_typed(run):
    Path("codes.csv").write_text("x,prediction,class\n1.50,p,007\n5,q,+1\n9,r,NA\n")
    run("train codes.csv -o m --learner knn -k 1 --ignore prediction")
    out, err = run("predict m codes.csv --keep-all")
    assert out == "x,input_prediction,class,prediction\n1.50,p,007,007\n5,q,+1,+1\n9,r,NA,NA\n"
    assert "find themselves" in err
    out, err = run("predict m - --keep X", stdin="x\n8.0\n")
    assert (out, err) == ("x,prediction\n8.0,NA\n", "")


def test_a_later_file_needs_no_id_column_and_may_order_its_columns_freely(run):
    run("train table.csv -o m")
    pl.read_csv("more.csv").select("age", "usage", "plan").write_csv("bare.csv")
    assert run("predict m bare.csv").out == run("predict m more.csv").out


def test_a_model_fitted_again_drops_its_files_schema(run):
    run("train table.csv -o m --learner tree")
    board = pl.read_csv("board.csv")
    setaccio.save(setaccio.load("m").fit(board.drop("y"), board["y"]), "m")
    assert len(run("predict m board.csv").rows) == 3


def test_text_from_the_data_stays_text(run):
    rows = [["\x1b[2Jid", "\x1b]0;x\x07size", "label"]]
    rows += [[f"@id{n}\x1b[1m", n, "=1+1" if n < 5 else "\x1b[31m[bold]red"] for n in range(10)]
    with open("odd.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)
    shown = [run("train odd.csv -o m --id 1 --learner knn -k 1 --trace")]
    shown += map(run, ["info m", "explain m odd.csv", "evaluate odd.csv --id 1 --learner tree"])
    assert not any("\x1b" in out + err for out, err in shown)
    assert "[bold]red" in shown[-1].out
    assert run("predict m odd.csv").rows[0]["prediction"] == "'=1+1"
    assert run("neighbors m odd.csv").rows[0]["id"].startswith("'@id0")


def test_unsure_rows_have_a_reason_and_no_prediction(run):
    Path("line.csv").write_text("x,w,y\n0,0,a\n1,0,a\n9,0,b\n10,0,b\n")
    run("train line.csv -o m --learner knn -k 2")
    queries = "note,x,w\np,0.5,0\nq,5,0\nr,30,0\ns,,\n"
    rows = run("predict m - --unsure-below 0.6 --unsure-beyond 10 --distance", stdin=queries).rows
    assert [(row["prediction"], row["unsure"]) for row in rows] == [
        ("a", ""),
        ("", "low probability"),
        ("", "far from all stored rows"),
        ("", "no usable field"),
    ]
    assert (rows[2]["best_guess"], float(rows[2]["distance"])) == ("b", 20)
    assert "1 row with no usable field" in run("predict m -", stdin=queries).err


def test_neighbours_have_the_users_ids_and_a_similarity(run):
    Path("known.svm").write_text("1 1:1 2:1 # aspirin\n0 3:1 4:1 # caffeine\n")
    Path("asked.svm").write_text("0 1:1 2:1 9:1 3:1 # unknown\n".replace("9:1 3:1", "3:1 9:1"))
    run("train known.svm -o m --learner knn --metric jaccard")
    rows = run("neighbors m asked.svm").rows
    found = [(row["query"], row["id"], row["label"], float(row["similarity"])) for row in rows]
    assert found == [
        ("unknown", "aspirin", "1", 0.5),
        ("unknown", "caffeine", "0", pytest.approx(0.2)),
    ]
    run("learn m asked.svm")
    reply = run("stream m --distance", stdin='{"1": 1, "2": 1, "3": 1, "9": 1}').out
    assert json.loads(reply)["distance"] == 0


def test_an_id_column_that_was_found_names_rows_as_typed(run):
    Path("codes.csv").write_text(
        "sample_id,x,y\n" + "".join(f"{n:04},{n % 3},a\n" for n in range(9))
    )
    run("train codes.csv -o m --learner knn")
    assert run("neighbors m codes.csv --row 2 -k 1").out.splitlines()[1] == "0001,1,0001,a,0.0"


@pytest.mark.parametrize("learner", ["winnow", "knn", "tree"])
def test_a_correction_that_cannot_hold_is_named_by_its_line(run, learner):
    run(f"train board.csv -o m --learner {learner}")
    Path("both.csv").write_text("a,b,c,d,y\n0,1,0,0,\n1,0,1,0,1\n1,0,1,0,0\n")
    assert re.search(
        "both.csv, line [34]: this example", run("learn m both.csv --correct", status=1).err
    )


def test_out_of_fold_predictions_stand_beside_every_row(run):
    table = pl.read_csv("table.csv")
    table[5, "label"] = None
    table.write_csv("gap.csv")
    out, err = run("evaluate gap.csv --learner knn -k 1 --predictions p.csv --json")
    labels, guesses = column("p.csv", "label"), column("p.csv", "prediction")
    assert "1 row has no label" in err
    assert column("p.csv", "usage") == column("gap.csv", "usage")
    assert [row for row, guess in enumerate(guesses) if guess is None] == [5]
    right = sum(a == b for a, b in zip(labels, guesses, strict=True)) - 1
    run("train gap.csv -o m --learner knn")
    assert {row["id"] for row in run("neighbors m gap.csv").rows} < set(
        column("gap.csv", "CustomerId")
    )
    assert right / 119 == json.loads(out)["results"][0]["accuracy"] < 1


def test_evaluate_reports_the_rate_reached(run):
    limit = "--positive spam --max-false-positives 0.05"
    (found,) = json.loads(run(f"evaluate mail.csv --test held.csv {limit} --json").out)["results"]
    run(f"train mail.csv -o m {limit}")
    flagged = np.array([row["prediction"] == "spam" for row in run("predict m held.csv").rows])
    is_spam = np.array(column("held.csv", "label")) == "spam"
    assert found["false_positive_rate"] == flagged[~is_spam].mean()
    assert found["recall"] == flagged[is_spam].mean()
    assert "(limit 5.00%)" in run(f"evaluate mail.csv --folds 2 {limit}").out


def test_learn_corrects_and_checks_or_saves_nothing(run):
    run("train mail.csv -o m --positive spam --max-false-positives 0.05")
    assert "Cut-off" in run("learn m new.csv --correct --check held.csv").err
    assert [row["prediction"] for row in run("predict m new.csv").rows] == column(
        "new.csv", "label"
    )
    pl.read_csv("held.csv").with_columns(label=pl.lit("spam")).write_csv("poison.csv")
    before = Path("m").read_bytes()
    assert "m is unchanged" in run("learn m poison.csv --correct --check held.csv", status=1).err
    assert "needs 59 held-out rows" in run("learn m held.csv --check new.csv", status=1).err
    assert Path("m").read_bytes() == before
    assert "may no longer hold" in run("learn m new.csv").err


@pytest.mark.parametrize("learner", ["auto", "knn -k 1"])
def test_several_labels_a_row(run, learner):
    Path("tags.svm").write_text("1,2 1:1 2:1\n1 1:1\n2 2:1\n3 3:1\n" * 10)
    run(f"train tags.svm -o m --learner {learner}")
    rows = run("predict m tags.svm --proba").rows
    assert [row["prediction"] for row in rows[:4]] == ["1,2", "1", "2", "3"]
    assert float(rows[3]["probability_3"]) > 0.5
    assert json.loads(run("explain m tags.svm --row 1 --json").out)["prediction"] == ["1", "2"]
    assert json.loads(run("stream m", stdin='{"1": 1, "2": 1}').out)["prediction"] == ["1", "2"]
    found = json.loads(run(f"evaluate tags.svm --json --learner {learner}").out)
    assert found["results"][0]["f1_micro"] == 1


def test_a_score_for_two_classes_is_averaged_over_more(run):
    found = json.loads(run("evaluate sample:iris -k 3 --folds 2 --score f1 --json").out)
    assert found["results"][0]["score"] == pytest.approx(found["results"][0]["f1_macro"])


def test_measurements_are_regressed(run):
    Path("sums.csv").write_text("a,y\n" + "".join(f"{n},{n / 4 + 0.1}\n" for n in range(40)))
    assert "regression" in run("train sums.csv -o m --use A").err
    assert float(run("predict m -", stdin="a\n20.5\n").rows[0]["prediction"]) == pytest.approx(
        5.225
    )
    assert json.loads(run("evaluate sums.csv --json --folds 2").out)["results"][0]["r2"] > 0.9


@pytest.mark.parametrize("named", [True, False])
def test_a_learner_saved_from_python_serves_and_stays_itself(run, named):
    board = pl.read_csv("board.csv")
    X = board.drop("y") if named else board.drop("y").to_numpy()
    setaccio.save(setaccio.KNeighborsClassifier(1).fit(X, board["y"]), "m")
    assert run("predict m board.csv").out == "prediction\n1\n0\n1\n"
    run("learn m board.csv")
    loaded = setaccio.load("m")
    assert (type(loaded), loaded.n_samples_seen_) == (setaccio.KNeighborsClassifier, 6)


def test_public_data(run, shared_data):
    agaricus = shared_data / "svmlight" / "agaricus.txt"
    found = run(f"evaluate {agaricus}.train --test {agaricus}.test --learner winnow2 --json")
    assert json.loads(found.out)["results"][0]["accuracy"] > 0.99
    found = run(f"evaluate {shared_data}/text/SMSSpamCollection --label 1 --json")
    assert json.loads(found.out)["rows"] == 5574
    assert json.loads(found.out)["results"][0]["accuracy"] > 0.98


def test_a_long_number_is_the_class_that_spells_it(run):
    Path("codes.csv").write_text("a,label\n1,1234567\n9,1234568\n")
    run("train codes.csv -o m --learner knn")
    pl.DataFrame({"a": [2], "label": [1234567.0]}).write_parquet("codes.parquet")
    run("learn m codes.parquet")
    assert setaccio.load("m").classes_.tolist() == ["1234567", "1234568"]
