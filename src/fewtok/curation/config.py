"""Building the steps of a run from a TOML file, flags and keywords."""

import importlib
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from fewtok.corpus.toml_settings import (
    FlagText,
    blaming,
    by_known_keys,
    known_key,
    read_table,
    read_toml,
    read_value,
)
from fewtok.curation.options import DEFAULT_STEPS, STEPS, Tables
from fewtok.curation.step import Step
from fewtok.runtime.errors import InputError
from fewtok.runtime.messages import shown
from fewtok.runtime.storage import StrPath
from fewtok.runtime.validation import check_known

# The steps whose module in steps/ does not have their name.
_MODULES = {"exact-dedup": "dedup", "near-dedup": "dedup", "secrets": "redaction", "pii": "redaction"}


def step_type(name: str) -> type[Step[Any]]:
    """A step's module is imported only when the step is used."""
    module = importlib.import_module(f"fewtok.curation.steps.{_MODULES.get(name, name)}")
    found: type[Step[Any]] = getattr(module, name.title().replace("-", ""))
    return found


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
                with blaming(name):  # checks across options, while an error can still name the file
                    step_type(name).options_type(**values[name])
        chosen = listed if chosen is None else chosen
    chosen = {*DEFAULT_STEPS, *values} if chosen is None else chosen
    for tables in options:
        chosen.update(_merge(values, tables, Path()))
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
    value: Any = FlagText(written.strip())
    for key in reversed(path.strip().split(".", 2)):
        value = {key: value}
    return dict(value)


def describe(step: Step[Any]) -> dict[str, Any]:
    """A step's options for the manifest, under the keys of a TOML file."""
    return {f.name.replace("_", "-"): _to_json(getattr(step.options, f.name)) for f in fields(step.options)}


def _to_json(value: Any) -> Any:
    """Of a path only the file's name is kept, since a manifest holds no path of the machine."""
    if isinstance(value, Mapping):
        return {key: _to_json(item) for key, item in sorted(value.items())}
    if isinstance(value, tuple):
        return [_to_json(item) for item in value]
    if isinstance(value, Path) or (isinstance(value, str) and Path(value).is_absolute()):
        return Path(value).name
    return getattr(value, "__qualname__", type(value).__qualname__) if callable(value) else value


def _step_names(names: Any) -> set[str]:
    listed = names if isinstance(names, str | Mapping) or not isinstance(names, Iterable) else list(names)
    chosen: set[str] = set()
    for written in read_value("steps", listed, tuple[str, ...]):
        name = _step_name(written, ["default", *STEPS])
        chosen.update(DEFAULT_STEPS if name == "default" else [name])
    return chosen


def _step_name(written: str, known: Collection[str]) -> str:
    name = known_key(written, known) or str(written)
    check_known(name, known, "step")
    return name


def _merge(values: dict[str, dict[str, Any]], tables: Tables, folder: Path) -> list[str]:
    """Validate `tables` and add them to `values`. Returns the steps that they name."""
    names = [_step_name(written, STEPS) for written in tables]
    for name, table in zip(names, tables.values(), strict=True):
        if not isinstance(table, Mapping):
            raise InputError(f"{name} is {shown(table)}; give a table of its options, or name it in steps.")
        with blaming(name):
            given = read_table(
                table, step_type(name).options_type, at_top=["steps"], folder=folder, dashed=True
            )
        merged = values.setdefault(name, {})
        for key, value in given.items():
            merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
    return names
