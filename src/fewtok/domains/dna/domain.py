"""DNA for the trainers: runs of A, C, G and T, each base as reliable as its Phred score and place say."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from fewtok.corpus import ReadStats
from fewtok.corpus.record_batch import NO_QUALITY
from fewtok.counts import Counts
from fewtok.counts.accumulator import Pass
from fewtok.counts.quality_scores import Rated
from fewtok.counts.reduce import Summary, reduce
from fewtok.counts.sorting import sum_sorted
from fewtok.counts.spool import Spool
from fewtok.counts.statistics import Needs, StatisticsBuilder
from fewtok.counts.text_samples import HeldOutText
from fewtok.domains.base import Domain
from fewtok.domains.dna import quality
from fewtok.domains.dna.corpus import FILE_LABEL, DnaCorpus
from fewtok.domains.dna.read_sample import Reads, ReadSample, read_sequences
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.threads import Workers
from fewtok.tokenizer.alphabet import UNKNOWN_BASE, Alphabet


@dataclass(eq=False, repr=False)
class DnaDomain(Domain):
    """The inputs are read once and kept, so a pipe serves as well as a file."""

    name = "dna"
    alpha = 0.72

    _holdout: float = field(default=0, init=False)  # of the last `statistics`
    _passes: dict[float, tuple[Reads, Summary, Spool]] = field(default_factory=dict, init=False)  # by that
    _was_rated: bool = field(default=False, init=False)

    @property
    def alphabet(self) -> Alphabet:
        return Alphabet.dna()

    def rated(self, ordered: bool = False) -> Rated:
        """Always in reading order: reads hardly repeat, and those that do differ in quality."""
        self._check_stored(Needs(rated=True))
        reads, summary, _ = self._pass()
        encodings, self._was_rated = self.encodings, True
        symbols = np.empty(summary.stats.bytes, np.uint8)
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
        _check_rated(unrated, summary.stats.documents)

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
            labels=self._labels(reads)[documents] if self.options.label_field else None,
            documents=documents,
            stats=summary.stats,
            inputs=summary.inputs,
        )

    @property
    def encodings(self) -> dict[str, str]:
        """How each input that has qualities spells them: 33, 64 or solexa."""
        reads = self._pass()[0]
        fixed = {block.records.source: block.records.phred for block in reads.blocks}
        found = {}
        for source, (lowest, highest) in reads.ranges.items():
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
        return DnaCorpus(self.files, texts=self.texts, options=self.reading)

    def _pass(self) -> tuple[Reads, Summary, Spool]:
        if self._holdout not in self._passes:
            most, label_field = self.options.sample_bases, self.options.label_field
            read = partial(read_sequences, label_field)
            how = Pass("Reading", read, self._holdout, numbered=bool(most), status=_sequences_read)
            sample, held_out = ReadSample(most, label_field), HeldOutText()
            summary = reduce(self._corpus, how, [sample, held_out], self.runner)
            kept = [block.records.bases for block in sample.result().blocks]
            stats = replace(
                summary.stats, documents=sum(map(len, kept)), bytes=sum(len(b.values) for b in kept)
            )
            if stats.bytes < summary.stats.bytes:
                progress.note(f"The sample has {_sequences_read(stats)}, out of {summary.stats.bytes:,}")
            self._passes[self._holdout] = sample.result(), replace(summary, stats=stats), held_out.spool
        return self._passes[self._holdout]

    def _read(self, builder: StatisticsBuilder, needs: Needs) -> Sequence[Any]:
        self._holdout = needs.holdout
        reads, summary, held_out = self._pass()
        rows = [self.alphabet.symbol_rows(block.records.bases) for block in reads.blocks] or [
            Ragged.of_bytes([])
        ]
        with Workers(self.runner.threads) as workers:
            table = sum_sorted(
                [_with_one_unknown(_pieces(each)) for each in rows], np.dtype(np.uint8), workers
            )
        builder.add_counts(Counts(*table, self.alphabet.size, None, summary.stats, summary.inputs), held_out)
        return summary.inputs

    def _labels(self, reads: Reads) -> Array:
        if not reads.classes:
            raise InputError(
                f"No record has {self.options.label_field!r}. Give --label-field a key that the titles have "
                f"as key=value, or {FILE_LABEL!r} to make each input a class."
            )
        return np.concatenate([block.labels for block in reads.blocks])


def _sequences_read(stats: ReadStats) -> str:
    return f"{stats.documents:,} sequences, {stats.bytes:,} bases"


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
