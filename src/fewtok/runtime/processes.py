"""Mapping Python code over units of work, in processes. `Workers` does the same for kernels, in threads.

A worker is a new interpreter that never imports the caller's script, so a script needs no `__main__` guard.
It ends as soon as its socket closes, which happens even if the caller is killed.

This is not loky, whose workers outlive a killed caller, and whose pipes starve a worker while the caller's
own share of the work holds the GIL: with batches of a megabyte, two processes took 1.4 times as long.
"""

import os
import pickle
import queue
import socket
import subprocess
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, islice
from operator import call
from typing import Any, Self, TypeVar

from fewtok.runtime.errors import FewtokError, InputError
from fewtok.runtime.threads import thread_count

T = TypeVar("T")
R = TypeVar("R")

MIN_ITEMS = 4  # for fewer, no worker is started
ITEMS_PER_WORKER = 3  # at a time

_START = "import sys; sys.path[:] = sys.argv[2:]; import fewtok.runtime.processes as p; p._serve(sys.argv[1])"


class Processes:
    """`count` processes that live for one `with` block, of which the caller's is one.

    The caller takes an item itself whenever no worker is free, and a worker is free only once it has loaded
    what it needs, so a short job never waits for one. With `delegate`, there are `count` workers who do all.
    """

    def __init__(self, count: int | None = None, *, delegate: bool = False) -> None:
        self.count = thread_count(count)
        self._delegate = delegate
        self._workers: list[_Worker] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._workers:
            self._workers.pop().stop()

    def stream(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Results in the order of `items`, which is read only a little ahead so that memory stays flat.

        `function` must be pure, since it may see an item twice. It, the items and the results must pickle.
        """
        items = iter(items)
        first = list(islice(items, MIN_ITEMS))
        wanted = self.count if self._delegate else (self.count - 1) * (len(first) == MIN_ITEMS)
        if not first or not wanted or os.name != "posix":
            yield from map(function, chain(first, items))
            return
        while len(self._workers) < wanted:
            self._workers.append(_Worker())
        pickled = pickled_function(function)
        for worker in self._workers:
            worker.begin(pickled, first[0])
        pending: deque[Future[R]] = deque()
        for item in chain(first, items):
            pending.append(self._submit(function, item))
            while pending and (pending[0].done() or len(pending) > 2 * ITEMS_PER_WORKER * self.count):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def _submit(self, function: Callable[[T], R], item: T) -> Future[R]:
        worker = min(self._workers, key=_Worker.load)
        if self._delegate or worker.load() < ITEMS_PER_WORKER:
            return worker.submit(item)
        result: Future[R] = Future()
        try:
            result.set_result(function(item))
        except Exception as error:  # raised in its turn, whoever did the work
            result.set_exception(error)
        return result


class Background:
    """A process for a job that nothing waits for, and that may fail. It ends with the job or the block."""

    def __init__(self, job: Callable[[], object]) -> None:
        self._job = job
        self._worker: _Worker | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._worker:
            self._worker.stop()

    def start(self) -> None:
        if os.name == "posix" and sys.executable and not self._worker:
            with suppress(OSError):  # no more processes are allowed
                self._worker = worker = _Worker()
                worker.submit(self._job, pickle.dumps(call)).add_done_callback(lambda _: worker.kill())


class _Worker:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(None)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the caller to answer
                env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            )
        self._sender, self._receiver = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._waiting: deque[Future[Any]] = deque()
        self._warm_up: Future[Any] | None = None

    def begin(self, function: bytes, item: Any) -> None:
        """Take a new function, and try it on `item` so that it loads its modules and models."""
        self._warm_up = self.submit(item, function)

    def load(self) -> int:
        while self._waiting and self._waiting[0].done():
            self._waiting.popleft()
        if self._warm_up and self._warm_up.done():
            self._warm_up.result()
            self._warm_up = None
        return len(self._waiting) + ITEMS_PER_WORKER * bool(self._warm_up)

    def submit(self, item: Any, function: bytes = b"") -> Future[Any]:
        self._sender.submit(_send, self._socket, pickle.dumps((function, item), pickle.HIGHEST_PROTOCOL))
        self._waiting.append(self._receiver.submit(self._result))
        return self._waiting[-1]

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def stop(self) -> None:
        self.kill()
        for threads in (self._sender, self._receiver):
            threads.shutdown(cancel_futures=True)
        self._socket.close()

    def _result(self) -> Any:
        if not (message := _receive(self._socket)):
            raise FewtokError(
                f"A worker process ended with status {self._process.wait()}, perhaps for want of memory. "
                "Try fewer --threads."
            )
        error, result = pickle.loads(message)
        if error:
            raise error
        return result


def pickled_function(function: object) -> bytes:
    """cloudpickle also takes lambdas, and what a script or a notebook defines."""
    try:
        from cloudpickle import dumps
    except ModuleNotFoundError:
        from pickle import dumps
    try:
        return bytes(dumps(function))
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise InputError(f"The work cannot be sent to other processes: {error}. Pass threads=1.") from error


def _send(channel: socket.socket, message: bytes) -> None:
    channel.sendall(len(message).to_bytes(8, "little"))
    channel.sendall(message)


def _receive(channel: socket.socket) -> bytes:
    """The next message, or nothing if the other side is gone."""
    return _read(channel, int.from_bytes(_read(channel, 8), "little"))


def _read(channel: socket.socket, size: int) -> bytes:
    parts = []
    while size:
        try:  # MSG_WAITALL, or each part of a message would wait for the GIL
            parts.append(channel.recv(size, socket.MSG_WAITALL))
        except ConnectionError:
            return b""
        if not parts[-1]:
            return b""
        size -= len(parts[-1])
    return b"".join(parts)


def _serve(descriptor: str) -> None:
    channel = socket.socket(fileno=int(descriptor))
    messages: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        while message := _receive(channel):
            messages.put(message)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    sender = ThreadPoolExecutor(1)
    function: Any = None
    while True:
        try:
            pickled, item = pickle.loads(messages.get())
            function = pickle.loads(pickled) if pickled else function
            answer = pickle.dumps((None, function(item)), pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            answer = _pickled_failure(error)
        sender.submit(_send, channel, answer)


def _pickled_failure(error: Exception) -> bytes:
    trace = "".join(traceback.format_exception(error))
    if not isinstance(error, FewtokError):
        error.add_note(f"In a worker process:\n{trace}")
    try:
        pickle.loads(answer := pickle.dumps((error, None)))
    except Exception:
        return pickle.dumps((RuntimeError(trace), None))
    return answer
