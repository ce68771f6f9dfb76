"""Putting pieces in lexicographic order, and adding up the counts of equal ones.

Pieces are compared by keys of seven bytes and a length. NumPy sorts the first keys; each group that ties
gets its next keys and a three-way quicksort, so a shared prefix is read only once per piece.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.intrinsics import (
    Pointer,
    Word,
    advance,
    copy_bytes,
    pointer,
    prefetch,
    swap_bytes,
    word_at,
)
from fewtok.runtime.kernels import expanded, kernel
from fewtok.runtime.threads import Workers

_STEP = 7
_SLICE = 1 << 17  # pieces per kernel call
_AHEAD = 16  # pieces that are fetched before they are needed


@dataclass(frozen=True)
class Grouping:
    """The rows of several lists of pieces, end to end, sorted so that equal pieces are neighbours."""

    pieces: Ragged  # distinct and ascending
    order: Array
    firsts: Array  # where each distinct piece starts in `order`

    def sum(self, columns: Sequence[Array]) -> Array:
        """From one value for each row, in a column for each list, to the total of each distinct piece."""
        return np.add.reduceat(np.concatenate(columns)[self.order], self.firsts)


def sum_sorted(
    parts: Sequence[tuple[Ragged, Array]], dtype: np.dtype, workers: Workers
) -> tuple[Ragged, Array]:
    """The distinct pieces of all parts in ascending order, as symbols of `dtype`, and their summed counts."""
    grouping = group_pieces([pieces for pieces, _ in parts], dtype, workers)
    return grouping.pieces, grouping.sum([counts for _, counts in parts])


def group_pieces(parts: Sequence[Ragged], dtype: np.dtype, workers: Workers) -> Grouping:
    big_endian = dtype.newbyteorder(">")  # whose bytes sort as the symbols do
    symbols = [pieces.values.astype(big_endian, copy=False).view(np.uint8) for pieces in parts]
    text = np.concatenate([*symbols, np.zeros(8, np.uint8)])
    lengths = np.concatenate([pieces.lengths for pieces in parts]).astype(np.int64, copy=False)
    offsets = offsets_of(lengths * dtype.itemsize)
    if not len(lengths):
        return Grouping(Ragged(np.zeros(0, dtype), offsets), lengths, lengths)

    keys = np.empty(len(lengths), np.uint64)
    _first_keys(text, offsets, keys)
    order = np.argsort(keys)
    keys = keys[order]
    edges = np.unique([*np.searchsorted(keys, keys[::_SLICE]), len(keys)])
    is_new = np.zeros(len(keys), np.bool_)

    def settle(part: slice) -> None:
        stack = np.empty(3 * len(keys[part]) + 3, np.int64)
        _settle_ties(text, offsets, keys[part], order[part], is_new[part], stack)

    workers.map(settle, [slice(*pair) for pair in pairwise(edges)])

    firsts = np.flatnonzero(is_new)
    kept = order[firsts]
    new_offsets = offsets_of(lengths[kept])
    values = np.empty(new_offsets[-1] * dtype.itemsize, np.uint8)
    _copy_rows(text, offsets[kept], new_offsets * dtype.itemsize, values)
    return Grouping(Ragged(values.view(big_endian).astype(dtype, copy=False), new_offsets), order, firsts)


def is_ascending(pieces: Ragged) -> bool:
    """Whether each piece is greater than the one before it."""
    return _is_ascending(pieces.values, pieces.offsets)


@expanded
def _key(text: Pointer, start: int, end: int) -> Word:
    """Up to seven bytes, the first one highest, and a last byte that counts them: 8 if more follow."""
    length = min(end - start, _STEP + 1)
    unused = 64 - 8 * min(length, _STEP)
    return swap_bytes(word_at(text, start)) >> unused << unused | np.uint64(length)


@kernel
def _first_keys(text: Array, offsets: Array, keys: Array) -> None:
    for index in range(len(keys)):
        keys[index] = _key(pointer(text), offsets[index], offsets[index + 1])


@kernel
def _settle_ties(
    values: Array, offsets: Array, first_keys: Array, rows: Array, is_new: Array, scratch: Array
) -> None:
    """Order the rows whose first keys tie, and mark each row that differs from the one before it."""
    text, starts, keys, order = pointer(values), pointer(offsets), pointer(first_keys), pointer(rows)
    stack, random, group_end = pointer(scratch), 1, 0
    while group_end < len(rows):
        group = group_end
        while group_end < len(rows) and keys[group_end] == keys[group]:
            prefetch(starts, order[min(group_end + 2 * _AHEAD, len(rows) - 1)])
            prefetch(text, starts[order[min(group_end + _AHEAD, len(rows) - 1)]])
            group_end += 1
        stack[0], stack[1], stack[2] = group, group_end, 0
        height = 3
        while height:
            height -= 3
            low, high, depth = stack[height], stack[height + 1], stack[height + 2]
            random = (random * 48271) & 0x7FFFFFFF
            pivot = keys[low + (random * (high - low) >> 31)]
            less, at, more = low, low, high
            while at < more:
                key, row, to = keys[at], order[at], at
                if key < pivot:
                    to = less
                    less += 1
                elif key > pivot:
                    more -= 1
                    to = more
                keys[at], order[at] = keys[to], order[to]
                keys[to], order[to] = key, row
                at += key <= pivot

            is_new[less] = True
            tied = more - less > 1 and pivot & 0xFF > _STEP
            for at in range(less, more if tied else less):
                keys[at] = _key(text, starts[order[at]] + depth + _STEP, starts[order[at] + 1])
            pending = ((low, less, depth), (less, more if tied else less, depth + _STEP), (more, high, depth))
            for first, last, level in pending:
                if last - first == 1:
                    is_new[first] = True
                elif last > first:
                    stack[height], stack[height + 1], stack[height + 2] = first, last, level
                    height += 3


@kernel
def _copy_rows(text: Array, starts: Array, offsets: Array, values: Array) -> None:
    for index in range(len(starts)):
        prefetch(pointer(text), starts[min(index + _AHEAD, len(starts) - 1)])
        target, source = advance(pointer(values), offsets[index]), advance(pointer(text), starts[index])
        copy_bytes(target, source, offsets[index + 1] - offsets[index])


@kernel
def _is_ascending(values: Array, offsets: Array) -> bool:
    for index in range(len(offsets) - 2):
        left, middle, end = offsets[index], offsets[index + 1], offsets[index + 2]
        right = middle
        while left < middle and right < end and values[left] == values[right]:
            left += 1
            right += 1
        if right == end or (left < middle and values[left] > values[right]):
            return False
    return True
