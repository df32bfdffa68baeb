"""``setaccio predict``"""

import sys
from collections import Counter
from functools import partial
from typing import Annotated, Any

from typer import Option

from setaccio.cli.options import Columns, Data, Dialect, Doubts, ModelPath, Output, Trace
from setaccio.cli.terminal import counted, progress, say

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
    columns: Columns,
    dialect: Dialect,
) -> None:
    """Write CSV with a prediction for each row."""
    from setaccio.cli.data import Queries, load_model, rows_for
    from setaccio.cli.output import beside, check_output, csv_writer
    from setaccio.compute.threads import spans

    check_output(output, data, model_path, csv=True)
    model = load_model(model_path)
    doubts.check(model)
    queries, done, tally = Queries(data, model, columns, dialect), 0, Counter[str]()
    kept = [*([columns.id] if columns.id else []), *(keep or [])]
    most = _MOST_PROBABILITIES // len(getattr(model, "classes_", "1"))
    hidden = trace or (output is None and sys.stdout.isatty())
    with csv_writer(output) as write, progress("Predicting", hidden) as advance:
        for chunk in queries:
            for part in spans(len(chunk), most):
                rows = chunk if len(chunk) <= most else chunk.take(part)
                X = rows_for(model, rows)
                if not done:
                    _warn_of_stored_rows(model, X)
                cells = rows.cells if keep_all else _kept(rows, kept)
                write(beside(cells, _answers(model, X, doubts, tally)))
                if trace:
                    from setaccio.workflow.evaluation import show_steps

                    show_steps(model, X, partial(print, file=sys.stderr), done + 1)
                done += len(rows)
            advance(queries.reader.progress)
        if not done:
            raise ValueError(f"{queries.reader.name} has no rows.")
    for reason, count in tally.items():
        if doubts.marks or model.learner_name_ == "rote":
            say(f"Unsure of {count:,} of {counted(done, 'row')}: {reason}.")
        else:
            say(f"Guessed at {counted(count, 'row')} with {reason}. --unsure-blank marks them.")


def _answers(model: Any, X: Any, doubts: Doubts, tally: Counter[str]) -> dict[str, Any]:
    """The columns to add for the rows `X`. Their doubts are counted in `tally`."""
    import polars as pl

    from setaccio.cli.data import class_names
    from setaccio.cli.output import probability_columns, spelled

    answers = doubts.answer(model, X, blank=True)
    names = [] if model.task_ == "regress" else class_names(model)
    guesses, unsure = spelled(answers.predictions, names), answers.unsure
    tally.update(answers.doubts[unsure].tolist())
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
    return added


def _kept(rows: Any, wanted: list[str]) -> Any:
    """The columns to copy, each given by its name in any case, or by its position from 1."""
    from setaccio.workflow.description import listed

    names = rows.cells.columns
    by_key = {str(place): name for place, name in enumerate(names, 1)}
    by_key |= {name.casefold(): name for name in names} | {name: name for name in names}
    found = [by_key.get(column) or by_key.get(column.casefold()) for column in wanted]
    if None in found:
        raise ValueError(
            f"There is no column {wanted[found.index(None)]!r} to keep, only {listed(names, 30)}."
        )
    return rows.cells.select([rows.cells[name] for name in dict.fromkeys(found)])


def _warn_of_stored_rows(model: Any, X: Any) -> None:
    from setaccio.workflow import inputs

    sample = inputs.spread(inputs.count(X), _SAMPLE)
    if model.is_lazy and model.holds(inputs.take(X, sample)).mean() > 0.9:
        say(
            "These are the model's own training rows, so they find themselves, and the answers "
            "look better than they are. For honest ones, use evaluate --predictions FILE."
        )
