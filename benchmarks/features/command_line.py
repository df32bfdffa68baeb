"""Each verb as a whole process, beside the script that people write for the same job."""

import io
import json
import pickle
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import setaccio
from benchmarks.features.files import FOLDER, table
from benchmarks.features.table import Contest, feature
from setaccio.cli import app

_COMMAND = ["command line"]
_SIZES = 150, 2_000, 20_000
_KNN = "--learner", "knn", "--scale", "standard"

_READ = """
import json, pickle, sys, polars as pl
X = pl.read_csv(sys.argv[1]); y = X.drop_in_place("label").to_numpy()
X = X["text"].to_list() if "text" in X else X.to_numpy()
"""
_LOAD = _READ + "model = pickle.load(open(sys.argv[2], 'rb'))\n"
_NEW_KNN = """
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
model = make_pipeline(StandardScaler(), KNeighborsClassifier(algorithm="brute"))
"""
_NEW_LINEAR = """
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline
model = make_pipeline(TfidfVectorizer(sublinear_tf=True), SGDClassifier(n_jobs=-1))
"""
_FOLDS = """
from sklearn.model_selection import StratifiedKFold, cross_val_score
print(cross_val_score(model, X, y, cv=StratifiedKFold(5, shuffle=True, random_state=0)).mean())
"""
_STREAM = """
import json, sys
from river import feature_extraction, linear_model, multiclass
model = feature_extraction.TFIDF(on="text")
model |= multiclass.OneVsRestClassifier(linear_model.PAClassifier())
for line in sys.stdin:
    x = json.loads(line); y = x.pop("label")
    print(json.dumps({"prediction": model.predict_one(x)}), flush=True)
    model.learn_one(x, y)
"""


def _python(*words: object, given: str = "") -> Callable[[], str]:
    command = [sys.executable, *map(str, words)]
    options: dict[str, Any] = {"input": given, "capture_output": True, "text": True}
    return lambda: subprocess.run(command, check=True, **options).stdout


def _setaccio(*words: object, given: str = "") -> Callable[[], str]:
    return _python("-m", "setaccio", *words, given=given)


def _script(code: str, *words: object) -> dict[str, Callable[[], str]]:
    return {"scikit-learn": _python("-c", code, *words)}


@cache
def _csv(kind: str, count: int) -> Path:
    table(kind, count).write_csv(path := Path(FOLDER.name, f"{kind}-{count}.csv"))
    return path


@cache
def _trained(kind: str, count: int) -> tuple[Path, Path]:
    """Our model of the file, and scikit-learn's."""
    path, frame = _csv(kind, count), table(kind, count)
    ours, theirs = path.with_suffix(".model"), path.with_suffix(".pickle")
    if kind == "text":
        options, X = ("--passes", "1"), frame["text"]
        rival = make_pipeline(HashingVectorizer(n_features=2**18), SGDClassifier(max_iter=50))
    else:
        options, X = _KNN, frame.drop("label").to_numpy()
        rival = make_pipeline(StandardScaler(), KNeighborsClassifier(algorithm="brute"))
    app(["train", str(path), "-o", str(ours), *options], standalone_mode=False)
    theirs.write_bytes(pickle.dumps(rival.fit(X, frame["label"].to_numpy()), 5))
    return ours, theirs


def _column(text: str, name: str) -> np.ndarray:
    return pl.read_csv(io.StringIO(text))[name].to_numpy()


@feature("`setaccio evaluate`", ["command line, numbers", "command line, text"], _SIZES)
def evaluate(form: str, count: int) -> Contest:
    path = _csv(kind := form.split()[-1], count)
    options, model = ((), _NEW_LINEAR) if kind == "text" else (_KNN, _NEW_KNN)

    def check(ours: str, theirs: dict[str, str]) -> None:
        accuracy = json.loads(ours)["results"][0]["accuracy"]
        assert accuracy > float(theirs["scikit-learn"]) - count**-0.5

    ours = _setaccio("evaluate", path, "--json", *options)
    return Contest(ours, _script(_READ + model + _FOLDS, path), check)


@feature("`setaccio train`", _COMMAND, _SIZES)
def train(_: str, count: int) -> Contest:
    path, model, frame = _csv("text", count), Path(FOLDER.name, "trained"), table("text", count)

    def check(*_: Any) -> None:
        assert setaccio.load(model).score(frame.drop("label"), frame["label"]) > 0.9

    code = _READ + _NEW_LINEAR + "pickle.dump(model.fit(X, y), open(sys.argv[2], 'wb'))"
    return Contest(_setaccio("train", path, "-o", model), _script(code, path, f"{model}2"), check)


@feature("`setaccio predict`", _COMMAND, _SIZES)
def predict(_: str, count: int) -> Contest:
    path, (ours, theirs) = _csv("numbers", count), _trained("numbers", count)

    def check(answer: str, peers: dict[str, str]) -> None:
        same = _column(answer, "prediction") == _column(peers["scikit-learn"], "prediction")
        assert same.mean() > 0.7  # tied votes go different ways

    code = _LOAD + "print('prediction', *model.predict(X), sep='\\n')"
    return Contest(_setaccio("predict", ours, path), _script(code, path, theirs), check)


@feature("`setaccio learn`", _COMMAND, _SIZES)
def learn(_: str, count: int) -> Contest:
    path, (first, theirs) = _csv("text", count), _trained("text", count)
    model = first.with_suffix(".learned")

    def ours() -> None:
        shutil.copy(first, model)
        _setaccio("learn", model, path)()

    def check(*_: Any) -> None:
        assert setaccio.load(model).n_samples_seen_ == 2 * count

    code = _LOAD + "model[1].partial_fit(model[0].transform(X), y)\n"
    code += "pickle.dump(model, open(sys.argv[2] + '2', 'wb'))"
    return Contest(ours, _script(code, path, theirs), check)


@feature("`setaccio stream`", _COMMAND, _SIZES)
def stream(_: str, count: int) -> Contest:
    frame, model = table("text", count), Path(FOLDER.name, "streamed")

    def ours() -> str:
        model.unlink(missing_ok=True)
        return _setaccio("stream", model, given=frame.write_ndjson())()

    def check(replies: str, theirs: dict[str, str]) -> None:
        right = [
            (pl.read_ndjson(text.encode())["prediction"] == frame["label"]).sum() / count
            for text in (replies, theirs["River"])
        ]
        assert right[0] > right[1] - count**-0.5

    return Contest(ours, {"River": _python("-c", _STREAM, given=frame.write_ndjson())}, check)


@feature("`setaccio explain`", _COMMAND, _SIZES)
def explain(_: str, count: int) -> Contest:
    path, (ours, theirs) = _csv("numbers", count), _trained("numbers", count)

    def check(answer: str, peers: dict[str, str]) -> None:
        found = [
            [[n["distance"] for n in json.loads(line)["neighbors"]] for line in text.splitlines()]
            for text in (answer, peers["scikit-learn"])
        ]
        assert np.allclose(*found, atol=1e-5)

    code = """
distances, rows = model[1].kneighbors(model[0].transform(X))
for found in zip(rows.tolist(), y[rows].tolist(), distances.tolist()):
    near = [{"id": row, "label": label, "distance": d} for row, label, d in zip(*found)]
    print(json.dumps({"prediction": max(found[1], key=found[1].count), "neighbors": near}))
"""
    peers = _script(_LOAD + code, path, theirs)
    return Contest(_setaccio("explain", ours, path, "--json"), peers, check)


@feature("`setaccio neighbors`", _COMMAND, _SIZES)
def neighbors(_: str, count: int) -> Contest:
    path, (ours, theirs) = _csv("numbers", count), _trained("numbers", count)

    def check(answer: str, peers: dict[str, str]) -> None:
        found = [_column(text, "distance") for text in (answer, peers["scikit-learn"])]
        assert np.allclose(*found, atol=1e-5)

    code = """
distances, rows = (part.ravel() for part in model[1].kneighbors(model[0].transform(X)))
print(pl.DataFrame({"id": rows, "label": y[rows], "distance": distances}).write_csv(), end="")
"""
    return Contest(_setaccio("neighbors", ours, path), _script(_LOAD + code, path, theirs), check)


@feature("`setaccio info`", _COMMAND, _SIZES)
def info(_: str, count: int) -> Contest:
    ours, theirs = _trained("numbers", count)

    def check(answer: str, peers: dict[str, str]) -> None:
        assert json.loads(answer)["stored_rows"] == int(peers["scikit-learn"]) == count

    code = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb'))[1].n_samples_fit_)"
    return Contest(_setaccio("info", ours, "--json"), _script(code, theirs), check)
