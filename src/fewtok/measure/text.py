"""What a corpus holds, whatever the tokenizer: documents, bytes, characters, words and lines."""

import numpy as np

from fewtok.measure.batches import Batch
from fewtok.measure.resample import BUCKETS, GroupTable, buckets_of
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.kernels import inline, kernel

SIZES = ("documents", "bytes", "characters", "words", "lines")


class TextTally:
    """Sums per group and bucket. Two groups hold the same segments in a bucket if their `segments` agree."""

    def __init__(self) -> None:
        self.sizes = {name: GroupTable(BUCKETS) for name in SIZES}
        self.segments = GroupTable(BUCKETS)

    def add(self, batch: Batch) -> None:
        buckets = buckets_of(batch.keys)
        columns: list[Array | int] = [1, batch.utf8.lengths, *count_text(batch.utf8)]
        for table, values in zip(self.sizes.values(), columns, strict=True):
            table.add(batch.groups, buckets, values)
        self.segments.add(batch.groups, buckets, batch.keys.view(np.int64))


def count_text(utf8: Ragged) -> Array:
    """[3, document]: characters, words between ASCII white space, and lines (the last needs no line feed)."""
    counts = np.zeros((3, len(utf8)), np.int64)
    _count_text(utf8.values, utf8.offsets.view(np.uint64), counts)
    return counts


@inline
def _is_space(byte: np.uint8) -> bool:
    return bool((byte == 32) | (np.uint8(byte - 9) < 5))


@kernel
def _count_text(data: Array, offsets: Array, counts: Array) -> None:
    one = np.uint64(1)
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        if start == end:
            continue
        characters, words, lines = 1, 0 if _is_space(data[start]) else 1, 1
        for i in range(start + one, end):
            before, byte = data[i - one], data[i]
            characters += (byte & 0xC0) != 0x80
            words += _is_space(before) & ~_is_space(byte)
            lines += before == 10
        counts[0, row], counts[1, row], counts[2, row] = characters, words, lines
