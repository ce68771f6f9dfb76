"""Parsing and checking the numbers and names that users give, such as 10B, 3e21, 2,048, 30% and 16GB."""

import math
import re
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

from fewtok.runtime.errors import InputError
from fewtok.runtime.messages import shown, suggestion

_SCALES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9, "g": 1e9, "t": 1e12}
_WORDS = {"thousand": "k", "million": "m", "billion": "b", "bn": "b", "trillion": "t"}
_NUMBER = (
    r"(?:[1-9][0-9]{0,2}(?:,[0-9]{3}){1,6}|[0-9]{1,30}|(?=\.[0-9]))(?:\.[0-9]{1,20})?(?:e[+-]?[0-9]{1,2})?"
)


def parse_amount(text: str) -> float | None:
    """A count such as 10B, 3e21 or 2,048. None for anything ambiguous, such as 1,5B, 0,500 or 10GB."""
    plain = re.sub(r"[\s_]|tokens?$", "", text.strip().lower())
    match = re.fullmatch(f"({_NUMBER})([a-z]*)", plain)
    if not match or (unit := _WORDS.get(match[2], match[2])) not in _SCALES:
        return None
    return float(match[1].replace(",", "")) * _SCALES[unit]


def is_percent(value: Any) -> bool:
    return isinstance(value, str) and value.rstrip().endswith("%")


def share_of_percent(percent: float) -> float:
    """In decimal, so that 4.1% is the same float as 0.041."""
    return float(Decimal(repr(percent)) / 100)


def as_number(value: Any) -> float | None:
    """0.3, "0.3", "30%" and "10B" are all numbers."""
    if isinstance(value, str):
        if not is_percent(value):
            return parse_amount(value)
        number = None if "," in value else parse_amount(value.rstrip().removesuffix("%"))
        return None if number is None else share_of_percent(number)
    if isinstance(value, bool) or not isinstance(value, Real):
        return None
    with suppress(OverflowError):
        return None if math.isnan(value) else float(value)
    return None


def size_in_bytes(text: str | float) -> int | None:
    """5000, 5e3, 5k and 5kB are the same; 4KiB is 4,096. None for what is no size."""
    match = re.fullmatch(
        r"([0-9]{1,15}(?:\.[0-9]+)?(?:e\+?[0-9]{1,2})?) ?([kmgt]?)(i?)b?", str(text).lower().replace("_", "")
    )
    return match and round(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))


def check_integer(flag: str, value: Any, least: int, most: int, reason: str = "") -> int:
    """Refuse anything but an integer in the range. Returns a plain int, also for one of NumPy's."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or not least <= value <= most:
        raise InputError(f"{flag} is {value!r}; give a whole number from {least:,} to {most:,}.{reason}")
    return int(value)


def check_known(name: str, known: Collection[str], noun: str) -> None:
    if name not in known:
        raise InputError(f"There is no {noun} {shown(name)}. {suggestion(name, known)}")
