"""What commands print on stdout: one JSON object, or a summary for people."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from fewtok.corpus.messages import quoted_names
from fewtok.runtime.messages import counted, printable
from fewtok.runtime.storage import StrPath, path_or_url

if TYPE_CHECKING:
    from fewtok.tokenizer.export.compatibility import Runtime

_MIN_WIDTH = 16  # columns; below this, a wrapped value is harder to read than one that runs on
_NOUNS = {"text": ("document", "byte"), "dna": ("sequence", "base"), "market": ("document", "symbol")}
_ANOMALIES = {
    "empty": "empty record",
    "skipped": "bad record",
    "surrogates": "lone surrogate",
    "empty_turns": "empty turn",
}


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result, allow_nan=False))


def written(**paths: StrPath | None) -> dict[str, Any]:
    """The keys `output` and `report`, which a command with such a flag adds to its result."""
    return {key: path and path_or_url(path) for key, path in paths.items()}


def print_fields(fields: Iterable[tuple[str, str]]) -> None:
    """Labelled values in two aligned columns."""
    fields = list(fields)
    width = max(len(label) for label, _ in fields)
    for label, value in fields:
        print_folded(value, f"{label:<{width}}  ")


def print_folded(text: str, lead: str = "") -> None:
    """One line in a log. On a terminal it wraps between words, indented under the end of `lead`."""
    lines = [printable(text)]
    if sys.stdout.isatty() and (room := shutil.get_terminal_size().columns - len(lead)) >= _MIN_WIDTH:
        lines = textwrap.wrap(lines[0], room, break_long_words=False, break_on_hyphens=False)
    print(lead + f"\n{' ' * len(lead)}".join(lines))


def print_scope(scope: str, conditions: Iterable[str]) -> None:
    print()
    print_folded(scope)
    for condition in conditions:
        print_folded(condition, "- ")


def amount_read(stats: Mapping[str, Any], domain: str = "text") -> str:
    """How much was read, and how many records were empty, skipped or repaired."""
    document, unit = _NOUNS[domain]
    symbols = stats["bytes"] if domain == "text" else stats.get("symbols", stats["bytes"])
    size = f"{counted(stats['documents'], document)}, {counted(symbols, unit)}"
    if names := stats.get("text_fields"):
        size += f" in {quoted_names(names)}"
    return "; ".join(
        [size, *(counted(stats[key], noun) for key, noun in _ANOMALIES.items() if stats.get(key))]
    )


def certified_fields(summary: Mapping[str, Any]) -> list[tuple[str, str]]:
    """A certificate's figures, from `Certificate.summary`."""
    if summary["lower_bound"] is not None:
        return gap_fields(summary["tokens"], summary["lower_bound"], summary["gap_percent"])
    return [
        ("Tokens", f"{summary['tokens']:,}"),
        ("Weighted tokens", f"{int(summary['weighted_tokens']):,}"),
        ("Weighted bound", f"{int(summary['weighted_lower_bound']):,}"),
        ("Weighted gap", f"{summary['weighted_gap_percent']:.3f}%"),
    ]


def stage_fields(stages: Mapping[str, Mapping[str, Any]]) -> list[tuple[str, str]]:
    plain = "{slots:,} slots, {tokens:,} tokens, bound {lower_bound:,}, gap {gap_percent:.3f}%"
    weighted = "weighted by group, gap {gap_percent:.3f}%"
    return [
        (
            f"Stage: {name}",
            (weighted if name == "balance" else plain).format(**stage) + ", weighted" * ("weighted" in stage),
        )
        for name, stage in stages.items()
    ]


def gap_fields(tokens: int, lower_bound: int, gap_percent: float) -> list[tuple[str, str]]:
    return [("Tokens", f"{tokens:,}"), ("Lower bound", f"{lower_bound:,}"), ("Gap", f"{gap_percent:.3f}%")]


def runtime_fields(runtimes: Sequence["Runtime"]) -> list[tuple[str, str]]:
    """Lines for `print_fields` that say where a tokenizer runs."""
    fields = [] if runtimes else [("Runs in", "fewtok alone; there is no export")]
    for label, works in (("Runs in", True), ("May differ in", None), ("Does not run in", False)):
        if names := [runtime.name for runtime in runtimes if runtime.works is works]:
            fields.append((label, ", ".join(names)))
    reasons = dict.fromkeys(runtime.note for runtime in runtimes if runtime.works is None)
    return fields + [("Because", reason) for reason in reasons]
