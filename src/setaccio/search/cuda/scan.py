"""Compare tiles of codes, and select while the scores are still in registers.

A pair's *score* is the row's part of the bound in `codes`. No score is written: a scan leaves one
bit for each pair, and a pilot the best row of each group.
"""

from collections.abc import Iterator

import torch
import triton
import triton.language as tl

from setaccio.search.cuda.codes import STEP, TILE, Codes

_WORD = tl.constexpr(32)
_LAUNCH = {2: {"num_warps": 4, "num_stages": 4}, 1: {"num_warps": 8, "num_stages": 1}}  # by power


@triton.jit
def _products(queries: tl.tensor, rows: tl.tensor, padded: int) -> tl.tensor:
    """The dot products of two tiles, on tensor cores."""
    sums = tl.zeros((TILE, TILE), tl.float32)
    cells = tl.arange(0, STEP)[:, None] * TILE + tl.arange(0, TILE)
    for at in range(0, padded * TILE, STEP * TILE):
        sums = tl.dot(tl.load(queries + at + cells).T, tl.load(rows + at + cells), sums)
    return sums


@triton.jit
def _gaps(queries: tl.tensor, rows: tl.tensor, padded: int) -> tl.tensor:
    """The Manhattan distances of two tiles, which are no product and so no work for tensor cores.

    The shapes give each of 16 x 16 threads 8 queries and 8 rows: two loads for 64 pairs.
    """
    threads, eight = tl.arange(0, 256)[:, None, None], tl.arange(0, 8)
    queries += threads // 16 * 8 + eight[None, :, None]
    rows += threads % 16 * 8 + eight[None, None, :]
    sums = tl.zeros((256, 8, 8), tl.float32)
    for at in tl.range(0, padded * TILE, TILE, loop_unroll_factor=4):
        sums += tl.abs(tl.load(queries + at).to(tl.float32) - tl.load(rows + at).to(tl.float32))
    return sums.reshape(16, 16, 8, 8).permute(0, 2, 1, 3).reshape(TILE, TILE)


@triton.jit
def _scores(
    queries: tl.tensor,
    count: int,
    rows: tl.tensor,
    biases: tl.tensor,
    padded: int,
    power: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """This program's queries, its tile of rows, and their scores as queries x rows."""
    tiles = tl.cdiv(count, TILE)  # programs that run together share their rows, in cache
    query_tile, row_tile = tl.program_id(0) % tiles, (tl.program_id(0) // tiles).to(tl.int64)
    queries += query_tile.to(tl.int64) * padded * TILE
    rows += row_tile * padded * TILE
    lanes = tl.arange(0, TILE)
    sums = -2 * _products(queries, rows, padded) if power == 2 else _gaps(queries, rows, padded)
    scores = sums + tl.load(biases + row_tile * TILE + lanes)[None, :]
    return query_tile.to(tl.int64) * TILE + lanes, row_tile, scores


@triton.jit
def _write(
    out: tl.tensor, length: int, asked: tl.tensor, count: int, tile: tl.tensor, part: tl.tensor
) -> None:
    """Store one tile's `part` of `out`, which is `count` queries x `length`."""
    places = tile * part.shape[1] + tl.arange(0, part.shape[1])
    tl.store(out + asked[:, None] * length + places, part, asked[:, None] < count)


@triton.jit(do_not_specialize=["count", "length"])
def _mark(
    queries: tl.tensor,
    count: int,
    rows: tl.tensor,
    biases: tl.tensor,
    padded: int,
    bars: tl.tensor,
    words: tl.tensor,
    length: int,
    power: tl.constexpr,
) -> None:
    """Set a bit in `words` for each pair whose score is not above its query's bar."""
    asked, tile, scores = _scores(queries, count, rows, biases, padded, power)
    passed = scores <= tl.load(bars + asked, asked < count)[:, None]
    bits = tl.where(passed, 1 << tl.arange(0, TILE)[None, :] % _WORD, 0)
    _write(words, length, asked, count, tile, tl.sum(bits.reshape(TILE, TILE // _WORD, _WORD), 2))


@triton.jit(do_not_specialize=["count", "length"])
def _pilot(
    queries: tl.tensor,
    count: int,
    rows: tl.tensor,
    biases: tl.tensor,
    padded: int,
    best: tl.tensor,
    length: int,
    power: tl.constexpr,
    group: tl.constexpr,
) -> None:
    """Write the least score of each `group` of rows, with its place in the group as last bits."""
    asked, tile, scores = _scores(queries, count, rows, biases, padded, power)
    keys = scores.to(tl.int32, bitcast=True) & -group | tl.arange(0, TILE)[None, :] % group
    keys = keys.to(tl.float32, bitcast=True).reshape(TILE, TILE // group, group)
    _write(best, length, asked, count, tile, tl.min(keys, 2))


def likely_nearest(queries: Codes, count: int, rows: Codes, k: int, power: int) -> torch.Tensor:
    """For each of `count` queries, the places of `k` different rows that score well.

    There must be at least `k` rows. Only speed depends on which are chosen.
    """
    tiles, padded, _ = rows.values.shape
    group = next((size for size in (128, 16) if (tiles - 1) * TILE.value >= 3 * k * size), 1)
    best = rows.biases.new_empty((count, len(rows.biases) // group))
    _pilot[(tiles * len(queries.values),)](
        queries.values, count, *rows, padded, best, best.shape[1], power, group, **_LAUNCH[power]
    )
    keys, groups = best.topk(k, largest=False, sorted=False)
    return groups * group + (keys.view(torch.int32) & (group - 1))


def survivors(
    queries: Codes, bars: torch.Tensor, rows: Codes, power: int, most: int
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """The places of the queries and rows of all pairs not ruled out, at `most` so many at a time.

    They are sorted by query.
    """
    tiles, padded, _ = rows.values.shape
    count, length = len(bars), len(rows.biases) // _WORD.value
    words = bars.new_empty(count * length, dtype=torch.int32)
    _mark[(tiles * len(queries.values),)](
        queries.values, count, *rows, padded, bars, words, length, power, **_LAUNCH[power]
    )
    masks = 1 << torch.arange(_WORD.value, dtype=torch.int32, device=words.device)
    marked = words.nonzero()[:, 0]
    for start in range(0, len(marked), step := most // _WORD.value):
        places = marked[start : start + step]
        word, bit = (words[places, None] & masks).nonzero(as_tuple=True)
        places = places[word]
        yield places // length, places % length * _WORD.value + bit
