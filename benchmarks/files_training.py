"""``setaccio train`` on a large text file, as a whole process: its time and its memory."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import setaccio
from benchmarks.harness import DATA, DERIVED, race, workload


def _newsgroups(part: str) -> pl.DataFrame:
    """Each message on one line, without the two characters that Vowpal Wabbit reserves."""
    data = setaccio.read(DATA / "text/20news-bydate.tar.gz")
    text = pl.col("text").str.replace_all(r"[\s:|]+", " ").str.strip_chars()
    return data.cells.filter(pl.col("id").str.contains(f"bydate-{part}/")).select("label", text)


def _file(part: str, copies: int, suffix: str, by_class: bool = False) -> Path:
    """Copies of the messages as TSV or for Vowpal Wabbit, each shuffled or all sorted by class."""
    path = DERIVED / f"20news-{part}-{copies}{'-sorted' * by_class}.{suffix}"
    if not path.exists():
        DERIVED.mkdir(parents=True, exist_ok=True)
        messages = _newsgroups(part)
        rows = pl.concat(messages.sample(fraction=1, shuffle=True, seed=n) for n in range(copies))
        rows = rows.sort("label", maintain_order=True) if by_class else rows
        if suffix == "vw":
            rows = rows.select(pl.format("{} | {}", pl.col("label").rank("dense"), "text"))
        rows.write_csv(path, separator="\t", quote_style="never", include_header=suffix != "vw")
    return path


def _run(*arguments: object) -> None:
    """Run a Python module."""
    command = [sys.executable, "-m", *map(str, arguments)]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)


def _peak(*arguments: object) -> float:
    """The MiB that a Python module needs. A child inherits its parent's peak, hence the proxy."""
    proxy = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", proxy, sys.executable, "-m", *map(str, arguments)]
    return int(subprocess.run(command, capture_output=True, check=True).stdout) / 1024


def _training(data: Path, model: Path) -> tuple[object, ...]:
    return "setaccio", "train", data, "-o", model, "--learner", "winnow", "--passes", 1


def _accuracy(model: Path) -> float:
    classifier = setaccio.load(model)
    test = setaccio.read(_file("test", 1, "tsv"))
    return float(np.mean(classifier.predict(test.X) == test.y))


def _rival_accuracy(model: Path) -> float:
    guesses = model.with_suffix(".txt")
    _run("vowpalwabbit", "-t", "-i", model, "-d", test := _file("test", 1, "vw"), "-p", guesses)
    truth = [int(line.partition(b" ")[0]) for line in test.read_bytes().splitlines()]
    return float(np.mean(np.loadtxt(guesses) == truth))


def _against_vowpal_wabbit(bits: int, by_class: bool) -> None:
    """Vowpal Wabbit cannot shuffle, so it is always given shuffled rows."""
    ours, theirs = _file("train", 30, "tsv", by_class), _file("train", 30, "vw")
    with tempfile.TemporaryDirectory() as folder:
        model, rival = Path(folder, "model"), Path(folder, "rival")

        def check(*_: object) -> None:
            accuracy, rivals = _accuracy(model), _rival_accuracy(rival)
            print(f"Test accuracy: {accuracy:.1%}; Vowpal Wabbit {rivals:.1%}")
            assert accuracy >= rivals

        options = "--oaa", 20, "-b", bits, "--quiet", "-d", theirs, "-f", rival
        peers = {f"Vowpal Wabbit -b {bits}": lambda: _run("vowpalwabbit", *options)}
        title = f"One pass over {ours.stat().st_size / 1e6:.0f} MB{', sorted by class' * by_class}"
        race(title, lambda: _run(*_training(ours, model)), peers, check)


@workload
def one_pass_default_table() -> None:
    """Vowpal Wabbit at its fastest: its default table has too few weights for this vocabulary."""
    _against_vowpal_wabbit(bits=18, by_class=False)


@workload
def one_pass_large_table() -> None:
    _against_vowpal_wabbit(bits=24, by_class=True)


@workload
def flat_memory() -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model")
        for copies in (3, 30):
            data = _file("train", copies, "tsv", by_class=True)
            training = _peak(*_training(data, model))
            predicting = _peak("setaccio", "predict", model, data)
            size = data.stat().st_size / 1e6
            print(f"{size:.0f} MB, sorted: train {training:.0f} MiB, predict {predicting:.0f} MiB")
