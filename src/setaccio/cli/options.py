"""Arguments and options that several verbs take, each declared once."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from setaccio.cli.terminal import say

Data = Annotated[
    str,
    Argument(
        metavar="DATA", help="A file, a folder of texts, - for standard input, or sample:NAME."
    ),
]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="The model file.")]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write the CSV to this file.")
]
Json = Annotated[bool, Option("--json", help="Write JSON.")]
Row = Annotated[int | None, Option(min=1, metavar="N", help="Only this row, counted from 1.")]
Trace = Annotated[
    bool,
    Option("--trace", help="Show the steps: Winnow's updates, kNN's votes or the tree's gains."),
]
Correct = Annotated[
    bool, Option("--correct", help="Make the least update that puts each example right.")
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Work on this Dask cluster. DATA is a folder of Parquet files."),
]


def _column(help: str) -> Any:
    return Option(metavar="COLUMN", help=help)


@dataclass
class Columns:
    """The roles of a file's columns."""

    label: Annotated[
        list[str] | None,
        _column("The label's name, or its position from 1. Repeat for several labels a row."),
    ] = None
    id: Annotated[str | None, _column("The column that names each row.")] = None
    ignore: Annotated[list[str] | None, _column("Leave this column out. Repeatable.")] = None
    text: Annotated[list[str] | None, _column("Read this column as text. Repeatable.")] = None


@dataclass
class Dialect:
    """How to read a file that does not say."""

    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
    ] = None
    separator: Annotated[str | None, Option(metavar="CHAR", help="What separates fields.")] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="The text's encoding.")] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")] = None
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")
    ] = None


@dataclass
class Doubts:
    """What to tell about each answer, and when to withhold it."""

    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False
    distance: Annotated[
        bool, Option("--distance", help="knn: add the distance to the nearest stored row.")
    ] = False
    unsure_below: Annotated[
        float | None,
        Option(min=0, max=1, metavar="P", help="Mark a row unsure below this probability."),
    ] = None
    unsure_beyond: Annotated[
        float | None,
        Option(min=0, metavar="D", help="knn: mark a row unsure farther than this from all rows."),
    ] = None
    unsure_blank: Annotated[
        bool,
        Option("--unsure-blank", help="Mark a row with no usable field, as the two above do too."),
    ] = False

    @property
    def marks(self) -> bool:
        return self.unsure_blank or (self.unsure_below, self.unsure_beyond) != (None, None)

    def check(self, model: Any) -> None:
        model.check_doubts(self.unsure_below, self.unsure_beyond, self.distance)
        if self.proba and model.task_ == "regress":
            raise ValueError("--proba has no meaning for a model of measurements.")

    def answer(self, model: Any, X: Any, blank: bool) -> Any:
        return model.answer(
            X,
            unsure_below=self.unsure_below,
            unsure_beyond=self.unsure_beyond,
            unsure_blank=blank,
            distances=self.distance,
        )


def as_verb(function: Callable[..., None]) -> Callable[..., None]:
    """Make options of the fields of `function`'s dataclass parameters, and messages of errors."""
    groups = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(function).parameters.values():
        if is_dataclass(group := parameter.annotation):
            groups[parameter.name] = group, inspect.signature(group).parameters  # type: ignore[arg-type]
            parameters += groups[parameter.name][1].values()
        else:
            parameters.append(parameter)

    @wraps(function)
    def verb(**given: Any) -> None:
        for name, (group, fields) in groups.items():
            given[name] = group(**{field: given.pop(field) for field in fields})  # type: ignore[operator]
        try:
            function(**given)
            sys.stdout.flush()
        except BrokenPipeError:
            raise  # Typer ends quietly
        except (ValueError, OSError, MemoryError, ImportError) as error:
            say(f"Error: {describe_error(error)}")
            raise typer.Exit(1) from None

    by_name = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    verb.__signature__ = inspect.Signature(by_name)  # type: ignore[attr-defined]
    verb.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return verb


def describe_error(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory. Winnow learns a file of any size, in chunks."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return " ".join(str(error).split("\n"))
