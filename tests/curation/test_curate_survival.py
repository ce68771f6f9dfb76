"""Runs that are killed or run out of disk, from a script without a `__main__` guard."""

import select
import subprocess
import sys

import pytest
from curated import story
from shard_samples import contents

from fewtok.curation import curate, executor

TEXTS = [{"text": f"Home\n{story(n % 150)}", "url": f"https://{n % 3}.example"} for n in range(200)]
STEPS = "exact-dedup,boilerplate,near-dedup"

SCRIPT = f"""
import functools, os, resource, signal, sys
from fewtok.curation import curate, executor, pipeline
from fewtok.runtime.processes import Processes

fault, output = sys.argv[1:]
executor.BATCH_DOCUMENTS = 10

def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)

def texts():
    yield from {TEXTS!r}
    if fault == "while reading":
        die()

if fault == "while reading":
    pipeline.Processes = functools.partial(Processes, delegate=True)
elif fault == "before the rename":
    os.fsync = die
else:
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
curate(texts=texts(), output=output, steps={STEPS!r}, threads=1)
"""


@pytest.mark.parametrize("fault", ["while reading", "before the rename", "full disk"])
def test_a_broken_run_leaves_nothing_and_a_rerun_gives_the_same_bytes(fault, tmp_path, monkeypatch):
    monkeypatch.setattr(executor, "BATCH_DOCUMENTS", 10)
    curate(texts=TEXTS, output=tmp_path / "whole", steps=STEPS, threads=1)
    (script := tmp_path / "script.py").write_text(SCRIPT)
    (place := tmp_path / "place").mkdir()
    with subprocess.Popen([sys.executable, script, fault, place / "out"], stderr=subprocess.PIPE) as run:
        status = run.wait(120)
        # A worker holds this pipe too, so it ends only when every one of them has.
        log = b""
        while part := select.select([run.stderr], [], [], 30)[0] and run.stderr.read1():
            log += part
        assert part == b""
    if fault == "full disk":
        assert (status, list(place.iterdir())) == (1, [])
        assert log.splitlines()[-1].endswith(b"File too large. Free some space or choose another path.")
    else:
        assert (status, log) == (-9, b"")
        assert {path.name[:8] for path in place.iterdir()} == {".fewtok-"}
    if fault == "while reading":
        assert list(place.rglob("*.jsonl.partial"))
        assert not list(place.rglob("*.jsonl"))
    curate(texts=TEXTS, output=place / "out", steps=STEPS, threads=1)
    assert contents(place / "out") == contents(tmp_path / "whole")
    assert list(place.iterdir()) == [place / "out"]
