"""`fewtok.json`: all that defines a tokenizer, in a form that people can read and compare."""

from array import array
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson

from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.split import SplitRule
from fewtok.tokenizer.specials import ROLES, Specials

if TYPE_CHECKING:
    from fewtok.tokenizer.model import Tokenizer

FORMAT = "fewtok-tokenizer"
VERSION = 1

_SIDES = ("left", "right")
_KIND_NAMES = {dict: "an object", list: "a list", str: "a string", int: "a whole number"}


class Unsupported(InputError):
    """A file that a later fewtok wrote."""


def describe(tokenizer: "Tokenizer") -> bytes:
    """The file's bytes, with a line for each special and each token."""
    merges = tokenizer.merges
    fields = {
        "format": FORMAT,
        "version": VERSION,
        "alphabet": _one_line({"type": "bytes"}),
        "segmentation": tokenizer.segmentation,
        "vocab_size": tokenizer.vocab_size,
        "roles": tokenizer.specials.roles,
        "chat_template": tokenizer.specials.chat_template,
        "specials": [_one_line({"id": id, "text": text}) for text, id in tokenizer.special_ids.items()],
        "split": tokenizer.split.to_json(),
        "tokens": [_readable(token) for token in tokenizer.tokens.to_bytes()],
        "merges": None if merges is None else dict(zip(_SIDES, map(_one_line, merges.T.copy()), strict=True)),
        "token_counts": _one_line(tokenizer.token_counts),
    }
    return orjson.dumps(fields, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def parse(fields: Any) -> dict[str, Any]:
    """The arguments of `Tokenizer`, from the file's JSON."""
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise InputError(f'It lacks "format": "{FORMAT}".')
    version = _field(fields, "version", int)
    if not 1 <= version <= VERSION:
        raise Unsupported(f"It has format {version}, and this fewtok reads up to {VERSION}.")
    alphabet = _field(_field(fields, "alphabet", dict), "type", str)
    segmentation = _field(fields, "segmentation", str)
    if alphabet != "bytes":
        raise Unsupported(f"This fewtok does not know the alphabet {alphabet!r}.")
    if segmentation not in ("fewest", "merges"):
        raise Unsupported(f"This fewtok does not know the segmentation {segmentation!r}.")
    tokens = _tokens(_field(fields, "tokens", list))
    size, listed = _field(fields, "vocab_size", int), len(tokens) + len(_field(fields, "specials", list))
    if size != listed:
        raise InputError(f'"vocab_size" is {size:,}, but {listed:,} tokens and specials are listed.')
    return {
        "split": SplitRule.from_json(_field(fields, "split", dict)),
        "tokens": tokens,
        "specials": _specials(fields, len(tokens)),
        "merges": _merges(_field(fields, "merges", dict)) if segmentation == "merges" else None,
        "token_counts": None if fields.get("token_counts") is None else _numbers(fields, "token_counts"),
    }


def _one_line(value: Any) -> orjson.Fragment:
    return orjson.Fragment(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY))


def _readable(token: bytes) -> str | orjson.Fragment:
    try:
        return token.decode()
    except UnicodeDecodeError:
        return orjson.Fragment(str(list(token)))


def _field(fields: Any, name: str, kind: type) -> Any:
    value = fields.get(name) if isinstance(fields, dict) else None
    if type(value) is not kind:
        raise InputError(f'"{name}" is missing or is not {_KIND_NAMES[kind]}.')
    return value


def _numbers(fields: Mapping[str, Any], name: str) -> Array:
    try:
        return np.asarray(array("q", _field(fields, name, list)))
    except (TypeError, OverflowError):
        raise InputError(f'"{name}" holds something other than whole numbers of 64 bits.') from None


def _merges(fields: Mapping[str, Any]) -> Array:
    left, right = (_numbers(fields, side) for side in _SIDES)
    if len(left) != len(right):
        raise InputError('The two sides of "merges" differ in length.')
    return np.column_stack([left, right])


def _tokens(entries: list[Any]) -> Ragged:
    rows: list[bytes] = []
    try:
        for entry in entries:
            rows.append(entry.encode() if type(entry) is str else bytes(iter(entry)))
    except (TypeError, ValueError):
        raise InputError(f"Token {len(rows)} is neither a string nor a list of bytes.") from None
    return Ragged.of_bytes(rows)


def _specials(fields: Mapping[str, Any], first_id: int) -> Specials:
    texts = []
    for number, entry in enumerate(fields["specials"], first_id):
        texts.append(_field(entry, "text", str))
        if _field(entry, "id", int) != number:
            raise InputError(f"The special token {texts[-1]!r} has id {entry['id']} where {number} is next.")
    roles = _field(fields, "roles", dict)
    for role in roles:
        if role not in ROLES:
            raise InputError(f'"roles" holds {role!r}, which is none of {", ".join(ROLES)}.')
    return Specials(tuple(texts), **roles, chat_template=fields.get("chat_template"))
