"""Outputs at storage URLs: written to local scratch, then uploaded.

Object stores show an object whole or not at all, but cannot rename a folder. So before a folder changes it
gets the file UNFINISHED, which lists the files that are ours, and its marker arrives after all else. The
marker decides, since a role may not be allowed to remove UNFINISHED.
"""

import filecmp
import functools
import json
import re
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from fewtok.runtime import interrupts, progress, storage
from fewtok.runtime.errors import FewtokError, InputError
from fewtok.runtime.outputs import OVERWRITE, FolderKind, backup_name, not_ours, unknown_files, warn_renamed
from fewtok.runtime.scratch import scratch_folder

UNFINISHED = ".fewtok-unfinished"
PROBE = re.compile(r"\.fewtok-[0-9a-f]{32}")  # an empty file that tested a folder, and could not be removed
WITHDRAW_SECONDS = 60.0


def check_file(url: str, overwrite: bool) -> None:
    if exists := storage.size_of(url) is not None:
        if not overwrite:
            raise InputError(f"{url} already exists. {OVERWRITE}")
    elif url.count("/") < 3 or storage.files_under(url, depth=1):
        raise InputError(f"{url} is a folder. Give the name of a file to write.")
    if (probe := _left_probe(url.rpartition("/")[0])) and exists:
        _write(probe, b"", named=url)  # to Google's storage, replacing an object is removing it


def check_folder(url: str, kind: FolderKind, overwrite: bool) -> set[str]:
    """Returns the files that the output would replace."""
    url = url.rstrip("/")
    if storage.size_of(url) is not None:
        raise InputError(f"{url} is a file. Give the name of a folder to write.")
    replaced: set[str] = set()
    if present := {name for name in storage.files_under(url) if not PROBE.fullmatch(name)}:
        if not present & {kind.marker, UNFINISHED}:
            raise not_ours(url)
        if not overwrite:
            state = "already exists" if kind.marker in present else "is being written, or its run was killed"
            raise InputError(f"{url} {state}. {OVERWRITE}")
        replaced = kind.files_of(Path(url)) if kind.marker in present else _unfinished_files(url)
    if _left_probe(url) and present:
        raise InputError(
            f"Cannot replace {url}: these credentials may not remove its files. "
            "Choose a new folder, or use a role that may delete objects."
        )
    return replaced


@contextmanager
def file(url: str, overwrite: bool) -> Iterator[Path]:
    """`atomic_file` for a URL."""
    check_file(url, overwrite)
    with _scratch(url) as scratch:
        yield (path := scratch / url.rpartition("/")[2])
        check_file(url, overwrite)
        _put(path, url)


@contextmanager
def folder(url: str, kind: FolderKind, overwrite: bool) -> Iterator[Path]:
    """`atomic_folder` for a URL. An earlier output stays until the new one is complete in scratch."""
    upload = _Upload(url := url.rstrip("/"))
    is_new = not check_folder(url, kind, overwrite)
    with _scratch(url) as scratch:
        (local := scratch / "new").mkdir()
        try:
            if is_new and not _left_probe(url):
                _early[local] = upload
            with interrupts.on_failure(lambda: _attempt(upload.withdraw)) if is_new else nullcontext():
                yield local
                replaced = set() if upload.sent else check_folder(url, kind, overwrite)
                renamed = upload.finish(local, kind, replaced)
        finally:
            _early.pop(local, None)
    warn_renamed(url, renamed)


def send_early(path: Path) -> None:
    """If a finished file lies in the scratch of a new folder at a URL, move it there, to free the disk."""
    for local, upload in list(_early.items()):
        if path.is_relative_to(local):
            upload.announce([name := path.relative_to(local).as_posix()])
            upload.send(path, name)
            path.unlink()


class _Upload:
    def __init__(self, url: str) -> None:
        self.url = url
        self.sent: list[str] = []
        self._withdrawing = threading.Lock()

    def announce(self, names: Iterable[str]) -> None:
        """List files before they change, so that after a kill `--overwrite` knows which are ours."""
        self.sent = self.sent or [UNFINISHED]
        _write(f"{self.url}/{UNFINISHED}", json.dumps(sorted({*self.sent[1:], *names})).encode())

    def send(self, path: Path, name: str) -> None:
        self.sent.append(name)
        _put(path, f"{self.url}/{name}")

    def finish(self, local: Path, kind: FolderKind, replaced: set[str]) -> dict[str, str]:
        """Returns the new names of the user's files that were in the way."""
        files = {path.relative_to(local).as_posix(): path for path in local.rglob("*") if path.is_file()}
        present = storage.files_under(self.url)
        renamed = {
            name: backup_name(name, present.__contains__)
            for name in sorted(present.keys() - replaced - set(self.sent))
            if (
                not self._holds(name, present[name].size, files[name])
                if name in files
                else kind.misleads(name)
            )
        }
        for name, backup in renamed.items():
            _rename(f"{self.url}/{name}", f"{self.url}/{backup}")
        stale = ((replaced - files.keys() - {UNFINISHED}) | {kind.marker}) & present.keys()
        self.announce([*files, *stale])
        for name in sorted(stale, key=lambda name: (name != kind.marker, name)):
            _remove(f"{self.url}/{name}")
        with progress.task("Uploading", len(files)) as task:
            for done, name in enumerate(sorted(files, key=lambda name: (name == kind.marker, name)), 1):
                self.send(files[name], name)
                task.update(done, self.url)
        with suppress(InputError):
            _remove(f"{self.url}/{UNFINISHED}")
        return renamed

    def withdraw(self) -> None:
        """UNFINISHED goes last, so it stays if anything else does."""
        with self._withdrawing:
            while self.sent:
                _remove(f"{self.url}/{self.sent[-1]}")
                self.sent.pop()

    def _holds(self, name: str, size: int, file: Path) -> bool:
        if size != file.stat().st_size:
            return False
        with storage.local_file(f"{self.url}/{name}") as copy:
            return filecmp.cmp(copy, file, shallow=False)


_early: dict[Path, _Upload] = {}


def _unfinished_files(url: str) -> set[str]:
    from fewtok.runtime.json_files import convert, read_json  # msgspec would slow --help

    with storage.local_file(f"{url}/{UNFINISHED}") as copy:
        try:
            return {UNFINISHED, *convert(read_json(copy, ""), list[str])}
        except ValueError as error:
            raise unknown_files(url, UNFINISHED) from error


def _attempt(remove: Callable[[], None]) -> None:
    """Take back what was sent, without waiting for ever on a store that has gone silent."""

    def quietly() -> None:
        with suppress(FewtokError):
            remove()

    (thread := threading.Thread(target=quietly, daemon=True)).start()
    thread.join(WITHDRAW_SECONDS)


@contextmanager
def _scratch(url: str) -> Iterator[Path]:
    try:
        with scratch_folder() as scratch:
            yield scratch
    except OSError as error:
        raise InputError(
            f"Cannot prepare {url} in {tempfile.gettempdir()}: {error.strerror or error}. "
            "Free some space there, or set TMPDIR."
        ) from error


@functools.cache
def _left_probe(folder_url: str) -> str | None:
    """Write a file, which alone shows that the bucket takes writes. Returns it if it cannot be removed."""
    probe = f"{folder_url}/.fewtok-{uuid.uuid4().hex}"
    with interrupts.on_failure(lambda: _attempt(lambda: _remove(probe))):
        _write(probe, b"", named=folder_url)
        try:
            _remove(probe)
        except InputError:
            return probe
    return None


def _write(url: str, content: bytes, named: str | None = None) -> None:
    with storage.storage_errors("write", named or url):
        system, inner = storage.locate(url)
        if url.startswith("file:"):
            Path(inner).parent.mkdir(parents=True, exist_ok=True)
        system.pipe_file(inner, content)


def _rename(url: str, new_url: str) -> None:
    with storage.storage_errors("rename", url):
        system, inner = storage.locate(url)
        system.cp_file(inner, storage.locate(new_url)[1])
    _remove(url)


def _put(path: Path, url: str) -> None:
    with storage.storage_errors("write", url):
        system, inner = storage.locate(url)
        if url.startswith("file:"):  # the one protocol on which a copy shows before it is whole
            Path(inner).parent.mkdir(parents=True, exist_ok=True)
            with scratch_folder(Path(inner).parent) as scratch:
                system.put_file(str(path), str(scratch / "copy"))
                (scratch / "copy").replace(inner)
        else:
            system.put_file(str(path), inner)


def _remove(url: str) -> None:
    with storage.storage_errors("remove", url), suppress(FileNotFoundError):
        system, inner = storage.locate(url)
        system.rm_file(inner)
