"""Loading the needed columns of a market's CSV or Parquet file into Arrow, with each row's line number."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fewtok.corpus.formats import parquet
from fewtok.corpus.reader_context import Reading
from fewtok.domains.market.layouts import Layout, MarketFile
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError
from fewtok.runtime.threads import machine_memory

BLOCK = 2 << 20
MAX_ROW_BYTES = 1 << 20
MAX_CELL_BYTES = 1000  # in Parquet
ROW_BYTES = 300  # of memory, for each row of the file that is being read
_MISSING = [*pyarrow.csv.ConvertOptions().null_values, "None", "NaT", "-", "--", "."]


@dataclass(frozen=True)
class Cells:
    """The unparsed columns of one table."""

    reading: Reading
    layout: Layout
    columns: dict[str, Any]  # by role
    lines: Array

    @classmethod
    def of_table(cls, reading: Reading, layout: Layout, table: Any) -> "Cells":
        columns = {}
        for role, place in layout.places.items():
            column = table.column(table.column_names.index(layout.names[place]))
            try:
                columns[role] = _castable(column)
            except pa.ArrowException:
                raise InputError(
                    f"{reading.source}: {layout.name_of(role)!r} holds {column.type}, which is not numbers, "
                    "times or valid text. Give each level or price a column of its own."
                ) from None
        return cls(reading, layout, columns, np.arange(1, table.num_rows + 1))

    def filled(self) -> Array:
        return _filled(self.columns.values())

    def keep(self, wanted: Array) -> "Cells":
        if wanted.all():
            return self
        columns = {role: column.filter(pa.array(wanted)) for role, column in self.columns.items()}
        return Cells(self.reading, self.layout, columns, self.lines[wanted])

    def reject(self, bad: Array, role: str, problem: str) -> None:
        """Raise for the first bad row, quoting its cell, or count them all under `--on-error skip`."""
        if bad.any():
            cell = str(self.columns[role].slice(int(bad.argmax()), 1).cast(pa.string())[0].as_py() or "")
            if "\ufffd" in cell:
                problem = "which is not valid UTF-8. Name the file's encoding in --encoding"
            problem = f"{self.layout.name_of(role)!r} holds {cell[:40]!r}, {problem}"
            reject_rows(self.reading, self.lines[bad], problem)


def _castable(column: Any) -> Any:
    """A column that the readers of numbers and times can cast, and that a message can quote."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_timestamp(column.type):  # in UTC, so that Arrow need not know the zone's name
        column = column.cast(pa.timestamp(column.type.unit))
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_timestamp, pa.types.is_date
    if not any(is_kind(column.type) for is_kind in kinds):
        column = column.cast(pa.string())
    column.validate(full=True)
    return column.cast(pa.float32()) if column.type == pa.float16() else column


def _check_cells(reading: Reading, batch: Any) -> None:
    """Refuse very long strings. One entry of a Parquet dictionary may be repeated in every row."""
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        values = column.dictionary if pa.types.is_dictionary(column.type) else column
        is_text = str(values.type) in ("string", "large_string", "binary", "large_binary")
        if is_text and (pc.max(pc.binary_length(values)).as_py() or 0) > MAX_CELL_BYTES:
            raise InputError(
                f"{reading.source}: {name!r} holds a cell of over {MAX_CELL_BYTES:,} bytes, which is no "
                "price, time or name. Mend it."
            )


def _filled(columns: Iterable[Any]) -> Array:
    return reduce(pc.or_, (column.is_valid() for column in columns)).to_numpy()


def _check_rows(reading: Reading, rows: int) -> None:
    if rows > (most := machine_memory() // ROW_BYTES):
        raise InputError(
            f"{reading.source} has more than {most:,} rows, which is all that this machine's memory holds. "
            "Divide it by day or by instrument."
        )


def reject_rows(reading: Reading, lines: Array, problem: str) -> None:
    if len(lines):
        reading.reject(int(lines[0]), problem)
        reading.skipped += len(lines) - 1


def read_cells(file: MarketFile, layout: Layout) -> Cells:
    reading = file.reading
    if file.parquet:
        _check_rows(reading, file.parquet.metadata.num_rows)
        try:
            names = sorted({layout.names[place] for place in layout.places.values()})
            batches, held = [], 0
            for batch in file.batches(names):
                _check_cells(reading, batch)
                _check_rows(reading, (held := held + batch.nbytes) // ROW_BYTES)
                batches.append(batch)
            table = pa.Table.from_batches(batches) if batches else file.parquet.schema_arrow.empty_table()
            return Cells.of_table(reading, layout, table)
        except (pa.ArrowException, OSError) as error:
            raise parquet.unreadable(reading.source, error) from error
    parts, lines = [pa.table({role: pa.array([], pa.string()) for role in layout.places})], [np.arange(0)]
    line = layout.first_line
    for block in _blocks(reading, layout.first_line):
        table, numbers, rows = _parse(reading, layout, block, line)
        filled = _filled(table.columns)
        parts.append(table.filter(pa.array(filled)))
        lines.append(numbers[filled])
        line += rows
        _check_rows(reading, sum(map(len, lines)))
    table = pa.concat_tables(parts)
    return Cells(reading, layout, {role: table[role] for role in layout.places}, np.concatenate(lines))


def _blocks(reading: Reading, first_line: int) -> Iterator[bytes]:
    """Blocks of whole lines from `first_line` on, as valid UTF-8, which Arrow's handler of bad rows needs."""
    ends = islice(re.finditer(rb"\r\n?|\n", reading.stream.peek(BLOCK)), first_line - 1)
    starts = [0, *(end.end() for end in ends)]
    if len(starts) < first_line:
        return
    reading.stream.read(starts[-1])
    rest = b""
    while block := rest + (fresh := reading.stream.read(BLOCK)):
        end = (block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1) if fresh else len(block)
        block, rest = block[:end], block[end:]
        if len(rest) > MAX_ROW_BYTES:
            raise InputError(
                f"{reading.source} has a row of over {MAX_ROW_BYTES >> 20} MiB. Restore the file."
            )
        if block:
            yield block if block.isascii() else block.decode(errors="replace").encode()


def _parse(reading: Reading, layout: Layout, block: bytes, line: int) -> tuple[Any, Array, int]:
    """A block's cells by role, their lines, and how many rows the block had."""
    uneven: list[tuple[int, str]] = []

    def set_aside(row: Any) -> str:
        uneven.append((row.number - 1, row.text))
        return "skip"

    names = [str(place) for place in range(len(layout.names))]
    wanted = [names[place] for place in layout.places.values()]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            # Only on one thread does Arrow number the rows that it sets aside.
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter,
                newlines_in_values=b'"' in block,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(wanted, pa.string()),
                null_values=_MISSING,
                strings_can_be_null=True,
                include_columns=wanted,
            ),
        ).rename_columns(list(layout.places))
    except pa.ArrowInvalid as error:
        raise reading.error(line, f"the table cannot be read from here on ({error}). Mend it") from error
    rows = table.num_rows + len(uneven)
    # Arrow takes all that follows a quote which is never closed for one cell, and says nothing.
    if b'"' in block and block.count(b'"') % 2 and rows < block.count(b"\n"):
        raise reading.error(
            line + rows - 1, "a quoted cell is not closed. Close it, and double the quotes inside it"
        )
    lines = line + np.delete(np.arange(rows), [number for number, _ in uneven])
    fitted = {line + n: row for n, text in uneven if (row := _fit_row(reading, layout, line + n, text))}
    if fitted:
        more = {
            role: pa.array([None if row[at] in _MISSING else row[at] for row in fitted.values()], pa.string())
            for role, at in layout.places.items()
        }
        lines = np.append(lines, list(fitted))
        table, lines = pa.concat_tables([table, pa.table(more)]).take(lines.argsort()), np.sort(lines)
    return table, lines, rows


def _fit_row(reading: Reading, layout: Layout, line: int, text: str) -> list[str] | None:
    """Pad or trim a row of the wrong width, if only empty or unused cells are missing or extra."""
    width = len(layout.names)
    try:
        row = next(csv.reader([text], delimiter=str(layout.delimiter), skipinitialspace=True), [])
    except csv.Error as error:
        reading.reject(line, f"the row cannot be read ({error}). Mend it")
        return None
    if sum(bool(cell.strip()) for cell in row) <= 1:  # a note, which is left out with the rows without prices
        return (row + [""] * width)[:width]
    if len(row) > max(layout.places.values()) and not "".join(row[width:]).strip():
        return row
    reading.reject(
        line,
        f"the table has {width} columns and this row has {len(row)} cells. "
        f"Complete the row, and put double quotes around cells that hold {layout.delimiter!r}",
    )
    return None
