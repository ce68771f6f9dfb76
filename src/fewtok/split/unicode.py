"""Unicode classes as ranges of code points, and the table that the scanner reads them from."""

import functools
import json
from collections.abc import Mapping
from importlib import resources
from typing import Any

import numpy as np
import regex

from fewtok.runtime.arrays import Array
from fewtok.split.patterns import NEWLINE, OTHER, SPACE

Ranges = tuple[tuple[int, int], ...]  # first and last code point, ascending

CODE_POINTS = 0x110000

_PROPERTIES = ("L", "Lu", "Ll", "Lt", "Lm", "Lo", "M", "N")


@functools.cache
def shipped_classes() -> dict[str, Ranges]:
    saved = json.loads(resources.files(__package__).joinpath("unicode.json").read_bytes())
    return {name: parse_ranges(text) for name, text in saved["classes"].items()}


def installed_classes() -> dict[str, Ranges]:
    """The shipped classes, as the installed `regex` has them."""
    escapes = {name: rf"\p{{{name}}}" for name in _PROPERTIES} | {"whitespace": r"\s"}
    return {name: installed_ranges(escape) for name, escape in escapes.items()}


@functools.cache
def installed_ranges(escape: str) -> Ranges:
    """What an escape matches in the installed `regex`, which is what splits by a custom pattern."""
    everything = np.arange(CODE_POINTS, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    return tuple((run.start(), run.end() - 1) for run in regex.finditer(f"{escape}+", everything))


def format_ranges(ranges: Ranges) -> str:
    """Hexadecimal, as in `41-5A 61-7A AA`."""
    return " ".join(f"{first:X}" if first == last else f"{first:X}-{last:X}" for first, last in ranges)


def parse_ranges(text: Any) -> Ranges:
    """The inverse of `format_ranges`; ValueError for anything else."""
    if not isinstance(text, str):
        raise ValueError("ranges must be a string")
    ranges, previous = [], -1
    for item in text.split():
        low, _, high = item.partition("-")
        first, last = int(low, 16), int(high or low, 16)
        if not previous < first <= last < CODE_POINTS:
            raise ValueError(f"the range {item} is out of order")
        ranges.append((first, last))
        previous = last
    return tuple(ranges)


def kind_table(classes: Mapping[str, Ranges], kinds: Mapping[str, int], size: int = CODE_POINTS) -> Array:
    """The kind of each of the first `size` code points."""
    table = np.full(size, OTHER, np.uint8)
    for name, kind in kinds.items():
        for first, last in classes[name]:
            if first >= size:
                break
            table[first : last + 1] = kind
    table[[ord("\r"), ord("\n")]] |= NEWLINE
    table[ord(" ")] = SPACE
    return table
