import os
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import polars as pl
import pytest

HOSTILE = "</td><script>document.title='run'</script><img src=x onerror=alert(1)>"
SECTIONS = [
    "Classes",
    "Confusion",
    "Precision against recall",
    "Accuracy against the share answered",
    "Accuracy against k",
    "Mistakes over time",
    "The features that matter",
    "Likely wrong labels",
]


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.texts.append((self.tags[-1] if self.tags else "", text))

    def within(self, tag):
        return [text for inside, text in self.texts if inside == tag]


def write_hostile_report(run):
    mail = pl.read_csv("mail.csv").with_columns(pl.col("label").replace("spam", HOSTILE))
    mail.with_columns(pl.lit(HOSTILE).alias(HOSTILE)).write_csv("odd.csv")
    run("evaluate odd.csv --learner winnow --learner knn --folds 2 --report r.html")


def assert_whole_and_inert(page):
    assert page.within("h2") == SECTIONS
    assert page.tags.count("svg") == 4
    assert HOSTILE in page.within("td")
    assert not {"script", "img", "link", "iframe"} & set(page.tags)
    assert not {"src", "href", "onerror"} & page.attributes


def test_the_report_holds_every_plot_and_only_text_from_the_data(run):
    write_hostile_report(run)
    assert_whole_and_inert(Page(Path("r.html").read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    "options",
    ["new.csv --stream", "table.csv --test more.csv --learner rote", "board.csv --folds 3"],
)
def test_each_way_to_evaluate_has_a_report(run, options):
    run(f"evaluate {options} --report r.html")
    source = Path("r.html").read_text(encoding="utf-8")
    assert Page(source).within("h2") == SECTIONS
    assert "nan" not in source


def test_the_report_in_a_browser(run, tmp_path):
    browser = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if browser is None:
        pytest.skip("needs Chromium")
    write_hostile_report(run)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    command = [browser, *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "r.html").as_uri()]
    page = Page(
        subprocess.run(command, capture_output=True, check=True, timeout=90).stdout.decode()
    )
    assert page.within("title") == ["Evaluation of odd.csv"]
    assert_whole_and_inert(page)
