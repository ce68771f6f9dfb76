import pytest

from fewtok.learn.device import torch_threads


@pytest.fixture(autouse=True)
def one_thread():
    """These models are too small to gain from more, and busy cores would make threads wait for each other."""
    with torch_threads(1):
        yield
