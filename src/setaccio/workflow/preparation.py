"""From the user's rows to the rows that a learner takes."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from setaccio.features import TableEncoder
from setaccio.learner import check_rows
from setaccio.storable import require, storable
from setaccio.workflow import inputs
from setaccio.workflow.description import listed
from setaccio.workflow.expansion import Expansion, blank_rows


@storable
class Preparation:
    """Picks a table's columns, and expands them if the learner needs that. A matrix passes as is.

    Parameters
    ----------
    columns
        The ordinary columns. None is all that are neither `text` nor `aside`, including keys that
        later dicts bring.
    text
        The columns whose words go to the `expansion`.
    aside
        The columns that are left out.
    means
        What fills a gap in each of `columns`, for a learner that has met none and takes none.
    unit_rows
        Whether to give sparse rows a length of 1, as Balanced Winnow's margin assumes.
    """

    def __init__(
        self,
        columns: list[str] | None = None,
        text: Sequence[str] = (),
        aside: Sequence[str] = (),
        expansion: Expansion | None = None,
        means: list[float] | None = None,
        unit_rows: bool = False,
    ) -> None:
        self.columns, self.text, self.aside = columns, list(text), list(aside)
        self.expansion, self.means, self.unit_rows = expansion, means, unit_rows

    def transform(self, X: Any, learning: bool = False) -> Any:
        """The rows for the learner. When `learning`, new words and categories are taken in."""
        if inputs.is_matrix(X) and not self.text:
            if self.expansion is not None:
                return self.expansion.transform(X, None, learning)
            return _of_unit_length(X) if self.unit_rows else X
        X = self._recognised(X)
        table = self._ordinary(X)
        if self.expansion is not None:
            documents = inputs.documents(X, self.text) if self.text else None
            return self.expansion.transform(table, documents, learning)
        return table if self.means is None else self._filled(table)

    def blank(self, X: Any, rows: Any, encoder: TableEncoder | None) -> np.ndarray:
        """Which rows of `X`, which became `rows`, have nothing to go by.

        `encoder` is the learner's, which knows the categories that it has seen.
        """
        if sparse.issparse(X):
            return np.diff(X.indptr) == 0
        table = X if inputs.is_matrix(X) else self._ordinary(X)
        if self.expansion is not None:
            return self.expansion.blank(table, rows)
        if encoder is not None:
            return blank_rows(encoder, table)
        if isinstance(table, list):
            return np.array([all(v is None or v != v for v in x.values()) for x in table])
        if inputs.is_matrix(table) and not np.isnan(table[:, 0]).any():
            return np.zeros(len(table), bool)
        return _gaps(table).all(axis=1)

    def _recognised(self, X: Any) -> Any:
        """Dicts may lack some columns, but not all. A lone string stands for the one text."""
        if not isinstance(X, list) or self.columns is None:
            return X
        known = {*self.columns, *self.text, *self.aside}
        if any(str(key) in known for x in X for key in x) or not (keys := set().union(*X)):
            return X
        key, *others = sorted(keys, key=str)
        if len(self.text) == 1 and not others and any(isinstance(x.get(key), str) for x in X):
            return [{self.text[0]: x.get(key)} for x in X]
        raise ValueError(
            f"The rows have none of the model's columns, which are "
            f"{listed(self.text + self.columns)}. Pass a frame or dicts with those names."
        )

    def _ordinary(self, X: Any) -> Any:
        """The ordinary columns, or None if there is only text."""
        if inputs.is_matrix(X):
            raise ValueError(f"The model needs a table with the text column {self.text[0]!r}.")
        if self.columns is not None:
            return inputs.select(X, self.columns) if self.columns else None
        others = [*self.text, *self.aside]
        if isinstance(X, list):
            return inputs.without(X, others)
        return inputs.select(X, [str(name) for name in X.columns if str(name) not in others])

    def _filled(self, table: Any) -> Any:
        means = dict(zip(self.columns or (), self.means or (), strict=True))
        if isinstance(table, list):
            return [means | {k: v for k, v in x.items() if v is not None and v == v} for x in table]
        has_gaps = _gaps(table).any(axis=0)
        if not has_gaps.any():
            return table
        frame = nw.from_native(table, eager_only=True)
        gaps = compress(zip(frame.columns, means.values(), strict=True), has_gaps)
        filled = [
            frame[name].cast(nw.Float64).fill_nan(None).fill_null(mean) for name, mean in gaps
        ]
        return frame.with_columns(filled).to_native()

    def check_state(self) -> None:
        for names in (self.columns or [], self.text, self.aside):
            require(type(names) is list and all(type(n) is str for n in names), "column names")
            require(len(set(names)) == len(names), "distinct columns")
        require(isinstance(self.expansion, Expansion | None), "an expansion")
        has_words = self.expansion is not None and self.expansion.vectorizer is not None
        require(has_words == bool(self.text), "a vectorizer for text")
        if self.means is not None:
            require(np.shape(self.means) == (len(self.columns or []),), "a mean for each column")


def _gaps(table: Any) -> Any:
    """Which cells of an array or a frame are gaps."""
    values = table if inputs.is_matrix(table) else nw.from_native(table).to_numpy()
    return np.isnan(values if values.dtype.kind in "biuf" else TableEncoder().learn(table))


def _of_unit_length(X: Any) -> Any:
    rows = sparse.csr_array(check_rows(X), dtype=np.float64)
    lengths = np.sqrt(rows.power(2).sum(axis=1)).repeat(np.diff(rows.indptr))
    return sparse.csr_array((rows.data / lengths, rows.indices, rows.indptr), rows.shape)
