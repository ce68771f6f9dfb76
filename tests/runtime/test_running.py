import os
import pty
import subprocess
import sys
from itertools import count, islice

import pytest

from fewtok.runtime import progress
from fewtok.runtime.threads import Workers, _cgroup_limits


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
