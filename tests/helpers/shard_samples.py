"""Documents, tokenizers and ways to fail, for the tests of budgets, mixes and shards."""

import functools
import json
import os
import resource
import signal
import sys
import traceback
import warnings
from pathlib import Path

from compared import sentences
from small_tokenizers import tiny, with_tokens

DOCUMENTS = [
    "the ok <|endoftext|> stays text",
    "if a != b , stop .\r\n\tकिताबें 🦉\0",
    " ",
    *sentences(60),
    "the " * 900,
]

_CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.truncate"}

narrow = functools.cache(tiny)


@functools.cache
def wide():
    """Over 65,536 ids, the highest of which DOCUMENTS use."""
    return with_tokens(*(b"\xff" + n.to_bytes(3, "big") for n in range(65_500)), " the", " ok")


def contents(folder):
    return {
        str(p.relative_to(folder)): p.read_bytes() for p in sorted(Path(folder).rglob("*")) if p.is_file()
    }


def records(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def in_child(job, prepare):
    """The exit code of a forked process that runs `job`; minus the signal if one ended it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if child:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        prepare()
        os._exit(job() or 0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def killed(job, step):
    """Send SIGKILL just before the job's `step`-th change to the file system. False if it finished first."""
    left = [step]

    def watch(event, args):
        if event in _CHANGES or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)):
            left[0] -= 1
            if left[0] < 0:
                os.kill(os.getpid(), signal.SIGKILL)

    code = in_child(lambda: job() and 0, lambda: sys.addaudithook(watch))
    assert code in (0, -signal.SIGKILL)
    return code != 0


def fails_for_space(run, limit):
    """Whether a command says that it cannot write, and exits 2, when no file may pass `limit` bytes."""

    def job():
        result = run()
        return result.exit_code if "Cannot write" in result.stderr else 0

    return in_child(job, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))) == 2
