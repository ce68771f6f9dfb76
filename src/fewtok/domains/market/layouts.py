"""Detecting a market file's layout (delimiter, header row, columns) from its name and first rows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from fewtok.corpus import ReadOptions, Source, fields, formats
from fewtok.corpus.formats import csv_tables, parquet, plain_text
from fewtok.corpus.reader_context import Reading
from fewtok.domains.market import columns
from fewtok.domains.market.columns import BARS, BOOK, PRICES
from fewtok.runtime.errors import InputError, MissingExtra
from fewtok.runtime.imports import require

MESSAGES = "messages"  # the half of a LOBSTER book that has its times
MAX_COLUMNS = 5000

_Rows = list[tuple[int, list[str]]]
_NUMBER = re.compile(r"\W{0,3}\d[\d.,'’\s]*([eE][+-]?\d+)?\W{0,3}")
_MENTIONS_PRICES = re.compile(rb"(?i)\A[\s\"]*-?\d|low|bid|price|px|\b(l|bp\d*)\b")
_LOBSTER_BOOK = ("ask", "ask_size", "bid", "bid_size")
_BINANCE = ("time", "open", "high", "low", "close", "volume")
_SAMPLE_ROWS = 60


@dataclass(frozen=True)
class Layout:
    """Where a table's data is in its file. A role is what a column holds, such as `bid` or `time`."""

    kind: str
    places: Mapping[str, int]  # the column of each role
    names: Sequence[str]  # of all columns; the roles themselves where there is no header
    delimiter: str | None = None  # None in Parquet
    first_line: int = 1  # of the data
    instrument: str = ""  # where no column names it
    lobster: bool = False
    has_text: bool = False  # whether it may as well be a table of documents

    def name_of(self, role: str) -> str:
        return self.names[self.places[role]] or role


class MarketFile:
    """An input, open at its start. `layout` is None if it holds no market's table."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.reading = reading = Reading(source, options)
        self.raw = reading.open()
        self.parquet: Any = None
        self.layout: Layout | None = None
        reader = formats.choose(reading)
        if reader is parquet.read:
            reading.unit = "row"
            self.layout = self._open_parquet()
        elif reader in (csv_tables.read, plain_text.read) and _MENTIONS_PRICES.search(
            reading.stream.peek(1 << 14)
        ):
            self.layout = _find_table(reading, named_as_table=reader is csv_tables.read)

    def batches(self, names: list[str]) -> Iterator[Any]:
        """Of a Parquet file."""
        return parquet.batches(self.reading, self.parquet, names, self._size)

    def _open_parquet(self) -> Layout | None:
        source = self.reading.source
        library = require("pyarrow.parquet", extra="market", purpose=f"Reading {source}")
        arrow = require("pyarrow", extra="market", purpose=f"Reading {source}")
        try:
            content = (
                arrow.OSFile(source.path)
                if self.reading.seekable
                else arrow.BufferReader(b"".join(self.reading.stream))
            )
            self.parquet, self._size = library.ParquetFile(content), content.size()
            names = self.parquet.schema_arrow.names
            if (layout := layout_of(names)) is None:
                return None
            first = next(self.batches(names), None)
            texts = [
                cells.to_pylist() if "string" in str(cells.type) else [None] * len(cells)
                for cells in (first.slice(0, _SAMPLE_ROWS).columns if first else ())
            ]
            prose = _has_prose(layout, zip(*texts, strict=True))
        except (arrow.ArrowException, OSError, UnicodeDecodeError) as error:
            raise parquet.unreadable(source, error) from error
        return replace(layout, has_text=layout.has_text or prose)


def is_market(source: Source, reading: ReadOptions = ReadOptions()) -> bool:  # noqa: B008
    """Whether a file holds a market's table, usable or not, and nothing that could be meant as its text."""
    if source.size is None or reading.text_field is not None or reading.format == "text":
        return False
    try:
        layout = MarketFile(source, reading).layout
    except (InputError, MissingExtra):  # the reader of text will meet the same fault, and report it
        return False
    return layout is not None and not layout.has_text


def layout_of(names: Sequence[str]) -> Layout | None:
    found = columns.recognise(names)
    return Layout(*found, names, has_text=bool(fields.matching(names, None))) if found else None


def _find_table(reading: Reading, *, named_as_table: bool) -> Layout | None:
    for delimiter in csv_tables.DELIMITERS:
        rows = csv_tables.sample_rows(reading, delimiter)
        layout = _headerless(rows, PurePath(reading.source.path).name.lower()) or _under_header(rows)
        if layout is None:
            continue
        body = [row for line, row in rows if line >= layout.first_line]
        # A page of prose may quote a table of prices.
        quoted = not named_as_table and any(len(row) != len(layout.names) for _, row in rows)
        prose = _has_prose(layout, (row for row in body if len(row) == len(layout.names)))
        return replace(layout, delimiter=delimiter, has_text=layout.has_text or quoted or prose)
    return None


def _under_header(rows: _Rows) -> Layout | None:
    for index, (line, row) in enumerate(rows):
        is_names = 2 <= len(row) <= MAX_COLUMNS and not any(map(_NUMBER.fullmatch, row[1:]))
        if not is_names or not (layout := layout_of(row)):
            continue
        names, below, instrument = [cell.strip() for cell in row], rows[index + 1 :], ""
        if below and below[0][1][0] == "Ticker":  # yfinance: a row of tickers, and then one for the index
            names[0], instrument = "Date", below[0][1][-1]
            below = below[1:] if len(below) < 2 or any(below[1][1][1:]) else below[2:]
        width = Counter(len(row) for _, row in below).most_common(1)[0][0] if below else len(names)
        if "time" not in layout.places and width == len(names) + 1:  # R leaves out the index's name
            names = ["", *names]
        layout = layout_of(names)
        if layout and (not below or any(_has_prices(row, layout) for _, row in below)):
            first_line = below[0][0] if below else line + 1
            return replace(layout, first_line=first_line, instrument=instrument)
    return None


def _has_prices(row: list[str], layout: Layout) -> bool:
    places = [layout.places[role] for role in PRICES[layout.kind]]
    return all(place < len(row) and _NUMBER.fullmatch(row[place]) for place in places)


def _headerless(rows: _Rows, file_name: str) -> Layout | None:
    """LOBSTER's two files, known by their names, and Binance's bars, known by their closing times."""
    if not rows or len(rows[0][1]) < 4 or not all(map(_NUMBER.fullmatch, rows[0][1][:6])):
        return None
    line, row = rows[0]
    roles: Sequence[str]
    if "orderbook" in file_name and len(row) % 4 == 0:
        kind, roles = BOOK, _LOBSTER_BOOK
    elif "message" in file_name and len(row) in (6, 7):
        kind, roles = MESSAGES, ("time", "event")
    elif len(row) == 12 and len(row[0]) == len(row[6]) >= 13 and row[6].endswith("999"):
        kind, roles = BARS, _BINANCE
    else:
        return None
    names = [*roles, *[""] * (len(row) - len(roles))]
    places = {role: place for place, role in enumerate(roles)}
    return Layout(kind, places, names, first_line=line, lobster=kind != BARS)


def _has_prose(layout: Layout, rows: Iterable[Sequence[str | None]]) -> bool:
    """Whether a cell holds five words, or a long run of a script without spaces. Instrument names may."""
    cells = [
        cell for row in rows for at, cell in enumerate(row) if cell and at != layout.places.get("instrument")
    ]
    return any(
        len(re.findall(r"[^\W\d_]{2,}", cell)) >= 5 or re.search(r"[^\W\d_]{30}", cell) for cell in cells
    )
