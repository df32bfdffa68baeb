"""The byte kernels again, compiled for processors other than this one."""

import os
import subprocess
import sys

import pytest

from setaccio.compute.processor import FEATURES

PROCESSORS = {"generic": "", "haswell": "+avx,+avx2,+fma"}
TESTS = [
    "tests/compute/test_arithmetic.py",
    "tests/search/test_quantised.py::test_awkward_data[p=2]",
    "tests/search/test_quantised.py::test_projection_keeps_every_neighbour[minkowski]",
]


@pytest.mark.parametrize("name", PROCESSORS)
def test_another_processor(name, pytestconfig):
    if PROCESSORS[name] and "avx2" not in FEATURES:
        pytest.skip("this processor cannot run AVX2")
    target = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": PROCESSORS[name]}
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *TESTS],
        cwd=pytestconfig.rootpath,
        env={**os.environ, **target, "NUMBA_BOUNDSCHECK": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
