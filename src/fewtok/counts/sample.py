"""A sample of bounded size from all over a corpus, which does not depend on the order of its documents."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from isal.isal_zlib import crc32

from fewtok.counts.specials import Runs
from fewtok.runtime.arrays import Array, Ragged
from fewtok.split import SplitRule

SECTION_BYTES = 1 << 16  # a longer document is sampled in parts
_STEP = 2**-0.25


class SectionSample:
    """The parts of documents whose keys lie below `share`, which falls in steps until they fit."""

    def __init__(self, split: SplitRule, most_bytes: float = np.inf, share: float = 1) -> None:
        self._split, self._most_bytes, self.share = split, most_bytes, share
        self._batches: list[tuple[Ragged, Array, Array]] = []  # parts, their keys, and their documents
        self.bytes = 0

    def __iter__(self) -> Iterator[Ragged]:
        return (batch for batch, _, _ in self._batches)

    def first_parts(self) -> list[Array]:
        """For each batch, the rows at which a document starts, and then its end."""
        return [np.flatnonzero(np.diff(owners, prepend=-1, append=-1)) for _, _, owners in self._batches]

    def add(self, runs: Runs) -> None:
        parts = parted(runs.rows, self._split)
        owners = np.searchsorted(runs.documents, parts.offsets[:-1], side="right").astype(np.int32)
        self._keep([(parts, _keys(parts), owners)])
        while self.bytes > self._most_bytes:
            batches, self._batches, self.bytes = self._batches, [], 0
            self.share *= _STEP
            self._keep(batches.pop() for _ in range(len(batches)))

    def within(self, most_bytes: int) -> "SectionSample":
        """A sample of this one, of about that size."""
        smaller = SectionSample(self._split, share=self.share * min(1, most_bytes / max(self.bytes, 1)))
        smaller._keep(self._batches)
        return smaller if smaller.bytes else self

    def _keep(self, batches: Iterable[tuple[Ragged, Array, Array]]) -> None:
        for parts, keys, owners in batches:
            if len(rows := np.flatnonzero(keys < self.share)):
                kept = (
                    parts
                    if len(rows) == len(keys)
                    else Ragged.of_bytes(parts[row].tobytes() for row in rows.tolist())
                )
                self._batches.append((kept, keys[rows], owners[rows]))
                self.bytes += len(kept.values)


def parted(documents: Ragged, split: SplitRule) -> Ragged:
    """The same bytes, with long documents parted where that changes no piece."""
    cuts = [
        documents.offsets[row] + np.array(split.seams(documents[row].data, SECTION_BYTES), np.int64)
        for row in np.flatnonzero(documents.lengths > 2 * SECTION_BYTES).tolist()
    ]
    return Ragged(documents.values, np.sort(np.concatenate([documents.offsets, *cuts])))


def _keys(parts: Ragged) -> Array:
    """From 0 to 1. Saved tokenizers are verified by this rule, so it must not change."""
    data = parts.values.data
    sums = np.array([crc32(data[start:end]) for start, end in pairwise(parts.offsets.tolist())], np.uint32)
    return sums * np.uint32(0x9E3779B1) / 2**32
