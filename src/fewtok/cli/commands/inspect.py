"""`fewtok inspect`: how a text is cut, and what a vocabulary holds."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import fewtok
from fewtok.cli.options import Folder, Json, option
from fewtok.cli.output import escaped, print_cut, print_fields, print_json, print_tokens, runtime_fields
from fewtok.runtime import progress

if TYPE_CHECKING:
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
_LISTS = "Listing tokens"


def inspect(
    folder: Folder,
    text: Annotated[
        str | None, Argument(metavar="TEXT", help="A text to cut; or pipe one in, or give --file.")
    ] = None,
    file: Annotated[Path | None, option("FILE", "A text file to cut; - is standard input.")] = None,
    allow_special: Annotated[
        bool, Option("--allow-special", help="Read a special token's spelling as that token.")
    ] = False,
    color: Annotated[bool | None, Option(help="Colour the tokens.", show_default="on a terminal")] = None,
    top: Annotated[
        int | None, option("N", "The tokens used most in the training corpus.", _LISTS, least=1)
    ] = None,
    rarest: Annotated[int | None, option("N", "The learned tokens used least.", _LISTS, least=1)] = None,
    longest: Annotated[int | None, option("N", "The longest tokens.", _LISTS, least=1)] = None,
    search: Annotated[str | None, option("TEXT", "The tokens that hold this text.", _LISTS)] = None,
    ids: Annotated[list[int] | None, option("ID", "This token.", _LISTS, names=["--id"])] = None,
    json: Json = False,
) -> None:
    """Show how a text is cut into tokens, or list tokens with their counts.

    Example: fewtok inspect my-tokenizer "How is this cut?"
    """
    from fewtok.measure.inspection import read_text

    tokenizer = fewtok.load(folder)
    data = None if text is None else os.fsencode(text)
    is_bare = not ids and all(value is None for value in (text, file, top, rarest, longest, search))
    if is_bare and not sys.stdin.isatty():
        data = read_text("-") or None
    with progress.shown():  # which says when it compiles
        result = fewtok.inspect(
            tokenizer,
            data,
            file=file,
            allow_special=allow_special,
            top=top,
            rarest=rarest,
            longest=longest,
            search=None if search is None else os.fsencode(search),
            ids=ids or (),
        )
    if json:
        print_json(result.to_json())
        return
    if result.text:
        _print_text(result.text, tokenizer.alphabet.unit, _on_colour_terminal() if color is None else color)
    elif result.overview:
        _print_overview(tokenizer)
    for place, (name, rows) in enumerate(result.lists.items()):
        gap = "\n" if place or result.text or result.overview else ""
        print_tokens(gap + _TITLES[name], rows, tokenizer.alphabet.unit)


def _on_colour_terminal() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _print_text(result: dict[str, Any], unit: str, colour: bool) -> None:
    ids, units = result["ids"], f"{unit.title()}s"
    print_cut(result["cut"], colour=colour)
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
        fields.append((_ROLES[role], f"{escaped(text.encode())} (id {tokenizer.special_ids[text]})"))
    print_fields(fields + runtime_fields(tokenizer.runtimes()))
