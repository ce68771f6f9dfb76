"""Keywords that functions share: a `TypedDict` declares them once, and `**x: Unpack[It]` takes them."""

import functools
from collections.abc import Callable, Mapping
from inspect import Parameter, Signature, signature
from types import NoneType, UnionType
from typing import Any, ParamSpec, TypeVar, get_args

from fewtok.runtime.errors import InputError
from fewtok.runtime.messages import shown, suggestion

P = ParamSpec("P")
R = TypeVar("R")

_NUMERIC = {int, float, NoneType}


def spelled_out(function: Callable[..., Any]) -> Signature:
    """Its signature with a parameter, None unless given, for each key of the unpacked `TypedDict`."""
    short = signature(function)
    parameters = []
    for parameter in short.parameters.values():
        if parameter.kind is not Parameter.VAR_KEYWORD:
            parameters.append(parameter)
            continue
        (shared,) = get_args(parameter.annotation)
        parameters += [
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in shared.__annotations__.items()
        ]
    return short.replace(parameters=parameters)


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Show all of a function's keywords to `help`, and refuse a mistyped one, or text for a number."""
    whole = spelled_out(function)

    @functools.wraps(function)
    def call(*args: P.args, **keywords: P.kwargs) -> R:
        for name, value in keywords.items():
            if name not in whole.parameters:
                advice = suggestion(name, whole.parameters)
                raise TypeError(f"{function.__name__}() has no keyword {name!r}. {advice}")
            if isinstance(value, str) and _is_numeric(whole.parameters[name].annotation):
                raise InputError(f"{name}= is the text {shown(value)}. In Python, give a plain number.")
        return function(*args, **keywords)

    call.__signature__ = whole  # type: ignore[attr-defined]
    return call


def _is_numeric(annotation: Any) -> bool:
    return {*(get_args(annotation) if isinstance(annotation, UnionType) else [annotation])} <= _NUMERIC


def given(keywords: Mapping[str, Any], kind: type) -> dict[str, Any]:
    """Those that `kind` declares, and that are not None."""
    return {name: keywords[name] for name in kind.__annotations__ if keywords.get(name) is not None}
