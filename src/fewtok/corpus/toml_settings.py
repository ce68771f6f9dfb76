"""Reading a TOML file of settings into typed values. Errors name the file, the key and the remedy.

msgspec validates each value against its field's annotation. `Meta(description=...)` there says what to give
in place of a wrong value, and a `Parser` accepts other spellings, such as "10B" for a whole number.
"""

import glob
import os
import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

import msgspec

from fewtok.corpus.config_files import place_of, read_text, unfenced
from fewtok.corpus.encodings import SURROGATE
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import Number
from fewtok.runtime.messages import shown, suggestion
from fewtok.runtime.storage import StrPath

MAX_MIB, MAX_VALUES, MAX_DEPTH = 1, 50_000, 16
MAX_PATH_LENGTH = 1024

_TOO_DEEP = f"keys or lists are nested more than {MAX_DEPTH} deep. Give a TOML file of settings."
# tomllib's time and memory grow with the square of the parts in a dotted key.
_LONG_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_DEPTH}}}""")
_ESCAPES = "Write a path with / or between single quotes, since \\ escapes in double ones"
# The first pattern that the faulty line holds gives the remedy.
_HINTS = (
    ("\N{NO-BREAK SPACE}", "Replace its no-break spaces with plain ones"),
    (r"[“”„‘’«»]", 'Use straight quotes ("), not curly ones'),
    (r"^\s*\{", "It looks like JSON. In TOML, write key = value, under headings such as [table]"),
    (r"""^\s*(---|- |["']?[\w-]+["']?\s*:)""", "It looks like YAML. In TOML, write key = value"),
    (r"^\s*(;|//)", "Start a comment with #"),
    (r'"[^"]*\\("\s*$|[^"n])', _ESCAPES),
    (
        r"=\s*[0-9]+(,[0-9]+|(\.[0-9]{3}){2})",
        'Write decimals with a point (0.3), and large numbers as 1_000 or "1,000"',
    ),
    (r"=\s*\.[0-9]", "Write a 0 before the point"),
    (r"(?i)=\s*(true|false|yes|no|on|off)\b", "Write true or false"),
    (r"(?i)=\s*(none\s*|null\s*)?(#|$)", "Give the key a value, or leave it out"),
    (r"""\{.*["']\s*:""", "In an inline table, write { key = value }"),
    (r"\{[^}]*$", "Close an inline table on the line that opens it"),
    (r"=\s*\[?\s*[^\s\"'\[\]{]", 'Put quotes around text, and around amounts such as "10B" or "30%"'),
    (r"""=\s*["'].*["']\s*,""", 'Put a list in brackets, such as ["a", "b"]'),
    (r"^\s*\[[^\[]", "Give each [table] its own name, in one word; a list of them is written [[name]]"),
)

_DESCRIPTIONS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", Path: "a path"}
_FROM_TEXT: dict[Any, Callable[[str], Any]] = {
    bool: lambda text: {"true": True, "false": False}.get(text.lower()),
    int: int,
    float: float,
}


class Parser(NamedTuple):
    """In an annotation: rewrites a value before msgspec validates it, or raises ValueError or TypeError."""

    parse: Callable[[Any], Any]


class FlagText(str):
    """A value from the command line, which is parsed as whatever type its field has."""


def read_toml(path: StrPath) -> dict[str, Any]:
    """Bytes that are not UTF-8 may stand in comments, where an old editor's accents do no harm."""
    text = unfenced(read_text(path, "a TOML file", MAX_MIB, strict=False))
    if deep := _LONG_KEY.search(text):
        raise InputError(f"{place_of(path, text, deep.start())}: {_TOO_DEEP}")
    try:
        document = tomllib.loads(text + "\n")
    except RecursionError:
        raise InputError(f"{path}: {_TOO_DEEP}") from None
    except ValueError as error:
        problem = str(error) if isinstance(error, tomllib.TOMLDecodeError) else "a number is too long"
        raise InputError(
            f"{path} is not valid TOML: {problem[-200:]}. {_hint(path, text, problem)}."
        ) from None
    with blaming(str(path)):
        _check_values(document)
    return document


def read_table(
    table: Any, record: type, *, at_top: Collection[str] = (), folder: Path = Path(), dashed: bool = False
) -> dict[str, Any]:
    """The validated values that a table gives for the fields of `record`, a struct or a dataclass.

    Relative paths start from `folder`. With `dashed`, messages write the field max_share as max-share.
    """
    if not isinstance(table, Mapping):
        raise InputError(f"found {shown(table)} where a table of keys belongs. Write key = value lines.")
    kinds = get_type_hints(record, include_extras=True)
    fields = {name.replace("_", "-") if dashed else name: name for name in kinds}
    return {
        fields[key]: read_value(key, value, kinds[fields[key]], folder)
        for key, value in by_known_keys(table, fields, at_top).items()
    }


def read_value(key: str, value: Any, kind: Any, folder: Path = Path()) -> Any:
    plain, _ = _unwrapped(kind)
    if get_origin(plain) in (dict, Mapping) and isinstance(value, Mapping):  # so that an error names the item
        item_kind = get_args(plain)[1]
        return {str(k): read_value(f"{key}.{k}", item, item_kind, folder) for k, item in value.items()}

    def custom(wanted: Any, given: Any) -> Any:
        return Path(path_from(folder, given)) if wanted is Path else given

    def converted(given: Any) -> Any:
        return msgspec.convert(_parsed(given, kind), Number if kind is float else kind, dec_hook=custom)

    try:
        return converted(value)
    except (ValueError, TypeError) as error:
        if isinstance(error.__cause__, InputError):
            raise error.__cause__ from None
    remedy = f"give {_description(kind)}"
    with suppress(ValueError, TypeError):
        if type(value) is str and converted(FlagText(value)) is not None:
            remedy += ", without the quotes"
    raise InputError(f"{key} is {shown(value)}; {remedy}.")


def _unwrapped(kind: Any) -> tuple[Any, list[Any]]:
    """The type inside `Annotated[X, ...] | None`, and its annotations."""
    if get_origin(kind) in (Union, UnionType) and get_args(kind)[1:] == (NoneType,):
        kind = get_args(kind)[0]
    plain, *annotations = get_args(kind) if get_origin(kind) is Annotated else [kind]
    return plain, annotations


def _parsed(value: Any, kind: Any) -> Any:
    """One value stands for a list of one, and text for the items between its commas."""
    plain, annotations = _unwrapped(kind)
    if parser := next((each for each in annotations if isinstance(each, Parser)), None):
        return value if value is None else parser.parse(value)
    if get_origin(plain) is tuple:
        item_kind = get_args(plain)[0]
        if isinstance(value, FlagText) or (isinstance(value, str) and item_kind is not Path):
            value = [type(value)(part.strip()) for part in value.split(",") if part.strip()]
        return [_parsed(item, item_kind) for item in (value if isinstance(value, list | tuple) else [value])]
    return _FROM_TEXT.get(plain, str)(value) if isinstance(value, FlagText) else value


def _description(kind: Any) -> str:
    plain, annotations = _unwrapped(kind)
    for annotation in annotations:
        if isinstance(annotation, msgspec.Meta) and annotation.description:
            return annotation.description
    origin, inner = get_origin(plain), get_args(plain)
    if origin is tuple:
        return f"a list, each item {_description(inner[0])}"
    if origin in (dict, Mapping):
        return f"a table, each value {_description(inner[1])}"
    return " or ".join(map(repr, inner)) if origin is Literal else _DESCRIPTIONS.get(plain, "a function")


def by_known_keys(
    table: Mapping[Any, Any], known: Iterable[str], at_top: Collection[str] = ()
) -> dict[str, Any]:
    """A table under the known names of its keys, whatever their case, hyphens or plural.

    `at_top` are the keys of the whole file, which TOML gives to a table if they stand below its heading.
    """
    known, found = list(known), {}
    for typed, value in table.items():
        if (key := known_key(typed, known)) is None:
            remedy = suggestion(str(typed), known)
            if known_key(typed, at_top):
                remedy = "It goes at the top of the file, above the first table."
            raise InputError(f"{shown(typed)} is no key of this table. {remedy}")
        if key in found:
            raise InputError(f"{key} is given twice. Give it once.")
        found[key] = value
    return found


def known_key(typed: Any, known: Iterable[str]) -> str | None:
    keys, name = {_folded(key): key for key in known}, _folded(str(typed))
    return keys.get(name) or keys.get(f"{name}s") or keys.get(name.removesuffix("s"))


def path_from(folder: Path, typed: StrPath) -> str:
    """Resolve a path or a glob that a settings file in `folder` gives."""
    path = os.fspath(typed)
    if path == "-" or "://" in path:
        return path
    if re.search(r"[\0-\x1f]", path):
        raise InputError(f"the path {shown(path)} holds a control code. {_ESCAPES}.")
    if not path.strip() or len(path) > MAX_PATH_LENGTH:
        raise InputError(f"{shown(path)} is no path. Give one of 1 to {MAX_PATH_LENGTH:,} characters.")
    if not os.path.lexists(folder / path):
        path = os.path.expanduser(path.replace("\\", "/"))  # noqa: PTH111 (Path's raises on odd names)
    is_pattern = set(path) & set("*?[") and not os.path.lexists(folder / path)
    return str(Path(glob.escape(str(folder)) if is_pattern else folder, path))


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Prefix the message of any InputError in the block with a place in the settings."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(place):
            raise
        raise InputError(f"{place}: {error}") from error


def _folded(key: str) -> str:
    return re.sub(r"[\s-]+", "_", key.strip()).lower()


def _hint(path: StrPath, text: str, problem: str) -> str:
    found = re.search(r"at line (\d+), column \d+\)$", problem)
    if not found:
        return "Close each quote and bracket" if "end of document" in problem else "Mend the TOML"
    line = [*text.split("\n"), ""][int(found[1]) - 1][:300]
    if "overwrite" in problem and "=" in line:
        return "Give each key once"
    hint = next((hint for pattern, hint in _HINTS if re.search(pattern, line)), "Mend the TOML")
    is_other = PurePath(path).suffix.lower() in (".yaml", ".yml", ".json")
    return "Only TOML is read: write key = value, under headings such as [table]" if is_other else hint


def _check_values(document: dict[str, Any]) -> None:
    waiting: list[tuple[str, Any, int]] = [("", document, 0)]
    for key, value, depth in waiting:
        if depth > MAX_DEPTH:
            raise InputError(_TOO_DEEP)
        if len(waiting) > MAX_VALUES:
            raise InputError(f"there are over {MAX_VALUES:,} values. Name many files by a folder or a glob.")
        if isinstance(value, dict):
            waiting += [(name, item, depth + 1) for name, item in value.items()]
            value = "".join(value)
        elif isinstance(value, list):
            waiting += [(key, item, depth + 1) for item in value]
        if isinstance(value, str) and SURROGATE.search(value):
            raise InputError(f"the text under {shown(key)} is not UTF-8. Save the file as UTF-8.")
        if isinstance(value, int) and value.bit_length() > 64:
            raise InputError(f"{shown(key)} is a number of over 64 bits. Give a smaller one.")
