"""Constraints on merges: a filter on the pairs, and further merges that build the required tokens."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from fewtok.certificate.constraints import are_whole
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.training.merges.bpe import Merges, TokenFilter

_BYTES = 256


def token_filter(
    pieces: Ragged, forbids: Callable[[bytes], bool] | None, whole_characters: bool
) -> TokenFilter | None:
    """Merges build a long character from its first bytes, so with `whole_characters` the start of one
    character may be a token, but nothing else that cuts one.
    """
    if not forbids and not whole_characters:
        return None

    def allows(position: int, length: int) -> bool:
        token = pieces.values[position : position + length].tobytes()
        return (not whole_characters or keeps_characters(token)) and not (forbids and forbids(token))

    return allows


def keeps_characters(token: bytes) -> bool:
    starts_character = token[0] >= 0xE0 and len(token) < 4 and all(byte & 0xC0 == 0x80 for byte in token[1:])
    return starts_character or bool(are_whole(Ragged.of_bytes([token]))[0])


def with_required(
    merges: Merges, slots: int, required: list[bytes], forbids: Callable[[bytes], bool] | None
) -> tuple[Ragged, Array, Ragged]:
    """The tokens and pairs of `slots` merges, whose last ones build each required token that is missing.

    Those have the lowest ranks, so they change no earlier merge. Also returns the parts that they add.
    """
    trained, pairs = merges.tokens.to_bytes(), [(left, right) for left, right in merges.pairs.tolist()]
    kept = min(slots, len(pairs))
    while kept >= 0:
        tokens = trained[: _BYTES + kept]
        ranks = dict(zip(pairs[:kept], range(_BYTES, len(tokens)), strict=True))
        for token in required:
            build_token(token, tokens, ranks, forbids)
        if (excess := len(ranks) - slots) <= 0:
            parts = sorted(set(tokens[_BYTES + kept :]).difference(required))
            return (
                Ragged.of_bytes(tokens),
                np.array([*ranks], np.int32).reshape(-1, 2),
                Ragged.of_bytes(parts),
            )
        kept = max(kept - excess, 0) if kept else -1
    raise InputError(
        f"Merges build the required tokens from parts, which takes {excess:,} more ids. Raise --vocab-size."
    )


def build_token(
    token: bytes,
    tokens: list[bytes],
    ranks: dict[tuple[int, int], int],
    forbids: Callable[[bytes], bool] | None,
) -> None:
    """Encode `token` by rank, and add a merge whenever none applies."""
    ids = list(token)
    while len(ids) > 1:
        neighbours = list(pairwise(ids))
        best = min((pair for pair in neighbours if pair in ranks), key=ranks.__getitem__, default=None)
        if best is None:
            allowed = (
                pair for pair in neighbours if not (forbids and forbids(tokens[pair[0]] + tokens[pair[1]]))
            )
            if (best := next(allowed, None)) is None:
                raise InputError(
                    f"Merges can build the required token {token.decode(errors='replace')!r:.60} only from a "
                    "forbidden one. Loosen --forbid, or give --method convex."
                )
            ranks[best] = len(tokens)
            tokens.append(tokens[best[0]] + tokens[best[1]])
        at = neighbours.index(best)
        ids[at : at + 2] = [ranks[best]]
