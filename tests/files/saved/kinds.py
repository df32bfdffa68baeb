"""A small model of each kind, and the rows to ask it about.

``python -m tests.files.saved.kinds`` saves each kind that has no file yet, with its answers. The
files stand for what users have on disk: once a format is released, they are never made again.
"""

import json
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy.sparse
from sklearn.pipeline import make_pipeline

import setaccio
from setaccio.files import from_records
from setaccio.files.model_file import FORMAT

FOLDER = Path(__file__).parent

_N = np.arange(24)
NUMBERS = np.column_stack([_N % 5, _N * 7 % 11 / 4, _N % 3 * 2.5, _N // 8])
BITS = (NUMBERS > 1).astype(float)
CLASSES = np.array(["a", "b", "c"])[_N % 3]
TEXTS = [("win cash now", "see you at lunch", "café at noon")[n % 3] + f" {n % 4}" for n in _N]
TABLE = pl.DataFrame(
    {
        "size": [None if n % 7 == 0 else n % 5 for n in _N],
        "colour": [("red", "blue", "green", None)[n % 3 if n % 11 else 3] for n in _N],
        "day": [date(2024, 1, 1 + n) for n in _N],
        "ok": _N % 2 == 0,
    }
)


class Kind(NamedTuple):
    make: Callable[[], Any]
    X: Any
    y: Any = CLASSES

    def fit(self):
        model = self.make().fit(self.X[:18], self.y[:18])
        if isinstance(model, setaccio.Model):  # as the command line leaves it
            model.schema_ = from_records(self.X.to_dicts()).schema
        return model

    def answers(self, model):
        """What the model says of the rows that it has not seen."""
        found = {}
        for method in ("predict", "predict_proba", "kneighbors", "transform"):
            if hasattr(model, method):
                answer = getattr(model, method)(self.X[18:])
                answer = answer.toarray() if scipy.sparse.issparse(answer) else answer
                found[method] = np.asarray(answer).tolist()
        return found


KINDS = {
    "winnow1": Kind(lambda: setaccio.Winnow1(random_state=0), BITS, _N % 5 > 1),
    "winnow2": Kind(lambda: setaccio.Winnow2(random_state=0), BITS, _N % 3),
    "balanced": Kind(lambda: setaccio.BalancedWinnow(random_state=0), NUMBERS),
    "balanced-multilabel": Kind(
        lambda: setaccio.BalancedWinnow(random_state=0), NUMBERS, BITS.astype(int)
    ),
    "balanced-dicts": Kind(
        lambda: setaccio.BalancedWinnow(random_state=0),
        [dict.fromkeys(t.split(), 1) for t in TEXTS],
    ),
    "text": Kind(
        lambda: make_pipeline(setaccio.TextVectorizer(), setaccio.BalancedWinnow(random_state=0)),
        TEXTS,
    ),
    "knn": Kind(lambda: setaccio.KNeighborsClassifier(3, scale="standard", window=16), NUMBERS),
    "knn-sparse": Kind(
        lambda: setaccio.KNeighborsClassifier(3, metric="jaccard"), scipy.sparse.csr_matrix(BITS)
    ),
    "knn-table": Kind(lambda: setaccio.KNeighborsClassifier(3, metric="hvdm"), TABLE),
    "knn-learned-weights": Kind(
        lambda: setaccio.KNeighborsClassifier(3, feature_weights="winnow"), NUMBERS
    ),
    "knn-tuned": Kind(lambda: setaccio.KNeighborsClassifierCV(n_neighbors=[1, 3]), TABLE),
    "knn-regressor": Kind(lambda: setaccio.KNeighborsRegressor(3), NUMBERS, _N / 8),
    "knn-tuned-regressor": Kind(
        lambda: setaccio.KNeighborsRegressorCV(n_neighbors=[1, 3]), NUMBERS, _N / 8
    ),
    "nearest": Kind(lambda: setaccio.NearestNeighbors(n_neighbors=2), NUMBERS),
    "transformer": Kind(lambda: setaccio.KNeighborsTransformer(n_neighbors=2), NUMBERS),
    "tree": Kind(lambda: setaccio.LazyTreeClassifier(), TABLE),
    "forest": Kind(lambda: setaccio.LazyTreeClassifier(n_trees=3, random_state=0), NUMBERS),
    "rote": Kind(lambda: setaccio.RoteClassifier(), BITS),
    "prepared-text": Kind(
        lambda: setaccio.Model("winnow"), TABLE.with_columns(text=pl.Series(TEXTS))
    ),
    "prepared-knn": Kind(
        lambda: setaccio.Model("knn", positive="a", max_false_positives=0.5), TABLE
    ),
}


def main():
    for name, kind in KINDS.items():
        path = FOLDER / f"{name}.{FORMAT}.model"
        if not path.exists():
            model = kind.fit()
            setaccio.save(model, path)
            path.with_name(f".{path.name}.lock").unlink(missing_ok=True)
            path.with_suffix(".json").write_text(json.dumps(kind.answers(model)) + "\n")


if __name__ == "__main__":
    main()
