"""Tokens, and the runtimes that take them, as people read them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

from fewtok.cli.streams import exact
from fewtok.runtime.messages import printable

if TYPE_CHECKING:
    from fewtok.tokenizer.export import Runtime

# Black on five pale backgrounds of the 256-colour palette, which read on light and dark terminals alike.
_COLOURS = [f"\x1b[38;5;16;48;5;{shade}m" for shade in (153, 223, 157, 218, 189)]
_PLAIN = "\x1b[0m"


def escaped(token: bytes, delimiter: str = "") -> str:
    r"""A token on one line. `\xe2` is a byte that is only part of a character, and `\\` a backslash."""
    token = token.replace(b"\\", b"\\\\")
    text = exact(printable(token.decode(errors="backslashreplace")))
    return text.replace(delimiter, "\\" + delimiter) if delimiter else text


def _shown(row: Mapping[str, Any]) -> bytes:
    """A row that lists its `symbols` is shown by its `text`."""
    return row["text"].encode() if "symbols" in row else bytes.fromhex(row["hex"])


def print_cut(rows: Iterable[Mapping[str, Any]], *, colour: bool) -> None:
    """A text with its tokens told apart by colour or by bars. Lines end where the text's own do."""
    line = ""
    for token, shade in zip(map(_shown, rows), cycle(_COLOURS)):
        line += f"{shade}{escaped(token)}{_PLAIN}" if colour else f"|{escaped(token, '|')}"
        if b"\n" in token:
            print(line, end="\n" if colour else "|\n")
            line = ""
    if line:
        print(line, end="\n" if colour else "|\n")


def print_tokens(title: str, rows: Sequence[Mapping[str, Any]], unit: str = "byte") -> None:
    units = f"{unit}s"
    print(f"{title}\n{'id':>8} {'count':>15} {units}  token" if rows else f"{title}: none")
    for row in rows:
        token = _shown(row)
        length = len(row.get("symbols", token))
        count = "-" if row["count"] is None else f"{row['count']:,}"
        print(f'{row["id"]:>8} {count:>15} {length:>{len(units)}}  "{escaped(token, chr(34))}"')
        for event in row.get("events", ()):
            print(f"{'':>8} - {event}")


def runtime_fields(runtimes: Sequence["Runtime"]) -> list[tuple[str, str]]:
    """Lines for `print_fields` that say where a tokenizer runs."""
    fields = [] if runtimes else [("Runs in", "fewtok alone; there is no export")]
    for label, works in (("Runs in", True), ("May differ in", None), ("Does not run in", False)):
        if names := [runtime.name for runtime in runtimes if runtime.works is works]:
            fields.append((label, ", ".join(names)))
    doubts = dict.fromkeys(runtime.note for runtime in runtimes if runtime.works is None)
    return fields + [("Because", doubt) for doubt in doubts]
