"""A bounded random sample of passages, and the metrics that are too slow to take on the whole corpus."""

import heapq
from collections import Counter, defaultdict
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import regex

from fewtok.measure.bootstrap import ratio
from fewtok.measure.compare.batches import MAX_GROUPS, Batch
from fewtok.measure.compare.stats import TokenizerStats
from fewtok.redaction.excerpts import Quote, redact
from fewtok.runtime.arrays import Array, offsets_of, splitmix64
from fewtok.tokenizer.alphabet import Alphabet
from fewtok.tokenizer.backends import AnyTokenizer

PASSAGE_CHARACTERS = 1_000
MAX_PASSAGES = 1_024

# Of a small corpus only a share is used, so that the sample stays cheap beside encoding.
_SHARE_OF_KEYS = int(0.015 * 2**64)
_MIN_PASSAGES = 128
_MIN_PER_GROUP = 6

_REACH = 120  # characters by which a passage's edge may move to a line or word break
_ALL_KEYS = 2**64 - 1

BANDS = ("common", "middling", "rare")

_COMMON_ONE_IN = 1_000
_NO_LETTER = regex.compile(r"[^\p{L}\p{M}]")
_MAX_WORD_LENGTH = 24  # a longer run of letters is data, or a clause in a script without spaces
_WORDS_PER_BAND = 500
_MIN_WORDS_PER_BAND = 8

_SHOWN_CHARACTERS = 280
_SHOWN_EVENTS = 60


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


class _BottomK:
    """A bottom-k sample: the `least` passages of lowest key, and up to `most` within `_SHARE_OF_KEYS`.

    `cutoff` is the key that a new one must be under.
    """

    def __init__(self) -> None:
        self.cutoff = _ALL_KEYS
        self._heap: list[tuple[int, Passage]] = []
        self._keys: set[int] = set()

    def offer(self, passage: Passage, least: int, most: int) -> None:
        """The limits may shrink from call to call, but not grow."""
        if passage.key >= self.cutoff or passage.key in self._keys:
            return
        heap = self._heap
        heapq.heappush(heap, (-passage.key, passage))
        self._keys.add(passage.key)
        while len(heap) > (most if heap[0][1].key < _SHARE_OF_KEYS else least):
            self._keys.remove(heapq.heappop(heap)[1].key)
            self.cutoff = heap[0][1].key if len(heap) >= most else max(heap[0][1].key, _SHARE_OF_KEYS)

    def first(self, count: int) -> list[Passage]:
        return sorted(passage for _, passage in self._heap)[:count]


class Sample:
    """Documents are cut into passages, and each gets a key from its content. The lowest keys are a uniform
    sample that does not depend on the order of the documents.
    """

    def __init__(self, *, grouped: bool) -> None:
        self._overall = _BottomK()
        self._groups: dict[int, _BottomK] = defaultdict(_BottomK)
        self._cutoffs = np.full(MAX_GROUPS, _ALL_KEYS if grouped else 0, np.uint64)
        self._grouped = grouped

    def add(self, batch: Batch) -> None:
        counts = -(-np.fromiter(map(len, batch.texts), np.int64) // PASSAGE_CHARACTERS)
        rows = np.repeat(np.arange(len(counts)), counts)
        places = np.arange(len(rows)) - offsets_of(counts)[rows]
        keys, groups = splitmix64(batch.content_keys[rows] + places.astype(np.uint64)), batch.groups[rows]
        wanted = np.flatnonzero(keys < np.maximum(self._cutoffs[groups], np.uint64(self._overall.cutoff)))
        wanted = wanted[np.argsort(keys[wanted])]
        columns = (values[wanted].tolist() for values in (keys, groups, rows, places))
        for key, group, row, place in zip(*columns, strict=True):
            if key >= self._overall.cutoff and key >= int(self._cutoffs[group]):
                continue
            passage = Passage(
                key, _passage(batch.texts[row], place), group, batch.sources[row], batch.lines[row]
            )
            self._overall.offer(passage, _MIN_PASSAGES, MAX_PASSAGES)
            if self._grouped:
                lowest = self._groups[group]
                each = self._per_group(MAX_PASSAGES)
                lowest.offer(passage, each, each)
                self._cutoffs[group] = lowest.cutoff

    def rows(self) -> list[list[Passage]]:
        """Row 0 samples the whole corpus, and row 1 + g samples group g."""
        overall = self._overall.first(MAX_PASSAGES)
        if not self._grouped:
            return [overall] * 2
        each = self._per_group(max(_MIN_PASSAGES, len(overall)))
        return [overall, *(self._groups[g].first(each) for g in range(len(self._groups)))]

    def _per_group(self, total: int) -> int:
        return max(_MIN_PER_GROUP, total // len(self._groups))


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


class WordsByFrequency:
    """Sampled words of each frequency band. The first text samples the corpus, and the others its groups."""

    def __init__(self, texts: list[str]) -> None:
        counted = count_words(list(dict.fromkeys(texts)))
        numbers: dict[str, int] = {}
        entries = []
        for row, text in enumerate(texts):
            words, counts = counted[text]
            bands = np.where(counts > max(2, counts.sum() / _COMMON_ONE_IN), 0, np.where(counts > 1, 1, 2))
            share = max(_WORDS_PER_BAND // (len(texts) - 1 if row else 1), _MIN_WORDS_PER_BAND)
            for band in range(len(BANDS)):
                members = np.flatnonzero(bands == band)
                for i in members[:: len(members) // share or 1].tolist():
                    number = numbers.setdefault(words[i], len(numbers))
                    entries.append((number, row * len(BANDS) + band, counts[i]))
        self._words, self._size = list(numbers), len(texts) * len(BANDS)
        self._numbers, self._cells, self._counts = np.array(entries, np.int64).reshape(-1, 3).T

    def costs(self, tokenizer: AnyTokenizer, threads: int | None) -> dict[str, Array]:
        """For each band, the tokens per word in each text."""
        space = "" if tokenizer.adds_space else " "
        lengths = tokenizer.encode_batch([space + word for word in self._words], threads).lengths
        per_word = ratio(
            np.bincount(self._cells, self._counts * lengths[self._numbers], self._size),
            np.bincount(self._cells, self._counts, self._size),
        ).reshape(-1, len(BANDS))
        return {f"tokens_per_{band}_word": per_word[:, i] for i, band in enumerate(BANDS)}


def count_words(texts: list[str]) -> dict[str, tuple[list[str], Array]]:
    """For each text, its distinct words and their counts. The pattern sees each character once."""
    codes = np.frombuffer("".join(texts).encode("utf-32-le"), "<u4")
    table = np.zeros(codes.max(initial=0) + 1, "<u4")
    table[codes] = 1
    seen = np.flatnonzero(table)
    table[seen] = list(map(ord, _NO_LETTER.sub(" ", "".join(map(chr, seen.tolist())))))
    letters = table.take(codes).tobytes().decode("utf-32-le")
    counted = {}
    for text, (start, end) in zip(texts, pairwise(accumulate(map(len, texts), initial=0)), strict=True):
        counts = {w: n for w, n in Counter(letters[start:end].split()).items() if len(w) <= _MAX_WORD_LENGTH}
        counted[text] = list(counts), np.fromiter(counts.values(), np.int64, len(counts))
    return counted


class SampleMetrics:
    """Round trips and tokens per word. Prepared once from the sample, then run on each tokenizer."""

    def __init__(self, rows: list[list[Passage]], alphabet: Alphabet) -> None:
        self.rows = rows
        self._passages = {passage.key: passage for row in rows for passage in row}
        texts = [" ".join(passage.text for passage in row) for row in rows]
        self._words = WordsByFrequency(texts) if alphabet.is_bytes else None

    def measure(self, stats: TokenizerStats, threads: int | None) -> dict[str, Array]:
        """One value per row of the sample, for each metric."""
        ids = stats.tokenizer.encode_batch([passage.text for passage in self._passages.values()], threads)
        kept = {
            key: stats.round_trips(passage.quote, ids[i], passage.source, passage.line)
            for i, (key, passage) in enumerate(self._passages.items())
        }
        round_trips = np.array([100 * sum(kept[p.key] for p in row) / len(row) for row in self.rows])
        costs = self._words.costs(stats.tokenizer, threads) if self._words else {}
        return {"round_trip_percent": round_trips, **costs}


def excerpt(passage: Passage, alphabet: Alphabet) -> str:
    """The start of a passage, short enough to read side by side."""
    if alphabet.name == "market":
        return passage.text[:_SHOWN_EVENTS]
    text = passage.quote.redacted()
    text = text.strip("\r\n") or text
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    ends = (text.rfind(mark, _SHOWN_CHARACTERS // 2, _SHOWN_CHARACTERS) for mark in "\n ")
    return redact(text[: next((end for end in ends if end > 0), _SHOWN_CHARACTERS)])
