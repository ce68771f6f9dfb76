"""The tables of a recipe as people type them, with errors that name the place and the remedy."""

import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import regex

from fewtok.corpus import ReadOptions, Source, formats
from fewtok.corpus.messages import Remedies
from fewtok.corpus.settings_file import blaming, by_known_keys, known_key, path_from, read_toml
from fewtok.corpus.sources import list_sources
from fewtok.dataset.templates import Condition, Template
from fewtok.runtime.errors import InputError
from fewtok.runtime.messages import shown, suggestion
from fewtok.runtime.storage import StrPath
from fewtok.runtime.validation import as_number, is_percent


class Table:
    """Keys are found as `by_known_keys` finds them, and one that is not known is refused."""

    def __init__(self, place: str, values: Any, keys: Iterable[str], at_top: Iterable[str] = ()) -> None:
        self.place, self._keys = place, list(keys)
        if not isinstance(values, Mapping):
            raise self.error(f"found {shown(values)} where a table of keys belongs. Write key = value lines.")
        with blaming(place):
            self._values = by_known_keys(values, self._keys, list(at_top))

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}")

    def wrong(self, key: str, wanted: str) -> InputError:
        return self.error(f"{key} is {shown(self._values[key])}. Give {wanted}.")

    def raw(self, key: str, default: Any = None) -> Any:
        return self._values.get(key, default)

    def text(self, key: str) -> str | None:
        if key in self and not _is_text(self._values[key]):
            raise self.wrong(key, "some text in quotes")
        return os.fspath(self._values[key]) if key in self else None

    def texts(self, key: str) -> list[str]:
        """One text, or a list of them."""
        value = self.raw(key, [])
        items = value if isinstance(value, list | tuple) else [value]
        if not all(map(_is_text, items)):
            raise self.wrong(key, "some text in quotes, or a list of them")
        return [os.fspath(item) for item in items]

    def flag(self, key: str) -> bool:
        value = {"true": True, "false": False}.get(str(self.raw(key, False)).lower())
        if value is None:
            raise self.wrong(key, "true or false")
        return value

    def number(self, key: str, default: float, least: float, most: float, wanted: str = "") -> float:
        value = as_number(self.raw(key)) if key in self else default
        if value is None or (key in self and not least <= value <= most):
            raise self.wrong(key, wanted or f"a number from {least:g} to {most:g}")
        return value

    def count(self, key: str, least: int = 1) -> int | None:
        if key not in self:
            return None
        value = self.number(key, 0, least, 1e15, wanted := 'a whole number, such as 4096 or "10B"')
        if re.fullmatch(r"[1-9]\d{0,2}\.0+", str(self.raw(key)).strip()):  # 8.000, as German writes 8000
            raise self.wrong(key, "a whole number with no point, neither for decimals nor for thousands")
        if abs(value - round(value)) > 1e-9 * value or is_percent(self.raw(key)):
            raise self.wrong(key, wanted)
        return round(value)

    def named(self, key: str, keys: list[str], most: int) -> Iterator[tuple[str | None, "Table"]]:
        """The tables written as [key.NAME], or as [[key]] with or without a name."""
        value, keys = self.raw(key, []), ["name", *keys]
        if isinstance(value, Mapping) and any(not isinstance(v, Mapping) for v in value.values()):
            value = [value] if any(known_key(name, keys) for name in value) else value
        if not isinstance(value, Mapping | list):
            raise self.wrong(key, f"tables, each under [[{key}]] or [{key}.NAME]")
        if len(value) > most:
            raise self.error(f"there are {len(value):,} {key}. Give at most {most:,}.")
        items = value.items() if isinstance(value, Mapping) else ((None, item) for item in value)
        for number, (name, item) in enumerate(items, 1):
            typed = item.get("name") if isinstance(item, Mapping) else None
            label = shown(name or typed) if name or typed else number
            table = Table(f"{self.place}, {key.removesuffix('s')} {label}", item, keys, self._keys)
            yield table.text("name") or name, table


def _is_text(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and bool(os.fspath(value).strip())


# What a recipe says, checked as far as it can be without reading any document.

USUAL_EPOCHS, MAX_EPOCHS = 4.0, 1000.0
MAX_SOURCES, MAX_STAGES = 1000, 100

_BALANCE = ["tokens", "temperature", "max_synthetic"]
_RECIPE_KEYS = ["tokenizer", "seed", "validation", "max_epochs", "sources", "stages", *_BALANCE]
_STAGE_KEYS = ["sources", "weights", "min_length", "max_length", *_BALANCE]
_SOURCE_KEYS = ["path", "weight", "max_epochs", "synthetic", "where", "by", "template", "turn"]
_SOURCE_KEYS += ["text_field", "format", "encoding", "on_error"]
_IN_KEYS = Remedies("text_field", "on_error", 'on_error = "skip"', "encoding", "format")


@dataclass(frozen=True)
class SourceRecipe:
    name: str
    files: list[Source]
    weight: float | None
    max_epochs: float
    synthetic: bool
    conditions: list[Condition]
    by: str | None  # each value of this field is a group, balanced like a source of its own
    template: Template | None
    reading: ReadOptions


@dataclass(frozen=True)
class Stage:
    name: str
    tokens: int | None  # None for as many as its documents hold
    shares: dict[str, float]  # of the sources with a weight
    free: list[str]  # the sources that divide the rest by size
    temperature: float
    max_synthetic: float
    min_length: int
    max_length: int | None

    @property
    def sources(self) -> set[str]:
        return {*self.shares, *self.free}


@dataclass(frozen=True)
class Recipe:
    place: str
    tokenizer: str | None
    seed: int
    validation: float  # a share of the tokens if under 1, and otherwise their number
    sources: list[SourceRecipe]
    stages: list[Stage]


def read_recipe(recipe: StrPath | Mapping[str, Any]) -> Recipe:
    """From a TOML file, whose paths start at its own folder, or from what such a file would hold."""
    if isinstance(recipe, Mapping):
        top, base = Table("The recipe", recipe, _RECIPE_KEYS), Path()
    else:
        path = Path(os.path.expanduser(recipe))  # noqa: PTH111
        top, base = Table(str(path), read_toml(path), _RECIPE_KEYS), path.parent
    epochs = top.number("max_epochs", USUAL_EPOCHS, 1e-6, MAX_EPOCHS)
    listed = list(top.named("sources", _SOURCE_KEYS, MAX_SOURCES))
    sources = [_source(name, table, base, epochs) for name, table in listed]
    if not sources:
        raise top.error('there is no source. Add one, such as [sources.web] and then path = "web.jsonl".')
    _check_distinct(top, "sources", (source.name for source in sources))
    _check_scale(top, [table.raw("weight") for _, table in listed])
    named = list(top.named("stages", _STAGE_KEYS, MAX_STAGES)) or [("train", Table(top.place, {}, ()))]
    budgets = _budgets(top, [table for _, table in named])
    stages = [
        _stage(name or "stage", table, top, tokens, {source.name: source for source in sources})
        for (name, table), tokens in zip(named, budgets, strict=True)
    ]
    _check_distinct(top, "stages", filter(None, (name for name, _ in named)))
    stages = [replace(s, name=f"{n:0{len(str(len(stages)))}}-{s.name}") for n, s in enumerate(stages, 1)]
    drawn = {name for stage in stages for name in stage.sources}
    for source in sources:
        if source.name not in drawn:
            raise top.error(f"no stage draws on the source {source.name!r}. Give it a weight, or remove it.")
    inheriting = [s for s, (_, table) in zip(stages, named, strict=True) if "temperature" not in table]
    _check_temperature(top, inheriting, sources)
    for stage, (_, table) in zip(stages, named, strict=True):
        _check_temperature(table, [stage], sources)
    seed = top.count("seed", 0) or 0
    return Recipe(top.place, _tokenizer(top, base), seed, _validation(top), sources, stages)


def _tokenizer(top: Table, base: Path) -> str | None:
    """A path beside the recipe, or else a name."""
    if (typed := top.text("tokenizer")) is None:
        return None
    name, mark, variant = typed.partition("#")
    with blaming(top.place):
        path = path_from(base, name)
    return path + mark + variant if os.path.exists(path) else typed  # noqa: PTH110


def _source(name: str | None, table: Table, base: Path, epochs: float) -> SourceRecipe:
    paths = table.texts("path")
    if not paths:
        raise table.error('it has no path. Add path = "a file, a folder or a glob".')
    format, text = table.text("format"), table.text("template")
    if "turn" in table and not text:
        raise table.error('turn spells the messages in a template. Add one, such as template = "{messages}".')
    if text and "text_field" in table:
        raise table.error("template and text_field both say where the text is. Leave one out.")
    weight = _weight(table, "weight", table.raw("weight")) if "weight" in table else None
    options = table.texts("text_field"), table.text("on_error") or "stop", table.text("encoding"), format
    turn, by = table.text("turn"), table.text("by")
    with blaming(table.place):
        named = dict(zip(("text_field", "on_error", "encoding", "format"), options, strict=True))
        formats.check_name(reading := ReadOptions(**named, remedies=_IN_KEYS))  # type: ignore[arg-type]
        template = Template(text, turn) if text else None
        conditions = Condition.all_of(table.raw("where", {}))
        files = list_sources([path_from(base, path) for path in paths])
    return SourceRecipe(
        name or Path(paths[0]).name.partition(".")[0] or paths[0],
        files,
        weight,
        table.number("max_epochs", epochs, 1e-6, MAX_EPOCHS),
        table.flag("synthetic"),
        conditions,
        by,
        template,
        reading,
    )


def _weight(table: Table, name: str, typed: Any) -> float:
    weight = as_number(typed)
    if weight is None or not (weight == 0 or 1e-15 <= weight <= 1e15):
        raise table.error(f'{name} is {shown(typed)}. Give a share, such as 0.3 or "30%".')
    return weight


def _budgets(top: Table, stages: list[Table]) -> list[int | None]:
    """A stage's tokens are a count or a percentage of the recipe's. One stage may take what is left."""
    total = top.count("tokens")
    budgets: list[int | None] = []
    for stage in stages:
        if not is_percent(stage.raw("tokens")):
            budgets.append(stage.count("tokens"))
        elif total is None:
            raise stage.wrong("tokens", "a count, or else the tokens of all stages at the top of the recipe")
        else:
            budgets.append(max(1, round(total * stage.number("tokens", 0, 1e-9, 1, "above 0%, up to 100%"))))
    if total is None:
        return budgets
    left = total - sum(filter(None, budgets))
    if budgets.count(None) > 1:
        raise top.error("more than one stage has no tokens. Give each a count or a percentage.")
    if left < 1 if None in budgets else abs(left) > len(stages):
        raise top.error(f"the stages ask for {total - left:,} tokens, and tokens is {total:,}. Change one.")
    return [budget or left for budget in budgets]


def _stage(
    name: str, table: Table, top: Table, tokens: int | None, sources: dict[str, SourceRecipe]
) -> Stage:
    chosen, own = table.texts("sources"), table.raw("weights", {})
    if not isinstance(own, Mapping):
        raise table.wrong("weights", "a weight for each source, such as { web = 0.7, code = 0.3 }")
    for typed in [*chosen, *own]:
        if typed not in sources:
            raise table.error(f"there is no source {shown(typed)}. {suggestion(str(typed), sources)}")
    weights = {source: None if own else sources[source].weight for source in chosen or own or sources}
    weights |= {name: _weight(table, f"the weight of {shown(name)}", typed) for name, typed in own.items()}
    _check_scale(table, list(own.values()))
    free = [source for source, weight in weights.items() if weight is None]
    shares = {source: weight for source, weight in weights.items() if weight}
    total = math.fsum(shares.values())
    if free and total > 1 - 1e-9:
        raise table.error(
            f"the weights add up to {total:g}, which leaves nothing for {', '.join(free)}. "
            "Give every source a weight, or give shares that add up to less than 1."
        )
    if not free and not shares:
        raise table.error("every weight is 0. Give one that is not.")
    settings = {key: table if key in table else top for key in _BALANCE}
    stage = Stage(
        regex.sub(r"[^\w.-]+", "-", unicodedata.normalize("NFC", name))[:60].strip("-."),
        tokens,
        shares if free else {source: weight / total for source, weight in shares.items()},
        free,
        settings["temperature"].number(
            "temperature", 1, 0.1, math.inf, "0.1 or more; above 1 evens sizes out"
        ),
        settings["max_synthetic"].number("max_synthetic", 1, 0, 1, 'a share, such as 0.2 or "20%"'),
        table.count("min_length", 0) or 0,
        table.count("max_length"),
    )
    if stage.max_length is not None and stage.max_length < stage.min_length:
        raise table.error("max_length is below min_length. Swap them.")
    synthetic = math.fsum(share for source, share in stage.shares.items() if sources[source].synthetic)
    synthetic += 1 - total if free and all(sources[source].synthetic for source in free) else 0
    if synthetic > stage.max_synthetic + 1e-9:
        raise table.error(
            f"synthetic sources would be {synthetic:.1%} of the tokens, and max_synthetic is "
            f"{stage.max_synthetic:.1%}. Lower their weights, or raise the cap."
        )
    return stage


def _validation(top: Table) -> float:
    wanted = 'a share of up to 0.5, such as "0.5%", or a number of tokens from 1000, such as "2M"'
    value = top.number("validation", 0, 0, 1e15, wanted)
    if 0.5 < value < 1000:
        raise top.wrong("validation", wanted)
    return value


def _check_distinct(top: Table, kind: str, names: Iterable[str]) -> None:
    for name, times in Counter(names).most_common(1):
        if times > 1:
            raise top.error(f"{times} {kind} are named {name!r}. Give each its own name.")


def _check_scale(table: Table, weights: list[Any]) -> None:
    """Beside "30%", a bare 70 would count as 7000%."""
    percent = next(filter(is_percent, weights), None)
    bare = next((w for w in weights if not is_percent(w) and (as_number(w) or 0) > 1), None)
    if percent and bare:
        raise table.error(f"one weight is {shown(percent)} and another {shown(bare)}. Write all in one way.")


def _check_temperature(table: Table, stages: list[Stage], sources: list[SourceRecipe]) -> None:
    grouped = {source.name for source in sources if source.by}
    matters = any(len(stage.free) > 1 or grouped & stage.sources for stage in stages)
    if stages and "temperature" in table and stages[0].temperature != 1 and not matters:
        raise table.error(
            "temperature balances sources that have no weight, and the groups of `by`, and there are none. "
            "Leave it out, or leave the weights out."
        )
