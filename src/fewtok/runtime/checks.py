"""Checks of the numbers and names that users give."""

from collections.abc import Collection
from typing import Any

from fewtok.runtime.errors import InputError
from fewtok.runtime.messages import shown, suggestion


def check_whole(flag: str, value: Any, least: int, most: int, reason: str = "") -> int:
    """Returns a plain int, which JSON can hold, for one of NumPy's."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or not least <= value <= most:
        raise InputError(f"{flag} is {value!r}; give a whole number from {least:,} to {most:,}.{reason}")
    return int(value)


def check_known(name: str, known: Collection[str], noun: str) -> None:
    if name not in known:
        raise InputError(f"There is no {noun} {shown(name)}. {suggestion(name, known)}")
