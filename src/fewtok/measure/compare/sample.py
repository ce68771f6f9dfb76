"""A bounded random sample of passages from all over a corpus, for the measures that are dear."""

import heapq
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from fewtok.measure.compare.batches import MAX_GROUPS, Batch
from fewtok.redaction.quotes import Quote
from fewtok.runtime.arrays import offsets_of, splitmix64

PASSAGE_CHARACTERS = 1_000
MAX_PASSAGES = 1_024

# Of a small corpus only a share is used, so that the sample stays cheap beside encoding.
_SHARE_OF_KEYS = int(0.015 * 2**64)
_FEWEST_PASSAGES = 128
_FEWEST_PER_GROUP = 6

_REACH = 120
_ALL_KEYS = 2**64 - 1


class Passage(NamedTuple):
    key: int
    quote: Quote
    group: int
    source: str
    line: int

    @property
    def text(self) -> str:
        """To measure on, and not to show."""
        return self.quote.text


class _Lowest:
    """The passages with the lowest keys: `fewest` of them, and any more that are within the share.

    `bar` is the key that a new one must be under.
    """

    def __init__(self) -> None:
        self.bar = _ALL_KEYS
        self._heap: list[tuple[int, Passage]] = []
        self._keys: set[int] = set()

    def offer(self, passage: Passage, fewest: int, most: int) -> None:
        """The limits may shrink from call to call, but not grow."""
        if passage.key >= self.bar or passage.key in self._keys:
            return
        heap = self._heap
        heapq.heappush(heap, (-passage.key, passage))
        self._keys.add(passage.key)
        while len(heap) > (most if heap[0][1].key < _SHARE_OF_KEYS else fewest):
            self._keys.remove(heapq.heappop(heap)[1].key)
            self.bar = heap[0][1].key if len(heap) >= most else max(heap[0][1].key, _SHARE_OF_KEYS)

    def first(self, count: int) -> list[Passage]:
        return sorted(passage for _, passage in self._heap)[:count]


class Sample:
    """Documents are cut into passages, and each gets a key from its content. The lowest keys are a uniform
    sample that does not depend on the order of the documents.
    """

    def __init__(self, *, grouped: bool) -> None:
        self._overall = _Lowest()
        self._groups: dict[int, _Lowest] = defaultdict(_Lowest)
        self._bars = np.full(MAX_GROUPS, _ALL_KEYS if grouped else 0, np.uint64)
        self._grouped = grouped

    def add(self, batch: Batch) -> None:
        counts = -(-np.fromiter(map(len, batch.texts), np.int64) // PASSAGE_CHARACTERS)
        rows = np.repeat(np.arange(len(counts)), counts)
        places = np.arange(len(rows)) - offsets_of(counts)[rows]
        keys, groups = splitmix64(batch.content_keys[rows] + places.astype(np.uint64)), batch.groups[rows]
        wanted = np.flatnonzero(keys < np.maximum(self._bars[groups], np.uint64(self._overall.bar)))
        wanted = wanted[np.argsort(keys[wanted])]
        columns = (values[wanted].tolist() for values in (keys, groups, rows, places))
        for key, group, row, place in zip(*columns, strict=True):
            if key >= self._overall.bar and key >= int(self._bars[group]):
                continue
            passage = Passage(
                key, _passage(batch.texts[row], place), group, batch.sources[row], batch.lines[row]
            )
            self._overall.offer(passage, _FEWEST_PASSAGES, MAX_PASSAGES)
            if self._grouped:
                lowest = self._groups[group]
                each = self._per_group(MAX_PASSAGES)
                lowest.offer(passage, each, each)
                self._bars[group] = lowest.bar

    def rows(self) -> list[list[Passage]]:
        """Row 0 samples the whole corpus, and row 1 + g samples group g."""
        overall = self._overall.first(MAX_PASSAGES)
        if not self._grouped:
            return [overall] * 2
        each = self._per_group(max(_FEWEST_PASSAGES, len(overall)))
        return [overall, *(self._groups[g].first(each) for g in range(len(self._groups)))]

    def _per_group(self, total: int) -> int:
        return max(_FEWEST_PER_GROUP, total // len(self._groups))


def _passage(text: str, place: int) -> Quote:
    start = place * PASSAGE_CHARACTERS
    end = _break_before(text, start + PASSAGE_CHARACTERS)
    return Quote.of(text, _break_before(text, start) if place else 0, end)


def _break_before(text: str, at: int) -> int:
    """The start of a line, or else of a word, a little before `at`, so that no word is cut in two."""
    if at >= len(text):
        return len(text)
    for mark in "\n ":
        if (found := text.rfind(mark, at - _REACH, at)) >= 0:
            return found + 1
    return at
