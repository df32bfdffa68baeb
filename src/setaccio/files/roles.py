"""Which of a file's columns is the label, the id or a feature, and which is which of training's."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from setaccio.files.contents import ColumnSpec, Contents, Request
from setaccio.files.errors import DataError, show, show_all
from setaccio.files.schema import Schema

LABEL_NAMES = ("label", "class", "target", "y")


@dataclass
class Roles:
    """Columns, by the names that this file gives them."""

    label: list[str]
    id: str | None
    features: list[str]
    """In training's order. A ragged file may lack some."""
    text: list[str]


def fold(name: str) -> str:
    """What is left of a name without its case, spaces and underscores."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", "").split())


def assign(contents: Contents, request: Request) -> Roles:
    finder = Finder(contents.names)
    if request.schema is not None:
        return _follow(request.schema, contents, request, finder)
    ignored = {finder.require(spec) for spec in request.ignore}
    text = [finder.require(spec) for spec in request.text]
    id = None if request.id is None else finder.require(request.id)
    if request.label is None:
        label = _default_label(contents, request, finder, taken={*ignored, *text, id})
    else:
        label = list(dict.fromkeys(map(finder.require, request.label)))
    if clash := [name for name in label if name == id or name in text]:
        raise DataError(f"column {show(clash[0])} cannot be the label and have another role")
    if id is None and (found := finder.find("id")) not in {*label, *text}:
        id = found
    apart = {*label, *ignored, id}
    features = [name for name in contents.names if name not in apart]
    if contents.layout == "indexed":
        features = []
    elif not features:
        raise DataError("no column is left to learn from")
    return Roles(label, id, features, [name for name in text if name not in apart])


def _default_label(
    contents: Contents, request: Request, finder: "Finder", taken: set[str | None]
) -> list[str]:
    """The format's own label, or else a column that is called one."""
    called = [name for name in map(finder.find, LABEL_NAMES) if name and name not in taken]
    own = contents.label if taken.isdisjoint(contents.label) else []
    if not own:
        return called[:1]
    if len(own) == 1 and own[0] not in called and own[0] in contents.declared:
        # Some ARFF files put the class first, and not last as Weka would.
        is_measured = contents.declared[own[0]].kind == "number"
        for name in called:
            if contents.declared[name].kind == "category" and (is_measured or fold(name) != "y"):
                request.note(f"The label is {show(name)}, though {show(own[0])} comes last.")
                return [name]
    return own


def _follow(schema: Schema, contents: Contents, request: Request, finder: "Finder") -> Roles:
    """The roles in a later file. Its label and id are optional."""
    if (schema.layout == "indexed") != (contents.layout == "indexed"):
        sides = ("svmlight", "columns") if schema.layout == "indexed" else ("columns", "svmlight")
        raise DataError("the model was trained on {}, and this file holds {}".format(*sides))
    matches = _match(schema, contents, request, finder)
    wanted = [column.name for column in schema.columns]
    missing = [name for name in wanted if name not in matches]
    if missing and contents.ragged and missing != wanted:
        request.note(f"No row has a value for {show_all(missing)}.")
    elif missing and not contents.may_be_blank:
        raise DataError(
            f"the model needs the column{'s' * (len(missing) > 1)} {show_all(missing)}, "
            f"and this file has {show_all(contents.names)}"
        )
    features = [matches.get(name, name) for name in wanted]
    label = [matches[name] for name in schema.label if name in matches]
    if request.label is not None:
        label = [finder.require(spec) for spec in request.label]
    elif schema.label and not label:
        label = _default_label(contents, request, finder, taken={*features})
    elif absent := [name for name in schema.label if name not in matches]:
        raise DataError(f"it has some of the model's labels, but not {show_all(absent)}")
    if len({*features, *label}) < len(features) + len(label):
        raise DataError("one of its columns would have two of the model's roles")
    id = matches.get(schema.id or "") or finder.find("id")
    id = None if id in {*features, *label} else id
    return Roles(label, id if request.id is None else finder.require(request.id), features, [])


def _match(
    schema: Schema, contents: Contents, request: Request, finder: "Finder"
) -> dict[str, str]:
    """For each of training's columns that this file has, what it is called here."""
    matches = {name: found for name in schema.names if (found := finder.find(name))}
    wanted = [column.name for column in schema.columns]
    if not contents.headed:
        return _by_position(schema, contents.names)
    if not wanted or any(name in matches for name in wanted):
        return matches
    spare = [
        n
        for n in contents.names
        if n not in matches.values() and fold(n) not in (*LABEL_NAMES, "id")
    ]
    if len(wanted) == len(spare) == 1 and schema.columns[0].kind == "string":
        request.note(f"Column {show(spare[0])} stands for the model's {show(wanted[0])}.")
        return matches | {wanted[0]: spare[0]}
    # Weka goes by position, so its test files may name their attributes differently.
    is_twin = bool(matches) and len(contents.declared) == len(schema.names) == len(contents.names)
    if contents.ragged or (schema.headed and not is_twin):
        return matches
    request.note("The columns do not have the training file's names, and are matched by position.")
    return _by_position(schema, contents.names)


def _by_position(schema: Schema, names: list[str]) -> dict[str, str]:
    """Line up columns without names with the training file's, less its label or unused ones."""
    features, label = {column.name for column in schema.columns}, set(schema.label)
    everything = set(schema.names)
    for kept in (everything, everything - label, features, features | label):
        if len(kept) == len(names):
            return dict(zip((name for name in schema.names if name in kept), names, strict=True))
    raise DataError(
        f"it has {len(names):,} columns and no header that names the model's, which are "
        f"{len(features):,} besides any label: {show_all(schema.feature_names)}"
    )


class Finder:
    """Finds a column by what a user calls it."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names, self._exact = names, set(names)
        self._folded: dict[str, str] | None = None

    def find(self, name: str) -> str | None:
        if name in self._exact:
            return name
        if self._folded is None:
            self._folded = {fold(own): own for own in reversed(self._names)}
        return self._folded.get(fold(name))

    def require(self, spec: ColumnSpec) -> str:
        """The column that the user means. A name comes before a position."""
        if isinstance(spec, str) and (found := self.find(spec)):
            return found
        if re.fullmatch("[0-9]{1,9}", str(spec)) and 1 <= int(spec) <= len(self._names):
            return self._names[int(spec) - 1]
        raise DataError(
            f"there is no column {show(spec)}. The columns, from 1 to {len(self._names):,}, "
            f"are {show_all(self._names, 30)}"
        )
