import json
import os
from pathlib import Path
from unittest.mock import patch

import polars as pl
import pytest

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def address():
    """Starting a worker limits this process's threads too, through the environment."""
    with (
        patch.dict(os.environ),
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
    ):
        yield cluster.scheduler_address


def split(name):
    """The file's rows as one Parquet file, and as a folder of uneven ones."""
    table = pl.read_csv(f"{name}.csv")
    table.write_parquet(f"{name}.parquet")
    Path(name).mkdir()
    for number, part in enumerate([table[:25], table[:0], table[25:]]):
        part.write_parquet(f"{name}/part-{number}.parquet")
    Path(name, "_SUCCESS").touch()


def test_predictions_equal_one_machines(run, address):
    split("more")
    run("train table.csv -o m --learner knn")
    options = "--proba --keep plan --unsure-below 0.9"
    alone = run(f"predict m more.parquet {options}")
    assert run(f"predict m more {options} --scheduler {address}") == alone


@pytest.mark.parametrize("way", ["--folds 2", "--test more.parquet"])
def test_an_evaluation_equals_one_machines(run, address, way):
    split("table")
    split("more")
    options = f"--learner knn -k 3 {way} --predictions"
    run(f"evaluate table.parquet {options} alone.csv")
    run(f"evaluate table {options} spread.csv --scheduler {address}")
    assert Path("spread.csv").read_text() == Path("alone.csv").read_text()


@pytest.mark.parametrize(("name", "chosen"), [("mail", "winnow"), ("table", "knn")])
def test_auto_works_on_a_cluster(run, address, name, chosen):
    split(name)
    found = json.loads(run(f"evaluate {name} --folds 2 --json --scheduler {address}").out)
    assert found["results"][0]["chosen"] == chosen
    assert found["results"][0]["roc_auc"] > 0.75


def test_what_a_cluster_cannot_do_is_refused(run, address):
    split("table")
    refused = run(f"evaluate table --learner tree --scheduler {address}", status=1)
    assert "knn and winnow" in refused.err
    assert "folder of .parquet" in run(f"evaluate more.csv --scheduler {address}", status=1).err
