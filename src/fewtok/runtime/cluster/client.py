"""Mapping a function over units of work on a Dask cluster, as `Workers` does on threads.

This is not `Client.get_executor()`, which brings every result to the client, sends a function with each task,
takes no priorities and stops no running task. Sums could then not be merged on the workers.
"""

import asyncio
import json
import os
import pickle
import pkgutil
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import distributed

from fewtok.runtime import progress
from fewtok.runtime.cluster import worker
from fewtok.runtime.errors import FewtokError, InputError
from fewtok.runtime.messages import reason_of
from fewtok.runtime.processes import pickled_function
from fewtok.version import __version__

T = TypeVar("T")
R = TypeVar("R")
V = TypeVar("V")

# Dask cannot interrupt a task, so a long one calls this now and then. It raises once the job has ended.
StopCheck = Callable[[], None]

CONNECT_SECONDS = 5.0
FIRST_WORKER_SECONDS = 15.0
NO_WORKER_SECONDS = 300.0  # during a job, for which a batch system may be starting new ones
FAN_IN = 8
TASKS_PER_THREAD = 3  # of a stream, on their way at a time
MAX_TASKS = 256
BUNDLE_BYTES = 4 << 20  # Dask spends about as long on a task as on three megabytes in it

_POLL_SECONDS = 2.0
# The standard library can answer this on a machine that has no fewtok.
_VERSION = pkgutil.resolve_name, "fewtok.version:__version__"


class Cluster:
    """A connection that lives for one `with` block. `count` is the workers' threads in all.

    Functions must be pure, since the tasks of a lost worker run again. They, items and results must pickle.
    """

    def __init__(self, scheduler: object) -> None:
        self.count = 1
        self.address = _address_of(scheduler)
        self._security = getattr(scheduler, "security", None)
        self._jobs: set[str] = set()

    def __enter__(self) -> Self:
        try:
            given = self._security
            security = given if isinstance(given, distributed.Security) else distributed.Security()
            with ThreadPoolExecutor(1) as thread:  # a notebook's own thread runs an event loop already
                thread.submit(asyncio.run, _greet(self.address, security)).result()
            self._client = distributed.Client(
                self.address, timeout=CONNECT_SECONDS, security=security, set_as_default=False
            )
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            reason = "it does not answer" if isinstance(error, OSError) else reason_of(error)
            raise InputError(
                f"Cannot reach the scheduler {self.address}: {reason}. "
                "Give --scheduler the address that `dask scheduler` prints, such as tcp://node1:8786."
            ) from None
        try:
            with self._connection():
                self._check_workers()
        except BaseException:
            self._client.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        """Closing makes the scheduler drop every task that has not begun."""
        for job in list(self._jobs):
            self._end(job)
        self._client.close()

    def stream(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        pending: deque[distributed.Future] = deque()
        with self._job(lambda item, _: function(item)) as job:
            for bundle in self._bundles(items):
                with self._connection():
                    pending.append(self._client.submit(worker.run, bundle, job, pure=False))
                if len(pending) > min(TASKS_PER_THREAD * self.count, MAX_TASKS):
                    yield from _opened(self._wait(pending.popleft()))
            while pending:
                yield from _opened(self._wait(pending.popleft()))

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        with self.begun(lambda item, _: function(item), items) as results:
            return results()

    @contextmanager
    def begun(
        self, function: Callable[[T, StopCheck], R], items: Iterable[T]
    ) -> Iterator[Callable[[], list[R]]]:
        """Start on all items ahead of other work. What is yielded waits for the results."""
        if not (packed := [*map(worker.pack, items)]):
            yield list
            return
        with self._job(function) as job:
            with self._connection():
                futures = self._client.map(worker.run, packed, job=job, pure=False, priority=1)
            yield lambda: [result for future in futures for result in _opened(self._wait(future))]

    def fold(
        self,
        function: Callable[[T, StopCheck], tuple[R, V | None]],
        items: Sequence[T],
        merge: Callable[[list[V]], V],
        watch: Callable[[R], None],
    ) -> V:
        """Each item gives an answer and a value. `watch` sees the answers in order, and must raise where
        there is no value. Neighbouring values are merged in a tree on the workers; only the last comes here.
        """
        with self._job(function, merge) as job:
            with self._connection():
                level = self._client.map(worker.run_leaf, [*map(worker.pack, items)], job=job, pure=False)
                answers = deque(self._client.map(worker.answer_of, level, pure=False, priority=2))
                while len(level) > 1:  # merging goes first, as it frees the workers' memory
                    level = [
                        self._client.submit(worker.run_merge, job, *group, pure=False, priority=1)
                        if len(group := level[start : start + FAN_IN]) > 1
                        else group[0]
                        for start in range(0, len(level), FAN_IN)
                    ]
            try:
                while answers:
                    watch(_opened(self._wait(answers.popleft())))
                answer, value = self._wait(level[0])
            finally:
                unwanted: list[distributed.Future] = [*answers, *level]
                for future in unwanted:  # a traceback would keep them, and their tasks, alive
                    future.release()
        _opened(answer)
        return pickle.loads(value)

    def on_every_worker(self, function: Callable[[T], R], item: T) -> dict[str, R]:
        """By address. `function` holds the worker up, so it must be brief."""
        with self._connection():
            answers = self._client.run(function, item, on_error="return")
        # One that cannot be reached is dying, and will get no tasks.
        return {address: answer for address, answer in answers.items() if not isinstance(answer, OSError)}

    def _bundles(self, items: Iterable[T]) -> Iterator[bytes]:
        """Items pickled one after another. The first bundles are small, so that a short job is shared too."""
        bundle: list[bytes] = []
        held = sent = 0
        for item in items:
            bundle.append(worker.pack(item))
            held += len(bundle[-1])
            if held >= min(BUNDLE_BYTES, sent / (TASKS_PER_THREAD * self.count)):
                yield b"".join(bundle)
                bundle, held, sent = [], 0, sent + held
        if bundle:
            yield b"".join(bundle)

    def _check_workers(self) -> None:
        try:
            theirs = self._client.run_on_scheduler(*_VERSION)
        except ImportError:
            theirs = None
        if theirs != __version__:
            raise InputError(worker.mismatch(f"The scheduler {self.address}", theirs, __version__))
        deadline = time.monotonic() + FIRST_WORKER_SECONDS
        while not self._count_threads():
            if time.monotonic() > deadline:
                raise self._no_workers()
            time.sleep(0.1)
        versions = self.on_every_worker(*_VERSION)
        for address, theirs in sorted(versions.items()):
            if theirs != __version__:
                found = theirs if isinstance(theirs, str) else None
                raise InputError(worker.mismatch(f"The worker {address}", found, __version__))
        progress.note(f"Cluster at {self.address}: workers {len(versions):,}, threads {self.count:,}")

    def _count_threads(self) -> int:
        threads = sum(self._client.nthreads().values())
        self.count = threads or self.count
        return threads

    def _no_workers(self) -> InputError:
        return InputError(
            f"The scheduler {self.address} has no workers. Start some with: dask worker {self.address}"
        )

    @contextmanager
    def _job(self, *functions: Callable[..., Any]) -> Iterator[str]:
        self._jobs.add(job := f"fewtok-{uuid.uuid4().hex}")
        try:
            plugin = worker.Job(pickled_function(functions))
            with self._connection():
                try:
                    self._client.register_plugin(plugin, name=job)
                except OSError:  # a worker died meanwhile, and the others may not have answered
                    self._client.register_plugin(plugin, name=job)
            yield job
        finally:
            self._end(job)

    def _end(self, job: str) -> None:
        """Frees the functions, and stops those of their tasks that still run."""
        if job in self._jobs and self._client.status == "running":
            with suppress(OSError, ValueError, KeyError):  # from workers that are leaving or joining
                self._client.unregister_worker_plugin(job)
        self._jobs.discard(job)

    def _wait(self, future: distributed.Future) -> Any:
        attended = time.monotonic()
        with self._connection():
            while True:
                with suppress(TimeoutError):
                    future.exception(_POLL_SECONDS)
                    break
                if self._count_threads():
                    attended = time.monotonic()
                elif time.monotonic() - attended > NO_WORKER_SECONDS:
                    raise self._no_workers()
            return future.result()

    @contextmanager
    def _connection(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")  # a long document
                yield
        except distributed.KilledWorker as error:
            raise FewtokError(
                f"Several workers died on the same task, the last at {error.last_worker.address}, perhaps "
                "for want of memory. Give each worker more, with `dask worker --memory-limit`."
            ) from error
        except Exception as error:
            is_lost = isinstance(error, CancelledError | distributed.comm.CommClosedError)
            if not is_lost and self._client.status == "running":
                raise
            raise FewtokError(
                f"The scheduler {self.address} no longer answers. Check it, and run the command again."
            ) from error


async def _greet(address: str, security: distributed.Security) -> None:
    """Dask's client would wait for ever at a port that accepts and says nothing, as its dashboard's does."""
    arguments = security.get_connection_args("client")
    async with asyncio.timeout(CONNECT_SECONDS):
        connection = await distributed.comm.connect(address, timeout=CONNECT_SECONDS, **arguments)
    await connection.close()


def _opened(answer: bytes) -> Any:
    error, result = pickle.loads(answer)
    if error:
        raise error
    return result


def _address_of(scheduler: object) -> str:
    address: object
    if isinstance(scheduler, distributed.Client):
        address = scheduler.scheduler and scheduler.scheduler.address
    elif not isinstance(scheduler, str | os.PathLike):
        address = getattr(scheduler, "scheduler_address", None)
    elif ":" in (address := os.fspath(scheduler).strip()) and not Path(address).is_file():
        return address
    else:
        try:
            address = json.loads(Path(address).read_bytes())["address"]
        except (OSError, ValueError, KeyError, TypeError):
            address = None
    if not address or not isinstance(address, str):
        raise InputError(
            f"--scheduler {scheduler!r} is neither an address, such as tcp://node1:8786, "
            "nor a file that `dask scheduler --scheduler-file` wrote."
        )
    return address
