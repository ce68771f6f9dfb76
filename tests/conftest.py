import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

from fewtok.cli.app import build_app

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def unavailable():
    """Skip a test whose data or tool is absent; in CI, where all must be present, fail it."""

    def stop(reason):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)

    return stop


@pytest.fixture(scope="session")
def data(unavailable):
    """The folder of real corpora."""
    if not SHARED_DATA.is_dir():
        unavailable("the real corpora (../shared/data) are absent")
    return SHARED_DATA


@pytest.fixture(scope="session")
def cli():
    """Run a fewtok command in this process; the result has exit_code, stdout and stderr."""
    app = build_app()

    def run(*args, stdin=None):
        return CliRunner().invoke(app, [str(arg) for arg in args], input=stdin, catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def hub(unavailable):
    """For tests that fetch published tokenizers from the Hugging Face Hub."""
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download("openai-community/gpt2", "tokenizer.json")
    except OSError:
        unavailable("the Hugging Face Hub cannot be reached")


@pytest.fixture(scope="session")
def llama_cpp(unavailable):
    """The folder of llama.cpp's programs: where `make llama-cpp` installs them, or else on the PATH."""
    own = Path(__file__).resolve().parents[1] / ".llama-cpp" / "bin"
    if not (found := shutil.which("llama-tokenize", path=own) or shutil.which("llama-tokenize")):
        unavailable("llama.cpp is absent; `make llama-cpp` installs it with micromamba")
    return Path(found).parent


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("PyTorch finds no CUDA device")


def pytest_make_parametrize_id(val, argname):
    """Name bytes by their argument: archives hold the time, and parallel workers must agree on every id."""
    return argname if isinstance(val, bytes) else None
