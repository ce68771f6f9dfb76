"""The event alphabet: how a step's five measures are binned. It is saved with the tokenizer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Annotated

import msgspec
import numpy as np

from fewtok.domains.market.columns import BARS, BOOK
from fewtok.domains.market.steps import Steps
from fewtok.domains.options import MAX_ROWS_PER_SYMBOL
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.json_files import Number, check_version, convert, validating
from fewtok.tokenizer.alphabet import Alphabet

SHAPE = (10, 10, 5, 3, 5)  # move, spread change, imbalance, event or volume, time
SIZE = math.prod(SHAPE)
VERSION = 1
# A signed change has four bins down, then these two for no net change, then four bins up.
STILL, RETURNED = 4, 5

_BOOK_MOVES = (0.5, 2.0, 4.5)  # in ticks, so that the outer bins begin at the paper's 5
_MAX_EDGES = {"move": 3, "spread": 3, "imbalance": 4, "volume": 2, "seconds": 4}
_NOUNS = {BOOK: "book snapshots", BARS: "bars"}

_Tick = Annotated[float, msgspec.Meta(gt=0, lt=1e300)]


class _SavedBins(msgspec.Struct):
    version: int
    kind: str
    rows_per_symbol: Annotated[int, msgspec.Meta(ge=1, le=MAX_ROWS_PER_SYMBOL)]
    move: tuple[Number, ...]
    spread: tuple[Number, ...]
    imbalance: tuple[Number, ...]
    volume: tuple[Number, ...]
    seconds: tuple[Number, ...]
    wide_spread: Annotated[float, msgspec.Meta(ge=0, lt=1e300)]
    ticks: dict[str, _Tick]
    tick_size: _Tick | None = None

    def __post_init__(self) -> None:
        if self.kind not in (BOOK, BARS):
            raise ValueError(f"'kind' is missing or wrong (expected {BOOK} or {BARS})")
        for name, most in _MAX_EDGES.items():
            if len(edges := getattr(self, name)) > most or any(low >= high for low, high in pairwise(edges)):
                raise ValueError(f"{name!r} is missing or wrong (expected up to {most} ascending edges)")
        if self.kind == BOOK and not (self.tick_size or self.ticks):
            raise ValueError("'ticks' is missing or wrong (a book needs one)")


@dataclass(frozen=True)
class Bins:
    """An edge belongs to the bin below it. Data with few distinct values has fewer edges than it may."""

    kind: str
    rows_per_symbol: int
    tick_size: float | None  # if the user gave one
    ticks: Mapping[str, float]  # otherwise each instrument's, for books
    move: Sequence[float]  # edges of the size of a change: in ticks, or for bars as a share of the price
    spread: Sequence[float]
    imbalance: Sequence[float]
    volume: Sequence[float]  # for bars: edges of log(volume / its recent median)
    seconds: Sequence[float]
    wide_spread: float  # the 99th percentile of spread / price, at which the signal term is 0

    @classmethod
    def fit(cls, parts: Sequence[Steps], rows_per_symbol: int, tick_size: float | None = None) -> "Bins":
        """From training data: steps of one kind, at least one."""
        kind = parts[0].kind
        ticks = _ticks(parts) if kind == BOOK and tick_size is None else {}

        def sizes(name: str) -> Array:
            changes = [_in_units(getattr(p, name), tick_size or ticks.get(p.instrument)) for p in parts]
            return abs(np.concatenate([change[change != 0] for change in changes]))

        def pooled(name: str) -> Array:
            return np.concatenate([getattr(part, name) for part in parts])

        volumes = [part.relative_volume[0].round(9) for part in parts if kind == BARS]
        return cls(
            kind=kind,
            rows_per_symbol=rows_per_symbol,
            tick_size=tick_size,
            ticks=ticks,
            move=_BOOK_MOVES if kind == BOOK else _quantile_edges(sizes("move"), _MAX_EDGES["move"]),
            spread=_quantile_edges(sizes("spread_change"), _MAX_EDGES["spread"]),
            imbalance=_quantile_edges(pooled("imbalance"), _MAX_EDGES["imbalance"]),
            volume=_quantile_edges(np.concatenate(volumes), _MAX_EDGES["volume"]) if volumes else (),
            seconds=_log_edges(pooled("seconds"), _MAX_EDGES["seconds"]),
            wide_spread=float(f"{np.quantile(pooled('spread'), 0.99):.9g}"),
        )

    @classmethod
    def of(cls, alphabet: Alphabet) -> "Bins":
        """The bins that a tokenizer was saved with."""
        if alphabet.name != "market":
            raise InputError(f"This tokenizer is for {alphabet}. Give one that was trained on market data.")
        source = "The tokenizer's fewtok.json"
        with validating(source, "Restore the file from a copy, or train again."):
            check_version(source, "market bins", alphabet.settings.get("version"), VERSION)
            if alphabet.size != SIZE:
                raise ValueError(f"'size' is missing or wrong (expected {SIZE})")
            saved = msgspec.structs.asdict(convert(alphabet.settings, _SavedBins))
            for name in alphabet.settings.keys() - saved.keys():
                raise ValueError(f"{name!r} is not a setting of the bins")
        del saved["version"]
        return cls(**saved)

    def to_alphabet(self) -> Alphabet:
        return Alphabet.market(SIZE, {"version": VERSION} | asdict(self))

    def symbols(self, steps: Steps) -> Array:
        """One symbol for each step, which depends on no later step."""
        check_kind(steps, self.kind, "the tokenizer was trained on")
        tick = self._tick(steps) if self.kind == BOOK else None
        digits = (
            _signed(_in_units(steps.move, tick), steps.moved, self.move),
            _signed(_in_units(steps.spread_change, tick), steps.spread_moved, self.spread),
            np.searchsorted(self.imbalance, steps.imbalance),
            steps.event if tick else np.searchsorted(self.volume, steps.relative_volume[0].round(9)),
            np.searchsorted(self.seconds, steps.seconds),
        )
        return np.ravel_multi_index(digits, SHAPE).astype(np.uint16)

    def _tick(self, steps: Steps) -> float:
        if self.tick_size:
            return self.tick_size
        known = set(self.ticks.values())
        if steps.instrument not in self.ticks and len(known) > 1:
            raise InputError(
                f"{steps.source}: the tokenizer has no tick size for the instrument {steps.instrument!r}, "
                f"and those it was trained on differ ({', '.join(list(self.ticks)[:10])}). Name one of "
                "them in a column 'symbol', or train with this instrument too."
            )
        tick = self.ticks.get(steps.instrument, min(known))
        if len(steps.quotes) > 20 and not tick / 2 < (own := _tick_of(steps.quotes)) < tick * 4:
            warn(
                f"{steps.source}: prices move by {own:g} and are binned in ticks of {tick:g}. If it is "
                "another instrument, name it in a column 'symbol' and train with it."
            )
        return tick


def check_kind(steps: Steps, kind: str, holder: str) -> None:
    if steps.kind != kind:
        raise InputError(
            f"{steps.source} holds {_NOUNS[steps.kind]}, and {holder} {_NOUNS[kind]}. "
            "Train a tokenizer for each."
        )


def _in_units(change: Array, tick: float | None) -> Array:
    """Rounded, so that no error in the last bits moves a change across an edge."""
    return (change / tick).round(3) if tick else change.round(12)


def _signed(change: Array, moved: Array, edges: Sequence[float]) -> Array:
    size = np.searchsorted(edges, abs(change))
    return np.select(
        [change < 0, change > 0, moved], [STILL - 1 - size, RETURNED + 1 + size, RETURNED], STILL
    )


def _quantile_edges(values: Array, most: int) -> tuple[float, ...]:
    """Each edge takes an even share of what is left, so that one frequent value does not empty other bins."""
    values, edges = np.sort(values[np.isfinite(values)]), []
    for bins in range(most + 1, 1, -1):
        below_top = np.searchsorted(values, values[-1]) if len(values) else 0
        if not below_top:
            break
        edges.append(float(values[min((len(values) - 1) // bins, below_top - 1)]))
        values = values[np.searchsorted(values, edges[-1], "right") :]
    return tuple(edges)


def _log_edges(seconds: Array, count: int) -> tuple[float, ...]:
    """Even in logarithm from the 1st to the 99th percentile, which regular bars stretch to a factor of 4."""
    if not (seconds > 0).any():
        return ()
    low, high = np.quantile(seconds[seconds > 0], [0.01, 0.99])
    return tuple(float(f"{edge:.6g}") for edge in np.geomspace(low, max(high, 4 * low), count + 2)[1:-1])


def _ticks(parts: Sequence[Steps]) -> dict[str, float]:
    quotes: dict[str, list[Array]] = {}
    for part in parts:
        quotes.setdefault(part.instrument, []).append(part.quotes)
    return {name: _tick_of(np.unique(np.concatenate(quotes[name]))) for name in sorted(quotes)}


def _tick_of(quotes: Array) -> float:
    """Nearly the smallest gap between prices: the very smallest may be one stray quote's."""
    gaps = np.diff(quotes)
    gaps = gaps[gaps > 1e-12 * quotes[1:]]
    return float(f"{np.quantile(gaps, 0.1, method='lower'):.6g}") if len(gaps) else 1.0
