"""``setaccio stream``"""

from typing import Annotated

from setaccio.cli.options import Columns, Correct, Doubts, ModelPath
from setaccio.cli.settings import LearnerName, Limit, Settings
from setaccio.cli.verb import Option


def stream(
    *,
    model_path: ModelPath,
    correct: Correct = False,
    save_every: Annotated[
        float, Option(min=0.01, metavar="SECONDS", help="How often to save what was learned.")
    ] = 10,
    doubts: Doubts,
    columns: Columns,
    learner: LearnerName = None,
    settings: Settings,
) -> None:
    """Answer JSON Lines at once, and learn from labelled ones.

    Reads standard input. If MODEL does not exist yet, the first labelled line starts it, with the
    options given here. Saves at intervals, at the end, and on SIGINT or SIGTERM.
    """
    from setaccio.cli.output import check_output
    from setaccio.cli.streaming.live import LiveModel
    from setaccio.cli.streaming.session import Session

    check_output(model_path, "-")
    if settings.score is not None:
        raise ValueError("--score has no meaning in a stream, where nothing is tuned.")
    (fresh,) = settings.models([learner or "auto"], Limit())
    live = LiveModel(model_path, fresh.set_params(use=settings.use or ()), correct)
    if live.is_started:
        live.require_like(fresh, learner)
        doubts.check(live.model)
    Session(live, columns, doubts).run(save_every)
