"""What a corpus holds, whatever the tokenizer: documents, bytes, characters, words and lines."""

import numpy as np

from fewtok.measure.bootstrap import BUCKETS, GroupTable, buckets_of
from fewtok.measure.compare.batches import Batch
from fewtok.runtime.arrays import Array, Ragged, padded
from fewtok.runtime.intrinsics import bytes_between, count_ones, pointer
from fewtok.runtime.kernels import kernel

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
    _count_text(padded(utf8.values), utf8.offsets, counts)
    return counts


@kernel
def _count_text(data: Array, offsets: Array, counts: Array) -> None:
    """Takes 64 bytes at a time, a bit for each."""
    text, one = pointer(data), np.uint64(1)
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        characters, words, lines, after_space = 0, 0, 0, one
        for at in range(start, end, 64):
            inside = ~np.uint64(0) >> np.uint64(max(at + 64 - end, 0))
            spaces = bytes_between(text, at, 9, 13) | bytes_between(text, at, 32, 32)
            characters += count_ones(inside & ~bytes_between(text, at, 0x80, 0xBF))
            words += count_ones(inside & ~spaces & (spaces << one | after_space))
            lines += count_ones(inside & bytes_between(text, at, 10, 10))
            after_space = spaces >> np.uint64(63)
        lines += start < end and text[end - 1] != 10
        counts[0, row], counts[1, row], counts[2, row] = characters, words, lines
