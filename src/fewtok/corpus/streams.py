"""Byte streams: files are read, hashed and decompressed in large blocks, by calls that release the GIL."""

import bz2
import hashlib
import lzma
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import lru_cache
from itertools import count
from pathlib import PurePath
from typing import Any, BinaryIO

from isal import igzip, isal_zlib

from fewtok.corpus import limits
from fewtok.corpus.documents import STDIN, Source
from fewtok.runtime import storage
from fewtok.runtime.compression import zstd
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import open_input, state_of, url_of

BLOCK = 1 << 20
_EDGE = 32
COMPRESSED_SUFFIXES = (".gz", ".gzip", ".bgz", ".zst", ".zstd", ".xz", ".bz2")
_FIRST_READ = 1 << 14  # of a frame, since a crawl has one for each record
_ZSTD_FRAME, _ZSTD_DICTIONARY = b"\x28\xb5\x2f\xfd", b"\x37\xa4\x30\xec"
_ZSTD_DICTIONARY_FRAME = b"\x5d\x2a\x4d\x18"
_UNUSUAL_RATIO = 30  # text rarely compresses by more than 10

_FAULTS: tuple[Any, ...] = (EOFError, OSError, MemoryError, isal_zlib.error, lzma.LZMAError, zstd.ZstdError)


class Stream:
    """A binary reader with `peek`, over chunks of any size."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._ahead, self._at = b"", 0

    def peek(self, size: int) -> bytes:
        if (held := len(self._ahead) - self._at) < size:
            parts = [self._ahead[self._at :]] if held else []
            while held < size and (chunk := next(self._chunks, None)) is not None:
                parts.append(chunk)
                held += len(chunk)
            self._ahead, self._at = b"".join(parts), 0
        return self._ahead[self._at : self._at + size]

    def read(self, size: int) -> bytes:
        data = self.peek(size)
        self._at += len(data)
        return data

    def unread(self, size: int) -> None:
        """Put back the last bytes that `read` gave."""
        self._at -= size

    def readinto(self, buffer: memoryview) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def __iter__(self) -> Iterator[bytes]:
        """The rest, in chunks of whatever size is at hand, which saves copying them."""
        ahead, self._ahead, self._at = self._ahead[self._at :], b"", 0
        if ahead:
            yield ahead
        yield from filter(None, self._chunks)


class RawFile:
    """A source's bytes as they are stored, or a range of them, counted and hashed as they pass."""

    def __init__(self, source: Source, between: tuple[int, int] = (0, sys.maxsize)) -> None:
        self.source = source
        self._start, self._end = between
        self.position = 0
        self.expanded = 0  # bytes that decompressing has made of them, in every layer and member
        self.digest = hashlib.sha256()
        self.head = self.tail = b""  # the first and the last few bytes so far

    def blocks(self) -> Iterator[bytes]:
        with self.opened() as file:
            if self._start:
                file.seek(self._start)
            while block := file.read(min(BLOCK, self._end - self._start - self.position)):
                self.position += len(block)
                self.digest.update(block)
                self.head, self.tail = self.head or block[:_EDGE], (self.tail + block[-_EDGE:])[-_EDGE:]
                yield block
            # A network file system may go on stating the old size. Files of /proc state none.
            size = stored_size(self.source)
            if size and self.position != max(min(self._end, size) - self._start, 0):
                raise changed(self.source)

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        """Open the file, and check before and after that it is as listed, since a cut one may still parse."""
        source, path = self.source, self.source.path
        if self.source.data is not None:
            raise InputError("This data is read from files, and not from a dataset. Save it as Parquet.")
        if source.size is not None and not url_of(path):  # at a URL each look is a request
            if source.stamp is None and (state := storage.state_of(path)):
                source = replace(source, stamp=state.stamp)
            check_unchanged(source)
        try:
            with nullcontext(sys.stdin.buffer) if path == STDIN else open_input(path) as file:
                yield file
        except (OSError, InputError) as error:
            check_unchanged(source)
            if isinstance(error, InputError):
                raise
            raise InputError(
                f"Cannot read {source}: {error.strerror or error}. Check the path and its permissions."
            ) from error
        check_unchanged(source)


@lru_cache(maxsize=8)  # several formats ask it of each file
def suffix_of(path: str) -> str:
    """The last suffix, in lower case, that names no compression."""
    name = PurePath(path.lower())
    while name.suffix in COMPRESSED_SUFFIXES:
        name = name.with_suffix("")
    return name.suffix


def decompress(
    stream: Stream, raw: RawFile, *, check_expansion_first: bool = True, member: Source | None = None
) -> Stream:
    """The stream under any compression, which is told by its first bytes; `stream` itself if it has none.

    `member` is the file in an archive that the stream holds, if it is not all of `raw`.
    """
    source = member or raw.source
    for _ in range(limits.COMPRESSION_LAYERS + 1):
        head = stream.peek(10)
        name = next((name for name, (magic, _) in _CODECS.items() if re.match(magic, head)), None)
        if name is None:
            return stream
        chunks = _decompressed(name, stream, source)
        stream = Stream(_limited(chunks, raw, check_expansion_first and source.size is not None))
    raise InputError(
        f"{source} is compressed more than {limits.COMPRESSION_LAYERS} times over. Decompress it first."
    )


def check_expansion(source: Source, expanded: int, stored: int) -> None:
    if expanded > max(limits.EXPANSION_FREE_BYTES, limits.EXPANSION_RATIO * stored):
        raise InputError(
            f"{source} expands to more than {limits.EXPANSION_RATIO:,} times its size. "
            "If it really is a corpus, save it uncompressed or pipe its text in."
        )


def _decompressed(name: str, stream: Stream, source: Source) -> Iterator[bytes]:
    try:
        yield from _CODECS[name][1](stream)
    except _FAULTS as error:
        if isinstance(error, MemoryError) or "memory" in str(error).lower():
            problem = (
                f"needs more memory to decompress than there is, or than the {limits.WINDOW_BYTES >> 30} GiB "
                "allowed. Decompress it first"
            )
        else:
            fault = "cut short" if isinstance(error, EOFError) else f"damaged ({error})"
            problem = f"is {fault}. Download or copy it again"
        raise InputError(f"{source}: this {name} archive {problem}.") from error


def _limited(chunks: Iterator[bytes], raw: RawFile, check_expansion_first: bool) -> Iterator[bytes]:
    for chunk in chunks:
        raw.expanded += len(chunk)
        if check_expansion_first and raw.expanded > max(4 * BLOCK, _UNUSUAL_RATIO * raw.position):
            # Parsing up to the limit could take minutes, and decompressing alone takes a moment.
            check_expansion_first, again = False, RawFile(raw.source)
            for _ in decompress(Stream(again.blocks()), again, check_expansion_first=False):
                pass
        check_expansion(raw.source, raw.expanded, raw.position)
        yield chunk


def _frames(decompressors: Iterator[Any], stream: Stream) -> Iterator[bytes]:
    """Decompress frame after frame.

    xopen and `lzma.open` drop a damaged later frame in silence, and xopen reads no `.warc.zst` dictionary.
    """
    while ahead := stream.peek(_FIRST_READ):
        if padding := len(ahead) - len(ahead.lstrip(b"\0")):
            stream.read(padding)
            continue
        decompressor, size = next(decompressors), _FIRST_READ
        while not decompressor.eof:
            data = b""
            if decompressor.needs_input:
                if not (data := stream.read(size)):
                    raise EOFError
                size = min(2 * size, BLOCK)
            yield decompressor.decompress(data, BLOCK)
        stream.unread(len(decompressor.unused_data))


def _gzip(stream: Stream) -> Iterator[bytes]:
    with igzip.IGzipFile(fileobj=stream, mode="rb") as file:
        while block := file.read(BLOCK):
            yield block


def _zstd(stream: Stream) -> Iterator[bytes]:
    # Large dumps are often packed with `zstd --long=31`, past the default window.
    window = zstd.DecompressionParameter.window_log_max
    options: dict[int, int] = {window: min(limits.WINDOW_BYTES.bit_length() - 1, window.bounds()[1])}

    def decompressors() -> Iterator[Any]:
        dictionary = None
        while True:
            dictionary = _zstd_dictionary(stream) or dictionary
            yield zstd.ZstdDecompressor(dictionary, options)

    return _frames(decompressors(), stream)


def _zstd_dictionary(stream: Stream) -> Any:
    """The dictionary in a .warc.zst's skippable frame, if such a frame is next. It may be compressed."""
    head = stream.peek(8)
    if not head.startswith(_ZSTD_DICTIONARY_FRAME):
        return None
    size = min(int.from_bytes(head[4:], "little"), limits.DICTIONARY_BYTES)
    if len(content := stream.peek(8 + size)[8:]) < size:
        raise EOFError
    if content.startswith(_ZSTD_FRAME):
        content = zstd.ZstdDecompressor().decompress(content, limits.DICTIONARY_BYTES)
    if len(content) >= limits.DICTIONARY_BYTES:
        raise zstd.ZstdError(f"its dictionary is over the limit of {limits.DICTIONARY_BYTES >> 20} MiB")
    return zstd.ZstdDict(content) if content.startswith(_ZSTD_DICTIONARY) else None


def _xz(stream: Stream) -> Iterator[bytes]:
    return _frames((lzma.LZMADecompressor(memlimit=limits.WINDOW_BYTES + BLOCK) for _ in count()), stream)


def _bz2(stream: Stream) -> Iterator[bytes]:
    return _frames((bz2.BZ2Decompressor() for _ in count()), stream)


_CODECS: dict[str, tuple[bytes, Callable[[Stream], Iterator[bytes]]]] = {
    "gzip": (rb"\x1f\x8b", _gzip),
    "zstd": (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", _zstd),
    "xz": (rb"\xfd7zXZ\x00", _xz),
    "bz2": (rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", _bz2),
}


def stored_size(source: Source) -> int | None:
    return source.span.file_size if source.span else source.size


def check_unchanged(source: Source) -> None:
    """Raise if the file's size or version differs from when it was listed."""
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
