"""What a training file looked like, kept in the model to read later files alike."""

from dataclasses import dataclass, field
from typing import Any

from setaccio.files import limits
from setaccio.storable import require, storable

KINDS = ("number", "date", "boolean", "string", "category", "empty")
LAYOUTS = ("table", "dense", "sparse", "indexed")


@storable
@dataclass
class Column:
    """A feature's name and type."""

    name: str
    kind: str
    """One of `KINDS`. A category is a string that its file declares to be nominal."""
    spelling: str = ""
    """A date's order (``dmy`` or ``mdy``), or its declared format."""
    unit: str = ""
    """What stands beside each number, such as ``%`` or ``kg``."""
    categories: list[str] = field(default_factory=list)
    """How training spelled the values of a column of a few recurring strings."""

    def check_state(self) -> None:
        require(_are_strings([self.name, self.spelling, self.unit]), "a column named in text")
        require(_are_strings(self.categories), "a list of categories")
        require(self.kind in KINDS, "a known kind of column")


@storable
@dataclass
class Schema:
    """The columns of a file: their roles and their types."""

    names: list[str]
    """Every column, in the file's order."""
    headed: bool
    """Whether the file named them."""
    label: list[str]
    id: str | None
    text: list[str]
    """The features that the user called text."""
    columns: list[Column]
    """The features. An indexed file has none, and a width."""
    layout: str
    """`X` is a frame (table), an array (dense), or CSR with names (sparse) or without (indexed)."""
    width: int
    first_index: int
    """What an indexed file calls its first feature: 0 or 1."""
    label_names: list[str]
    """The columns of a multi-label `y`; otherwise empty."""
    gaps: list[str]
    """The words that the file uses for a missing value."""

    @property
    def feature_names(self) -> list[str]:
        if self.layout == "indexed":
            return [str(self.first_index + place) for place in range(self.width)]
        return [column.name for column in self.columns]

    def check_state(self) -> None:
        lists = self.names, self.label, self.text, self.label_names, self.gaps
        require(all(map(_are_strings, lists)), "lists of names")
        require(type(self.columns) is list, "a list of columns")
        require(all(type(column) is Column for column in self.columns), "a list of columns")
        used = [*self.label, *(column.name for column in self.columns)]
        require(len(set(used)) == len(used) and set(used) <= set(self.names), "one role a column")
        require(self.id is None or self.id in self.names, "an id among the columns")
        require(self.layout in LAYOUTS and type(self.headed) is bool, "a known layout")
        require(type(self.first_index) is int and self.first_index in (0, 1), "indices from 0 or 1")
        require(type(self.width) is int and 0 <= self.width <= limits.SVMLIGHT_INDEX + 1, "a width")
        require(self.layout == "indexed" or self.width == len(self.columns), "a name a feature")


def _are_strings(values: Any) -> bool:
    return type(values) is list and all(type(value) is str for value in values)
