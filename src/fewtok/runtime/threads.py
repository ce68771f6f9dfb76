"""Mapping a function over units of work. Kernels release the GIL, so threads run them side by side."""

import os
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Protocol, Self, TypeVar

from fewtok.runtime.errors import InputError

K = TypeVar("K")
T = TypeVar("T")
R = TypeVar("R")


def thread_count(threads: int | None = None) -> int:
    """`threads`, or every core that this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise InputError(f"--threads is {threads}; give 1 or more.")
    return threads


def machine_memory() -> int:
    """In bytes: the machine's, or a container's or job's if less. 16 GB where the system does not say."""
    limits = []
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    if sys.platform == "win32":
        import ctypes

        kibibytes = ctypes.c_ulonglong()
        if ctypes.windll.kernel32.GetPhysicallyInstalledSystemMemory(ctypes.byref(kibibytes)):
            limits.append(kibibytes.value << 10)
    return min([*limits, *_cgroup_limits()], default=16 * 10**9)


def _cgroup_limits(root: Path = Path("/")) -> Iterator[int]:
    """Those of this process's own group and of its parents, in both versions of cgroups.

    A container may see its group at the top, whatever path /proc gives, so every level is tried.
    """
    own = ""
    with suppress(OSError):
        own = (root / "proc/self/cgroup").read_text(errors="replace")
    for controller, folder, names in (
        ("", "sys/fs/cgroup", ("memory.max", "memory.high")),
        (r"(?:[^:]*,)?memory(?:,[^:]*)?", "sys/fs/cgroup/memory", ("memory.limit_in_bytes",)),
    ):
        found = re.search(rf"^\d+:{controller}:/(.*)", own, re.MULTILINE)
        group = Path(found[1] if found else "")
        for level, name in product((group, *group.parents), names):
            with suppress(ValueError, OSError):  # "max" is no limit
                yield int((root / folder / level / name).read_text())


class Mapper(Protocol):
    """Threads, processes or a cluster."""

    count: int  # of the items that are worked on at once

    def stream(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]: ...


class Workers:
    """Threads that live for one `with` block, so none is left to break a later fork."""

    def __init__(self, threads: int | None = None) -> None:
        self.count = thread_count(threads)
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        if self.count > 1:
            self._pool = ThreadPoolExecutor(self.count, thread_name_prefix="fewtok")
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
            self._pool = None

    def stream(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Results in the order of `items`, which is read only a little ahead so that memory stays flat."""
        if self._pool is None:
            yield from map(function, items)
            return
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(self._pool.submit(function, item))
            if len(pending) > 2 * self.count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """All results at once, in the order of `items`."""
        return list(self._pool.map(function, items) if self._pool else map(function, items))

    @contextmanager
    def meanwhile(self, function: Callable[[], object]) -> Iterator[None]:
        """Call it beside the block. It may use these workers, less one, and the block must not."""
        wait = self._pool.submit(function).result if self._pool else function
        yield
        wait()


def batched(
    items: Iterable[T], size: Callable[[T], int], *, max_size: int = 1 << 20, max_items: int = 1 << 13
) -> Iterator[list[T]]:
    """A batch ends with the item that brings it to either limit."""
    batch: list[T] = []
    held = 0
    for item in items:
        batch.append(item)
        held += size(item)
        if held >= max_size or len(batch) >= max_items:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch


def stream_beside(
    workers: Mapper, function: Callable[[T], R], pairs: Iterable[tuple[K, T]]
) -> Iterator[tuple[K, R]]:
    """Send the second of each pair to a worker. The first waits here, and comes back with the result."""
    waiting: deque[K] = deque()

    def sent() -> Iterator[T]:
        for kept, item in pairs:
            waiting.append(kept)
            yield item

    for result in workers.stream(function, sent()):
        yield waiting.popleft(), result
