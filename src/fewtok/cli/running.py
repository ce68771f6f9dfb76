"""From a command's function to what Typer calls: shared flags spelled out, and errors made exit codes."""

import functools
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_args, get_origin

import typer

from fewtok.cli import flags
from fewtok.cli.domain_flags import domain_flag
from fewtok.cli.errors import exit_codes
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
        with exit_codes(ctx):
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
        with exit_codes(ctx):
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
