"""Records from Arrow's columns, whether they come from Parquet, an Arrow file or a dataset in memory."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from fewtok.corpus import fields
from fewtok.corpus.documents import Record
from fewtok.corpus.messages import NoTextField
from fewtok.corpus.reader_context import Item, Reading
from fewtok.corpus.streams import BLOCK
from fewtok.runtime.errors import InputError
from fewtok.runtime.messages import reason_of

if TYPE_CHECKING:
    from fewtok.corpus.record_batch import Sequences

_MAX_ROWS = 1 << 14
_STRINGS = ("string", "large_string", "string_view")
_JSON = "extension<arrow.json>"


def text_columns(reading: Reading, names: list[str]) -> list[str]:
    """The columns that the text could be in."""
    wanted = reading.options.text_fields
    found = fields.holding(names, wanted)
    if reading.options.chats and fields.MESSAGES in names:
        found = [*dict.fromkeys([*found, *(name for name in fields.CHAT_FIELDS if name in names)])]
        reading.wants_texts = False
        reading.check_text_field()  # so that no column is sampled as the text
    if not found and (wanted or len(names) != 1):
        raise NoTextField(f"{reading.source}: {fields.no_text_field(names, wanted, reading.remedies)}.")
    if twice := [name for name in found if names.count(name) > 1]:
        raise InputError(f"{reading.source}: two columns are named {twice[0]!r}. Rename one.")
    reading.check_names(names)
    return found or names


def sample_fields(
    reading: Reading, schema: Any, chosen: list[str], first_rows: Callable[[list[str]], Any]
) -> None:
    """Compare a text column that was chosen by its name with the other string columns, on the first rows."""
    if not reading.is_sampling:
        return
    strings = [column.name for column in schema if re.search("string|json", str(column.type))]
    if len(chosen) == 1 and chosen[0] in strings and len(set(strings)) == len(strings) > 1:
        import pyarrow

        reading.use_field(chosen[0])
        first = first_rows(strings)
        rows = (
            () if first is None else _rows(reading, pyarrow.table(first.slice(0, fields.SAMPLED_RECORDS)), 0)
        )
        for row in rows:
            reading.sample_fields(row)
    reading.check_text_field()


def rows_per_batch(rows: int, size: int) -> int:
    """How many of `rows`, which take `size` bytes in all, make about a megabyte."""
    return max(1, min(_MAX_ROWS, BLOCK * rows // max(1, size)))


def records(
    reading: Reading, batches: Iterable[Any], chosen: list[str] | None, before: int = 0
) -> Iterator[Item]:
    """Records from tables or batches. With no `chosen` columns, the only column's cells are the records."""
    reading.unit = "row"
    wanted = reading.options.text_fields
    is_one = chosen is not None and len(chosen) == 1 and len(wanted) < 2
    is_whole_cell = not chosen or (is_one and all(fields.matching(chosen, path) for path in wanted))
    for table in _rebatched(batches):
        cells = table.column(chosen[0] if chosen else 0)
        if reading.wants_texts and is_whole_cell and str(cells.type) in _STRINGS:
            reading.met_paths.update((wanted or chosen) if chosen else ())
            yield _texts(reading, cells, before)
        else:
            for number, row in enumerate(_rows(reading, table, before), before + 1):
                if record := _record(reading, number, row, chosen):
                    yield record
        before += len(table)


def _rebatched(batches: Iterable[Any]) -> Iterator[Any]:
    """Tables of about a megabyte, from pieces of any size."""
    import pyarrow

    held, rows, size = [], 0, 0
    for batch in batches:
        table = batch if isinstance(batch, pyarrow.Table) else pyarrow.Table.from_batches([batch])
        step = rows_per_batch(len(table), whole := table.nbytes)
        for start in range(0, len(table), step):
            held.append(part := table.slice(start, step))
            rows, size = rows + len(part), size + whole * len(part) // len(table)
            if 2 * size >= BLOCK or rows >= _MAX_ROWS:
                yield pyarrow.concat_tables(held)
                held, rows, size = [], 0, 0
    if held:
        yield pyarrow.concat_tables(held)


def _texts(reading: Reading, cells: Any, before: int) -> "Sequences":
    import numpy as np

    from fewtok.corpus.record_batch import Sequences
    from fewtok.runtime.arrays import Ragged

    cells.validate(full=True)  # Parquet's reader does not check that strings are UTF-8
    flat = cells.cast("large_string").combine_chunks()
    flat = flat.fill_null("") if flat.null_count else flat
    _, offsets, values = flat.buffers()
    ends = np.frombuffer(offsets, np.int64, len(flat) + 1, 8 * flat.offset)
    if (lengths := np.diff(ends)).max() > reading.options.max_record_bytes:
        raise reading.too_large(before + 1 + int(lengths.argmax()))
    texts = Ragged(np.frombuffer(values or b"", np.uint8)[ends[0] : ends[-1]].copy(), ends - ends[0])
    no_titles = Ragged(np.empty(0, np.uint8), np.zeros_like(ends))
    return Sequences(reading.source.name, before + np.arange(1, len(ends)), no_titles, texts)


def _rows(reading: Reading, table: Any, before: int) -> Iterator[dict[str, Any]]:
    if (
        sum(_values(chunk) for column in table.columns for chunk in column.chunks)
        > reading.options.max_record_values
    ):
        if not (half := len(table) // 2):
            raise reading.too_many_values(before + 1)
        yield from _rows(reading, table.slice(0, half), before)
        yield from _rows(reading, table.slice(half), before + half)
        return
    cells = [_cells(reading, *column) for column in zip(table.column_names, table.columns, strict=True)]
    yield from (dict(zip(table.column_names, row, strict=True)) for row in zip(*cells, strict=True))


def _values(array: Any) -> int:
    """The number of values at any depth. Nulls and repeats take no room until they are Python objects."""
    import pyarrow

    if isinstance(array, pyarrow.MapArray):
        return len(array) + 2 * (array.offsets[-1].as_py() - array.offsets[0].as_py())
    if not array.type.num_fields or not hasattr(array, "flatten"):
        return len(array)
    inner = array.flatten()
    return len(array) + sum(map(_values, inner if isinstance(inner, list) else [inner]))


def _cells(reading: Reading, name: str, column: Any) -> list[Any]:
    try:
        try:
            cells: list[Any] = _times_as_text(column, only_nanoseconds=True).to_pylist()
        except OverflowError:  # a year past 9999, as databases write "never"
            cells = _times_as_text(column, only_nanoseconds=False).to_pylist()
    except UnicodeDecodeError:
        raise
    except (ValueError, KeyError, OverflowError, NotImplementedError) as error:
        raise InputError(
            f"{reading.source}: the column {name!r} cannot be read ({reason_of(error)}). "
            "Convert it to strings, or drop it."
        ) from error
    return [_parsed(cell, column.type) for cell in cells] if _JSON in str(column.type) else cells


def _times_as_text(column: Any, *, only_nanoseconds: bool) -> Any:
    """Cast times that Python's `datetime` cannot hold to strings."""
    import pyarrow
    from pyarrow import types

    def changed(field: Any) -> Any:
        kind = field.type
        if types.is_temporal(kind) and (getattr(kind, "unit", None) == "ns" or not only_nanoseconds):
            kind = pyarrow.string()
        elif types.is_struct(kind):
            kind = pyarrow.struct(map(changed, kind))
        elif types.is_map(kind):
            kind = pyarrow.map_(changed(kind.key_field), changed(kind.item_field))
        elif hasattr(kind, "value_field") and (item := changed(kind.value_field)) != kind.value_field:
            kind = pyarrow.large_list(item)
        elif types.is_dictionary(kind) and types.is_temporal(kind.value_type):
            kind = changed(field.with_type(kind.value_type)).type
        return field.with_type(kind)

    kind = changed(pyarrow.field("", column.type)).type
    return column if kind == column.type else column.cast(kind)


def _parsed(value: Any, kind: Any) -> Any:
    """Parse JSON extension values, in which `datasets` stores objects whose keys differ from row to row."""
    if isinstance(value, dict):
        return {name: _parsed(item, kind.field(name).type) for name, item in value.items()}
    if isinstance(value, list) and hasattr(kind, "value_type"):
        return [_parsed(item, kind.value_type) for item in value]
    try:
        return json.loads(value) if value and str(kind) == _JSON else value
    except (ValueError, RecursionError):
        return value


def _record(reading: Reading, number: int, row: dict[str, Any], chosen: list[str] | None) -> Record | None:
    for name in chosen or row:
        if isinstance(row[name], bytes):  # some writers store strings as binary
            try:
                row[name] = row[name].decode()
            except UnicodeDecodeError:
                reading.reject(number, f"{name!r} is not valid UTF-8. Convert the column to strings")
                return None
    record = reading.record(
        number, {name: row[name] for name in chosen} if chosen else next(iter(row.values()))
    )
    if record and len(record[1] or "") > reading.options.max_record_bytes:
        raise reading.too_large(number)
    return (number, record[1], row) if record and chosen else record
