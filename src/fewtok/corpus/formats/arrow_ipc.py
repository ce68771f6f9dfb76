"""Arrow IPC files: the stream format that `datasets` saves, and the file format (Feather 2)."""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO

from fewtok.corpus import limits
from fewtok.corpus.formats import arrow_columns
from fewtok.corpus.reader_context import Item, Reading
from fewtok.corpus.streams import check_expansion
from fewtok.runtime.errors import InputError
from fewtok.runtime.imports import require
from fewtok.runtime.messages import short_bytes
from fewtok.runtime.threads import machine_memory

INDEXED = b"ARROW1"

_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"

_DICTIONARY, _RECORDS = 2, 3  # kinds of message
_CONTINUATION = -1


def read(reading: Reading) -> Iterator[Item]:
    arrow = require("pyarrow", extra="parquet", purpose=f"Reading {reading.source}")
    is_indexed = reading.stream.peek(len(INDEXED)) == INDEXED
    options = arrow.ipc.IpcReadOptions(use_threads=False)
    with reading.whole_file() as (file, size):
        _check_sizes(reading, file, size, is_indexed)
        try:
            if is_indexed:
                reader = arrow.ipc.open_file(file, options=options)
                batches = map(reader.get_batch, range(reader.num_record_batches))
            else:
                _check_end(file, size)
                batches = reader = arrow.ipc.open_stream(file, options=options)
            chosen = arrow_columns.text_columns(reading, reader.schema.names)
            yield from arrow_columns.records(reading, _checked(reading, batches, chosen, file, size), chosen)
        except (arrow.ArrowException, OSError, EOFError, UnicodeDecodeError, OverflowError) as error:
            raise InputError(
                f"{reading.source} cannot be read as Arrow ({str(error).strip()}). Download or copy it again."
            ) from error


def _check_sizes(reading: Reading, file: BinaryIO, size: int, is_indexed: bool) -> None:
    total, most = 0, machine_memory() // 2
    for batch in batch_sizes(file, is_indexed=is_indexed):
        check_expansion(reading.source, total := total + batch, size)
        if batch > most:
            raise InputError(
                f"{reading.source} has a batch of {short_bytes(batch)}, over half of this machine's memory. "
                "Save it in smaller batches, or as Parquet."
            )
    file.seek(0)


def _check_end(file: BinaryIO, size: int) -> None:
    """pyarrow takes a stream that is cut between two batches for a shorter one."""
    file.seek(-min(size, len(_END_OF_STREAM)), os.SEEK_END)
    if file.read() != _END_OF_STREAM:
        raise EOFError("it lacks the end marker, so it was probably cut short")
    file.seek(0)


def _checked(reading: Reading, batches: Any, chosen: list[str], file: BinaryIO, size: int) -> Iterator[Any]:
    expanded = 0
    for whole in batches:
        arrow_columns.sample_fields(reading, whole.schema, chosen, partial(_valid, whole))
        batch = _valid(whole, None if reading.wants_fields else chosen)
        expanded += whole.get_total_buffer_size()
        check_expansion(reading.source, expanded, size)
        reading.advance_to(file.tell() / size)
        yield batch


def _valid(whole: Any, names: list[str] | None) -> Any:
    batch = whole.select(names) if names else whole
    batch.validate(full=True)  # pyarrow trusts a file's offsets, and a wrong one would crash it
    return batch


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
    """Each batch's size in memory, which pyarrow tells only after decompressing. Stops at any damage."""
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
    """The decompressed size of one message. Leaves the file at the next."""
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
