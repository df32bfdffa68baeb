"""Terms numbered in order of arrival.

A term is known by a 64-bit hash of its bytes. Terms of up to 8 bytes never share one; among ten
million longer ones, the odds that any two do are about three in a million.
"""

import secrets
import unicodedata
from typing import Any

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.jit import inline, kernel
from setaccio.features.text.terms import PADDING, Terms
from setaccio.storable import require, storable

_NEWLINE = ord("\n")
_AHEAD = 128  # terms whose slots are on their way from memory
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SCATTER = np.uint64(secrets.randbits(64) | 1)  # no text can be made to crowd the table


@storable
class Vocabulary:
    """The terms, and how many documents hold each."""

    def __init__(self) -> None:
        self._size = 0
        self._lines = np.zeros(PADDING, np.uint8)  # the terms, one a line
        self._starts = np.zeros(1, np.int64)  # of each line, and of the next
        self._frequencies = np.zeros(0, np.int64)
        self._slots = np.zeros((2, 2), np.uint64)  # open addressing: a hash, and its number + 1
        self._names: list[str] = []

    def __len__(self) -> int:
        return self._size

    @property
    def frequencies(self) -> np.ndarray:
        return self._frequencies[: self._size]

    def names(self) -> list[str]:
        """The terms as people write them. The list is kept for the next call: do not change it."""
        if (count := len(self._names)) < self._size:
            lines = str(
                self._lines.data[self._starts[count] : self._starts[self._size] - 1], "utf-8"
            )
            self._names[count:] = unicodedata.normalize("NFC", lines).split("\n")
        return self._names

    def look_up(self, terms: Terms) -> np.ndarray:
        """Each term's number, or -1. Several threads may do this at once."""
        keys = np.empty((_AHEAD, 2), np.uint64)
        numbers = np.empty(len(terms.spans), np.int32)
        _look_up(terms.text, terms.spans, keys, numbers, self._slots, _SCATTER)
        return numbers

    def admit(self, terms: Terms, numbers: np.ndarray, limit: int) -> None:
        """Number the terms that `numbers` has as -1, in place, until there are `limit` in all."""
        if self._size >= limit:
            return
        count, n_bytes = _measure_unknown(terms.spans, numbers)
        if count:
            size = min(self._size + count, limit)
            self._reserve(size, int(self._starts[self._size]) + n_bytes)
            table = self._slots, _SCATTER, self._lines, self._starts, self._size
            self._size = _number_terms(terms.text, terms.spans, numbers, *table, size)

    def select(self, numbers: np.ndarray) -> "Vocabulary":
        """A vocabulary of the given terms alone."""
        lines, chosen = self.__getstate__()["terms"].splitlines(keepends=True), Vocabulary()
        terms = b"".join(map(lines.__getitem__, numbers.tolist()))
        chosen.__setstate__({"terms": terms, "documents": self.frequencies[numbers]})
        return chosen

    def _reserve(self, size: int, n_bytes: int) -> None:
        if n_bytes + PADDING > len(self._lines):
            self._lines = _longer(self._lines, n_bytes + PADDING)
        if size > len(self._frequencies):
            self._frequencies = _longer(self._frequencies, size)
            self._starts = _longer(self._starts, size)
        if 2 * size > len(self._slots):
            self._index(self._size, size)

    def _index(self, count: int, room: int) -> None:
        """Make a table for `room` terms, and enter the first `count` lines in it."""
        spans = np.column_stack([self._starts[:count], self._starts[1 : count + 1] - 1])
        slots = np.zeros((2 << room.bit_length(), 2), np.uint64)
        table = slots, _SCATTER, self._lines, self._starts, 0
        self._size = _number_terms(self._lines, spans, np.full(count, -1, np.int32), *table, count)
        self._slots = slots

    def __getstate__(self) -> dict[str, Any]:
        terms = self._lines[: self._starts[self._size]].tobytes()
        return {"terms": terms, "documents": self.frequencies}

    def __setstate__(self, state: dict[str, Any]) -> None:
        terms, frequencies = state["terms"], np.array(state["documents"], np.int64)
        require(isinstance(terms, bytes), "terms as bytes")
        count = terms.decode().count("\n")
        require(frequencies.shape == (count,), "a frequency for each term")
        self._lines = np.frombuffer(terms + bytes(PADDING), np.uint8).copy()
        self._starts = np.r_[0, np.flatnonzero(self._lines == _NEWLINE) + 1]
        self._frequencies, self._names = frequencies, []
        self._index(count, count)

    def check_state(self) -> None:
        require(self._size == len(self._frequencies), "distinct terms")
        require((self.frequencies >= 0).all(), "frequencies of 0 or more")


def _longer(array: np.ndarray, more: int) -> np.ndarray:
    """Unlike ``np.pad``, this leaves the new memory untouched."""
    longer = np.zeros(len(array) + more, array.dtype)
    longer[: len(array)] = array
    return longer


@inline
def _eight_bytes(text: np.ndarray, start: np.uint64) -> np.uint64:
    """The little-endian number at `start`. LLVM makes one load of it."""
    number = np.uint64(0)
    for place in range(8):
        number |= np.uint64(text[start + np.uint64(place)]) << np.uint64(8 * place)
    return number


@inline
def _mix(key: np.uint64) -> np.uint64:
    key *= _MIXER
    return (key ^ key >> np.uint64(32)) * _MIXER


@inline
def _hash(text: np.ndarray, start: int, end: int) -> np.uint64:
    key = np.uint64(0)
    while end - start > 16:
        key = _mix(key ^ _eight_bytes(text, np.uint64(start)))
        start += 8
    is_long = end - start > 8  # too often true for a branch
    key = _mix(key ^ _eight_bytes(text, np.uint64(start))) * np.uint64(is_long)
    start += 8 * is_long
    return key ^ _eight_bytes(text, np.uint64(start)) << np.uint64(64 - 8 * (end - start) & 63)


@inline
def _home(slots: np.ndarray, key: np.uint64, scatter: np.uint64) -> np.uint64:
    return (key ^ key >> np.uint64(32)) * scatter >> np.uint64(32) & np.uint64(len(slots) - 1)


@inline
def _probe(slots: np.ndarray, key: np.uint64, slot: np.uint64) -> np.uint64:
    """From its home `slot` on, the one that holds `key`, or the empty one that would."""
    while slots[slot, 0] != key and slots[slot, 1]:
        slot = slot + np.uint64(1) & np.uint64(len(slots) - 1)
    return slot


@kernel
def _look_up(
    text: np.ndarray,
    spans: np.ndarray,
    keys: np.ndarray,
    numbers: np.ndarray,
    slots: np.ndarray,
    scatter: np.uint64,
) -> None:
    """Write each term's number, or -1. `keys` is room for some of their hashes and homes."""
    for first in range(0, len(spans), len(keys)):
        count = min(len(keys), len(spans) - first)
        for n in range(count):
            term = np.uint64(first + n)
            keys[n, 0] = key = _hash(text, spans[term, 0], spans[term, 1])
            keys[n, 1] = home = _home(slots, key, scatter)
            v.prefetch(slots, 2 * np.int64(home))
        for n in range(count):
            number = slots[_probe(slots, keys[n, 0], keys[n, 1]), 1]
            numbers[np.uint64(first + n)] = np.int64(number) - 1


@kernel
def _measure_unknown(spans: np.ndarray, numbers: np.ndarray) -> tuple[int, int]:
    """How many terms have the number -1, and the bytes of their lines."""
    count = n_bytes = 0
    for term in range(len(numbers)):
        if numbers[term] < 0:
            count, n_bytes = count + 1, n_bytes + spans[term, 1] - spans[term, 0] + 1
    return count, n_bytes


@kernel
def _number_terms(
    text: np.ndarray,
    spans: np.ndarray,
    numbers: np.ndarray,
    slots: np.ndarray,
    scatter: np.uint64,
    lines: np.ndarray,
    starts: np.ndarray,
    size: int,
    limit: int,
) -> int:
    """Number the terms that `numbers` has as -1, entering new ones while there are under `limit`.

    `slots` has a power of two of rows, over `limit`, and `lines` and `starts` have room for
    every term. Returns the new `size`.
    """
    for term in range(len(spans)):
        later = min(term + 16, len(spans) - 1)
        if numbers[later] < 0:
            key = _hash(text, spans[later, 0], spans[later, 1])
            v.prefetch(slots, 2 * np.int64(_home(slots, key, scatter)))
        if numbers[term] >= 0:
            continue
        start, end = spans[term, 0], spans[term, 1]
        key = _hash(text, start, end)
        slot = _probe(slots, key, _home(slots, key, scatter))
        if size < limit and not slots[slot, 1]:
            for place in range(start, end):
                lines[starts[size] + place - start] = text[place]
            size += 1
            starts[size] = starts[size - 1] + end - start + 1
            lines[starts[size] - 1] = _NEWLINE
            slots[slot, 0], slots[slot, 1] = key, size
        numbers[term] = np.int64(slots[slot, 1]) - 1
    return size
