"""Parquet, a few rows at a time."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from fewtok.corpus.documents import Source
from fewtok.corpus.formats import arrow_columns
from fewtok.corpus.reader_context import Item, Reading
from fewtok.corpus.streams import BLOCK, RawFile, check_expansion
from fewtok.runtime.errors import InputError
from fewtok.runtime.imports import require

_MIN_ROW_BYTES = 4  # an offset, even for an empty text


def read(reading: Reading) -> Iterator[Item]:
    parquet = require("pyarrow.parquet", extra="parquet", purpose=f"Reading {reading.source}")
    arrow = require("pyarrow", extra="parquet", purpose=f"Reading {reading.source}")
    reading.unit = "row"
    with reading.whole_file() as (file, size):
        try:
            yield from _records(reading, parquet.ParquetFile(file, buffer_size=BLOCK, pre_buffer=False), size)
        except (arrow.ArrowException, OSError, UnicodeDecodeError, OverflowError) as error:
            raise unreadable(reading.source, error) from error


def unreadable(source: Source, error: Exception) -> InputError:
    return InputError(
        f"{source} cannot be read as Parquet ({str(error).strip()}). Download or copy it again."
    )


def group_starts(source: Source) -> list[int]:
    """The byte at which each row group starts; none if the file cannot be divided by them."""
    parquet = require("pyarrow.parquet", extra="parquet", purpose=f"Reading {source}")
    arrow = require("pyarrow", extra="parquet", purpose=f"Reading {source}")
    with RawFile(source).opened() as file:
        try:
            starts = _starts(parquet.ParquetFile(file).metadata)
        except (arrow.ArrowException, UnicodeDecodeError, IndexError):  # reading it will name the fault
            return []
    is_in_order = all(a < b for a, b in pairwise([-1, *starts, source.size or 0]))
    return starts if is_in_order else []


def _starts(metadata: Any) -> list[int]:
    columns = (metadata.row_group(group).column(0) for group in range(metadata.num_row_groups))
    return [column.dictionary_page_offset or column.data_page_offset for column in columns]


def batches(reading: Reading, file: Any, needed: list[str], size: int) -> Iterator[Any]:
    """Small batches of an open file's named columns, under the same limits as text."""
    numbers = range(file.num_row_groups)
    _check_stated_size(reading, [file.metadata.row_group(number) for number in numbers], size)
    return _batches(reading, file, numbers, needed, 0, size)


def _check_stated_size(reading: Reading, groups: list[Any], size: int) -> None:
    stated = sum(max(group.total_byte_size, _MIN_ROW_BYTES * group.num_rows) for group in groups)
    check_expansion(reading.source, stated, size)


def _records(reading: Reading, file: Any, size: int) -> Iterator[Item]:
    chosen = arrow_columns.text_columns(reading, file.schema_arrow.names)
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    _check_stated_size(reading, groups, size)
    span = reading.source.span
    first, end = (
        (sum(s < edge for s in _starts(file.metadata)) for edge in (span.start, span.end))
        if span
        else (0, len(groups))
    )
    arrow_columns.sample_fields(
        reading,
        file.schema_arrow,
        chosen,
        lambda names: next(_batches(reading, file, range(first, end), names, 0, size), None),
    )
    before = sum(group.num_rows for group in groups[:first])
    batches = _batches(
        reading, file, range(first, end), None if reading.wants_fields else chosen, before, size
    )
    return arrow_columns.records(reading, batches, chosen, before)


def _batches(
    reading: Reading, file: Any, numbers: range, needed: list[str] | None, before: int, size: int
) -> Iterator[Any]:
    total = sum(file.metadata.row_group(number).num_rows for number in numbers)
    done = expanded = 0
    for number in numbers:
        group = file.metadata.row_group(number)
        chunks = [group.column(place) for place in range(group.num_columns)]
        chunks = [
            c
            for c in chunks
            if not needed or {c.path_in_schema, c.path_in_schema.partition(".")[0]} & {*needed}
        ]
        stated = [chunk.total_uncompressed_size for chunk in chunks]
        if max(stated, default=0) > reading.options.max_record_bytes * max(1, group.num_rows) + BLOCK:
            raise reading.too_large(before + done + 1)
        if max((chunk.num_values for chunk in chunks), default=0) > reading.options.max_record_values * max(
            1, group.num_rows
        ):
            raise reading.too_many_values(before + done + 1)
        # Every row may repeat a dictionary's longest entry, which the stated sizes count once.
        most = max(1, reading.options.max_record_bytes // 4 // max([1, *map(_dictionary_size, chunks)]))
        rows = min(most, arrow_columns.rows_per_batch(group.num_rows, sum(stated)))
        for batch in file.iter_batches(rows, row_groups=[number], columns=needed, use_threads=False):
            done, expanded = done + len(batch), expanded + batch.nbytes
            check_expansion(reading.source, expanded, size)
            reading.advance_to(done / max(done, total, 1))
            yield batch


def _dictionary_size(chunk: Any) -> int:
    """The decompressed size of a column's dictionary, estimated from the column's compression ratio."""
    stored = chunk.data_page_offset - chunk.dictionary_page_offset if chunk.dictionary_page_offset else 0
    return int(stored * chunk.total_uncompressed_size // max(1, chunk.total_compressed_size))
