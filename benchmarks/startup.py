"""How long the command line takes to start, in units of importing scikit-learn's neighbours."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import best_time, workload

_MAIL = "label,text\n" + "spam,claim your free prize now\nham,see you at lunch today\n" * 20


def _python(*arguments: str, **environment: str) -> str:
    inherited = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, env=inherited | environment, check=True, capture_output=True, text=True
    ).stdout


def _unit() -> float:
    seconds, _ = best_time(lambda: _python("-c", "import sklearn.neighbors"), repeats=3, patience=4)
    print(f"import sklearn.neighbors: {seconds:.2f} s")
    return seconds


def _report(title: str, seconds: float, unit: float, must: float) -> None:
    verdict = "" if seconds < must * unit else f"  ABOVE {must:g}"
    print(f"{title}: {seconds / unit:.2f} imports ({seconds:.2f} s){verdict}", flush=True)


def _jobs(folder: str) -> dict[str, list[str]]:
    mail, model = Path(folder, "mail.csv"), str(Path(folder, "model"))
    mail.write_text(_MAIL)
    return {
        "evaluate sample:digits": ["evaluate", "sample:digits"],
        "train sample:wine": ["train", "sample:wine", "-o", model],
        "predict sample:wine": ["predict", model, "sample:wine"],
        "train on text": ["train", str(mail), "-o", model],
    }


@workload
def help_page() -> None:
    unit = _unit()
    for words in (["--help"], ["train", "--help"]):
        seconds, page = best_time(lambda: _python("-m", "setaccio", *words))  # noqa: B023
        assert page.startswith("Usage: setaccio")
        _report(" ".join(words), seconds, unit, must=0.25)


@workload
def small_job() -> None:
    unit = _unit()
    with tempfile.TemporaryDirectory() as folder:
        for title, words in _jobs(folder).items():
            seconds, _ = best_time(lambda: _python("-m", "setaccio", *words), 3, 60)  # noqa: B023
            _report(title, seconds, unit, must=2)


@workload
def first_job() -> None:
    """With nothing compiled yet."""
    unit = _unit()
    with tempfile.TemporaryDirectory() as folder:
        for title in ("evaluate sample:digits", "train on text"):
            words, cache = _jobs(folder)[title], str(Path(folder, title))
            seconds, _ = best_time(
                lambda: _python("-m", "setaccio", *words, NUMBA_CACHE_DIR=cache),  # noqa: B023
                repeats=1,
            )
            _report(f"first {title}", seconds, unit, must=10)
