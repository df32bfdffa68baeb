import csv
import io
import shlex
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pytest
from click.testing import CliRunner

from setaccio.cli import app
from tests.workflow.made import customers, mail


class Run(NamedTuple):
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in this process, in a folder with a few data files."""
    monkeypatch.chdir(tmp_path)
    for name, seed in (("table", 0), ("more", 1)):
        frame, labels = customers(120, seed)
        frame.with_columns(label=pl.Series(labels)).write_csv(f"{name}.csv")
    for name, seed in (("mail", 0), ("new", 1), ("held", 2)):
        texts, labels = mail(40 if name == "new" else 300, seed)
        pl.DataFrame({"label": labels, "text": texts}).write_csv(f"{name}.csv")
    Path("board.csv").write_text("a,b,c,d,y\n1,1,0,0,1\n0,1,1,0,0\n0,0,0,1,1\n")

    def run(command, stdin=None, status=0):
        result = CliRunner().invoke(app, shlex.split(command), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        return Run(result.stdout, result.stderr)

    return run
