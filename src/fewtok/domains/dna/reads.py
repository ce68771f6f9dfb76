"""All the reads that training will see, in memory: sampled if asked, and less any that are held out."""

from dataclasses import dataclass, field, replace

import numpy as np

from fewtok.corpus import ReadStats
from fewtok.corpus.sequences import NO_QUALITY, Sequences
from fewtok.counts.holdout import WHOLE, Sides, is_held_out
from fewtok.domains.dna.corpus import DnaCorpus
from fewtok.domains.options import DomainOptions
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError

MAX_BASES = 500_000_000  # with one place more for each piece, BPE still numbers them in 32 bits


@dataclass(frozen=True)
class Block:
    records: Sequences
    labels: Array  # int64: places in `Reads.classes`, or -1
    lots: Array  # uint64, at random: a sample is the reads with the lowest

    def keep(self, wanted: Array) -> "Block":
        return Block(self.records.keep(wanted), self.labels[wanted], self.lots[wanted])


@dataclass
class Reads:
    blocks: list[Block] = field(default_factory=list)
    classes: dict[str, int] = field(default_factory=dict)
    ranges: dict[str, tuple[int, int]] = field(default_factory=dict)  # of each input's quality characters
    stats: ReadStats = field(default_factory=ReadStats)


def read_all(
    corpus: DnaCorpus,
    options: DomainOptions,
    sides: Sides = WHOLE,
    first_lot: int = 0,
) -> Reads:
    """`first_lot` is how many reads come before `corpus`, where it is a part of a larger one."""
    reads, bases, most = Reads(), 0, options.sample_bases
    # NumPy promises this stream for good, and `verify` must draw the same sample again.
    lots, highest_lot = np.random.PCG64(0).advance(first_lot), np.uint64(2**64 - 1)
    with progress.task("Reading", corpus.size) as task:
        for records, labels in corpus.sequences(options.label_field):
            _widen_range(reads, records)
            classes = [
                -1 if label is None else reads.classes.setdefault(label, len(reads.classes))
                for label in labels
            ]
            block = Block(
                records, np.array(classes or np.full(len(records), -1)), lots.random_raw(len(records))
            )
            if sides.share:
                held = is_held_out(records.bases, sides.share)
                if sides.on_held:
                    sides.on_held(records.keep(held).bases)
                block = block.keep(~held)
            block = block.keep(block.lots <= highest_lot)
            reads.blocks += [block] if len(block.records) else []
            bases += len(block.records.bases.values)
            if most and bases > min(2 * most, MAX_BASES):
                highest_lot, bases = thin(reads, most)
            check_size(bases)
            task.update(
                corpus.position, f"{corpus.stats.documents:,} sequences, {corpus.stats.bytes:,} bases"
            )
        if most and bases > most:
            bases = thin(reads, most)[1]
        kept = sum(len(block.records) for block in reads.blocks)
        reads.stats = replace(corpus.stats, documents=kept, bytes=bases)
        task.status = f"{kept:,} sequences, {bases:,} bases"
        task.status += f", out of {corpus.stats.bytes:,}" if bases < corpus.stats.bytes else ""
    return reads


def check_size(bases: int) -> None:
    if bases > MAX_BASES:
        raise InputError(
            f"The inputs hold more than {MAX_BASES:,} bases, which is too many to train on. "
            "Give --sample-bases, such as 20000000."
        )


def _widen_range(reads: Reads, records: Sequences) -> None:
    """Over all of a file, so that neither a sample nor a held-out share changes its encoding."""
    if records.qualities is not None and (highest := int(records.qualities.max())) != NO_QUALITY:
        lowest = int(records.qualities.min())
        before = reads.ranges.get(records.source, (lowest, highest))
        reads.ranges[records.source] = min(lowest, before[0]), max(highest, before[1])


def thin(reads: Reads, most: int) -> tuple[np.uint64, int]:
    """Keep the reads of the lowest lots, up to `most` bases. Returns the last lot and the bases kept."""
    lots = np.concatenate([block.lots for block in reads.blocks])
    order = np.argsort(lots)
    totals = np.cumsum(np.concatenate([block.records.bases.lengths for block in reads.blocks])[order])
    last = min(int(np.searchsorted(totals, most)), len(order) - 1)
    thinned = (block.keep(block.lots <= lots[order[last]]) for block in reads.blocks)
    reads.blocks = [block for block in thinned if len(block.records)]
    return lots[order[last]], int(totals[last])
