"""An evaluation as tables, for the terminal and for the report."""

import math
from typing import Any, NamedTuple

import numpy as np

from setaccio.cli import terminal
from setaccio.printing import printable
from setaccio.workflow import Evaluation, Result

_TITLES = {
    "balanced_accuracy": "balanced acc.",
    "f1_macro": "macro F1",
    "f1_micro": "micro F1",
    "average_precision": "avg. precision",
    "roc_auc": "ROC AUC",
    "r2": "R²",
    "mean_absolute_error": "mean error",
    "root_mean_squared_error": "RMS error",
}
_MOST_CLASSES = 30


class Table(NamedTuple):
    header: list[Any]
    rows: list[list[Any]]


def as_text(evaluation: Evaluation) -> str:
    """The comparison, and then the best learner in detail."""
    best = evaluation.best
    parts = [method(evaluation), terminal.table(*comparison(evaluation))]
    if remarks := verdicts(evaluation):
        parts.append("\n".join(map(printable, remarks)))
    if best.classes is not None:
        parts.append(terminal.table(*by_class(best)))
        if best.outcome.truth.ndim == 1:
            parts.append(terminal.table(*_confusion(best)))
        parts.append(terminal.table(*when_unsure(best), words=0))
    return "\n\n".join(parts)


def method(evaluation: Evaluation) -> str:
    rows = terminal.counted(len(evaluation.baseline.outcome.truth), "row")
    return {
        "folds": f"{rows} in {evaluation.folds} folds, each answered by a model of the others.",
        "test": f"{rows} of the test file.",
        "stream": f"{rows} in order, each answered before it was learned.",
    }[evaluation.method]


def comparison(evaluation: Evaluation) -> Table:
    names = list(evaluation.baseline.scores)
    extra = [] if evaluation.ranked_by in names else [evaluation.ranked_by]
    rows = []
    for result in [*evaluation.results, *evaluation.baselines]:
        scores = [_score(name, value) for name, value in result.scores.items()]
        scores += [f"{result.score(name):.4g}" for name in extra]
        times = [f"{seconds:.2f} s" for seconds in (result.fit_seconds, result.predict_seconds)]
        rows.append([result.learner, *scores, *(times if result.model else ["", ""])])
    titles = [_TITLES.get(name, name) for name in names]
    return Table(["learner", *titles, *extra, "training", "answering"], rows)


def verdicts(evaluation: Evaluation) -> list[str]:
    """What a reader should not miss."""
    remarks, ranked_by = [], evaluation.ranked_by
    score = _TITLES.get(ranked_by, ranked_by)
    share = evaluation.baseline.scores.get("accuracy", 0)
    if evaluation.scoring not in (None, "accuracy") and share > 0.8:
        remarks.append(
            f"Always giving the commonest answer is right {share:.1%} of the time, "
            f"so go by {score}, and not by accuracy."
        )
    for result in evaluation.results:
        if alarms := result.alarms():
            limit = alarms["max_false_positives"]
            remarks.append(
                f"{result.learner}: {alarms['false_positives']:,} of {alarms['negatives']:,} other "
                f"rows were taken for {alarms['positive']!r}, a false-positive rate of "
                f"{percent(alarms['false_positive_rate'], 2)}"
                + (f" (limit {percent(limit, 2)})" if limit else "")
                + f"; recall {percent(alarms['recall'])}."
            )
        if result.model and result.model.learner_name_ == "rote":
            share = np.mean(result.outcome.guesses >= 0)
            remarks.append(f"{result.learner} answered {share:.1%}; the rest count as wrong.")
    if len(evaluation.results) > 1:
        remarks.append(f"The best by {score} is {evaluation.best.learner}.")
    return remarks


def shown_classes(result: Result) -> list[int]:
    """The places of the classes to list: the commonest, with 2 before 10."""
    entries = result.per_class()
    commonest = sorted(range(len(entries)), key=lambda place: -entries[place]["rows"])
    names = [str(entry["class"]) for entry in entries]
    numeric = all(name.isdecimal() for name in names)
    return sorted(commonest[:_MOST_CLASSES], key=lambda p: (len(names[p]) * numeric, p))


def by_class(result: Result) -> Table:
    entries, shown = result.per_class(), shown_classes(result)
    rows = [
        [
            entry["class"],
            f"{entry['rows']:,}",
            percent(entry["precision"]),
            percent(entry["recall"]),
        ]
        for entry in map(entries.__getitem__, shown)
    ]
    if len(entries) > len(shown):
        rows.append([f"({len(entries) - len(shown):,} rarer ones)", "", "", ""])
    return Table(["class", "rows", "precision", "recall"], rows)


def when_unsure(result: Result) -> Table:
    rows = [
        [f"{point['below']:g}", percent(point["answered"]), percent(point["accuracy"])]
        for point in result.when_unsure()
    ]
    return Table(["--unsure-below", "answered", "accuracy"], rows)


def _confusion(result: Result) -> Table:
    """Long names would make the columns too wide, so then those are numbered."""
    assert result.classes is not None
    shown = shown_classes(result)
    names = heads = [str(name) for name in result.classes[shown].tolist()]
    if sum(map(len, names)) > 60:
        heads = [str(place) for place in range(1, len(names) + 1)]
        names = [f"{head:>2} {name}" for head, name in zip(heads, names, strict=True)]
    counts = result.confusion(shown).tolist()
    rows = [
        [name, *(count or "." for count in row)] for name, row in zip(names, counts, strict=True)
    ]
    return Table(["true \\ predicted", *heads], rows)


def percent(share: float | None, digits: int = 1) -> str:
    """Never 100% for less than all."""
    if share is None:
        return "-"
    return f"{math.floor(share * 1e4) / 1e4:.2%}" if 0.999 < share < 1 else f"{share:.{digits}%}"


def _score(name: str, value: float | None) -> str:
    if value is None or name.endswith("accuracy"):
        return percent(value)
    return f"{value:.4g}" if name.endswith("error") else f"{value:.3f}"
