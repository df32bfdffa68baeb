"""The small data sets that come with scikit-learn."""

import numpy as np
import polars as pl

from setaccio.files.contents import Block, Contents
from setaccio.files.errors import DataError, show_all

_SAMPLES = ("breast_cancer", "diabetes", "digits", "iris", "wine")


def open_sample(name: str) -> Contents:
    name = name.lower().replace("-", "_")
    if name not in _SAMPLES:
        raise DataError(f"there is no such sample; there are {show_all(_SAMPLES)}")
    from sklearn import datasets

    sample = getattr(datasets, f"load_{name}")()
    target = sample.target_names[sample.target] if "target_names" in sample else sample.target
    cells = pl.DataFrame(sample.data, list(map(str, sample.feature_names)), orient="row")
    block = Block(cells.with_columns(target=target), np.arange(1, len(target) + 1))
    return Contents(block.cells.columns, lambda _: [block], unit="row", label=["target"])
