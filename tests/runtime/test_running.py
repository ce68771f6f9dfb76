import os
import pty
import subprocess
import sys
from itertools import count, islice

import pytest

from fewtok.runtime import kernels, progress
from fewtok.runtime.work import Workers, _cgroup_limits

MODULE = """
from fewtok.runtime.kernels import kernel
from fewtok.settings import STEP

@kernel
def stepped(value):
    return value + STEP
"""


def test_a_stream_keeps_order_and_reads_only_a_little_ahead():
    source = count()
    with Workers(3) as workers:
        assert list(islice(workers.stream(lambda n: -n, source), 20)) == [-n for n in range(20)]
    assert next(source) < 30


def test_progress_is_silent_unless_shown_and_escapes_control_codes(capsys):
    progress.note("unseen")
    with progress.shown(), progress.task("Reading") as task:
        task.update(status="\x1b[31mred")
    assert capsys.readouterr().err.endswith("s] Reading: \\x1b[31mred\n")


def test_a_terminal_gets_a_bar():
    code = (
        "from fewtok.runtime import progress\n"
        "with progress.shown(), progress.task('[b]Reading', 10): progress.note('begun')"
    )
    reader, writer = pty.openpty()
    subprocess.run(
        [sys.executable, "-c", code], stderr=writer, env=os.environ | {"TERM": "xterm"}, check=True
    )
    shown = os.read(reader, 1 << 16).decode()
    os.close(reader), os.close(writer)
    assert "━" in shown
    assert "[b]Reading" in shown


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


def run_sample(package, step, **environment):
    (package / "settings.py").write_text(f"STEP = {step}")
    code = (
        "from fewtok.runtime import progress\nfrom fewtok.sample import stepped\n"
        "with progress.shown(): print(stepped(0))"
    )
    command, environment = [sys.executable, "-c", code], os.environ | environment
    return subprocess.run(command, cwd=package.parent, env=environment, capture_output=True, text=True)


def test_a_cached_kernel_is_renewed_when_a_file_it_imports_changes(package):
    runs = [run_sample(package, step) for step in (1, 1, 22)]
    assert [(int(run.stdout), "Compiling" in run.stderr) for run in runs] == [
        (1, True),
        (1, False),
        (22, True),
    ]


def test_kernels_run_where_no_cache_can_be_written(package):
    blocked = package / "__pycache__"
    blocked.touch()  # a file in the way stops root too
    run = run_sample(package, 3, HOME=str(blocked), XDG_CACHE_HOME=str(blocked), NUMBA_CACHE_DIR="")
    assert int(run.stdout) == 3
    assert "Set NUMBA_CACHE_DIR" in run.stderr


@pytest.mark.parametrize(
    ("own", "limits"),
    [
        ("0::/slurm/job_7/step_0", {"slurm/job_7/memory.max": 5, "slurm/job_7/step_0/memory.max": "max"}),
        ("0::/user.slice/run.scope", {"memory.max": 9, "user.slice/run.scope/memory.high": 5}),
        ("5:cpu:/a\n4:memory:/slurm/job_7\n0::/", {"memory/slurm/job_7/memory.limit_in_bytes": 5}),
        ("4:cpu,memory:/docker/unseen", {"memory/memory.limit_in_bytes": 5}),
        ("0::/mine", {"memory.max": 5, "other/memory.max": 1}),
    ],
)
def test_the_memory_limit_is_the_least_of_the_own_cgroup_and_its_parents(own, limits, tmp_path):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()} | {"proc/self/cgroup": own}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert min(_cgroup_limits(tmp_path)) == 5
