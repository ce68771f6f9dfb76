"""What runs on Dask's workers.

Items and results travel as pickled bytes. The scheduler then opens none of them, and a worker knows the
size of what it holds.
"""

import io
import pickle
import threading
from collections.abc import Callable
from typing import Any

from distributed import WorkerPlugin, get_worker

from fewtok.runtime.errors import FewtokError
from fewtok.version import __version__

# The answer that goes to the client, and a value that stays on the workers to be merged.
Outcome = tuple[bytes, bytes | None]


class _Cancelled(BaseException):
    """Ends a task when nobody waits for it any more."""


class Job(WorkerPlugin):
    """Carries functions to every worker once, those that join later included."""

    def __init__(self, functions: bytes) -> None:
        self._functions, self._version = functions, __version__

    def setup(self, worker: Any) -> None:
        self.ended, self._loaded = threading.Event(), threading.local()

    def teardown(self, worker: Any) -> None:
        self.ended.set()

    def stop_if_cancelled(self) -> None:
        if self.ended.is_set():
            raise _Cancelled

    def function(self, number: int) -> Callable[..., Any]:
        """Each thread has its own copy, as each local worker process has."""
        if self._version != __version__:
            raise FewtokError(mismatch(f"The worker {get_worker().address}", __version__, self._version))
        if not hasattr(self._loaded, "functions"):
            self._loaded.functions = pickle.loads(self._functions)
        return self._loaded.functions[number]


def mismatch(who: str, theirs: str | None, ours: str) -> str:
    has = f"fewtok {theirs}" if theirs else "no fewtok"
    return f"{who} has {has}, and this machine has {ours}. Install the same version there, and restart it."


def pack(value: Any) -> bytes:
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def run(bundle: bytes, job: str) -> bytes:
    """The results for items that were pickled one after another."""

    def work(plugin: Job) -> tuple[list[Any], None]:
        file, results = io.BytesIO(bundle), []
        while file.tell() < len(bundle):
            plugin.stop_if_cancelled()
            results.append(plugin.function(0)(pickle.load(file), plugin.stop_if_cancelled))
        return results, None

    return _outcome(job, work)[0]


def run_leaf(item: bytes, job: str) -> Outcome:
    return _outcome(job, lambda plugin: plugin.function(0)(pickle.loads(item), plugin.stop_if_cancelled))


def answer_of(outcome: Outcome) -> bytes:
    return outcome[0]


def run_merge(job: str, *outcomes: Outcome) -> Outcome:
    """A part without a value has failed, and its answer is passed on in place of the sum."""
    values = [value for _, value in outcomes if value is not None]
    if len(values) < len(outcomes):
        return next(outcome for outcome in outcomes if outcome[1] is None)
    return _outcome(job, lambda plugin: (None, plugin.function(1)([*map(pickle.loads, values)])))


def _outcome(job: str, work: Callable[[Job], tuple[Any, Any]]) -> Outcome:
    """Errors for the user are answers too, so that the client raises them in reading order."""
    plugin = get_worker().plugins.get(job)
    try:
        if not isinstance(plugin, Job):
            raise _Cancelled
        answer, value = work(plugin)
        return pack((None, answer)), None if value is None else pack(value)
    except _Cancelled:
        return pack((FewtokError("The job was taken off the cluster. Run the command again."), None)), None
    except FewtokError as error:
        return pack((error, None)), None
