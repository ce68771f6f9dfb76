"""The default that makes a vocabulary serve new text: no token from fewer than three documents.

What one document repeats (a password, base64, a name) saves tokens in training and nowhere else, and a
vocabulary is published. `--unconstrained` turns all of this module off.
"""

from dataclasses import replace
from itertools import count, islice

import numpy as np

from fewtok.certificate.constraints import Constraints
from fewtok.certificate.token_trie import TokenTrie
from fewtok.counts import Counts
from fewtok.counts.holders import MIN_DOCUMENTS, has_enough_documents
from fewtok.objective.objective import Objective, requiring
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import warn
from fewtok.tokenizer import Specials
from fewtok.tokenizer.specials import MAX_SPECIALS
from fewtok.training.merges import train_merges
from fewtok.training.result import Vocabulary

# A character is common if it occurs once in so many bytes. The commonest get up to this share of the slots.
_BYTES_PER_COMMON_CHARACTER, _CHARACTERS_SHARE = 100_000, 1 / 8
_FIRST_CODE_POINTS = {2: 0x80, 3: 0x800, 4: 0x10000}  # by length in UTF-8


def with_document_rule(constraints: Constraints, counts: Counts) -> Constraints:
    """For text. Counts that cannot serve the rule go without it, with a warning."""
    if counts.holders is None:
        cause = "These counts do not say which documents hold each piece"
        remedy = "Give the corpus itself, or count it again"
    elif not has_enough_documents(counts.holders):
        cause, remedy = f"The corpus has fewer than {MIN_DOCUMENTS} distinct documents", "Give more text"
    else:
        return replace(constraints, document_rule=True)
    warn(f"{cause}, so a token may spell out what only one holds, secrets included. {remedy}.")
    return constraints


def with_common_characters(objective: Objective, slots: int) -> Objective:
    """Requires them. The fewest tokens would leave out one such as ñ, which longer tokens cover in training,
    and new words would spell it in bytes."""
    constraints = objective.constraints
    if not (constraints and constraints.document_rule):
        return objective
    assert constraints.room is not None
    uses = _code_point_counts(objective.counts, constraints.room)
    size = objective.counts.pieces.lengths @ objective.counts.counts
    common = np.flatnonzero(uses * _BYTES_PER_COMMON_CHARACTER >= size)
    common = common[np.argsort(-uses[common], kind="stable")]
    tokens = Ragged.of_bytes(chr(point).encode() for point in common.tolist())
    is_new = ~TokenTrie(objective.required or Ragged.of_bytes([])).holds(tokens)
    rows = np.flatnonzero(is_new & constraints.allows(tokens))[: int(_CHARACTERS_SHARE * slots)]
    return requiring(objective, tokens.take(rows)) if len(rows) else objective


def _code_point_counts(counts: Counts, room: Array) -> Array:
    """Of the characters beyond ASCII, where `room` lets a token hold them."""
    values, uses = counts.pieces.values, np.zeros(0x110000)
    leads = np.flatnonzero(values >= 0xC0)
    weights = np.repeat(counts.counts, np.diff(np.searchsorted(leads, counts.pieces.offsets)))
    for length, first in _FIRST_CODE_POINTS.items():
        own = (values[leads] >> (7 - length) == (2 << length) - 2) & (room[leads] >= length)
        own &= leads <= len(values) - length
        starts = leads[own]
        points, is_valid = (values[starts] & 0x7F >> length).astype(np.int32), np.ones(len(starts), np.bool_)
        for following in (values[starts + step] for step in range(1, length)):
            points, is_valid = points << 6 | following & 0x3F, is_valid & (following >> 6 == 2)
        is_valid &= (points >= first) & (points < len(uses))
        uses += np.bincount(points[is_valid], weights[own][is_valid], len(uses))
    uses[0xD800:0xE000] = 0  # surrogates
    return uses


def obeying_merges(objective: Objective, chosen: Vocabulary) -> Vocabulary:
    """Without the merges that break the rule. All that are built on such a one break it too."""
    if not (objective.constraints and objective.constraints.document_rule and chosen.merges is not None):
        return chosen
    symbols = objective.alphabet.size
    learned = chosen.tokens.take(np.arange(symbols, len(chosen.tokens)))
    obeys = TokenTrie(learned).occurring(objective.counts, objective.constraints.room)
    is_kept = np.concatenate([np.ones(symbols, np.bool_), obeys])
    new_ids = (np.cumsum(is_kept) - 1).astype(chosen.merges.dtype)
    return Vocabulary(chosen.tokens.take(np.flatnonzero(is_kept)), new_ids[chosen.merges[obeys]])


def padded_specials(specials: Specials, objective: Objective, empty: int, slots: int) -> Specials:
    """With reserved ids for the slots that the rule left `empty`, so that the size is the one asked for.

    A corpus that has no use for `slots` tokens even without the rule gets none, and a smaller vocabulary.
    """
    constraints, counts = objective.constraints, objective.counts
    if not (constraints and constraints.document_rule and 0 < empty <= MAX_SPECIALS - len(specials)):
        return specials
    if not objective.phrases and len(train_merges(counts, slots).pairs) < slots:
        return specials
    if 100 * empty > slots:
        warn(
            f"{empty:,} ids are reserved, not learned: no more text occurs in {MIN_DOCUMENTS} documents. "
            "Train on more text, or ask for fewer ids."
        )
    taken = set(specials)
    names = (name for number in count() if (name := f"<|reserved_{number}|>") not in taken)
    return replace(specials, texts=(*specials, *islice(names, empty)))
