import os
import time
from functools import partial

import pytest

from fewtok.runtime.errors import FewtokError, InputError
from fewtok.runtime.processes import ITEMS_PER_WORKER, Background, Processes


def test_results_come_in_order_from_workers_that_end_with_the_block():
    read = []
    with Processes(2, delegate=True) as processes:
        results = processes.stream(lambda n: (n * n, os.getpid()), (read.append(n) or n for n in range(60)))
        first = next(results)
        assert len(read) <= 4 * ITEMS_PER_WORKER + 1
        squares, workers = zip(first, *results, strict=True)
        assert list(processes.stream(len, [b"x" * 3_000_000, b""])) == [3_000_000, 0]
    assert list(squares) == [n * n for n in range(60)]
    assert os.getpid() not in workers
    for worker in set(workers):
        with pytest.raises(ProcessLookupError):
            os.kill(worker, 0)


def test_the_caller_works_until_a_worker_is_ready():
    caller = os.getpid()
    with Processes(2) as processes:
        assert set(processes.stream(lambda _: os.getpid(), range(3))) == {caller}
        results = processes.stream(lambda n: (time.sleep(0.01), n, os.getpid())[1:], range(6000))
        assert next(results) == (0, caller)
        assert any(n == expected and pid != caller for expected, (n, pid) in enumerate(results, 1))


@pytest.mark.parametrize("then", ["", "1 / 0", "time.sleep(60)"])
def test_a_background_process_ends_with_its_job_or_the_block(tmp_path, capfd, then):
    os.mkfifo(pipe := tmp_path / "pipe")
    job = f"import os, time; os.write(os.open({str(pipe)!r}, os.O_WRONLY), b'%9d' % os.getpid()); {then}"
    with Background(partial(exec, job)) as background:
        background.start()
        with pipe.open("rb") as reader:  # it reaches the end when the process has gone
            process = int(reader.read(9 if "sleep" in then else -1))
    with pytest.raises(ProcessLookupError):
        os.kill(process, 0)
    assert not capfd.readouterr().err


def test_failures_reach_the_caller():
    def fail(item):
        if item == "error":
            raise InputError("line 7 is bad")
        return os._exit(9) if item == "death" else item

    with Processes(1, delegate=True) as processes:
        with pytest.raises(InputError, match=r"^line 7 is bad$"):
            list(processes.stream(fail, ["fine", "error"]))
        with pytest.raises(FewtokError, match="ended with status 9"):
            list(processes.stream(fail, ["fine", "death"]))
