"""tiktoken's ranks file, and beside it the other arguments of `tiktoken.Encoding`."""

import base64
from itertools import pairwise
from typing import Any

import orjson

from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.outputs import FolderKind
from fewtok.tokenizer.definition import TokenizerDefinition
from fewtok.tokenizer.export import pattern
from fewtok.tokenizer.export.compatibility import tiktoken_obstacle

RANKS = "ranks.tiktoken"
ARGUMENTS = "encoding.json"
FOLDER = FolderKind(RANKS, lambda folder: [ARGUMENTS])


def files(tokenizer: TokenizerDefinition) -> dict[str, bytes]:
    return files_of(ranks(tokenizer), arguments(tokenizer))


def files_of(ids: dict[bytes, int], others: dict[str, Any]) -> dict[str, bytes]:
    return {
        RANKS: b"".join(b"%b %d\n" % (base64.b64encode(token), id) for token, id in ids.items()),
        ARGUMENTS: orjson.dumps(others, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE),
    }


def ranks(tokenizer: TokenizerDefinition) -> dict[bytes, int]:
    return {token: id for id, token in enumerate(tokenizer.spellings) if token}


def arguments(tokenizer: TokenizerDefinition) -> dict[str, Any]:
    """All that `tiktoken.Encoding` takes but the ranks."""
    if obstacle := tiktoken_obstacle(tokenizer):
        raise InputError(f"tiktoken cannot run this tokenizer: {obstacle}.")
    assert tokenizer.split
    for short, long in pairwise(sorted(tokenizer.specials)):
        if long.startswith(short):
            warn(f"tiktoken may read the special token {long!r} as {short!r} followed by text.")
    expression = pattern.for_bpe(tokenizer.split)
    if not tokenizer.split.name:  # tiktoken drops what a pattern skips, so this matches up to the next match
        expression = rf"{expression}|(?s:.)+?(?={expression}|\z)"
    return {
        "name": "fewtok",
        "explicit_n_vocab": tokenizer.vocab_size,
        "special_tokens": dict(tokenizer.special_ids),
        "pat_str": expression,
    }
