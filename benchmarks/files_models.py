"""Saving and loading beside pickle and joblib, which hold the same model, and can run code."""

import os
import pickle
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import setaccio
from benchmarks.harness import DATA, race, workload


def _race(title: str, model: Any, queries: Any) -> None:
    import joblib

    with tempfile.TemporaryDirectory() as folder:
        ours, pickled, dumped = (Path(folder, name) for name in ("ours", "pickled", "dumped"))

        def flushed(dump: Any, path: Path) -> None:
            """As `save` does, return only once the file is on disk."""
            with path.open("wb") as file:
                dump(model, file, protocol=5)
                file.flush()
                os.fsync(file.fileno())

        def load_pickle() -> Any:
            with pickled.open("rb") as file:
                return pickle.load(file)

        def check(loaded: Any, _: dict[str, Any]) -> None:
            loaded = loaded or setaccio.load(ours)
            assert np.array_equal(loaded.predict(queries), model.predict(queries))

        savers = {"pickle": lambda: flushed(pickle.dump, pickled)}
        savers["joblib"] = lambda: flushed(joblib.dump, dumped)
        race(f"Save {title}", lambda: setaccio.save(model, ours), savers, check)
        loaders = {"pickle": load_pickle, "joblib": lambda: joblib.load(dumped)}
        race(f"Load {title}", lambda: setaccio.load(ours), loaders, check)


@workload
def neighbors() -> None:
    for rows in (150, 20_000, 200_000):
        X = np.random.default_rng(0).random((rows, 128), np.float32)
        model = setaccio.KNeighborsClassifier().fit(X, np.arange(rows) % 10)
        _race(f"kNN of {rows:,} x 128", model, X[:5])


@workload
def text() -> None:
    from sklearn.pipeline import make_pipeline

    data = setaccio.read(DATA / "text/r8-train.txt.gz", label=1)
    texts = data.X.to_series()
    model = make_pipeline(setaccio.TextVectorizer(), setaccio.BalancedWinnow()).fit(texts, data.y)
    _race("Winnow with its vocabulary, R8", model, texts[:50])
