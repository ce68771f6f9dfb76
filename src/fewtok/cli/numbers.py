"""Parsing numbers on the command line, such as 32k, 50MB or 5%. A flag's metavar picks its parser."""

import re
from collections.abc import Callable
from typing import Any

from typer import BadParameter

from fewtok.runtime.errors import InputError
from fewtok.runtime.validation import as_number, parse_amount, share_of_percent, size_in_bytes

_SHARE = re.compile(r"([+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE]-[0-9]+)?) ?(%?)")


def whole(text: str, least: int | None = None) -> int:
    match = re.fullmatch(r"(-?(?:[0-9]{1,3}(?:[,_][0-9]{3}){1,6}|[0-9]{1,20}))([kK]?)", text.strip())
    if not match:
        raise BadParameter("give a whole number, such as 50000 or 32k (32,768).")
    number = int(re.sub("[,_]", "", match[1])) * (1024 if match[2] else 1)
    if least is not None and number < least:
        raise BadParameter(f"give {least} or more.")
    return number


def _amount(text: str) -> float:
    if (number := parse_amount(text)) is None:
        raise BadParameter("give a number such as 500000, 100M, 1.5B or 3e21.")
    return number


def _count(text: str) -> int:
    """Bases are also counted as 20Mb."""
    size = size_in_bytes(text) if text.lower().endswith(("kb", "mb", "gb")) else None
    return round(_amount(text)) if size is None else size


def _size(text: str) -> int:
    if (size := size_in_bytes(text)) is None:
        raise BadParameter("give a number of bytes, such as 4096, 50MB or 2e9.")
    return size


def _share(text: str) -> float:
    if (share := as_number(text)) is None:
        raise BadParameter("give a share, such as 0.4 or 40%.")
    return share


def _float(wanted: str, unit: str = "") -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            return float(text.removesuffix(unit))
        except ValueError:
            raise BadParameter(f"give {wanted}.") from None

    return parse


_number = _float("a number, such as 0.5")

PARSERS: dict[str, Callable[[str], float]] = {
    "N": whole,
    "ID": whole,
    "AMOUNT": _amount,
    "COUNT": _count,
    "SIZE": _size,
    "PERCENT": _float("a percentage, such as 0.1 or 0.1%", "%"),
    "SHARE": _share,
    "SECONDS": _float("seconds, such as 300", "s"),
    "NUMBER": _number,
    "RATE": _number,
    "PRICE": _number,
    "2|4": whole,
}


def share_or_inputs(values: list[str] | None) -> float | list[str] | None:
    """A number is a share; a file with a number for its name is given as `./5`."""
    matches = [_SHARE.fullmatch(value) for value in values or ()]
    if not any(matches):
        return values or None
    if len(matches) > 1 or not matches[0]:
        raise InputError("--holdout takes one share, or any number of inputs. Leave the others out.")
    number, percent = matches[0].groups()
    value = float(number.replace(",", "."))
    return share_of_percent(value) if percent else value


def by_name(flag: str, entries: list[str] | None) -> dict[str, float] | None:
    found = {}
    for entry in entries or ():
        name, _, written = entry.rpartition("=")
        if not name or (number := as_number(written.removeprefix("-"))) is None:
            raise InputError(f"{flag} is {entry!r}. Give a name and a number, such as hi=2.5 or code=20%.")
        found[name.strip()] = -number if written.startswith("-") else number
    return found or None


# For flags that repeat, and whose values are read together. Each takes the flag's name and its values.
LIST_PARSERS: dict[str, Callable[[str, list[str]], Any]] = {
    "SHARE|INPUT": lambda _, values: share_or_inputs(values),
    "GROUP=NUMBER": by_name,
    "SOURCE=SHARE": by_name,
}
