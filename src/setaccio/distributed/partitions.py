"""Dask collections as lists of partitions, and answers back into collections."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import narwhals as nw
import numpy as np
from dask.delayed import Delayed, delayed
from distributed import Client, Future, default_client
from scipy import sparse

_MOST_HANDS = 16


class Partitions(NamedTuple):
    """Consecutive blocks of rows, as futures or delayed values, and how many rows each has."""

    blocks: list[Any]
    sizes: list[int]

    @property
    def shape(self) -> tuple[int]:
        return (sum(self.sizes),)

    @property
    def starts(self) -> list[int]:
        """The number of each block's first row."""
        return np.cumsum([0, *self.sizes])[:-1].tolist()


def client() -> Client:
    """The client in use."""
    try:
        return default_client()
    except ValueError:
        raise ValueError(
            "setaccio.distributed needs a Dask client: first make one, with "
            "distributed.Client(ADDRESS), or distributed.Client() for this machine."
        ) from None


def is_partitioned(X: Any) -> bool:
    """Whether `X` is a Dask array, frame or series, or a list of delayed blocks of rows."""
    if isinstance(X, list | tuple):
        return len(X) > 0 and isinstance(X[0], Delayed | Future)
    return dask.is_dask_collection(X)


def constant(value: Any) -> Delayed:
    """`value` as one node of a graph, which Dask neither hashes nor looks into."""
    return delayed(value, traverse=False)


def load(X: Any) -> Partitions:
    """The partitions of `X` that have rows. If only computing them tells, they stay computed."""
    sizes: list[Any] = [np.nan]
    if not is_partitioned(X):
        blocks, sizes = [constant(X)], [_count(X)]
    elif isinstance(X, da.Array):
        blocks = list(X.rechunk(dict.fromkeys(range(1, X.ndim), -1)).to_delayed().flat)
        sizes = list(X.chunks[0])
    else:
        blocks = list(X) if isinstance(X, list | tuple) else X.to_delayed()
    if np.isnan(sizes).any():
        blocks = client().compute(blocks)
        sizes = gather(_count, blocks)
    if not any(sizes):
        raise ValueError("The collection has no rows.")
    kept = np.flatnonzero(sizes).tolist()
    return Partitions([blocks[i] for i in kept], [sizes[i] for i in kept])


def align(values: Any, like: Partitions, name: str) -> list[Any]:
    """`values`, which are None or one for each row, cut into the blocks of `like`."""
    if values is None:
        return [None] * len(like.blocks)
    given = load(values) if is_partitioned(values) else None
    count = _count(values) if given is None else given.shape[0]
    if count != like.shape[0]:
        raise ValueError(
            f"Inconsistent numbers of samples: X has {like.shape[0]} rows, {name} has {count}."
        )
    if given is not None and given.sizes == like.sizes:
        return given.blocks
    spans = [(start, start + size) for start, size in zip(like.starts, like.sizes, strict=True)]
    if given is None:
        return [constant(cut(values, *span)) for span in spans]
    held = list(zip(given.starts, given.sizes, given.blocks, strict=True))
    return [
        delayed(stack)(
            [
                delayed(cut)(block, max(0, start - first), stop - first)
                for first, size, block in held
                if first < stop and start < first + size
            ]
        )
        for start, stop in spans
    ]


def gather(function: Callable[..., Any], blocks: Sequence[Any], *arguments: Any) -> list[Any]:
    """``function(block, *arguments)`` for each block, computed where it lies."""
    tasks = [delayed(function)(block, *arguments) for block in blocks]
    return client().gather(client().compute(tasks))


def collect(tasks: Sequence[Delayed], remote: bool) -> list[Any]:
    """Compute `tasks`, which each give a tuple of arrays, and stack the arrays field by field.

    If `remote`, they stay on the cluster as Dask arrays. Either way an error is raised now.
    """
    futures = client().compute(list(tasks))
    if not remote:
        return list(map(np.concatenate, zip(*client().gather(futures), strict=True)))
    layouts = gather(_layout, futures)
    return [
        da.concatenate(
            [
                da.from_delayed(delayed(_field)(future, field), *layout[field])
                for future, layout in zip(futures, layouts, strict=True)
            ]
        )
        for field in range(len(layouts[0]))
    ]


def deal(blocks: list[Any]) -> list[Any]:
    """As many blocks, each with a share of every one's rows. Like blocks are dealt alike.

    Many blocks take several rounds, so that the tasks do not grow as their square.
    """
    count = len(blocks)
    rounds = math.ceil(math.log(count, _MOST_HANDS))
    hands = math.ceil(count ** (1 / max(1, rounds)))
    for stride in (hands**done for done in range(rounds)):
        blocks = [
            delayed(stack)(
                [
                    delayed(cut)(blocks[(place + hand * stride) % count], hand, None, hands)
                    for hand in range(hands)
                ]
            )
            for place in range(count)
        ]
    return blocks


def cut(block: Any, start: int, stop: int | None = None, step: int | None = None) -> Any:
    """Some of a block's rows, by position."""
    block = block.tocsr() if sparse.issparse(block) else block
    return getattr(block, "iloc", block)[start:stop:step]


def stack(blocks: Sequence[Any]) -> Any:
    """The rows of all `blocks`, as one array, CSR matrix or frame."""
    blocks = [block for block in blocks if _count(block)] or blocks[:1]
    if any(map(sparse.issparse, blocks)):
        return sparse.vstack(list(map(sparse.csr_array, blocks)), format="csr")
    if hasattr(blocks[0], "columns"):
        return nw.concat([nw.from_native(block, eager_only=True) for block in blocks]).to_native()
    return np.concatenate(blocks)


def _count(block: Any) -> int:
    return block.shape[0] if hasattr(block, "shape") else len(block)


def _layout(arrays: Sequence[np.ndarray]) -> list[tuple[tuple[int, ...], np.dtype]]:
    return [(array.shape, array.dtype) for array in arrays]


def _field(arrays: Sequence[np.ndarray], field: int) -> np.ndarray:
    return arrays[field]
