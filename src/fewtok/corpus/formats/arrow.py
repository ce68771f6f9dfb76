"""Arrow's own files: the streams that `datasets` saves, and the indexed kind that is also called Feather."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

from fewtok.corpus.formats import columns
from fewtok.corpus.formats.arrow_sizes import batch_sizes
from fewtok.corpus.reading import Item, Reading
from fewtok.corpus.streams import check_expansion
from fewtok.runtime.errors import InputError, require
from fewtok.runtime.messages import short_bytes
from fewtok.runtime.work import machine_memory

INDEXED = b"ARROW1"

_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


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
            chosen = columns.text_columns(reading, reader.schema.names)
            yield from columns.records(reading, _checked(reading, batches, chosen, file, size), chosen)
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
        columns.weigh(reading, whole.schema, chosen, partial(_valid, whole))
        batch = _valid(whole, None if reading.wants_fields else chosen)
        expanded += whole.get_total_buffer_size()
        check_expansion(reading.source, expanded, size)
        reading.keep_pace(file.tell() / size)
        yield batch


def _valid(whole: Any, names: list[str] | None) -> Any:
    batch = whole.select(names) if names else whole
    batch.validate(full=True)  # pyarrow trusts a file's offsets, and a wrong one would crash it
    return batch
