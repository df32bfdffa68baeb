"""Whole commands beside the scripts that people write for the same jobs. Imports count."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

import setaccio
from benchmarks.harness import DATA, race, workload

_TABLE = """
import sys, pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
X = pd.read_csv(sys.argv[1]); y = X.pop("label")
model = make_pipeline(StandardScaler(), KNeighborsClassifier(n_jobs=-1))
print(cross_val_score(model, X, y, cv=StratifiedKFold(5, shuffle=True, random_state=0)).mean())
"""
_TEXT = """
import sys, pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
data = pd.read_csv(sys.argv[1])
model = make_pipeline(TfidfVectorizer(sublinear_tf=True), SGDClassifier(n_jobs=-1))
folds = StratifiedKFold(5, shuffle=True, random_state=0)
print(cross_val_score(model, data["text"], data["label"], cv=folds).mean())
"""
_STREAM = """
import json, sys
from river import feature_extraction, linear_model, multiclass, neighbors, preprocessing
if "text" in open(sys.argv[1]).readline():
    words = feature_extraction.TFIDF(on="text")
    model = words | multiclass.OneVsRestClassifier(linear_model.Perceptron())
else:
    engine = neighbors.LazySearch(window_size=1000)
    model = preprocessing.StandardScaler() | neighbors.KNNClassifier(5, engine=engine)
for line in open(sys.argv[1]):
    x = json.loads(line); y = x.pop("label")
    print(json.dumps({"prediction": model.predict_one(x)}), flush=True)
    model.learn_one(x, y)
"""


def _command(*words: object, stdin: Path | None = None) -> Callable[[], str]:
    def run() -> str:
        given = stdin.read_text() if stdin else ""
        command = [sys.executable, *map(str, words)]
        return subprocess.run(
            command, input=given, capture_output=True, text=True, check=True
        ).stdout

    return run


def _news() -> pl.DataFrame:
    news = pl.read_csv(DATA / "text" / "ag_news-test.csv.gz", has_header=False)
    return news.select(label=pl.nth(0), text=pl.nth(1) + " " + pl.nth(2))


def _evaluate(title: str, table: pl.DataFrame, script: str, *options: str) -> None:
    def check(ours: str, theirs: dict[str, str]) -> None:
        assert json.loads(ours)["results"][0]["accuracy"] > float(theirs["scikit-learn"]) - 0.03

    with tempfile.TemporaryDirectory() as folder:
        table.write_csv(path := Path(folder, "data.csv"))
        ours = _command("-m", "setaccio", "evaluate", path, "--json", *options)
        peers = {"scikit-learn": _command("-c", script, path)}
        race(f"evaluate, {title}, {len(table):,} rows", ours, peers, check)


@workload
def evaluate_table() -> None:
    shuttle = setaccio.read(DATA / "tables" / "shuttle.trn.gz", label=10)
    table = shuttle.X.with_columns(label=pl.Series(shuttle.y.tolist()))
    for count in (150, 4350, 43_500):
        _evaluate("shuttle", table[:count], _TABLE, "--learner", "knn", "--scale", "standard")


@workload
def evaluate_text() -> None:
    for count in (150, 760, 7600):
        _evaluate("AG News", _news()[:count], _TEXT)


def _stream(title: str, table: pl.DataFrame, *options: str) -> None:
    def accuracy(replies: str) -> float:
        guesses = [json.loads(line)["prediction"] for line in replies.splitlines()]
        return float(np.mean(np.array(guesses) == table["label"].to_numpy()))

    def check(ours: str, theirs: dict[str, str]) -> None:
        assert accuracy(ours) > accuracy(theirs["River"]) - 0.02

    with tempfile.TemporaryDirectory() as folder:
        table.write_ndjson(path := Path(folder, "lines.jsonl"))
        command = _command("-m", "setaccio", "stream", Path(folder, "m"), *options, stdin=path)

        def ours() -> str:
            Path(folder, "m").unlink(missing_ok=True)
            return command()

        peers = {"River": _command("-c", _STREAM, path)}
        race(f"stream, {title}, {len(table):,} lines", ours, peers, check)


@workload
def stream() -> None:
    _stream("AG News", _news())
    weather = setaccio.read(DATA / "stream" / "weather.csv", label=9)
    table = weather.X.with_columns(label=pl.Series(weather.y.tolist()))
    _stream("weather", table, "--window", "1000")
