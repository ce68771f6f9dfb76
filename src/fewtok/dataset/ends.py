"""Choosing the id that ends a document."""

import re

from fewtok.runtime.errors import InputError
from fewtok.tokenizer.backends import AnyTokenizer, Kind
from fewtok.tokenizer.backends.native import FewtokTokenizer


def find_end(tokenizer: AnyTokenizer, wanted: str | int | None, *, flag: str = "--eos") -> int:
    """The id that `wanted` names by number or spelling, or else the tokenizer's own end token.

    The number just past the vocabulary adds an id.
    """
    if wanted is None:
        if (end := tokenizer.end_id()) is not None:
            return end
        raise InputError(f"{tokenizer.name} has no token that ends a document. {_remedy(tokenizer, flag)}")
    tokens, kinds = tokenizer.vocabulary.tokens, tokenizer.vocabulary.kinds
    if isinstance(wanted, int) or re.fullmatch(r"-?[0-9]{1,12}", wanted):
        end = int(wanted)
    else:
        end = tokenizer.vocabulary.specials.get(wanted)
        spellings = tokens.to_bytes() if end is None else []
        if (spelling := wanted.encode(errors="replace")) in spellings:
            end = spellings.index(spelling)
    if end is None or not 0 <= end <= len(tokens):
        raise InputError(f"{flag} {wanted} is no token of {tokenizer.name}. {_remedy(tokenizer, flag)}")
    is_ordinary = end < len(tokens) and kinds[end] == Kind.ORDINARY
    if is_ordinary and (isinstance(tokenizer, FewtokTokenizer) or len(tokens[end]) < 2):
        raise InputError(f"{flag} {wanted} is a token that ordinary text needs. {_remedy(tokenizer, flag)}")
    return end


def _remedy(tokenizer: AnyTokenizer, flag: str) -> str:
    specials, size = list(tokenizer.vocabulary.specials), len(tokenizer.vocabulary.tokens)
    named = (
        f"Name one of its special tokens ({', '.join(specials[:8])}) in {flag}, or give"
        if specials
        else "Give"
    )
    return f"{named} {flag} {size} to add an id; the model then needs {size + 1:,} embeddings."
