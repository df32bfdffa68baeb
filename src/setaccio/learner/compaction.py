"""Pixels, counts and bits often come as floats. As bytes they lose nothing, and take less room."""

import numpy as np

from setaccio.compute.jit import kernel
from setaccio.compute.threads import run, spans
from setaccio.learner.rows import Rows

_WORTHWHILE = 1 << 20  # values; fewer stay in cache as they are
_PROBE, _STEP = 1 << 12, 1 << 22


@kernel
def _narrow(values: np.ndarray, out: np.ndarray) -> bool:
    exact = True
    for at in range(values.size):
        value = values[at]
        out[at] = byte = np.uint8(np.int32(value if (value > 0) & (value < 256) else 0))
        exact &= byte == value
    return exact


def as_bytes(rows: Rows, threads: int) -> np.ndarray | None:
    """A uint8 copy of many dense `rows`, if every value is a whole number from 0 to 255."""
    if not isinstance(rows, np.ndarray) or rows.itemsize == 1 or rows.size < _WORTHWHILE:
        return None
    values = rows.reshape(-1)
    probe = values[:: -(-values.size // _PROBE)]
    if not (probe.clip(0, 255).round() == probe).all():
        return None
    out = np.empty(values.size, np.uint8)
    exact = run(lambda part: _narrow(values[part], out[part]), spans(values.size, _STEP), threads)
    return out.reshape(rows.shape) if all(exact) else None
