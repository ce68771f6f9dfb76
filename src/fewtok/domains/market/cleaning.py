"""Turning a parsed table into one series per instrument: which rows are kept, dropped or refused."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewtok.corpus.reader_context import Reading
from fewtok.domains.market.columns import AMOUNTS, BARS, BOOK, PRICES
from fewtok.domains.market.parsing import NO_TIME, decimal_mark, read_numbers, read_times
from fewtok.domains.market.steps import CANCEL, LIMIT, TRADE, UNKNOWN, Series
from fewtok.domains.market.tables import Cells, reject_rows
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import warn

HALT = 3
MIN_VALUE, MAX_VALUE = 1e-30, 1e30  # of prices and sizes: their sums, squares and ratios stay finite
# LOBSTER's numbers, Databento's letters, and words.
_EVENTS = {
    **dict.fromkeys(["4", "5", "6", "t", "f", "trade", "fill", "execute", "execution"], TRADE),
    **dict.fromkeys(["2", "3", "c", "cancel", "cancellation", "delete", "deleted"], CANCEL),
    **dict.fromkeys(["1", "a", "limit", "add", "new", "created"], LIMIT),
    **dict.fromkeys(["7", "halt"], HALT),
}


def read_series(cells: Cells, messages: Cells | None = None) -> Iterator[Series]:
    """The table's instruments, by name. A LOBSTER book takes its times and events from `messages`."""
    kind, reading = cells.layout.kind, cells.reading
    roles = [*PRICES[kind], *_amounts(cells)]
    mark = decimal_mark(cells, roles)
    numbers = {role: read_numbers(cells, role, mark) for role in roles}
    columns = {role: values for role, (values, _) in numbers.items()}
    if not any((abs(columns[role]) > 0).any() for role in AMOUNTS[kind] if role in columns):
        columns = {role: columns[role] for role in PRICES[kind]}  # as in feeds of currencies, which have none
    # Notes, and the header again in files joined by `cat`, are rows without a single price.
    kept = ~np.logical_and.reduce([np.isnan(columns[role]) for role in PRICES[kind]])
    absent = ~kept & cells.filled()
    for role, (_, bad) in numbers.items():
        cells.reject(bad & kept, role, "which is not a number. Mend it")
        kept &= ~bad

    lacking = _lacks_a_side(columns) if kind == BOOK else _lacks_a_price(columns)
    _drop_rows(reading, cells.lines[absent | kept & lacking], "a price is missing")
    kept &= ~lacking
    for role, values in columns.items():
        cells.reject(kept & (values < 0), role, "and it cannot be negative. Mend it")
        extreme = (values > MAX_VALUE) | (values > 0) & (values < MIN_VALUE)
        cells.reject(kept & extreme, role, f"which is outside {MIN_VALUE:g} to {MAX_VALUE:g}. Mend it")
        kept &= ~(values < 0) & ~extreme
    if kind == BOOK:
        crossed = kept & (columns["bid"] > columns["ask"])
        _drop_rows(reading, cells.lines[crossed], "the book is crossed, with the bid above the ask")
        columns["event"] = _events(messages or cells)
        kept &= ~crossed & (columns["event"] != HALT)
    else:
        cells.reject(kept & (columns["high"] < columns["low"]), "high", "which is below the low. Mend it")
        kept &= columns["high"] >= columns["low"]

    zeros = np.zeros(len(kept))
    columns |= {role: np.nan_to_num(columns.get(role, zeros)) for role in AMOUNTS[kind]}
    times = np.full(len(kept), NO_TIME)
    times[kept] = read_times((messages or cells).keep(kept), mark)
    table = Series(kind, reading.source, cells.layout.instrument, cells.lines, times, columns)
    for name, rows in _instruments(cells, times != NO_TIME):
        yield _in_order((messages or cells).reading, replace(table.take(rows), instrument=name))


def _amounts(cells: Cells) -> list[str]:
    wanted = AMOUNTS[cells.layout.kind]
    found = [role for role in wanted if role in cells.columns]
    if 0 < len(found) < len(wanted):
        message = (
            f"{cells.reading.source}: {cells.layout.name_of(found[0])!r} is not used, since the other side "
            "has no sizes. Name the two columns 'bid_size' and 'ask_size'."
        )
        warn(message)
        return []
    return found


def _lacks_a_side(columns: dict[str, Array]) -> Array:
    """Rows with an empty side: no price, a price of 0 or, as LOBSTER writes it, a dummy price of no size."""
    lacking = _lacks_a_price({role: columns[role] for role in PRICES[BOOK]})
    for role in AMOUNTS[BOOK]:
        if role in columns:
            lacking |= ~(abs(columns[role]) > 0)
    return lacking


def _lacks_a_price(columns: dict[str, Array]) -> Array:
    return ~np.logical_and.reduce([abs(values) > 0 for role, values in columns.items() if role != "volume"])


def _drop_rows(reading: Reading, lines: Array, reason: str) -> None:
    if len(lines):
        reading.skipped += len(lines)
        rows = f"{len(lines):,} row{'s' * (len(lines) > 1)}"
        place = f"The first is {reading.unit} {lines[0]}"
        warn(f"{reading.source}: left out {rows} where {reason}. {place}.")


def _factorized(column: Any) -> tuple[list[str], Array]:
    text = pc.utf8_trim(column.cast(pa.string()), ' "').fill_null("")
    names = sorted(pc.unique(text).to_pylist())
    return names, pc.index_in(text, pa.array(names, pa.string())).to_numpy()


def _events(cells: Cells) -> Array:
    if "event" not in cells.columns:
        return np.full(len(cells.lines), UNKNOWN, np.int8)
    names, codes = _factorized(cells.columns["event"])
    return np.array([_EVENTS.get(name.lower().removesuffix(".0"), UNKNOWN) for name in names], np.int8)[codes]


def _instruments(cells: Cells, kept: Array) -> list[tuple[str, Array]]:
    rows = np.flatnonzero(kept)
    if "instrument" not in cells.columns or not len(rows):
        return [(cells.layout.instrument, rows)]
    names, codes = _factorized(cells.keep(kept).columns["instrument"])
    groups = np.split(rows[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes))[:-1])
    if len(names) > 1 and not names[0]:
        reject_rows(cells.reading, cells.lines[groups[0]], "the row names no instrument. Fill it in")
        return list(zip(names[1:], groups[1:], strict=True))
    return list(zip(names, groups, strict=True))


def _in_order(reading: Reading, series: Series) -> Series:
    earlier, later = series.times[:-1], series.times[1:]
    if np.count_nonzero(later < earlier) > np.count_nonzero(later > earlier):
        series = series.take(slice(None, None, -1))
    late = series.times < np.maximum.accumulate(series.times)
    if late.any():
        before, after = series.times[late.argmax() - 1 :][:2].astype("M8[ns]")
        problem = (
            f"the time, {_short(after)}, is out of order beside {_short(before)}. Sort the rows by time, "
            "give local times their zone, and name different instruments in a column 'symbol'"
        )
        reject_rows(reading, series.lines[late], problem)
        series = series.take(~late)
    if series.kind == BARS and (again := np.append(False, np.diff(series.times) == 0)).any():
        differs = np.logical_or.reduce([np.append(False, np.diff(c) != 0) for c in series.columns.values()])
        _drop_rows(reading, series.lines[again & ~differs], "a bar is repeated")
        problem = (
            "two different bars have the same time. Keep one, write the times in full, "
            "or name different instruments in a column 'symbol'"
        )
        reject_rows(reading, series.lines[again & differs], problem)
        series = series.take(~again)
    return series


def _short(time: np.datetime64) -> str:
    return str(np.datetime_as_string(time, unit="auto"))
