"""The forms that rows come in: a matrix, or a table (a frame, or a list of dicts)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from setaccio.features import is_mixed
from setaccio.features.table import is_dicts, word


def is_matrix(X: Any) -> bool:
    return isinstance(X, np.ndarray) or sparse.issparse(X)


def as_rows(X: Any) -> Any:
    """`X` as a matrix of numbers or as a table. Bare strings become a column called "text"."""
    if is_dicts(X):
        return list(X)
    if sparse.issparse(X):
        return X if X.format == "csr" else X.tocsr()
    if nw.dependencies.is_into_dataframe(X):
        return X
    if isinstance(X, str | Mapping):
        raise TypeError("X is a single example: pass a list, with one entry for each row.")
    worded = isinstance(X, list | tuple) and any(isinstance(x, str) for x in X)
    array = np.asarray(X, dtype=object if worded else None)
    if array.ndim == 1 and array.dtype.kind in "OUT":
        return [{"text": text} for text in array.tolist()]
    if array.ndim != 2:
        raise ValueError(f"X must have rows and columns, but its shape is {array.shape}.")
    if not is_mixed(array):
        return array.astype(np.float64) if array.dtype == object else array
    return [{f"x{j}": value for j, value in enumerate(x)} for x in np.array(X, object).tolist()]


def count(X: Any) -> int:
    return X.shape[0] if is_matrix(X) else len(X)


def take(X: Any, rows: np.ndarray) -> Any:
    """The rows with these numbers."""
    if is_matrix(X):
        return X[rows]
    if isinstance(X, list):
        return [X[row] for row in rows]
    return nw.from_native(X, eager_only=True)[rows].to_native()


def one_by_one(X: Any) -> Iterator[Any]:
    """Each row on its own, in the form that costs least."""
    if is_matrix(X):
        return (X[row : row + 1] for row in range(X.shape[0]))
    rows = X if isinstance(X, list) else nw.from_native(X, eager_only=True).iter_rows(named=True)
    return ([x] for x in rows)


def spread(n_rows: int, most: int) -> np.ndarray:
    """The numbers of at most `most` rows, in order, drawn at random with a fixed seed."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))


def sample(X: Any, most: int) -> Any:
    """The rows that `spread` draws."""
    return X if count(X) <= most else take(X, spread(count(X), most))


def select(table: Any, names: Sequence[str]) -> Any:
    """The columns with these names, in this order. A dict may lack some; a frame may not."""
    if isinstance(table, list):
        wanted = set(names)
        return [{key: x[key] for key in x if str(key) in wanted} for x in table]
    places = {str(name): place for place, name in enumerate(table.columns)}
    if list(places) == names:
        return table
    if absent := [name for name in names if name not in places]:
        raise ValueError(f"The data lacks columns that the model needs: {str(absent)[1:-1]}.")
    return nw.from_native(table, eager_only=True)[:, [places[name] for name in names]].to_native()


def without(table: list[Any], names: Sequence[str]) -> list[Any]:
    """Dicts without the keys of these names."""
    return [{key: x[key] for key in x if str(key) not in names} for x in table] if names else table


def strings(table: Any, name: str) -> list[str] | None:
    """The values of one column as strings, or None if there is no such column."""
    if isinstance(table, list):
        return [word(x[name]) for x in table] if all(name in x for x in table) else None
    if is_matrix(table) or name not in map(str, table.columns):
        return None
    column = nw.from_native(select(table, [name]), eager_only=True)[:, 0]
    return list(map(word, column.to_list()))


def documents(table: Any, names: Sequence[str]) -> Any:
    """Each row's values in these columns, joined into one string."""
    if isinstance(table, list):
        values = ([x.get(name) for name in names] for x in table)
        return ["\n".join(str(v) for v in row if v is not None and v == v) for row in values]
    frame = nw.from_native(select(table, names), eager_only=True)
    texts = (column.cast(nw.String) for column in frame.iter_columns())
    first, *others = (text.fill_null("") if text.null_count() else text for text in texts)
    for column in others:
        first = first + "\n" + column
    return first.to_native()
