"""Noticing that an input changes while a job reads it, which would make its result that of no one corpus."""

import os
import stat

from fewtok.corpus.values import STDIN, Source
from fewtok.runtime import remote
from fewtok.runtime.errors import InputError
from fewtok.runtime.remote import FileState
from fewtok.runtime.urls import url_of


def state_of(path: str) -> FileState | None:
    """None unless a regular file is there."""
    if url := url_of(path):
        return remote.state_of(url)
    try:
        return local_state(os.stat(path))  # noqa: PTH116 (Path's raises on odd names)
    except (OSError, ValueError):
        return None


def local_state(status: os.stat_result) -> FileState | None:
    """Not the inode or its time: a backup or a network file system changes those of an unchanged file."""
    return FileState(status.st_size, str(status.st_mtime_ns)) if stat.S_ISREG(status.st_mode) else None


def stored_size(source: Source) -> int | None:
    return source.span.file_size if source.span else source.size


def check_unchanged(source: Source) -> None:
    """Against the file as it was listed."""
    if source.path == STDIN or (size := stored_size(source)) is None:
        return
    now = state_of(source.path)
    if now is None or now.size != size or source.stamp not in (None, now.stamp):
        raise changed(source)


def changed(source: Source) -> InputError:
    return InputError(
        f"{source} changed or was removed while the job ran. "
        "Run it again once nothing writes to the input, or give a copy of it."
    )
