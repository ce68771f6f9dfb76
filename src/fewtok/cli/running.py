"""From a command's function to what Typer calls: shared flags spelled out, and errors made exit codes."""

import errno
import functools
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_args, get_origin

import typer

from fewtok.cli import flags
from fewtok.cli.domain_flags import domain_flag
from fewtok.cli.mistakes import choice_advice, say
from fewtok.cli.streams import drop_stdout, is_closed_pipe
from fewtok.runtime.errors import FewtokError, FewtokWarning
from fewtok.runtime.keywords import spelled_out


def runnable(command: Callable[..., None]) -> Callable[..., None]:
    """A key of its `**flags` that the user leaves out is not passed, so the library's default holds."""
    if not hasattr(command, "record"):
        return _runnable_by_signature(command)
    known = flags.declared(command)
    parameters = [flags.parameter(name, flag, default) for name, (flag, default) in known.items()]
    parameters.append(Parameter("ctx", Parameter.KEYWORD_ONLY, annotation=typer.Context))

    @functools.wraps(command)
    def run(ctx: typer.Context, **values: Any) -> None:
        with _guarded(ctx):
            command(**flags.given(known, values))

    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _runnable_by_signature(command: Callable[..., None]) -> Callable[..., None]:
    plain, whole = signature(command).parameters, spelled_out(command)
    parameters = [each if name in plain else _optional(each) for name, each in whole.parameters.items()]
    parameters.append(Parameter("ctx", Parameter.KEYWORD_ONLY, annotation=typer.Context))

    @functools.wraps(command)
    def run(ctx: typer.Context, **values: Any) -> None:
        given = {name: value for name, value in values.items() if name in plain or _is_given(value)}
        with _guarded(ctx):
            command(**given)

    run.__signature__ = whole.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _optional(flag: Parameter) -> Parameter:
    if get_origin(flag.annotation) is not Annotated:
        return flag.replace(annotation=Annotated[flag.annotation, domain_flag(flag.name)])
    kind, option = get_args(flag.annotation)
    return flag.replace(annotation=Annotated[kind | None, option])


def _is_given(value: Any) -> bool:
    return value is not None and value is not False and value != []


@contextmanager
def _guarded(ctx: typer.Context) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", FewtokWarning)
            warnings.showwarning = lambda message, *_, **__: say("warning", message)
            yield
        sys.stdout.flush()
    except FewtokError as error:
        say("error", f"{error}{choice_advice(ctx, str(error))}")
        raise typer.Exit(error.exit_code) from None
    except OSError as error:
        if is_closed_pipe(error):  # the reader has seen enough, as `head` does
            drop_stdout()
            return
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        drop_stdout()
        say("error", f"Cannot write {error.filename or 'the output'}: {error.strerror}. Free some space.")
        raise typer.Exit(2) from None
    except MemoryError:
        say("error", "Out of memory. Give less text, or run on a machine with more.")
        raise typer.Exit(2) from None
