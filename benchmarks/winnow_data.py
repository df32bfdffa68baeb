"""The labelled data of the Winnow and text benchmarks."""

import csv
import gzip
import tarfile
from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks.harness import DATA


class Texts(NamedTuple):
    train: list[str]
    train_labels: np.ndarray
    test: list[str]
    test_labels: np.ndarray


def _texts(train: list[tuple[str, str]], test: list[tuple[str, str]]) -> Texts:
    """From (label, text) pairs."""
    return Texts(
        *(
            column
            for pairs in (train, test)
            for column in ([text for _, text in pairs], np.array([label for label, _ in pairs]))
        )
    )


def _tabbed(text: str) -> list[tuple[str, str]]:
    return [line.partition("\t")[::2] for line in text.rstrip("\n").split("\n")]


@cache
def newsgroups() -> Texts:
    """20 Newsgroups by date, with the training posts shuffled."""
    parts: dict[str, list[tuple[str, str]]] = {"train": [], "test": []}
    with tarfile.open(DATA / "text/20news-bydate.tar.gz") as archive:
        for member in archive:
            if member.isfile():
                part, label, _ = member.name.split("/")[-3:]
                text = archive.extractfile(member).read().decode("latin-1")
                parts[part.rpartition("-")[2]].append((label, text))
    order = np.random.default_rng(0).permutation(len(parts["train"]))
    return _texts([parts["train"][row] for row in order], parts["test"])


def sms() -> Texts:
    pairs = _tabbed((DATA / "text/SMSSpamCollection").read_text("utf-8"))
    return _texts(pairs[:4000], pairs[4000:])


def r8() -> Texts:
    files = (DATA / f"text/r8-{part}.txt.gz" for part in ("train", "test"))
    return _texts(*(_tabbed(gzip.decompress(file.read_bytes()).decode()) for file in files))


def ag_news() -> Texts:
    with gzip.open(DATA / "text/ag_news-test.csv.gz", "rt", encoding="utf-8") as file:
        pairs = [(label, f"{title} {body}") for label, title, body in csv.reader(file)]
    return _texts(pairs[:5000], pairs[5000:])
