"""Reading and writing `fewtok.json`, which holds a whole tokenizer in a form that people can read."""

from array import array
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
import orjson

from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError, LaterFile
from fewtok.runtime.json_files import Count, JsonFormat, convert, validating
from fewtok.split import SplitRule
from fewtok.tokenizer.alphabet import NAMES, Alphabet
from fewtok.tokenizer.definition import TokenizerDefinition, special_ids
from fewtok.tokenizer.specials import ROLES, Specials

T = TypeVar("T")

# Up to version 2, every learned token has a merge, of two earlier ones. Version 1 also has only the byte
# alphabet, with the bytes first and the specials last.
FORMAT = JsonFormat(
    "format", "fewtok-tokenizer", 3, "Correct the file, or restore it from a copy.", orjson.loads
)

_SEGMENTATIONS = ("fewest", "merges")
_Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


class _AlphabetName(msgspec.Struct):
    type: str


class _Kind(msgspec.Struct):
    """Read first, so that a kind from a later fewtok is not taken for damage."""

    alphabet: _AlphabetName
    segmentation: str


class _NamedId(msgspec.Struct):
    id: Count
    text: str


class _Merges(msgspec.Struct):
    left: list[_Int64]
    right: list[_Int64]


class _File(msgspec.Struct):
    alphabet: dict[str, Any]
    segmentation: str
    vocab_size: Count
    roles: dict[str, str | None]
    specials: list[_NamedId]
    tokens: list[Any]  # what fits depends on the alphabet
    chat_template: str | None = None
    split: Any = None
    merges: _Merges | None = None
    token_counts: list[_Int64] | None = None
    token_documents: list[_Int64] | None = None
    retired: list[_NamedId] | None = None


def to_bytes(tokenizer: TokenizerDefinition) -> bytes:
    """The file's bytes, with a line for each special and each token."""
    merges, alphabet = tokenizer.merges, tokenizer.alphabet
    fields = {
        **FORMAT.heading,
        "alphabet": _one_line(alphabet.to_json()),
        "segmentation": tokenizer.segmentation,
        "vocab_size": tokenizer.vocab_size,
        "roles": tokenizer.specials.roles,
        "chat_template": tokenizer.specials.chat_template,
        "specials": [_one_line({"id": id, "text": text}) for text, id in tokenizer.special_ids.items()],
        "split": tokenizer.split and tokenizer.split.to_json(),
        "tokens": _entries(tokenizer),
        "merges": None if merges is None else _columns(merges),
        "token_counts": _one_line(tokenizer.token_counts),
    }
    if tokenizer.token_documents is not None:
        fields["token_documents"] = _one_line(tokenizer.token_documents)
    if tokenizer.retired:
        fields["retired"] = [_one_line({"id": id, "text": text}) for id, text in tokenizer.retired.items()]
    return orjson.dumps(fields, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def _one_line(value: Any) -> orjson.Fragment:
    return orjson.Fragment(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY))


def _columns(merges: Array) -> dict[str, orjson.Fragment]:
    left, right = merges.T.copy()
    return {"left": _one_line(left), "right": _one_line(right)}


def _entries(tokenizer: TokenizerDefinition) -> list[str | orjson.Fragment | None]:
    """Text where that reads best, or else a list of symbols. None holds the place of another kind of id."""
    if tokenizer.alphabet.name == "market":
        return [orjson.Fragment(str(row)) if row else None for row in tokenizer.tokens.tolist()]
    return [_readable(token) for token in tokenizer.spellings]


def _readable(token: bytes) -> str | orjson.Fragment | None:
    try:
        return token.decode() or None
    except UnicodeDecodeError:
        return orjson.Fragment(str(list(token)))


def read(path: Path, build: Callable[..., T]) -> T:
    """`build` takes the keywords of `TokenizerDefinition`. What it refuses is damage to the file too."""
    fields = FORMAT.read(path, dict)
    with validating(path, FORMAT.remedy):
        _check_known(path, convert(fields, _Kind))
        saved = convert(fields, _File)
        alphabet = Alphabet.from_json(saved.alphabet)
        tokens = _tokens(saved.tokens, alphabet)
        retired = {entry.id: entry.text for entry in saved.retired or ()}
        size, listed = saved.vocab_size, np.count_nonzero(tokens.lengths) + len(saved.specials) + len(retired)
        if size != listed:
            raise InputError(f'"vocab_size" is {size:,}, but {listed:,} tokens and specials are listed.')
        return build(
            split=SplitRule.from_json(saved.split) if alphabet.is_bytes else None,
            alphabet=alphabet,
            tokens=tokens,
            specials=_specials(saved, tokens, retired),
            retired=retired,
            merges=_merges(saved.merges) if saved.segmentation == "merges" else None,
            token_counts=saved.token_counts,
            token_documents=saved.token_documents,
        )


def _check_known(path: Path, kind: _Kind) -> None:
    for what, name, known in (
        ("alphabet", kind.alphabet.type, NAMES),
        ("segmentation", kind.segmentation, _SEGMENTATIONS),
    ):
        if name not in known:
            raise LaterFile(f"{path}: this fewtok does not know the {what} {name[:40]!r}. Upgrade fewtok.")


def _merges(saved: _Merges | None) -> Array:
    if saved is None:
        raise InputError('"merges" is missing.')
    if len(saved.left) != len(saved.right):
        raise InputError('The two sides of "merges" differ in length.')
    return np.array([saved.left, saved.right], np.int64).T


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


def _specials(saved: _File, tokens: Ragged, retired: Mapping[int, str]) -> Specials:
    for role in saved.roles:
        if role not in ROLES:
            raise InputError(f'"roles" holds {role!r}, which is none of {", ".join(ROLES)}.')
    texts = tuple(entry.text for entry in saved.specials)
    specials = Specials(texts, **saved.roles, chat_template=saved.chat_template)
    ids = special_ids(tokens, specials, retired)
    for entry, (text, id) in zip(saved.specials, ids.items(), strict=True):
        if entry.id != id:
            raise InputError(f"The special token {text!r} has id {entry.id} where {id} is next.")
    return specials
