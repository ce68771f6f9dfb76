"""How long a token that starts at each position can be, and still occur often or widely enough.

A longer substring occurs no more than its prefix, so one length per position states such a limit exactly.
"""

from itertools import pairwise

import numpy as np

from fewtok.counts.counts import Counts
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.intrinsics import pointer, prefetch
from fewtok.runtime.kernels import kernel
from fewtok.runtime.threads import Workers

_POSITIONS_PER_CALL = 1 << 18
_AHEAD = 16  # occurrences whose next symbol is fetched before it is needed

# `left` is the symbols from `position` to the end of the piece, or to the length cap.
_OCCURRENCE = np.dtype([("position", "u4"), ("piece", "u4"), ("left", "u4"), ("next", "u4")])


def supported_lengths(
    counts: Counts,
    max_length: int,
    min_count: int,
    min_documents: int = 1,
    documents: Ragged | None = None,
    threads: int | None = None,
) -> Array:
    """`documents` lists those that hold each piece; `min_documents` of them, where it has more, will do."""
    pieces = counts.pieces
    if documents is None:
        if min_documents > 1:
            raise ValueError("A least number of documents needs the documents of each piece.")
        documents = Ragged(np.zeros(len(pieces), np.int64), np.arange(len(pieces) + 1))
    firsts = offsets_of(np.bincount(pieces.values, minlength=counts.alphabet_size))
    occurrences, room = np.empty(firsts[-1], _OCCURRENCE), np.ones(firsts[-1], np.uint16)
    _sort_by_first_symbol(pieces.values, pieces.offsets, max_length, firsts.copy(), occurrences)
    corpus = pieces.values, counts.counts, documents.values.astype(np.int64, copy=False), documents.offsets
    groups = np.unique(firsts)

    def divide(call: tuple[int, int]) -> None:
        own = groups[call[0] : call[1] + 1]
        largest = int(np.diff(own).max())
        scratch = (
            np.empty(largest, _OCCURRENCE),
            np.empty((largest + 1, 3), np.int64),
            np.zeros((2, counts.alphabet_size + 2), np.int64),
            np.zeros((4 << min_documents.bit_length(), 2), np.int64),
        )
        _divide(*corpus, occurrences, own, min_count, min_documents, room, *scratch)

    calls = np.unique([*np.searchsorted(groups, range(0, len(room), _POSITIONS_PER_CALL)), len(groups) - 1])
    with Workers(threads) as workers:
        workers.map(divide, list(pairwise(calls.tolist())))
    return room


def within_bytes(pieces: Ragged, sizes: Array, most: int, max_length: int) -> Array:
    """The lengths that take at most `most` bytes, given each symbol's size, whatever the pieces."""
    reached = offsets_of(sizes[pieces.values])
    lengths = np.searchsorted(reached, reached[:-1] + most, side="right") - np.arange(1, len(reached))
    return np.clip(lengths, 1, max_length).astype(np.uint16)


@kernel
def _sort_by_first_symbol(
    symbols: Array, offsets: Array, max_length: int, places: Array, occurrences: Array
) -> None:
    for piece in range(len(offsets) - 1):
        for position in range(offsets[piece], offsets[piece + 1]):
            entry = occurrences[places[symbols[position]]]
            entry.position, entry.piece = position, piece
            entry.left = min(offsets[piece + 1] - position, max_length)
            places[symbols[position]] += 1


@kernel
def _divide(
    symbols: Array,
    counts: Array,
    holders: Array,
    first_holder: Array,
    occurrences: Array,
    groups: Array,
    min_count: int,
    min_documents: int,
    room: Array,
    copies: Array,
    stack: Array,
    table: Array,
    met: Array,
) -> None:
    """A group is the occurrences of one substring. While it has the support, divide it by the next symbol.

    `met` is a hash set of the group's documents: each with the `clock` of the group that last met it.
    """
    seen, size, ended, clock = table[0], table[1], table.shape[1] - 1, 0
    for group in range(len(groups) - 1):
        stack[0, 0], stack[0, 1], stack[0, 2] = groups[group], groups[group + 1] - groups[group], 1
        height = 1
        while height:
            height -= 1
            first, members, length = stack[height, 0], stack[height, 1], stack[height, 2]
            clock, count, documents = clock + 1, 0, 0
            for i in range(first, first + members):
                piece = occurrences[i].piece
                count += counts[piece] if min_count > 1 else 1
                for holder in range(first_holder[piece], first_holder[piece + 1]):
                    slot = holders[holder] & (len(met) - 1)
                    while met[slot, 0] == clock and met[slot, 1] != holders[holder]:
                        slot = (slot + 1) & (len(met) - 1)
                    if met[slot, 0] != clock and documents < min_documents:
                        met[slot, 0], met[slot, 1], documents = clock, holders[holder], documents + 1
                if count >= min_count and documents >= min_documents:
                    break
            if count < min_count or documents < min_documents:
                for i in range(first, first + members):
                    room[occurrences[i].position] = max(1, length - 1)
                continue
            if members == 1:  # what follows it has the same support
                room[occurrences[first].position] = occurrences[first].left
                continue
            kinds = 0
            for i in range(members):
                soon = np.int64(occurrences[first + min(i + _AHEAD, members - 1)].position)
                prefetch(pointer(symbols), soon + length)
                prefetch(pointer(room), soon)
                copies[i] = occurrences[first + i]
                at = np.int64(copies[i].position)
                symbol = np.int64(symbols[at + length]) if length < copies[i].left else ended
                copies[i].next, seen[kinds] = symbol, symbol
                kinds += size[symbol] == 0
                size[symbol] += 1
            for kind in range(kinds):
                part, size[seen[kind]] = size[seen[kind]], first
                if seen[kind] != ended:
                    stack[height, 0], stack[height, 1], stack[height, 2] = first, part, length + 1
                    height += 1
                first += part
            for i in range(members):
                if copies[i].next == ended:
                    room[copies[i].position] = length
                else:
                    occurrences[size[copies[i].next]] = copies[i]
                    size[copies[i].next] += 1
            for kind in range(kinds):
                size[seen[kind]] = 0
