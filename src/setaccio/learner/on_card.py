"""Dense rows that are checked and kept on the GPU, so that the host never reads them twice."""

import math
from typing import Any

import numpy as np

from setaccio.compute.card import on_card, room, to_card, to_host, wait
from setaccio.learner.growing import Growing
from setaccio.learner.rows import check_rows

_SHARE = 3  # of the free memory: the rest is for the caller's copy, and for searching


def check_on_card(X: Any, own: bool) -> Any:
    """As `check_rows`, but the result is a tensor; None if `X` is sparse or has no room there.

    With `own`, the result shares no memory with `X`.
    """
    if not (given := on_card(X)):
        X = check_rows(X, finite=False)
        if not isinstance(X, np.ndarray) or not _fits(X.nbytes):
            return None
    rows = to_card(X)
    matrix = rows.ndim == 2 and rows.numel() and not rows.is_complex()
    if not matrix or (rows.is_floating_point() and not math.isfinite(rows.sum())):
        check_rows(to_host(rows))  # which words the error, unless the sum only overflowed
    if given and own:
        rows = rows.clone() if _fits(rows.nbytes, rows) else None
    wait()  # the caller may now change its array, or go on in another stream
    return rows


def _fits(size: int, *present: Any) -> bool:
    return _SHARE * size <= room() + sum(rows.nbytes for rows in present if on_card(rows))


def fit_together(held: Any, new: Any) -> bool:
    """Whether the card has room for the dense rows `held` and `new`, wherever they are now."""
    values = (len(held) + len(new)) * new.shape[1]
    return _fits(values * _common_type(held, new).itemsize, held, new)


def _common_type(*arrays: Any) -> np.dtype:
    """NumPy's choice. PyTorch would round large integers to float32."""
    return np.result_type(*(to_host(array[:0]) for array in arrays))


class GrowingOnCard(Growing):
    """A `Growing` whose buffer and views are tensors."""

    buffer: Any

    def extend(self, new: Any, threads: int = 1) -> None:
        new = to_card(new)
        like = to_card(np.empty(0, _common_type(self.buffer, new)))
        if self.stop + len(new) > len(self.buffer) or like.dtype != self.buffer.dtype:
            buffer = like.new_empty((len(new) + len(self) * 5 // 4, new.shape[1]))
            buffer[: len(self)] = self.view()
            self.buffer, self.start, self.stop = buffer, 0, len(self)
            self.moves += 1
        self.buffer[self.stop : self.stop + len(new)] = new
        self.stop += len(new)
        wait()
