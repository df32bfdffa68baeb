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
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def assign(contents: Contents, request: Request) -> Roles:
    finder = _Finder(contents.names)
    if request.schema is not None:
        return _follow(request.schema, contents, request, finder)
    ignored = {finder.require(spec) for spec in request.ignore}
    text = [finder.require(spec) for spec in request.text]
    id = None if request.id is None else finder.require(request.id)
    if request.label is None:
        label = _default_label(contents, finder, taken={*ignored, *text, id})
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


def _default_label(contents: Contents, finder: "_Finder", taken: set[str | None]) -> list[str]:
    found = [name for name in map(finder.find, LABEL_NAMES) if name and name not in taken]
    if contents.label and taken.isdisjoint(contents.label):
        # Some ARFF files put an attribute called class first, and not last as Weka would.
        nominal = [
            n for n in found if n in contents.declared and contents.declared[n].kind == "category"
        ]
        is_own = len(contents.label) > 1 or contents.label[0] in found
        return (
            contents.label
            if is_own
            else [n for n in nominal if fold(n) != "y"][:1] or contents.label
        )
    is_coordinate = found and fold(found[0]) == "y" and finder.find("x") and finder.find("z")
    return [] if is_coordinate else found[:1]


def _follow(schema: Schema, contents: Contents, request: Request, finder: "_Finder") -> Roles:
    """The roles in a later file. Its label and id are optional."""
    wanted = [column.name for column in schema.columns]
    if (schema.layout == "indexed") != (contents.layout == "indexed"):
        sides = ("svmlight", "columns") if schema.layout == "indexed" else ("columns", "svmlight")
        raise DataError("the model was trained on {}, and this file holds {}".format(*sides))
    matches = {name: finder.find(name) for name in schema.names}
    unnamed = not (schema.headed or contents.ragged or any(map(matches.get, wanted)))
    if not contents.headed or (unnamed and wanted):
        matches = dict(_by_position(schema, contents.names))
    features = [matches.get(name) or "" for name in wanted]
    label = [found for name in schema.label if (found := matches.get(name))]
    if request.label is not None:
        label = [finder.require(spec) for spec in request.label]
    elif not label and schema.label:
        label = _default_label(contents, finder, taken={*features})
    elif 0 < len(label) < len(schema.label):
        absent = [name for name in schema.label if not matches.get(name)]
        raise DataError(f"it has some of the model's labels, but not {show_all(absent)}")
    id = finder.require(request.id) if request.id is not None else matches.get(schema.id or "")
    id = id or (None if finder.find("id") in {*features, *label} else finder.find("id"))
    spare = (
        [name for name in contents.names if name not in {*label, id}] if wanted[1:] == [] else []
    )
    if features == [""] and len(spare) == 1 and schema.columns[0].kind == "string":
        request.note(f"Column {show(spare[0])} stands for the model's {show(wanted[0])}.")
        features = spare
    missing = [name for name, found in zip(wanted, features, strict=True) if not found]
    if missing and not contents.ragged:
        raise DataError(
            f"the model needs the column{'s' * (len(missing) > 1)} {show_all(missing)}, "
            f"and this file has {show_all(contents.names)}"
        )
    features = [found or name for name, found in zip(wanted, features, strict=True)]
    if len({*features, *label}) < len(features) + len(label):
        raise DataError("one of its columns would have two of the roles that the model has")
    return Roles(label, id, features, [])


def _by_position(schema: Schema, names: list[str]) -> list[tuple[str, str]]:
    """Line up columns without names with the training file's, less its label or unused ones."""
    features, label = {column.name for column in schema.columns}, set(schema.label)
    everything = set(schema.names)
    for kept in (everything, everything - label, features, features | label):
        if len(kept) == len(names):
            return list(zip((name for name in schema.names if name in kept), names, strict=True))
    raise DataError(
        f"it has {len(names):,} columns and no header that names the model's, which are "
        f"{len(features):,} besides any label: {show_all(schema.feature_names)}"
    )


class _Finder:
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
