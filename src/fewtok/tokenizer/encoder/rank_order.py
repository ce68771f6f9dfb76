"""The merges that give the ids of tiktoken's algorithm, for a vocabulary of bytes that is ranked by its ids.

That algorithm joins any two neighbours that spell a token. But wherever it makes a token, it does so as it
would in that token alone, so one merge for each is enough: the last. A token that it never makes has
(-1, -1), and is left to the whole-piece look-up.
"""

import numpy as np

from fewtok.runtime.arrays import Array, Ragged
from fewtok.split import SplitRule
from fewtok.tokenizer.encoder.encoder import Encoder


def merges_by_rank(tokens: Ragged) -> Array:
    """A row for each learned token. Shorter tokens come first, since only they take part in making it."""
    lengths, split = tokens.lengths, SplitRule.of(None)
    merges = np.full((len(tokens), 2), -1, np.int32)
    for length in np.unique(lengths[lengths > 1]):
        rows = np.flatnonzero(lengths == length)
        parts = _merged_alone(split, tokens, merges, rows)
        pairs = np.flatnonzero(parts.lengths == 2)
        merges[rows[pairs]] = parts.take(pairs).values.reshape(-1, 2)
    return merges[lengths > 1]


def follows_ranks(tokens: Ragged, merges: Array) -> bool:
    """Whether `merges` are those of `merges_by_rank`, found in one pass.

    If they leave a token in two parts, the algorithm would join those. If a token has a merge and is left in
    more, the look-up would find it.
    """
    learned, by_id = np.flatnonzero(tokens.lengths > 1), np.full((len(tokens), 2), -1, np.int32)
    by_id[learned] = merges
    parts = _merged_alone(SplitRule.of(None), tokens, by_id, learned).lengths
    return bool(np.where(merges[:, 0] < 0, parts > 2, parts == 1).all())


def _merged_alone(split: SplitRule, tokens: Ragged, merges: Array, rows: Array) -> Ragged:
    """What the merges, which have a row for every id, make of some tokens without the look-up."""
    is_made = merges[:, 0] >= 0
    is_kept = is_made | (tokens.lengths == 1)
    kept, renumbered = np.flatnonzero(is_kept), (np.cumsum(is_kept) - 1)[merges[is_made]]
    parts = Encoder(split, tokens.take(kept), renumbered).encode_pieces(tokens.take(rows), threads=1)
    return Ragged(kept[parts.values], parts.offsets)
