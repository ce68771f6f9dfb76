"""From a TOML file, flags and keywords to the steps of a run."""

import os
import sys
import types
import typing
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal

from fewtok.corpus.settings_file import blaming, by_known_keys, known_key, path_from, read_toml
from fewtok.curation.registry import DEFAULT_STEPS, STEPS, step_type
from fewtok.curation.step import Step
from fewtok.runtime.errors import InputError
from fewtok.runtime.messages import shown
from fewtok.runtime.storage import StrPath
from fewtok.runtime.validation import check_known

Tables = Mapping[str, Mapping[str, Any]]


def make_steps(
    names: str | Iterable[str] | None = None, config: StrPath | None = None, options: Iterable[Tables] = ()
) -> list[Step[Any]]:
    """The steps in running order. `names` and `options` outrank the file, and a later table an earlier one.

    An option turns its step on; one in the file does so only if no list of steps is given.
    """
    chosen = None if names is None else _step_names(names)
    values: dict[str, dict[str, Any]] = {}
    if config is not None:
        path = Path(os.path.expanduser(config))  # noqa: PTH111 (Path's raises on odd names)
        document = read_toml(path)
        with blaming(str(path)):
            document = by_known_keys(document, ["steps", *STEPS])
            listed = _step_names(document.pop("steps")) if "steps" in document else None
            for name in _merge(values, document, path.parent):
                with blaming(name):
                    step_type(name).options_type(**values[name])
        chosen = listed if chosen is None else chosen
    chosen = {*DEFAULT_STEPS, *values} if chosen is None else chosen
    for tables in options:
        chosen.update(_merge(values, tables, None))
    steps = []
    for name in (name for name in STEPS if name in chosen):
        with blaming(name):
            steps.append(step_type(name)(step_type(name).options_type(**values.get(name, {}))))
    return steps


def parse_assignment(text: str) -> Tables:
    """`--set quality.limits.hashes=0.2` as nested tables."""
    path, equals, written = text.partition("=")
    if not equals or "." not in path:
        raise InputError(f"--set {text} is not STEP.OPTION=VALUE, such as near-dedup.threshold=0.9.")
    value: Any = Typed(written.strip())
    for key in reversed(path.strip().split(".", 2)):
        value = {key: value}
    return dict(value)


def describe(step: Step[Any]) -> dict[str, Any]:
    """A step's options, as a TOML file would name them."""
    return {_dashed(field.name): to_json(getattr(step.options, field.name)) for field in fields(step.options)}


def _dashed(name: str) -> str:
    return name.replace("_", "-")


def _step_names(names: Any) -> set[str]:
    listed = names if isinstance(names, str | Mapping) or not isinstance(names, Iterable) else list(names)
    chosen: set[str] = set()
    for typed in convert("steps", listed, tuple[str, ...]):
        name = _step_name(typed, ["default", *STEPS])
        chosen.update(DEFAULT_STEPS if name == "default" else [name])
    return chosen


def _step_name(typed: str, known: Collection[str]) -> str:
    name = known_key(typed, known) or str(typed)
    check_known(name, known, "step")
    return name


def _merge(values: dict[str, dict[str, Any]], tables: Tables, folder: Path | None) -> list[str]:
    """Check `tables` and add them to `values`. Gives the steps that they name."""
    names = [_step_name(typed, STEPS) for typed in tables]
    for name, table in zip(names, tables.values(), strict=True):
        if not isinstance(table, Mapping):
            raise InputError(f"{name} is {shown(table)}; give a table of its options, or name it in steps.")
        kinds = typing.get_type_hints(step_type(name).options_type)
        known = {_dashed(field.name): field.name for field in fields(step_type(name).options_type)}
        merged = values.setdefault(name, {})
        with blaming(name):
            for key, given in by_known_keys(table, known, at_top=["steps"]).items():
                value = convert(f"{name}.{key}", given, kinds[field := known[key]], folder)
                merged[field] = merged.get(field, {}) | value if isinstance(value, dict) else value
    return names


# Checking a user's settings against the types that a step declares.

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
