"""Temporary folders. Each is removed when its block ends, or by a later run if its own was killed."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fewtok.runtime import interrupts

REPLACED = "old"  # in a scratch folder: the folder that it replaces, for the moment of the swap

_PREFIX, _SUFFIX, _MARK = ".fewtok-", ".partial", ".held"


@contextmanager
def scratch_folder(parent: Path | None = None, owned: Iterable[str] = ()) -> Iterator[Path]:
    """A hidden folder in `parent`, or among the temporary files.

    A marker file beside it lets a later run find it, and lists the files of `REPLACED` that may be removed.
    """
    owned = set(owned)
    with ExitStack() as afterwards:
        with interrupts.deferred():
            folder = Path(tempfile.mkdtemp(prefix=_PREFIX, suffix=_SUFFIX, dir=parent))
            mark = folder.with_suffix(_MARK)

            def remove() -> None:
                if not _holds_user_files(folder, owned):
                    shutil.rmtree(folder, ignore_errors=True)
                    mark.unlink(missing_ok=True)

            afterwards.enter_context(interrupts.on_signal(remove))
            afterwards.callback(remove)
        if afterwards.enter_context(locked(folder)):
            mark.write_text("\n".join(owned), "utf-8")
        for other in set(folder.parent.glob(f"{_PREFIX}*{_MARK}")) - {mark}:
            with suppress(OSError, UnicodeDecodeError):
                _remove_if_abandoned(other)
        yield folder


@contextmanager
def locked(folder: Path) -> Iterator[bool | None]:
    """Lock a folder until the block or the process ends.

    Gives False if another run holds it, and None where the file system has no locks.
    """
    if sys.platform == "win32":
        yield None
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held: bool | None = True
        except OSError as error:
            held = False if isinstance(error, BlockingIOError) else None
        yield held
    finally:
        os.close(descriptor)


def _remove_if_abandoned(mark: Path) -> None:
    folder = mark.with_suffix(_SUFFIX)
    if folder.exists():
        with locked(folder) as is_dead:
            if not is_dead or _holds_user_files(folder, set(mark.read_text("utf-8").split("\n"))):
                return
            shutil.rmtree(folder)
    mark.unlink()


def _holds_user_files(folder: Path, owned: set[str]) -> bool:
    """Whether a swap stopped halfway, with a user's own files still in the folder that it replaces."""
    old = folder / REPLACED
    files = (file for file in old.rglob("*") if file.is_symlink() or not file.is_dir())
    return any(file.relative_to(old).as_posix() not in owned for file in files)
