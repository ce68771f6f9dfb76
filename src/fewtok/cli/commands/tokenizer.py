"""`fewtok compare`, `inspect` and `export`: the commands that use tokenizers as they are."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Annotated, Any

import fewtok
from fewtok.cli.flags import Json, flags_of
from fewtok.cli.output import print_fields, print_folded, print_json, runtime_fields, written
from fewtok.cli.streams import exact
from fewtok.measure.metric import MAX_UNKNOWN_PERCENT, Metric, Record
from fewtok.measure.options import GROUPS, CompareOptions, InspectOptions
from fewtok.options import Flag
from fewtok.runtime import progress
from fewtok.runtime.messages import amount, counted, printable
from fewtok.runtime.storage import path_or_url
from fewtok.tokenizer.options import ExportOptions

if TYPE_CHECKING:
    from fewtok.measure.compare.aggregate import Comparison
    from fewtok.measure.inspection import Segmentation
    from fewtok.tokenizer import Tokenizer

_Metrics = Annotated[
    Sequence[str], Flag("KEY", "A metric to print for each group, such as fertility.", GROUPS, repeats=True)
]

_MAX_IDS_SHOWN = 200
_TITLES = {
    "top": "Most used",
    "rarest": "Rarest",
    "longest": "Longest",
    "search": "Found",
    "chosen": "Chosen",
}
_SEGMENTATIONS = {"fewest": "fewest tokens", "merges": "merge ranks (BPE)"}
_ROLES = {"bos": "Start token", "eos": "End token", "pad": "Pad token"}
_Color = Annotated[
    bool | None, Flag(None, "Colour the tokens.", default="on a terminal", names=["--color/--no-color"])
]
# Black on five pale backgrounds of the 256-colour palette, which read on light and dark terminals alike.
_COLOURS = [f"\x1b[38;5;16;48;5;{shade}m" for shade in (153, 223, 157, 218, 189)]
_PLAIN = "\x1b[0m"


@flags_of(CompareOptions)
def compare(metric: _Metrics = (), json: Json = False, **keywords: Any) -> None:
    """Measure tokenizers on a corpus: compression, fairness, fidelity and speed, overall and by any field.

    Example: fewtok compare corpus.jsonl -t openai-community/gpt2 -t my-tokenizer --report report.html
    """
    from fewtok.measure.compare.metrics import check_group_metrics

    check_group_metrics(metric, keywords.get("by"))
    with progress.shown():
        result = fewtok.compare(**keywords)
        if path := keywords.get("csv"):
            progress.note(f"Wrote {path_or_url(path)}")
    if json:
        print_json(result.to_json() | written(report=keywords.get("report")))
    else:
        print_comparison(result, metric)


def print_comparison(result: "Comparison", group_metrics: Sequence[str] = ()) -> None:
    """The finding comes last, where a terminal leaves it in view."""
    from fewtok.cli.tables import print_finding, print_table
    from fewtok.measure.compare.result import finding, remarks

    labels, metrics = result.labels, result.metrics
    names = [labels[row["name"]] + " (lossy)" * (not row["lossless"]) for row in result.measured]
    title = (
        f"{counted(result.corpus['documents'], 'document')}, {amount(result.corpus['bytes'], result.unit)}"
    )
    print_table([title, *names], _overall(result))
    usual = ["cost"] if result.reference else ["bytes_per_token", "tokens_per_line"]
    for key in [key for key in group_metrics or usual if key in metrics and result.groups]:
        against = f" against {result.reference}" if key == "cost" and result.reference else ""
        lines = _by_group(result, metrics[key])
        print_table([f"{metrics[key].label}{against}, by {result.by}", *names], lines)
        if any("*" in cell for _, *cells in lines for cell in cells):
            print_folded(f"* Over {MAX_UNKNOWN_PERCENT:g}% unknown tokens: text was dropped.")
            print()
    print_finding(finding(result), remarks(result))


def _overall(result: "Comparison") -> list[list[str]]:
    rows, lines = result.measured, []
    for topic, metrics in result.topics.items():
        lines.append([topic])
        for metric in metrics:
            label = metric.label.replace("per context", f"per {result.context:,} tokens")
            lines.append([f"  {label}", *map(metric.text, rows)])
    if result.overlap:
        jaccard = {pair["b"]: pair["jaccard"] for pair in result.overlap if pair["a"] == result.baseline}
        lines.append(["Overlap with baseline", *(f"{jaccard.get(row['name'], 1):.1%}" for row in rows)])
    return lines


def _by_group(result: "Comparison", metric: Metric) -> list[list[str]]:
    def cell(row: Record) -> str:
        return "*" * ((row["unknown_percent"] or 0) > MAX_UNKNOWN_PERCENT) + metric.text(row)

    return [[group["name"], *map(cell, group["tokenizers"])] for group in result.ranked_groups(metric.key)]


@flags_of(InspectOptions)
def inspect(color: _Color = None, json: Json = False, **keywords: Any) -> None:
    """Show how a text is tokenized, or list tokens with their counts.

    Example: fewtok inspect my-tokenizer "How is this tokenized?"
    """
    from fewtok.measure.inspection import read_text
    from fewtok.tokenizer.backends.pretrained import as_tokenizer

    tokenizer = as_tokenizer(keywords.pop("tokenizer"))
    for name in keywords.keys() & {"text", "search"}:
        keywords[name] = os.fsencode(keywords[name])
    if keywords.keys() <= {"allow_special"} and not sys.stdin.isatty():
        keywords["text"] = read_text("-") or None
    with progress.shown():  # which says when it compiles
        result = fewtok.inspect(tokenizer, **keywords)
    if json:
        print_json(result.to_json())
        return
    if result.text:
        _print_text(result.text, tokenizer.alphabet.unit, _on_colour_terminal() if color is None else color)
    elif result.overview:
        _print_overview(tokenizer)
    for place, (name, rows) in enumerate(result.lists.items()):
        gap = "\n" if place or result.text or result.overview else ""
        _print_tokens(gap + _TITLES[name], rows, tokenizer.alphabet.unit)


def _on_colour_terminal() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _print_text(result: "Segmentation", unit: str, colour: bool) -> None:
    ids, units = result["ids"], f"{unit.title()}s"
    _print_segmentation(result["cut"], colour=colour)
    fields = [("Tokens", f"{len(ids):,}"), (units, f"{result['symbols']:,}")]
    if ids:
        more = " ... (--json has all)" if len(ids) > _MAX_IDS_SHOWN else ""
        fields.append((f"{units} per token", f"{result['symbols'] / len(ids):.2f}"))
        fields.append(("Ids", " ".join(map(str, ids[:_MAX_IDS_SHOWN])) + more))
        print()
    print_fields(fields)


def _print_overview(tokenizer: "Tokenizer") -> None:
    alphabet = f"{tokenizer.alphabet}, {tokenizer.alphabet.size:,} {tokenizer.alphabet.unit}s"
    fields = [
        ("Vocabulary", f"{tokenizer.vocab_size:,} ids, {len(tokenizer.specials):,} special"),
        ("Segmentation", _SEGMENTATIONS.get(tokenizer.segmentation, tokenizer.segmentation)),
        ("Split rule", str(tokenizer.split)) if tokenizer.split else ("Alphabet", alphabet),
    ]
    if (under_trained := tokenizer.under_trained_ids) is not None:
        fields.append(
            ("Under-trained", f"{counted(len(under_trained), 'token')} that fewer than 3 documents use")
        )
    for role, text in tokenizer.specials.roles.items():
        fields.append((_ROLES[role], f"{_escaped(text.encode())} (id {tokenizer.special_ids[text]})"))
    print_fields(fields + runtime_fields(tokenizer.runtimes()))


def _escaped(token: bytes, delimiter: str = "") -> str:
    r"""A token on one line. `\xe2` is a byte that is only part of a character, and `\\` a backslash."""
    token = token.replace(b"\\", b"\\\\")
    text = exact(printable(token.decode(errors="backslashreplace")))
    return text.replace(delimiter, "\\" + delimiter) if delimiter else text


def _spelling(row: Mapping[str, Any]) -> bytes:
    """A row that lists its `symbols` is shown by its `text`."""
    return row["text"].encode() if "symbols" in row else bytes.fromhex(row["hex"])


def _print_segmentation(rows: Iterable[Mapping[str, Any]], *, colour: bool) -> None:
    """A text with its tokens told apart by colour or by bars. Lines end where the text's own do."""
    line = ""
    for token, shade in zip(map(_spelling, rows), cycle(_COLOURS)):
        line += f"{shade}{_escaped(token)}{_PLAIN}" if colour else f"|{_escaped(token, '|')}"
        if b"\n" in token:
            print(line, end="\n" if colour else "|\n")
            line = ""
    if line:
        print(line, end="\n" if colour else "|\n")


def _print_tokens(title: str, rows: Sequence[Mapping[str, Any]], unit: str = "byte") -> None:
    units = f"{unit}s"
    print(f"{title}\n{'id':>8} {'count':>15} documents {units}  token" if rows else f"{title}: none")
    for row in rows:
        token = _spelling(row)
        length = len(row.get("symbols", token))
        count = "-" if row["count"] is None else f"{row['count']:,}"
        documents = {None: "-", 3: "3+"}.get(row["documents"], row["documents"])
        print(
            f'{row["id"]:>8} {count:>15} {documents:>9} {length:>{len(units)}}  "{_escaped(token, chr(34))}"'
        )
        for event in row.get("events", ()):
            print(f"{'':>8} - {event}")


@flags_of(ExportOptions)
def export(json: Json = False, **keywords: Any) -> None:
    """Write a tokenizer for Hugging Face, llama.cpp, tiktoken or nanochat.

    Example: fewtok export my-model --format gguf -o my-model.gguf
    """
    result = fewtok.export(**keywords, progress=True)
    if json:
        print_json(result.to_json() | written(output=keywords["output"]))
    else:
        files = [("Saved to", path_or_url(file)) for file in result.files]
        print_fields(files + runtime_fields(result.runtimes))
