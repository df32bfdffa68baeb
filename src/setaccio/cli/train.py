"""``setaccio train``"""

from itertools import count
from pathlib import Path
from typing import Annotated

from setaccio.cli.options import Columns, Data, Dialect, Trace
from setaccio.cli.settings import LearnerName, Limit, Settings
from setaccio.cli.terminal import counted, progress, say
from setaccio.cli.verb import Option


def train(
    *,
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="Save the model here.")],
    learner: LearnerName = None,
    columns: Columns,
    settings: Settings,
    limit: Limit,
    trace: Trace = False,
    dialect: Dialect,
) -> None:
    """Learn from labelled data, and save the model."""
    from setaccio.cli.data import open_training, save_model, settle_schema
    from setaccio.cli.output import check_output
    from setaccio.workflow import fit_source

    check_output(output, data)
    if limit.positive is not None and limit.max_false_positives is None:
        raise ValueError("--positive needs --max-false-positives RATE.")
    if settings.score is not None and learner not in (None, "auto", "knn"):
        raise ValueError(f"--score has no meaning for {learner}, which has nothing to tune.")
    (model,) = settings.models([learner or "auto"], limit)
    with progress("Training", hidden=trace) as advance:
        reader = open_training(data, columns, dialect, [model], settings.use)
        try:
            fit_source(
                model,
                reader,
                print if trace else None,
                lambda number, passes: advance((number + reader.progress) / passes),
            )
        finally:
            say(*reader.notes)
    say(*model.choices_)
    if model.cutoff_ is not None:
        say(f"Cut-off: {model.cutoff_}.")
    if trace and model.is_lazy:
        from setaccio.workflow.evaluation import show_steps

        say("A lazy learner only stores its rows. These are its steps when asked about each.")
        show_steps(model, reader.read().X, print, count(1))
    settle_schema(model)
    save_model(model, output)
    say(f"Saved {output}, which learned {counted(model.n_samples_seen_, 'example')}.")
