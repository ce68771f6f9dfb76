"""What the second stage of a phrase tokenizer learns from: runs of word tokens within a line."""

from collections.abc import Iterable, Iterator

import numpy as np

from fewtok.counts import Counts
from fewtok.counts.sorting import sum_sorted
from fewtok.counts.table import symbol_type
from fewtok.counts.tally import Tally
from fewtok.runtime.arrays import Array, Ragged, offsets_of, padded
from fewtok.runtime.kernels import kernel
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule
from fewtok.tokenizer.encoder import Encoder


class WordRuns:
    """A phrase occurs no more than any pair of tokens in it, so lines are cut at rare pairs.

    That leaves short runs which mostly repeat, and all phrases that are as frequent as the pairs kept.
    """

    def __init__(self, batches: Iterable[Ragged], words: Encoder, lines: SplitRule, workers: Workers) -> None:
        self._workers, self._size = workers, len(words.tokens)
        self._type = symbol_type(max(self._size, 257))

        def encoded(batch: Ragged) -> tuple[Ragged, Array]:
            pieces, first_pieces = lines.cut(batch)
            ids = words.encode_batch(pieces, threads=1)
            return Ragged(ids.values.astype(self._type), ids.offsets), ids.offsets[first_pieces]

        self._lines = list(workers.stream(encoded, batches))
        self._pairs, self._pair_counts = self._count_pairs()

    def pair_count(self, rank: int) -> int:
        """How often the pair of this rank occurs, from 1 for the commonest; 1 if there are fewer pairs."""
        return int(np.partition(self._pair_counts, -rank)[-rank]) if rank <= len(self._pairs) else 1

    def commonest_pairs(self, most: int, min_count: int) -> Ragged:
        common = np.flatnonzero(self._pair_counts >= max(min_count, self.pair_count(most)))
        pairs = self._pairs[common[np.argsort(-self._pair_counts[common], kind="stable")[:most]]]
        symbols = np.stack(np.divmod(pairs, self._size), axis=1).astype(self._type)
        return Ragged(symbols.ravel(), np.arange(len(pairs) + 1) * 2)

    def runs(self, min_count: int) -> Iterator[tuple[Ragged, Array]]:
        """Batch by batch, the runs as padded bytes, and offsets into them that say whose each is."""
        firsts, seconds = np.divmod(self._pairs[self._pair_counts >= min_count].astype(np.int64), self._size)
        starts, width = np.searchsorted(firsts, np.arange(self._size + 1)), self._type.itemsize

        def cut(batch: tuple[Ragged, Array]) -> tuple[Ragged, Array]:
            lines, documents = batch
            offsets = np.zeros(len(lines.values) + 1, np.int64)
            offsets = offsets[: _cut(lines.values, lines.offsets, starts, seconds, offsets) + 1]
            runs = Ragged(padded(lines.values.view(np.uint8)), offsets * width)
            return runs, np.searchsorted(offsets, documents)

        return self._workers.stream(cut, self._lines)

    def counts(self, min_count: int) -> Counts:
        tally = Tally()
        for runs, _ in self.runs(min_count):
            tally.add(runs)
        runs, counts = tally.contents()
        table = Ragged(runs.values.view(self._type), runs.offsets // self._type.itemsize), counts
        return Counts(*sum_sorted([table], self._type, self._workers), self._size)

    def _count_pairs(self) -> tuple[Array, Array]:
        places = offsets_of(np.array([len(lines.values) - len(lines) for lines, _ in self._lines], np.int64))
        pairs = np.empty(places[-1], symbol_type(max(self._size, 1 << 16) ** 2))
        self._workers.map(
            lambda i: _list_pairs(
                self._lines[i][0].values, self._lines[i][0].offsets, self._size, pairs[places[i] :]
            ),
            range(len(self._lines)),
        )
        pairs.sort()
        firsts = np.flatnonzero(np.append(len(pairs) > 0, pairs[1:] != pairs[:-1]))
        return pairs[firsts], np.diff(firsts, append=len(pairs))


@kernel
def _list_pairs(ids: Array, lines: Array, size: int, pairs: Array) -> None:
    for line in range(len(lines) - 1):
        for at in range(lines[line], lines[line + 1] - 1):
            pairs[at - line] = np.int64(ids[at]) * size + ids[at + 1]


@kernel
def _cut(ids: Array, lines: Array, starts: Array, seconds: Array, offsets: Array) -> int:
    """`seconds` lists, from `starts[id]` on and rising, the ids that often follow each id."""
    runs = 0
    for line in range(len(lines) - 1):
        for at in range(lines[line] + 1, lines[line + 1]):
            low, size = starts[ids[at - 1]], starts[ids[at - 1] + 1] - starts[ids[at - 1]]
            while size > 1:
                half = size >> 1
                low += half * (seconds[np.uint64(low + half)] <= ids[at])
                size -= half
            offsets[runs + 1] = at
            runs += size == 0 or seconds[low] != ids[at]
        runs += 1
        offsets[runs] = lines[line + 1]
    return runs
