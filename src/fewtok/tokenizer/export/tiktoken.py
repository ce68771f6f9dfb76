"""tiktoken's ranks file, and beside it the other arguments of `tiktoken.Encoding`."""

import base64
from itertools import pairwise

import orjson

from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.outputs import FolderKind
from fewtok.split import SplitRule
from fewtok.tokenizer.definition import TokenizerDefinition
from fewtok.tokenizer.export import pattern

RANKS = "ranks.tiktoken"
ARGUMENTS = "encoding.json"
FOLDER = FolderKind(RANKS, lambda folder: [ARGUMENTS])


def files(tokenizer: TokenizerDefinition) -> dict[str, bytes]:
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
            warn(f"tiktoken may read the special token {long!r} as {short!r} followed by text.")
    arguments = {
        "name": "fewtok",
        "explicit_n_vocab": tokenizer.vocab_size,
        "special_tokens": tokenizer.special_ids,
        "pat_str": expression,
    }
    lines = (
        b"%b %d\n" % (base64.b64encode(token), id) for id, token in enumerate(tokenizer.spellings) if token
    )
    return {RANKS: b"".join(lines), ARGUMENTS: orjson.dumps(arguments, option=orjson.OPT_INDENT_2) + b"\n"}


def _pattern(split: SplitRule) -> str:
    """tiktoken drops what its pattern skips, so a last alternative matches up to the next match."""
    try:
        expression = pattern.for_bpe(split)
    except pattern.Untranslatable as error:
        raise InputError(
            f"The split pattern holds {error}, so tiktoken might drop text or cut it otherwise. "
            "Export to huggingface, or train with a pattern that does without."
        ) from None
    return expression if split.name else rf"{expression}|(?s:.)+?(?={expression}|\z)"
