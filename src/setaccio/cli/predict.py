"""``setaccio predict``"""

import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Annotated, Any

from setaccio.cli.options import Columns, Data, Dialect, Doubts, ModelPath, Output, Scheduler, Trace
from setaccio.cli.terminal import counted, progress, say
from setaccio.cli.verb import Option

_MOST_PROBABILITIES = 1 << 22  # held at once
_SAMPLE = 200


def predict(
    *,
    model_path: ModelPath,
    data: Data,
    output: Output = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Copy this column to the output. Repeatable."),
    ] = None,
    keep_all: Annotated[bool, Option("--keep-all", help="Copy every column.")] = False,
    doubts: Doubts,
    trace: Trace = False,
    scheduler: Scheduler = None,
    columns: Columns,
    dialect: Dialect,
) -> None:
    """Write CSV with a prediction for each row."""
    from setaccio.cli.data import load_model
    from setaccio.cli.output import check_output, csv_writer

    if trace and scheduler is not None:
        raise ValueError("--trace does not work with --scheduler.")
    check_output(output, data, model_path, csv=True)
    model = load_model(model_path)
    doubts.check(model)
    kept = None if keep_all else [*([columns.id] if columns.id else []), *(keep or [])]
    work = partial(_predict_file, kept=kept, doubts=doubts, columns=columns, dialect=dialect)
    if scheduler is None:
        pieces = work(model, data, trace=trace)
    else:
        from setaccio.cli.cluster import for_each_file

        pieces = for_each_file(work, model, data, scheduler)
    done, tally = 0, Counter[str]()
    hidden = trace or (output is None and sys.stdout.isatty())
    with csv_writer(output) as write, progress("Predicting", hidden) as advance:
        for (frame, doubted), share in pieces:
            write(frame)
            done, tally = done + len(frame), tally + doubted
            advance(share)
        if not done:
            raise ValueError(f"{data} has no rows.")
    for reason, rows in tally.items():
        if doubts.marks or model.learner_name_ == "rote":
            say(f"Unsure of {rows:,} of {counted(done, 'row')}: {reason}.")
        else:
            say(f"Guessed at {counted(rows, 'row')} with {reason}. --unsure-blank marks them.")


def _predict_file(
    model: Any,
    path: str,
    kept: list[str] | None,
    doubts: Doubts,
    columns: Columns,
    dialect: Dialect,
    trace: bool = False,
) -> Iterator[tuple[tuple[Any, Counter[str]], float]]:
    """Each piece of the output with a count of its doubts, and the share of the file done."""
    from setaccio.cli.data import Queries, numbered, rows_for
    from setaccio.cli.output import beside
    from setaccio.compute.threads import spans
    from setaccio.files.roles import Finder

    queries = Queries(path, model, columns, dialect)
    most = _MOST_PROBABILITIES // len(getattr(model, "classes_", [None]))
    for first, chunk in numbered(queries, None):
        for part in spans(len(chunk), most):
            rows = chunk if len(chunk) <= most else chunk.take(part)
            X = rows_for(model, rows)
            if first + part.start == 1:
                _warn_of_stored_rows(model, X)
            if trace:
                from setaccio.workflow.evaluation import show_steps

                show_steps(model, X, partial(print, file=sys.stderr), count(first + part.start))
            added, doubted = _answers(model, X, doubts)
            cells = rows.cells
            if kept is not None:
                cells = cells.select(list(dict.fromkeys(map(Finder(cells.columns).require, kept))))
            yield (beside(cells, added), doubted), queries.reader.progress


def _answers(model: Any, X: Any, doubts: Doubts) -> tuple[dict[str, Any], Counter[str]]:
    """The columns to add for the rows `X`, and a count of each doubt."""
    import polars as pl

    from setaccio.cli.output import probability_columns, spelled

    answers = doubts.answer(model, X, blank=True)
    names = [] if model.task_ == "regress" else model.class_names()
    guesses, unsure = spelled(answers.predictions, names), answers.unsure
    added: dict[str, Any] = {"prediction": guesses}
    if doubts.marks or model.learner_name_ == "rote":
        added["prediction"] = guesses.set(pl.Series(unsure), None)
        added["unsure"] = spelled(answers.doubts)
    if doubts.marks:
        added["best_guess"] = guesses
    if doubts.proba:
        added |= probability_columns(answers.probabilities, names)
    if doubts.distance:
        added["distance"] = answers.distances
    return added, Counter(answers.doubts[unsure].tolist())


def _warn_of_stored_rows(model: Any, X: Any) -> None:
    from setaccio.workflow import inputs

    if model.is_lazy and model.holds(inputs.sample(X, _SAMPLE)).mean() > 0.9:
        say(
            "These are the model's own training rows, so they find themselves, and the answers "
            "look better than they are. For honest ones, use evaluate --predictions FILE."
        )
