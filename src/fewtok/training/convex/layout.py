"""The corpus as the solver holds it: pieces ordered by count, in blocks that share one count."""

from dataclasses import dataclass, replace

import numpy as np

from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.intrinsics import advance, copy_bytes, pointer
from fewtok.runtime.kernels import kernel

# A block's scratch arrays fit the first-level cache.
BLOCK_POSITIONS = 1024


@dataclass(frozen=True)
class Layout:
    """A position is an index into `symbols`."""

    symbols: Array
    offsets: Array  # the first position of each piece
    counts: Array  # int64, per piece, falling
    source: Array  # per piece, its row in the counts that it came from
    room: Array  # uint16, per position: the length of the longest token that can start there
    blocks: Array  # the first position of each block; no piece crosses a block
    block_counts: Array  # float64
    alphabet_size: int
    max_length: int

    @classmethod
    def of(
        cls, pieces: Ragged, counts: Array, alphabet_size: int, max_length: int, groups: Array | None = None
    ) -> "Layout":
        """With `groups`, rising, no block mixes two, so that each can be weighted anew."""
        source = np.argsort(-counts, kind="stable")
        counts, offsets = counts[source], offsets_of(pieces.lengths[source])
        symbols = np.empty_like(pieces.values)
        _copy_rows(pieces.values, pieces.offsets[source], symbols, offsets[:-1], np.diff(offsets))
        room = np.empty(len(symbols), np.uint16)
        _measure_room(offsets, max_length, room)
        new_count = np.diff(counts, prepend=-1) != 0
        if groups is not None:
            new_count |= np.diff(groups[source], prepend=-1) != 0
        new_stretch = np.diff(offsets[:-1] // BLOCK_POSITIONS, prepend=-1) != 0
        first = np.flatnonzero(new_count | new_stretch)
        blocks = np.append(offsets[first], offsets[-1])
        block_counts = counts[first].astype(np.float64)
        return cls(symbols, offsets, counts, source, room, blocks, block_counts, alphabet_size, max_length)

    @property
    def positions(self) -> int:
        return len(self.symbols)

    def per_position(self, per_piece: Array) -> Array:
        return np.repeat(per_piece, np.diff(self.offsets))

    def in_source_order(self, per_position: Array) -> Array:
        """One value per position, with the pieces back in the order in which they came."""
        result = np.empty_like(per_position)
        _copy_rows(per_position, self.offsets[:-1], result, self._source_starts(), np.diff(self.offsets))
        return result

    def in_own_order(self, per_position: Array) -> Array:
        """The inverse of `in_source_order`."""
        result = np.empty_like(per_position)
        _copy_rows(per_position, self._source_starts(), result, self.offsets[:-1], np.diff(self.offsets))
        return result

    def reweighted(self, counts: Array) -> "Layout":
        """With other counts, given in source order. They must be alike within a block, and need not fall."""
        counts = counts[self.source]
        first = np.searchsorted(self.offsets, self.blocks[:-1])
        return replace(self, counts=counts, block_counts=counts[first].astype(np.float64))

    def _source_starts(self) -> Array:
        lengths = np.empty(len(self.source), np.int64)
        lengths[self.source] = np.diff(self.offsets)
        return offsets_of(lengths)[self.source]


def _copy_rows(source: Array, source_starts: Array, target: Array, starts: Array, lengths: Array) -> None:
    """As bytes, so that one compiled kernel serves every type."""
    source_bytes, target_bytes = np.ascontiguousarray(source).view(np.uint8), target.view(np.uint8)
    _copy_bytes(source_bytes, source_starts, target_bytes, starts, lengths, source.itemsize)


@kernel
def _copy_bytes(
    source: Array, sources: Array, target: Array, starts: Array, lengths: Array, width: int
) -> None:
    for row in range(len(lengths)):
        to, at = advance(pointer(target), width * starts[row]), advance(pointer(source), width * sources[row])
        copy_bytes(to, at, width * lengths[row])


@kernel
def _measure_room(offsets: Array, max_length: int, room: Array) -> None:
    for piece in range(len(offsets) - 1):
        for position in range(offsets[piece], offsets[piece + 1]):
            room[position] = min(offsets[piece + 1] - position, max_length)
