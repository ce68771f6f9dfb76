"""tiktoken's ranks file, and beside it the other arguments of `tiktoken.Encoding`."""

import base64
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.outputs import FolderKind, atomic_folder
from fewtok.runtime.storage import StrPath
from fewtok.split import SplitRule
from fewtok.tokenizer.export import charsets, pattern

if TYPE_CHECKING:
    from fewtok.tokenizer.tokenizer import Tokenizer

RANKS = "ranks.tiktoken"
ARGUMENTS = "encoding.json"


def write(tokenizer: "Tokenizer", path: StrPath, *, overwrite: bool = False) -> list[Path]:
    if tokenizer.split is None:
        raise InputError("tiktoken cannot fold lower case and IUPAC codes into bases. Export to huggingface.")
    if tokenizer.merges is None:
        raise InputError(
            "tiktoken merges by rank, so it would cut text into far more tokens than this fewest-token "
            "tokenizer does. Export to huggingface, or train with --method bpe."
        )
    expression = _pattern(tokenizer.split)
    for short, long in pairwise(sorted(tokenizer.specials)):
        if long.startswith(short):
            message = f"tiktoken may read the special token {long!r} as {short!r} followed by text."
            warn(message)
    arguments = {
        "name": "fewtok",
        "explicit_n_vocab": tokenizer.vocab_size,
        "special_tokens": tokenizer.special_ids,
        "pat_str": expression,
    }
    lines = (
        b"%b %d\n" % (base64.b64encode(token), id) for id, token in enumerate(tokenizer.tokens.to_bytes())
    )
    with atomic_folder(path, FolderKind(RANKS, lambda folder: [ARGUMENTS]), overwrite=overwrite) as folder:
        (folder / RANKS).write_bytes(b"".join(lines))
        (folder / ARGUMENTS).write_bytes(orjson.dumps(arguments, option=orjson.OPT_INDENT_2) + b"\n")
    return [Path(path) / RANKS, Path(path) / ARGUMENTS]


def _pattern(split: SplitRule) -> str:
    """tiktoken drops what its pattern skips, so a last alternative matches up to the next match."""
    try:
        expression = pattern.translate(split, charsets.as_characters)
    except pattern.Untranslatable as error:
        raise InputError(
            f"The split pattern holds {error}, so tiktoken might drop text or cut it otherwise. "
            "Export to huggingface, or train with a pattern that does without."
        ) from None
    return expression if split.name else rf"{expression}|(?s:.)+?(?={expression}|\z)"
