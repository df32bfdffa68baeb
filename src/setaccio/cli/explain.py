"""``setaccio explain``"""

import json

from setaccio.cli.options import Columns, Data, Dialect, Json, ModelPath, Row, Trace
from setaccio.printing import printable

_AT_ONCE = 1024


def explain(
    *,
    model_path: ModelPath,
    data: Data,
    row: Row = None,
    as_json: Json = False,
    trace: Trace = False,
    columns: Columns,
    dialect: Dialect,
) -> None:
    """Show the weights, neighbours or tests behind each answer."""
    import numpy as np

    from setaccio.cli.data import Queries, load_model, numbered, rows_for

    model = load_model(model_path)
    for first, chunk in numbered(Queries(data, model, columns, dialect), row):
        for start in range(0, len(chunk), _AT_ONCE):
            places = np.arange(start, min(start + _AT_ONCE, len(chunk)))
            X = rows_for(model, chunk.take(places))
            decided = model.predict(X).tolist() if model.cutoff_ is not None else None
            for at, (place, reasons) in enumerate(
                zip(places.tolist(), model.explain(X), strict=True)
            ):
                name = None if chunk.ids is None else chunk.ids[place]
                if as_json:
                    found = {"row": first + place, "id": name} | reasons.to_dict()
                    print(json.dumps(found | ({"prediction": decided[at]} if decided else {})))
                    continue
                print(f"Row {first + place}" + (f" ({printable(name)})" if name else ""))
                print(reasons.gains() if trace and hasattr(reasons, "gains") else reasons)
                if decided and decided[at] != reasons.prediction:
                    print(
                        printable(f"The cut-off makes the answer {decided[at]}: {model.cutoff_}.")
                    )
                print()
