"""Reads from real genomes by ART (Illumina) and PBSIM (PacBio), with the place that each came from."""

import functools
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewtok.domains.dna import DnaCorpus
from fewtok.runtime.arrays import Array
from fewtok.tokenizer.alphabet import Alphabet

PLATFORMS = {"illumina": "Illumina", "pacbio": "PacBio"}
GENOMES = ("e_coli_K12_MG1655", "h_pylori_G27", "s_aureus_N315", "v_cholerae_O395")
BLOCK = 5000  # bases; a block of a genome lies on one side only
DNA = Alphabet.dna()

_CLR_MODEL = "/usr/share/pbsim/models/model_qc_clr"
_COMPLEMENT = bytes.maketrans(b"ACGT", b"TGCA")
_GAP = ord("-")


@dataclass(frozen=True)
class Aligned:
    """A read on the forward strand of its source."""

    bases: bytes
    places: Array  # of each base in the source; -1 for an inserted one


@dataclass(frozen=True)
class Run:
    fastq: bytes
    aligned: list[Aligned]

    @property
    def reads(self) -> list[bytes]:
        return self.fastq.split(b"\n")[1::4]


@functools.cache
def genome(data: Path, name: str) -> bytes:
    corpus = DnaCorpus(data / "dna" / "genomes" / f"{name}.fasta.gz")
    return b"".join(batch.values.tobytes() for batch in corpus.batches())


def regions(sequence: bytes, sizes: list[int], rng: np.random.Generator) -> list[bytes]:
    """Sequences of the given sizes, joined from random blocks of which no two overlap."""
    starts = iter(rng.permutation(len(sequence) // BLOCK) * BLOCK)
    picked = [[next(starts) for _ in range(size // BLOCK)] for size in sizes]
    return [b"".join(sequence[start : start + BLOCK] for start in side) for side in picked]


def simulate(platform: str, source: bytes, depth: float, rng: np.random.Generator) -> Run:
    seed = rng.integers(1, 2**31)
    command, reads, alignments, parse = {
        "illumina": (
            f"art_illumina -ss HS25 -l 150 -f {depth} -rs {seed} -q -o out -i source.fa",
            "out.fq",
            "out.aln",
            _art_alignments,
        ),
        "pacbio": (
            f"pbsim --data-type CLR --model_qc {_CLR_MODEL} --accuracy-mean 0.85 --length-mean 500 "
            f"--length-sd 100 --depth {depth} --seed {seed} --prefix out source.fa",
            "out_0001.fastq",
            "out_0001.maf",
            _pbsim_alignments,
        ),
    }[platform]
    if not shutil.which(command.split()[0]):
        sys.exit("Install the simulators first: apt-get install art-nextgen-simulation-tools pbsim")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "source.fa").write_bytes(b">source\n" + source + b"\n")
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        lines = (folder / alignments).read_bytes().splitlines()
        return Run(
            (folder / reads).read_bytes(), [_aligned(source, *row) for row in parse(lines, len(source))]
        )


def _art_alignments(lines: list[bytes], size: int) -> Iterator[tuple[int, bytes, bytes]]:
    """ART gives a reverse read, and its place, on the reverse strand."""
    lines = lines[lines.index(b"##Header End") + 1 :]
    for head, truth, read in zip(lines[0::3], lines[1::3], lines[2::3], strict=True):
        start, strand = head.split()[-2:]
        if strand == b"+":
            yield int(start), truth, read
        else:
            length = len(truth) - truth.count(b"-")
            yield size - int(start) - length, *(row.translate(_COMPLEMENT)[::-1] for row in (truth, read))


def _pbsim_alignments(lines: list[bytes], size: int) -> Iterator[tuple[int, bytes, bytes]]:
    rows = [line.split() for line in lines if line.startswith(b"s ")]
    for truth, read in zip(rows[0::2], rows[1::2], strict=True):
        yield int(truth[2]), truth[-1], read[-1]


def _aligned(source: bytes, start: int, truth: bytes, read: bytes) -> Aligned:
    if not source.startswith(truth.replace(b"-", b""), start):
        raise ValueError(f"The simulator's alignment at {start} does not match its source.")
    in_source, in_read = (np.frombuffer(row, np.uint8) != _GAP for row in (truth, read))
    places = np.where(in_source, start + np.cumsum(in_source) - 1, -1)
    return Aligned(read.replace(b"-", b""), places[in_read])
