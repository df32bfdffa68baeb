import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import setaccio
from setaccio.cli import app
from setaccio.cli.streaming import lines, session
from setaccio.workflow import turns

COMMAND = [sys.executable, "-m", "setaccio"]


def replies(result):
    return [json.loads(line) for line in result.out.splitlines()]


def test_a_stream_starts_from_nothing_and_survives_bad_lines(run):
    sent = [
        '{"size": 1, "colour": "red"}',
        '{"size": 1, "colour": "red", "kind": "apple", "ref": "first"}',
        "not JSON",
        "[1, 2]",
        "",
        '{"size": "large", "kind": "pear"}',
        '{"size": 1e999}',
        "[" * 100_000,
        '{"size": 9, "colour": "green", "kind": "melon", "seeds": 200}',
        '{"size": 8, "colour": "green", "ref": 7}',
    ]
    found = replies(run("stream m --label kind --id ref", stdin="\n".join(sent)))
    assert [reply.get("line") for reply in found] == [None, None, 3, 4, 6, 7, 8, None, None]
    assert [found[place]["prediction"] for place in (0, 1, -2)] == [None, None, "apple"]
    assert found[-1] == {"id": 7, "prediction": "melon"}
    assert setaccio.load("m").n_samples_seen_ == 2

    run("stream m", stdin='{"size": 5, "colour": "blue", "kind": "plum"}')
    Path("fruit.csv").write_text("kind,colour,size,ref\nfig,blue,5,x\n")
    assert run("predict m fruit.csv").out == "prediction\nplum\n"
    run("learn m fruit.csv")
    assert setaccio.load("m").classes_.tolist() == ["apple", "fig", "melon", "plum"]
    assert "differ" in run("stream m --learner tree", stdin="", status=1).err


def test_a_bad_line_among_typed_ones_spoils_only_itself(run):
    run("train table.csv -o m --learner tree")
    good = '{"plan": "gold", "usage": 10, "age": null}\n'
    found = replies(run("stream m", stdin=good * 3 + '{"usage": "lots"}\n' + good * 3))
    assert [reply["prediction"] for reply in found] == [*["leaves"] * 3, None, *["leaves"] * 3]
    assert "usage" in found[3]["error"]


def test_an_overlong_line_is_refused(run, monkeypatch):
    monkeypatch.setattr(lines, "LINE_BYTES", 1 << 16)
    found = replies(run("stream m", stdin=json.dumps({"text": "x" * (1 << 18)}) + "\n{}"))
    assert "longer than the limit" in found[0]["error"]
    assert found[1] == {"prediction": None}


def test_a_correction_holds_at_once_and_unsure_is_marked(run):
    run("train mail.csv -o m")
    text = '{"text": "spam1 spam2 spam3 spam4"'
    sent = f'{text}, "label": "ham"}}\n{text}}}\n{{"text": "zzz"}}'
    found = replies(run("stream m --correct --unsure-blank --proba", stdin=sent))
    assert [reply["prediction"] for reply in found] == ["spam", "ham", None]
    assert found[1]["probabilities"]["ham"] < 0.7  # the least update
    assert found[2]["unsure"] == "no usable field"


def test_learns_at_once_lose_no_example(run):
    run("train mail.csv -o m")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: app(["learn", "m", "new.csv"], standalone_mode=False), range(4)))
    assert setaccio.load("m").n_samples_seen_ == 300 + 4 * 40


def start(*words):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    source = {"PYTHONPATH": str(Path(setaccio.__file__).parents[1])}
    return subprocess.Popen([*COMMAND, *words], text=True, env=os.environ | source, **pipes)


def ask(process, **record):
    process.stdin.write(json.dumps(record) + "\n")
    process.stdin.flush()
    return json.loads(process.stdout.readline())


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_keeps_what_another_process_saved(run, stop):
    run("train mail.csv -o m")
    with start("stream", "m", "--save-every", "1000") as process:
        assert ask(process, text="spam1 spam2", label="spam") == {"prediction": "spam"}
        run("learn m new.csv")
        process.send_signal(stop)
        assert process.wait(30) == 128 + stop
        assert "Traceback" not in process.stderr.read()
    assert setaccio.load("m").n_samples_seen_ == 300 + 40 + 1


@pytest.mark.parametrize(("learner", "learned"), [("winnow", 30), ("knn", 1)])
def test_each_line_learned_before_a_signal_is_answered(run, monkeypatch, learner, learned):
    run(f"train mail.csv -o m --learner {learner}")
    encode = session._ENCODER.encode

    def interrupted(reply):
        monkeypatch.setattr(session._ENCODER, "encode", encode)
        signal.raise_signal(signal.SIGINT)
        return encode(reply)

    monkeypatch.setattr(session._ENCODER, "encode", interrupted)
    found = replies(run("stream m", '{"text": "spam1", "label": "spam"}\n' * 30, 130))
    assert len(found) == setaccio.load("m").n_samples_seen_ - 300 == learned


def test_an_idle_stream_saves_at_intervals_and_a_closed_pipe_is_quiet(run):
    with start("stream", "m", "--save-every", "0.05") as process:
        ask(process, text="hello there friend", label="ham")
        deadline = time.monotonic() + 30
        while not Path("m").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        assert setaccio.load("m").n_samples_seen_ == 1
        process.stdout.close()
        process.stdin.write('{"text": "free cash", "label": "spam"}\n')
        process.stdin.close()
        assert "pipe" not in process.stderr.read().lower()
    assert setaccio.load("m").n_samples_seen_ == 2


def test_help_imports_no_heavy_library():
    source = {"PYTHONPATH": str(Path(setaccio.__file__).parents[1])}
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "evaluate", "--help"]
    done = subprocess.run(command, env=os.environ | source, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--max-false-positives" in done.stdout
    assert "click" in imported
    assert not imported & {"numpy", "polars", "sklearn", "numba"}


def test_what_is_kept_from_loading_still_loads_on_demand():
    code = """
import sys
from setaccio.cli.startup import import_scikit_learn
import_scikit_learn()
assert not {"scipy.stats._stats_py", "pandas"} & sys.modules.keys()
import numpy, scipy.stats
numpy.testing.assert_equal(scipy.stats.mode([1, 2, 2]).mode, 2)
"""
    source = {"PYTHONPATH": str(Path(setaccio.__file__).parents[1])}
    subprocess.run([sys.executable, "-c", code], env=os.environ | source, check=True)


def test_texts_that_come_together_are_learned_as_if_one_by_one(run, monkeypatch):
    rng = np.random.default_rng(0)
    records = [
        {
            "text": " ".join(f"w{w}" for w in rng.integers(9 + n, size=12) * (1 + n % 3)),
            "label": n % 3,
        }
        for n in range(90)
    ]
    records[50]["text"], records[51]["text"] = "", "all quite new"
    sent = [json.dumps(record | {"id": n}) for n, record in enumerate(records)]
    sent[10] = sent[60] = '{"text": "w1 w2"}'  # the first ten bring the classes
    calls, take_turns = [], turns.take_turns
    monkeypatch.setattr(turns, "take_turns", lambda *given: calls.append(1) or take_turns(*given))
    together = replies(run("stream a --proba --text text", stdin="\n".join(sent)))
    monkeypatch.setattr(turns, "suits", lambda *_: False)
    alone = replies(run("stream b --proba --text text", stdin="\n".join(sent)))
    assert len(calls) == 3
    for ours, theirs in zip(together[1:], alone[1:], strict=True):
        assert ours.pop("probabilities") == pytest.approx(theirs.pop("probabilities"), rel=1e-12)
    assert together == alone
    assert Path("a").read_bytes() == Path("b").read_bytes()


@pytest.mark.parametrize(
    ("name", "rows", "key"),
    [
        ("tags.jsonl", '{"x": 1, "label": ["1", "2"]}\n{"x": 9, "label": ["2"]}\n', "x"),
        ("tags.svm", "1,2 1:1\n2 1:9\n", "1"),
    ],
)
def test_a_new_label_among_several_is_refused_and_not_dropped(run, name, rows, key):
    Path(name).write_text(rows * 5)
    run(f"train {name} -o m --learner winnow")
    sent = [json.dumps({key: 1, "label": labels}) for labels in (["1"], ["1", "7"], ["2"])]
    found = replies(run("stream m", stdin="\n".join(sent)))
    assert [reply.get("line") for reply in found] == [None, 2, None]
    assert setaccio.load("m").n_samples_seen_ == 12
