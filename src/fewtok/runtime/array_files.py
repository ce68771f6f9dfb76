"""Versioned, checksummed array files: safetensors with one JSON header. Reading runs no code."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from fewtok.runtime import json_files, storage
from fewtok.runtime.arrays import Array
from fewtok.runtime.compression import zstd
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import check_version, convert, validating
from fewtok.runtime.storage import StrPath, url_of

MAX_BYTES = 1 << 36  # of one array once unpacked
# Past FREE_BYTES, an array unpacks to at most MAX_EXPANSION times its size.
FREE_BYTES, MAX_EXPANSION = 1 << 30, 1000

# safetensors writes its metadata in hash order, so everything sits under one key to keep the bytes stable.
_KEY = "fewtok"
_START = f'{{"__metadata__":{{"{_KEY}":'.encode()
_MAX_HEADER_BYTES = 100_000_000  # safetensors' own limit
_TYPES = {"BOOL", "F16", "F32", "F64", *(f"{sign}{bits}" for sign in "IU" for bits in (8, 16, 32, 64))}


class _Head(msgspec.Struct):
    format: str
    header: dict[str, Any]
    checksum: str
    version: Any = None  # checked after `format`


class _SafetensorsHeader(msgspec.Struct, rename={"metadata": "__metadata__"}):
    metadata: dict[str, str]


def pack(kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    """The bytes of a file; equal arguments give equal bytes."""
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    head = {"format": kind, "version": version, "header": header}
    head["checksum"] = _checksum(head, arrays)
    return safetensors.numpy.save(arrays, metadata={_KEY: json.dumps(head, sort_keys=True)})


def compress(array: Array, level: int = 3) -> Array:
    """One zstd frame of an array's bytes."""
    return np.frombuffer(
        zstd.compress(np.ascontiguousarray(array).ravel().view(np.uint8).data, level), np.uint8
    )


def decompress(frame: Array | None, size: int) -> bytes:
    """The `size` bytes in a frame; a ValueError, and no more memory than that, if it holds anything else."""
    if not 0 <= size <= MAX_BYTES:
        raise ValueError(f"an array is not between 0 and {MAX_BYTES >> 30} GiB")
    if frame is None:
        raise ValueError("an array is missing")
    decompressor = zstd.ZstdDecompressor()
    try:
        data = decompressor.decompress(frame.tobytes(), size + 1)
    except zstd.ZstdError as error:
        raise ValueError("an array cannot be unpacked") from error
    if len(data) != size or not decompressor.eof:
        raise ValueError("an array has the wrong size")
    return data


def check_expansion(size: int, frames: Mapping[str, Array]) -> None:
    """Refuse, before anything is unpacked, a small file that declares `size` bytes out of all proportion."""
    if size > max(FREE_BYTES, MAX_EXPANSION * sum(frame.nbytes for frame in frames.values())):
        raise ValueError(f"it would unpack to over {MAX_EXPANSION:,} times its size")


def starts_as_array_file(head: bytes) -> bool:
    return head[8:].startswith(_START)


def is_array_file(path: StrPath) -> bool:
    """Whether a regular file is one of these array files, by its first bytes.

    At a URL each look is a request, so a file that a folder or a glob led to must be named *.counts.
    """
    if url := url_of(path):
        may_be = getattr(path, "named", True) or url.endswith(".counts")
        return may_be and starts_as_array_file(storage.head(url, 64))
    try:
        if not os.path.isfile(path):  # noqa: PTH113 (Path is slow, and this is asked of every input)
            return False
        with open(path, "rb", 0) as file:  # noqa: PTH123
            return starts_as_array_file(file.read(64))
    except OSError:
        return False


def read(path: StrPath, kind: str, newest_version: int) -> tuple[int, dict[str, Any], dict[str, Array]]:
    """The version, header and arrays of a file that `pack` made."""
    if not url_of(path) and not Path(path).is_file():
        raise InputError(f"{path}: no such {kind} file. Check the path.")
    remedy = f"Restore it from a copy, or make the {kind} again."
    try:
        with storage.local_file(path) as local:
            with local.open("rb") as file:
                json_files.check_not_pointer(path, file.read(64))
            with validating(path, remedy):
                head, arrays = _unpack(local, kind)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check its permissions.") from error
    if head.format != kind:
        raise InputError(f"{path} is a fewtok {head.format[:40]} file, not a {kind} file. Check the path.")
    with validating(path, remedy):
        check_version(path, kind, head.version, newest_version)
    return head.version, head.header, arrays


def header(path: StrPath, kind: str) -> dict[str, Any] | None:
    """The header alone, unchecked by the checksum. None for a faulty file, whose fault `read` names."""

    def start(size: int) -> bytes:
        if url := url_of(path):
            return storage.head(url, size)
        with Path(path).open("rb") as file:
            return file.read(size)

    with suppress(OSError, ValueError):
        if (size := int.from_bytes(start(8), "little")) <= _MAX_HEADER_BYTES:
            outer = convert(json_files.parse(start(8 + size)[8:].decode()), _SafetensorsHeader)
            head = convert(json_files.parse(outer.metadata.get(_KEY, "")), _Head)
            return head.header if head.format == kind else None
    return None


def _unpack(path: Path, kind: str) -> tuple[_Head, dict[str, Array]]:
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            text, names = (file.metadata() or {}).get(_KEY), file.keys()
            if text is None or any(file.get_slice(name).get_dtype() not in _TYPES for name in names):
                raise ValueError(f"it is not a fewtok {kind} file")
            arrays = {name: file.get_tensor(name) for name in names}
    except safetensors.SafetensorError as error:
        raise ValueError(f"it is cut short, or is not a fewtok {kind} file") from error
    head = convert(fields := json_files.parse(text), _Head)
    if fields.pop("checksum") != _checksum(fields, arrays):
        raise ValueError("its checksum does not match")
    return head, arrays


def _checksum(head: Mapping[str, Any], arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(json.dumps(head, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(f"{name} {arrays[name].dtype.str} {arrays[name].shape}".encode())
        digest.update(arrays[name].data)
    return digest.hexdigest()
