"""The files that `transformers` reads beside a `tokenizer.json`, and which of them overrides which."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from fewtok.runtime import storage
from fewtok.runtime.json_files import Count, as_utf8, convert, read_bytes, read_json, validating
from fewtok.runtime.storage import StrPath, url_of

TOKENIZER, CONFIG, MODEL_CONFIG = "tokenizer.json", "tokenizer_config.json", "config.json"
# These override the config, unless it has the key `DECODER`.
SPECIALS_MAP, ADDED_TOKENS = "special_tokens_map.json", "added_tokens.json"
DECODER = "added_tokens_decoder"
# These always do. Of the named templates, only two are ever chosen by default.
TEMPLATE = "chat_template.jinja"
NAMED_TEMPLATES = {name: f"additional_chat_templates/{name}.jinja" for name in ("default", "tool_use")}
PROCESSOR_TEMPLATE = "chat_template.json"
TEKKEN = "tekken.json"  # takes the place of `TOKENIZER` beside a Mistral model

ROLE_KEYS = tuple(f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask"))
NO_FLAGS = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}

EXTRA, ADDITIONAL = "extra_special_tokens", "additional_special_tokens"
_REMEDY = "Correct or remove it."

Files = Callable[[str], Path | None]  # from a name in a folder or repository to that file, if it exists
Token = dict[str, Any]  # an entry of `added_tokens`


class AddedToken(msgspec.Struct):
    id: Count
    content: str
    special: bool


class _HasContent(msgspec.Struct):
    content: str


def no_files(name: str) -> None:
    return None


def files_in(folder: StrPath) -> Files:
    """A function that finds files by name in a local or remote folder."""

    def find(name: str) -> Path | None:
        if url := url_of(folder):
            file = f"{url.rstrip('/')}/{name}"
            return None if storage.size_of(file) is None else storage.fetch(file, bool)
        return path if (path := Path(folder, name)).is_file() else None

    return find


def read_object(files: Files, name: str) -> dict[str, Any]:
    """The JSON object in a file; empty if there is no such file."""
    if not (path := files(name)):
        return {}
    with validating(path, _REMEDY):
        return convert(read_json(path, _REMEDY), dict)


def read_template(files: Files, name: str) -> str | None:
    if not (path := files(name)):
        return None
    content = read_bytes(path)
    with validating(path, _REMEDY):
        return as_utf8(content).decode().replace("\r\n", "\n")


def read_chat_template(files: Files) -> Any:
    """The chat template that `transformers` uses by default."""
    found = read_template(files, NAMED_TEMPLATES["default"]) or read_template(files, TEMPLATE)
    return found or templates_in(read_object(files, CONFIG)).get("default")


def templates_in(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The chat templates in a config, by name."""
    given = settings.get("chat_template")
    if isinstance(given, list):
        return {str(each.get("name")): each.get("template") for each in given if isinstance(each, dict)}
    return given if isinstance(given, dict) else {} if given is None else {"default": given}


def read_settings(files: Files) -> dict[str, Any]:
    """The config, with what overrides it in the map of special tokens."""
    settings = read_object(files, CONFIG)
    if ADDITIONAL in settings and not settings.get(EXTRA):
        settings[EXTRA] = settings.pop(ADDITIONAL)
    for key, value in ({} if DECODER in settings else read_object(files, SPECIALS_MAP)).items():
        is_joined = key == EXTRA and isinstance(value, list) and isinstance(settings.get(key), list)
        settings[key] = settings[key] + value if is_joined else value
    additional = settings.pop(ADDITIONAL, None)
    if not isinstance(settings.get(EXTRA), list) and not settings.get(EXTRA):
        settings[EXTRA] = additional
    return settings


def named_tokens(settings: Mapping[str, Any]) -> Iterator[tuple[str, Token]]:
    """Each token that a setting makes special, with that setting's key, in the order of their ids."""
    others = (key for key in settings if key.endswith("_token") and key not in ROLE_KEYS)
    given = [(key, settings.get(key)) for key in (*ROLE_KEYS, *others)]
    for key in "model_specific_special_tokens", EXTRA, ADDITIONAL:
        several = settings.get(key)
        if isinstance(several, dict):
            given += several.items()
        elif isinstance(several, list):
            given += [(key, each) for each in several]
    for key, value in given:
        fields = value if isinstance(value, dict) else {"content": value}
        if isinstance(fields.get("content"), str):
            yield key, _token(fields | {"special": True})


def numbered_tokens(files: Files, settings: Mapping[str, Any]) -> dict[int, Token]:
    """The added tokens that the config lists, or else the older file, by the ids that they claim."""
    name = CONFIG if DECODER in settings else ADDED_TOKENS
    if not (path := files(name)):
        return {}
    with validating(path, _REMEDY):
        if DECODER in settings:
            convert(settings[DECODER], dict[str, _HasContent], DECODER)
            return {int(id): _token(fields) for id, fields in settings[DECODER].items()}
        specials = {token["content"] for _, token in named_tokens(settings)}
        ids = convert(read_object(files, name), dict[str, Count])
        return {id: _token({"content": text, "special": text in specials}) for text, id in ids.items()}


def added_tokens(files: Files, own: list[Token]) -> list[Token]:
    """The `own` added tokens of a `tokenizer.json` with those of the other files, in the order of loading."""
    settings = read_settings(files)
    numbered = numbered_tokens(files, settings)
    if DECODER not in settings:
        numbered |= {token["id"]: token for token in own}
    tokens = {token["content"]: token for token in own}
    for _, token in sorted(numbered.items()):
        tokens[token["content"]] = tokens.get(token["content"], {}) | token
    for _, token in named_tokens(settings):
        tokens.setdefault(token["content"], token)
    return [token for text, token in tokens.items() if text]


def _token(fields: Mapping[str, Any]) -> Token:
    special = bool(fields.get("special"))
    defaults = NO_FLAGS | {"normalized": not special}
    flags = {flag: bool(fields.get(flag, default)) for flag, default in defaults.items()}
    return {"content": fields["content"], **flags, "special": special}
