"""Weighted subsamples of counts that are too large for one relaxation.

A common piece is in every subsample. A rare one is in a few, and counts there for all its occurrences. So
the true counts are their mean, and the mean of their prices proves at least their mean bound.
"""

import math
from dataclasses import replace

import numpy as np

from fewtok.certificate.constraints import Constraints
from fewtok.counts import Counts
from fewtok.runtime.arrays import Array, Ragged, offsets_of

_SCATTER = np.uint32(0x9E3779B1)
_OVERLAP = 1.35  # the subsamples together may hold this many times the symbols
_GROWTH = 1.25


class Subsamples:
    def __init__(self, counts: Counts, constraints: Constraints | None, max_symbols: float) -> None:
        self._counts, self._constraints, self._lengths = counts, constraints, counts.pieces.lengths
        self.count = math.ceil(_OVERLAP * len(counts.pieces.values) / max_symbols)
        unit = float(counts.counts.min())  # a piece is in one subsample for each so many occurrences
        while True:
            self._copies = np.minimum(np.ceil(counts.counts / unit), self.count).astype(np.int32)
            if self._lengths @ self._copies <= self.count * max_symbols:
                break
            unit *= _GROWTH
        scattered = np.arange(len(counts), dtype=np.uint32) * _SCATTER
        self._first = (scattered.astype(np.int64) * self.count >> 32).astype(np.int32)
        self.prices = np.zeros(len(counts.pieces.values), np.int32)  # the mean, once all have been added

    def problem(self, number: int) -> tuple[Counts, Constraints | None]:
        (rows, positions), counts, constraints = self._masks(number), self._counts, self._constraints
        pieces = Ragged(counts.pieces.values[positions], offsets_of(self._lengths[rows]))
        weights = np.rint(counts.counts[rows] * (self.count / self._copies[rows])).astype(np.int64)
        if constraints and constraints.room is not None:
            constraints = replace(constraints, room=constraints.room[positions])
        return replace(counts, pieces=pieces, counts=weights, left_out=None), constraints

    def add(self, number: int, prices: Array) -> None:
        rows, positions = self._masks(number)
        self.prices[positions] += prices // np.repeat(self._copies[rows], self._lengths[rows])

    def _masks(self, number: int) -> tuple[Array, Array]:
        rows = (number - self._first) % self.count < self._copies
        return rows, np.repeat(rows, self._lengths)
