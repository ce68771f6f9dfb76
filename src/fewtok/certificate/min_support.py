"""How long a token that starts at each position can be, and still occur often or widely enough.

A longer substring occurs no more than its prefix, so one length per position states such a limit exactly.
"""

from itertools import pairwise

import numpy as np

from fewtok.counts.counts import Counts
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.intrinsics import advance, copy_16_bytes, pointer, pointer_as, prefetch, signed
from fewtok.runtime.kernels import kernel
from fewtok.runtime.threads import Workers

_POSITIONS_PER_CALL = 1 << 18
_AHEAD = 16  # occurrences whose next symbol is fetched before it is needed

# `left` is the symbols from `position` to the end of the piece, or to the length cap.
# `documents` is how many hold the piece, up to the number that is asked for.
_OCCURRENCE = np.dtype([("position", "u4"), ("piece", "u4"), ("left", "u4"), ("documents", "u4")])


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
    held_by = np.minimum(documents.lengths, min_documents)
    _sort_by_first_symbol(pieces.values, pieces.offsets, held_by, max_length, firsts.copy(), occurrences)
    corpus = pieces.values, counts.counts, documents.values.astype(np.int64, copy=False), documents.offsets
    groups = np.unique(firsts)

    def divide(call: tuple[int, int]) -> None:
        own = groups[call[0] : call[1] + 1]
        largest = int(np.diff(own).max())
        scratch = (
            np.empty(largest, _OCCURRENCE),
            np.empty(largest, np.uint32),
            np.empty(3 * largest + 3, np.int64),
            np.zeros((3, counts.alphabet_size + 2), np.int64),
            np.zeros((2, 4 << min_documents.bit_length()), np.int64),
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
    symbols: Array, offsets: Array, held_by: Array, max_length: int, places: Array, occurrences: Array
) -> None:
    for piece in range(len(offsets) - 1):
        for position in range(offsets[piece], offsets[piece + 1]):
            entry = occurrences[places[symbols[position]]]
            entry.position, entry.piece, entry.documents = position, piece, held_by[piece]
            entry.left = min(offsets[piece + 1] - position, max_length)
            places[symbols[position]] += 1


@kernel
def _divide(
    symbols_: Array,
    counts: Array,
    holders_: Array,
    first_holder_: Array,
    occurrences_: Array,
    groups: Array,
    min_count: int,
    min_documents: int,
    room_: Array,
    copies_: Array,
    next_symbol_: Array,
    stack_: Array,
    table: Array,
    met: Array,
) -> None:
    """A group is the occurrences of one substring. While it has the support, divide it by the next symbol.

    `met` is a hash set of the group's documents: each with the `clock` of the group that last met it.
    """
    symbols, room, stack = pointer(symbols_), pointer(room_), pointer(stack_)
    holders, first_holder, next_symbol = pointer(holders_), pointer(first_holder_), pointer(next_symbol_)
    seen, size, most_documents = pointer(table[0]), pointer(table[1]), pointer(table[2])
    met_at, met_holder, mask = pointer(met[0]), pointer(met[1]), met.shape[1] - 1
    occurrences, copies = (
        pointer_as(pointer(occurrences_), np.uint32),
        pointer_as(pointer(copies_), np.uint32),
    )
    # An occurrence is read as four numbers, in the order of its fields.
    ended, clock = table.shape[1] - 1, 0
    for group in range(len(groups) - 1):
        stack[0], stack[1], stack[2] = groups[group], groups[group + 1] - groups[group], 1
        top = 3
        while top:
            top -= 3
            first, members, length = stack[top], stack[top + 1], stack[top + 2]
            own = advance(occurrences, 4 * first)
            clock, count, documents = clock + 1, 0, 0
            for i in range(members):
                piece = np.int64(own[4 * i + 1])
                count += counts[piece] if min_count > 1 else 1
                for holder in range(first_holder[piece], first_holder[piece + 1]):
                    slot = holders[holder] & mask
                    while met_at[slot] == clock and met_holder[slot] != holders[holder]:
                        slot = (slot + 1) & mask
                    if met_at[slot] != clock and documents < min_documents:
                        met_at[slot], met_holder[slot], documents = clock, holders[holder], documents + 1
                if count >= min_count and documents >= min_documents:
                    break
            if count < min_count or documents < min_documents:
                continue
            if members == 1:  # what follows it has the same support
                room[own[0]] = own[2]
                continue
            while True:  # as does a symbol that follows every occurrence
                differs = 0
                for i in range(members):
                    soon = np.int64(own[4 * min(i + _AHEAD, members - 1)])
                    prefetch(symbols, soon + length)
                    prefetch(room, soon)
                    left = np.int64(own[4 * i + 2])
                    symbol = np.int64(symbols[own[4 * i] + min(length, left - 1)])
                    next_symbol[i] = symbol if length < left else ended
                    differs |= signed(next_symbol[i] ^ next_symbol[0])
                if differs or next_symbol[0] == ended:
                    break
                length += 1
            kinds = 0
            for i in range(members):
                symbol = np.int64(next_symbol[i])
                copy_16_bytes(copies, 4 * i, own, 4 * i)
                room[own[4 * i]], seen[kinds] = length, symbol
                kinds += size[symbol] == 0
                size[symbol] += 1
                most_documents[symbol] += own[4 * i + 3]
            place = 0
            for kind in range(kinds):
                symbol = seen[kind]
                stack[top], stack[top + 1], stack[top + 2] = first + place, size[symbol], length + 1
                top += 3 * ((symbol != ended) & (most_documents[symbol] >= min_documents))
                place, size[symbol] = place + size[symbol], place
            for i in range(members):
                copy_16_bytes(own, 4 * size[next_symbol[i]], copies, 4 * i)
                size[next_symbol[i]] += 1
            for kind in range(kinds):
                size[seen[kind]] = most_documents[seen[kind]] = 0
