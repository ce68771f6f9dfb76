"""The accumulator of reads: all that training will see, in memory, or a random sample of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fewtok.corpus import Corpus
from fewtok.corpus.record_batch import NO_QUALITY, Sequences
from fewtok.counts.accumulator import Accumulator, Batch
from fewtok.domains.dna.corpus import DnaCorpus
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError

MAX_BASES = 500_000_000  # with one place more for each piece, BPE still numbers them in 32 bits


def read_sequences(label_field: str | None, corpus: Corpus) -> Iterator[tuple[Ragged, Any]]:
    """A pass's `Reader`, whose records are a block of sequences and their labels."""
    assert isinstance(corpus, DnaCorpus)
    return ((records.bases, (records, labels)) for records, labels in corpus.sequences(label_field))


@dataclass(frozen=True)
class Block:
    records: Sequences
    labels: Array  # int64: places in the list of classes, or -1
    keys: Array  # uint64, at random: a sample is the reads with the lowest

    def __post_init__(self) -> None:
        qualities = self.records.qualities
        if qualities is not None and len(qualities) != len(self.records.bases.values):
            raise ValueError("its qualities do not match its bases")

    def keep(self, wanted: Array) -> "Block":
        return Block(self.records.keep(wanted), self.labels[wanted], self.keys[wanted])


@dataclass(frozen=True)
class Reads:
    blocks: list[Block] = field(default_factory=list)
    classes: dict[str, int] = field(default_factory=dict)  # numbered as they are first met
    # The lowest and highest quality character of each input. They cover all of it, so that neither a sample
    # nor a held-out share changes its encoding.
    ranges: dict[str, tuple[int, int]] = field(default_factory=dict)


@dataclass(eq=False)
class ReadSample(Accumulator[Reads]):
    """A read's key follows from its place in the corpus, so with `max_bases` the pass must be `numbered`."""

    partial_type = Reads

    max_bases: int | None
    label_field: str | None

    def __post_init__(self) -> None:
        self._reads, self._bases, self._highest_key = Reads(), 0, np.uint64(2**64 - 1)

    def key(self) -> Any:
        return [self.max_bases, self.label_field]

    def add(self, batch: Batch) -> None:
        records, labels = batch.records
        classes: dict[str, int] = {}
        numbers = [-1 if label is None else classes.setdefault(label, len(classes)) for label in labels]
        # NumPy promises this stream for good, and `verify` must draw the same sample again.
        keys = np.random.PCG64(0).advance(batch.first).random_raw(len(records))
        block = Block(records, np.array(numbers or np.full(len(records), -1)), keys).keep(~batch.is_held)
        ranges = {}
        if records.qualities is not None and (highest := int(records.qualities.max())) != NO_QUALITY:
            ranges[records.source] = int(records.qualities.min()), highest
        self.merge([Reads([block], classes, ranges)])

    def partials(self) -> Iterator[Reads]:
        reads = self.result()
        yield replace(reads, blocks=[])
        yield from (Reads([block], reads.classes) for block in reads.blocks)

    def merge(self, partials: Iterable[Reads]) -> None:
        own, most = self._reads, self.max_bases
        for part in partials:
            for source, (lowest, highest) in part.ranges.items():
                before = own.ranges.get(source, (lowest, highest))
                own.ranges[source] = min(lowest, before[0]), max(highest, before[1])
            numbers = [own.classes.setdefault(name, len(own.classes)) for name in part.classes]
            places = np.array([*numbers, -1])  # the last is for the label -1
            self._keep(replace(block, labels=places[block.labels]) for block in part.blocks)
            if most and self._bases > min(2 * most, MAX_BASES):
                self._thin(most)
            if self._bases > MAX_BASES:
                raise InputError(
                    f"The inputs hold more than {MAX_BASES:,} bases, which is too many to train on. "
                    "Give --sample-bases, such as 20000000."
                )

    def result(self) -> Reads:
        if self.max_bases and self._bases > self.max_bases:
            self._thin(self.max_bases)
        return self._reads

    def _keep(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            if len((kept := block.keep(block.keys <= self._highest_key)).records):
                self._reads.blocks.append(kept)
                self._bases += len(kept.records.bases.values)

    def _thin(self, most: int) -> None:
        """Keep the reads of the lowest keys, up to the one that brings them to `most` bases."""
        blocks = self._reads.blocks.copy()
        keys = np.concatenate([block.keys for block in blocks])
        order = np.argsort(keys)
        totals = np.cumsum(np.concatenate([block.records.bases.lengths for block in blocks])[order])
        self._highest_key, self._bases = (
            keys[order[min(int(np.searchsorted(totals, most)), len(order) - 1)]],
            0,
        )
        self._reads.blocks.clear()
        self._keep(blocks)
