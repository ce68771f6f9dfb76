"""Choosing the tokens of a BPE to keep.

A token stays only with the parts that its merge joins. A text whose tokens all stay then goes through the
same merges as before, and is cut the same.
"""

import numpy as np

from fewtok.counts import Counts
from fewtok.objective.objective import token_counts
from fewtok.runtime.arrays import Array
from fewtok.tokenizer.backends.bpe_model import BYTE_ROWS, BpeModel


def with_parts(model: BpeModel, rows: Array) -> Array:
    """A mask of rows, with the parts of those rows, and so on down."""
    return _times_made(model, rows.astype(np.int64)) > 0


def pruned(
    model: BpeModel, counts: Counts, is_held: Array, allowed: Array, slots: int, threads: int | None
) -> Array:
    """Up to `slots` of the `allowed` rows: those that the corpus makes most often, and then the lowest ids.

    Each time that a merge is made, it saves a token. A character saves all its bytes but one.
    """
    savings = _times_made(model, token_counts(model.encoder, counts, threads))
    if model.by_character:
        savings *= [
            len(token) - 1 if len(token.decode(errors="replace")) == 1 else 1 for token in model.tokens
        ]
    is_free = (is_held | (model.ids < 0) | (model.rows.lengths == 1)).tolist()
    merges, may_stay, chosen = model.merges.tolist(), set(allowed.tolist()), list[int]()

    def needed(row: int) -> set[int]:
        return set() if row < 0 or is_free[row] else {row}.union(*map(needed, merges[row - BYTE_ROWS]))

    for row in allowed[np.lexsort([model.ids[allowed], -savings[allowed]])].tolist():
        if len(chosen) == slots:
            break
        if len(rows := needed(row)) <= slots - len(chosen) and rows <= may_stay:
            chosen += rows
            for each in rows:
                is_free[each] = True
    return np.array(chosen, np.int64)


def _times_made(model: BpeModel, uses: Array) -> Array:
    """How often each row is made, on the way to the given uses of each."""
    made, lengths = uses.copy(), model.rows.lengths[BYTE_ROWS:]
    for length in np.unique(lengths)[::-1]:
        rows = np.flatnonzero((lengths == length) & (model.merges[:, 0] >= 0))
        np.add.at(made, model.merges[rows], made[BYTE_ROWS + rows, None])
    return made
