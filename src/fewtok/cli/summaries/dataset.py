"""A budget and a mix as tables for a terminal."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from fewtok.cli.tables import print_finding, print_table
from fewtok.corpus.groups import NO_VALUE
from fewtok.dataset.manifests import Record
from fewtok.runtime.messages import short_bytes, short_count, short_names

if TYPE_CHECKING:
    from fewtok.dataset.budget import Budget
    from fewtok.dataset.mix import Mix

MAX_ROWS = 30
MANY_EPOCHS = 4  # up to here, repeated text is nearly as good as new (Muennighoff et al.)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:,.2f}" if value >= 0.1 else f"{value:.2g}"


_BILL: dict[str, tuple[str, Callable[[Any], str]]] = {
    "tokens": ("Tokens", short_count),
    "flops": ("FLOPs", "{:.3g}".format),
    "gpu_hours": ("GPU-hours", _figure),
    "cost": ("Cost", _figure),
    "bytes": ("Text read", short_bytes),
    "epochs": ("Epochs", _figure),
    "epochs_of_unique": ("Epochs of unique text", _figure),
    "covered_percent": ("Corpus covered", "{:.1f}%".format),
    "change_percent": ("Against the first", "{:+.1f}%".format),
}


def _cut_short(rows: list[list[str]]) -> list[list[str]]:
    return rows if len(rows) <= MAX_ROWS else [*rows[:MAX_ROWS], [f"{len(rows) - MAX_ROWS:,} more in --json"]]


def print_budget(result: "Budget") -> None:
    entries = result.tokenizers
    labels = list(short_names([entry["name"] for entry in entries]).values())
    headers = ["Documents", *(labels if len(labels) > 1 else ["Tokens"]), "Share"]
    headers += [] if result.duplicates == "none" else ["Duplicated"]

    def counted(name: str, alike: Sequence[Record]) -> list[str]:
        first, tokens = alike[0], (f"{counts['tokens']:,}" for counts in alike)
        shares = first["tokens"] / result.tokens, first["duplicate_tokens"] / first["tokens"]
        return [name, f"{first['documents']:,}", *tokens, *map("{:.1%}".format, shares)][: len(headers) + 1]

    unlabelled = [language["name"] for language in entries[0]["languages"]] == [NO_VALUE]
    for key, title in [("sources", "Source"), ("languages", "Language")][: 2 - unlabelled]:
        rows = [
            counted(alike[0]["name"], alike) for alike in zip(*(entry[key] for entry in entries), strict=True)
        ]
        print_table([title, *headers], [*_cut_short(rows), counted("All", entries)])
    notes = ["No document names its language; --identify-language finds it."] if unlabelled else []
    if "run" in entries[0]:
        print_table(["Training", *labels], _training_rows(entries))
        worst = max(entries[0]["run"]["sources"], key=lambda source: source["epochs"])
        if worst["epochs"] > MANY_EPOCHS:
            notes.append(
                f"The run repeats {worst['name']} {_figure(worst['epochs'])} times; past 4, gains fade."
            )
    else:
        notes.append("Give --parameters or --flops to see what training on them takes.")
    duplicated = f"; {entries[0]['duplicate_tokens']:,} are in {result.duplicates} duplicates"
    headline = f"{result.tokens:,} tokens with {labels[0]}{duplicated * (result.duplicates != 'none')}."
    print_finding(headline, notes)


def _training_rows(entries: list[Record]) -> list[list[str]]:
    rows = [["Parameters", *(short_count(entry["parameters"]) for entry in entries)]]
    topics = {"run": "The run", "same_text": "The first's text", "one_epoch": "One epoch"}
    for topic, title in topics.items():
        if topic == "same_text" and len(entries) == 1:
            continue
        rows.append([title])
        for key, (label, form) in _BILL.items():
            if entries[0][topic].get(key) is not None:
                rows.append([f"  {label}", *(form(entry[topic][key]) for entry in entries)])
    by_source = zip(*(entry["run"]["sources"] for entry in entries), strict=True)
    epochs = [
        [f"  {alike[0]['name']}", *(_figure(source["epochs"]) for source in alike)] for alike in by_source
    ]
    return [*rows, ["The run's epochs by source"], *_cut_short(epochs)]


def print_mix(result: "Mix", outcome: str) -> None:
    for stage in result.stages:
        rows = [
            [
                source["name"],
                f"{source['planned_share']:.2%}",
                f"{source['delivered_share']:.2%}",
                f"{source['tokens']:,}",
                f"{source['documents']:,}",
                _figure(source["epochs"]),
            ]
            for source in stage["sources"]
        ]
        total = ["All", f"{stage['planned_tokens']:,}", "", f"{stage['tokens']:,}", f"{stage['documents']:,}"]
        headers = [stage["name"], "Planned", "Delivered", "Tokens", "Documents", "Epochs"]
        print_table(headers, [*_cut_short(rows), total])
    keys = ("documents", "filtered", "held_out", "duplicates_of_held_out", "used", "unused")
    rows = [[s["name"], *(f"{s[key]:,}" for key in keys), _figure(s["epochs"])] for s in result.sources]
    headers = ["Documents", "Read", "Filtered", "Held out", "Their copies", "Used", "Unused", "Epochs"]
    print_table(headers, _cut_short(rows))
    held = f", and {result.validation['tokens']:,} for validation" if result.validation else ""
    print_finding(f"{result.tokens:,} tokens for training{held}.", [outcome])
