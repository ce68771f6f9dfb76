"""One instrument's series of rows, measured in steps of a few rows. A step becomes one symbol."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewtok.corpus import Source
from fewtok.domains.market.columns import BARS, BOOK
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.kernels import kernel

ROWS_PER_SYMBOL = {BOOK: 5, BARS: 1}
VOLUME_SPAN = 252  # steps: the paper's year of daily bars
TRADE, CANCEL, LIMIT = range(3)
UNKNOWN = -1  # an event that the file does not name


@dataclass(frozen=True, eq=False)
class Series:
    """One instrument's rows from one file, validated and in order of time."""

    kind: str
    source: Source
    instrument: str  # empty if the file does not name it
    lines: Array
    times: Array  # int64 nanoseconds
    # A book has bid, ask, bid_size, ask_size and event; bars have open, high, low, close and volume.
    # Sizes and volumes that the file lacks are 0.
    columns: Mapping[str, Array]

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: Array | slice) -> "Series":
        columns = {role: column[rows] for role, column in self.columns.items()}
        return Series(self.kind, self.source, self.instrument, self.lines[rows], self.times[rows], columns)


@dataclass(frozen=True, eq=False)
class Steps:
    """Nothing that is measured of a step depends on a later row, or on anything fitted."""

    kind: str
    source: Source
    instrument: str
    quotes: Array  # the distinct prices of a book, from which its tick is told
    lines: Array  # of each step's last row, as are `times` and `prices`
    times: Array
    prices: Array  # the mid or the close
    move: Array  # a book's in its currency; a bar's as a log return
    moved: Array  # whether the price changed at all, even if it came back
    spread: Array  # as a share of the price; a bar's range stands for it
    spread_change: Array  # in the unit of `move`
    spread_moved: Array
    imbalance: Array  # -1 to 1
    event: Array  # a book's last; bars have none
    seconds: Array
    volume: Array  # the mean size at the best quotes, or the volume traded
    variance: Array  # the sum of squared log returns

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def relative_volume(self) -> tuple[Array, Array]:
        """log(volume / the median of earlier steps), or 0 before any had volume; and their deviation."""
        with np.errstate(divide="ignore"):
            logs = np.log(self.volume)
        median, deviation = median_and_deviation(logs, VOLUME_SPAN)
        return np.where(np.isnan(median), 0, logs - median), np.nan_to_num(deviation)

    def future_returns(self, horizon: int) -> Array:
        """The log return over the `horizon` steps after each; NaN where the series ends first."""
        returns = np.full(len(self), np.nan)
        # Rounded, because two sums of a bid and an ask that are equal on paper may differ in the last bit.
        returns[:-horizon] = np.log(self.prices[horizon:] / self.prices[:-horizon]).round(12)
        return returns


def measure_all(found: Iterable[Series], rows_per_symbol: int | None) -> Iterator[Steps]:
    """The steps of each series that is long enough for one. At least one series must be."""
    short, measured = [], False
    for series in found:
        rows = rows_per_symbol or ROWS_PER_SYMBOL[series.kind]
        if len(series) > rows:
            measured = True
            yield measure(series, rows)
        else:
            of = f" of {series.instrument!r}" if series.instrument else ""
            short.append(f"{series.source} has too few usable rows{of}: the first symbol takes {rows + 1}")
    if not measured:
        raise InputError(f"{short[0]}. Give a longer file.")
    if short:
        warn(f"Left out {len(short):,} short series. {short[0]}.")


def measure(series: Series, rows: int) -> Steps:
    """The first row is only a starting point, and last rows that do not fill a step are left out."""
    count = (len(series) - 1) // rows
    series = series.take(slice(count * rows + 1))
    columns = series.columns
    prices = (columns["bid"] + columns["ask"]) / 2 if series.kind == BOOK else columns["close"]
    squares = np.diff(np.log(prices)).round(12) ** 2
    return Steps(
        kind=series.kind,
        source=series.source,
        instrument=series.instrument,
        lines=series.lines[rows::rows].copy(),
        times=series.times[rows::rows].copy(),
        prices=prices[rows::rows].copy(),
        seconds=np.diff(series.times[::rows]).view(np.uint64) / 1e9,  # an int64 holds only 292 years
        variance=squares.reshape(-1, rows).sum(axis=1),
        **(_book if series.kind == BOOK else _bars)(series, prices, squares, rows),
    )


def _book(series: Series, mid: Array, squares: Array, rows: int) -> dict[str, Any]:
    bid, ask, bid_size, ask_size = (series.columns[role] for role in ("bid", "ask", "bid_size", "ask_size"))
    spread, size = ask - bid, bid_size + ask_size
    bid_step, ask_step = np.diff(bid), np.diff(ask)
    # Snapshots do not say what happened. docs/dna-and-markets.md gives how often this guess is right.
    eaten = (bid_step == 0) & (np.diff(bid_size) < 0) | (ask_step == 0) & (np.diff(ask_size) < 0)
    guess = np.where(eaten, TRADE, np.where((bid_step < 0) | (ask_step > 0), CANCEL, LIMIT))
    named = series.columns["event"][1:]
    return {
        "quotes": np.union1d(np.unique(bid), np.unique(ask)),
        "move": np.diff(mid[::rows]),
        "moved": squares.reshape(-1, rows).any(axis=1),
        "spread": (spread / mid)[rows::rows].copy(),
        "spread_change": np.diff(spread[::rows]),
        "spread_moved": (abs(np.diff(spread)) > 1e-12 * mid[1:]).reshape(-1, rows).any(axis=1),
        "imbalance": _share(bid_size[rows::rows] - ask_size[rows::rows], size[rows::rows]),
        "event": np.where(named == UNKNOWN, guess, named)[rows - 1 :: rows].astype(np.int8),
        "volume": size[1:].reshape(-1, rows).mean(axis=1),
    }


def _bars(series: Series, close: Array, squares: Array, rows: int) -> dict[str, Any]:
    # Vendors' opens and closes can lie a little outside the range, which then takes them in.
    ends = [series.columns[role] for role in ("open", "high", "low", "close")]
    highs, lows = np.maximum.reduce(ends), np.minimum.reduce(ends)
    high, low = highs[1:].reshape(-1, rows).max(axis=1), lows[1:].reshape(-1, rows).min(axis=1)
    last = close[rows::rows]
    spread = (high - low) / last
    return {
        "quotes": np.zeros(0),
        "move": np.diff(np.log(close[::rows])),
        "moved": high > low,
        "spread": spread,
        "spread_change": np.diff(spread, prepend=((highs - lows) / close)[:1]),
        "spread_moved": high > low,
        "imbalance": _share(2 * last - high - low, high - low),
        "event": np.full(len(last), UNKNOWN, np.int8),
        "volume": series.columns["volume"][1:].reshape(-1, rows).sum(axis=1),
    }


def _share(part: Array, whole: Array) -> Array:
    return np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0).round(9)


def median_and_deviation(values: Array, span: int) -> tuple[Array, Array]:
    """Of the last `span` finite values before each place; NaN where there is none."""
    finite = np.isfinite(values)
    known = np.ascontiguousarray(values[finite], np.float64)
    medians, deviations = np.full((2, len(known) + 1), np.nan)
    _slide(known, np.empty(span), medians[1:], deviations[1:])
    before = np.cumsum(finite) - finite
    return medians[before], deviations[before]


def lagged_average(values: Array, decay: float) -> Array:
    """The exponentially weighted mean of the values before each place; 0 at the first."""
    averages = np.zeros(len(values))
    _decay(np.ascontiguousarray(values, np.float64), decay, averages)
    return averages


@kernel
def _slide(values: Array, window: Array, medians: Array, deviations: Array) -> None:
    """`window` holds the last values in order: a new one takes the oldest's place, and sinks or rises."""
    total = squares = 0.0
    for index in range(len(values)):
        new = values[index]
        size = min(index + 1, len(window))
        place = size - 1
        if index >= len(window):
            old = values[index - len(window)]
            total -= old
            squares -= old * old
            while window[place] != old:
                place -= 1
        while place > 0 and window[place - 1] > new:
            window[place] = window[place - 1]
            place -= 1
        while place + 1 < size and window[place + 1] < new:
            window[place] = window[place + 1]
            place += 1
        window[place] = new
        total += new
        squares += new * new
        medians[index] = (window[(size - 1) // 2] + window[size // 2]) / 2
        deviations[index] = max(squares / size - (total / size) ** 2, 0.0) ** 0.5


@kernel
def _decay(values: Array, decay: float, averages: Array) -> None:
    total = weight = 0.0
    for index in range(1, len(values)):
        total = decay * total + values[index - 1]
        weight = decay * weight + 1
        averages[index] = total / weight
