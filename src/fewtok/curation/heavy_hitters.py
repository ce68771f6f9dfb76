"""Heavy hitters: the keys that recur across documents, counted in a fixed amount of memory."""

from typing import NamedTuple

import numpy as np

from fewtok.runtime.arrays import Array
from fewtok.runtime.kernels import kernel

WAYS = 4
_KEY, _LEFT, _RIGHT = range(3)
_VOTES, _DOCUMENTS, _USES, _LAST = range(4)
_SLOT_BYTES = 3 * 8 + 4 * 4
_MAX_COUNT = 2**31 - 1


class Occurrences(NamedTuple):
    """Keys in reading order."""

    keys: Array  # uint64, well mixed in the high bits
    documents: Array  # int32: the place in the batch of each key's document
    neighbours: Array  # uint8 [keys, 2]: a number below 64 for what stands to the left and the right
    batch_size: int


class FrequentKeys(NamedTuple):
    keys: Array  # sorted
    documents: Array
    uses: Array
    left: Array  # how many of the 64 neighbours were seen
    right: Array


class HeavyHitters:
    """A Misra-Gries summary in each bucket: a key that finds no room takes a vote from the weakest one there.

    Counts are never too high. A key stays if it is in more documents than there are keys for each slot.
    """

    def __init__(self, size: int) -> None:
        slots = max(1, size // (_SLOT_BYTES * WAYS)) * WAYS
        self._marks = np.zeros((slots, 3), np.uint64)
        self._counts = np.zeros((slots, 4), np.int32)
        self.documents = 0
        self._keys_seen = 0

    @property
    def load(self) -> float:
        """Keys seen for each slot."""
        return self._keys_seen / len(self._marks)

    def add(self, seen: Occurrences) -> None:
        _add(seen.keys, seen.documents, seen.neighbours, self.documents, self._marks, self._counts)
        self.documents += seen.batch_size
        self._keys_seen += len(seen.keys)

    def recurring(self, min_documents: int) -> FrequentKeys:
        rows = np.flatnonzero(self._counts[:, _DOCUMENTS] >= min_documents)
        rows = rows[np.argsort(self._marks[rows, _KEY])]
        marks, counts = self._marks[rows], self._counts[rows]
        bits = np.unpackbits(marks.view(np.uint8), axis=1).reshape(-1, 3, 64).sum(axis=2)
        return FrequentKeys(
            marks[:, _KEY], counts[:, _DOCUMENTS], counts[:, _USES], bits[:, _LEFT], bits[:, _RIGHT]
        )


def among(keys: Array, known: Array) -> Array:
    """Whether each key is in the sorted array `known`."""
    if not len(known):
        return np.zeros(len(keys), bool)
    return np.asarray(known.take(np.searchsorted(known, keys), mode="clip") == keys)


@kernel
def _add(keys: Array, documents: Array, neighbours: Array, earlier: int, marks: Array, counts: Array) -> None:
    buckets, one = np.uint64(len(marks) // WAYS), np.uint64(1)
    for at in range(len(keys)):
        key, document = keys[at], (earlier + documents[at]) % _MAX_COUNT + 1
        first = slot = WAYS * int(np.int64((key >> np.uint64(32)) * buckets >> np.uint64(32)))
        for way in range(first, first + WAYS):
            if marks[way, _KEY] == key:
                slot = way
                break
            if counts[way, _VOTES] < counts[slot, _VOTES]:
                slot = way
        if marks[slot, _KEY] != key:
            if counts[slot, _VOTES]:
                counts[slot, _VOTES] -= 1
                continue
            marks[slot, _KEY], marks[slot, _LEFT], marks[slot, _RIGHT] = key, 0, 0
            counts[slot, _DOCUMENTS] = counts[slot, _USES] = counts[slot, _LAST] = 0
        if counts[slot, _USES] == _MAX_COUNT:
            continue
        if counts[slot, _LAST] != document:
            counts[slot, _LAST] = document
            counts[slot, _VOTES] += 1
            counts[slot, _DOCUMENTS] += 1
        counts[slot, _USES] += 1
        marks[slot, _LEFT] |= one << np.uint64(neighbours[at, 0])
        marks[slot, _RIGHT] |= one << np.uint64(neighbours[at, 1])
