"""``setaccio neighbors``"""

import sys
from typing import Annotated

from setaccio.cli.options import Columns, Data, Dialect, ModelPath, Output, Row
from setaccio.cli.terminal import progress
from setaccio.cli.verb import Option

_MOST_LINES = 1 << 19  # held at once


def neighbors(
    *,
    model_path: ModelPath,
    data: Data,
    k: Annotated[
        int | None, Option("-k", min=1, metavar="N", help="How many; the model's k by default.")
    ] = None,
    row: Row = None,
    output: Output = None,
    columns: Columns,
    dialect: Dialect,
) -> None:
    """Write CSV with the stored rows nearest to each row."""
    import numpy as np
    import polars as pl

    from setaccio.cli.data import Queries, load_model, numbered, rows_for
    from setaccio.cli.output import check_output, csv_writer, spelled
    from setaccio.compute.threads import spans

    check_output(output, data, model_path, csv=True)
    model = load_model(model_path)
    names = model.class_names() if model.task_ == "multilabel" else []
    queries = Queries(data, model, columns, dialect)
    hidden = output is None and sys.stdout.isatty()
    with csv_writer(output) as write, progress("Searching", hidden) as advance:
        for first, chunk in numbered(queries, row):
            asking = first + np.arange(len(chunk)) if chunk.ids is None else chunk.ids
            for part in spans(len(chunk), _MOST_LINES // (k or 16)):
                found = model.neighbors(rows_for(model, chunk.take(part)), k)
                n_queries, count = found.ids.shape
                lines = {
                    "query": spelled(np.repeat(asking[part], count)),
                    "rank": np.tile(np.arange(1, count + 1), n_queries),
                    "id": spelled(found.ids.ravel()),
                    "label": spelled(found.labels.reshape(-1, *found.labels.shape[2:]), names),
                    "distance": found.distances.ravel(),
                }
                if found.similarities is not None:
                    lines["similarity"] = found.similarities.ravel()
                write(pl.DataFrame(lines))
            advance(queries.reader.progress)
