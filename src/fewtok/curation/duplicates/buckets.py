"""Rows of 32-bit keys, and for each band an open-addressed table from a key to the rows that have it."""

import numpy as np

from fewtok.runtime.arrays import Array, grown
from fewtok.runtime.errors import InputError
from fewtok.runtime.kernels import kernel

# Texts under one long header share a key by the thousand. A bucket takes only the first few, which keeps
# the time linear; a true duplicate of a later one still meets it in a band that depends on their bodies.
BUCKET_ROWS = 8
MAX_ROWS = 1 << 31

_LOAD = 0.7
_ROWS_PER_CALL = 1 << 18


class Buckets:
    """The first `bands` of a row's `width` keys are looked up."""

    def __init__(self, width: int, bands: int) -> None:
        self.count = 0
        self.keys = np.zeros((0, width), np.uint32)
        self._slots = np.zeros((bands, 1), np.uint32)  # 1 + the row; 0 is free
        self._found = np.empty(bands * BUCKET_ROWS, np.int64)

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self._slots.nbytes

    def grow(self, capacity: int) -> None:
        if capacity > MAX_ROWS:
            raise InputError("The index of duplicates is full at 1.4 billion documents. Divide the corpus.")
        bands = len(self._slots)
        del self._slots  # the old table and the new are never held together
        self.keys = grown(self.keys, capacity)
        self._slots = np.zeros((bands, int(capacity / _LOAD) + 1), np.uint32)
        for first in range(0, self.count, _ROWS_PER_CALL):
            _enter(self.keys, self._slots, first, min(first + _ROWS_PER_CALL, self.count))

    def append(self, keys: Array) -> None:
        self.keys[self.count] = keys
        _enter(self.keys, self._slots, self.count, self.count + 1)
        self.count += 1

    def candidates(self, keys: Array) -> list[tuple[int, int]]:
        """The rows that share a band's key with `keys`, each with its number of equal keys, most first."""
        count = _look_up(self.keys, self._slots, keys, self._found)
        if not count:
            return []
        rows = sorted(set(self._found[:count].tolist()))
        equal = (self.keys[rows] == keys).sum(axis=1).tolist()
        return sorted(zip(rows, equal, strict=True), key=lambda pair: -pair[1])


@kernel
def _enter(keys: Array, slots: Array, first: int, last: int) -> None:
    size = slots.shape[1]
    for row in range(first, last):
        for band in range(len(slots)):
            key = keys[row, band]
            at, sharing = np.int64(np.uint64(key) * np.uint64(size) >> np.uint64(32)), 0
            while slots[band, at] and sharing < BUCKET_ROWS:
                sharing += keys[slots[band, at] - 1, band] == key
                at = (at + 1) % size
            if sharing < BUCKET_ROWS:
                slots[band, at] = row + 1


@kernel
def _look_up(keys: Array, slots: Array, wanted: Array, found: Array) -> int:
    size, count = slots.shape[1], 0
    for band in range(len(slots)):
        at = np.int64(np.uint64(wanted[band]) * np.uint64(size) >> np.uint64(32))
        while slots[band, at]:
            if keys[slots[band, at] - 1, band] == wanted[band]:
                found[count] = slots[band, at] - 1
                count += 1
            at = (at + 1) % size
    return count
