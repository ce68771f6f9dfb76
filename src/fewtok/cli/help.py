"""What --help prints: plain text, which reads the same on a terminal, in a pipe and in `grep`."""

import shutil
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

from fewtok.options import READING, REPORTING, RUNNING, SPECIALS

_EXAMPLE = "Example: "
_LAST_PANELS = (REPORTING, SPECIALS, "Noisy text", "DNA", "Markets", READING, RUNNING)
_LAST_FLAGS = ("weight", "share", "overwrite", "json", "help")  # of their panels
_MAX_WIDTH, _MIN_WIDTH = 100, 60  # columns
_WHOLE_WORDS: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}


def command_help(ctx: Any) -> str:
    params = ctx.command.get_params(ctx)
    arguments = [param for param in params if param.param_type_name == "argument"]
    options = [param for param in params if param.param_type_name == "option"]
    usage = [_argument(param) for param in arguments]
    usage += [f"{min(param.opts, key=len)} {param.metavar}" for param in options if param.required]
    panels: dict[str, list[tuple[str, str]]] = {"Options": []}
    for param in sorted(options, key=lambda param: param.name in _LAST_FLAGS):
        panels.setdefault(param.rich_help_panel or "Options", []).append(_row(param))
    order = [name for name in panels if name not in _LAST_PANELS] + [n for n in _LAST_PANELS if n in panels]
    sections = {"Arguments:": [(param.metavar, param.help) for param in arguments]} if arguments else {}
    return _page(ctx, [*usage, "[OPTIONS]"], sections | {f"{name}:": panels[name] for name in order}, 28)


def group_help(ctx: Any, commands: Mapping[str, Mapping[str, str]]) -> str:
    sections = {heading: list(rows.items()) for heading, rows in commands.items()}
    options = {"Options:": [_row(param) for param in ctx.command.get_params(ctx)]}
    last = f"`{ctx.command_path} COMMAND --help` gives its options and an example."
    page = _page(ctx, ["COMMAND ..."], sections, 15)
    return "\n".join([page, *_sections(options, 24), "", *_wrap(last)])


def example(command: Any) -> str:
    return str(command.help.partition(_EXAMPLE)[2].strip())


def _page(ctx: Any, usage: list[str], sections: Mapping[str, Iterable[tuple[str, str]]], column: int) -> str:
    lines = _wrap(" ".join([ctx.command_path, *usage]), "Usage: ")
    for paragraph in ctx.command.help.partition(_EXAMPLE)[0].strip().split("\n\n"):
        lines += ["", *_wrap(paragraph)]
    if command := example(ctx.command):  # wrapped as a shell takes it, so that it can be pasted
        parts = textwrap.wrap(command.replace(" ", "\0").replace("\0-", " -"), _width() - 6, **_WHOLE_WORDS)
        lines += ["", "Example:", "  " + " \\\n    ".join(parts).replace("\0", " ")]
    return "\n".join(lines + _sections(sections, column))


def _sections(sections: Mapping[str, Iterable[tuple[str, str]]], column: int) -> list[str]:
    lines = []
    for heading, rows in sections.items():
        lines += ["", heading]
        for term, text in rows:
            fits = len(term) + 4 <= column
            lines += [] if fits else [f"  {term}"]
            lines += _wrap(text, f"  {term if fits else ''}".ljust(column))
    return lines


def _argument(param: Any) -> str:
    name = param.metavar + "..." * (param.nargs == -1)
    return str(name if param.required else f"[{name}]")


def _row(param: Any) -> tuple[str, str]:
    names = ", ".join([*sorted(param.opts, key=len), *param.secondary_opts])
    notes = ["Repeat it for more."] * param.multiple + ["Required."] * param.required
    if isinstance(param.show_default, str):
        notes.append(f"Default: {param.show_default}.")
    return names if param.is_flag else f"{names} {param.metavar}", " ".join([param.help, *notes])


def _wrap(text: str, lead: str = "") -> list[str]:
    text, hang = " ".join(text.split()), " " * len(lead)
    return textwrap.wrap(text, _width(), initial_indent=lead, subsequent_indent=hang, **_WHOLE_WORDS)


def _width() -> int:
    return min(max(shutil.get_terminal_size().columns, _MIN_WIDTH), _MAX_WIDTH) - 1
