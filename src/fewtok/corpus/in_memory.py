"""Records from Python objects: Hugging Face datasets, pandas and Arrow tables, and any iterable."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from fewtok.corpus.encodings import to_utf8
from fewtok.corpus.fields import SAMPLED_RECORDS
from fewtok.corpus.formats import arrow_columns
from fewtok.corpus.reader_context import NO_FIELDS, Item, Reading
from fewtok.corpus.sources import is_dataset, refuse_mapping
from fewtok.runtime.imports import is_a

if TYPE_CHECKING:
    from fewtok.runtime.arrays import Ragged

_FRAME_ROWS = 1024


class TextDigest:
    """The SHA-256 of texts, each after its length in eight bytes: the same whatever object held them."""

    def __init__(self) -> None:
        self.digest, self.size = hashlib.sha256(), 0

    def passing(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if isinstance(item, tuple):
                data = to_utf8(item[1] or b"")
                self.digest.update(len(data).to_bytes(8, "little"))
                self.digest.update(data)
                self.size += len(data)
            else:
                self._add(item.bases)
            yield item

    def _add(self, texts: "Ragged") -> None:
        import numpy as np

        lengths = texts.lengths.astype("<u8").view(np.uint8)
        self.digest.update(np.insert(texts.values, np.repeat(texts.offsets[:-1], 8), lengths).data)
        self.size += len(texts.values)


def read(reading: Reading, data: Any) -> Iterator[Item]:
    if is_a(data, "datasets", "Dataset", "IterableDataset", "Column", "IterableColumn"):
        return _hugging_face(reading, data)
    if is_a(data, "pandas", "DataFrame", "Series"):
        return _items(reading, _frame_rows(reading, data))
    if is_a(data, "pyarrow", "Table", "RecordBatch"):
        chosen = arrow_columns.text_columns(reading, data.schema.names)
        arrow_columns.sample_fields(reading, data.schema, chosen, data.select)
        table = data if reading.wants_fields else data.select(chosen)
        return arrow_columns.records(reading, [table], chosen)
    if is_a(data, "pyarrow", "Array", "ChunkedArray"):
        import pyarrow

        return arrow_columns.records(reading, [pyarrow.Table.from_arrays([data], ["text"])], None)
    return _items(reading, data)


def _items(reading: Reading, items: Iterable[Any]) -> Iterator[Item]:
    for number, item in enumerate(items, 1):
        if isinstance(item, bytes | bytearray | memoryview):
            yield number, bytes(item), NO_FIELDS
            continue
        if not isinstance(item, str) and type(item) is not dict:
            if is_dataset(item):
                yield from read(reading, item)
                continue
            if is_a(item, "datasets", "DatasetDict", "IterableDatasetDict"):
                refuse_mapping(item)
        if record := reading.record(number, dict(item) if isinstance(item, Mapping) else item):
            yield record


def _hugging_face(reading: Reading, data: Any) -> Iterator[Item]:
    """Read by the dataset's own slicing, which applies its shuffle or filter. Tensor formats are unset."""
    path: list[str] = []
    while is_a(data, "datasets", "Column", "IterableColumn"):
        data, path = data.source, [data.column_name, *path]
    if is_a(data, "datasets", "IterableDataset"):
        return _items(reading, _cells(data.with_format(None), path))
    shown = data.format
    if shown["type"] == "custom":  # a transform, which runs as each row is taken
        return _items(reading, _cells(data, path))
    if len(path) > 1:
        return _items(reading, _cells(data.with_format(None, columns=path[:1]), path))
    names = path or (data.column_names if shown["output_all_columns"] else shown["columns"])
    chosen = None if path else arrow_columns.text_columns(reading, names)
    if chosen and reading.is_sampling:
        first = data.with_format("arrow")[:SAMPLED_RECORDS].select(names)
        arrow_columns.sample_fields(reading, first.schema, chosen, first.select)
    needed = chosen if chosen and not reading.wants_fields else names
    rows = arrow_columns.rows_per_batch(data.data.num_rows, data.data.nbytes)
    tables = (table.select(needed) for table in data.with_format("arrow").iter(rows))
    return arrow_columns.records(reading, tables, chosen)


def _cells(rows: Iterable[Any], path: list[str]) -> Iterator[Any]:
    for value in rows:
        for name in path:
            value = None if value is None else value[name]
        yield value


def _frame_rows(reading: Reading, frame: Any) -> Iterator[Any]:
    """pandas marks a missing value as NaN, NaT or NA, by its column's type."""
    reading.check_names(names := [str(name) for name in frame.columns] if frame.ndim > 1 else [])
    for start in range(0, len(frame), _FRAME_ROWS):
        part = frame.iloc[start : start + _FRAME_ROWS]
        values = part.to_numpy(dtype=object, copy=True)
        values[part.isna().to_numpy()] = None
        if part.ndim == 1:
            yield from values
        else:
            yield from (dict(zip(names, row, strict=True)) for row in values)
