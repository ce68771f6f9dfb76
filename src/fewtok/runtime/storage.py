"""Local paths and storage URLs: listing, opening and downloading. fsspec loads with the first URL."""

import atexit
import gzip
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from fewtok.runtime.errors import FewtokError, InputError, MissingExtra
from fewtok.runtime.imports import install_command, require
from fewtok.runtime.messages import reason_of, without_secrets
from fewtok.runtime.scratch import scratch_folder

StrPath = str | os.PathLike[str]

REQUEST_BYTES = 8 << 20

# fsspec knows many more, and some of those start programs or unpickle what they read.
# Each has the package that serves it.
PROTOCOLS = {
    "s3": "s3fs",
    "gs": "gcsfs",
    "gcs": "gcsfs",
    "az": "adlfs",
    "abfs": "adlfs",
    "abfss": "adlfs",
    "file": "fsspec",
}

# A `Path` keeps only one of the slashes. A single letter before the colon is a Windows drive.
_URL = re.compile(r"([A-Za-z][\w+.-]+(?:::[\w+.-]+)*):/+(.*)", re.DOTALL)


class FileState(NamedTuple):
    size: int  # as stored
    stamp: str  # changes when the file is written


def locate(url: str, **options: Any) -> tuple[Any, str]:
    """The file system of a URL that `url_of` gave, and the path in it."""
    fsspec = require("fsspec", extra="cluster", purpose=f"Opening {url}")
    try:
        return fsspec.core.url_to_fs(url, use_listings_cache=False, **options)
    except ImportError as error:
        package = PROTOCOLS[url.partition(":")[0]]
        command = install_command("cluster", package=package)
        raise MissingExtra(
            f"Opening {url} needs the package '{package}'. Install it with: {command}"
        ) from error


@contextmanager
def storage_errors(action: str, url: str) -> Iterator[None]:
    """Turn any storage library's error into an `InputError`, without the signed request that it may quote."""
    try:
        yield
    except (FewtokError, MemoryError):
        raise
    except Exception as error:
        reason = (
            "there is no such file or bucket" if isinstance(error, FileNotFoundError) else reason_of(error)
        )
        raise InputError(
            f"Cannot {action} {url}: {reason}. Check the URL, the endpoint and the credentials."
        ) from None


@contextmanager
def connected(url: str, action: str) -> Iterator[tuple[Any, str]]:
    """`locate` under `storage_errors`."""
    with storage_errors(action, url):
        yield locate(url)


@contextmanager
def open_input(path: str) -> Iterator[BinaryIO]:
    """A local file or a URL, open for reading and seeking."""
    if (url := url_of(path)) is None:
        with Path(path).open("rb") as file:
            yield file
        return
    with storage_errors("read", url), _open_stored(url) as remote:
        yield remote


def head(url: str, size: int) -> bytes:
    """The start of a file, without any Content-Encoding."""
    with connected(url, "read") as (system, inner):
        if not (info := _info(url)) or not info["size"]:
            return b""
        if _content_encoding(info) != "gzip":
            return bytes(system.cat_file(inner, start=0, end=size))
        with _open_stored(url) as stored, gzip.open(stored) as file:
            return file.read(size)


def state_of(path: str) -> FileState | None:
    """The size and version of a regular file; None if there is no such file."""
    if url := url_of(path):
        with storage_errors("read", url):
            return _state(_info(url))
    return disk_state(path)


def disk_state(path: str) -> FileState | None:
    try:
        return local_state(os.stat(path))  # noqa: PTH116 (Path's raises on odd names)
    except (OSError, ValueError):
        return None


def size_of(url: str) -> int | None:
    return state.size if (state := state_of(url)) else None


def files_under(url: str, depth: int | None = None) -> dict[str, FileState]:
    """Each file in a folder and its subfolders, by its path from there."""
    with connected(url, "list") as (system, inner):
        root = inner.rstrip("/") + "/"
        found = system.find(inner.rstrip("/"), maxdepth=depth, detail=True)
    return {
        path.removeprefix(root): state
        for path, info in sorted(found.items())
        if path.startswith(root) and not path.endswith("/") and (state := _state(info))
    }


def entries_of(url: str) -> set[str]:
    """The names of a folder's own files and folders."""
    with connected(url, "list") as (system, inner):
        return {path.rstrip("/").rpartition("/")[2] for path in system.ls(inner, detail=False)}


def matches(pattern: str) -> dict[str, FileState | None]:
    """The URLs that a glob matches, with None for a folder."""
    with connected(pattern, "list") as (system, inner):
        found = system.glob(inner, detail=True)
    # A store's paths start with the bucket. A disk's start with a slash or, on Windows, with a drive.
    is_disk = pattern.startswith("file:")
    root = "file://" if is_disk else "/".join(pattern.split("/")[:3])
    return {
        f"{root}/{path.lstrip('/') if is_disk else path.partition('/')[2]}": _state(info)
        for path, info in sorted(found.items())
        if not path.endswith("/")
    }


@contextmanager
def local_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """The file itself or, for a URL, a copy that lasts for the block."""
    if (url := url_of(path)) is None:
        yield Path(path)
        return
    with scratch_folder() as folder:
        yield _download(url, folder / "copy")


def fetch(url: str, is_wanted: Callable[[str], bool]) -> Path:
    """A copy of a file, or of the wanted files at the top of a folder, that lasts as long as the process."""
    atexit.register((kept := ExitStack()).close)
    scratch = kept.enter_context(scratch_folder())
    url = url.rstrip("/")
    copy = scratch / (url.rpartition("/")[2].strip(".") or "copy")
    if size_of(url) is not None:
        return _download(url, copy)
    if not (names := files_under(url, depth=1)):
        raise InputError(f"{url} does not exist. Check the URL.")
    copy.mkdir()
    for name in names:
        if name == Path(name).name and is_wanted(name):
            _download(f"{url}/{name}", copy / name)
    return copy


def _download(url: str, target: Path) -> Path:
    with connected(url, "read") as (system, inner):
        if _content_encoding(_info(url)) != "gzip":
            system.get_file(inner, str(target))
            return target
        with _open_stored(url) as stored, gzip.open(stored) as file, target.open("wb") as copy:
            shutil.copyfileobj(file, copy)
    return target


def _info(url: str) -> dict[str, Any]:
    """fsspec's `info`; empty if nothing is there."""
    system, inner = locate(url)
    try:
        return dict(system.info(inner))
    except (FileNotFoundError, NotADirectoryError):
        return {}


def _state(info: dict[str, Any]) -> FileState | None:
    if info.get("type") != "file":
        return None
    stamps = (info.get(key) for key in ("generation", "ETag", "etag", "mtime"))  # Google, S3, Azure, a disk
    return FileState(int(info["size"]), str(next(filter(None, stamps), "")).strip('"'))


def _content_encoding(info: dict[str, Any]) -> str | None:
    """The Content-Encoding, where the store's client undoes it. S3's does not."""
    return info.get("contentEncoding") or (info.get("content_settings") or {}).get("content_encoding")


def _open_stored(url: str) -> Any:
    """Open an object's stored bytes. If the client undid a Content-Encoding, fsspec would cut the result."""
    system, inner = locate(url)
    from fsspec.spec import AbstractBufferedFile

    options = {"block_size": REQUEST_BYTES, "cache_type": "readahead"}
    file = system.open(inner, "rb", **options)
    if _content_encoding(getattr(file, "details", {})) in (None, "identity"):
        return file
    file.close()
    if hasattr(system, "session_kwargs"):  # gcsfs
        system, _ = locate(url, session_kwargs=system.session_kwargs | {"auto_decompress": False})

    class Stored(AbstractBufferedFile):
        def _fetch_range(self, start: int, end: int) -> bytes:
            end = min(end, self.size)
            if len(data := system.cat_file(inner, start=start, end=end) if start < end else b"") == max(
                end - start, 0
            ):
                return data
            raise InputError(
                f"{url} is served decompressed, so it cannot be read in parts. "
                "Clear its Content-Encoding, or download it first."
            )

    return Stored(system, inner, size=file.size, **options)


def url_of(place: str | os.PathLike[str]) -> str | None:
    """The URL that a text or a `Path` spells, or None for a local path. Other addresses are refused."""
    text = os.fspath(place).replace(os.sep, "/")  # on Windows, a `Path` has turned the slashes
    if not (match := _URL.fullmatch(text)) or os.path.lexists(f"{match[1]}:"):
        return None
    protocol, rest = match[1].lower(), match[2]
    if protocol not in PROTOCOLS or "::" in rest:
        raise InputError(
            f"{match[1]}://{_without_credentials(rest)} is an address that fewtok does not open. "
            f"Give a path, or a URL of one of: {', '.join(PROTOCOLS)}. "
            "Download other inputs first, or pipe them in and give - as the input."
        )
    url = f"{protocol}://{'/' * (protocol == 'file')}{rest}"
    if without_secrets(joined := "".join(url.split())) != joined:
        raise InputError(
            f"{protocol}://{_without_credentials(rest)} holds credentials, which would end up in logs. "
            "Give them in the environment, or in fsspec's configuration."
        )
    return url


def _without_credentials(address: str) -> str:
    """An address without its user part and query, whatever characters they hold."""
    user, _, rest = address.rpartition("@")
    if set(user) & set("?#"):  # in a password, or before a query that holds the @
        return "..."
    return "...@" * bool(user) + re.sub(r"(?s)([?#]).*", r"\1...", rest)[:300]


def refuse_url(place: str | os.PathLike[str]) -> None:
    if url := url_of(place):
        raise InputError(f"{url} is a URL, and this file must be local. Download it first.")


def path_or_url(place: str | os.PathLike[str]) -> str:
    """A path or a URL as the user wrote it."""
    return url_of(place) or os.fspath(place)


def local_state(status: os.stat_result) -> FileState | None:
    """Size and mtime. Not the inode or ctime: a backup or a network file system changes those."""
    return FileState(status.st_size, str(status.st_mtime_ns)) if stat.S_ISREG(status.st_mode) else None
