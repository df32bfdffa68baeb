"""One category or class under several spellings: male, MALE and "male."; or 1 and 1.0."""

import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import polars as pl

from setaccio.files.errors import show, show_all
from setaccio.files.words import Words, distinct

_MOST = 64
"""A column with more distinct values is not taken for categories."""
_LONGEST = 64
_SHORTEST = 3
"""Case may be all that tells shorter ones apart, as with the genotypes AA and Aa."""


class Speller:
    """Gives a value the spelling of the one `known` value that it is like."""

    def __init__(self, known: Iterable[Any], where: str, note: Callable[[str], None]) -> None:
        self.known = {str(name) for name in known}
        self._where, self._note = where, note
        self._by_key: dict[str | float, list[str]] = {}
        for name in self.known:
            self._by_key.setdefault(_key(name), []).append(name)

    def spell(self, value: str) -> str:
        if value in self.known or not self.known:
            return value
        alike = self._by_key.get(_key(value), [])
        if len(alike) != 1:
            return value
        self._note(f"In {self._where}, {show(value)} is read as {show(alike[0])}.")
        return alike[0]

    def point_out(self, values: set[str]) -> None:
        """Note values that are alike, for the user to mend if they are meant as one."""
        for group in _groups(sorted(values)):
            if group[1:]:
                self._note(f"In {self._where}, {show_all(group)} are alike, but are kept apart.")


def _key(value: str) -> str | float:
    try:
        return float(value) if len(value) < 16 else value  # longer digits would be rounded
    except ValueError:
        if len(value) < _SHORTEST and value.lower() != "no":
            return value
        return unicodedata.normalize("NFKC", value).casefold().removesuffix(".")


def _groups(values: Iterable[str]) -> list[list[str]]:
    """The values in groups that differ in spelling alone. Codes such as 01 and 1 stay apart."""
    groups: dict[str, list[str]] = {}
    for value in values:
        key = _key(value)
        groups.setdefault(key if isinstance(key, str) else value, []).append(value)
    return list(groups.values())


def find(words: Words) -> list[str]:
    """The commonest spelling of each category, if the column holds a few that recur."""
    cells, few = words
    if not few or len(few) > min(_MOST, cells.count() - 1) or max(map(len, few)) > _LONGEST:
        return []
    groups = _groups(sorted(few))
    return [max(g, key=lambda value: (cells == value).sum()) if g[1:] else g[0] for g in groups]


def respell(words: Words, categories: list[str], note: Callable[[str], None]) -> pl.Series:
    cells, few = words
    if not (others := sorted(set(few or distinct(cells)) - set(categories))):
        return cells
    speller = Speller(categories, f"column {show(cells.name)}", note)
    changes = {old: new for old in others if (new := speller.spell(old)) != old}
    return cells.replace(changes) if changes else cells
