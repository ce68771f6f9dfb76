"""The event alphabet, as a tokenizer saves it: how a step's five measures are binned and described."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated

import msgspec
import numpy as np

from fewtok.domains.market.columns import BARS, BOOK
from fewtok.domains.market.steps import Steps
from fewtok.domains.options import MAX_ROWS_PER_SYMBOL
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.json_files import Number, check_version, convert, validating
from fewtok.tokenizer.alphabet import Alphabet

if TYPE_CHECKING:
    from fewtok.tokenizer import Tokenizer

SHAPE = (10, 10, 5, 3, 5)  # move, spread change, imbalance, event or volume, time
SIZE = math.prod(SHAPE)
VERSION = 1
# A signed change has four bins down, then these two for no net change, then four bins up.
STILL, RETURNED = 4, 5

_BOOK_MOVES = (0.5, 2.0, 4.5)  # in ticks, so that the outer bins begin at the paper's 5
_MAX_EDGES = {"move": 3, "spread": 3, "imbalance": 4, "volume": 2, "seconds": 4}
_NOUNS = {BOOK: "book snapshots", BARS: "bars"}
_EVENTS = ("a trade", "a cancel", "a limit order")
_TIME_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1), ("ms", 1e-3), ("us", 1e-6))

_Tick = Annotated[float, msgspec.Meta(gt=0, lt=1e300)]


@dataclass(frozen=True)
class Bins:
    """An edge belongs to the bin below it. Data with few distinct values has fewer edges than it may."""

    kind: str
    rows_per_symbol: Annotated[int, msgspec.Meta(ge=1, le=MAX_ROWS_PER_SYMBOL)]
    tick_size: _Tick | None  # if the user gave one
    ticks: dict[str, _Tick]  # otherwise each instrument's, for books
    move: tuple[Number, ...]  # edges of the size of a change: in ticks, or for bars as a share of the price
    spread: tuple[Number, ...]
    imbalance: tuple[Number, ...]
    volume: tuple[Number, ...]  # for bars: edges of log(volume / its recent median)
    seconds: tuple[Number, ...]
    wide_spread: Number  # the 99th percentile of spread / price, at which the signal term is 0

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
            for name in alphabet.settings.keys() - {"version", *(each.name for each in fields(cls))}:
                raise ValueError(f"{name!r} is not a setting of the bins")
            bins = convert({"tick_size": None, **alphabet.settings}, cls)
            sound = {
                "size": alphabet.size == SIZE,
                "kind": bins.kind in _NOUNS,
                "ticks": bins.kind != BOOK or bins.tick_size or bins.ticks,
                "wide_spread": bins.wide_spread >= 0,
            }
            for name, most in _MAX_EDGES.items():
                edges = getattr(bins, name)
                sound[name] = len(edges) <= most and all(low < high for low, high in pairwise(edges))
            if wrong := [name for name, is_sound in sound.items() if not is_sound]:
                raise ValueError(f"{wrong[0]!r} is missing or wrong")
        return bins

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


def describe(tokenizer: "Tokenizer", id: int) -> list[str]:
    """The events of a token, one line for each of its symbols, oldest first. A special token has none."""
    bins = Bins.of(tokenizer.alphabet)
    if not 0 <= id < tokenizer.vocab_size:
        raise InputError(f"There is no id {id}. This tokenizer has 0 to {tokenizer.vocab_size - 1:,}.")
    return describe_symbols(bins, tokenizer.tokens[id].tolist() if id < len(tokenizer.tokens) else ())


def describe_symbols(bins: Bins, symbols: Iterable[int]) -> list[str]:
    words = _book if bins.kind == BOOK else _bar
    return [words(bins, *map(int, np.unravel_index(symbol, SHAPE))) for symbol in symbols]


def _book(bins: Bins, move: int, spread: int, imbalance: int, event: int, time: int) -> str:
    def change(digit: int, edges: Sequence[float]) -> str:
        return _change(digit, edges, "{:g}".format, " ticks", "still", "back where it was")

    return (
        f"mid {change(move, bins.move)}, spread {change(spread, bins.spread)}, "
        f"imbalance {_between(imbalance, bins.imbalance, '{:+.2f}'.format)}, last {_EVENTS[event]}, "
        f"lasting {_between(time, bins.seconds, _duration)}"
    )


def _bar(bins: Bins, move: int, spread: int, place: int, volume: int, time: int) -> str:
    def change(digit: int, edges: Sequence[float]) -> str:
        return _change(digit, edges, lambda share: f"{share * 100:.3g}%", "", "still", "unchanged")

    return (
        f"close {change(move, bins.move)}, range {change(spread, bins.spread)}, "
        f"closing {_between(place, bins.imbalance, lambda edge: f'{(edge + 1) / 2:.0%}')} up the bar, "
        f"volume {_between(volume, bins.volume, lambda edge: f'{np.exp(edge):.2f}')} times usual, "
        f"lasting {_between(time, bins.seconds, _duration)}"
    )


def _change(
    digit: int, edges: Sequence[float], say: Callable[[float], str], unit: str, still: str, returned: str
) -> str:
    if digit in (STILL, RETURNED):
        return still if digit == STILL else returned
    way, size = ("down", STILL - 1 - digit) if digit < STILL else ("up", digit - RETURNED - 1)
    return f"{way} {_between(size, edges, say)}{unit}" if edges else way


def _between(place: int, edges: Sequence[float], say: Callable[[float], str]) -> str:
    if place > len(edges):
        return "(a bin not in use)"
    if place == 0:
        return f"at most {say(edges[0])}" if edges else "any"
    return (
        f"{say(edges[place - 1])} to {say(edges[place])}" if place < len(edges) else f"over {say(edges[-1])}"
    )


def _duration(seconds: float) -> str:
    unit, size = next((pair for pair in _TIME_UNITS if seconds >= pair[1]), _TIME_UNITS[-1])
    return f"{seconds / size:.3g} {unit}"
