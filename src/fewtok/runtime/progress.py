"""Progress on stderr: bars on a terminal, timed lines elsewhere, nothing outside `shown()`."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from fewtok.runtime import interrupts
from fewtok.runtime.messages import printable, without_secrets

if TYPE_CHECKING:
    import rich.progress

SECONDS_BETWEEN_LINES = 5.0


class _Screen:
    def __init__(self) -> None:
        self.started = time.monotonic()
        self.bars: rich.progress.Progress | None = None
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
            from rich.table import Column

            self.bars = Progress(
                TextColumn("{task.description}", markup=False, table_column=Column(min_width=12)),
                BarColumn(bar_width=16),
                TimeElapsedColumn(),
                TextColumn("{task.fields[status]}", markup=False, table_column=Column(overflow="fold")),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )

    def write(self, message: str) -> None:
        line = f"[{time.monotonic() - self.started:6.1f}s] {printable(message)}"
        if self.bars:
            self.bars.console.print(line, markup=False, highlight=False, emoji=False, soft_wrap=True)
        else:
            with suppress(OSError):  # a closed log must not cost the run
                print(line, file=sys.stderr, flush=True)


_screen: _Screen | None = None


@contextmanager
def shown(enabled: bool = True) -> Iterator[None]:
    """Show the progress of everything that runs inside."""
    global _screen
    if not enabled or _screen is not None:
        yield
        return
    _screen = screen = _Screen()
    try:
        with ExitStack() as stack:
            if screen.bars:
                stack.enter_context(interrupts.on_signal(screen.bars.stop))  # or the cursor stays hidden
                stack.enter_context(screen.bars)
            yield
    finally:
        _screen = None


def note(message: str) -> None:
    """One line that stays in the log."""
    if _screen:
        _screen.write(without_secrets(message))


class Task:
    """A running stage. Its last status is logged when it ends."""

    def __init__(self, title: str, total: float | None) -> None:
        self.title, self.total, self.status = title, total, ""
        self._logged = time.monotonic()
        self._bars = _screen.bars if _screen else None
        self._row = self._bars.add_task(printable(title), total=total, status="") if self._bars else None

    def update(self, done: float | None = None, status: str | None = None) -> None:
        if status is not None:
            self.status = status
        if self._bars and self._row is not None:
            self._bars.update(self._row, completed=done, status=printable(self.status))
        elif time.monotonic() - self._logged >= SECONDS_BETWEEN_LINES:
            self._logged = time.monotonic()
            share = f" {done / self.total:.0%}" if done is not None and self.total else ""
            note(f"{self.title}{share}: {self.status}")

    def _remove(self) -> None:
        if self._bars and self._row is not None:
            self._bars.remove_task(self._row)


@contextmanager
def task(title: str, total: float | None = None) -> Iterator[Task]:
    stage = Task(title, total)
    try:
        yield stage
    finally:
        stage._remove()
    note(f"{title}: {stage.status or 'done'}")
