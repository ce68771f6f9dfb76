"""Recognising the columns of order books, OHLCV bars and trade lists by their names."""

import re
from collections.abc import Sequence

BOOK, BARS, TAPE = "book", "bars", "tape"  # a tape lists orders or trades, and shows no state of the market
PRICES = {BOOK: ("bid", "ask"), BARS: ("open", "high", "low", "close"), TAPE: ("price",)}
AMOUNTS = {BOOK: ("bid_size", "ask_size"), BARS: ("volume",), TAPE: ("size",)}

_SIZE = "size|siz|sz|qty|quantity|volume|vol|amount|amt"
# The patterns of each role, best first, over names in lower case without spaces or marks.
_NAMES = {
    # The time of receipt comes first: files are sorted by it, and nothing can be acted on before it.
    "time": (
        "tsrecv|localtimestamp",
        "(unix)?timestamp(s|ms|us|ns|utc)?|datetime(utc)?|opentime",
        "tsevent|(event|transaction|gmt|local|utc|unix|epoch)time|unix|epoch",
        "(trade|trading)?date",
        "(time|ts)(s|ms|us|ns|m|utc)?|t",
        ".*(time|date).*|day",
        "|index|unnamed0|indexlevel0",
    ),
    "clock": ("timem?",),
    "instrument": ("symbol|ticker|sym|instrument|pair", "symroot|instrumentid|permno|security|code|name"),
    "event": ("action|(event|message|msg)type", "type|event"),
    "open": ("(px|price)?open(ing)?(price)?", "o"),
    "high": ("(px|price)?high(est)?(price)?", "h"),
    "low": ("(px|price)?low(est)?(price)?", "l"),
    "close": ("(px|price)?clos(e|ing)(price|last)?", "(px)?last(price)?|c|price"),
    "volume": ("tickvol(ume)?", "(px)?volume", "vol|v|basevolume|volume[a-z]+"),
    "price": ("price|px",),
    "size": (_SIZE,),
}
_QUOTES = {
    "bid": "bids?(price|prc|px|p)?|(price|px)bid|bp",
    "ask": "(asks?|offer|ofr)(price|prc|px|p)?|(price|px)ask|ap",
    "bid_size": f"bids?({_SIZE}|[svq])|({_SIZE})bid|b([svq]|size)",
    "ask_size": f"(asks?|offer|ofr)({_SIZE}|[svq])|({_SIZE})ask|a([svq]|size)",
}
# "1. open", "AAPL.Open" and "Open (USD)"
_DECORATION = re.compile(r"^\d\w?\. |^[\w^=-]+\.(?=Open$|High$|Low$|Close$|Volume$)|\(\D*\)|\[\D*\]")
_LEVEL = re.compile(r"best|top|(level|lvl|^l)?(\d{1,4})")


def recognise(names: Sequence[str]) -> tuple[str, dict[str, int]] | None:
    """The kind of table that has these columns, and the place of each role; None if it is no market's."""
    folded = [_folded(name) for name in names]
    places = {role: _first(folded, patterns) for role, patterns in _NAMES.items()} | _best_quotes(folded)
    found = {role: place for role, place in places.items() if place is not None}
    if "time" not in found or not folded[found["time"]].endswith("date"):
        found.pop("clock", None)
    for kind, needed in (BARS, PRICES[BARS]), (BOOK, PRICES[BOOK]), (TAPE, ("time", "price", "size")):
        if all(role in found for role in needed):
            roles = [
                "time",
                "clock",
                "instrument",
                *PRICES[kind],
                *AMOUNTS[kind],
                *["event"] * (kind == BOOK),
            ]
            return kind, {role: found[role] for role in roles if role in found}
    return None


def is_repeated(names: Sequence[str], place: int) -> bool:
    return [_folded(name) for name in names].count(_folded(names[place])) > 1


def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", _DECORATION.sub("", name[:100].strip())).casefold()


def _first(folded: list[str], patterns: tuple[str, ...]) -> int | None:
    for pattern in patterns:
        for place, name in enumerate(folded):
            if re.fullmatch(pattern, name) and (name or place == 0):
                return place
    return None


def _best_quotes(folded: list[str]) -> dict[str, int | None]:
    """The columns of the lowest level, whether levels count from 0 or from 1."""
    levels = [(int("".join(re.findall(r"\d", name)) or -1), place) for place, name in enumerate(folded)]
    bare = [(place, _LEVEL.sub("", folded[place])) for _, place in sorted(levels)]
    return {
        role: next((place for place, name in bare if re.fullmatch(pattern, name)), None)
        for role, pattern in _QUOTES.items()
    }
