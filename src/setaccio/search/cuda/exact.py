"""The distances of `setaccio.search.distances` on the GPU, equal to the CPU's in every bit.

Both add in the same lanes, fold them in the same order, and fuse no operations. A pair whose sums
leave float64's safe range is rare, and is handed to the CPU's own function.
"""

import numpy as np
import torch
import triton
import triton.language as tl

from setaccio.compute.card import to_card, to_host
from setaccio.compute.closure import Closure
from setaccio.compute.jit import kernel
from setaccio.search import dense_pairs, distances
from setaccio.search.cuda.codes import Coder, weighed
from setaccio.search.pairs import measuring

_LANES, _PAIRS = tl.constexpr(dense_pairs.LANES), tl.constexpr(16)
_LOW, _HIGH = tl.constexpr(distances.SAFE_LOW), tl.constexpr(distances.SAFE_HIGH)
_NORM_LOW = tl.constexpr(distances.SAFE_NORM_LOW)
_NORM_HIGH = tl.constexpr(distances.SAFE_NORM_HIGH)
_CANCELLATION = tl.constexpr(distances.CANCELLATION)


@triton.jit
def _float64(value: tl.constexpr) -> tl.tensor:
    """Triton would round a bare constant to float32."""
    return tl.full([], value, tl.float64)


@triton.jit
def _total(lanes: tl.tensor) -> tl.tensor:
    """Fold halves together, as `setaccio.compute.vector.total` does."""
    halves = lanes.reshape(_PAIRS, 2, 2, 2, 2)
    return tl.sum(tl.sum(tl.sum(tl.sum(halves, 1), 1), 1), 1)


@triton.jit
def _minkowski(
    a: tl.tensor, b: tl.tensor, width: int, table: tl.tensor, power: tl.constexpr
) -> tl.tensor:
    sums = tl.zeros((_PAIRS, _LANES), tl.float64)
    squares = sums
    for at in tl.range(0, width, _LANES, loop_unroll_factor=4):
        columns = at + tl.arange(0, _LANES)[None, :]
        gap = weighed(a, columns, width, table, False) - weighed(b, columns, width, table, False)
        gap = tl.abs(gap * tl.load(table + 4 * columns + 1))
        sums += gap
        squares += gap * gap
    distance = _total(sums)
    if power == 2:
        total = _total(squares)
        safe = (total >= _float64(_LOW)) & (total <= _float64(_HIGH))
        distance = tl.where(safe | (distance == 0), tl.sqrt(total), float("nan"))
    return distance


@triton.jit
def _cosine(a: tl.tensor, b: tl.tensor, width: int, table: tl.tensor) -> tl.tensor:
    lanes, zeros = tl.arange(0, _LANES)[None, :], tl.zeros((_PAIRS, _LANES), tl.float64)
    products, a_squares, b_squares, a_sizes, b_sizes = zeros, zeros, zeros, zeros, zeros
    for at in tl.range(0, width, _LANES, loop_unroll_factor=4):
        x = weighed(a, at + lanes, width, table, True)
        y = weighed(b, at + lanes, width, table, True)
        products += x * y
        a_squares += x * x
        b_squares += y * y
        a_sizes += tl.abs(x)
        b_sizes += tl.abs(y)
    aa, bb = _total(a_squares), _total(b_squares)
    distance = tl.minimum(1 - _total(products) / tl.sqrt(aa * bb), 2.0)

    parallel = distance < _float64(_CANCELLATION)
    if tl.max(parallel.to(tl.int32)):
        first, second, chords = (1 / tl.sqrt(aa))[:, None], (1 / tl.sqrt(bb))[:, None], zeros
        for at in range(0, width, _LANES):
            gap = weighed(a, at + lanes, width, table, True) * first
            gap -= weighed(b, at + lanes, width, table, True) * second
            chords += gap * gap
        distance = tl.where(parallel, _total(chords) / 2, distance)

    safe = (tl.minimum(aa, bb) > _float64(_NORM_LOW)) & (aa + bb < _float64(_NORM_HIGH))
    a_zero, b_zero = _total(a_sizes) == 0, _total(b_sizes) == 0
    distance = tl.where(safe, distance, float("nan"))
    return tl.where(a_zero | b_zero, (a_zero != b_zero).to(tl.float64), distance)


@triton.jit(do_not_specialize=["count"])
def _measure(
    queries: tl.tensor,
    asked: tl.tensor,
    rows: tl.tensor,
    found: tl.tensor,
    count: int,
    width: int,
    table: tl.tensor,
    out: tl.tensor,
    power: tl.constexpr,
    cosine: tl.constexpr,
) -> None:
    """Write the distances of `count` pairs to `out`; NaN for a pair out of the safe range."""
    pairs = tl.program_id(0).to(tl.int64) * _PAIRS + tl.arange(0, _PAIRS)
    a = queries + tl.load(asked + pairs, pairs < count, 0) * width
    b = rows + tl.load(found + pairs, pairs < count, 0) * width
    distance = _cosine(a, b, width, table) if cosine else _minkowski(a, b, width, table, power)
    tl.store(out + pairs, distance, pairs < count)


@kernel
def _measure_on_host(
    measure: Closure, asked: np.ndarray, found: np.ndarray, out: np.ndarray
) -> None:
    for pair in range(out.size):
        out[pair] = measure.distance(asked[pair], found[pair])


def between(
    queries: torch.Tensor,
    asked: torch.Tensor,
    rows: torch.Tensor,
    found: torch.Tensor,
    coder: Coder,
) -> torch.Tensor:
    """The distance of each of ``queries[asked]`` from the same one of ``rows[found]``."""
    out = rows.new_empty(len(found), dtype=torch.float64)
    pairs = queries, asked, rows, found, len(out), rows.shape[1]
    _measure[(triton.cdiv(len(out), _PAIRS.value),)](
        *pairs, coder.table, out, coder.power, coder.cosine, num_warps=4, enable_fp_fusion=False
    )
    if len(unsafe := out.isnan().nonzero()[:, 0]):
        (a, asked), (b, found) = (
            part[unsafe].unique(return_inverse=True) for part in (asked, found)
        )
        mended = np.empty(len(unsafe))
        with measuring(to_host(queries[a].double()), to_host(rows[b]), coder.metric) as measure:
            _measure_on_host(measure, to_host(asked), to_host(found), mended)
        out[unsafe] = to_card(mended)
    return out
