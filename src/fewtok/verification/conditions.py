"""The conditions on a bound for another library's tokenizer, and the reasons for giving none, as text."""

from collections.abc import Mapping
from typing import NamedTuple

from fewtok.verification.foreign_pre_tokenizers import Spelling

NO_TOKENS = "The tokenizer makes no tokens of this corpus: it drops all of the text."
TOO_LONG = (
    "The tokenizer has tokens of more than {:,} {}, and so might use one here. No certificate covers that."
)
TOO_LARGE = (
    "The distinct pieces of this corpus exceed the {:,} {} that a proof can hold in memory. "
    "Raise --memory, or certify on a sample."
)
WHOLE_WORDS = (
    "The tokenizer only looks up whole words, so it has no symbols from which to build other tokens."
)
HIDDEN_PIECES = (
    "This version of tokenizers does not tell where its pre-tokenizer cuts, and the tokens do not show it. "
    "For a bound, install tokenizers 0.23, or give the fewtok folder if there is one."
)

_TEXTS = {
    "changed": (
        "Its tokens do not spell {count:,} of the {documents:,} documents as they stand: it normalises or "
        "drops text, such as case or whitespace. The bound is for the text that they do spell, so neither "
        "count can be set against a lossless tokenizer's."
    ),
    "unknown": (
        "Unknown or special tokens, which spell no text, make up {count:,} of its tokens. Each stays one "
        "token in the bound; a vocabulary that knew that text is not covered."
    ),
    "added": (
        "Added tokens, which it cuts out before it splits, make up {count:,} of its tokens. "
        "Each of those is a piece of its own."
    ),
    "inferred": (
        "It has no split rule when it encodes, so the rule is the cut at spaces that its tokens fit best. "
        "A vocabulary with tokens across that cut is not covered."
    ),
    "crossing": (
        "The split rule would cut through {count:,} of its tokens. The pieces around each are joined, "
        "which can only lower the bound."
    ),
    "uncut": (
        "Its library cuts {count:,} of the documents otherwise than we read its rule. They are left whole, "
        "which can only lower the bound."
    ),
    "characters": (
        "Its symbols are characters, with no bytes to fall back on. The bound is for vocabularies that keep "
        "its single characters, used or not."
    ),
    "byte_fallback": (
        "It falls back on bytes, so the bound is for all vocabularies of bytes: a character of several bytes "
        "takes a slot, and a token may hold part of one."
    ),
    "two_spellings": (
        "A token has another spelling at the edge of a word, as `ing` beside `##ing`. Each spelling takes "
        "a slot, in the bound too."
    ),
    "missing": (
        "It has no single token for {count:,} of the symbols in this corpus. The bound grants them free, "
        "which can only lower it."
    ),
}


class Condition(NamedTuple):
    key: str
    text: str


def that_apply(spelling: Spelling, seen: Mapping[str, int], documents: int) -> tuple[Condition, ...]:
    """`seen` counts, by key, what the pass over the corpus met."""
    found = {
        **seen,
        "characters": spelling.by_character,
        "byte_fallback": spelling.byte_fallback,
        "two_spellings": spelling.marked,
    }
    return tuple(
        Condition(key, text.format(count=found[key], documents=documents))
        for key, text in _TEXTS.items()
        if found.get(key)
    )
