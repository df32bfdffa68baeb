"""Arguments and options that several verbs take, each declared once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from setaccio.cli.verb import Argument, Option

Data = Annotated[str, Argument("DATA")]
ModelPath = Annotated[Path, Argument("MODEL")]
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
