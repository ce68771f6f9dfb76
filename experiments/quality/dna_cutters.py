"""The ways of cutting reads that the DNA experiments compare."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from experiments.quality import shared
from experiments.quality.dna_simulation import DNA
from fewtok import Tokenizer
from fewtok.counts.quality_scores import Rated
from fewtok.domains import open_domain
from fewtok.domains.dna import DnaDomain
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.tokenizer.alphabet import UNKNOWN_BASE
from fewtok.training.merges import Score, train_quality_merges

K = 6  # learned vocabularies have as many ids as there are k-mers


@dataclass(frozen=True)
class Learned:
    tokenizer: Tokenizer

    @property
    def size(self) -> int:
        return self.tokenizer.vocab_size

    def ids(self, reads: Ragged) -> Ragged:
        return self.tokenizer.encoder.encode_pieces(reads, 1)

    def covering(self, reads: Ragged) -> Array:
        """For each base, a number for the token over it and its place in that token."""
        ids = self.ids(reads).values.astype(np.int64)
        lengths = self.tokenizer.tokens.lengths[ids]
        return np.repeat(self.tokenizer.tokens.offsets[ids] - offsets_of(lengths)[:-1], lengths) + np.arange(
            len(reads.values)
        )


@dataclass(frozen=True)
class Kmers:
    """End to end from the start of a read, or one centred on every base. N fills those that reach past it."""

    k: int
    overlapping: bool = False

    @property
    def size(self) -> int:
        return DNA.size**self.k

    def ids(self, reads: Ragged) -> Ragged:
        if self.overlapping:
            return Ragged(self._windows(reads, -(self.k // 2)), reads.offsets)
        starts = _places(reads) % self.k == 0
        return Ragged(self._windows(reads, 0)[starts], offsets_of(-(-reads.lengths // self.k)))

    def covering(self, reads: Ragged) -> Array:
        if self.overlapping:
            return self.ids(reads).values
        within = _places(reads) % self.k
        return self._windows(reads, 0)[np.arange(len(within)) - within] * self.k + within

    def _windows(self, reads: Ragged, first: int) -> Array:
        places, lengths = _places(reads), np.repeat(reads.lengths, reads.lengths)
        codes = np.zeros(len(places), np.int64)
        for shift in range(first, first + self.k):
            inside = (places + shift >= 0) & (places + shift < lengths)
            codes = codes * DNA.size + np.where(inside, np.roll(reads.values, -shift), UNKNOWN_BASE)
        return codes


Cutter = Learned | Kmers


def rows_of(reads: list[bytes]) -> Ragged:
    return DNA.symbol_rows(Ragged.of_bytes(reads))


def rated_of(fastq: bytes) -> Rated:
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch) / "reads.fastq").write_bytes(fastq)
        return open_domain(path, threads=1).rated(ordered=True)


def merged(rated: Rated, slots: int, seed: int) -> dict[str, Tokenizer]:
    """The controls, with a filter that keeps the better half of the reads, and the paper's literal score."""
    read_starts = rated.pieces.offsets[np.flatnonzero(np.diff(rated.documents, prepend=-1, append=-1))]
    qualities = rated.run_quality(read_starts)
    kept = np.repeat(qualities >= np.median(qualities), np.unique(rated.documents, return_counts=True)[1])
    literal = train_quality_merges(rated, slots, Score.preset("paper", alpha=DnaDomain.alpha))
    return shared.controls(rated, DNA, slots, DnaDomain.alpha, seed, kept=kept) | {
        "Quality, the paper's score": shared.tokenizer_of(literal, DNA)
    }


def cutters(fastq: bytes, seed: int) -> dict[str, Cutter]:
    learned = merged(rated_of(fastq), 4**K - DNA.size, seed)
    kmers = {f"{K}-mers": Kmers(K), f"{K}-mers, overlapping": Kmers(K, overlapping=True)}
    return {name: Learned(tokenizer) for name, tokenizer in learned.items()} | kmers


def _places(reads: Ragged) -> Array:
    return np.arange(len(reads.values)) - np.repeat(reads.offsets[:-1], reads.lengths)
