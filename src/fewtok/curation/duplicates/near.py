"""Texts whose shingles are nearly the same. MinHash bands propose a pair, and the true Jaccard decides."""

import tempfile
from contextlib import suppress

import numpy as np

from fewtok.curation.duplicates.buckets import Buckets
from fewtok.curation.duplicates.index import Index
from fewtok.curation.duplicates.sketches import BANDS, Sketch, Sketcher
from fewtok.runtime.arrays import Array, grown
from fewtok.runtime.kernels import kernel
from fewtok.runtime.storage import StrPath

MAX_CHECKS = 8  # of one text's candidates, those that share the most bands


class NearIndex(Index):
    """It takes 137 to 206 bytes of memory for each stored text, and 4 bytes of disk for each of its words.

    The shingles lie in a nameless file in the folder `scratch`, which goes when the process does.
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
