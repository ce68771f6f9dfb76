"""Reading market files (CSV, Parquet, LOBSTER pairs) and in-memory tables as series."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewtok.corpus import Inputs, ReadOptions, Source, expand
from fewtok.corpus.corpus import manifest_entry
from fewtok.corpus.messages import warn_left_out
from fewtok.corpus.reader_context import Reading
from fewtok.corpus.streams import COMPRESSED_SUFFIXES
from fewtok.domains.market import columns
from fewtok.domains.market.columns import BOOK, PRICES, TAPE
from fewtok.domains.market.layouts import MAX_COLUMNS, MESSAGES, Layout, MarketFile, layout_of
from fewtok.domains.market.steps import Series
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.imports import require
from fewtok.runtime.storage import url_of

if TYPE_CHECKING:
    from fewtok.domains.market.tables import Cells

NEEDED = (
    "Give a CSV or Parquet file of book snapshots (columns such as time, bid_price, bid_size, ask_price, "
    "ask_size), of bars (time, open, high, low, close, volume), or LOBSTER's orderbook file with its "
    "message file beside it."
)
_LOBSTER_UNIT = 10_000  # its prices per dollar
_LOBSTER_NAME = re.compile(r"(.+)_((?:19|20)\d\d-\d\d-\d\d)_")
_TABLE = Source("the table", "<table>", None)


class MarketFiles:
    """Iterating gives the series of each file in turn, and fills `entries` and `skipped`."""

    def __init__(self, inputs: Inputs, reading: ReadOptions) -> None:
        require("pyarrow", extra="market", purpose="Reading market data")
        self.sources, self.options = expand(inputs), reading
        self.entries: dict[Path, dict[str, Any]] = {}  # as `Corpus.manifest` lists them
        self.skipped = 0
        self._names = {Path(source.path).resolve(): source.name for source in self.sources}

    def __iter__(self) -> Iterator[Series]:
        self.entries, self.skipped = {}, 0
        others: dict[str, InputError] = {}
        for source in self.sources:
            if Path(source.path).resolve() in self.entries:  # the other half of a LOBSTER book
                continue
            file = MarketFile(source, self.options)
            if file.layout and file.layout.kind != TAPE:
                yield from self._lobster(file) if file.layout.lobster else self._table(file, file.layout)
            elif source.named:
                raise _unusable(source, file.layout)
            else:
                others[source.path] = _unusable(source, file.layout)
        if not self.entries:
            raise next(iter(others.values()), InputError(f"There is no market file to read. {NEEDED}"))
        warn_left_out(list(others), "other", "Only book snapshots and bars are read as market data.")

    def manifest(self) -> list[dict[str, Any]]:
        return sorted((dict(entry) for entry in self.entries.values()), key=lambda entry: entry["name"])

    def _table(self, file: MarketFile, layout: Layout) -> list[Series]:
        from fewtok.domains.market.cleaning import read_series

        _check_columns(file.reading.source, layout)
        series = list(read_series(self._cells(file, layout)))
        self._count_skipped(file.reading)
        return series

    def _lobster(self, file: MarketFile) -> list[Series]:
        import numpy as np

        from fewtok.domains.market.cleaning import read_series

        halves = {}
        for half in file, MarketFile(_paired_file(file, self.sources), self.options):
            if not (half.layout and half.layout.lobster):
                raise InputError(
                    f"{half.reading.source} is not as LOBSTER writes it: numbers, with no header. Restore it."
                )
            halves[half.layout.kind] = self._cells(half, half.layout)
        book, messages = halves[BOOK], halves[MESSAGES]
        if len(book.lines) != len(messages.lines) or book.reading.skipped or messages.reading.skipped:
            raise InputError(
                f"{book.reading.source} has {len(book.lines):,} sound rows and {messages.reading.source} has "
                f"{len(messages.lines):,}, and they must match row by row. Download both again."
            )
        (series,) = read_series(book, messages)
        self._count_skipped(book.reading, messages.reading)
        prices = {role: series.columns[role] / _LOBSTER_UNIT for role in PRICES[BOOK]}
        series = replace(series, columns={**series.columns, **prices})
        if named := _LOBSTER_NAME.match(Path(series.source.path).name):
            try:
                midnight = np.datetime64(named[2], "ns").astype(np.int64)
            except ValueError:
                raise InputError(f"{series.source}: {named[2]} is no date. Restore the name.") from None
            series = replace(series, instrument=named[1], times=series.times + midnight)
        return [series]

    def _cells(self, file: MarketFile, layout: Layout) -> "Cells":
        from fewtok.domains.market.tables import read_cells

        cells = read_cells(file, layout)
        for _ in file.reading.stream:  # the hash covers what Parquet's reader did not need
            pass
        path = Path(file.raw.source.path).resolve()
        source = replace(file.raw.source, name=self._names.get(path, file.raw.source.name))
        self.entries[path] = manifest_entry(source, file.raw.position, file.raw.digest.hexdigest())
        return cells

    def _count_skipped(self, *readings: Reading) -> None:
        for reading in readings:
            self.skipped += reading.skipped
            if reading.first_fault:
                warn(f"Skipped bad rows. The first: {reading.first_fault}")


def table_series(data: Any, options: ReadOptions) -> list[Series]:
    """The series in a DataFrame, an Arrow table or a mapping of columns."""
    arrow = require("pyarrow", extra="market", purpose="Reading market data")
    from fewtok.domains.market.cleaning import read_series
    from fewtok.domains.market.tables import Cells

    try:
        # Only `from_pandas` keeps the index, where the times often are.
        table = arrow.Table.from_pandas(data) if hasattr(data, "iloc") else arrow.table(data)
    except (arrow.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"The table cannot be read ({error}). Give each column its own name, and values of one type."
        ) from error
    layout = layout_of(table.column_names)
    if layout is None or layout.kind == TAPE:
        raise _unusable(_TABLE, layout)
    _check_columns(_TABLE, layout)
    return list(read_series(Cells.of_table(Reading(_TABLE, options, unit="row"), layout, table)))


def _unusable(source: Source, layout: Layout | None) -> InputError:
    if layout is None:
        return InputError(
            f"{source} has no header that names a book's or a bar's prices, in up to {MAX_COLUMNS:,} "
            f"columns. {NEEDED}"
        )
    return InputError(
        f"{source} lists single orders or trades, which do not show the best bid and ask. Replay orders "
        f"into a book with a row for each change, or sum trades into bars. {NEEDED}"
    )


def _check_columns(source: Source, layout: Layout) -> None:
    if "time" not in layout.places:
        raise InputError(f"{source} has no column of times. Name it 'time' or 'date'.")
    for role in PRICES[layout.kind]:
        if columns.is_repeated(layout.names, layout.places[role]):
            raise InputError(
                f"{source} has the column {layout.name_of(role)!r} more than once. Save a row for each "
                "instrument and time, with the instrument in a column 'symbol'."
            )


def _paired_file(file: MarketFile, given: list[Source]) -> Source:
    """The other file of a LOBSTER pair: in the same folder on disk, or among the inputs at a URL."""
    source = file.reading.source
    is_book = file.layout and file.layout.kind == BOOK
    this, other = ("orderbook", "message") if is_book else ("message", "orderbook")
    path = Path(source.path)
    wanted = re.sub(f"(?i){this}(?!.*{this})", other, _unpacked_name(path))

    def is_wanted(beside: Path) -> bool:
        return beside.parent == path.parent and _unpacked_name(beside).lower() == wanted.lower()

    if is_remote := url_of(source.path):
        if found := next((each for each in given if is_wanted(Path(each.path))), None):
            return found
    else:
        for beside in filter(Path.is_file, filter(is_wanted, sorted(path.parent.iterdir()))):
            name = source.name.removesuffix(path.name) + beside.name
            return Source(str(beside), name, beside.stat().st_size)
    holds = "times and events" if is_book else "prices"
    raise InputError(
        f"{source} is one of LOBSTER's two files. Put {wanted}, with the {holds}, beside it"
        + (", and give both or their folder." if is_remote else ".")
    )


def _unpacked_name(path: Path) -> str:
    return path.stem if path.suffix in COMPRESSED_SUFFIXES else path.name
