"""A report's page and its blocks, rendered with Jinja. A block is drawn by its macro in blocks.html."""

import base64
import functools
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from fewtok.runtime import progress
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.imports import require
from fewtok.runtime.messages import printable
from fewtok.runtime.outputs import atomic_file, check_file_output
from fewtok.runtime.storage import StrPath, path_or_url
from fewtok.version import __version__

FEWER_TOKENS = "Fewer tokens make training and inference cheaper, but need not make a better model."

_ASSETS = Path(__file__).parent / "assets"
_COLOURS = 10  # as many as report.css defines


class Block:
    @property
    def macro(self) -> str:
        return type(self).__name__


@dataclass(frozen=True)
class Column:
    label: str
    hint: str = ""
    colour: int | None = None
    numeric: bool = True


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None  # what a numeric column is sorted by; None sorts last
    note: str = ""  # small print below, such as an interval
    best: bool = False
    heat: float = 0  # from 0 to 1, the strength of a warm background
    colour: int | None = None


@dataclass(frozen=True)
class Table(Block):
    """Sortable by any column. A long one scrolls under its header and can be filtered by its first column."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    title: str = ""
    note: str = ""


@dataclass(frozen=True)
class Piece:
    text: str
    tokens: int = 1  # more where the bytes of one character lie in several tokens
    kind: str = "ordinary"  # or "special" or "unknown"


@dataclass(frozen=True)
class Cut:
    label: str
    pieces: Sequence[Piece]
    colour: int = 0


@dataclass(frozen=True)
class Passage(Block):
    """One text as several tokenizers segment it, side by side."""

    title: str
    cuts: Sequence[Cut]
    note: str = ""

    @property
    def has_lines(self) -> bool:
        """Text of many lines, such as code, is set in a fixed width."""
        return any(sum(piece.text.count("\n") for piece in cut.pieces) > 2 for cut in self.cuts)


@dataclass(frozen=True)
class Glossary(Block):
    """Folded away until it is asked for."""

    title: str
    terms: Mapping[str, str]


@dataclass(frozen=True)
class TokenList(Block):
    title: str
    tokens: Sequence[str]
    colour: int = 0


@dataclass(frozen=True)
class Row(Block):
    """Blocks beside one another, or stacked where the page is narrow."""

    blocks: Sequence[Block]


@dataclass(frozen=True)
class Choice(Block):
    """One of several blocks, picked from a menu."""

    label: str
    options: Mapping[str, Block]


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """`finding` is the headline, `remarks` stand below it, and `facts` are (label, value) pairs."""

    title: str
    finding: str
    sections: Sequence[Section]
    remarks: Sequence[str] = ()
    facts: Sequence[tuple[str, str]] = ()
    footnote: str = ""

    def html(self) -> str:
        style, script = ((_ASSETS / name).read_text("utf-8") for name in ("report.css", "report.js"))
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        template = _templates().get_template("page.html")
        return template.render(page=self, style=style, script=script, digest=digest, version=__version__)

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        html = self.html()
        with atomic_file(path, overwrite=overwrite) as scratch:
            scratch.write_bytes(html.encode())


def check_report_output(path: StrPath, *, overwrite: bool) -> None:
    """Refuse a report that could not be written, before any work is spent on it."""
    _templates()
    check_file_output(path, overwrite=overwrite)


@functools.cache
def _templates() -> Any:
    jinja2 = require("jinja2", extra="report", purpose="A report")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.filters["colour"] = lambda number: f"c{number % _COLOURS}"
    environment.filters["token"] = lambda text: text.translate({9: "→   ", 10: "↵", 13: "␍"})
    return environment


def _visible(value: Any) -> Any:
    """Direction marks and control codes in users' text would reorder or hide what is around them."""
    return printable(value) if type(value) is str and not value.isprintable() else value


def passages_section(
    title: str, passages: Sequence[tuple[str, Passage]], of: str = "", note: str = ""
) -> Section:
    """`passages` come with their names in the menu; `of` says what they were drawn from."""
    text = f"Random passages{f' of {of}' if of else ''}, with the shade changing at each token."
    if any(piece.tokens > 1 for _, each in passages for cut in each.cuts for piece in cut.pieces):
        text += " Dotted text takes several tokens that cut through a character."
    numbered = {f"{number}. {name}": each for number, (name, each) in enumerate(passages, 1)}
    return Section(title, f"{text} {note}".strip(), [Choice("Passage", numbered)])


class Reportable(Protocol):
    def save_report(self, path: StrPath, *, overwrite: bool = False) -> None: ...


def report_or_warn(result: Reportable, path: StrPath, overwrite: bool) -> None:
    """A report that cannot be written must not cost the caller the result."""
    try:
        result.save_report(path, overwrite=overwrite)
    except InputError as error:
        warn(f"There is no report. {error}")
    else:
        progress.note(f"Wrote {path_or_url(path)}")
