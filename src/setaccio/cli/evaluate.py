"""``setaccio evaluate``"""

import json
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from setaccio.cli.options import Columns, Data, Dialect, Json, Scheduler, Trace
from setaccio.cli.settings import LEARNER_HELP, Limit, Settings
from setaccio.cli.terminal import progress, say
from setaccio.cli.verb import Option


def evaluate(
    *,
    data: Data,
    learner: Annotated[
        list[str] | None, Option(metavar="L", help=f"{LEARNER_HELP} Repeat to compare.")
    ] = None,
    test: Annotated[
        str | None, Option(metavar="FILE", help="Train on DATA, and test on this.")
    ] = None,
    folds: Annotated[
        int | None, Option(min=2, metavar="N", help="Cross-validate on N folds (5).")
    ] = None,
    stream: Annotated[
        bool, Option("--stream", help="Predict each row in order, and then learn it.")
    ] = False,
    as_json: Json = False,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Write each row's held-out answer as CSV.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a page with plots.")
    ] = None,
    columns: Columns,
    settings: Settings,
    limit: Limit,
    trace: Trace = False,
    scheduler: Scheduler = None,
    dialect: Dialect,
) -> None:
    """Measure learners on rows that they have not seen."""
    if (test is not None) + (folds is not None) + stream > 1:
        raise ValueError("Choose one of --test, --folds and --stream.")
    if predictions is not None and report is not None and predictions.resolve() == report.resolve():
        raise ValueError("--predictions and --report need a file each.")
    if scheduler is not None and (stream or trace or report):
        raise ValueError("--stream, --trace and --report do not work with --scheduler.")
    from setaccio import workflow
    from setaccio.cli.data import open_training, require_labels
    from setaccio.cli.output import check_output

    check_output(predictions, data, test, csv=True)
    check_output(report, data, test)
    models = settings.models(list(dict.fromkeys(learner or ["auto"])), limit)
    opener = partial(open_training, columns=columns, dialect=dialect, use=settings.use)
    if scheduler is not None:
        from setaccio.cli import cluster

        with cluster.connected(scheduler), progress("Evaluating") as advance:
            schema = opener(cluster.parquet_files(data)[0], models=models).schema
            known, tested = (cluster.read_parts(path, schema) for path in (data, test))
            evaluation = cluster.evaluate(known, models, folds or 5, tested, advance)
            _show(evaluation, as_json, predictions, (part.result() for part in tested or known))
        return
    with progress("Evaluating", hidden=trace) as advance:
        reader = opener(data, models=models)
        tested = reader.read()
        say(*reader.notes)
        known, held_out = require_labels(tested, reader.name), None
        if test is not None:
            tested, held_out = _read_test(test, known, models[0], dialect)
        evaluation = workflow.evaluate(
            known.X,
            known.y,
            models,
            folds=folds or 5,
            test=held_out,
            stream=stream,
            scoring=settings.score,
            ids=known.ids,
            trace=partial(print, file=sys.stderr if as_json else sys.stdout) if trace else None,
            progress=advance,
        )
    if tested.label_names:
        evaluation.name_labels(tested.label_names)
    _show(evaluation, as_json, predictions, [tested])
    if report is not None:
        from setaccio.cli.report.page import write_report

        with progress("Drawing"):
            write_report(report, Path(reader.name).name, evaluation, known, tested.labelled())


def _show(evaluation: Any, as_json: bool, predictions: Path | None, tested: Iterable[Any]) -> None:
    from setaccio.cli.summary import as_text

    choices = (choice for result in evaluation.results for choice in result.usual_choices())
    say(*dict.fromkeys(choices))
    if predictions is not None:
        _write_predictions(evaluation, tested, predictions)
    print(json.dumps(evaluation.to_dict()) if as_json else as_text(evaluation))


def _read_test(path: str, known: Any, model: Any, dialect: Dialect) -> tuple[Any, tuple[Any, Any]]:
    """The test file, and its labelled rows and their labels."""
    import numpy as np

    from setaccio.cli.data import as_classes, require_labels, without_columns
    from setaccio.files import Reader
    from setaccio.workflow.survey import survey

    classes = set(known.y.tolist()) if known.y.ndim == 1 else ()
    schema = without_columns(known.schema, survey(known.X, model.text, model.use).ids)
    reader = Reader(path, schema=schema, classes=classes, widen=True, **vars(dialect))
    tested = reader.read()
    say(*(f"{reader.name}: {note}" for note in reader.notes if note not in known.notes))
    rows = require_labels(tested, reader.name)
    return tested, (rows.X, as_classes(rows.y, np.array(list(classes), object)))


def _write_predictions(evaluation: Any, tested: Iterable[Any], path: Path) -> None:
    """Every row of the file, with its held-out answer. With several learners, the best is first."""
    import numpy as np
    import polars as pl

    from setaccio.cli.output import beside, csv_writer, spelled

    best = evaluation.best
    names = () if best.classes is None else best.classes.tolist()
    added = {"prediction": spelled(best.predictions, names)}
    if best.classes is not None:
        added["probability"] = pl.Series(np.where(best.confidence < 0, np.nan, best.confidence))
    for result in evaluation.results if len(evaluation.results) > 1 else ():
        added[f"prediction_{result.learner}"] = spelled(result.predictions, names)
    answers, done = pl.DataFrame(added).fill_nan(None), 0
    with csv_writer(path) as write:
        for part in tested:
            places = pl.Series(done + part.has_label.cumsum() - 1)
            write(
                beside(part.cells, answers[places.set(pl.Series(~part.has_label), None)].to_dict())
            )
            done += int(part.has_label.sum())
