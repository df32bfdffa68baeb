"""Each reader, from a file to features and labels; and the model file.

pickle and joblib hold the same model as our file, but loading theirs can run code.
"""

import os
import pickle
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import arff as liac
import joblib
import numpy as np
import pandas as pd
import polars as pl
from scipy.io.arff import loadarff
from sklearn.datasets import dump_svmlight_file, load_files, load_svmlight_file

import setaccio
from benchmarks.features import inputs
from benchmarks.features.table import Contest, feature

FOLDER = tempfile.TemporaryDirectory()


@cache
def table(kind: str, count: int) -> pl.DataFrame:
    """A column called label beside "numbers", "mixed" numbers and categories, or "text"."""
    sample, random = inputs.numbers(count), np.random.default_rng(inputs.SEED)
    label = pl.Series("label", sample.y).cast(pl.String).str.pad_start(6, "c")
    if kind == "text":  # some words of each text are its class's own
        numbers = random.zipf(1.3, (count, 30)) % 20_000
        numbers += (random.random(numbers.shape) < 0.15) * (sample.y[:, None] + 1) * 20_000
        words = pl.Series(numbers).cast(pl.List(pl.String)).list.eval("w" + pl.element())
        return pl.DataFrame({"text": words.list.join(" "), "label": label})
    frame = inputs.FORMS["Polars"](sample.X.round(5))
    worded = frame.columns[::2] if kind == "mixed" else []
    levels = (pl.col(worded).abs().cast(pl.Int32).cast(pl.String) + "-ish").name.keep()
    return frame.with_columns(levels.str.pad_start(8, "x"), label)


def _split(frame: Any) -> tuple[Any, np.ndarray]:
    y = frame.pop("label") if isinstance(frame, pd.DataFrame) else frame.drop_in_place("label")
    return frame, y.to_numpy()


def _write_arff(frame: pl.DataFrame, path: Path) -> None:
    attributes = [
        (column.name, "REAL" if column.dtype.is_float() else column.unique().sort().to_list())
        for column in frame
    ]
    path.write_text(liac.dumps({"relation": "r", "attributes": attributes, "data": frame.rows()}))


def _write_fasttext(frame: pl.DataFrame, path: Path) -> None:
    path.write_text("".join(f"__label__{label} {text}\n" for text, label in frame.rows()))


def _read_fasttext(path: Path) -> tuple[list[str], list[str]]:
    pairs = [line.split(" ", 1) for line in path.read_text().splitlines()]
    return [text for _, text in pairs], [tag.removeprefix("__label__") for tag, _ in pairs]


def _write_folder(frame: pl.DataFrame, path: Path) -> None:
    for row, (text, label) in enumerate(frame.rows()):
        (path / label).mkdir(parents=True, exist_ok=True)
        (path / label / f"{row:06}").write_text(text)


_CSV = {
    "Polars": lambda path: _split(pl.read_csv(path)),
    "pandas": lambda path: _split(pd.read_csv(path, engine="pyarrow")),
}
_TABLES: dict[str, tuple[str, Callable[..., Any], dict[str, Callable[[Path], Any]]]] = {
    "CSV of numbers": ("numbers", pl.DataFrame.write_csv, _CSV),
    "CSV, mixed": ("mixed", pl.DataFrame.write_csv, _CSV),
    "CSV of text": ("text", pl.DataFrame.write_csv, _CSV),
    "JSON Lines": (
        "mixed",
        pl.DataFrame.write_ndjson,
        {
            "Polars": lambda path: _split(pl.read_ndjson(path)),
            "pandas": lambda path: _split(pd.read_json(path, lines=True, engine="pyarrow")),
        },
    ),
    "Parquet": (
        "mixed",
        pl.DataFrame.write_parquet,
        {
            "Polars": lambda path: _split(pl.read_parquet(path)),
            "pandas": lambda path: _split(pd.read_parquet(path)),
        },
    ),
    "ARFF": (
        "mixed",
        _write_arff,
        {"liac-arff": lambda path: liac.loads(path.read_text()), "SciPy": loadarff},
    ),
    "fastText": ("text", _write_fasttext, {"str.split": _read_fasttext}),
    "xlsx": (
        "mixed",
        pl.DataFrame.write_excel,
        {"Polars": lambda path: _split(pl.read_excel(path))},
    ),
    "folder": (
        "text",
        _write_folder,
        {"scikit-learn": lambda path: load_files(path, encoding="utf-8", shuffle=False)},
    ),
}
_TABLES["folder, encoding given"] = _TABLES["folder"]
_SLOW = "xlsx", "folder", "folder, encoding given"


def _contest(path: Path, peers: dict[str, Any], check: Any, **options: Any) -> Contest:
    jobs = {name: lambda peer=peer: peer(path) for name, peer in peers.items()}
    return Contest(lambda: setaccio.read(path, **options), jobs, check)


@feature("`read`", [name for name in _TABLES if name not in _SLOW])
def read_table(form: str, count: int) -> Contest:
    kind, write, peers = _TABLES[form]
    frame = (
        table(kind, count).sort("label", maintain_order=True)
        if "folder" in form
        else table(kind, count)
    )
    write(frame, path := Path(FOLDER.name, f"{form} {count}.{form.split()[0].lower()}"))

    def check(data: Any, _: Any) -> None:
        assert data.X.equals(frame.drop("label"))
        assert data.y.tolist() == frame["label"].to_list()

    return _contest(path, peers, check, encoding="utf-8" if "encoding" in form else None)


@feature("`read`", _SLOW, (150, 1_000, 10_000))
def read_slow_table(form: str, count: int) -> Contest:
    return read_table(form, count)


@feature("`read`", ["svmlight", "npy", "npz"])
def read_matrix(form: str, count: int) -> Contest:
    sample, path = inputs.numbers(count), Path(FOLDER.name, f"{count}.{form}")
    X, y = sample.X.round(5), sample.y
    if form == "svmlight":
        X = X * (X > 1)
        dump_svmlight_file(X, y, str(path), zero_based=False)
        peers = {"scikit-learn": load_svmlight_file}
    elif form == "npy":
        np.save(path, X)
        peers = {"NumPy": np.load}
    else:
        np.savez(path, X=X, y=y)
        peers = {"NumPy": lambda path: dict(np.load(path))}

    def check(data: Any, _: Any) -> None:
        assert np.allclose(data.X.toarray() if form == "svmlight" else data.X, X, 1e-15, 0)
        assert form == "npy" or np.array_equal(data.y.astype(int), y)

    return _contest(path, peers, check)


@cache
def _fitted(kind: str, count: int) -> tuple[Any, Any]:
    """A model, and some rows to ask it about."""
    if kind == "kNN":
        sample = inputs.numbers(count, 128)
        return setaccio.KNeighborsClassifier().fit(sample.X, sample.y), sample.queries[:5]
    frame = table("text" if kind == "Winnow on text" else "mixed", count)
    model = setaccio.Model("winnow" if kind == "Winnow on text" else "tree")
    return model.fit(frame.drop("label"), frame["label"]), frame.drop("label")[:20]


def _savers(model: Any) -> dict[str, Callable[[], Path]]:
    def save_with(library: Any) -> Path:
        """As ours does, return only once the file is on disk."""
        with (path := Path(FOLDER.name, library.__name__)).open("wb") as file:
            library.dump(model, file, protocol=5)
            file.flush()
            os.fsync(file.fileno())
        return path

    return {"pickle": lambda: save_with(pickle), "joblib": lambda: save_with(joblib)}


_MODELS = "kNN", "Winnow on text", "tree on a table"


@feature("`save`", _MODELS)
def save(kind: str, count: int) -> Contest:
    (model, rows), path = _fitted(kind, count), Path(FOLDER.name, "model")

    def check(*_: Any) -> None:
        assert np.array_equal(setaccio.load(path).predict_proba(rows), model.predict_proba(rows))

    return Contest(lambda: setaccio.save(model, path), _savers(model), check)


@feature("`load`", _MODELS)
def load(kind: str, count: int) -> Contest:
    (model, rows), path = _fitted(kind, count), Path(FOLDER.name, "model")
    setaccio.save(model, path)
    pickled, dumped = (write() for write in _savers(model).values())

    def unpickle() -> Any:
        with pickled.open("rb") as file:
            return pickle.load(file)

    def check(loaded: Any, _: Any) -> None:
        assert np.array_equal(loaded.predict_proba(rows), model.predict_proba(rows))

    peers = {"pickle": unpickle, "joblib": lambda: joblib.load(dumped)}
    return Contest(lambda: setaccio.load(path), peers, check)
