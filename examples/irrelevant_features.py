"""Plot mistakes against the number of irrelevant features, for Winnow and the perceptron.

The label is a disjunction of 5 features. Each other feature is on in one row of 20. Needs
``setaccio[plot]``. Usage: ``python examples/irrelevant_features.py [PICTURE]``
"""

import sys

import numpy as np
from matplotlib.figure import Figure

from setaccio import Winnow1, Winnow2, mistake_bound

RELEVANT, ROWS, BATCH = 5, 8000, 500


def count_mistakes(irrelevant: int) -> dict[str, float]:
    """Each learner's mistakes on one stream of rows."""
    rng, width = np.random.default_rng(0), RELEVANT + irrelevant
    winnows = {"Winnow1": Winnow1(), "Winnow2": Winnow2()}
    weights, bias, errors = np.zeros(width), 0, 0
    for _ in range(ROWS // BATCH):
        X = rng.integers(20, size=(BATCH, width), dtype=np.uint8) == 0
        X[:, :RELEVANT] = rng.random((BATCH, RELEVANT)) < 1 - 0.5 ** (1 / RELEVANT)
        y = X[:, :RELEVANT].any(axis=1)
        for winnow in winnows.values():
            winnow.partial_fit(X, y)
        for active, label in zip(map(np.flatnonzero, X), y.tolist(), strict=True):
            if step := label - bool(weights[active].sum() + bias > 0):  # the perceptron adds
                weights[active] += step
                bias, errors = bias + step, errors + 1
    mistakes = {name: winnow.mistakes_ for name, winnow in winnows.items()}
    return {"perceptron": errors, "Winnow1's bound": mistake_bound(width, RELEVANT), **mistakes}


def plot(counts: list[int], path: str) -> None:
    results = [count_mistakes(irrelevant) for irrelevant in counts]
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for name in results[0]:
        axes.loglog(
            counts,
            [result[name] for result in results],
            "k--" if "bound" in name else "o-",
            label=name,
        )
    axes.set(xlabel="irrelevant features", ylabel=f"mistakes in {ROWS:,} rows")
    axes.set_title(f"Learning a disjunction of {RELEVANT} features")
    axes.legend()
    figure.savefig(path)


if __name__ == "__main__":
    plot(
        [10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000],
        (*sys.argv, "irrelevant-features.png")[1],
    )
