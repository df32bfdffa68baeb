import numpy as np
import pytest

from setaccio.compute import vector as v
from setaccio.compute.jit import kernel
from setaccio.compute.power import ROUGHNESS, rough_power


@kernel
def _raise(values, p):
    for at in range(0, values.size, 16):
        v.store(values, at, rough_power(v.load(values, at, 16), p))


@pytest.mark.parametrize("p", [0.01, 0.3, 1.0, 2.5, 40.0, 400.0])
def test_the_error_is_as_stated(p):
    extent = 120 / max(p, 1)
    values = np.exp2(np.linspace(-extent, extent, 1 << 18)).astype(np.float32)
    values[0] = 0
    expected = values.astype(float) ** p
    _raise(values, p)
    np.testing.assert_allclose(values, expected, rtol=ROUGHNESS * (1 + p))
