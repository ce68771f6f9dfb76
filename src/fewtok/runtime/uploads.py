"""Uploading files and folders to object storage. `outputs.py` decides what may be replaced.

Object stores show an object whole or not at all, but cannot rename a folder. So before a folder changes it
gets the file UNFINISHED, which lists the files that are ours, and its manifest is uploaded last. The
manifest marks the folder as complete, since a role may not be allowed to remove UNFINISHED.
"""

import filecmp
import functools
import json
import os
import re
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from fewtok.runtime import interrupts, progress, storage
from fewtok.runtime.errors import FewtokError, InputError
from fewtok.runtime.scratch import scratch_folder

UNFINISHED = ".fewtok-unfinished"
PROBE = re.compile(r"\.fewtok-[0-9a-f]{32}")  # an empty file that tested a folder, and could not be removed
ROLLBACK_SECONDS = 60.0


class FolderUpload:
    """The files that one run has uploaded to a folder, so that a failed run can remove them."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.sent: list[str] = []
        self._lock = threading.Lock()

    def move(self, path: Path, name: str) -> None:
        """Upload one file ahead of the others, and delete the local copy."""
        self._announce([name])
        self._send(path, name)
        path.unlink()

    def finish(self, files: Mapping[str, Path], stale: set[str], marker: str) -> None:
        """Remove the `stale` files and upload `files`. The marker is removed first and uploaded last."""
        self._announce([*files, *stale])
        for name in sorted(stale, key=lambda name: (name != marker, name)):
            _remove(f"{self.url}/{name}")
        with progress.task("Uploading", len(files)) as task:
            for done, name in enumerate(sorted(files, key=lambda name: (name == marker, name)), 1):
                self._send(files[name], name)
                task.update(done, self.url)
        with suppress(InputError):
            _remove(f"{self.url}/{UNFINISHED}")

    def roll_back(self) -> None:
        """Remove what was sent. UNFINISHED goes last, so it stays if anything else does."""

        def remove_all() -> None:
            with self._lock:
                while self.sent:
                    _remove(f"{self.url}/{self.sent[-1]}")
                    self.sent.pop()

        _with_timeout(remove_all)

    def _announce(self, names: Iterable[str]) -> None:
        """List files before they change, so that after a kill `--overwrite` knows which are ours."""
        self.sent = self.sent or [UNFINISHED]
        write(f"{self.url}/{UNFINISHED}", json.dumps(sorted({*self.sent[1:], *names})).encode())

    def _send(self, path: Path, name: str) -> None:
        self.sent.append(name)
        put(path, f"{self.url}/{name}")


@functools.cache
def probe(folder_url: str) -> str | None:
    """Test that a folder takes writes, with an empty file. Returns its URL if it cannot be deleted again."""
    url = f"{folder_url}/.fewtok-{os.urandom(16).hex()}"
    with interrupts.on_failure(lambda: _with_timeout(lambda: _remove(url))):
        write(url, b"", shown_as=folder_url)
        try:
            _remove(url)
        except InputError:
            return url
    return None


def is_same(url: str, size: int, file: Path) -> bool:
    """Whether an object of this size has the content of a local file."""
    if size != file.stat().st_size:
        return False
    with storage.local_file(url) as copy:
        return filecmp.cmp(copy, file, shallow=False)


def put(path: Path, url: str) -> None:
    with storage.connected(url, "write") as (system, inner):
        if url.startswith("file:"):  # the one protocol on which a copy shows before it is whole
            Path(inner).parent.mkdir(parents=True, exist_ok=True)
            with scratch_folder(Path(inner).parent) as scratch:
                system.put_file(str(path), str(scratch / "copy"))
                (scratch / "copy").replace(inner)
        else:
            system.put_file(str(path), inner)


def write(url: str, content: bytes, shown_as: str | None = None) -> None:
    with storage.storage_errors("write", shown_as or url):
        system, inner = storage.locate(url)
        if url.startswith("file:"):
            Path(inner).parent.mkdir(parents=True, exist_ok=True)
        system.pipe_file(inner, content)


def rename(url: str, new_url: str) -> None:
    with storage.connected(url, "rename") as (system, inner):
        system.cp_file(inner, storage.locate(new_url)[1])
    _remove(url)


def _remove(url: str) -> None:
    with storage.connected(url, "remove") as (system, inner), suppress(FileNotFoundError):
        system.rm_file(inner)


def _with_timeout(clean_up: Callable[[], None]) -> None:
    """Clean up after a failure, without waiting for ever on a store that does not answer."""

    def quietly() -> None:
        with suppress(FewtokError):
            clean_up()

    (thread := threading.Thread(target=quietly, daemon=True)).start()
    thread.join(ROLLBACK_SECONDS)
