"""`fewtok.json`: all that defines a tokenizer, in a form that people can read and compare."""

from array import array
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson

from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError, LaterFile
from fewtok.runtime.json_files import JsonFormat
from fewtok.runtime.shapes import Maybe, checked
from fewtok.split import SplitRule
from fewtok.tokenizer.alphabet import NAMES, Alphabet
from fewtok.tokenizer.definition import in_usual_order, special_ids
from fewtok.tokenizer.specials import ROLES, Specials

if TYPE_CHECKING:
    from fewtok.tokenizer.tokenizer import Tokenizer

# Version 2 has other alphabets, and ids in any order. A tokenizer that needs neither is written as version 1.
FORMAT = JsonFormat(
    "format", "fewtok-tokenizer", 2, "Correct the file, or restore it from a copy.", orjson.loads
)

_SIDES = ("left", "right")
_KNOWN = {"alphabet": NAMES, "segmentation": ("fewest", "merges")}
_NAMED_IDS = [{"id": int, "text": str}]
_FIELDS = {
    "vocab_size": int,
    "roles": {str: Maybe(str)},
    "specials": _NAMED_IDS,
    "retired": Maybe(_NAMED_IDS),
    "tokens": list,
    "token_counts": Maybe(list),
}


def describe(tokenizer: "Tokenizer") -> bytes:
    """The file's bytes, with a line for each special and each token."""
    merges, alphabet = tokenizer.merges, tokenizer.alphabet
    fields = {
        "format": FORMAT.name,
        "version": 1 if alphabet.is_bytes and in_usual_order(tokenizer.tokens, alphabet) else 2,
        "alphabet": _one_line(alphabet.to_json()),
        "segmentation": tokenizer.segmentation,
        "vocab_size": tokenizer.vocab_size,
        "roles": tokenizer.specials.roles,
        "chat_template": tokenizer.specials.chat_template,
        "specials": [_one_line({"id": id, "text": text}) for text, id in tokenizer.special_ids.items()],
        "split": tokenizer.split and tokenizer.split.to_json(),
        "tokens": _entries(tokenizer.tokens, alphabet),
        "merges": None if merges is None else dict(zip(_SIDES, map(_one_line, merges.T.copy()), strict=True)),
        "token_counts": _one_line(tokenizer.token_counts),
    }
    if tokenizer.retired:
        fields["retired"] = [_one_line({"id": id, "text": text}) for id, text in tokenizer.retired.items()]
    return orjson.dumps(fields, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def parse(path: Path, fields: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `Tokenizer`, from the file's JSON. Raises ValueError for a fault."""
    checked(fields, {"alphabet": {"type": str}, "segmentation": str})
    for what, name in zip(_KNOWN, (fields["alphabet"]["type"], fields["segmentation"]), strict=True):
        if name not in _KNOWN[what]:
            raise LaterFile(f"{path}: this fewtok does not know the {what} {name[:40]!r}. Upgrade fewtok.")
    checked(fields, _FIELDS)
    alphabet = Alphabet.from_json(fields["alphabet"])
    tokens = _tokens(fields["tokens"], alphabet)
    retired = {entry["id"]: entry["text"] for entry in fields.get("retired") or ()}
    size = fields["vocab_size"]
    listed = int(np.count_nonzero(tokens.lengths)) + len(fields["specials"]) + len(retired)
    if size != listed:
        raise InputError(f'"vocab_size" is {size:,}, but {listed:,} tokens and specials are listed.')
    return {
        "split": SplitRule.from_json(fields.get("split")) if alphabet.is_bytes else None,
        "alphabet": alphabet,
        "tokens": tokens,
        "specials": _specials(fields, tokens, retired),
        "retired": retired,
        "merges": _merges(fields.get("merges")) if fields["segmentation"] == "merges" else None,
        "token_counts": None if fields.get("token_counts") is None else _numbers(fields, "token_counts"),
    }


def _one_line(value: Any) -> orjson.Fragment:
    return orjson.Fragment(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY))


def _entries(tokens: Ragged, alphabet: Alphabet) -> list[str | orjson.Fragment | None]:
    """Text where that reads best, or else a list of symbols. None holds the place of another kind of id."""
    if alphabet.name == "market":
        return [orjson.Fragment(str(row)) if row else None for row in tokens.tolist()]
    return [_readable(token) for token in alphabet.spell_rows(tokens).to_bytes()]


def _readable(token: bytes) -> str | orjson.Fragment | None:
    try:
        return token.decode() or None
    except UnicodeDecodeError:
        return orjson.Fragment(str(list(token)))


def _numbers(fields: Mapping[str, Any], name: str) -> Array:
    try:
        return np.asarray(array("q", fields[name]))
    except (TypeError, OverflowError):
        raise InputError(f'"{name}" holds something other than whole numbers of 64 bits.') from None


def _merges(fields: Any) -> Array:
    checked(fields, dict.fromkeys(_SIDES, list), "merges")
    left, right = (_numbers(fields, side) for side in _SIDES)
    if len(left) != len(right):
        raise InputError('The two sides of "merges" differ in length.')
    return np.column_stack([left, right])


def _tokens(entries: list[Any], alphabet: Alphabet) -> Ragged:
    symbols, ends = array("B" if alphabet.is_bytes else "H"), [0]
    try:
        for entry in entries:
            if type(entry) is str and alphabet.is_bytes:
                symbols.frombytes(entry.encode())
            elif type(entry) is str:
                symbols.fromlist(alphabet.symbols(entry).tolist())
            elif entry is not None:
                symbols.fromlist(entry)
            if entry is not None and len(symbols) == ends[-1]:
                break
            ends.append(len(symbols))
    except (TypeError, ValueError, OverflowError):
        kind = f"{alphabet.unit}s"
        text = "a string" if alphabet.is_bytes else f"a string of {kind}"
        raise InputError(f"Token {len(ends) - 1} is neither {text} nor a list of {kind}.") from None
    if len(ends) <= len(entries):
        raise InputError(f"Token {len(ends) - 1} is empty.")
    return Ragged(np.array(symbols), np.array(ends, np.int64))


def _specials(fields: Mapping[str, Any], tokens: Ragged, retired: Mapping[int, str]) -> Specials:
    texts, roles = tuple(entry["text"] for entry in fields["specials"]), fields["roles"]
    for role in roles:
        if role not in ROLES:
            raise InputError(f'"roles" holds {role!r}, which is none of {", ".join(ROLES)}.')
    specials = Specials(texts, **roles, chat_template=fields.get("chat_template"))
    ids = special_ids(tokens, specials, retired)
    for entry, (text, id) in zip(fields["specials"], ids.items(), strict=True):
        if entry["id"] != id:
            raise InputError(f"The special token {text!r} has id {entry['id']} where {id} is next.")
    return specials
