"""Weighted subsamples of counts that are too large for one relaxation.

A common piece is in every subsample. A rare one is in a few, and counts there for all its occurrences. So
the true counts are their mean, and the mean of their prices proves at least their mean bound.

A long piece is first cut into chunks, and equal chunks become one row. Any prices prove some bound, so those
of the chunks serve for the piece.
"""

import math
from dataclasses import replace

import numpy as np

from fewtok.certificate import PRICE_SCALE
from fewtok.certificate.constraints import Constraints
from fewtok.counts import Counts
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.kernels import kernel
from fewtok.training.convex.trivial_cases import cut_evenly

_SCATTER = np.uint32(0x9E3779B1)
_OVERLAP = 1.35  # the subsamples together may hold this many times the symbols
_GROWTH = 1.25
_TOKENS_PER_CHUNK, _MIN_CHUNKS_PER_SUBSAMPLE = 128, 8

_LOAD_PER_EDGE = 0.4  # an edge's memory, beside that of a symbol of ordinary text with its few edges
_REPEAT = 12  # symbols that, met again in one piece, show that it repeats itself
_HASH_BITS, _HASH_BASE = 14, np.uint64(0x9E3779B97F4A7C15)
_LEAVING = np.uint64(pow(int(_HASH_BASE), _REPEAT, 1 << 64))


def loads(pieces: Ragged, max_length: int) -> Array:
    """The memory that each piece takes in the solver, in symbols of ordinary text.

    Where a piece repeats itself, as in a run of one character, an edge of every length starts at each symbol.
    """
    repeats, lengths = np.zeros(len(pieces), np.int64), pieces.lengths
    _count_repeats(pieces.values, pieces.offsets, np.zeros(1 << _HASH_BITS, np.uint64), repeats)
    return lengths + (_LOAD_PER_EDGE * repeats * np.minimum(lengths, max_length)).astype(np.int64)


def fits(pieces: Ragged, max_length: int, max_load: float) -> bool:
    is_small = len(pieces.values) * _worst_load(max_length) <= max_load
    return is_small or bool(loads(pieces, max_length).sum() <= max_load)


def _worst_load(max_length: int) -> float:
    """Of one symbol."""
    return 1 + _LOAD_PER_EDGE * max_length


class Subsamples:
    def __init__(
        self, counts: Counts, constraints: Constraints | None, max_load: float, max_length: int
    ) -> None:
        self._counts, self._constraints, self._max_length = counts, constraints, max_length
        tokens = max_load / (_MIN_CHUNKS_PER_SUBSAMPLE * max_length * _worst_load(max_length))
        self._cut(max_length * int(np.clip(tokens, 1, _TOKENS_PER_CHUNK)))
        weights = self._weights
        load = np.where(weights, loads(self._rows, max_length), 0)
        self.count = 1 if load.sum() <= max_load else math.ceil(_OVERLAP * load.sum() / max_load)
        unit = float(counts.counts.min())  # a row is in one subsample for each so many occurrences
        while True:
            self._copies = np.minimum(np.ceil(weights / unit), self.count).astype(np.int32)
            if load @ self._copies <= self.count * max_load:
                break
            unit *= _GROWTH
        scattered = np.arange(len(weights), dtype=np.uint32) * _SCATTER
        self._first = (scattered.astype(np.int64) * self.count >> 32).astype(np.int32)
        self._prices = np.zeros(len(counts.pieces.values), np.int32)

    @property
    def prices(self) -> Array:
        """The mean, once all have been added."""
        prices = Ragged(self._prices, self._rows.offsets)
        for row, first in self._duplicates.items():
            prices[row][:] = prices[first]
        # No relaxation saw the tokens that cross a cut. Under these prices, none of them has an excess.
        reach = self._max_length - 1
        for row in self._continuing.tolist():
            for near in prices[row - 1][::-1][:reach], prices[row][: reach + 1]:
                np.minimum(near, 0, out=near)
        self._prices[prices.offsets[self._continuing]] = PRICE_SCALE
        return self._prices

    def problem(self, number: int) -> tuple[Counts, Constraints | None]:
        (rows, positions), counts, constraints = self._masks(number), self._counts, self._constraints
        pieces = Ragged(counts.pieces.values[positions], offsets_of(self._lengths[rows]))
        weights = np.rint(self._weights[rows] * (self.count / self._copies[rows])).astype(np.int64)
        if constraints and constraints.room is not None:
            constraints = replace(constraints, room=constraints.room[positions])
        return replace(counts, pieces=pieces, counts=weights, left_out=None), constraints

    def add(self, number: int, prices: Array) -> None:
        rows, positions = self._masks(number)
        self._prices[positions] += prices // np.repeat(self._copies[rows], self._lengths[rows])

    def _cut(self, chunk: int) -> None:
        """Make the rows. The first of equal chunks takes the weight of all."""
        counts, room = self._counts, self._constraints.room if self._constraints else None
        self._rows = rows = cut_evenly(counts.pieces, chunk)
        self._lengths = rows.lengths
        chunks = -(-counts.pieces.lengths // chunk)
        self._weights = np.repeat(counts.counts, chunks)
        self._continuing = np.delete(np.arange(len(rows)), offsets_of(chunks)[:-1])  # rows that follow a cut
        self._duplicates: dict[int, int] = {}
        firsts: dict[tuple[bytes, bytes], int] = {}
        for row in np.flatnonzero(self._lengths == chunk).tolist():
            limits = b"" if room is None else Ragged(room, rows.offsets)[row].tobytes()
            if (first := firsts.setdefault((rows[row].tobytes(), limits), row)) != row:
                self._duplicates[row] = first
                self._weights[first] += self._weights[row]
                self._weights[row] = 0

    def _masks(self, number: int) -> tuple[Array, Array]:
        rows = (number - self._first) % self.count < self._copies
        return rows, np.repeat(rows, self._lengths)


@kernel
def _count_repeats(symbols: Array, offsets: Array, seen: Array, repeats: Array) -> None:
    """Per piece, the positions whose last `_REPEAT` symbols came before in it, as far as `seen` remembers."""
    for piece in range(len(repeats)):
        start, rolling = offsets[piece], np.uint64(0)
        if offsets[piece + 1] - start <= _REPEAT:
            continue
        for at in range(start, offsets[piece + 1]):
            rolling = rolling * _HASH_BASE + np.uint64(symbols[at])
            if at - start >= _REPEAT:
                rolling -= _LEAVING * np.uint64(symbols[at - _REPEAT])
                mark = rolling * _HASH_BASE + np.uint64(piece + 1)
                slot = mark >> np.uint64(64 - _HASH_BITS)
                repeats[piece] += seen[slot] == mark
                seen[slot] = mark
