"""Ctrl-C and SIGTERM: a command ends promptly even inside a kernel, and never in the middle of a swap.

Python sees a signal only between bytecodes, and a kernel or a library can keep it waiting for long. So a
thread waits for it too. If the command has not unwound by itself soon after, the thread cleans up and exits.
"""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NoReturn

GRACE_SECONDS = 1.0

_SIGNALS = signal.SIGINT, signal.SIGTERM
_critical_section = threading.RLock()
_cleanups: dict[object, Callable[[], object]] = {}


@contextmanager
def handle_signals() -> Iterator[None]:
    """Wrap a whole program. After a signal it exits with 128 plus its number, and no traceback."""
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        if not received:  # a second one would cut the cleanup short
            received.append(number)
            sys.unraisablehook = lambda _: None
            raise KeyboardInterrupt

    listener, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.detach(), warn_on_full_buffer=False)
    threading.Thread(target=_watch, args=[listener], daemon=True).start()
    try:
        for number in _SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, unwind)
        yield
    finally:
        if received:  # whatever a library has turned the KeyboardInterrupt into
            _clean_up_and_exit(received[0])


@contextmanager
def on_signal(cleanup: Callable[[], object]) -> Iterator[None]:
    """Have `cleanup` called, from any thread, if a signal ends the program before the block can unwind."""
    _cleanups[key := object()] = cleanup
    try:
        yield
    finally:
        del _cleanups[key]


@contextmanager
def on_failure(undo: Callable[[], object]) -> Iterator[None]:
    """Have `undo` called if the block fails or a signal ends the program. It may be called twice."""
    with on_signal(undo):
        try:
            yield
        except BaseException:
            undo()
            raise


@contextmanager
def deferred() -> Iterator[None]:
    """Let a few quick changes to files finish, and only then act on a signal that pending meanwhile."""
    pending: list[int] = []
    try:
        with _critical_section, ExitStack() as restore:
            for number in _SIGNALS if threading.current_thread() is threading.main_thread() else ():
                if callable(handler := signal.getsignal(number)):
                    restore.callback(signal.signal, number, handler)
                    signal.signal(number, lambda number, _: pending.append(number))
            yield
    finally:
        if pending:
            signal.raise_signal(pending[0])


def _watch(listener: socket.socket) -> None:
    listener.settimeout(None)
    while byte := listener.recv(1):
        if byte[0] in _SIGNALS:
            time.sleep(GRACE_SECONDS)
            _clean_up_and_exit(byte[0])


def _clean_up_and_exit(number: int) -> NoReturn:
    with _critical_section:
        for cleanup in reversed([*_cleanups.values()]):
            with suppress(Exception):  # such as a MemoryError, which must not keep the program alive
                cleanup()
        os._exit(128 + number)
