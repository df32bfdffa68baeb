"""Fold text in any script into a form whose words can be found byte by byte.

Each character is replaced from a table: by its compatibility decomposition, case-folded. Spaces
and punctuation become a space, a symbol gets a space on each side, and the characters of scripts
without spaces get `JOINER` between them. Every other byte above 127 is then part of a word.

Unicode never changes how a character decomposes or folds. One that this Python does not know yet
counts as a letter, or among the emoji as a symbol, as it nearly always turns out to be.
"""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.jit import kernel

JOINER = 0xFF  # never occurs in UTF-8
_SPACE, _LETTER, _SYMBOL, _UNSPACED, _CONTINUES = range(5)
_KINDS = {"L": _LETTER, "N": _LETTER, "Cn": _LETTER, "Sc": _SYMBOL, "So": _SYMBOL, "M": _CONTINUES}
_RANGES = [
    (0x0E00, 0x0EFF, _UNSPACED),  # Thai, Lao
    (0x1000, 0x109F, _UNSPACED),  # Myanmar
    (0x1780, 0x17FF, _UNSPACED),  # Khmer
    (0x3005, 0x312F, _UNSPACED),  # kana, bopomofo
    (0x3400, 0x9FFF, _UNSPACED),  # Han
    (0xF900, 0xFAFF, _UNSPACED),
    (0x1F000, 0x1FAFF, _SYMBOL),  # emoji
    (0x20000, 0x3FFFF, _UNSPACED),
]
_INVISIBLE = "\u00ad\u200c\u200d\u2060\ufeff\ufe00-\ufe0f"
_ACCENTS = "\u0300-\u036f"
_MOST_GROWTH = 12  # U+FDFA spells out 3 bytes as 33


class _Table(NamedTuple):
    starts: np.ndarray  # character c folds to spelling[starts[c] : starts[c + 1] - 1]
    spelling: np.ndarray
    kinds: np.ndarray  # of each byte of spelling


def fold(text: np.ndarray, ends: np.ndarray, strip_accents: bool) -> np.ndarray:
    """Fold valid UTF-8. `ends`, where each document stops, is updated in place."""
    lead = text.max()
    table = _table(0x800 if lead < 0xE0 else 0x10000 if lead < 0xF0 else 0x34000, strip_accents)
    folded = np.empty(len(text) * _MOST_GROWTH, np.uint8)
    return folded[: _fold(text, ends, *table, folded)]


@cache
def _table(size: int, strip_accents: bool) -> _Table:
    """The table of the first `size` characters."""
    points = np.zeros((size, 2), "<u4")  # each is followed by 0, which folds to itself
    points[:, 0] = np.arange(size)
    points[0, 0] = points[0xD800:0xE000, 0] = ord(" ")
    text = unicodedata.normalize("NFKD", points.tobytes().decode("utf-32-le"))
    text = unicodedata.normalize("NFKD", text.casefold()).replace("i\u0307", "i")  # Turkish İ
    text = re.sub(f"[{_INVISIBLE}{_ACCENTS if strip_accents else ''}]", "", text)

    categories = list(map(unicodedata.category, text))
    kind_of = {name: _KINDS.get(name, _KINDS.get(name[0], _SPACE)) for name in set(categories)}
    kinds = np.frombuffer(bytearray(map(kind_of.__getitem__, categories)), np.uint8)
    points = np.frombuffer(text.encode("utf-32-le"), "<u4")
    kinds[points == ord("$")] = _SPACE  # as in text that needs no folding
    for first, last, kind in _RANGES:
        kinds[(first <= points) & (points <= last) & (kinds == _LETTER)] = kind

    spelling = np.frombuffer(text.encode(), np.uint8)
    byte_kinds = np.full(len(spelling), _CONTINUES, np.uint8)
    byte_kinds[spelling >> 6 != 2] = kinds
    return _Table(np.r_[0, np.flatnonzero(spelling == 0) + 1], spelling, byte_kinds)


@kernel
def _fold(
    text: np.ndarray,
    ends: np.ndarray,
    starts: np.ndarray,
    spelling: np.ndarray,
    kinds: np.ndarray,
    folded: np.ndarray,
) -> int:
    """Write `folded` and return its length. ASCII keeps its case and its punctuation."""
    read = written = 0
    for document in range(len(ends)):
        previous = _SPACE
        while read < ends[document]:
            if previous <= _LETTER and read + 32 <= ends[document]:
                run = v.load(text, read, 32)
                v.store(folded, written, run)
                plain = v.trailing_zeros(v.bits(run > 127) | 1 << 31)
                if plain:
                    read, written, previous = read + plain, written + plain, _LETTER
            point = np.int64(text[np.uint64(read)])
            read += 1
            if point < 0x80 and previous <= _LETTER:
                folded[np.uint64(written)] = point
                written += 1
                previous = _LETTER
                continue
            if point >= 0x80:
                more = 1 + (point >= 0xE0) + (point >= 0xF0)
                point &= 0x3F >> more
                for _ in range(more):
                    point = point << 6 | text[read] & 0x3F
                    read += 1
            if point >= len(starts) - 1:  # tags and private use
                continue
            for place in range(starts[point], starts[point + 1] - 1):
                kind = kinds[place]
                if kind != _CONTINUES:
                    if kind != _LETTER or previous > _LETTER:
                        folded[written] = JOINER if kind == previous == _UNSPACED else 32
                        written += 1
                    previous = kind
                folded[written] = spelling[place]
                written += previous != _SPACE
        ends[document] = written
    return written
