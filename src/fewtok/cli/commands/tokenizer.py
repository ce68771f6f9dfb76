"""`fewtok inspect` and `fewtok export`, which work on a saved tokenizer."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Annotated, Any

import fewtok
from fewtok.cli.flags import Json, flags_of
from fewtok.cli.output import print_fields, print_json, runtime_fields, written
from fewtok.cli.streams import exact
from fewtok.measure.options import InspectOptions
from fewtok.options import Flag
from fewtok.runtime import progress
from fewtok.runtime.messages import printable
from fewtok.runtime.storage import path_or_url
from fewtok.tokenizer.options import ExportOptions

if TYPE_CHECKING:
    from fewtok.measure.inspection import Segmentation
    from fewtok.tokenizer import Tokenizer

_MAX_IDS_SHOWN = 200
_TITLES = {
    "top": "Most used",
    "rarest": "Rarest",
    "longest": "Longest",
    "search": "Found",
    "chosen": "Chosen",
}
_ROLES = {"bos": "Start token", "eos": "End token", "pad": "Pad token"}
_Color = Annotated[
    bool | None, Flag(None, "Colour the tokens.", default="on a terminal", names=["--color/--no-color"])
]
# Black on five pale backgrounds of the 256-colour palette, which read on light and dark terminals alike.
_COLOURS = [f"\x1b[38;5;16;48;5;{shade}m" for shade in (153, 223, 157, 218, 189)]
_PLAIN = "\x1b[0m"


@flags_of(InspectOptions)
def inspect(color: _Color = None, json: Json = False, **keywords: Any) -> None:
    """Show how a text is tokenized, or list tokens with their counts.

    Example: fewtok inspect my-tokenizer "How is this tokenized?"
    """
    from fewtok.measure.inspection import read_text

    tokenizer = fewtok.load(keywords.pop("tokenizer"))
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
        ("Segmentation", "fewest tokens" if tokenizer.merges is None else "merge ranks (BPE)"),
        ("Split rule", str(tokenizer.split)) if tokenizer.split else ("Alphabet", alphabet),
    ]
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
    print(f"{title}\n{'id':>8} {'count':>15} {units}  token" if rows else f"{title}: none")
    for row in rows:
        token = _spelling(row)
        length = len(row.get("symbols", token))
        count = "-" if row["count"] is None else f"{row['count']:,}"
        print(f'{row["id"]:>8} {count:>15} {length:>{len(units)}}  "{_escaped(token, chr(34))}"')
        for event in row.get("events", ()):
            print(f"{'':>8} - {event}")


@flags_of(ExportOptions)
def export(json: Json = False, **keywords: Any) -> None:
    """Write a tokenizer in Hugging Face's or tiktoken's format.

    Example: fewtok export my-tokenizer -o for-hub
    """
    from fewtok.tokenizer.export.runtimes import runtimes_json

    options = ExportOptions(**keywords)
    tokenizer = fewtok.load(options.folder)
    paths = tokenizer.export(options.output, format=options.format, overwrite=options.overwrite)
    files = [path_or_url(path) for path in paths]
    if json:
        result = {"format": options.format, "files": files, "runtimes": runtimes_json(tokenizer)}
        print_json(result | written(output=options.output))
    else:
        print_fields([*(("Saved to", file) for file in files), *runtime_fields(tokenizer.runtimes())])
