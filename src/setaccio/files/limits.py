"""Sizes past which a file is refused. Each is set above real use."""

from setaccio.files.errors import DataError

LINE_BYTES = 64 * 2**20
COLUMNS = 100_000
SVMLIGHT_INDEX = 2**25
LABELS = 2**15
"""The labels of a multi-label file."""

SPARE_CELLS = 2**25
"""Empty cells that a table may have, besides 32 for each byte that it is read from."""

UNPACKED_BYTES = 512 * 2**20
UNPACKED_RATIO = 250
"""A file may unpack to the larger of `UNPACKED_BYTES` and this many times its size."""


def check_columns(count: int, line: int | None = None) -> None:
    if count > COLUMNS:
        raise DataError(f"there are more than the limit of {COLUMNS:,} columns", line)


def check_cells(cells: int, size: int) -> None:
    """Refuse to spread `size` bytes of sparse rows over a table that is nearly all empty."""
    if cells > SPARE_CELLS + 32 * size:
        raise DataError(
            f"its rows are too sparse for a table, which would have {cells:,} cells: "
            "use svmlight, or sparse ARFF of numbers"
        )


def check_unpacked(unpacked: int, packed: int) -> None:
    if unpacked > max(UNPACKED_BYTES, UNPACKED_RATIO * packed):
        raise DataError(
            f"it unpacks to more than the limit: {UNPACKED_BYTES >> 20} MiB, or "
            f"{UNPACKED_RATIO} times its size. If it is genuine, store it unpacked"
        )
