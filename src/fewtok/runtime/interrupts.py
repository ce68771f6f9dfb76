"""Ctrl-C and SIGTERM: a command ends promptly even inside a kernel, and never in the middle of a swap.

Python sees a signal only between bytecodes, and a kernel or a library can keep it waiting for long. So a
thread hears the signal too. If the command has not unwound by itself soon after, the thread tidies and exits.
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
_changing = threading.RLock()
_tidiers: dict[object, Callable[[], object]] = {}


@contextmanager
def handle_signals() -> Iterator[None]:
    """For the whole of a program. After a signal it exits with 128 plus its number, and no traceback."""
    heard: list[int] = []

    def unwind(number: int, _: object) -> None:
        if not heard:  # a second one would cut the tidying short
            heard.append(number)
            sys.unraisablehook = lambda _: None
            raise KeyboardInterrupt

    listener, bell = socket.socketpair()
    bell.setblocking(False)
    signal.set_wakeup_fd(bell.detach(), warn_on_full_buffer=False)
    threading.Thread(target=_watch, args=[listener], daemon=True).start()
    try:
        for number in _SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, unwind)
        yield
    finally:
        if heard:  # whatever a library has turned the KeyboardInterrupt into
            _leave(heard[0])


@contextmanager
def on_signal(tidy: Callable[[], object]) -> Iterator[None]:
    """Have `tidy` called, from any thread, if a signal ends the program before the block can unwind."""
    _tidiers[key := object()] = tidy
    try:
        yield
    finally:
        del _tidiers[key]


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
    """Let a few quick changes to files finish, and only then act on a signal that came meanwhile."""
    came: list[int] = []
    try:
        with _changing, ExitStack() as restore:
            for number in _SIGNALS if threading.current_thread() is threading.main_thread() else ():
                if callable(handler := signal.getsignal(number)):
                    restore.callback(signal.signal, number, handler)
                    signal.signal(number, lambda number, _: came.append(number))
            yield
    finally:
        if came:
            signal.raise_signal(came[0])


def _watch(listener: socket.socket) -> None:
    listener.settimeout(None)
    while byte := listener.recv(1):
        if byte[0] in _SIGNALS:
            time.sleep(GRACE_SECONDS)
            _leave(byte[0])


def _leave(number: int) -> NoReturn:
    with _changing:
        for tidy in reversed([*_tidiers.values()]):
            with suppress(Exception):  # such as a MemoryError, which must not keep the program alive
                tidy()
        os._exit(128 + number)
