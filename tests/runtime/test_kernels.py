import os
import subprocess
import sys

import pytest

from fewtok.runtime import kernels

MODULE = """
from fewtok.runtime.kernels import kernel
from fewtok.settings import STEP

@kernel
def stepped(value):
    return value + STEP
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the runtime, beside a module whose kernel takes a constant from another."""
    package = tmp_path / "fewtok"
    (package / "runtime").mkdir(parents=True)
    for file in (kernels._SOURCES / "fewtok" / "runtime").glob("*.py"):
        (package / "runtime" / file.name).write_text(file.read_text())
    (package / "__init__.py").touch()
    (package / "sample.py").write_text(MODULE)
    return package


def run_sample(package, step, after="", **environment):
    (package / "settings.py").write_text(f"STEP = {step}")
    code = (
        "from fewtok.runtime import progress\nfrom fewtok.sample import stepped\n"
        "import sys\nfrom fewtok.runtime.kernels import on_cache_miss\n"
        "with progress.shown(), on_cache_miss(stepped, lambda: print('Missed', file=sys.stderr)):\n"
        f"    print(stepped(0))\n{after}"
    )
    command, environment = [sys.executable, "-c", code], os.environ | environment
    return subprocess.run(command, cwd=package.parent, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("place", ["given", "fewtok/__pycache__", "home"])
def test_a_cached_kernel_is_renewed_when_a_file_it_imports_changes(package, place):
    folder = package.parent / place
    if place == "home":
        (package / "__pycache__").touch()
    places = {"NUMBA_CACHE_DIR": str(folder) * (place == "given"), "XDG_CACHE_HOME": str(folder)}
    runs = [run_sample(package, step, HOME=str(folder), **places) for step in (1, 1, 22)]
    assert any(folder.rglob("*.nbi"))
    assert [(int(run.stdout), "Compiling" in run.stderr) for run in runs] == [
        (1, True),
        (1, False),
        (22, True),
    ]
    assert ["Missed" in run.stderr for run in runs] == [True, False, True]


def test_an_index_from_before_an_update_is_not_read(package):
    run_sample(package, 1, NUMBA_CACHE_DIR="")
    (index,) = package.rglob("*.nbi")
    index.write_bytes(index.read_bytes().replace(b"numba.core.types", b"moved.core.types"))
    assert int(run_sample(package, 2, NUMBA_CACHE_DIR="").stdout) == 2


def test_kernels_run_where_no_cache_can_be_written(package):
    blocked = package / "__pycache__"
    blocked.touch()  # a file in the way stops root too
    run = run_sample(package, 3, HOME=str(blocked), XDG_CACHE_HOME=str(blocked), NUMBA_CACHE_DIR="")
    assert int(run.stdout) == 3
    assert "Set NUMBA_CACHE_DIR" in run.stderr
    assert "Missed" not in run.stderr


def test_loading_a_cached_kernel_leaves_the_compiler_and_other_caches_alone(package):
    after = (
        "import numba, sys\n"
        "print('numba.np.linalg' in sys.modules, repr(numba.config.CACHE_LOCATOR_CLASSES))\n"
        "print(numba.njit(lambda value: stepped(value) + stepped(0.5))(0))"
    )
    runs = [run_sample(package, 1, after).stdout.split() for _ in range(2)]
    assert runs == [["1", "True", "''", "2.5"], ["1", "False", "''", "2.5"]]
