"""A vector ``x ** p`` that is good enough for a bound. LLVM's own calls ``pow`` for each lane."""

from typing import Any

import numpy as np

from setaccio.compute import vector as v
from setaccio.compute.jit import inline

ROUGHNESS = 5e-5
"""`rough_power` errs by at most a share ``ROUGHNESS * (1 + p)``, within float32's normal range."""

_SMALLEST = float(np.finfo(np.float32).smallest_normal)


@inline
def rough_power(x: Any, p: float) -> Any:
    """``2 ** (p log2 x)`` for float32 lanes of 0 or more. Tiny lanes and tiny results give 0.

    The polynomials interpolate log2(1 + t) and 2 ** t at Chebyshev's points of [0, 1].
    """
    word = v.reinterpret(x, np.int32)
    t = v.convert(word & 0x7FFFFF, np.float32) * 2.0**-23
    log = v.multiply_add(t, 0.043004958, -0.1874886)
    for term in (0.4094703, -0.70648645, 1.4414924, 1.6514671e-05):
        log = v.multiply_add(log, t, term)
    log += v.convert((word >> 23) - 127, np.float32)

    biased = v.minimum(v.maximum(v.multiply_add(log, p, 127.0), 0.0), 255.0)
    exponent = v.convert(biased, np.int32)
    t = biased - v.convert(exponent, np.float32)
    fraction = v.multiply_add(t, 0.013670309, 0.051744998)
    for term in (0.24160436, 0.69297292, 1.0000035):
        fraction = v.multiply_add(fraction, t, term)
    return v.where(x >= _SMALLEST, fraction * v.reinterpret(exponent << 23, np.float32), 0.0)
