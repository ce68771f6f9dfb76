"""The files inside a tar or a zip, streamed one after another. Nothing is unpacked to disk."""

import re
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from fewtok.corpus import limits
from fewtok.corpus.reader_context import Reading
from fewtok.corpus.streams import BLOCK, Stream, check_expansion, suffix_of
from fewtok.runtime.errors import InputError

# A member's name, and its bytes; None for a link, a device or the like.
Member = tuple[PurePosixPath, Stream | None]

SUFFIXES = (".zip", ".tar", ".tgz")

_TAR_BLOCK = 512
_TAR_START = re.compile(rb".{257}ustar(?:\x0000|  \x00)", re.DOTALL)
_ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")
_PACKAGE_MARKS = {"[Content_Types].xml", "mimetype"}  # Office; OpenDocument and EPUB
_AGAIN = "Download or copy it again."


def is_archive(reading: Reading) -> bool:
    """Whether the input is a tar or a zip. Workbooks and wheels are zips too, so a zip's suffix counts."""
    head = reading.stream.peek(_TAR_BLOCK)
    if head.startswith(_ZIP_STARTS):
        return suffix_of(reading.source.path) in (".zip", "")
    return bool(_TAR_START.match(head))


def members(reading: Reading) -> Iterator[Member]:
    return _zip_members(reading) if reading.stream.peek(4) in _ZIP_STARTS else _tar_members(reading)


def _tar_members(reading: Reading) -> Iterator[Member]:
    """Give `tarfile` one header at a time, since it takes a cut or damaged later header for the end."""
    import tarfile

    stream, is_closed = reading.stream, False
    while head := stream.peek(_TAR_BLOCK):
        if is_closed := not any(head):  # more may follow, in archives joined by `cat`
            stream.read(_TAR_BLOCK)
            continue
        try:
            with tarfile.open(fileobj=_Header(stream), mode="r:", encoding="utf-8") as header:  # type: ignore[call-overload]
                about = header.firstmember
            if about.size < 0 or about.issparse():
                raise ValueError(f"{about.name} is stored with holes, or has no size")
        except (tarfile.TarError, ValueError, IndexError, RecursionError) as error:
            raise InputError(f"{reading.source}: this tar archive is damaged ({error}). {_AGAIN}") from error
        size = about.size if about.isreg() or about.type not in tarfile.SUPPORTED_TYPES else 0
        content = _tar_content(reading, size)
        if not about.isdir():
            yield PurePosixPath(about.name), Stream(content) if about.isreg() else None
        for _ in content:
            pass
    if not is_closed:
        raise _cut(reading)


def _tar_content(reading: Reading, size: int) -> Iterator[bytes]:
    for start in range(0, size, BLOCK):
        wanted = min(BLOCK, size - start)
        if len(block := reading.stream.read(wanted)) < wanted:
            raise _cut(reading)
        yield block
    reading.stream.read(-size % _TAR_BLOCK)


def _cut(reading: Reading) -> InputError:
    return InputError(f"{reading.source}: this tar archive is cut short. {_AGAIN}")


class _Header:
    """The part of the file interface that `tarfile` needs to read one header, long names included."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._position = stream, 0

    def tell(self) -> int:
        return self._position

    def read(self, size: int) -> bytes:
        self._position += size
        if size < 0 or self._position > limits.HEADER_BYTES:
            raise ValueError(f"a header is larger than {limits.HEADER_BYTES >> 20} MiB")
        return self._stream.read(size)


def _zip_members(reading: Reading) -> Iterator[Member]:
    import zipfile

    done = 0

    def content(about: zipfile.ZipInfo) -> Iterator[bytes]:
        nonlocal done
        try:
            with archive.open(about) as member:
                while block := member.read(BLOCK):
                    done += len(block)
                    reading.advance_to(done / total)
                    yield block
        except faults as error:
            raise _bad_zip(reading, error) from error

    faults = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError)
    with reading.whole_file() as (file, size):
        try:
            archive = zipfile.ZipFile(file)
        except faults as error:
            raise _bad_zip(reading, error) from error
        files = [about for about in archive.infolist() if not about.filename.endswith(("/", "\\"))]
        # `zipfile` gives no more of a member than the size that the index states.
        total = sum(about.file_size for about in files)
        check_expansion(reading.source, total, size)
        _check_readable(reading, files)
        # PowerShell 5 writes backslashes in place of slashes.
        named = [(about.filename.replace("\\", "/"), about) for about in files]
        for name, about in sorted(named, key=lambda pair: pair[0]):
            is_link = about.external_attr >> 28 == 0o12
            yield PurePosixPath(name), None if is_link else Stream(content(about))


def _check_readable(reading: Reading, files: list[Any]) -> None:
    from zipfile import ZIP_DEFLATED, ZIP_STORED, compressor_names  # type: ignore[attr-defined]

    for about in files:
        if about.filename in _PACKAGE_MARKS:
            problem = "is an Office file or an e-book. Save its text as CSV or plain text"
        elif about.flag_bits & 1:
            problem = "is protected by a password. Unpack it first"
        elif about.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # `zipfile` unpacks others unbounded
            method = compressor_names.get(about.compress_type, f"method {about.compress_type}")
            problem = f"is compressed with {method}, which fewtok does not read in a zip. Unpack it first"
        else:
            continue
        raise InputError(f"{reading.source} {problem}.")


def _bad_zip(reading: Reading, error: Exception) -> InputError:
    return InputError(f"{reading.source}: this zip archive is cut short or damaged ({error}). {_AGAIN}")
