"""kNN on public data: predict-then-learn beside River's exact engine, and accuracy."""

import time
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import search_data
from benchmarks.harness import DATA, race, workload
from setaccio import KNeighborsClassifier

Examples = list[tuple[dict[str, float], int]]


def _examples(file: str) -> Examples:
    frame = pd.read_csv(DATA / "stream" / file)
    return list(zip(frame.iloc[:, :-1].to_dict("records"), frame.iloc[:, -1].tolist(), strict=True))


def _answers(model: Any, examples: Examples) -> list[Any]:
    answers = []
    for x, y in examples:
        answers.append(model.predict_one(x))
        model.learn_one(x, y)
    return answers


def _river(scaled: bool = False) -> Any:
    from river import neighbors, preprocessing

    model = neighbors.KNNClassifier(5, neighbors.LazySearch(window_size=1000))
    return preprocessing.StandardScaler() | model if scaled else model


def _race(title: str, examples: Examples, scale: str | None, must: float) -> None:
    def check(ours: list[Any], theirs: dict[str, list[Any]]) -> None:
        # River settles ties by order, and scales each row as it arrives.
        agreed = sum(a == b for a, b in zip(ours, theirs["River"], strict=True))
        assert agreed > (0.8 if scale else 0.999) * len(examples), agreed

    settings = {"weights": "distance", "window": 1000, "scale": scale}
    race(
        f"{title}, {len(examples):,} rows",
        lambda: _answers(KNeighborsClassifier(**settings), examples),
        {"River": lambda: _answers(_river(scale is not None), examples)},
        check,
        must,
    )


@workload
def elec() -> None:
    _race("elec", _examples("elec.csv.gz")[:15_000], None, 8)


@workload
def weather_scaled() -> None:
    _race("weather, standardised", _examples("weather.csv")[:10_000], "standard", 2)


@workload
def stream_accuracy() -> None:
    for file in ("elec.csv.gz", "weather.csv"):
        examples = _examples(file)
        models = {
            "default": KNeighborsClassifier(),
            "window 1,000": KNeighborsClassifier(window=1000),
            "window 1,000, 1/d": KNeighborsClassifier(window=1000, weights="distance"),
            "window 1,000, 1/d, standardised": KNeighborsClassifier(
                window=1000, weights="distance", scale="standard"
            ),
            "River": _river(),
            "River, standardised": _river(scaled=True),
        }
        for name, model in models.items():
            pairs = zip(_answers(model, examples)[1:], examples[1:], strict=True)
            right = sum(answer == y for answer, (_, y) in pairs)
            print(f"{file}, {name}: {100 * right / (len(examples) - 1):.1f}%", flush=True)


@workload
def fashion_accuracy() -> None:
    """Standardised, k=5, p=1, 1/d: its paper (Xiao, Rasul and Vollgraf, 2017) reports 85.4%."""
    (rows, queries), (labels, truth) = search_data.fashion(np.uint8), search_data.fashion_labels()
    model = KNeighborsClassifier(5, p=1, weights="distance", scale="standard")
    start = time.perf_counter()
    score = model.fit(rows, labels).score(queries, truth)
    print(f"{100 * score:.2f}% in {time.perf_counter() - start:.1f} s")
