"""From a command's record of options to its flags, their help and their shell completion."""

import functools
import os
from collections.abc import Callable
from dataclasses import fields
from inspect import Parameter, Signature, get_annotations, signature
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

from typer import Argument, Context, Option

from fewtok.cli.errors import exit_codes
from fewtok.cli.numbers import LIST_PARSERS, PARSERS, whole
from fewtok.options import Flag, Options, default_of, flag_of

F = TypeVar("F", bound=Callable[..., None])

_PATHS = ("DIR", "FILE")  # the metavars of values that are paths

Json = Annotated[bool, Flag(None, "Print one JSON object and nothing else on stdout.")]


class Subcommands(NamedTuple):
    """A command that only groups others, as `word-pooled` does."""

    help: str
    commands: tuple[Callable[..., None], ...]


def flags_of(record: type[Options]) -> Callable[[F], F]:
    """The command's `**keywords` are that record's flags, and hold only those that the user gave."""

    def decorate(command: F) -> F:
        command.record = record  # type: ignore[attr-defined]
        return command

    return decorate


def typer_command(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a function with `flags_of` for Typer, with a parameter for each flag."""
    flags = _declared_flags(command)
    parameters = [_parameter(name, flag, default) for name, (flag, default) in flags.items()]
    parameters.append(Parameter("ctx", Parameter.KEYWORD_ONLY, annotation=Context))

    @functools.wraps(command)
    def run(ctx: Context, **values: Any) -> None:
        with exit_codes(ctx):
            command(**_given_keywords(flags, values))

    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _declared_flags(command: Callable[..., None]) -> dict[str, tuple[Flag, Any]]:
    """Each flag with its default: the record's own, then its groups', then those that the command adds."""
    record = command.record  # type: ignore[attr-defined]
    known = {field.name: (flag_of(field.type), default_of(field)) for field in fields(record)}
    found = {name: known[name] for group in record.__mro__ for name in get_annotations(group)}
    own = signature(command).parameters.items()
    found |= {name: (flag_of(each.annotation), each.default) for name, each in own if name != "keywords"}
    return {name: (flag, default) for name, (flag, default) in found.items() if flag}


def _parameter(name: str, flag: Flag, default: Any) -> Parameter:
    """Typer's parameter for a flag. One that is left out gives None, and the record's default then holds."""
    names = flag.names or [f"--{name.replace('_', '-')}"]
    kind: Any = bool if flag.metavar is None else Path if flag.metavar.startswith(_PATHS) else str
    kind = list[kind] if flag.repeats else kind
    if flag.positional:
        info = Argument(metavar=flag.metavar, help=flag.help)
    elif flag.metavar is None:
        info = Option(*names, help=flag.help, rich_help_panel=flag.panel, show_default=flag.default or False)
    else:
        is_plain = type(default) in (int, float, str) and default != ""
        info = Option(
            *names,
            metavar=flag.metavar,
            help=flag.help,
            rich_help_panel=flag.panel,
            show_default=flag.default or (is_plain and str(default).removesuffix(".0")),
            parser=_parser(flag),
            autocompletion=_completer(flag),
            callback=_set_rayon_threads if name == "threads" else None,
        )
    if flag.required or default is Parameter.empty:
        return Parameter(name, Parameter.KEYWORD_ONLY, annotation=Annotated[kind, info])
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, info])


def _given_keywords(flags: dict[str, tuple[Flag, Any]], values: dict[str, Any]) -> dict[str, Any]:
    found = {}
    for name, value in values.items():
        flag = flags[name][0]
        can_be_off = any("/" in spelling for spelling in flag.names)  # as in --color/--no-color
        if value is not None and (value is not False or can_be_off) and value != []:
            parse = LIST_PARSERS.get(flag.metavar or "")
            found[name] = parse(f"--{name.replace('_', '-')}", value) if parse else value
    return found


def _parser(flag: Flag) -> Callable[[Any], float] | None:
    if not (parse := PARSERS.get(flag.metavar or "")):
        return None
    return lambda text: parse(str(text)) if flag.least is None else whole(str(text), flag.least)


def _completer(flag: Flag) -> Callable[[str], list[str]] | None:
    metavar = flag.metavar or ""
    offered = flag.choices or (metavar.split("|") if "|" in metavar and not metavar.isupper() else ())

    def complete(incomplete: str) -> list[str]:
        done = incomplete[: incomplete.rfind(",") + 1] if metavar == "A,B" else ""
        return [done + choice for choice in offered if choice not in done.split(",")]

    return complete if offered else None


def _set_rayon_threads(threads: int | None) -> int | None:
    if threads:  # Hugging Face's library takes its thread count from here alone, at its first batch
        os.environ["RAYON_NUM_THREADS"] = str(threads)
    return threads
