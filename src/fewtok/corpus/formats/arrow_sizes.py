"""The sizes of an Arrow file's batches, before pyarrow decompresses one whole.

pyarrow has no call that tells them. Fields go by their numbers in the format's Message.fbs and File.fbs.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from fewtok.corpus import limits

_DICTIONARY, _RECORDS = 2, 3  # kinds of message
_CONTINUATION = -1


class _Table:
    """A FlatBuffers table, given the place of the offset that leads to it."""

    def __init__(self, data: bytes, at: int = 0) -> None:
        self._data = data
        self._at = at + self._read("I", at)

    def number(self, field: int, kind: str) -> int:
        return self._read(kind, at) if (at := self._place(field)) else 0

    def table(self, field: int) -> "_Table | None":
        return _Table(self._data, at) if (at := self._place(field)) else None

    def structs(self, field: int, kind: str) -> Iterator[tuple[Any, ...]]:
        if at := self._place(field):
            start = at + self._read("I", at) + 4
            yield from struct.iter_unpack(
                kind, self._data[start : start + self._read("I", start - 4) * struct.calcsize(kind)]
            )

    def _place(self, field: int) -> int:
        fields = self._at - self._read("i", self._at)
        offset = self._read("H", fields + 4 + 2 * field) if 4 + 2 * field < self._read("H", fields) else 0
        return offset and self._at + offset

    def _read(self, kind: str, at: int) -> int:
        return int(struct.unpack_from(f"<{kind}", self._data, at)[0])


def batch_sizes(file: BinaryIO, *, is_indexed: bool) -> Iterator[int]:
    """In bytes of memory, dictionaries included. It ends at any damage, which pyarrow will name."""
    with suppress(struct.error, OSError, ValueError, OverflowError):
        if is_indexed:
            file.seek(-10, os.SEEK_END)
            (length,) = struct.unpack("<I", file.read(4))
            file.seek(-10 - length, os.SEEK_END)
            footer = _Table(file.read(length))
            for start, _, _ in (*footer.structs(2, "<qi4xq"), *footer.structs(3, "<qi4xq")):
                file.seek(start)
                yield _message_size(file)
        else:
            file.seek(0)
            while True:
                yield _message_size(file)


def _message_size(file: BinaryIO) -> int:
    """Leaves the file at the next message. Each compressed buffer starts with its own size."""
    (length,) = struct.unpack("<i", file.read(4))
    if length == _CONTINUATION:
        (length,) = struct.unpack("<i", file.read(4))
    if not 0 < length <= limits.RECORD_BYTES:
        raise ValueError("the stream has ended")
    message, body = _Table(file.read(length)), file.tell()
    kind, batch, stored = message.number(1, "B"), message.table(2), message.number(3, "Q")
    batch = batch and (batch.table(1) if kind == _DICTIONARY else batch if kind == _RECORDS else None)
    size = stored
    for start, length in batch.structs(2, "<qq") if batch and batch.table(3) else ():
        if length:
            file.seek(body + start)
            size += max(struct.unpack("<q", file.read(8))[0], 0)
    file.seek(body + stored)
    return size
