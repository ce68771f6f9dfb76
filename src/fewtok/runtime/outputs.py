"""Atomic outputs: a file or folder appears whole or not at all, and replaces nothing unasked.

`--overwrite` replaces only the files that a folder's manifest lists. Any other file that is in the new
output's way is renamed, as `cp --backup` would rename it. An output at a URL is
written to local scratch, and then uploaded.
"""

import errno
import filecmp
import functools
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import chain, count
from pathlib import Path, PurePosixPath

from fewtok.runtime import interrupts, storage, uploads
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.scratch import REPLACED, scratch_folder
from fewtok.runtime.storage import StrPath, path_or_url, url_of
from fewtok.runtime.uploads import UNFINISHED

Release = Callable[[Path], None]  # see `streamed_folder`

OVERWRITE = "Choose another path, or pass --overwrite (overwrite=True in Python)."

# What Finder and Explorer leave in a folder that was only looked at.
_DESKTOP_FILES = frozenset({".DS_Store", "Thumbs.db", "desktop.ini"})


@dataclass(frozen=True)
class FolderKind:
    """The kind of folder that a command writes. All names are paths from the folder, with forward slashes."""

    marker: str  # the file that shows a folder to be of this kind
    listed: Callable[[Path], Iterable[str]] = lambda folder: ()  # its other files, by its manifest
    misleading: tuple[str, ...] = ()  # patterns of names that readers would take for part of a new output

    def files_of(self, folder: Path) -> set[str]:
        """The files that an earlier run wrote there. `folder` may spell a URL."""
        try:
            return {self.marker, *self.listed(folder)}
        except InputError as error:
            raise unknown_files(path_or_url(folder), self.marker) from error

    def misleads(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.misleading)


def not_ours(folder: object) -> InputError:
    return InputError(f"{folder} holds files that this command did not write. Choose a new or empty folder.")


def unknown_files(folder: str, manifest: str) -> InputError:
    return InputError(
        f"{folder}/{manifest} is damaged, of a later version or not fewtok's, so there is no telling which "
        "files --overwrite may replace. Remove the folder yourself, or choose another."
    )


def _backup_name(name: str, is_taken: Callable[[str], bool]) -> str:
    """A free name that ends with a tilde, which no reader of folders takes for data."""
    names = chain([f"{name}~"], (f"{name}.~{number}~" for number in count(2)))
    return next(each for each in names if not is_taken(each))


def _warn_renamed(folder: object, renamed: dict[str, str]) -> None:
    for name, backup in renamed.items():
        warn(f"{folder}/{name} was in the way of the new output, and is kept as {backup}.")


def check_file_output(path: StrPath, *, overwrite: bool) -> None:
    """Refuse an output file that cannot be written, before any work is spent on it."""
    if url := url_of(path):
        _check_file_url(url, overwrite)
        return
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Give the name of a file to write.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists. {OVERWRITE}")
    _check_parent(path)


def check_folder_output(
    path: StrPath, kind: FolderKind, *, overwrite: bool, in_place: bool = False
) -> set[str]:
    """Refuse an output folder that cannot be written, before any work is spent on it.

    Returns the files that the output would replace. Even `overwrite` takes only a folder of this kind.
    `in_place` is for a writer that fills the folder itself, and so needs no `atomic_folder` to rename it.
    """
    if url := url_of(path):
        return _check_folder_url(url.rstrip("/"), kind, overwrite)
    path = Path(path)
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Give the name of a folder to write.")
    if path.resolve() == Path.cwd():
        raise InputError(f"{path} is the current folder. Give the name of a folder to create in it.")
    if not in_place and os.path.ismount(path.resolve()):
        raise InputError(f"{path} is a mount point, which cannot be replaced. Give a folder to create in it.")
    _check_parent(path)
    if not path.is_dir() or all(file.name in _DESKTOP_FILES for file in path.iterdir()):
        return set()
    if not (path / kind.marker).exists():
        raise not_ours(path)
    if not overwrite:
        raise InputError(f"{path} already exists. {OVERWRITE}")
    return kind.files_of(path)


def check_distinct(outputs: Iterable[StrPath], inputs: Iterable[StrPath]) -> None:
    """Refuse an output that would replace an input or another output."""
    taken = set(map(identity_of, inputs))
    for path in outputs:
        if identity_of(path) in taken:
            raise InputError(
                f"{path_or_url(path)} is also an input or another output, and would be lost. "
                "Choose another path."
            )
        taken.add(identity_of(path))


class RealPaths:
    """`os.path.realpath` of many files, with one look at each folder."""

    def __init__(self) -> None:
        self._real_folder = functools.cache(os.path.realpath)

    def __call__(self, file: StrPath) -> str:
        if os.name == "nt" or os.path.islink(file):  # noqa: PTH114 (Windows spells a name in several ways)
            return os.path.realpath(file)
        folder, name = os.path.split(file)
        return os.path.join(self._real_folder(folder), name)  # noqa: PTH118


def identity_of(path: StrPath) -> object:
    """Equal for two names of one file, as on a disk that ignores case."""
    with suppress(OSError):
        if (status := Path(path).stat()).st_ino:
            return status.st_dev, status.st_ino
    return Path(path).resolve()


@contextmanager
def atomic_file(path: StrPath, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path; what is written there becomes `path` if the block succeeds."""
    check_file_output(path, overwrite=overwrite)
    if url := url_of(path):
        with _scratch_for(url) as scratch:
            yield (local := scratch / url.rpartition("/")[2])
            check_file_output(url, overwrite=overwrite)
            uploads.put(local, url)
        return
    with _scratch_beside(path) as (scratch, target):
        yield scratch / target.name
        _flush(scratch / target.name)
        check_file_output(path, overwrite=overwrite)
        (scratch / target.name).replace(target)


@contextmanager
def atomic_folder(path: StrPath, kind: FolderKind, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield an empty scratch folder that becomes `path` if the block succeeds.

    Of a folder that is replaced, only the files that its manifest lists go. Others, such as a model saved
    beside its tokenizer, move to the new folder.
    """
    with streamed_folder(path, kind, overwrite=overwrite) as (folder, _):
        yield folder


def streamed_folder(
    path: StrPath, kind: FolderKind, *, overwrite: bool = False
) -> AbstractContextManager[tuple[Path, Release]]:
    """`atomic_folder` for large outputs. It also yields a function to call with each finished file.

    On the way to a new folder at a URL, that uploads the file at once and frees the disk.
    """
    if url := url_of(path):
        return _uploaded_folder(url.rstrip("/"), kind, overwrite)
    return _swapped_folder(path, kind, overwrite)


@contextmanager
def _swapped_folder(path: StrPath, kind: FolderKind, overwrite: bool) -> Iterator[tuple[Path, Release]]:
    replaced = check_folder_output(path, kind, overwrite=overwrite)
    with _scratch_beside(path, replaced) as (scratch, target):
        (new := scratch / "new").mkdir()
        yield new, lambda file: None
        for file in new.rglob("*"):
            if file.is_file():
                _flush(file)
        replaced = check_folder_output(path, kind, overwrite=overwrite)
        with interrupts.deferred():
            renamed = _swap(new, target, scratch / REPLACED, kind, replaced)
    _warn_renamed(path, renamed)


def _swap(new: Path, target: Path, old: Path, kind: FolderKind, replaced: set[str]) -> dict[str, str]:
    """Returns the new names of the user's files that were in the way."""
    if not target.exists():
        new.rename(target)
        return {}
    target.rename(old)
    try:
        try:
            new.rename(target)
        except OSError:
            old.rename(target)
            raise
        renamed = _carry_over(old, target, kind, replaced)
        old.rename(new)  # what is left goes with the scratch
        return renamed
    except OSError as error:
        if not old.exists():
            raise
        raise InputError(
            f"Cannot finish replacing {target}: {error.strerror or error}. "
            f"Files that it held are in {old}; move those that you need back by hand."
        ) from error


def _carry_over(old: Path, new: Path, kind: FolderKind, replaced: set[str]) -> dict[str, str]:
    entered = {
        str(folder) for name in (*replaced, *kind.misleading) for folder in PurePosixPath(name).parents
    }
    renamed, waiting = {}, list(old.iterdir())

    def is_taken(name: str) -> bool:
        return os.path.lexists(old / name) or os.path.lexists(new / name)

    while waiting:
        name = (file := waiting.pop()).relative_to(old).as_posix()
        place, is_folder = new / name, file.is_dir() and not file.is_symlink()
        if is_folder and (place.is_dir() or name in entered):
            waiting += file.iterdir()
        elif is_folder or not (name in replaced or _is_copy(file, place)):
            if os.path.lexists(place) or kind.misleads(name):
                renamed[name] = _backup_name(name, is_taken)
            place.parent.mkdir(parents=True, exist_ok=True)
            file.rename(new / renamed.get(name, name))
    return renamed


def _is_copy(file: Path, other: Path) -> bool:
    return not file.is_symlink() and other.is_file() and filecmp.cmp(file, other, shallow=False)


@contextmanager
def _scratch_beside(path: StrPath, owned: Iterable[str] = ()) -> Iterator[tuple[Path, Path]]:
    """A scratch folder on the file system of `path`, so that a rename from it is atomic."""
    target = Path(path).resolve()
    try:
        with creating_folder(target.parent), scratch_folder(target.parent, owned) as scratch:
            yield scratch, target
    except OSError as error:
        raise _cannot_write(path, error) from error


@contextmanager
def creating_folder(folder: Path) -> Iterator[None]:
    """Make a folder and its parents. If the block fails, those that were new and are still empty go."""
    new = [each for each in (folder, *folder.parents) if not each.exists()]

    def remove() -> None:
        for each in new:
            with suppress(OSError):
                each.rmdir()

    with interrupts.on_failure(remove):
        folder.mkdir(parents=True, exist_ok=True)
        yield


def _check_file_url(url: str, overwrite: bool) -> None:
    if exists := storage.size_of(url) is not None:
        if not overwrite:
            raise InputError(f"{url} already exists. {OVERWRITE}")
    elif url.count("/") < 3 or storage.files_under(url, depth=1):
        raise InputError(f"{url} is a folder. Give the name of a file to write.")
    if (undeletable := uploads.probe(url.rpartition("/")[0])) and exists:
        uploads.write(undeletable, b"", shown_as=url)  # to Google's storage, replacing an object is deleting


def _check_folder_url(url: str, kind: FolderKind, overwrite: bool) -> set[str]:
    if storage.size_of(url) is not None:
        raise InputError(f"{url} is a file. Give the name of a folder to write.")
    replaced: set[str] = set()
    if present := {name for name in storage.files_under(url) if not uploads.PROBE.fullmatch(name)}:
        if not present & {kind.marker, UNFINISHED}:
            raise not_ours(url)
        if not overwrite:
            state = "already exists" if kind.marker in present else "is being written, or its run was killed"
            raise InputError(f"{url} {state}. {OVERWRITE}")
        replaced = kind.files_of(Path(url)) if kind.marker in present else _unfinished_files(url)
    if uploads.probe(url) and present:
        raise InputError(
            f"Cannot replace {url}: these credentials may not remove its files. "
            "Choose a new folder, or use a role that may delete objects."
        )
    return replaced


def _unfinished_files(url: str) -> set[str]:
    from fewtok.runtime.json_files import convert, read_json  # msgspec would slow --help

    with storage.local_file(f"{url}/{UNFINISHED}") as copy:
        try:
            return {UNFINISHED, *convert(read_json(copy, ""), list[str])}
        except ValueError as error:
            raise unknown_files(url, UNFINISHED) from error


@contextmanager
def _uploaded_folder(url: str, kind: FolderKind, overwrite: bool) -> Iterator[tuple[Path, Release]]:
    """An earlier output stays until the new one is complete in scratch."""
    upload, is_new = uploads.FolderUpload(url), not _check_folder_url(url, kind, overwrite)

    def release(file: Path) -> None:
        if is_new and not uploads.probe(url):  # otherwise a failure could not be rolled back
            upload.move(file, file.relative_to(new).as_posix())

    with _scratch_for(url) as scratch, interrupts.on_failure(upload.roll_back) if is_new else nullcontext():
        (new := scratch / "new").mkdir()
        yield new, release
        replaced = set() if upload.sent else _check_folder_url(url, kind, overwrite)
        renamed = _upload(new, upload, kind, replaced)
    _warn_renamed(url, renamed)


def _upload(new: Path, upload: uploads.FolderUpload, kind: FolderKind, replaced: set[str]) -> dict[str, str]:
    """Returns the new names of the user's files that were in the way."""
    files = {path.relative_to(new).as_posix(): path for path in new.rglob("*") if path.is_file()}
    present, renamed = storage.files_under(upload.url), {}
    for name in sorted(present.keys() - replaced - set(upload.sent)):
        url = f"{upload.url}/{name}"
        if (
            not uploads.is_same(url, present[name].size, files[name])
            if name in files
            else kind.misleads(name)
        ):
            renamed[name] = _backup_name(name, present.__contains__)
            uploads.rename(url, f"{upload.url}/{renamed[name]}")
    stale = ((replaced - files.keys() - {UNFINISHED}) | {kind.marker}) & present.keys()
    upload.finish(files, stale, kind.marker)
    return renamed


@contextmanager
def _scratch_for(url: str) -> Iterator[Path]:
    try:
        with scratch_folder() as scratch:
            yield scratch
    except OSError as error:
        raise InputError(
            f"Cannot prepare {url} in {tempfile.gettempdir()}: {error.strerror or error}. "
            "Free some space there, or set TMPDIR."
        ) from error


def _cannot_write(path: StrPath, error: OSError) -> InputError:
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    place = "" if is_full or error.filename is None else f" ({error.filename})"
    remedy = "Free some space or choose another path" if is_full else "Mend that, or choose another path"
    return InputError(f"Cannot write {path}: {error.strerror or error}{place}. {remedy}.")


def _check_parent(path: Path) -> None:
    parent = next((folder for folder in path.resolve().parents if folder.exists()), path.parent)
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"Cannot write {path}: {parent} is not a writable folder. Choose another path.")


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
