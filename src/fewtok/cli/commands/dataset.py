"""`fewtok budget`, `mix`, `encode`, `decode` and `check`: from a corpus to a trainer's shards."""

import sys
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import fewtok
from fewtok.cli.flags import Json, flags_of
from fewtok.cli.output import amount_read, print_fields, print_folded, print_json, written
from fewtok.dataset.options import BudgetOptions, CheckOptions, DecodeOptions, EncodeOptions, MixOptions
from fewtok.options import tokenizers_flag
from fewtok.runtime.errors import InputError
from fewtok.runtime.messages import counted, printable, short_bytes, short_count, short_names
from fewtok.runtime.storage import path_or_url

if TYPE_CHECKING:
    from fewtok.dataset.budget import Budget
    from fewtok.dataset.encode import Shards
    from fewtok.dataset.mix import Mix


@flags_of(BudgetOptions)
def budget(
    others: Annotated[Sequence[str], tokenizers_flag("Another tokenizer, side by side.")] = (),
    json: Json = False,
    **keywords: Any,
) -> None:
    """Count tokens by source and language, and work out the compute, cost and epochs of a run.

    Example: fewtok budget my-tokenizer corpus.jsonl --parameters 1B --gpu-flops 989T --price 2.5
    """
    result = fewtok.budget([keywords.pop("tokenizers"), *others], **keywords, progress=True)
    if json:
        print_json(result.to_json())
    else:
        _print_budget(result)


@flags_of(MixOptions)
def mix(json: Json = False, **keywords: Any) -> None:
    """Draw sources into shuffled stages by weights in tokens, and hold out validation documents.

    Example: fewtok mix recipe.toml -o mixed
    """
    started = time.monotonic()
    if not keywords.keys() & {"output", "dry_run"}:
        raise InputError("There is nowhere to write the mix. Give -o DIR, or --dry-run to see the plan.")
    result = fewtok.mix(**keywords, progress=True)
    folder, seconds = None if keywords.get("dry_run") else keywords["output"], time.monotonic() - started
    if json:
        print_json(result.to_json() | written(output=folder) | {"seconds": seconds})
    elif folder:
        _print_mix(result, f"Saved to {path_or_url(folder)}, after {seconds:.1f} s.")
    else:
        _print_mix(result, "Nothing was written.")


@flags_of(EncodeOptions)
def encode(json: Json = False, **keywords: Any) -> None:
    """Write a corpus, or a mix's stages, as a trainer's shards. The same command resumes a stopped run.

    Example: fewtok encode my-tokenizer corpus.jsonl -o shards --format megatron
    """
    started = time.monotonic()
    result = fewtok.encode(**keywords, progress=True)
    seconds, saved = time.monotonic() - started, path_or_url(result.folder)
    if json:
        print_json(result.to_json() | {"seconds": seconds, "output": saved})
    else:
        _print_shards(result, f"{saved}, after {seconds:.1f} s")


@flags_of(DecodeOptions)
def decode(json: Json = False, **keywords: Any) -> None:
    """Write the documents of shards, fewtok's or another tool's, as JSON Lines.

    Example: fewtok decode my-tokenizer shards --limit 3
    """
    output = keywords.get("output")
    if json and not output:
        raise InputError("--json prints a summary where the documents would go. Give a file for them in -o.")
    decoded = fewtok.decode(**keywords, progress=True)
    if not output:
        decoded.write(sys.stdout.buffer)
    elif json:
        print_json(decoded.to_json() | written(output=output))
    else:
        text = amount_read(decoded.to_json())
        print_fields([("Tokens", f"{decoded.tokens:,}"), ("Text", text), ("Saved to", path_or_url(output))])


@flags_of(CheckOptions)
def check(json: Json = False, **keywords: Any) -> None:
    """Check shards, a mix or a curated corpus against the checksums in their manifest. Exits 1 if one fails.

    Example: fewtok check shards
    """
    result = fewtok.check(**keywords, progress=True)
    if json:
        print_json(result.to_json())
    else:
        size = f"{counted(result.files, 'file')}, {counted(result.bytes, 'byte')}"
        print_folded(f"{keywords['folder']} is whole: {size}.")


# Summaries for a terminal.

MAX_ROWS = 30
MANY_EPOCHS = 4  # up to here, repeated text is nearly as good as new (Muennighoff et al.)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:,.2f}" if value >= 0.1 else f"{value:.2g}"


_RUN_FIGURES: dict[str, tuple[str, Callable[[Any], str]]] = {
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


def _truncated(rows: list[list[str]]) -> list[list[str]]:
    return rows if len(rows) <= MAX_ROWS else [*rows[:MAX_ROWS], [f"{len(rows) - MAX_ROWS:,} more in --json"]]


def _print_budget(result: "Budget") -> None:
    from fewtok.cli.tables import print_finding, print_table
    from fewtok.corpus.groups import NO_VALUE

    entries = result.tokenizers
    labels = list(short_names([entry["name"] for entry in entries]).values())
    headers = ["Documents", *(labels if len(labels) > 1 else ["Tokens"]), "Share"]
    headers += [] if result.duplicates == "none" else ["Duplicated"]

    def row(name: str, alike: Sequence[dict[str, Any]]) -> list[str]:
        first, tokens = alike[0], (f"{counts['tokens']:,}" for counts in alike)
        shares = first["tokens"] / result.tokens, first["duplicate_tokens"] / first["tokens"]
        return [name, f"{first['documents']:,}", *tokens, *map("{:.1%}".format, shares)][: len(headers) + 1]

    unlabelled = [language["name"] for language in entries[0]["languages"]] == [NO_VALUE]
    for key, title in [("sources", "Source"), ("languages", "Language")][: 2 - unlabelled]:
        rows = [
            row(alike[0]["name"], alike) for alike in zip(*(entry[key] for entry in entries), strict=True)
        ]
        print_table([title, *headers], [*_truncated(rows), row("All", entries)])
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


def _training_rows(entries: list[dict[str, Any]]) -> list[list[str]]:
    rows = [["Parameters", *(short_count(entry["parameters"]) for entry in entries)]]
    topics = {"run": "The run", "same_text": "The first's text", "one_epoch": "One epoch"}
    for topic, title in topics.items():
        if topic == "same_text" and len(entries) == 1:
            continue
        rows.append([title])
        for key, (label, form) in _RUN_FIGURES.items():
            if entries[0][topic].get(key) is not None:
                rows.append([f"  {label}", *(form(entry[topic][key]) for entry in entries)])
    by_source = zip(*(entry["run"]["sources"] for entry in entries), strict=True)
    epochs = [
        [f"  {alike[0]['name']}", *(_figure(source["epochs"]) for source in alike)] for alike in by_source
    ]
    return [*rows, ["The run's epochs by source"], *_truncated(epochs)]


def _print_mix(result: "Mix", outcome: str) -> None:
    from fewtok.cli.tables import print_finding, print_table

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
        print_table(headers, [*_truncated(rows), total])
    keys = ("documents", "filtered", "held_out", "duplicates_of_held_out", "used", "unused")
    rows = [[s["name"], *(f"{s[key]:,}" for key in keys), _figure(s["epochs"])] for s in result.sources]
    headers = ["Documents", "Read", "Filtered", "Held out", "Their copies", "Used", "Unused", "Epochs"]
    print_table(headers, _truncated(rows))
    held = f", and {result.validation['tokens']:,} for validation" if result.validation else ""
    print_finding(f"{result.tokens:,} tokens for training{held}.", [outcome])


def _print_shards(result: "Shards", saved: str) -> None:
    fields = []
    for part in result.parts:
        files = counted(len(part["files"]), "file")
        read = amount_read(part) + f", {counted(part['chats'], 'chat')} among them" * bool(part["chats"])
        fields.append((part["name"], f"{part['tokens']:,} tokens in {files}, from {read}"))
    ids = f"{result.vocab_size:,}, in {8 * result.id_bytes} bits; the end id is {result.end_id}"
    fields.append(("Ids", ids))
    if result.kept_shards:
        fields.append(("Kept", f"{counted(result.kept_shards, 'shard')} of an earlier run"))
    if repeats := result.duplicates_of_held_out:
        fields.append(("Left out", f"{counted(repeats, 'training document')} that the validation set holds"))
    print_fields([*fields, ("Saved to", saved)])
    print("\nTo train:", *map(printable, result.advice.split("\n")), sep="\n")  # unfolded, to be copied
