"""Reading a mix's recipe, and checking it as far as that can be done without reading a document."""

import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import regex
from msgspec import Meta, Struct

from fewtok.corpus import ReadOptions, Source, formats
from fewtok.corpus.messages import Remedies
from fewtok.corpus.sources import list_sources
from fewtok.corpus.toml_settings import Parser, blaming, known_key, path_from, read_table, read_toml
from fewtok.recipe.transforms import Condition, Template
from fewtok.runtime.errors import InputError
from fewtok.runtime.messages import shown, suggestion
from fewtok.runtime.storage import StrPath
from fewtok.runtime.validation import as_number, is_percent

T = TypeVar("T")

MAX_SOURCES, MAX_STAGES, MAX_EPOCHS, MAX_TOKENS = 1000, 100, 1000, 10**15

_IN_KEYS = Remedies("text_field", "on_error", 'on_error = "skip"', "encoding", "format")


# The schema of the TOML file.


class Percent(Struct, frozen=True):
    """A number written as "30%", where it matters that it was."""

    share: float


def _number(written: Any) -> float:
    if (number := as_number(written)) is None:
        raise ValueError
    return number


def _whole_number(written: Any) -> int:
    number = _number(written)
    is_ambiguous = re.fullmatch(r"[1-9]\d{0,2}\.0+", str(written).strip())  # 8.000, as German writes 8000
    if is_ambiguous or is_percent(written) or math.isinf(number) or not math.isclose(number, round(number)):
        raise ValueError
    return round(number)


def _stage_tokens(written: Any) -> int | Percent:
    if is_percent(written) and 1e-9 <= (share := _number(written)) <= 1:
        return Percent(share)
    return _whole_number(written)


def _weight(written: Any) -> float | Percent:
    if (weight := _number(written)) and not 1e-15 <= weight <= 1e15:
        raise ValueError
    return Percent(weight) if is_percent(written) else weight


def _validation(written: Any) -> float:
    if 0.5 < (amount := _number(written)) < 1000:
        raise ValueError
    return amount


def _texts(written: Any) -> list[str]:
    return [os.fspath(item) for item in (written if isinstance(written, list | tuple) else [written])]


def _named_tables(schema: type[Struct], written: Any) -> list[tuple[str | None, Any]]:
    """Each table with the name in its heading: from [key.NAME], from [[key]], or from a lone [key]."""
    if isinstance(written, list):
        return [(None, table) for table in written]
    if not isinstance(written, Mapping):
        raise TypeError
    has_values = not all(isinstance(value, Mapping) for value in written.values())
    if has_values and any(known_key(key, schema.__struct_fields__) for key in written):
        return [(None, written)]
    return list(written.items())


_WHOLE = 'a whole number with no point, such as 4096 or "10B"'
_Positive = Annotated[int, Meta(ge=1, le=MAX_TOKENS)]

Text = Annotated[str, Meta(pattern=r"\S", description="some text in quotes"), Parser(os.fspath)]
Texts = Annotated[list[Text], Meta(description="some text in quotes, or a list of them"), Parser(_texts)]
Boolean = Annotated[bool, Parser(lambda written: {"true": True, "false": False}.get(str(written).lower()))]
Whole = Annotated[int, Meta(ge=0, le=MAX_TOKENS, description=_WHOLE), Parser(_whole_number)]
Tokens = Annotated[_Positive, Meta(description=_WHOLE), Parser(_whole_number)]
StageTokens = Annotated[
    _Positive | Percent, Meta(description=f"{_WHOLE}, or a percentage up to 100%"), Parser(_stage_tokens)
]
Weight = Annotated[float | Percent, Meta(description='a share, such as 0.3 or "30%"'), Parser(_weight)]
Weights = Annotated[
    dict[str, Weight], Meta(description="a weight for each source, such as { web = 0.7, code = 0.3 }")
]
Share = Annotated[float, Meta(ge=0, le=1, description='a share, such as 0.2 or "20%"'), Parser(_number)]
Epochs = Annotated[
    float,
    Meta(ge=1e-6, le=MAX_EPOCHS, description=f"a number above 0, up to {MAX_EPOCHS:,}"),
    Parser(_number),
]
Temperature = Annotated[
    float, Meta(ge=0.1, description="0.1 or more; above 1 evens sizes out"), Parser(_number)
]
Validation = Annotated[
    float,
    Meta(ge=0, le=MAX_TOKENS),
    Meta(description='a share of up to 0.5, such as "0.5%", or a number of tokens from 1000, such as "2M"'),
    Parser(_validation),
]


class SourceTable(Struct, frozen=True):
    name: Text | None = None
    path: Texts = []
    weight: Weight | None = None
    max_epochs: Epochs | None = None
    synthetic: Boolean = False
    where: Any = {}  # `Condition` reads it
    by: Text | None = None
    template: Text | None = None
    turn: Text | None = None
    text_field: Texts = []
    format: Text | None = None
    encoding: Text | None = None
    on_error: Text = "stop"


class StageTable(Struct, frozen=True):
    name: Text | None = None
    sources: Texts = []
    weights: Weights = {}
    min_length: Whole = 0
    max_length: Tokens | None = None
    tokens: StageTokens | None = None
    temperature: Temperature | None = None
    max_synthetic: Share | None = None


class RecipeTable(Struct, frozen=True):
    tokenizer: Text | None = None
    seed: Whole = 0
    validation: Validation = 0
    max_epochs: Epochs = 4.0
    sources: Annotated[
        list[tuple[str | None, Any]],
        Meta(max_length=MAX_SOURCES),
        Meta(description=f"at most {MAX_SOURCES:,} tables, each under [[sources]] or [sources.NAME]"),
        Parser(partial(_named_tables, SourceTable)),
    ] = []
    stages: Annotated[
        list[tuple[str | None, Any]],
        Meta(max_length=MAX_STAGES),
        Meta(description=f"at most {MAX_STAGES:,} tables, each under [[stages]] or [stages.NAME]"),
        Parser(partial(_named_tables, StageTable)),
    ] = []
    tokens: Tokens | None = None
    temperature: Temperature = 1
    max_synthetic: Share = 1


class _Placed(NamedTuple, Generic[T]):
    place: str  # for messages, such as "recipe.toml, source 'web'"
    name: str | None
    table: T


# The recipe with its defaults filled in, its files listed, and its weights made shares.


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
        place, folder, document = "The recipe", Path(), recipe
    else:
        path = Path(os.path.expanduser(recipe))  # noqa: PTH111
        place, folder, document = str(path), path.parent, read_toml(path)
    with blaming(place):
        top = RecipeTable(**read_table(document, RecipeTable))
        source_tables = _read_tables(top.sources, SourceTable, f"{place}, source")
        stage_tables = _read_tables(top.stages, StageTable, f"{place}, stage")
        sources = _sources(source_tables, top, folder)
        stages = _stages(stage_tables or [_Placed(place, "train", StageTable())], top, sources)
        return Recipe(place, _tokenizer(top.tokenizer, folder), top.seed, top.validation, sources, stages)


def _read_tables(tables: list[tuple[str | None, Any]], schema: type[T], kind: str) -> list[_Placed[T]]:
    found = []
    for number, (heading, table) in enumerate(tables, 1):
        label = heading or (table.get("name") if isinstance(table, Mapping) else None)
        with blaming(place := f"{kind} {shown(label) if label else number}"):
            values = read_table(table, schema, at_top=RecipeTable.__struct_fields__)
        found.append(_Placed(place, values.get("name") or heading, schema(**values)))
    return found


def _tokenizer(written: str | None, folder: Path) -> str | None:
    """A path beside the recipe, or else a name."""
    if written is None:
        return None
    name, mark, variant = written.partition("#")
    path = path_from(folder, name)
    return path + mark + variant if os.path.exists(path) else written  # noqa: PTH110


def _sources(tables: list[_Placed[SourceTable]], top: RecipeTable, folder: Path) -> list[SourceRecipe]:
    if not tables:
        raise InputError('there is no source. Add one, such as [sources.web] and then path = "web.jsonl".')
    sources = []
    for place, name, table in tables:
        with blaming(place):
            sources.append(_source(name, table, top, folder))
    _check_distinct("sources", (source.name for source in sources))
    _check_scale([each.table.weight for each in tables])
    return sources


def _source(name: str | None, table: SourceTable, top: RecipeTable, folder: Path) -> SourceRecipe:
    if not table.path:
        raise InputError('it has no path. Add path = "a file, a folder or a glob".')
    if table.turn and not table.template:
        raise InputError('turn formats the messages in a template. Add one, such as template = "{messages}".')
    if table.template and table.text_field:
        raise InputError("template and text_field both say where the text is. Leave one out.")
    reading = ReadOptions(
        text_field=table.text_field,
        on_error=table.on_error,
        encoding=table.encoding,
        format=table.format,
        remedies=_IN_KEYS,
    )
    formats.check_name(reading)
    return SourceRecipe(
        name=name or Path(table.path[0]).name.partition(".")[0] or table.path[0],
        template=Template(table.template, table.turn) if table.template else None,
        conditions=Condition.all_of(table.where),
        files=list_sources([path_from(folder, path) for path in table.path]),
        weight=None if table.weight is None else _share(table.weight),
        max_epochs=table.max_epochs or top.max_epochs,
        synthetic=table.synthetic,
        by=table.by,
        reading=reading,
    )


def _stages(tables: list[_Placed[StageTable]], top: RecipeTable, sources: list[SourceRecipe]) -> list[Stage]:
    by_name, stages = {source.name: source for source in sources}, []
    for (place, name, table), tokens in zip(tables, _budgets(tables, top.tokens), strict=True):
        with blaming(place):
            stages.append(_stage(name or "stage", table, top, tokens, by_name))
            _check_temperature(table.temperature, stages[-1:], sources)
    _check_distinct("stages", (each.name for each in tables if each.name))
    used = {name for stage in stages for name in stage.sources}
    for name in by_name:
        if name not in used:
            raise InputError(f"no stage draws on the source {name!r}. Give it a weight, or remove it.")
    inheriting = [stage for stage, each in zip(stages, tables, strict=True) if not each.table.temperature]
    _check_temperature(top.temperature, inheriting, sources)
    digits = len(str(len(stages)))
    return [replace(stage, name=f"{number:0{digits}}-{stage.name}") for number, stage in enumerate(stages, 1)]


def _budgets(tables: list[_Placed[StageTable]], total: int | None) -> list[int | None]:
    """A stage's tokens are a count or a percentage of the recipe's. One stage may take what is left."""
    budgets: list[int | None] = []
    for place, _, table in tables:
        if not isinstance(table.tokens, Percent):
            budgets.append(table.tokens)
        elif total is not None:
            budgets.append(max(1, round(total * table.tokens.share)))
        else:
            raise InputError(
                f"{place}: tokens is a percentage. "
                "Give a count, or else the tokens of all stages at the top of the recipe."
            )
    if total is None:
        return budgets
    left = total - sum(filter(None, budgets))
    if budgets.count(None) > 1:
        raise InputError("more than one stage has no tokens. Give each a count or a percentage.")
    if left < 1 if None in budgets else abs(left) > len(tables):
        raise InputError(f"the stages ask for {total - left:,} tokens, and tokens is {total:,}. Change one.")
    return [budget or left for budget in budgets]


def _stage(
    name: str, table: StageTable, top: RecipeTable, tokens: int | None, sources: dict[str, SourceRecipe]
) -> Stage:
    for written in [*table.sources, *table.weights]:
        if written not in sources:
            raise InputError(f"there is no source {shown(written)}. {suggestion(written, sources)}")
    _check_scale(list(table.weights.values()))
    chosen = table.sources or table.weights or sources
    weights = {source: None if table.weights else sources[source].weight for source in chosen}
    weights |= {source: _share(weight) for source, weight in table.weights.items()}
    free = [source for source, weight in weights.items() if weight is None]
    shares = {source: weight for source, weight in weights.items() if weight}
    total = math.fsum(shares.values())
    if free and total > 1 - 1e-9:
        raise InputError(
            f"the weights add up to {total:g}, which leaves nothing for {', '.join(free)}. "
            "Give every source a weight, or give shares that add up to less than 1."
        )
    if not free and not shares:
        raise InputError("every weight is 0. Give one that is not.")
    if table.max_length is not None and table.max_length < table.min_length:
        raise InputError("max_length is below min_length. Swap them.")
    stage = Stage(
        name=regex.sub(r"[^\w.-]+", "-", unicodedata.normalize("NFC", name))[:60].strip("-."),
        tokens=tokens,
        shares=shares if free else {source: weight / total for source, weight in shares.items()},
        free=free,
        temperature=table.temperature or top.temperature,
        max_synthetic=top.max_synthetic if table.max_synthetic is None else table.max_synthetic,
        min_length=table.min_length,
        max_length=table.max_length,
    )
    synthetic = math.fsum(share for source, share in stage.shares.items() if sources[source].synthetic)
    synthetic += 1 - total if free and all(sources[source].synthetic for source in free) else 0
    if synthetic > stage.max_synthetic + 1e-9:
        raise InputError(
            f"synthetic sources would be {synthetic:.1%} of the tokens, and max_synthetic is "
            f"{stage.max_synthetic:.1%}. Lower their weights, or raise the cap."
        )
    return stage


def _share(weight: float | Percent) -> float:
    return weight.share if isinstance(weight, Percent) else weight


def _check_distinct(kind: str, names: Iterable[str]) -> None:
    for name, times in Counter(names).most_common(1):
        if times > 1:
            raise InputError(f"{times} {kind} are named {name!r}. Give each its own name.")


def _check_scale(weights: list[float | Percent | None]) -> None:
    """Beside "30%", a bare 70 would count as 7000%."""
    percent = next((weight for weight in weights if isinstance(weight, Percent)), None)
    bare = next((weight for weight in weights if isinstance(weight, float) and weight > 1), None)
    if percent and bare:
        raise InputError(
            f"one weight is '{100 * percent.share:g}%' and another {bare:g}. Write all in one way."
        )


def _check_temperature(temperature: float | None, stages: list[Stage], sources: list[SourceRecipe]) -> None:
    grouped = {source.name for source in sources if source.by}
    matters = any(len(stage.free) > 1 or grouped & stage.sources for stage in stages)
    if stages and temperature not in (None, 1) and not matters:
        raise InputError(
            "temperature balances sources that have no weight, and the groups of `by`, and there are none. "
            "Leave it out, or leave the weights out."
        )
