"""An evaluation as one HTML page, which holds no script and fetches nothing."""

from collections.abc import Iterator
from importlib.resources import files as package_files
from pathlib import Path

import numpy as np
from sklearn.metrics import precision_recall_curve

from setaccio import files
from setaccio.cli import summary
from setaccio.cli.report import charts
from setaccio.cli.report.charts import text
from setaccio.workflow import Evaluation, Result, inputs, insights, targets
from setaccio.workflow.scores import is_right


def write_report(
    path: Path, name: str, evaluation: Evaluation, known: files.Dataset, tested: files.Dataset
) -> None:
    """Describe `evaluation`, which trained on the rows `known` and answered the rows `tested`."""
    best = evaluation.best
    remarks = [*summary.verdicts(evaluation), *best.usual_choices()]
    style = package_files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    page = (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        f"<title>Evaluation of {text(name)}</title><style>{style}</style></head><body>\n"
        f"<h1>Evaluation of {text(name)}</h1><p>{text(summary.method(evaluation))}</p>"
        f"{charts.table(*summary.comparison(evaluation))}"
        f"<ul>{''.join(f'<li>{text(remark)}</li>' for remark in remarks)}</ul>\n"
        f"<main>{''.join(_sections(evaluation, known, tested))}</main></body></html>\n"
    )
    with files.replacing(path) as file:
        file.write(page.encode())


def _section(title: str, about: str, body: str, wide: bool = False) -> str:
    kind = ' class="wide"' if wide else ""
    return f"<section{kind}><h2>{text(title)}</h2><p>{text(about)}</p>{body}</section>\n"


def _sections(evaluation: Evaluation, known: files.Dataset, tested: files.Dataset) -> Iterator[str]:
    best = evaluation.best
    assert best.model is not None
    y = targets.check_targets(known.y, best.model.task_, len(known))
    if best.classes is not None:
        classes = charts.table(*summary.by_class(best))
        yield _section("Classes", f"Precision and recall of {best.learner}.", classes)
        if y.ndim == 1:
            shown = summary.shown_classes(best)
            heatmap = charts.heatmap(best.classes[shown].tolist(), best.confusion(shown))
            yield _section("Confusion", "What each class was taken for.", heatmap, len(shown) > 12)
        yield _precision_and_recall(evaluation)
        yield _share_answered(evaluation)
        if y.ndim == 1 and len(y) > 2:
            curve = {"knn": insights.accuracy_against_k(best.model, known.X, y)}
            about = "Each row is left out in turn, and its neighbours vote."
            yield _section("Accuracy against k", about, charts.lines(curve, "k", "accuracy"))
        yield _mistakes(evaluation, known, y)
    yield _features(best, tested)
    if best.classes is not None and y.ndim == 1:
        yield _suspects(best, tested)


def _precision_and_recall(evaluation: Evaluation) -> str:
    curves, best = {}, evaluation.best
    assert best.classes is not None
    focus, names = best.outcome.focus, best.classes.tolist()
    for result in evaluation.results:
        truth, _, scores, _ = result.outcome
        assert scores is not None
        wanted = truth if truth.ndim == 2 else truth[:, None] == np.arange(len(names))
        column = slice(None) if focus is None else focus
        if wanted[:, column].any():
            precision, recall, _ = precision_recall_curve(
                wanted[:, column].ravel(), scores[:, column].ravel(), drop_intermediate=True
            )
            curves[result.learner] = recall, np.append(precision[:-1], precision[-2])
    about = "All classes together" if focus is None else f"The class {names[focus]!r}"
    body = charts.lines(curves, "recall", "precision", shares=True) if curves else ""
    return _section("Precision against recall", f"{about}, as the cut-off moves.", body)


def _share_answered(evaluation: Evaluation) -> str:
    curves = {}
    for result in evaluation.results:
        thresholds = np.quantile(result.confidence.clip(0), np.linspace(0, 0.95, 60))
        if points := result.when_unsure(thresholds):
            x, y = (np.array([point[key] for point in points]) for key in ("answered", "accuracy"))
            curves[result.learner] = np.append(x, 0), np.append(y, y[-1])
    body = charts.lines(curves, "share answered", "accuracy") if curves else ""
    about = "The least probable answers are withheld first."
    return _section("Accuracy against the share answered", about, body)


def _mistakes(evaluation: Evaluation, known: files.Dataset, y: np.ndarray) -> str:
    curves = {}
    if evaluation.method == "stream":
        about = "Each row was answered before it was learned."
        for result in [*evaluation.results, *evaluation.baselines]:
            curves[result.learner] = np.arange(1, len(y) + 1), np.cumsum(~is_right(result.outcome))
    else:
        about = "An untuned model answers shuffled rows, then learns them."
        for result in evaluation.results:
            assert result.model is not None
            curves[result.learner] = insights.mistakes_over_time(result.model, known.X, y)
    return _section("Mistakes over time", about, charts.lines(curves, "examples", "mistakes"))


def _features(best: Result, tested: files.Dataset) -> str:
    model, title = best.model, "The features that matter"
    assert model is not None
    if not model.is_lazy and not model.preparation_.columns:
        assert best.classes is not None
        weights, panels = insights.weightiest(model), []
        places = {name: place for place, name in enumerate(best.classes.tolist())}
        for name, pairs in weights.items():
            place = name if model.task_ == "multilabel" else places[name]
            if pairs and place in summary.shown_classes(best):
                panels.append(
                    f"<div><h3>{text(best.classes[place])}</h3>{charts.bars(pairs)}</div>"
                )
        body = f'<div class="panels">{"".join(panels)}</div>'
        return _section(title, "The largest weights in favour of each class.", body, wide=True)
    rows = np.arange(len(tested)) if best.held_out is None else best.held_out
    truth = best.outcome.truth[rows]
    if best.classes is not None:
        truth = best.classes[truth] if truth.ndim == 1 else truth[:, : len(model.classes_)]
    measure, figures = insights.importances(model, inputs.take(tested.X, rows), truth)
    return _section(title, f"By the {measure}.", charts.bars(figures[:15]))


def _suspects(best: Result, tested: files.Dataset) -> str:
    assert best.classes is not None
    others = [name for name in tested.cells.columns if name not in tested.schema.label][:12]
    guesses, confidence, rows = best.predictions, best.confidence, []
    for row in best.suspects().tolist():
        cells = ("" if (cell := tested.cells[name][row]) is None else str(cell) for name in others)
        rows.append(
            [
                tested.lines[row],
                tested.y[row],
                guesses[row],
                f"{confidence[row]:.3f}",
                *(cell if len(cell) <= 200 else f"{cell[:200]}…" for cell in cells),
            ]
        )
    header = ["line", "label", "answer", "probability", *others]
    body = charts.table(header, rows, words=len(header)) if rows else "<p>There are none.</p>"
    about = "Rows that a model, which had not seen them, confidently answered otherwise."
    return _section("Likely wrong labels", about, body, wide=True)
