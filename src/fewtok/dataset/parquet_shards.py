"""Parquet shards for `datasets`: a document in each row, or rows of one length that best fit has packed."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from fewtok.runtime.arrays import Array, Ragged, gather, offsets_of
from fewtok.runtime.imports import require
from fewtok.runtime.threads import thread_count

NO_LOSS = np.uint32(1 << 31)  # set in an id that gets no label, until its shard is written
IGNORED = -100  # the label that PyTorch's loss passes over

_GROUP_TOKENS = 1 << 21  # in a row group, within which documents are packed
_MIN_GROUP_ROWS = 64


class Packing(NamedTuple):
    length: int
    pad_id: int


def arrow_modules() -> tuple[ModuleType, ModuleType]:
    arrow = require("pyarrow", extra="parquet", purpose="A Parquet shard")
    return arrow, require("pyarrow.parquet", extra="parquet", purpose="A Parquet shard")


def write_parquet(
    batches: Iterable[Ragged], file: BinaryIO, packing: Packing | None, threads: int | None
) -> None:
    """With more than one thread, a row group is written while the next is encoded."""
    arrow, parquet = arrow_modules()
    names = ["input_ids", "labels", *(["position_ids", "seq_lengths"] if packing else [])]
    schema = arrow.schema([(name, arrow.list_(arrow.int32())) for name in names])

    def int32(values: Array) -> Any:
        """`pyarrow.array` would spend half a second importing pandas."""
        buffer = arrow.py_buffer(np.ascontiguousarray(values, np.int32))
        return arrow.Array.from_buffers(arrow.int32(), len(values), [None, buffer])

    def write(documents: Ragged) -> None:
        columns = _packed(documents, packing) if packing else _labelled(documents)
        lists = [arrow.ListArray.from_arrays(int32(each.offsets), int32(each.values)) for each in columns]
        writer.write_table(arrow.Table.from_arrays(lists, schema=schema), row_group_size=1 << 26)

    # Parquet's dictionaries already store an id in the fewest bits, and compression adds little.
    settings = {"compression": "none", "write_statistics": False, "write_batch_size": 1 << 14}
    size, writing = max(_GROUP_TOKENS, _MIN_GROUP_ROWS * packing.length if packing else 0), None
    with parquet.ParquetWriter(file, schema, **settings) as writer, ThreadPoolExecutor(1) as pool:
        for group in _groups(batches, size):
            if writing:
                writing.result()
            writing = pool.submit(write, group)
            if thread_count(threads) == 1:
                writing.result()
        if writing:
            writing.result()


def _groups(batches: Iterable[Ragged], size: int) -> Iterator[Ragged]:
    """Each ends with the document that brings it to `size`, however the documents were batched."""
    held, room = list[Ragged](), size
    for batch in batches:
        while len(batch.values) >= room:
            at = int(np.searchsorted(batch.offsets, room))
            yield Ragged.joined([*held, Ragged(batch.values[: batch.offsets[at]], batch.offsets[: at + 1])])
            batch = Ragged(batch.values[batch.offsets[at] :], batch.offsets[at:] - batch.offsets[at])
            held, room = [], size
        held.append(batch)
        room -= len(batch.values)
    if room < size:
        yield Ragged.joined(held)


def _labelled(rows: Ragged) -> list[Ragged]:
    ids = (rows.values & ~NO_LOSS).view(np.int32)
    return [Ragged(ids, rows.offsets), Ragged(np.where(rows.values < NO_LOSS, ids, IGNORED), rows.offsets)]


def _packed(documents: Ragged, packing: Packing) -> list[Ragged]:
    """A document that is longer than a row is cut. Padding is a sequence of its own at a row's end."""
    length, total = packing.length, len(documents.values)
    cuts = -(-documents.lengths // length)
    starts = np.repeat(documents.offsets[:-1], cuts) + length * _positions(offsets_of(cuts))
    sizes = np.diff(starts, append=total)
    rows = best_fit(sizes, length)
    gaps = length - np.bincount(rows, sizes).astype(np.int64)
    padded = np.flatnonzero(gaps)
    rows, sizes = np.append(rows, padded), np.append(sizes, gaps[padded])
    starts, order = np.append(starts, np.full(len(padded), total)), np.argsort(rows, kind="stable")
    padding = np.full(length, packing.pad_id | NO_LOSS, np.uint32)
    sequences = gather(np.append(documents.values, padding), starts[order], sizes[order])
    sequences.values[sequences.offsets[:-1]] |= NO_LOSS  # else the sequence before would have to predict it
    offsets = length * np.arange(len(gaps) + 1)
    return [
        *_labelled(Ragged(sequences.values, offsets)),
        Ragged(_positions(sequences.offsets), offsets),
        Ragged(sequences.lengths, offsets_of(np.bincount(rows))),
    ]


def _positions(offsets: Array) -> Array:
    """The place of each value in its row."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))


def best_fit(sizes: Array, length: int) -> Array:
    """Best-fit decreasing: each item's row. Rows are numbered by their first item, to keep the order."""
    order, chosen, opened = np.argsort(-sizes, kind="stable"), [], 0
    rooms: list[int] = []  # the distinct amounts of room in rows, rising
    rows_with: dict[int, list[int]] = {}
    for size in sizes[order].tolist():
        if (at := bisect_left(rooms, size)) == len(rooms):
            room, row, opened = length, opened, opened + 1
        else:
            row = rows_with[room := rooms[at]].pop()
            if not rows_with[room]:
                del rooms[at], rows_with[room]
        chosen.append(row)
        if room := room - size:
            if room not in rows_with:
                insort(rooms, room)
            rows_with.setdefault(room, []).append(row)
    rows = np.empty(len(sizes), np.int64)
    rows[order] = chosen
    return np.argsort(np.argsort(np.unique(rows, return_index=True)[1]))[rows]


def read_sequences(path: Path) -> Iterator[Array]:
    """The rows of any tool's `input_ids`, cut by `seq_lengths`, without padding. Raises ValueError."""
    arrow, parquet = arrow_modules()
    try:
        with parquet.ParquetFile(path) as file:
            names = [n for n in ("input_ids", "labels", "seq_lengths") if n in file.schema_arrow.names]
            if "input_ids" not in names:
                raise ValueError("it has no column input_ids")
            for batch in file.iter_batches(256, columns=names):
                yield from _sequences({name: _ragged(batch[name]) for name in names})
    except (arrow.ArrowException, OSError) as error:
        raise ValueError(str(error).strip().rstrip(".")) from error


def _ragged(column: Any) -> Ragged:
    arrow, _ = arrow_modules()
    lists = column.cast(arrow.large_list(arrow.int64()))
    return Ragged(lists.flatten().to_numpy(), offsets_of(lists.value_lengths().to_numpy()))


def _sequences(columns: dict[str, Ragged]) -> Iterator[Array]:
    for row in range(len(ids := columns["input_ids"])):
        if "seq_lengths" not in columns:
            yield ids[row]
            continue
        *others, last = np.split(ids[row], np.cumsum(columns["seq_lengths"][row])[:-1])
        yield from others
        labels = columns.get("labels", ids)[row][-len(last) :]
        if (labels != IGNORED).any() or len(np.unique(last)) > 1:
            yield last
