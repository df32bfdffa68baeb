"""One compiled pass over the lines of an svmlight file."""

from typing import NamedTuple

import numpy as np

from setaccio.compute.jit import inline, kernel, subroutine

_BLANK, _END, _HASH, _COLON, _POINT, _PLUS, _MINUS, _ZERO = b" \n#:.+-0"
_QID = tuple(b"qid:")
_POWERS = 10.0 ** np.arange(23)
"""Those of ten that float64 holds exactly."""

LABELS, IDS, SPELLED = range(3)
DONE, NO_PAIR, TOO_HIGH, OUT_OF_ORDER = range(4)


class Found(NamedTuple):
    """Room for a row a line and an entry a colon. `starts` is CSR's, and begins with 0."""

    lines: np.ndarray
    starts: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    """NaN for a value that is left to a general parser."""
    texts: np.ndarray
    """3 x bytes: the labels, the ids, and the values that were left, each ending in a line feed."""
    lengths: np.ndarray
    """How much of each of `texts` is filled."""


@kernel
def scan(data: np.ndarray, most: int, found: Found) -> tuple[int, int, int]:
    """Fill in `found` from `data`, which ends in a line feed. No index may be above `most`.

    Returns `DONE` or a fault, the number of rows, and where the last token starts.
    """
    at = line = rows = entries = 0
    while at < len(data):
        at = _past_blanks(data, at)
        is_row = data[at] != _END and data[at] != _HASH
        if is_row:
            end = _token_end(data, at)
            is_label = _find(data, _COLON, at, end) == end
            _copy(data, at, end if is_label else at, found, LABELS)
            at = _past_blanks(data, end) if is_label else at
            if _is_query(data, at):
                at = _past_blanks(data, _token_end(data, at))
        previous = -1
        while data[at] != _END and data[at] != _HASH:
            colon, index = _digits(data, at, 0)
            if colon == at or data[colon] != _COLON:
                return NO_PAIR, rows, at
            if index > most or index <= previous:
                return TOO_HIGH if index > most else OUT_OF_ORDER, rows, at
            end, value = _decimal(data, colon + 1)
            if np.isnan(value):
                _copy(data, colon + 1, end, found, SPELLED)
            found.indices[entries], found.values[entries] = index, value
            at, entries, previous = _past_blanks(data, end), entries + 1, index
        end = _find(data, _END, at, len(data))
        if is_row:
            _copy(data, min(at + 1, end), end, found, IDS)
            found.lines[rows], found.starts[rows + 1] = line, entries
            rows += 1
        at, line = end + 1, line + 1
    return DONE, rows, at


@inline
def _decimal(data: np.ndarray, start: int) -> tuple[int, float]:
    """Where the token ends, and its value if that is the quotient of two exact floats; or NaN.

    Such a quotient is rounded correctly (Clinger, "How to read floating point numbers accurately").
    """
    first = start + (data[start] == _MINUS or data[start] == _PLUS)
    at, digits = _digits(data, first, 0)
    whole, places = at - first, 0
    if data[at] == _POINT:
        end, digits = _digits(data, at + 1, digits)
        at, places = end, end - at - 1
    end = _token_end(data, at)
    if end > at or whole + places == 0 or digits >= 2**53 or places >= len(_POWERS):
        return end, np.nan
    return end, (-digits if data[start] == _MINUS else digits) / _POWERS[places]


@inline
def _digits(data: np.ndarray, at: int, number: int) -> tuple[int, int]:
    """Where the digits end, and `number` with them appended, or 2**53 if that is less."""
    while _ZERO <= data[at] <= _ZERO + 9:
        at, number = at + 1, min(10 * number + data[at] - _ZERO, 2**53)
    return at, number


@inline
def _past_blanks(data: np.ndarray, at: int) -> int:
    while data[at] <= _BLANK and data[at] != _END:
        at += 1
    return at


@inline
def _token_end(data: np.ndarray, at: int) -> int:
    while data[at] > _BLANK and data[at] != _HASH:
        at += 1
    return at


@inline
def _find(data: np.ndarray, byte: int, at: int, end: int) -> int:
    while at < end and data[at] != byte:
        at += 1
    return at


@inline
def _is_query(data: np.ndarray, at: int) -> bool:
    place = 0
    while place < len(_QID) and data[at + place] == _QID[place]:
        place += 1
    return place == len(_QID)


@subroutine
def _copy(data: np.ndarray, start: int, end: int, found: Found, text: int) -> None:
    length = found.lengths[text]
    for at in range(start, end):
        found.texts[text, length + at - start] = data[at]
    found.texts[text, length + end - start] = _END
    found.lengths[text] = length + end - start + 1
