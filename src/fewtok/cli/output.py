"""What commands print on stdout: one JSON object, or a summary for people."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

from fewtok.runtime.display import printable

_NARROWEST = 16  # columns; below this, a folded value is harder to read than one that runs on


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result, allow_nan=False))


def print_fields(fields: Iterable[tuple[str, str]]) -> None:
    """Labelled values in two aligned columns."""
    fields = list(fields)
    width = max(len(label) for label, _ in fields)
    for label, value in fields:
        print_folded(value, f"{label:<{width}}  ")


def print_folded(text: str, lead: str = "") -> None:
    """One line in a log. On a terminal it folds between words, to hang beside `lead`."""
    lines = [printable(text)]
    if sys.stdout.isatty() and (room := shutil.get_terminal_size().columns - len(lead)) >= _NARROWEST:
        lines = textwrap.wrap(lines[0], room, break_long_words=False, break_on_hyphens=False)
    print(lead + f"\n{' ' * len(lead)}".join(lines))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def amount(stats: Mapping[str, Any]) -> str:
    """How much was read, and the records that needed care."""
    odd = {"empty": "empty record", "skipped": "bad record", "surrogates": "lone surrogate"}
    size = f"{counted(stats['documents'], 'document')}, {counted(stats['bytes'], 'byte')}"
    return "; ".join([size, *(counted(stats[key], noun) for key, noun in odd.items() if stats.get(key))])


def gap_fields(tokens: int, lower_bound: int, gap_percent: float) -> list[tuple[str, str]]:
    return [("Tokens", f"{tokens:,}"), ("Lower bound", f"{lower_bound:,}"), ("Gap", f"{gap_percent:.3f}%")]
