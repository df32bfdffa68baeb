"""``setaccio learn``"""

from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

from setaccio.cli.options import Columns, Correct, Data, Dialect, ModelPath, Trace
from setaccio.cli.settings import Limit
from setaccio.cli.terminal import counted, progress, say
from setaccio.cli.verb import Option


def learn(
    *,
    model_path: ModelPath,
    data: Data,
    correct: Correct = False,
    check: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="Set the cut-off again on these held-out rows, and save only if the limit holds.",
        ),
    ] = None,
    limit: Limit,
    trace: Trace = False,
    columns: Columns,
    dialect: Dialect,
) -> None:
    """Add examples to a saved model."""
    from setaccio.cli.data import Queries, examples_for, load_model, save_model
    from setaccio.files import locked

    model_path.stat()  # or the lock would be left beside a mistyped name
    with locked(model_path), progress("Learning", hidden=trace) as advance:
        model = load_model(model_path)
        before = model.n_samples_seen_
        _check_options(model, data, correct, check, limit, trace)
        examples, held_out = Queries(data, model, columns, dialect, labelled=True), None
        if check is not None:
            rows = Queries(check, model, columns, dialect, labelled=True).labelled()
            held_out = examples_for(model, rows)
        try:
            if correct:
                _correct(model, examples, held_out)
            else:
                _add(model, examples, trace, advance)
                if held_out is not None:
                    model.set_cutoff(*held_out)
        except ValueError as error:
            raise ValueError(
                f"{str(error).removesuffix('.')}. {model_path} is unchanged."
            ) from None
        save_model(model, model_path)
    if check is not None:
        say(f"Cut-off: {model.cutoff_}.")
    elif model.cutoff_ is not None:
        say("The limit on false positives may no longer hold: --check FILE sets the cut-off again.")
    added = counted(model.n_samples_seen_ - before, "example")
    say(f"Saved {model_path}, which learned {added}, and {model.n_samples_seen_:,} in all.")


def _check_options(
    model: Any, data: str, correct: bool, check: str | None, limit: Limit, trace: bool
) -> None:
    given = {name: value for name, value in vars(limit).items() if value is not None}
    model.set_params(**given)
    if given and check is None:
        raise ValueError("A new limit needs --check FILE, with held-out rows to set it on.")
    if check is not None and None in (model.positive, model.max_false_positives):
        raise ValueError(
            "--check needs a limit, and the model has none: "
            "add --positive CLASS --max-false-positives RATE."
        )
    if check is not None and Path(check).resolve() == Path(data).resolve():
        raise ValueError("--check needs rows that the model does not learn from.")
    if trace and (correct or model.is_lazy):
        raise ValueError("--trace shows a Winnow's plain updates. For other steps, use explain.")


def _add(model: Any, examples: Any, trace: bool, advance: Any) -> None:
    from setaccio.cli.data import examples_for, require_labels

    chunk = None
    before = model.n_samples_seen_
    shuffles = not (trace or model.is_lazy) and model.learner_.shuffle and _is_sorted(examples)
    if shuffles:
        say("The rows are sorted by class, so they are learned in random order.")
    for chunk in examples.chunks(shuffles):
        if len(rows := chunk.labelled()):
            model.partial_fit(*examples_for(model, rows), rows.ids, print if trace else None)
            _follow_schema(model, rows)
        advance(examples.reader.progress)
    if model.n_samples_seen_ == before:
        require_labels(examples.reader.read() if chunk is None else chunk, examples.reader.name)


def _is_sorted(examples: Any) -> bool:
    """Whether each class comes in one long run, which would tilt a Winnow toward the last."""
    chunk = next(examples.reader.chunks(), None)
    if chunk is None or chunk.y is None or chunk.y.ndim == 2:
        return False
    runs = [label for label, _ in groupby(chunk.y[chunk.has_label].tolist())]
    has_others = len(runs) > 1 or not examples.reader.small
    return has_others and len(runs) == len(set(runs)) <= len(chunk) / 5


def _correct(model: Any, examples: Any, held_out: Any) -> None:
    from setaccio.cli.data import examples_for
    from setaccio.learner import CorrectionError

    X, y = examples_for(model, rows := examples.labelled())
    guesses = model.predict(X)
    try:
        model.correct(X, y, rows.ids, check=held_out)
    except CorrectionError as error:
        limit = " or the limit on false positives" if model.cutoff_ else ""
        raise ValueError(
            f"{examples.reader.place(rows.lines[error.row])}: this example cannot be put right. "
            f"It contradicts other rows{limit}, or has nothing to go by."
        ) from None
    _follow_schema(model, rows)
    if guesses.shape == y.shape:
        wrong = int((guesses != y).reshape(len(y), -1).any(axis=1).sum())
        say(f"{wrong:,} of {counted(len(y), 'example')} needed correcting; all are right now.")


def _follow_schema(model: Any, rows: Any) -> None:
    """The file may have brought new svmlight indices, or new labels."""
    from setaccio.cli.data import is_open

    if not is_open(model):
        model.schema_ = rows.schema
