import pytest

from setaccio.compute.card import obstacle


@pytest.fixture(scope="session")
def torch():
    """PyTorch, with a GPU. A test that asks for it skips without one."""
    if reason := obstacle():
        pytest.skip(reason)
    return pytest.importorskip("torch")
