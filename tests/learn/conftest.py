import pytest

from fewtok.learn.device import running


@pytest.fixture(autouse=True)
def one_thread():
    """These models are too small to gain from more, and busy cores would make threads wait for each other."""
    with running(1):
        yield
