"""What people read: notes, tables and progress. Text from the data cannot steer the terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from setaccio.printing import printable


def say(*sentences: str) -> None:
    """Tell the user of a choice or an event, on standard error."""
    for sentence in sentences:
        print(printable(sentence), file=sys.stderr, flush=True)


def describe_error(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory. Winnow learns a file of any size, in chunks."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return " ".join(str(error).split("\n"))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]], words: int = 1) -> str:
    """Aligned columns: the first `words` hold words, and the rest numbers."""
    cells = [list(map(printable, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.ljust] * words + [str.rjust] * (len(widths) - words)
    lines = (map(lambda pad, cell, width: pad(cell, width), pads, row, widths) for row in cells)
    return "\n".join("  ".join(line).rstrip() for line in lines)


@contextmanager
def progress(title: str, hidden: bool = False) -> Iterator[Callable[[float], None]]:
    """A bar, on a terminal only, and a function that sets the share done."""
    if hidden or not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = title, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda share: bar.update(task, total=1, completed=min(share, 0.999))
