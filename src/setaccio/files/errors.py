"""What a bad file raises."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class ModelError(ValueError):
    """A model cannot be saved, or a file cannot be loaded as one."""


class DataError(ValueError):
    """A data file cannot be read. The message names the file and, where known, line and column."""

    def __init__(
        self, problem: str, line: int | None = None, column: str | int | None = None
    ) -> None:
        super().__init__(problem)
        self.problem, self.line, self.column = problem, line, column
        self.file = ""
        self.unit = "line"

    def __str__(self) -> str:
        line = "" if self.line is None else f"{self.unit} {self.line}"
        column = "" if self.column is None else f"column {show(self.column)}"
        place = ", ".join(filter(None, (self.file, line, column)))
        return f"{place}: {self.problem}" if place else self.problem


@contextmanager
def located(file: str, unit: str = "line") -> Iterator[None]:
    """Name the file in each `DataError` raised inside."""
    try:
        yield
    except DataError as error:
        if not error.file:
            error.file, error.unit = file, unit
        raise


@contextmanager
def library_faults(expected: str) -> Iterator[None]:
    """Raise `DataError` for whatever another library's parser raises on a damaged file."""
    try:
        yield
    except DataError:
        raise
    except BaseException as error:
        # A Rust library's panic is not an Exception, and each library has its own class for it.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise DataError(f"it cannot be read as {expected}: {summary(error)}") from error


def show(value: object) -> str:
    """A user's value for a message: quoted, short, and unable to steer a terminal."""
    return repr(f"{value[:57]}..." if isinstance(value, str) and len(value) > 60 else value)


def show_all(values: Sequence[object], most: int = 12) -> str:
    more = f" and {len(values) - most} more" if len(values) > most else ""
    return ", ".join(map(show, values[:most])) + more


def summary(error: BaseException) -> str:
    """The start of a library's message, which may quote the file."""
    return ascii(str(error).partition("\n")[0][:200])[1:-1] or type(error).__name__
