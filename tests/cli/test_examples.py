import re
import runpy
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from setaccio.cli import app

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def percentages(pattern, text):
    return [float(number) for number in re.findall(pattern.replace("%", r"([\d.]+)%"), text)]


def assert_filters_spam(shown):
    assert "Still wrong: 0 of 10" in shown
    assert min(percentages("catches %", shown)) > 60
    assert max(percentages("flags %", shown)) <= 1


def test_spam_filter(example):
    assert_filters_spam(example("spam_filter.py"))


def test_spam_filter_on_real_messages(example, shared_data):
    assert_filters_spam(example("spam_filter.py", shared_data / "text" / "SMSSpamCollection"))


def test_embeddings(example):
    first, *_, last = percentages("% right", example("embeddings.py"))
    assert 50 < first < last


def test_molecules(example):
    shown = example("molecules.py")
    assert "metric=jaccard" in shown
    assert percentages("% of the 10 best", shown)[0] >= 5 * percentages("% of all", shown)[0]


def test_spreadsheet(example, monkeypatch):
    # The same commands, spared the start of four processes.
    monkeypatch.setattr(
        subprocess, "run", lambda words, check: app(words[3:], standalone_mode=False)
    )
    assert percentages(r"auto +%", example("spreadsheet.py"))[0] > 90
    filled = pl.read_csv("filled.csv")
    assert (filled.height, filled["Renewed"].null_count(), filled["best_guess"].null_count()) == (
        200,
        3,
        0,
    )
    assert Path("report.html").exists()
