"""NumPy's ``.npy``, and ``.npz`` with X, y and ids or with one of SciPy's sparse matrices."""

import math
import zipfile
from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from setaccio.files import limits
from setaccio.files.contents import Block, Contents, Request, numbered
from setaccio.files.errors import DataError, library_faults, show_all
from setaccio.files.formats.nested import flatten
from setaccio.files.roles import LABEL_NAMES
from setaccio.files.source import BLOCK_BYTES, Source

_FEATURES = ("x", "data", "features", "embeddings", "vectors", "x_train")
_LABELS = (*LABEL_NAMES, "labels", "targets", "classes", "y_train")


def open_source(source: Source, request: Request) -> Contents:
    with library_faults("a NumPy array of plain values"):
        X = np.load(source.unpack(), mmap_mode="r", allow_pickle=False)
    if X.dtype.names:
        lines = np.arange(1, X.size + 1)
        with library_faults("a table"):
            block = Block(flatten(pl.from_numpy(np.array(X).ravel()), lines, request), lines)
        return Contents(block.cells.columns, lambda _: [block], unit="row")
    return _contents(X, None, None, source, request)


def open_npz(archive: zipfile.ZipFile, source: Source, request: Request) -> Contents:
    with library_faults("NumPy arrays of plain values"):
        arrays = {
            member.filename[:-4].lower(): _read(archive, member) for member in archive.infolist()
        }
        if {"format", "shape", "data"} <= arrays.keys():
            return _contents(_sparse(arrays), None, None, source, request)
    ids = _pop(arrays, ("ids", "id"))
    y = _pop(arrays, [*(str(name).lower() for name in request.label or ()), *_LABELS])
    X = _pop(arrays, _FEATURES)
    matrices = [name for name, array in arrays.items() if array.ndim >= 2]
    if X is None and len(matrices) == 1:
        X = arrays.pop(matrices[0])
    if X is None:
        raise DataError(
            f"call the features X and the labels y; the arrays are {show_all([*arrays])}"
        )
    if y is None and [array.shape for array in arrays.values()] == [X.shape[:1]]:
        y = arrays.popitem()[1]
    if arrays:
        request.note(f"The arrays {show_all([*arrays])} are not used.")
    contents = _contents(X, y, ids, source, request)
    if y is not None and request.label and not str(request.label[0]).isdecimal():
        request.label = contents.label
    return contents


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    """One array, whose header is not taken at its word."""
    with archive.open(member) as file:
        is_first = np.lib.format.read_magic(file) == (1, 0)
        read_header = (
            np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
        )
        shape, _, dtype = read_header(file)
        if math.prod(shape) * max(1, dtype.itemsize) > member.file_size:
            raise DataError("an array is cut short")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def _pop(arrays: dict[str, np.ndarray], names: Any) -> np.ndarray | None:
    return next((arrays.pop(name) for name in names if name in arrays), None)


def _sparse(arrays: dict[str, np.ndarray]) -> Any:
    """What ``scipy.sparse.save_npz`` wrote, with the check of indices that its loader omits."""
    import scipy.sparse

    layout, (height, width) = arrays["format"].astype(str).item(), arrays["shape"].tolist()
    limits.check_columns(width)
    limits.check_unpacked(8 * height, 0)
    if layout == "coo":
        places = arrays["coords"] if "coords" in arrays else (arrays["row"], arrays["col"])
        return scipy.sparse.csr_matrix((arrays["data"], tuple(places)), (height, width))
    if layout not in ("csr", "csc") or (np.diff(arrays["indptr"]) < 0).any():
        raise DataError("save the sparse matrix as CSR, CSC or COO")
    parts = arrays["data"], arrays["indices"], arrays["indptr"]
    matrix = getattr(scipy.sparse, f"{layout}_matrix")(parts, (height, width))
    matrix.check_format(full_check=True)
    return matrix.tocsr()


def _contents(
    X: Any, y: np.ndarray | None, ids: np.ndarray | None, source: Source, request: Request
) -> Contents:
    if X.ndim == 0 or X.dtype.kind not in "biuf" or 0 in X.shape[1:]:
        raise DataError(f"rows of real numbers are needed, not {X.dtype} of shape {X.shape}")
    is_dense = isinstance(X, np.ndarray)
    height, width = X.shape[0], math.prod(X.shape[1:])
    limits.check_columns(width)
    names = numbered(width)
    extras = _columns("label", y, height) | _columns("id", ids, height)
    row_bytes = X.dtype.itemsize * width if is_dense else 12 * X.nnz // max(1, height) + 8
    step = max(1, height if request.whole else BLOCK_BYTES // row_bytes)

    def blocks(apart: list[str]) -> Iterator[Block]:
        wanted = set(apart)
        is_apart = np.array([name in wanted for name in names])
        for start in range(0, max(1, height), step):
            rows = X if step >= height and request.whole else _fresh(X)[start : start + step]
            lines = np.arange(start + 1, start + 1 + rows.shape[0])
            if is_dense:
                rows = np.require(rows, X.dtype.newbyteorder("="), ["C", "W", "E"]).reshape(
                    -1, width
                )
            _refuse_infinity(rows, lines, names)
            taken = rows[:, is_apart] if is_dense else rows[:, is_apart].toarray()
            cells = dict(zip(compress(names, is_apart), taken.T, strict=True))
            cells |= {name: column[start : start + step] for name, column in extras.items()}
            matrix = None if is_apart.all() else rows[:, ~is_apart] if is_apart.any() else rows
            source.progress = min(1.0, (start + step) / max(1, height))
            yield Block(pl.DataFrame(cells), lines, matrix)

    label = [name for name in extras if name != "id"]
    return Contents(
        [*names, *extras], blocks, "dense" if is_dense else "sparse", "row", False, label
    )


def _fresh(X: Any) -> Any:
    """A new map of a mapped array, as one that stays open keeps every page that it has read."""
    return np.load(str(X.filename), mmap_mode="r") if isinstance(X, np.memmap) else X


def _refuse_infinity(rows: Any, lines: np.ndarray, names: list[str]) -> None:
    is_dense = isinstance(rows, np.ndarray)
    values = rows.reshape(-1) if is_dense else rows.data
    with np.errstate(all="ignore"):
        is_finite = rows.dtype.kind != "f" or np.isfinite(values @ values)  # one quick pass
    if not is_finite and np.isinf(values).any():
        row, column = (places[0] for places in (abs(rows) == np.inf).nonzero())
        raise DataError("inf is not a finite number", int(lines[row]), names[column])


def _columns(name: str, values: np.ndarray | None, height: int) -> dict[str, pl.Series]:
    if values is None:
        return {}
    if (
        values.shape[:1] != (height,)
        or values.ndim > 1 + (name == "label")
        or values.dtype.kind not in "biufSU"
    ):
        raise DataError(
            f"{height:,} {name}s are needed, not {values.dtype} of shape {values.shape}"
        )
    with library_faults(f"an array of {name}s"):
        values = values.astype(str if values.dtype.kind == "S" else values.dtype.newbyteorder("="))
        if values.size == height:
            return {name: pl.Series(values.ravel())}
        limits.check_columns(values.shape[1])
        return {f"{name}_{place}": pl.Series(column) for place, column in enumerate(values.T, 1)}
