"""People's data files, and the model file.

A `source` gives bytes, and each module of `formats` cuts them into blocks of cells. `roles` says
which column is the label, the id or a feature, `inference` and `labels` type them, `builder` makes
a `dataset` of them, and `reader` ties these together. Names load on first use, so that `load` does
not import Polars, nor `read` scikit-learn.
"""

from typing import TYPE_CHECKING

from setaccio.lazy import exporter

if TYPE_CHECKING:
    from setaccio.files.atomic import locked, refuse_overwrite, replacing
    from setaccio.files.dataset import Dataset
    from setaccio.files.errors import DataError, ModelError
    from setaccio.files.model_file import load, save
    from setaccio.files.reader import Reader, from_records, read
    from setaccio.files.schema import Column, Schema
    from setaccio.files.spreadsheet import write_csv

__all__ = [
    "Column",
    "DataError",
    "Dataset",
    "ModelError",
    "Reader",
    "Schema",
    "from_records",
    "load",
    "locked",
    "read",
    "refuse_overwrite",
    "replacing",
    "save",
    "write_csv",
]

_EXPORTS = {
    "atomic": ("locked", "refuse_overwrite", "replacing"),
    "dataset": ("Dataset",),
    "errors": ("DataError", "ModelError"),
    "model_file": ("load", "save"),
    "reader": ("Reader", "from_records", "read"),
    "schema": ("Column", "Schema"),
    "spreadsheet": ("write_csv",),
}
__getattr__ = exporter(__name__, _EXPORTS)
