"""Find the terms of a batch of documents: words, n-grams, and the shapes of numbers."""

from typing import Any, NamedTuple

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.arrays import frozen
from setaccio.compute.jit import inline, kernel
from setaccio.features.text.folding import JOINER, fold

PADDING = 8
"""Bytes that may be read past the end of a term."""

_SPACE, _JOINED, _STAR = ord(" "), 1, ord("*")
_LANES = 64
_FEWEST_DIGITS, _MOST_DIGITS = 5, 20  # of a number that has a shape, and of its shape
_TAIL = _MOST_DIGITS + PADDING


class Terms(NamedTuple):
    text: np.ndarray
    """UTF-8, with `PADDING` bytes to spare."""
    spans: np.ndarray
    """Term t is ``text[spans[t, 0] : spans[t, 1]]``."""
    ends: np.ndarray
    """How many terms there are up to the end of each document."""


class Options(NamedTuple):
    """The fewest and most words, and characters, in a term. (1, 0) is the empty range."""

    words: tuple[int, int]
    characters: tuple[int, int]
    strip_accents: bool
    number_shapes: bool


def find_terms(documents: Any, options: Options) -> Terms:
    """The terms of `documents`, a list or Polars series of strings."""
    if isinstance(documents, list):
        lines = [document.encode(errors="replace") for document in documents]
    else:
        lines = documents.cast(bytes).to_list()
    ends = (np.fromiter(map(len, lines), np.int64, len(lines)) + 1).cumsum()
    joined = b"\n".join([*lines, b""])
    raw, plain = np.frombuffer(joined, np.uint8), joined.isascii()
    if not plain:
        raw = frozen(fold(raw, ends, options.strip_accents))
    is_words = options.words == (1, 1) and not options.characters[1]
    is_words = is_words and (plain or bool(raw.max() < JOINER))
    text, spans = _room(len(raw) + _LANES, len(raw) // 2 + _LANES)
    count = _find_words(raw, text, spans.ravel(), ends, is_words and options.number_shapes)
    words = Terms(text, spans[:count], ends)
    return words if is_words else _ngrams(words, len(raw), options)


def _room(n_bytes: int, n_terms: int) -> tuple[np.ndarray, np.ndarray]:
    """For a text, whose last bytes spell the shapes of numbers, and for the spans of its terms."""
    text = np.empty(n_bytes + _TAIL, np.uint8)
    text[-_TAIL:] = ord("#")
    return text, np.empty((n_terms, 2), np.int64)


def _ngrams(found: Terms, size: int, options: Options) -> Terms:
    """The terms of the words `found` in `size` bytes."""
    words, characters = options.words, options.characters
    # A byte, or a word's edge, starts one n-gram of each length and lies in n of them.
    lengths = [2, *range(words[0], words[1] + 1), *range(characters[0], characters[1] + 1)]
    places = size + len(found.spans)
    room = _room(places * (sum(lengths) + 2 * len(lengths)), places * len(lengths))
    spelled = Terms(*room, np.empty_like(found.ends))
    count = _spell_ngrams(found, words, characters, options.number_shapes, spelled)
    return spelled._replace(spans=spelled.spans[:count])


@kernel
def _find_words(
    raw: np.ndarray, text: np.ndarray, cuts: np.ndarray, ends: np.ndarray, shapes: bool
) -> int:
    """Write `raw` in lower case to `text`, and where each word starts and ends to `cuts`.

    `ends` turns from a count of bytes up to each document's end, which is no letter, into one of
    terms. Returns the last. With `shapes`, a long number's comes just before it.
    """
    carry = document = 0
    count = np.uint64(0)
    for start in range(0, len(raw) + 1, _LANES):
        byte = v.load_first(raw, start, len(raw) - start, _LANES)
        lower = byte | np.uint8(32)
        other = v.where(byte == JOINER, np.uint8(_JOINED), byte)
        is_digit = byte - np.uint8(48) < 10
        other = v.where((byte > 127) | is_digit, other, np.uint8(_SPACE))
        byte = v.where(lower - np.uint8(97) < 26, lower, other)
        v.store(text, start, byte)
        inside = v.bits(byte > _SPACE)
        edges, carry = inside ^ (inside << 1 | carry), inside >> 63 & 1
        digits, numbers = v.bits(is_digit) if shapes else 0, 0
        candidates = edges & digits & (digits >> 4 | -1 << 60)  # the first and fifth are digits
        while candidates:
            bit = v.trailing_zeros(candidates)
            numbers |= np.int64(_shape_length(raw, start + bit) > 0) << bit
            candidates &= candidates - 1

        while document < len(ends) and ends[document] < start + _LANES:
            before = (1 << ends[document] - start) - 1
            words = (count + _count_bits(edges & before)) // np.uint64(2)
            ends[document] = words + _count_bits(numbers & before)
            document += 1
        while numbers:
            bit = v.trailing_zeros(edges)
            if numbers >> bit & 1:
                cuts[count] = shape = len(text) - _TAIL
                cuts[count + np.uint64(1)] = shape + _shape_length(raw, start + bit)
                count, numbers = count + np.uint64(2), numbers & numbers - 1
            cuts[count], edges = start + bit, edges & edges - 1
            count += np.uint64(1)
        place, count = count, count + _count_bits(edges)
        while place < count:  # many at a time, so that the branch is rarely a surprise
            for _ in range(16):
                cuts[place] = start + v.trailing_zeros(edges)
                edges &= edges - 1
                place += np.uint64(1)
    return ends[-1]


@inline
def _count_bits(bits: int) -> np.uint64:
    return np.uint64(v.total(v.popcount(v.splat(bits, 1))))


@inline
def _shape_length(text: np.ndarray, start: int) -> int:
    """That of the word at `start`, or 0 unless it is a long number. No letter ends the `text`."""
    end = start
    while 48 <= text[end] < 58:
        end += 1
    goes_on = 97 <= text[end] | 32 <= 122 or 127 < text[end] < JOINER
    return 0 if goes_on or end - start < _FEWEST_DIGITS else min(end - start, _MOST_DIGITS)


@kernel
def _spell_ngrams(
    found: Terms, words: tuple[int, int], characters: tuple[int, int], shapes: bool, spelled: Terms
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
            if shapes and words[0] == 1 <= words[1] and _shape_length(text, start):
                spelled.spans[count, 0] = len(out) - _TAIL
                spelled.spans[count, 1] = len(out) - _TAIL + _shape_length(text, start)
                count += 1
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
