"""Arrays as kernels like them (on a cache line, of one type), and places to sample them at."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike


def aligned(
    shape: tuple[int, ...], dtype: DTypeLike, allocate: Callable[..., np.ndarray] = np.empty
) -> np.ndarray:
    """An unset array that starts on a cache line, so that no vector load straddles two."""
    size = np.dtype(dtype).itemsize * math.prod(shape)
    space = allocate(size + 64, np.uint8)
    start = -space.__array_interface__["data"][0] % 64
    return space[start : start + size].view(dtype).reshape(shape)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    return aligned(shape, dtype, np.zeros)


def aligned_copy(array: np.ndarray) -> np.ndarray:
    copy = aligned(array.shape, array.dtype)
    copy[...] = array
    return copy


def frozen(array: np.ndarray) -> np.ndarray:
    """A read-only view. Some input is read-only, and kernels are compiled once for all."""
    array = np.ascontiguousarray(array).view()
    array.flags.writeable = False
    return array


def spread(count: int, size: int) -> np.ndarray:
    """`size` places below `count`, at steps of the golden ratio, which fall in with no period."""
    return (np.arange(size) * 0.6180339887 % 1 * count).astype(np.int64)
