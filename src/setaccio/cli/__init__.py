"""The command line: one module a verb, each a thin layer over `setaccio.workflow` and the files.

A verb imports the library inside its function, so that ``--help`` and a mistyped option answer at
once. Results go to standard output; choices, progress and errors to standard error.
"""

import gc
import sys
import warnings
from typing import Annotated

import typer

from setaccio import __version__
from setaccio.cli import evaluate, explain, info, learn, neighbors, predict, stream, train
from setaccio.cli.options import as_verb
from setaccio.cli.terminal import say

app = typer.Typer(
    name="setaccio",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

for verb in (evaluate, train, predict, learn, stream, explain, neighbors, info):
    name = verb.__name__.rpartition(".")[2]
    app.command(name)(as_verb(getattr(verb, name)))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"setaccio {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Classifiers that learn from each new example at once and can say why they answered.

    Try: setaccio evaluate sample:digits
    """


def main() -> None:
    """Run the command that `sys.argv` names."""
    gc.set_threshold(200_000)  # importing makes many objects and no garbage
    warnings.showwarning = lambda message, *_, **__: say(str(message))
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="setaccio")
    finally:
        gc.freeze()  # or the interpreter would search them all once more as it exits
