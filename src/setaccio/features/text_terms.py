"""Find the terms of a batch of documents: words, word n-grams and character n-grams."""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.arrays import frozen
from setaccio.compute.jit import inline, kernel
from setaccio.features.text_folding import JOINER, fold

PADDING = 8
"""Bytes that may be read past the end of a term."""

_SPACE, _JOINED, _STAR = ord(" "), 1, ord("*")
_LANES = 64


class Terms(NamedTuple):
    text: np.ndarray
    """UTF-8, with `PADDING` bytes to spare."""
    spans: np.ndarray
    """Term t is ``text[spans[t, 0] : spans[t, 1]]``."""
    ends: np.ndarray
    """How many terms there are up to the end of each document."""


def join(documents: Any) -> tuple[np.ndarray, np.ndarray]:
    """A list or Polars series of strings as UTF-8 lines, and where each line ends."""
    if isinstance(documents, list):
        lines = [document.encode(errors="replace") for document in documents]
    else:
        lines = documents.cast(bytes).to_list()
    lengths = np.fromiter(map(len, lines), np.int64, len(lines))
    return np.frombuffer(b"\n".join([*lines, b""]), np.uint8), np.cumsum(lengths + 1)


def find_terms(
    documents: Any, words: tuple[int, int], characters: tuple[int, int], strip_accents: bool
) -> Terms:
    """The terms of `documents`: n-grams in the given ranges, of which (1, 0) is the empty one."""
    raw, ends = join(documents)
    plain = raw.max() < 128
    if not plain:
        raw = frozen(fold(raw, ends, strip_accents))
    edges = np.empty(len(raw) // _LANES + 1, np.int64)
    text = np.empty(_LANES * len(edges) + PADDING, np.uint8)
    _find_edges(raw, text, edges)
    count = int(np.bitwise_count(edges.view(np.uint64)).sum())
    cuts = np.empty(count + _LANES, np.int64)
    _list_edges(edges, cuts)
    spans = cuts[:count].reshape(-1, 2)
    found = Terms(text, spans, cuts[:count].searchsorted(ends) // 2)
    if words == (1, 1) and not characters[1] and (plain or raw.max() < JOINER):
        return found
    # A byte, or a word's edge, starts one n-gram of each length and lies in n of them.
    lengths = [2, *range(words[0], words[1] + 1), *range(characters[0], characters[1] + 1)]
    places = len(raw) + len(spans)
    spelled = Terms(
        np.empty(places * (sum(lengths) + 2 * len(lengths)) + PADDING, np.uint8),
        np.empty((places * len(lengths), 2), np.int64),
        np.empty_like(found.ends),
    )
    count = _spell_ngrams(found, words, characters, spelled)
    return spelled._replace(spans=spelled.spans[:count])


@kernel
def _find_edges(raw: np.ndarray, text: np.ndarray, edges: np.ndarray) -> None:
    """Write `raw` in lower case to `text`, and set a bit of `edges` where a word starts or ends."""
    carry = 0
    for block in range(len(edges)):
        start = block * _LANES
        byte = v.load_first(raw, start, len(raw) - start, _LANES)
        lower = byte | np.uint8(32)
        other = v.where(byte == JOINER, np.uint8(_JOINED), byte)
        other = v.where((byte > 127) | (byte - np.uint8(48) < 10), other, np.uint8(_SPACE))
        byte = v.where(lower - np.uint8(97) < 26, lower, other)
        v.store(text, start, byte)
        inside = v.bits(byte > _SPACE)
        edges[block], carry = inside ^ (inside << 1 | carry), inside >> 63 & 1


@kernel
def _list_edges(edges: np.ndarray, cuts: np.ndarray) -> None:
    """Write the place of each set bit to `cuts`, which has `_LANES` to spare."""
    count = np.uint64(0)
    for block in range(len(edges)):
        bits, place = edges[block], count
        count += np.uint64(v.total(v.popcount(v.splat(bits, 1))))
        while place < count:  # many at a time, so that the branch is rarely a surprise
            for _ in range(16):
                cuts[place] = block * _LANES + v.trailing_zeros(bits)
                bits &= bits - 1
                place += np.uint64(1)


@kernel
def _spell_ngrams(
    found: Terms, words: tuple[int, int], characters: tuple[int, int], spelled: Terms
) -> int:
    """Write out the n-grams of each document's words, and return how many there are.

    Words are spelled "free entry", and parts of a word "fr*", "*re*" or "*ee". Two adjacent
    characters of a script without spaces are a term wherever single words are.
    """
    text, spans, out = found.text, found.spans, spelled.text
    count = size = first = 0
    for document in range(len(found.ends)):
        stop = found.ends[document]
        for word in range(first, stop):
            start, end = spans[word, 0], spans[word, 1]
            paired = words == (1, 1) and text[end] == _JOINED
            for length in range(words[0], min(words[1] + paired, stop - word) + 1):
                spelled.spans[count, 0] = size
                for part in range(word, word + length):
                    size = _copy(text, spans[part, 0], spans[part, 1], out, size)
                    out[size] = _SPACE
                    size += part + 1 < word + length and text[spans[part, 1]] != _JOINED
                spelled.spans[count, 1] = size
                count += 1
            # Each edge of the word counts as a character: at start - 1 and at end.
            for left in range(start - 1, end if characters[1] else -1):
                if left >= start and _continues(text[left]):
                    continue
                right = left
                for length in range(1, characters[1] + 1):
                    right += 1
                    while right < end and _continues(text[right]):
                        right += 1
                    if right > end + 1:
                        break
                    if length >= characters[0] and right > start and right - left < end - start + 2:
                        spelled.spans[count, 0] = size
                        out[size] = _STAR
                        size += left >= start
                        size = _copy(text, max(left, start), min(right, end), out, size)
                        out[size] = _STAR
                        size += right <= end
                        spelled.spans[count, 1] = size
                        count += 1
        spelled.ends[document] = count
        first = stop
    return count


@inline
def _copy(source: np.ndarray, start: int, end: int, target: np.ndarray, size: int) -> int:
    for place in range(start, end):
        target[np.uint64(size)] = source[np.uint64(place)]
        size += 1
    return size


@inline
def _continues(byte: int) -> bool:
    """Whether `byte` is inside a character, or starts an accent of the one before."""
    return byte >> 6 == 2 or byte == 0xCC
