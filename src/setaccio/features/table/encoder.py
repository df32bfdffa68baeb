"""From frames, arrays, lists and dicts to rows of float64, and back."""

import datetime as dt
import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np

from setaccio.compute.threads import spans
from setaccio.features.table.checks import (
    as_matrix,
    conform,
    finite,
    require_length,
    require_values,
)
from setaccio.features.table.columns import EPOCH, Column, Kind, read_array, translate
from setaccio.features.table.dicts import dict_keys, is_dicts, read_dicts
from setaccio.features.table.frames import frame_names, is_frame, read_frame
from setaccio.storable import require, storable

UNSEEN = -1.0
"""The code of a category that was never learned. It equals no stored value."""

_CACHED_CELLS = 1 << 16
_LARGEST = sys.float_info.max


@storable
class TableEncoder:
    """Turns frames, arrays, lists of rows and dicts into rows of float64.

    A gap becomes NaN, a boolean 0 or 1, a date the seconds since 1970, and a category its place
    in `categories`, which only grow. Frames and dicts are matched by name, if what was learned
    first had names, and their other columns are ignored; arrays are matched by position. A key
    that a dict lacks is a gap.

    >>> encoder = TableEncoder()
    >>> encoder.learn([{"colour": "red", "size": 3}, {"colour": "blue"}])
    array([[ 0.,  3.],
           [ 1., nan]])
    >>> encoder.encode([{"size": 5, "colour": "green"}])
    array([[-1.,  5.]])
    """

    def __init__(self) -> None:
        self.named = False
        self.names: list[str] = []
        self.kinds: list[Kind] = []
        self.categories: list[list[str]] = []
        self._make_lookups()

    @property
    def nominal(self) -> np.ndarray:
        """For each column, whether its values have no order. In an empty one, any is `UNSEEN`."""
        return np.array([kind not in ("number", "date") for kind in self.kinds], dtype=bool)

    def learn(self, X: Any, n_labels: int | None = None) -> np.ndarray:
        """Encode `X` into a new array, taking in its new categories and its dicts' new keys.

        A new key adds a column, in which the caller's earlier rows are gaps. After an error the
        encoder is as it was; it is one if there are not `n_labels` rows.
        """
        return self._convert(X, True, n_labels)

    def encode(self, X: Any) -> np.ndarray:
        """Encode `X` into a new array, with `UNSEEN` for each new category."""
        return self._convert(X, False, None)

    def decode(self, column: int, value: float) -> Any:
        """An encoded value as a user would write it, in a type that JSON has."""
        kind = self.kinds[column]
        if math.isnan(value):
            return None
        if kind not in ("number", "date") and value == UNSEEN:
            return "(unseen)"
        if kind == "nominal":
            return self.categories[column][int(value)]
        if kind == "date":
            moment = (EPOCH + dt.timedelta(seconds=value)).replace(tzinfo=None)
            return moment.isoformat(" ").removesuffix(" 00:00:00")
        return bool(value) if kind == "boolean" else float(value)

    def keep_only(self, rows: np.ndarray) -> np.ndarray:
        """Drop the categories that `rows` lack, and return the rows in the new codes.

        A forgotten row would otherwise leave its words in the model.
        """
        rows = rows.astype(np.float64)
        for column, words in enumerate(self.categories):
            if words:
                present = ~np.isnan(rows[:, column])
                used, rows[present, column] = np.unique(rows[present, column], return_inverse=True)
                self.categories[column] = [words[int(code)] for code in used]
        self._make_lookups()
        return rows

    def check_rows(self, rows: Any) -> None:
        """Raise ValueError unless `learn` could have returned `rows`. For loaded models."""
        require(isinstance(rows, np.ndarray) and rows.dtype == np.float64, "rows of float64")
        require(rows.shape[1:] == (len(self.names),), "one value a column")
        require(not np.isinf(rows).any(), "finite values")
        columns = np.flatnonzero(self.nominal)
        counts = [2 if self.kinds[j] == "boolean" else len(self.categories[j]) for j in columns]
        for span in spans(len(rows), _CACHED_CELLS // max(len(columns), 1)):
            codes = rows[span].take(columns, axis=1)
            wrong = (codes < 0) | (codes >= counts) | (np.floor(codes) < codes)
            require(not wrong.any(), "known categories")

    def check_state(self) -> None:
        lists = self.names, self.kinds, self.categories, *self.categories
        require(all(type(each) is list for each in lists), "lists of names, kinds and categories")
        require(len(self.names) == len(self.kinds) == len(self.categories), "a kind a column")
        require(set(self.kinds) <= set(get_args(Kind)), "known kinds of column")
        worded = {kind for kind, words in zip(self.kinds, self.categories, strict=True) if words}
        require(worded <= {"nominal"}, "categories in nominal columns only")
        for words in filter(None, [self.names, *self.categories]):
            require(
                all(issubclass(cls, str) for cls in set(map(type, words))), "names that are text"
            )
            require(len(set(words)) == len(words), "distinct names")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._make_lookups()

    def _make_lookups(self) -> None:
        self._places = {name: place for place, name in enumerate(self.names)}
        self._codes = [{text: code for code, text in enumerate(words)} for words in self.categories]

    def _convert(self, X: Any, learning: bool, n_labels: int | None) -> np.ndarray:
        if isinstance(X, Mapping):
            raise TypeError("X is one dict: pass a list of dicts, one for each row")
        if is_frame(X):
            return self._merge(self._read_frame(X), learning, n_labels, named=True)
        if is_dicts(X):
            require_length(len(X), n_labels)
            if len(X) == 1 and (row := self._familiar_row(X[0])):
                return np.array([row], dtype=np.float64)
            return self._merge(self._read_dicts(X, learning), learning, None, named=True)
        array = as_matrix(X)
        require_length(len(array), n_labels)
        names = self._names_by_position(array.shape[1])
        if array.dtype.kind in "iuf" and self.kinds.count("number") == len(self.kinds):
            rows = finite(np.array(array, dtype=np.float64, order="C"), names)
            if self.names:
                return rows
            if learning and not np.isnan(rows[0]).any():
                self._learn_columns(names, [Column("number", rows[0])] * len(names))
                return rows
        columns = {name: read_array(array[:, j], name) for j, name in enumerate(names)}
        return self._merge(columns, learning, None, named=False)

    def _familiar_row(self, x: Mapping[Any, Any]) -> list[float] | None:
        """Encode a dict of plain values that teach nothing, as most in a stream are."""
        row = [math.nan] * len(self.names)
        for key, value in x.items():
            place = self._places.get(key)
            if place is None:
                return None
            if type(value) is str and value in self._codes[place]:
                row[place] = self._codes[place][value]
            elif type(value) in (float, int) and self.kinds[place] == "number":
                if abs(value) > _LARGEST:
                    return None
                row[place] = value
            elif value is not None:
                return None
        return row

    def _names_by_position(self, width: int) -> list[str]:
        if self.names and width != len(self.names):
            raise ValueError(
                f"X has {width} features, but setaccio is expecting {len(self.names)} features "
                "as input: as many as it was trained on"
            )
        return self.names or [f"x{place}" for place in range(width)]

    def _read_frame(self, X: Any) -> dict[str, Column]:
        names = frame_names(X)
        require_values((len(X), len(names)))
        if self.names and not self.named:
            names = self._names_by_position(len(names))
        places = {name: place for place, name in enumerate(names)}
        if len(places) < len(names):
            raise ValueError("two columns of X have the same name")
        if absent := [name for name in self.names if name not in places]:
            raise ValueError(f"X lacks columns that the model was trained on: {absent}")
        names = self.names or names
        return dict(zip(names, read_frame(X, [places[name] for name in names]), strict=True))

    def _read_dicts(self, X: Sequence[Any], learning: bool) -> dict[str, Column]:
        keys = dict_keys(X)
        if not all(type(key) is str for key in keys):
            return self._read_dicts([{str(key): x[key] for key in x} for x in X], learning)
        new = [key for key in keys if key not in self._places]
        if new and self.names and not self.named:
            raise ValueError(
                f"the model was trained without column names, so it has no column {new[0]!r}: "
                f"call the columns x0 to {self.names[-1]}, or train on named columns"
            )
        names = self.names + new if learning else self.names
        require_values((len(X), len(names)))
        return dict(zip(names, read_dicts(X, names), strict=True))

    def _merge(
        self, columns: dict[str, Column], learning: bool, n_labels: int | None, named: bool
    ) -> np.ndarray:
        """Put columns, the known ones first and in order, into this encoder's kinds and codes."""
        names = list(columns)
        kinds: list[Kind] = self.kinds + ["empty"] * (len(names) - len(self.kinds))
        read = list(map(conform, columns.values(), kinds, names))
        rows = finite(_side_by_side([column.values for column in read]), names)
        require_length(len(rows), n_labels)
        # Nothing fails from here on.
        if learning:
            self.named = self.named if self.names else named
            self._learn_columns(names, read)
        for place, (kind, values, words) in enumerate(read):
            if self.kinds[place] == "empty":
                rows[~np.isnan(values), place] = UNSEEN
            elif self.kinds[place] == "boolean":
                rows[(values != 0) & (values != 1) & ~np.isnan(values), place] = UNSEEN
            elif kind == "nominal":
                codes = [self._codes[place].get(text, UNSEEN) for text in words]
                if codes != list(range(len(codes))):
                    rows[:, place] = translate(values, codes)
        return rows

    def _learn_columns(self, names: list[str], columns: list[Column]) -> None:
        for name in names[len(self.names) :]:
            self._places[name] = len(self.names)
            self.names.append(name)
            self.kinds.append("empty")
            self.categories.append([])
            self._codes.append({})
        for place, column in enumerate(columns):
            if self.kinds[place] in ("empty", "boolean") and column.kind != "empty":
                self.kinds[place] = column.kind
            for text in column.words:
                if text not in self._codes[place]:
                    self._codes[place][text] = len(self.categories[place])
                    self.categories[place].append(text)


def _side_by_side(columns: list[np.ndarray]) -> np.ndarray:
    """Rows from columns, a cacheful at a time."""
    rows = np.empty((len(columns[0]), len(columns)))
    for span in spans(len(rows), max(1024, _CACHED_CELLS // len(columns))):
        rows[span] = np.array([column[span] for column in columns]).T
    return rows
