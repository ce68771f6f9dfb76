"""The accumulators that keep text: a sample of passages, excerpts for a report, and the held-out documents.

Each chooses by hashes of the content, so the order of the documents does not matter.
"""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress, pairwise
from typing import Any

import numpy as np
from isal.isal_zlib import crc32

from fewtok.counts.accumulator import Accumulator, Batch, document_keys
from fewtok.counts.holders import PASSAGE_BYTES
from fewtok.counts.spool import Spool
from fewtok.redaction.excerpts import REACH, Quote
from fewtok.runtime.arrays import Array, Ragged, offsets_of, splitmix64
from fewtok.split import SplitRule

_STEP = 2**-0.25
_EXCERPT_BYTES, _MIN_EXCERPT_BYTES = 360, 60
_SHORT = np.uint64(1 << 63)  # in the key of an excerpt that is shown only for want of others


def passages(documents: Ragged, split: SplitRule) -> Ragged:
    """The same bytes, with long documents cut where that changes no piece."""
    cuts = [
        documents.offsets[row] + np.array(split.seams(documents[row].data, PASSAGE_BYTES), np.int64)
        for row in np.flatnonzero(documents.lengths > 2 * PASSAGE_BYTES).tolist()
    ]
    return Ragged(documents.values, np.sort(np.concatenate([documents.offsets, *cuts])))


@dataclass(frozen=True)
class SampleBatch:
    """Passages, and a value for each in every other field."""

    parts: Ragged
    keys: Array  # from 0 to 1
    documents: Array  # ascending; which of the batch's documents it is from
    groups: list[str]  # empty in a pass without groups
    quality: Array | None  # the mean of its bytes, in a pass with qualities

    def below(self, share: float) -> "SampleBatch":
        if (wanted := self.keys < share).all():
            return self
        rows = np.flatnonzero(wanted)
        return SampleBatch(
            Ragged.of_bytes(self.parts[row].tobytes() for row in rows.tolist()),
            self.keys[rows],
            self.documents[rows],
            [*compress(self.groups, wanted)],
            None if self.quality is None else self.quality[rows],
        )


@dataclass(eq=False)
class PassageSample(Accumulator[tuple[float, list[SampleBatch]]]):
    """The passages whose keys lie below `share`, which falls in steps until they fit in `max_bytes`."""

    partial_type = tuple[float, list[SampleBatch]]

    split: SplitRule
    max_bytes: float = np.inf
    share: float = 1
    term_weights: tuple[float, ...] = ()  # of the qualities, if the pass has them

    def __post_init__(self) -> None:
        self.batches: list[SampleBatch] = []
        self.bytes = 0

    def __iter__(self) -> Iterator[Ragged]:
        return (batch.parts for batch in self.batches)

    def within(self, max_bytes: int) -> "PassageSample":
        """A sample of this one, of about that size."""
        smaller = PassageSample(self.split, share=self.share * min(1, max_bytes / max(self.bytes, 1)))
        smaller._keep(self.batches)
        return smaller if smaller.bytes else self

    def key(self) -> Any:
        return [self.split.to_json(), str(self.max_bytes), self.share, self.term_weights]

    def add(self, batch: Batch) -> None:
        parts, quality = passages(batch.runs.rows, self.split), None
        documents = np.searchsorted(batch.runs.documents, parts.offsets[:-1], side="right").astype(np.int32)
        groups = [batch.groups[row - 1] for row in documents.tolist()] if batch.groups else []
        if batch.terms is not None:
            sums = np.add.reduceat(batch.terms, parts.offsets[:-1], axis=1, dtype=np.float64)
            quality = (np.array(self.term_weights)[:, None] * sums).sum(axis=0) / parts.lengths
        self.merge([(self.share, [SampleBatch(parts, _passage_keys(parts), documents, groups, quality)])])

    def partials(self) -> list[tuple[float, list[SampleBatch]]]:
        return [(self.share, self.batches)]

    def merge(self, partials: Iterable[tuple[float, list[SampleBatch]]]) -> None:
        for share, batches in partials:
            if share < self.share:
                self._lower(share)
            self._keep(batches)
            while self.bytes > self.max_bytes:
                self._lower(self.share * _STEP)

    def _lower(self, share: float) -> None:
        batches, self.batches, self.bytes, self.share = self.batches, [], 0, share
        self._keep(batches.pop() for _ in range(len(batches)))

    def _keep(self, batches: Iterable[SampleBatch]) -> None:
        for batch in batches:
            if len((kept := batch.below(self.share)).parts):
                self.batches.append(kept)
                self.bytes += len(kept.parts.values)


def _passage_keys(parts: Ragged) -> Array:
    """Saved tokenizers are verified by this rule, so it must not change."""
    data = parts.values.data
    sums = np.array([crc32(data[start:end]) for start, end in pairwise(parts.offsets.tolist())], np.uint32)
    return sums * np.uint32(0x9E3779B1) / 2**32


@dataclass(eq=False)
class Excerpts(Accumulator[tuple[int, Quote]]):
    """A few excerpts for a report: documents are cut into short stretches, and the lowest keys are kept."""

    partial_type = tuple[int, Quote]

    most: int

    def __post_init__(self) -> None:
        self._kept: dict[int, Quote] = {}

    @property
    def texts(self) -> list[str]:
        """Redacted, to be shown."""
        return [quote.redacted() for quote in self._kept.values()]

    def key(self) -> int:
        return self.most

    def add(self, batch: Batch) -> None:
        self.add_texts(batch.texts)

    def add_texts(self, texts: Ragged) -> None:
        if not self.most or not len(texts):
            return
        stretches = -(-texts.lengths // _EXCERPT_BYTES)
        rows = np.repeat(np.arange(len(texts)), stretches)
        starts = (np.arange(len(rows)) - offsets_of(stretches)[rows]) * _EXCERPT_BYTES
        keys = splitmix64(document_keys(texts)[rows] + starts.astype(np.uint64)) >> np.uint64(1)
        keys[texts.lengths[rows] - starts < _MIN_EXCERPT_BYTES] |= _SHORT
        keys, places = np.unique(keys, return_index=True)
        self.merge(
            (key, _quote(texts[rows[place]], int(starts[place])))
            for key, place in zip(keys[: self.most].tolist(), places.tolist(), strict=False)
            if len(self._kept) < self.most or key < max(self._kept)
        )

    def partials(self) -> Iterable[tuple[int, Quote]]:
        return self._kept.items()

    def merge(self, partials: Iterable[tuple[int, Quote]]) -> None:
        self._kept = dict(sorted((self._kept | dict(partials)).items())[: self.most])


def _quote(document: Array, start: int) -> Quote:
    """Without the broken word at either end, where the script has spaces."""
    edges = (max(0, start - REACH), start, start + _EXCERPT_BYTES, start + _EXCERPT_BYTES + REACH)
    decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    before, text, after = (decoder.decode(document[a:b].tobytes()) for a, b in pairwise(edges))
    reach = len(text) // 4
    starts = (text.find(mark, 0, reach) for mark in "\n " if before)
    ends = (text.rfind(mark, len(text) - reach) for mark in "\n " if after)
    first = next((at + 1 for at in starts if at >= 0), 0)
    end = next((at for at in ends if at >= 0), len(text))
    return Quote(before + text[:first], text[first:end], text[end:] + after)


@dataclass(eq=False)
class HeldOutText(Accumulator[Ragged]):
    """The held-out documents, on disk."""

    partial_type = Ragged

    def __post_init__(self) -> None:
        self.spool = Spool()

    def key(self) -> None:
        return None

    def add(self, batch: Batch) -> None:
        self.spool.add(batch.held_out)

    def partials(self) -> Iterable[Ragged]:
        return self.spool

    def merge(self, partials: Iterable[Ragged]) -> None:
        for texts in partials:
            self.spool.add(texts)
