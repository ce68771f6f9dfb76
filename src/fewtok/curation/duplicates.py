"""Deduplication: indexes that find exact duplicates by hash, and near duplicates by MinHash LSH.

    with NearIndex(threshold=0.8) as index:
        for texts in batches:
            matches = index.add(index.sketcher(texts))  # matches.labels[i] < 0: text i is new

`index.sketcher` is pure and pickles, so workers may run it. `ExactIndex` is used in the same way.
"""

import hashlib
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import repeat
from typing import NamedTuple, Self

import numpy as np

from fewtok.corpus.encodings import to_utf8
from fewtok.curation.minhash import BANDS, Sketch, Sketcher
from fewtok.runtime.arrays import Array, grown
from fewtok.runtime.errors import InputError
from fewtok.runtime.kernels import kernel
from fewtok.runtime.storage import StrPath

# Texts under one long header share a key by the thousand. A bucket takes only the first few, which keeps
# the time linear; a true duplicate of a later one still meets it in a band that depends on their bodies.
BUCKET_ROWS = 8
MAX_ROWS = 1 << 31

_LOAD = 0.7
_ROWS_PER_CALL = 1 << 18


class Buckets:
    """LSH buckets: rows of 32-bit keys, and for each band a hash table from a key to the rows that have it.

    Only the first `bands` of a row's `width` keys are looked up.
    """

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
            _insert(self.keys, self._slots, first, min(first + _ROWS_PER_CALL, self.count))

    def append(self, keys: Array) -> None:
        self.keys[self.count] = keys
        _insert(self.keys, self._slots, self.count, self.count + 1)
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
def _insert(keys: Array, slots: Array, first: int, last: int) -> None:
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


FIRST_CAPACITY = 1024
GROWTH = 1.5


class Matches(NamedTuple):
    labels: Array  # int64: the label of the stored text that each text repeats, or -1
    similarities: Array  # float64: their Jaccard similarity, or 0


class Index(ABC):
    """Stored texts, each under a label from 0 to 2^63: by default its place among all that were offered."""

    sketcher: Callable[[Sequence[str]], list[Sketch]]

    def __init__(self, buckets: Buckets) -> None:
        self._buckets = buckets
        self._labels = np.zeros(0, np.int64)
        self._copies = np.zeros(0, np.uint32)
        self._offered = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self._buckets.count

    @property
    def nbytes(self) -> int:
        """All the memory that grows with the number of texts."""
        return self._buckets.nbytes + self._labels.nbytes + self._copies.nbytes

    def add(
        self,
        sketches: Sequence[Sketch],
        labels: Iterable[int] | None = None,
        storable: Iterable[bool] | None = None,
    ) -> Matches:
        """Look texts up in order. One that repeats no stored text is stored, if it is `storable`.

        A duplicate is never stored, so a chain of small changes cannot link unlike texts.
        """
        matches = Matches(np.full(len(sketches), -1, np.int64), np.zeros(len(sketches)))
        storable = repeat(True, len(sketches)) if storable is None else storable
        offers = zip(sketches, self._label(sketches, labels), storable, strict=True)
        for at, (sketch, label, wanted) in enumerate(offers):
            if found := self._match(sketch):
                row, matches.similarities[at] = found
                matches.labels[at] = self._labels[row]
                self._copies[row] += 1
            elif wanted:
                self._store(sketch, label)
        return matches

    def find(self, sketches: Sequence[Sketch]) -> Matches:
        """The stored texts that these repeat. Nothing is stored or counted."""
        return self._found([self._match(sketch) for sketch in sketches])

    def insert(self, sketches: Sequence[Sketch], labels: Iterable[int] | None = None) -> None:
        """Store texts without looking them up, duplicates too."""
        for sketch, label in zip(sketches, self._label(sketches, labels), strict=True):
            self._store(sketch, label)

    def largest_clusters(self, most: int) -> list[tuple[int, int]]:
        """The labels that `add` matched most often, each with its cluster's size, itself included."""
        rows = np.flatnonzero(self._copies)
        rows = rows[np.argsort(-self._copies[rows].astype(np.int64), kind="stable")[:most]]
        return list(zip(self._labels[rows].tolist(), (self._copies[rows] + 1).tolist(), strict=True))

    def close(self) -> None:  # noqa: B027
        """Delete any temporary file."""

    @abstractmethod
    def _match(self, sketch: Sketch) -> tuple[int, float] | None:
        """The row that `sketch` repeats, and their similarity."""

    def _found(self, found: Sequence[tuple[int, float] | None]) -> Matches:
        labels = np.array([self._labels[match[0]] if match else -1 for match in found], np.int64)
        return Matches(labels, np.array([match[1] if match else 0.0 for match in found]))

    def _label(self, sketches: Sequence[Sketch], labels: Iterable[int] | None) -> Iterable[int]:
        self._offered += len(sketches)
        return range(self._offered - len(sketches), self._offered) if labels is None else labels

    def _store(self, sketch: Sketch, label: int) -> None:
        if len(self) == len(self._labels):
            self._grow(max(FIRST_CAPACITY, int(len(self) * GROWTH)))
        self._labels[len(self)] = label
        self._buckets.append(np.frombuffer(sketch.keys, np.uint32))

    def _grow(self, capacity: int) -> None:
        self._labels, self._copies = grown(self._labels, capacity), grown(self._copies, capacity)
        self._buckets.grow(capacity)


_KEYS = 4


def digests(texts: Sequence[str]) -> list[Sketch]:
    """The first 128 bits of each text's SHA-256."""
    return [Sketch(hashlib.sha256(to_utf8(text)).digest()[: 4 * _KEYS]) for text in texts]


class ExactIndex(Index):
    """Finds texts that are the same to the byte, in 34 to 51 bytes of memory for each stored text."""

    def __init__(self) -> None:
        super().__init__(Buckets(_KEYS, bands=1))
        self.sketcher = digests

    def _match(self, sketch: Sketch) -> tuple[int, float] | None:
        found = self._buckets.candidates(np.frombuffer(sketch.keys, np.uint32))
        return (found[0][0], 1.0) if found and found[0][1] == _KEYS else None


MAX_CHECKS = 8  # of one text's candidates, those that share the most bands


class NearIndex(Index):
    """MinHash bands propose candidate pairs, and the true Jaccard similarity of their shingles decides.

    It takes 137 to 206 bytes of memory for each stored text, and 4 bytes of disk for each of its words, in
    an unlinked temporary file in the folder `scratch`.
    """

    def __init__(self, threshold: float = 0.8, shingle: int = 5, *, scratch: StrPath | None = None) -> None:
        super().__init__(Buckets(BANDS, BANDS))
        self.threshold = threshold
        self.sketcher = Sketcher(threshold, shingle)
        self._starts = np.zeros(1, np.int64)
        self._file = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115
        self._at_end = True

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._starts.nbytes

    def close(self) -> None:
        with suppress(OSError):  # on a full disk, what is still buffered cannot be written and is not needed
            self._file.close()

    def _match(self, sketch: Sketch) -> tuple[int, float] | None:
        for row, _ in self._buckets.candidates(np.frombuffer(sketch.keys, np.uint32))[:MAX_CHECKS]:
            start, end = self._starts[row : row + 2].tolist()
            self._file.seek(start)
            self._at_end = False
            if (similarity := jaccard(sketch.shingles, self._file.read(end - start))) >= self.threshold:
                return row, similarity
        return None

    def _store(self, sketch: Sketch, label: int) -> None:
        end = int(self._starts[len(self)])
        super()._store(sketch, label)
        if not self._at_end:
            self._file.seek(end)
            self._at_end = True
        self._starts[len(self)] = end + self._file.write(sketch.shingles)

    def _grow(self, capacity: int) -> None:
        self._starts = grown(self._starts, capacity + 1)
        super()._grow(capacity)


def jaccard(first: bytes, second: bytes) -> float:
    """The similarity of two sketches' sets of shingles."""
    size = 1 << ((len(first) + len(second)) * 3 // 8).bit_length()
    one, other = np.frombuffer(first, np.uint32), np.frombuffer(second, np.uint32)
    return _jaccard(one, other, np.zeros(size, np.int64))


@kernel
def _jaccard(first: Array, second: Array, slots: Array) -> float:
    """A slot holds a shingle above two bits, which say which texts have it."""
    mask = len(slots) - 1
    either = both = 0
    for side in (1, 2):
        for shingle in first if side == 1 else second:
            at = shingle & mask
            while slots[at] and slots[at] >> 2 != shingle:
                at = (at + 1) & mask
            either += slots[at] == 0
            both += slots[at] & 3 == 3 - side
            slots[at] |= np.int64(shingle) << 2 | side
    return both / either
