"""The command line: one module a verb, each a thin layer over `setaccio.workflow` and the files.

A verb imports the library inside its function, so that ``--help`` and a mistyped option answer at
once. Results go to standard output; choices, progress and errors to standard error.
"""

import gc
import os
import sys
import warnings

import click

from setaccio import __version__
from setaccio.cli import evaluate, explain, info, learn, neighbors, predict, stream, train
from setaccio.cli.terminal import say
from setaccio.cli.verb import as_verb


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="setaccio %(version)s")
def app() -> None:
    """Classifiers that learn from each new example at once and can say why they answered.

    Try: setaccio evaluate sample:digits
    """


for module in (evaluate, train, predict, learn, stream, explain, neighbors, info):
    app.add_command(as_verb(getattr(module, module.__name__.rpartition(".")[2])))


def main() -> None:
    """Run the command that `sys.argv` names."""
    gc.set_threshold(1_000_000)  # importing makes many objects and no garbage
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # or its idle threads spin for 0.1 s
    warnings.showwarning = lambda message, *_, **__: say(str(message))
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="setaccio")
    finally:
        gc.freeze()  # or the interpreter would search them all once more as it exits
