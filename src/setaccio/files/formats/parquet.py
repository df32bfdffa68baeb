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


def open_source(source: Source, request: Request) -> Contents:
    with library_faults("a Parquet file"):
        table = pl.scan_parquet(source.unpack().resolve(), glob=False, hive_partitioning=False)
        limits.check_columns(len(table.collect_schema()))
        height = table.select(pl.len()).collect().item()
        head = table.head(_FIRST_ROWS).collect()
        first = flatten(head, np.arange(1, head.height + 1), request)
    row_bytes = int(head.estimated_size()) // max(1, head.height) + 1
    source.check_unpacked(height * row_bytes)
    step = max(_FIRST_ROWS, height if request.whole else BLOCK_BYTES // row_bytes)

    def blocks(_: list[str]) -> Iterator[Block]:
        unpacked = 0
        for start in range(0, max(1, height), step):
            with library_faults("a Parquet file"):
                cells = table.slice(start, step).collect()
                source.check_unpacked(unpacked := unpacked + int(cells.estimated_size()))
                lines = np.arange(start + 1, start + 1 + cells.height)
                cells = flatten(cells, lines, request).select(first.columns)
                cells = cells.cast({pl.Binary: pl.String})
            source.progress = min(1.0, (start + step) / max(1, height))
            yield Block(cells, lines)

    words = (pl.String, pl.Categorical, pl.Enum)
    declared = {c.name: Column(c.name, "string") for c in first if c.dtype in words}
    return Contents(first.columns, blocks, unit="row", declared=declared)
