"""How long a token that starts at each position can be, and still occur often or widely enough.

A longer substring occurs no more than its prefix, so one length per position states such a limit exactly.
"""

from itertools import pairwise

import numpy as np

from fewtok.counts.counts import Counts
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.kernels import kernel

_POSITIONS_PER_CALL = 1 << 22


def supported_lengths(
    counts: Counts, max_length: int, min_count: int, min_documents: int = 1, documents: Ragged | None = None
) -> Array:
    """`documents` lists those that hold each piece; `min_documents` of them, where it has more, will do."""
    pieces = counts.pieces
    if documents is None:
        if min_documents > 1:
            raise ValueError("A least number of documents needs the documents of each piece.")
        documents = Ragged(np.zeros(len(pieces), np.int64), np.arange(len(pieces) + 1))
    holders = np.unique(documents.values, return_inverse=True)[1].astype(np.int64)
    positions = np.argsort(pieces.values, kind="stable")
    groups = np.unique(offsets_of(np.bincount(pieces.values)))
    largest = int(np.diff(groups).max(initial=0))
    room = np.ones(len(positions), np.uint16)
    corpus = pieces.values, pieces.offsets, np.repeat(np.arange(len(pieces)), pieces.lengths), counts.counts
    scratch = (
        np.empty(largest, np.int64),
        np.empty((largest + 1, 3), np.int64),
        np.zeros((2, counts.alphabet_size + 2), np.int64),
        np.zeros(int(holders.max(initial=0)) + 2, np.int64),
    )
    calls = np.unique([*np.searchsorted(groups, range(0, len(room), _POSITIONS_PER_CALL)), len(groups) - 1])
    for first, last in pairwise(calls):
        limits = max_length, min_count, min_documents
        _divide(
            *corpus, holders, documents.offsets, positions, groups[first : last + 1], *limits, room, *scratch
        )
    return room


def within_bytes(pieces: Ragged, sizes: Array, most: int, max_length: int) -> Array:
    """The lengths that take at most `most` bytes, given each symbol's size, whatever the pieces."""
    reached = offsets_of(sizes[pieces.values])
    lengths = np.searchsorted(reached, reached[:-1] + most, side="right") - np.arange(1, len(reached))
    return np.clip(lengths, 1, max_length).astype(np.uint16)


@kernel
def _divide(
    symbols: Array,
    offsets: Array,
    piece_of: Array,
    counts: Array,
    holders: Array,
    first_holder: Array,
    positions: Array,
    groups: Array,
    max_length: int,
    min_count: int,
    min_documents: int,
    room: Array,
    copies: Array,
    stack: Array,
    table: Array,
    met: Array,
) -> None:
    """A group is the occurrences of one substring. While it has the support, divide it by the next symbol.

    `met` says in which group each document was last met, by the clock in its last entry.
    """
    seen, size, ended = table[0], table[1], table.shape[1] - 1
    for group in range(len(groups) - 1):
        stack[0, 0], stack[0, 1], stack[0, 2] = groups[group], groups[group + 1] - groups[group], 1
        height = 1
        while height:
            height -= 1
            first, members, length = stack[height, 0], stack[height, 1], stack[height, 2]
            met[-1] += 1
            count, spread = 0, 0
            for i in range(first, first + members):
                piece = piece_of[positions[i]]
                count += counts[piece]
                for holder in range(first_holder[piece], first_holder[piece + 1]):
                    spread += met[holders[holder]] != met[-1]
                    met[holders[holder]] = met[-1]
                if count >= min_count and spread >= min_documents:
                    break
            if count < min_count or spread < min_documents:
                continue
            kinds = 0
            for i in range(members):
                at = copies[i] = positions[first + i]
                room[at] = length
                symbol = np.int64(symbols[at + length]) if at + length < offsets[piece_of[at] + 1] else ended
                seen[kinds] = symbol
                kinds += size[symbol] == 0
                size[symbol] += 1
            for kind in range(kinds):
                part, size[seen[kind]] = size[seen[kind]], first
                if seen[kind] != ended and length < max_length:
                    stack[height, 0], stack[height, 1], stack[height, 2] = first, part, length + 1
                    height += 1
                first += part
            for i in range(members):
                at = copies[i]
                symbol = np.int64(symbols[at + length]) if at + length < offsets[piece_of[at] + 1] else ended
                positions[size[symbol]] = at
                size[symbol] += 1
            for kind in range(kinds):
                size[seen[kind]] = 0
