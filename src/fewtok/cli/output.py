"""What commands print on stdout: one JSON object, or a summary for people."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from fewtok.runtime.display import printable


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result, allow_nan=False))


def print_fields(fields: Iterable[tuple[str, str]]) -> None:
    """Labelled values in two aligned columns."""
    fields = list(fields)
    width = max(len(label) for label, _ in fields)
    for label, value in fields:
        print(f"{label:<{width}}  {printable(value)}")


def gap_fields(tokens: int, lower_bound: int, gap_percent: float) -> list[tuple[str, str]]:
    return [("Tokens", f"{tokens:,}"), ("Lower bound", f"{lower_bound:,}"), ("Gap", f"{gap_percent:.3f}%")]
