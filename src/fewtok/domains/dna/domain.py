"""DNA for the trainers: runs of A, C, G and T, each base as reliable as its Phred score and place say."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fewtok.corpus.distributed import SharedCorpus
from fewtok.corpus.sequences import NO_QUALITY
from fewtok.counts import Counts
from fewtok.counts.holdout import WHOLE, Sides
from fewtok.counts.left_out import MemoryLimit
from fewtok.counts.rated import Rated
from fewtok.counts.sorting import sum_sorted
from fewtok.domains.base import Domain
from fewtok.domains.dna import quality
from fewtok.domains.dna.corpus import FILE_LABEL, DnaCorpus
from fewtok.domains.dna.distributed import read_shared
from fewtok.domains.dna.reads import Reads, read_all
from fewtok.runtime import checkpoints, cluster
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.work import Workers
from fewtok.tokenizer.alphabet import UNKNOWN_BASE, Alphabet


@dataclass(eq=False, repr=False)
class DnaDomain(Domain):
    """The inputs are read once and kept, so a pipe serves as well as a file."""

    name = "dna"
    alpha = 0.72
    holds_out = True

    sides: Sides = WHOLE
    _was_rated: bool = field(default=False, init=False)

    @property
    def alphabet(self) -> Alphabet:
        return Alphabet.dna()

    @property
    def held_share(self) -> float:
        return self.sides.share

    def divided(self, sides: Sides) -> Domain:
        return replace(self, sides=sides)

    def counts(self, limit: MemoryLimit | None = None) -> Counts:
        parts = []
        for block in self._reads.blocks:
            pieces = _pieces(self.alphabet.symbol_rows(block.records.bases))
            parts.append(_with_one_unknown(pieces))
        with Workers(self.threads) as workers:
            table = sum_sorted(parts or [_with_one_unknown(Ragged.of_bytes([]))], np.dtype(np.uint8), workers)
        return Counts(*table, self.alphabet.size, None, self._reads.stats, self._inputs)

    def rated(self, ordered: bool = False) -> Rated:
        """Always in reading order: reads hardly repeat, and those that do differ in quality."""
        reads = self._reads
        encodings, self._was_rated = self.encodings, True
        symbols = np.empty(reads.stats.bytes, np.uint8)
        terms = np.zeros((len(quality.TERMS), len(symbols)), np.float32)
        start = unrated = 0
        for records in (block.records for block in reads.blocks):
            part = slice(start, start := start + len(records.bases.values))
            symbols[part] = self.alphabet.symbols(records.bases.values.tobytes())
            if records.qualities is None or records.source not in encodings:
                unrated += len(records)
            else:
                unrated += int((records.qualities[records.bases.offsets[:-1]] == NO_QUALITY).sum())
                encoding = encodings[records.source]
                quality.quality_terms(records.qualities, records.bases.offsets, encoding, terms[:, part])
        _check_rated(unrated, reads.stats.documents)

        offsets = offsets_of(np.concatenate([block.records.bases.lengths for block in reads.blocks]))
        pieces = _pieces(Ragged(symbols, offsets))
        documents = np.searchsorted(offsets, pieces.offsets[:-1], "right") - 1
        decay = quality.POSITION_DECAY if self.options.position_decay is None else self.options.position_decay
        return Rated(
            pieces,
            np.ones(len(pieces), np.int64),
            self.alphabet.size,
            terms,
            quality.TERMS,
            (1.0, decay),
            "geometric",
            labels=self._labels()[documents] if self.options.label_field else None,
            documents=documents,
            stats=reads.stats,
            inputs=self._inputs,
        )

    @cached_property
    def encodings(self) -> dict[str, str]:
        """How each input that has qualities spells them: 33, 64 or solexa."""
        fixed = {block.records.source: block.records.phred for block in self._reads.blocks}
        found = {}
        for source, (lowest, highest) in self._reads.ranges.items():
            if encoding := fixed.get(source):
                found[source] = encoding
            elif self.options.phred:
                found[source] = str(self.options.phred)
                quality.check_encoding(found[source], lowest, source)
            elif source in fixed:
                found[source] = quality.find_encoding(lowest, highest, source)
        return found

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | (
            {"phred": sorted(set(self.encodings.values()))} if self._was_rated else {}
        )

    @cached_property
    def _corpus(self) -> DnaCorpus:
        return DnaCorpus(self.sources, texts=self.texts, options=self.reading)

    @cached_property
    def _reads(self) -> Reads:
        checkpoints.warn_unused("DNA")
        if self.held_share:
            cluster.warn_unused("a corpus of which a share is held out")
        elif shared := SharedCorpus.of(self._corpus):
            return read_shared(shared, self.options)
        return read_all(self._corpus, self.options, self.sides)

    @property
    def _inputs(self) -> tuple[dict[str, Any], ...]:
        return tuple(self._corpus.manifest())

    def _labels(self) -> Array:
        if not self._reads.classes:
            raise InputError(
                f"No record has {self.options.label_field!r}. Give --label-field a key that the titles have "
                f"as key=value, or {FILE_LABEL!r} to make each input a class."
            )
        return np.concatenate([block.labels for block in self._reads.blocks])


def _pieces(reads: Ragged) -> Ragged:
    """The same symbols, cut so that each N stands alone."""
    unknown = np.flatnonzero(reads.values == UNKNOWN_BASE)
    is_edge = np.zeros(len(reads.values) + 1, np.bool_)
    is_edge[reads.offsets] = is_edge[unknown] = is_edge[unknown + 1] = True
    return Ragged(reads.values, np.flatnonzero(is_edge))


def _with_one_unknown(pieces: Ragged) -> tuple[Ragged, Array]:
    """Pieces and their counts, with every N in one row: an assembly's gaps hold millions."""
    is_known = pieces.values != UNKNOWN_BASE
    lengths = pieces.lengths[is_known[pieces.offsets[:-1]]]
    counts = np.ones(len(lengths), np.int64)
    if not (unknown := len(pieces) - len(lengths)):
        return pieces, counts
    values = np.append(pieces.values[is_known], np.uint8(UNKNOWN_BASE))
    return Ragged(values, offsets_of(np.append(lengths, 1))), np.append(counts, unknown)


def _check_rated(unrated: int, sequences: int) -> None:
    if not sequences:
        raise InputError("The inputs hold no sequences. Check the paths.")
    if unrated == sequences:
        raise InputError(
            "The sequences have no qualities to weigh them by. Give FASTQ, or BAM with qualities, "
            "or train with --method bpe or convex and without --alpha."
        )
    if unrated:
        message = f"{unrated:,} of {sequences:,} sequences have no qualities, and count as fully reliable."
        warn(message)
