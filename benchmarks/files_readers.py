"""Each reader beside its peers, on a tiny file, a usual one and one ten times larger."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import setaccio
from benchmarks.harness import DATA, race, workload

SIZES = (150, 20_000, 200_000)


def _table(rows: int, kind: str) -> pl.DataFrame:
    """Rows drawn from a real table of numbers, of mixed columns, or of text."""
    path, label = {
        "numbers": ("tables/segment.arff", None),
        "mixed": ("tables/credit-g.arff", None),
        "text": ("text/ag_news-test.csv.gz", 1),
    }[kind]
    data = setaccio.read(DATA / path, label)
    table = data.X.with_columns(label=pl.Series(data.y.tolist()))
    return table.sample(rows, with_replacement=True, seed=0)


def _files(suffix: str, sizes: tuple[int, ...] = SIZES) -> Iterator[tuple[int, Path]]:
    with tempfile.TemporaryDirectory() as folder:
        yield from ((rows, Path(folder, f"{rows}.{suffix}")) for rows in sizes)


def _race(
    title: str, path: Path, table: pl.DataFrame, peers: dict[str, Callable[..., Any]]
) -> None:
    def check(data: Any, _: dict[str, Any]) -> None:
        assert data.X.equals(table.drop("label"))
        assert data.y.tolist() == table["label"].to_list()

    jobs = {name: lambda peer=peer: peer(path) for name, peer in peers.items()}
    race(f"{title}, {len(table):,} rows", lambda: setaccio.read(path), jobs, check)


@workload
def csv() -> None:
    import pandas as pd

    for kind in ("numbers", "mixed", "text"):
        for rows, path in _files("csv"):
            (table := _table(rows, kind)).write_csv(path)
            _race(f"CSV of {kind}", path, table, {"pandas": pd.read_csv, "Polars": pl.read_csv})


@workload
def json_lines() -> None:
    import pandas as pd

    peers = {"pandas": lambda path: pd.read_json(path, lines=True), "Polars": pl.read_ndjson}
    for rows, path in _files("jsonl"):
        (table := _table(rows, "mixed")).write_ndjson(path)
        _race("JSON Lines", path, table, peers)


@workload
def parquet() -> None:
    import pandas as pd

    for rows, path in _files("parquet"):
        (table := _table(rows, "mixed")).write_parquet(path)
        _race("Parquet", path, table, {"pandas": pd.read_parquet, "Polars": pl.read_parquet})


@workload
def xlsx() -> None:
    import pandas as pd

    peers = {"pandas": lambda path: pd.read_excel(path, engine="calamine"), "Polars": pl.read_excel}
    for rows, path in _files("xlsx", (150, 2_000, 20_000)):
        (table := _table(rows, "mixed")).write_excel(path)
        _race("xlsx", path, table, peers)


@workload
def arff() -> None:
    import arff as liac
    from scipy.io.arff import loadarff

    for name in ("tables/iris", "tables/credit-g", "tables/letter", "multilabel/delicious-test"):
        path = DATA / f"{name}.arff"
        is_sparse = name.startswith("multilabel")
        layout = liac.COO if is_sparse else liac.DENSE
        peers = {"liac-arff": lambda p=path, t=layout: liac.loads(p.read_text(), return_type=t)}
        if not is_sparse:
            peers["SciPy"] = lambda path=path: loadarff(path)

        def check(data: Any, answers: dict[str, Any]) -> None:
            rows = answers["liac-arff"]["data"]
            if "SciPy" in answers:
                assert [[*x, y] for x, y in zip(data.X.rows(), data.y, strict=True)] == rows
            else:
                assert data.X.nnz + data.y.sum() == len(rows[0])

        race(f"ARFF, {path.name}", lambda path=path: setaccio.read(path), peers, check)


@workload
def svmlight() -> None:
    from sklearn.datasets import load_svmlight_file

    def check(data: Any, answers: dict[str, Any]) -> None:
        X, y = answers["scikit-learn"]
        assert (data.X != X).nnz == 0
        assert np.array_equal(data.y.astype(float), y)

    for name in ("svmlight/heart_scale", "svmlight/a9a.gz", "molecules/HIV.ecfp4.svm.gz"):
        path = DATA / name
        peers = {"scikit-learn": lambda path=path: load_svmlight_file(path)}
        race(f"svmlight, {path.name}", lambda path=path: setaccio.read(path), peers, check)


@workload
def npy() -> None:
    def check(data: Any, answers: dict[str, Any]) -> None:
        assert np.array_equal(data.X, answers["NumPy"])

    for rows, path in _files("npy"):
        np.save(path, np.random.default_rng(0).random((rows, 128), np.float32))
        peers = {"NumPy": lambda path=path: np.load(path)}
        race(f"npy, {rows:,} rows", lambda path=path: setaccio.read(path), peers, check)


@workload
def folder() -> None:
    import tarfile

    from sklearn.datasets import load_files

    def check(data: Any, answers: dict[str, Any]) -> None:
        theirs = answers["scikit-learn"]
        assert data.y.tolist() == [theirs.target_names[code] for code in theirs.target]

    with (
        tempfile.TemporaryDirectory() as root,
        tarfile.open(DATA / "text/20news-bydate.tar.gz") as tar,
    ):
        tar.extractall(root, filter="data")
        path = Path(root, "20news-bydate-train")
        peers = {"scikit-learn": lambda: load_files(path, encoding="latin-1", shuffle=False)}
        race("A folder of 11,314 texts", lambda: setaccio.read(path), peers, check)
