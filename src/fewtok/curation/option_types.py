"""Checking a user's settings against the types that a step declares."""

import os
import sys
import types
import typing
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from fewtok.corpus.settings_file import path_from
from fewtok.runtime.errors import InputError
from fewtok.runtime.messages import shown

_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", Path: "a path"}
_TRUTHS = {"true": True, "false": False}


class Typed(str):
    """A value from the command line, which has no types: it is read as whatever is wanted."""


class _Unfit(Exception):
    pass


def convert(name: str, value: Any, kind: Any, folder: Path | None = None) -> Any:
    """`value` as a `kind`. A relative path starts from `folder`."""
    try:
        return _convert(value, kind, folder)
    except _Unfit:
        hint = ", without the quotes" if type(value) is str and _fits(Typed(value), kind) else ""
        raise InputError(f"{name} is {shown(value)}; give {_described(kind)}{hint}.") from None


def to_json(value: Any) -> Any:
    """A setting for the manifest, which holds no path of this machine."""
    if isinstance(value, Mapping):
        return {key: to_json(item) for key, item in sorted(value.items())}
    if isinstance(value, tuple):
        return [to_json(item) for item in value]
    if isinstance(value, Path) or (isinstance(value, str) and Path(value).is_absolute()):
        return Path(value).name
    return getattr(value, "__qualname__", type(value).__qualname__) if callable(value) else value


def _fits(value: Any, kind: Any) -> bool:
    with suppress(_Unfit):
        _convert(value, kind, None)
        return True
    return False


def _convert(value: Any, kind: Any, folder: Path | None) -> Any:
    origin, inner = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return _convert(value, next((one for one in inner if _fits(value, one)), inner[0]), folder)
    if origin is tuple:
        if isinstance(value, Typed) or (isinstance(value, str) and inner[0] is not Path):
            value = [type(value)(part.strip()) for part in value.split(",") if part.strip()]
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_convert(item, inner[0], folder) for item in items)
    if origin in (Mapping, dict) and isinstance(value, Mapping):
        return {str(key): _convert(item, inner[1], folder) for key, item in value.items()}
    if origin is Path and isinstance(value, str | os.PathLike):
        return Path(path_from(folder or Path(), value))
    if isinstance(value, Typed):
        value = _parsed(value, kind)
    if kind is float and type(value) in (int, float):
        if not abs(value) <= sys.float_info.max:
            raise _Unfit
        return float(value)
    if (
        type(value) is kind
        or (origin is Literal and value in inner)
        or (origin is Callable and callable(value))
    ):
        return value
    raise _Unfit


def _parsed(text: str, kind: Any) -> Any:
    with suppress(KeyError, ValueError):
        if kind is bool:
            return _TRUTHS[text.lower()]
        if kind in (int, float):
            return kind(text)
    return str(text)


def _described(kind: Any) -> str:
    origin, inner = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return " or ".join(_described(one) for one in inner if one is not types.NoneType)
    if origin is tuple:
        return f"a list, each item {_described(inner[0])}"
    if origin in (Mapping, dict):
        return f"a table, each value {_described(inner[1])}"
    if origin is Literal:
        return " or ".join(map(repr, inner))
    return _WORDS.get(kind, "a function")
