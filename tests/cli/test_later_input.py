"""Later rows that come in another order, spelling or form than the training rows did."""

import json
from pathlib import Path

import polars as pl
import pytest

import setaccio
from tests.workflow.made import customers, mail


def stream(run, command, *records):
    result = run(command, stdin="\n".join(map(json.dumps, records)))
    return [json.loads(line) for line in result.out.splitlines()]


def test_learning_a_file_sorted_by_class_does_not_tilt_winnow(run):
    def spam_share(options):
        run(f"train mail.csv -o m {options}")
        run("learn m sorted.csv")
        return [row["prediction"] for row in run("predict m held.csv").rows].count("spam") / 300

    texts, labels = mail(600, seed=3, clarity=0.7)
    pl.DataFrame({"label": labels, "text": texts}).sort("label").write_csv("sorted.csv")
    assert spam_share("") < 0.35 < spam_share("--no-shuffle")
    run("train mail.csv -o m")
    assert "sorted" not in run("learn m new.csv").err


def test_a_line_is_read_alike_whatever_lines_come_with_it(run):
    run("train table.csv -o m --label plan")
    row = {"usage": 70, "age": 30, "label": "stays"}
    shouted = {key.upper(): value for key, value in row.items()}
    first, second = stream(run, "stream m --distance", row, shouted)
    assert first == second
    stream(run, "stream m", row | {"plan": "gold"}, row | {"Plan": "gold"}, row | {"class": "gold"})
    assert setaccio.load("m").n_samples_seen_ == 123


def test_a_stream_keeps_its_first_spellings(run):
    sent = [
        {"message": "win a free prize", "Label": "spam"},
        {"message": "lunch at noon today", "Label": "ham"},
        {"Message": "lunch at one", "label": "HAM"},
        {"MESSAGE": "a free prize"},
    ]
    assert stream(run, "stream m", *sent)[-1] == {"prediction": "spam"}
    model = setaccio.load("m")
    assert (model.n_samples_seen_, model.classes_.tolist()) == (3, ["ham", "spam"])


def test_a_streamed_number_is_the_class_that_it_equals(run):
    Path("a.svm").write_text("+1 1:1\n-1 2:1\n" * 3)
    run("train a.svm -o m --learner winnow")
    stream(run, "stream m", {"1": 1, "label": 1}, {"1": 1, "label": "1.0"})
    assert setaccio.load("m").classes_.tolist() == ["+1", "-1"]


def test_a_stream_that_meets_no_label_says_so(run):
    assert "Nothing was learned" in run("stream m", stdin='{"size": 1, "kind": "a"}').err


@pytest.mark.parametrize("learner", ["knn", "winnow", "winnow2", "tree"])
@pytest.mark.parametrize("form", ["dicts", "array"])
def test_a_model_from_python_reads_a_file_as_it_learned(run, learner, form):
    frame, labels = customers(120)
    frame = frame.select("plan", "usage")
    X = frame.to_dicts() if form == "dicts" else frame.to_numpy()
    model = setaccio.Model(learner).fit(X, labels)
    setaccio.save(model, "m")
    (frame[:, ::-1] if form == "dicts" else frame).write_csv("bare.csv")
    answers = [row["prediction"] for row in run("predict m bare.csv").rows]
    assert answers == model.predict(X).tolist()


def test_a_gap_or_a_word_among_measurements_makes_no_classes(run):
    rows = "size,y\n" + "".join(f"{n % 9},{1000 + 7 * n}\n" for n in range(40))
    Path("gap.csv").write_text(rows + "3,NA\n")
    Path("word.csv").write_text(rows + "3,tbd\n")
    assert "1 row has no label" in run("train gap.csv -o m").err
    assert setaccio.load("m").task_ == "regress"
    assert "'tbd' is not a number" in run("train word.csv -o m", status=1).err


def test_a_test_file_needs_no_ids(run):
    pl.read_csv("more.csv").drop("CustomerId").write_csv("bare.csv")
    bare, whole = (
        json.loads(run(f"evaluate table.csv --learner tree --json --test {name}").out)
        for name in ("bare.csv", "more.csv")
    )
    assert bare["results"][0]["confusion"] == whole["results"][0]["confusion"]


def test_a_row_learned_without_an_id_takes_no_other_rows(run):
    run("train table.csv -o m --learner knn")
    pl.read_csv("more.csv").drop("CustomerId").head(2).write_csv("bare.csv")
    run("learn m bare.csv")
    assert [row["id"] for row in run("neighbors m bare.csv -k 1").rows] == ["121", "122"]


def test_a_lone_text_columns_other_name_is_no_row(run):
    run("train mail.csv -o m")
    pl.read_csv("new.csv").select(Body="text").write_csv("bare.csv")
    assert run("predict m bare.csv").out == run("predict m new.csv").out


def test_a_space_after_a_comma_is_no_part_of_a_label(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"x": 1, "label": ["a", "b c"]}\n')
    (tmp_path / "b.csv").write_text('x,label\n1,"a, b c"\n2,a\n')
    schema = setaccio.read(tmp_path / "a.jsonl").schema
    assert setaccio.read(tmp_path / "b.csv", schema=schema).y.tolist() == [[1, 1], [1, 0]]
