"""A report's page, rendered with Jinja into one offline HTML file."""

import base64
import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from fewtok.measure.report.blocks import Block, Choice, Passage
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
