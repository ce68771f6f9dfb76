"""Plots. Marks are placed in percent and labels are page text, so they stay legible at any width."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from fewtok.measure.report.page import Block
from fewtok.runtime.messages import short_count

_MAX_TICKS = 7
_TICK = partial(short_count, digits=6)


@dataclass(frozen=True)
class Axis:
    """Without `ticks`, round ones are chosen. `include` holds values that the axis must reach, such as 0."""

    label: str = ""
    log: bool = False
    format: Callable[[float], str] = _TICK
    ticks: Sequence[float] = ()
    include: Sequence[float] = ()

    def shows(self, value: float | None) -> bool:
        return value is not None and math.isfinite(value) and (value > 0 or not self.log)


class Scale:
    """An axis fitted to its data."""

    def __init__(self, axis: Axis, values: Iterable[float | None]) -> None:
        self.axis = axis
        shown = [v for v in (*values, *axis.include, *axis.ticks) if v is not None and axis.shows(v)] or [1]
        low, high = min(shown), max(shown)
        if low == high:
            low, high = (low / 2, high * 2) if axis.log else (low - 1, high + 1)
        self.ticks = list(axis.ticks) or (_log_ticks if axis.log else _even_ticks)(low, high)
        self._low, self._high = self._warp(min(low, *self.ticks)), self._warp(max(high, *self.ticks))

    def percent(self, value: float) -> float:
        return round(100 * (self._warp(value) - self._low) / (self._high - self._low), 2)

    @property
    def marks(self) -> list[tuple[float, str]]:
        return [(self.percent(tick), self.axis.format(tick)) for tick in self.ticks]

    def _warp(self, value: float) -> float:
        return math.log(value) if self.axis.log else value


def _even_ticks(low: float, high: float) -> list[float]:
    least = (high - low) / (_MAX_TICKS - 1)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= least)
    return [step * n for n in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _log_ticks(low: float, high: float) -> list[float]:
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    if len(decades) > 4:
        return [10.0**decade for decade in decades[:: -(-len(decades) // _MAX_TICKS)]]
    ticks = [factor * 10.0**decade for decade in decades for factor in (1, 2, 5)]
    inside = [tick for tick in ticks if low <= tick <= high]
    return inside if len(inside) > 2 else [tick for tick in _even_ticks(low, high) if tick > 0]


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    text: str
    colour: int = 0
    hatched: bool = False


@dataclass(frozen=True)
class Bars(Block):
    """Horizontal bars from zero; values are not negative."""

    title: str
    bars: Sequence[Bar]
    note: str = ""

    def percent(self, value: float) -> float:
        longest = max(bar.value for bar in self.bars)
        return round(100 * value / (longest or 1), 2)


@dataclass(frozen=True)
class Series:
    """`values` are None where there is none. In `Lines`, `at` places them and `names` label them on hover."""

    label: str
    values: Sequence[float | None]
    at: Sequence[float] = ()
    names: Sequence[str] = ()
    colour: int = 0
    dashed: bool = False


@dataclass(frozen=True)
class Lines(Block):
    title: str
    series: Sequence[Series]
    x: Axis = Axis()
    y: Axis = Axis()
    note: str = ""

    @cached_property
    def across(self) -> Scale:
        return Scale(self.x, (x for series in self.series for x in series.at))

    @cached_property
    def up(self) -> Scale:
        return Scale(self.y, (y for series in self.series for y in series.values))

    def points(self, series: Series) -> list[tuple[float, float, str]]:
        """Percent from the left, percent from the top, and what to say on hover."""
        names = series.names or [self.x.format(x) for x in series.at]
        return [
            (self.across.percent(x), round(100 - self.up.percent(y), 2), f"{name}: {self.y.format(y)}")
            for x, y, name in zip(series.at, series.values, names, strict=True)
            if y is not None and self.x.shows(x) and self.y.shows(y)
        ]


@dataclass(frozen=True)
class Dots(Block):
    """A line per label, with a dot on it for each series."""

    title: str
    labels: Sequence[str]
    series: Sequence[Series]
    x: Axis = Axis()
    note: str = ""

    @cached_property
    def across(self) -> Scale:
        return Scale(self.x, (x for series in self.series for x in series.values))
