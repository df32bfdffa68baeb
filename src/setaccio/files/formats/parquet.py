"""Parquet, whose columns have their own types."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from setaccio.files import limits
from setaccio.files.contents import Block, Contents, Request
from setaccio.files.errors import library_faults
from setaccio.files.formats.nested import flatten
from setaccio.files.schema import Column
from setaccio.files.source import BLOCK_BYTES, Source

_FIRST_ROWS = 256
"""Enough to tell how much the file unpacks to."""


def open_source(source: Source, request: Request) -> Contents:
    def read(start: int, count: int) -> Block:
        with library_faults("a Parquet file"):
            cells = table.slice(start, count).collect()
            lines = np.arange(start + 1, start + 1 + cells.height)
            cells = flatten(cells, lines, request)
            return Block(cells.cast({pl.Binary: pl.String}) if has_bytes else cells, lines)

    with library_faults("a Parquet file"):
        table = pl.scan_parquet(source.unpack().absolute(), glob=False, hive_partitioning=False)
        limits.check_columns(len(dtypes := table.collect_schema().dtypes()))
        is_flat = not any(dtype.is_nested() for dtype in dtypes)
        has_bytes = not is_flat or any(isinstance(dtype, pl.Binary) for dtype in dtypes)
        safe = limits.UNPACKED_BYTES // (64 * len(dtypes)) if request.whole and is_flat else 0
        first = read(0, asked := max(safe, _FIRST_ROWS))
        done = len(first.lines)
        height = done if done < asked else table.select(pl.len()).collect().item()
    row_bytes = int(first.cells.estimated_size()) // max(1, done) + 1
    source.check_unpacked(height * row_bytes)
    step = max(_FIRST_ROWS, height if request.whole else BLOCK_BYTES // row_bytes)

    def blocks(_: list[str]) -> Iterator[Block]:
        unpacked = 0
        for start in range(0, max(1, height), step):
            source.progress = min(1.0, (start + step) / max(1, height))
            if done == height <= step:
                yield first
                return
            cells, lines, _ = read(start, step)
            source.check_unpacked(unpacked := unpacked + int(cells.estimated_size()))
            with library_faults("a Parquet file"):
                cells = cells[first.cells.columns]
            yield Block(cells, lines)

    kinds = zip(first.cells.columns, first.cells.dtypes, strict=True)
    words = pl.String | pl.Categorical | pl.Enum
    declared = {name: Column(name, "string") for name, kind in kinds if isinstance(kind, words)}
    return Contents(first.cells.columns, blocks, unit="row", declared=declared)
